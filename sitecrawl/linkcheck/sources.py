"""Finding a check's links in the files that the site is built from, and making the sure mends there."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from sitecrawl.config import CrawlConfig
from sitecrawl.linkcheck import mends, source_links, verdicts
from sitecrawl.linkcheck.findings import Cause, Use, from_here
from sitecrawl.linkcheck.mends import Mend
from sitecrawl.linkcheck.source_links import CONFIG, MARKUP, PROSE, SourceLink
from sitecrawl.model import limits, urls
from sitecrawl.model.errors import CrawlError

_NOT_SOURCES = re.compile(r"\..*|node_modules|site-packages|_build|_site")
_MAY_BE_BUILT = ("site", "public", "dist", "build", "out")
_OF_TESTS = re.compile(r"(?:^|/)(?:tests?|__tests__|fixtures|testdata)/")
_ABSOLUTE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|/")

# Characters of an address that a link's text must begin with, for it to count as showing the address.
_SHOWN_LENGTH = 30


def page_key(path: str) -> str:
    """Return what a page's address and its source's path have in common."""
    path = re.sub(r"\.(?:x?html?|md|markdown|mdx|qmd|rmd|rst|rest|adoc)$", "", path, flags=re.IGNORECASE)
    return re.sub(r"(?:^|/)(?:_?index|README)$", "", path).strip("/")


class Sources:
    """The links in one folder of sources."""

    def __init__(self, folder: Path, config: CrawlConfig) -> None:
        self._folder = folder
        self._config = config
        self._prefix = from_here(folder)
        self._root = urls.folder(config.start)

        self._files_by_lower_case = defaultdict[str, list[str]](list)
        self._files_by_page_name = defaultdict[str, list[str]](list)
        self._links_by_file: dict[str, list[SourceLink]] = {}
        self._links_by_address = defaultdict[str, list[SourceLink]](list)
        self._mends: dict[SourceLink, str] = {}
        self.left: dict[str, None] = {}  # a line for each sure mend that `fix` cannot make
        self.unwritten = 0  # files that it could not change

        for file in self._files():
            lower_case = file.lower()
            self._files_by_lower_case[lower_case].append(file)
            if lower_case.endswith((*PROSE, *MARKUP)) or CONFIG.search(lower_case):
                self._read(file)

    def _files(self) -> Iterator[str]:
        built = self._config.folder.resolve() if self._config.folder else None
        is_its_own_source = built == self._folder.resolve()

        for top, folders, names in os.walk(self._folder):
            here = Path(top)
            folders[:] = sorted(
                name for name in folders if is_its_own_source or _holds_sources(here / name, built)
            )
            for name in sorted(names):
                yield (here / name).relative_to(self._folder).as_posix()

    def _read(self, file: str) -> None:
        path = self._folder / file
        try:
            if not path.is_file() or path.is_symlink() or path.stat().st_size > limits.DATA_SIZE:
                return
            data = path.read_bytes()
        except OSError:
            return

        links = list(source_links.scan(file, data))
        self._links_by_file[file] = links
        self._files_by_page_name[_page_name(page_key(file))].append(file)
        for link in links:
            self._links_by_address[unquote(link.address)].append(link)

    def _shown_path(self, file: str) -> str:
        return posixpath.normpath(f"{self._prefix}/{file}")

    def _mend_line(self, link: SourceLink, new: str) -> str:
        return f"{self._shown_path(link.file)}:{link.line}: {link.written} -> {new}"

    # Finding links.

    def locate(self, cause: Cause) -> None:
        """Give each use its place in the sources, where that can be told, and note the sure mends."""
        located = []
        for _, uses in groupby(sorted(cause.uses, key=_page_and_link), _page_and_link):
            located += self._located(list(uses), cause)
        cause.uses = sorted(located, key=lambda use: (use.known, use.path or use.source, use.line or 0))

    def _located(self, uses: list[Use], cause: Cause) -> list[Use]:
        """Locate the links that one page has, all written in one way."""
        first = uses[0]
        links = self._links_of(uses, cause.in_template)
        if not links:
            if first.suggestion and not first.is_indirect:
                mend = f"{first.url} -> {first.suggestion}".replace(self._root, "/")
                why = "not in the sources; if it is mended there, build the site again"
                self.left[f"{first.place}: {mend} ({why})"] = None
            return uses

        replacements = {}
        for link in links:
            if new := self._replacement(link, first, cause):
                replacements[link] = new
                self._note_mend(link, new)

        located = []
        for number, use in enumerate(uses):
            link = links[min(number, len(links) - 1)]
            in_source = use._replace(
                path=self._shown_path(link.file),
                line=link.line,
                written=urls.without_credentials(link.written),
                suggestion=replacements.get(link, use.suggestion),
                lead="" if link in replacements else use.lead,
                is_in_source=True,
            )
            located.append(in_source)
        return located

    def _links_of(self, uses: list[Use], in_template: bool) -> list[SourceLink]:
        """Return the source of the links that one page has, all written in one way."""
        first = uses[0]
        may_be_bare = any(use.text.startswith(use.written[:_SHOWN_LENGTH]) for use in uses)

        own = self._in_own_source(first, may_be_bare)
        if len(own) >= len(uses):
            as_written = [link for link in own if mends.is_as_written(link, first)]
            return as_written if len(as_written) >= len(uses) else own

        # A relative link means something else in another page's source.
        if not _ABSOLUTE.match(first.written):
            return own

        elsewhere = [link for link in self._written_alike(first, may_be_bare) if link not in own]
        if not own and _are_in_one_file(elsewhere):
            return elsewhere

        shared = [link for link in elsewhere if not source_links.is_prose(link.file)]
        if in_template or _are_in_one_file(shared):
            return own + shared
        return own

    def _in_own_source(self, use: Use, may_be_bare: bool) -> list[SourceLink]:
        """Return the links that fit a use, in the likeliest source of its page that has any."""
        for file in self._sources_of(use):
            possible = (link for link in self._links_by_file[file] if may_be_bare or not link.is_bare)
            links = [
                link for link in possible if mends.is_as_written(link, use) or self._is_source_form(link, use)
            ]
            if links:
                return links
        return []

    def _written_alike(self, use: Use, may_be_bare: bool) -> Iterator[SourceLink]:
        """Yield the links that are written as a use is, in any file but those of tests."""
        for link in self._links_by_address.get(unquote(use.written), ()):
            if (may_be_bare or not link.is_bare) and not _OF_TESTS.search(link.file):
                yield link

    def _sources_of(self, use: Use) -> list[str]:
        """Return the files that a page may be built from, the likeliest first."""
        if key := self._key(use.source):
            namesakes = self._files_by_page_name.get(_page_name(key), [])
            files = [file for file in namesakes if f"/{page_key(file)}".endswith(f"/{key}")]
            if not files and len(namesakes) == 1:
                files = namesakes
        else:
            files = [file for file in self._links_by_file if _is_index(file) and file.count("/") <= 1]
        return sorted(files, key=lambda file: (file != use.file, "README" in file, file.count("/")))

    def _key(self, url: str) -> str:
        """Return the `page_key` of an address."""
        address = re.split("[?#]", url)[0]
        path = address.removeprefix(self._root) if address.startswith(self._root) else urls.target(address)
        return page_key(unquote(path))

    def _is_source_form(self, link: SourceLink, use: Use) -> bool:
        """Return whether a generator would turn a link such as ../p7.md#top into the one that was checked."""
        path, _, fragment = unquote(link.address).partition("#")
        if not path or _ABSOLUTE.match(path) or fragment != unquote(use.url.partition("#")[2]):
            return False

        named_file = _named_file(link)
        if f"/{named_file}".endswith(f"/{unquote(use.written)}"):
            return True  # Sphinx names a missing picture from the top of the sources
        if urls.origin(use.url) != urls.origin(self._root):
            return False

        named_page = f"/{page_key(named_file)}"
        target_key = self._key(use.url)
        own_page = str(PurePosixPath("/", page_key(link.file)))
        own_key = self._key(use.source)

        # Where a page's path mirrors its address, the top of the site is no lower than where that begins.
        if not own_key or own_page.endswith(f"/{own_key}"):
            top = PurePosixPath(own_page.removesuffix(own_key))
            return any(PurePosixPath(named_page) == folder / target_key for folder in (top, *top.parents))

        # The top of the site is unknown, so only the end of the path can be compared.
        if target_key:
            return named_page.endswith(f"/{target_key}")
        return _is_index(path)

    # Mending them.

    def _replacement(self, link: SourceLink, use: Use, cause: Cause) -> str | None:
        """Return the text to put in a link's place, if that is sure."""
        has_login = "@" in urls.origin(link.address)
        if use.is_indirect or has_login:
            return None

        new = self._in_other_case(link) if cause.verdict == verdicts.BROKEN else None
        if not new and use.suggestion:
            new = mends.respelt(link, use, use.suggestion, self._config)
        if not new or unquote(new) == unquote(link.address):
            return None
        return mends.escaped(new, link)

    def _in_other_case(self, link: SourceLink) -> str | None:
        """Return a relative link with its letter case mended, if just one file differs only in that."""
        if _ABSOLUTE.match(link.address):
            return None

        named_file = _named_file(link)
        files = self._files_by_lower_case.get(named_file.lower(), [])
        if len(files) != 1 or files[0] == named_file:
            return None
        return mends.with_case_of(link.address, files[0])

    def _note_mend(self, link: SourceLink, new: str) -> None:
        if link.file.lower().endswith(source_links.UNPARSED):
            self.left[f"{self._mend_line(link, new)} (in this format, it may be in an example)"] = None
        elif link.is_aligned and len(new) != len(link.written):
            why = "another length would break its table or heading"
            self.left[f"{self._mend_line(link, new)} ({why})"] = None
        else:
            self._mends[link] = new

    def fix(self) -> Iterator[str]:
        """Make the mends that `locate` has noted, and yield a line for each that was made."""
        by_file = defaultdict[str, list[Mend]](list)
        for link, new in sorted(self._mends.items()):
            by_file[link.file].append(Mend(link, new))

        written = set()  # a file with hard links has several names
        for file, mends_of_file in by_file.items():
            path = self._folder / file
            try:
                identity = (
                    path.stat().st_dev,
                    path.stat().st_ino or file,
                    *(mend.link.start for mend in mends_of_file),
                )
                if identity not in written:
                    mends.apply(path, mends_of_file)
            except (OSError, CrawlError) as error:
                why = error.strerror if isinstance(error, OSError) else error
                self.unwritten += 1
                self.left |= dict.fromkeys(
                    f"{self._mend_line(*mend)} (not mended: {why})" for mend in mends_of_file
                )
                continue
            written.add(identity)
            for link, new in mends_of_file:
                yield self._mend_line(link, new)


def _holds_sources(folder: Path, built: Path | None) -> bool:
    if folder.name in _MAY_BE_BUILT and ((folder / "index.html").exists() or (folder / "html").exists()):
        return False
    if _NOT_SOURCES.fullmatch(folder.name) or (folder / ".sitecrawl").exists():
        return False
    return folder.resolve() != built


def _page_and_link(use: Use) -> tuple[str, str]:
    return use.source, use.written


def _are_in_one_file(links: list[SourceLink]) -> bool:
    return len({link.file for link in links}) == 1


def _is_index(path: str) -> bool:
    return page_key(posixpath.basename(path)) == ""


def _page_name(key: str) -> str:
    """Return a page's own name. Its source may have a date or a number before that."""
    return re.sub(r"^(?:\d+[-_])+", "", key.rpartition("/")[2]).lower()


def _named_file(link: SourceLink) -> str:
    """Return the file that a relative link names from its own file."""
    path = unquote(re.split("[?#]", link.address)[0])
    return posixpath.normpath(posixpath.join(posixpath.dirname(link.file), path))
