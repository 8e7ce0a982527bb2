"""Finding a check's links in the files that the site is built from, and making the sure mends there."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from html import escape
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import quote, unquote

from sitecrawl.config import CrawlConfig
from sitecrawl.linkcheck import source_links, verdicts
from sitecrawl.linkcheck.findings import Cause, Use, from_here
from sitecrawl.linkcheck.source_links import CONFIG, MARKUP, PROSE, RST, SourceLink
from sitecrawl.model import limits, urls
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.urls import Base
from sitecrawl.storage.disk import write_whole

_NOT_SOURCES = re.compile(r"\..*|node_modules|site-packages|_build|_site")
_MAY_BE_BUILT = ("site", "public", "dist", "build", "out")
_OF_TESTS = re.compile(r"(?:^|/)(?:tests?|__tests__|fixtures|testdata)/")
_ABSOLUTE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|/")
# Whatever else could end a link, or begin code in a template, is written as a percent-escape.
_SAFE = "/?#&=%+,;:@!~"


class Mend(NamedTuple):
    """One link, and what takes its place."""

    link: SourceLink
    new: str


def page_key(path: str) -> str:
    """Return what a page's address and its source's path have in common."""
    path = re.sub(r"\.(?:x?html?|md|markdown|mdx|qmd|rmd|rst|rest|adoc)$", "", path, flags=re.IGNORECASE)
    return re.sub(r"(?:^|/)(?:_?index|README)$", "", path).strip("/")


class Sources:
    """The links in one folder of sources."""

    def __init__(self, folder: Path, config: CrawlConfig) -> None:
        self._folder, self._config, self._prefix = folder, config, from_here(folder)
        self._root = urls.folder(config.start)
        self._by_lower_case = defaultdict[str, list[str]](list)
        self._links: dict[str, list[SourceLink]] = {}
        self._by_address = defaultdict[str, list[SourceLink]](list)
        self._by_name = defaultdict[str, list[str]](list)
        for file in self._files():
            self._by_lower_case[file.lower()].append(file)
            if file.lower().endswith((*PROSE, *MARKUP)) or CONFIG.search(file.lower()):
                self._read(file)
        self._mends: dict[SourceLink, str] = {}
        self.left: dict[str, None] = {}  # a line for each sure mend that `fix` cannot make

    def _files(self) -> Iterator[str]:
        built = self._config.folder and self._config.folder.resolve()
        is_built = built == self._folder.resolve()
        for top, folders, names in os.walk(self._folder):
            here = Path(top)
            folders[:] = sorted(name for name in folders if is_built or _holds_sources(here / name, built))
            yield from ((here / name).relative_to(self._folder).as_posix() for name in sorted(names))

    def _name(self, file: str) -> str:
        return posixpath.normpath(f"{self._prefix}/{file}")

    def _read(self, file: str) -> None:
        path = self._folder / file
        with suppress(OSError):
            if path.is_file() and not path.is_symlink() and path.stat().st_size <= limits.DATA_SIZE:
                self._links[file] = list(source_links.scan(file, path.read_bytes()))
                self._by_name[_name(page_key(file))].append(file)
                for link in self._links[file]:
                    self._by_address[unquote(link.address)].append(link)

    def locate(self, cause: Cause) -> None:
        """Give each use its place in the sources, where that can be told, and note the sure mends."""
        located = []
        for _, group in groupby(sorted(cause.uses, key=_page_and_link), _page_and_link):
            uses = list(group)
            links = self._links_of(uses, cause.in_template)
            mends = {link: new for link in links if (new := self._mended(link, uses[0], cause))}
            for link, new in mends.items():
                if link.is_aligned and len(new) != len(link.written):
                    why = "another length would break its table or heading"
                    self.left[f"{self._name(link.file)}:{link.line}: {link.written} -> {new} ({why})"] = None
                else:
                    self._mends[link] = new
            if not links and (use := uses[0]).suggestion and not use.is_indirect:
                self.left[f"{use.place}: {use.url} -> {use.suggestion} (not found in the sources)"] = None
            for number, use in enumerate(uses):
                if links:
                    link = links[min(number, len(links) - 1)]
                    use = use._replace(
                        path=self._name(link.file),
                        line=link.line,
                        written=urls.without_credentials(link.written),
                        suggestion=mends.get(link, use.suggestion),
                        lead="" if link in mends else use.lead,
                        is_in_source=True,
                    )
                located.append(use)
        cause.uses = sorted(located, key=lambda use: (use.known, use.path or use.source, use.line or 0))

    def _links_of(self, uses: list[Use], in_template: bool) -> list[SourceLink]:
        """Return the source of the links that one page has, all written in one way."""
        use, shows_address = uses[0], any(one.text.startswith(one.written[:30]) for one in uses)

        def possible(links: Iterable[SourceLink]) -> list[SourceLink]:
            return [link for link in links if shows_address or not link.is_bare]

        own = next(filter(None, (possible(self._own_links(file, use)) for file in self._sources_of(use))), [])
        if len(own) >= len(uses):
            as_written = [link for link in own if _is_as_written(link, use)]
            return as_written if len(as_written) >= len(uses) else own
        alike = possible(self._by_address.get(unquote(use.written), ()))
        alike = [link for link in alike if link not in own and not _OF_TESTS.search(link.file)]
        # A relative link means something else in another page's source.
        shared = [link for link in alike if not link.file.lower().endswith(PROSE)]
        if _ABSOLUTE.match(use.written) and (len({link.file for link in alike}) == 1 and not own):
            return alike
        is_sure = _ABSOLUTE.match(use.written) and (in_template or len({link.file for link in shared}) == 1)
        return [*own, *shared] if is_sure else own

    def _sources_of(self, use: Use) -> list[str]:
        """Return the files that a page may be built from, the likeliest first."""
        key = self._key(use.source)
        if not key:
            named = [file for file in self._links if page_key(posixpath.basename(file)) == ""]
            named = [file for file in named if file.count("/") <= 1]
        else:
            named = self._by_name.get(_name(key), [])
            exact = [file for file in named if f"/{page_key(file)}".endswith(f"/{key}")]
            named = exact or (named if len(named) == 1 else [])
        return sorted(named, key=lambda file: (file != use.file, "README" in file, file.count("/")))

    def _key(self, url: str) -> str:
        address = re.split("[?#]", url)[0]
        below = address.removeprefix(self._root) if address.startswith(self._root) else urls.target(address)
        return page_key(unquote(below))

    def _own_links(self, file: str, use: Use) -> list[SourceLink]:
        return [
            link for link in self._links[file] if _is_as_written(link, use) or self._is_source_form(link, use)
        ]

    def _is_source_form(self, link: SourceLink, use: Use) -> bool:
        """Return whether a generator would turn a link such as ../p7.md#top into the one that was checked."""
        path, _, fragment = unquote(link.address).partition("#")
        if not path or _ABSOLUTE.match(path) or fragment != unquote(use.url.partition("#")[2]):
            return False
        if f"/{_beside(link)}".endswith(f"/{unquote(use.written)}"):
            return True  # Sphinx names a missing picture from the top of the sources
        named, key = f"/{page_key(_beside(link))}", self._key(use.url)
        if urls.origin(use.url) != urls.origin(self._root):
            return False
        # Where a page's path mirrors its address, the top of the site is no lower than where that begins.
        own, own_key = PurePosixPath("/", page_key(link.file)), self._key(use.source)
        if str(own).endswith(f"/{own_key}") or not own_key:
            top = PurePosixPath(str(own).removesuffix(own_key))
            return any(PurePosixPath(named) == folder / key for folder in (top, *top.parents))
        return named.endswith(f"/{key}") if key else page_key(posixpath.basename(path)) == ""

    def _mended(self, link: SourceLink, use: Use, cause: Cause) -> str | None:
        if use.is_indirect or "@" in urls.origin(link.address):
            return None
        new = self._in_other_case(link) if cause.verdict == verdicts.BROKEN else None
        if not new and use.suggestion:
            new = self._respelt(link, use, use.suggestion)
        if not new or unquote(new) == unquote(link.address):
            return None
        keeps_letters = not link.written.isascii() and "\ufffd" not in link.written
        new = re.sub(
            r".",
            lambda one: one[0] if keeps_letters and one[0].isalnum() else quote(one[0], _SAFE),
            new,
            flags=re.S,
        )
        if link.file.lower().endswith(RST) and new.endswith("_"):  # it would name another target
            new = new[:-1] + "%5F"
        return escape(new) if link.is_markup or "&amp;" in link.written else new

    def _in_other_case(self, link: SourceLink) -> str | None:
        if (
            _ABSOLUTE.match(link.address)
            or len(found := self._by_lower_case.get(_beside(link).lower(), [])) != 1
        ):
            return None
        return _with_case_of(link.address, found[0]) if found[0] != _beside(link) else None

    def _respelt(self, link: SourceLink, use: Use, suggestion: str) -> str | None:
        """Return a suggestion in the form that a link has: absolute, from the root, or relative."""
        (old, _, _), (new, mark, fragment) = use.url.partition("#"), suggestion.partition("#")
        written = link.address.partition("#")[0]
        if old == new:
            return written + mark + fragment
        if not _is_as_written(link, use):
            return None  # what a generator makes of another source form is not known
        new = _with_dropped_parameters(new, written, old)
        if re.match(r"[^/]*//", written):
            published = self._config.as_published(new) if Base(use.source).url_of(written) != old else new
            is_same_scheme = written.startswith("//") and new.partition(":")[0] == old.partition(":")[0]
            return (published.partition(":")[2] if is_same_scheme else published) + mark + fragment
        if urls.origin(new) != urls.origin(old):
            return new + mark + fragment
        if written.startswith("/"):
            return urls.target(new) + mark + fragment
        if Base(use.source).url_of(written) != old:
            return None  # the page has a <base>
        (path, asks, query), folder = urls.target(new).partition("?"), urls.target(urls.folder(use.source))
        if unquote(old).lower() == unquote(new).lower():
            return _with_case_of(written, unquote(path)) + mark + fragment
        relative = posixpath.relpath(path, folder) + ("/" if path.endswith("/") else "")
        is_dotted = (written.startswith("./") or ":" in relative) and not relative.startswith(".")
        return ("./" if is_dotted else "") + relative + asks + query + mark + fragment

    def fix(self) -> Iterator[str]:
        """Make the mends that `locate` has noted, and yield a line for each."""
        mends = sorted(Mend(*one) for one in self._mends.items())
        for file, of_file in groupby(mends, lambda mend: mend.link.file):
            name, chosen = self._name(file), list(of_file)
            try:
                data = (self._folder / file).read_bytes()
                write_whole(self._folder / file, list(_spliced(data, chosen)))
            except (OSError, CrawlError) as error:
                yield f"{name}: not mended: {error}"
            else:
                yield from (f"{name}:{link.line}: {link.written} -> {new}" for link, new in chosen)


def _spliced(data: bytes, mends: Iterable[Mend]) -> Iterator[bytes]:
    done = 0
    for link, new in mends:
        if link.start < done or data[link.start : link.end].decode(errors="replace") != link.written:
            raise CrawlError("it has changed since it was read")
        yield from (data[done : link.start], new.encode())
        done = link.end
    yield data[done:]


def _holds_sources(folder: Path, built: Path | None) -> bool:
    looks_built = folder.name in _MAY_BE_BUILT and any(
        (folder / one).exists() for one in ("index.html", "html")
    )
    is_other = _NOT_SOURCES.fullmatch(folder.name) or (folder / ".sitecrawl").exists()
    return not (looks_built or is_other or folder.resolve() == built)


def _with_dropped_parameters(new: str, written: str, requested: str) -> str:
    """Give a new address the link's parameters that were not sent, such as utm_source."""
    sent = {unquote(pair.partition("=")[0]) for url in (requested, new) for pair in urls.parameters(url)}
    dropped = [pair for pair in urls.parameters(written) if unquote(pair.partition("=")[0]) not in sent]
    return new + ("&" if "?" in new else "?") + "&".join(dropped) if dropped else new


def _page_and_link(use: Use) -> tuple[str, str]:
    return use.source, use.written


def _is_as_written(link: SourceLink, use: Use) -> bool:
    return unquote(link.address.strip()) == unquote(use.written.strip())


def _name(key: str) -> str:
    """Return a page's own name. Its source may have a date or a number before that."""
    return re.sub(r"^(?:\d+[-_])+", "", key.rpartition("/")[2]).lower()


def _beside(link: SourceLink) -> str:
    """Return the file that a relative link names from its own file."""
    path = unquote(re.split("[?#]", link.address)[0])
    return posixpath.normpath(posixpath.join(posixpath.dirname(link.file), path))


def _with_case_of(written: str, path: str) -> str:
    """Give the last parts of a relative link the letter case that they have in a path."""
    address, *rest = re.split("([?#])", written, maxsplit=1)
    parts = address.split("/")
    for back, right in enumerate(reversed(path.split("/")[-len(parts) :]), 1):
        if unquote(parts[-back]) != right and unquote(parts[-back]).lower() == right.lower():
            parts[-back] = right
    return "/".join(parts) + "".join(rest)
