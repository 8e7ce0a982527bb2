"""Checking the links of a folder that a site's generator has built.

Every page is read first, since a link's verdict depends on the anchors of the page that it leads to. Then
each distinct address is judged once.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Container, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from sitecrawl import workers
from sitecrawl.config import UNPUBLISHED
from sitecrawl.linkcheck import occurrences, source_links, verdicts
from sitecrawl.linkcheck.occurrences import Lines, LinkOccurrence
from sitecrawl.linkcheck.sources import page_key
from sitecrawl.linkcheck.static_host import INDEX_FILES, StaticHost, unreadable
from sitecrawl.linkcheck.verdicts import BROKEN, OK, UNVERIFIED, PageEvidence, Verdict
from sitecrawl.model import media, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import Body, check_document
from sitecrawl.model.omissions import Omission
from sitecrawl.model.reasons import UrlSkipped
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.html import TooManyReferences
from sitecrawl.parsing.references import Reference

_MEDIA_TYPES = {".html": media.HTML, ".htm": media.HTML, ".xhtml": media.XHTML, ".css": media.CSS}
_SITEMAP = re.compile(r"(?:^|/)sitemap[^/]*\.xml(?:\.gz)?$")
_NO_PAGE = re.compile(r"(?:^|/)[A-Z_-]+\.\w+$")  # such as README.md
_NEED_NO_LINK = {*INDEX_FILES, "404.html"}

_CLIMBS_OUT = Verdict(BROKEN, None, None, "it leads out of the folder")
_NO_EVIDENCE = PageEvidence()

Address = tuple[Url, str]  # a URL and its "#fragment"


def media_type(file: str) -> str | None:
    """Return the type of a file that may hold links, or None for any other."""
    return _MEDIA_TYPES.get(posixpath.splitext(file)[1].lower())


def _is_page(file: str) -> bool:
    return media_type(file) in media.PAGES


@dataclass(slots=True)
class FolderPage:
    """What one file holds."""

    file: str
    evidence: PageEvidence
    inside: list[Address] = field(default_factory=list)  # every link under the base URL
    described: dict[Address, LinkOccurrence] = field(default_factory=dict)  # those likely to be reported
    others: list[tuple[LinkOccurrence, Verdict | None]] = field(default_factory=list)


class PageReader:
    """Reads a folder's files. Finding a link's line and words is slow, so few get them unless `fine`."""

    def __init__(self, host: StaticHost, assets: bool, fine: bool, exempts: bool) -> None:
        self._host = host
        self._assets = assets
        self._fine = fine
        self._exempts = exempts
        self._exists: dict[Url, bool] = {}  # for each URL under the base URL that has been met

    def __call__(self, file: str, wanted: Container[Address] = ()) -> FolderPage | Omission:
        """Read a file. The links in `wanted` are described in full, whether or not they seem fine."""
        url = self._host.url_of(file)
        try:
            check_document(self._host.files[file])
            body = (self._host.folder / file).read_bytes()
            document = Document(body, url, media_type(file) or media.HTML, own_anchors=True)
        except (OSError, UrlSkipped, TooManyReferences) as error:
            return unreadable(url, error)
        return self._page(file, document, wanted)

    def _page(self, file: str, document: Document, wanted: Container[Address]) -> FolderPage:
        evidence = verdicts.evidence_of(document) if document.media_type in media.PAGES else _NO_EVIDENCE
        page = FolderPage(file, evidence)
        lines = Lines(document)
        if self._exempts:
            occurrences.drop_exempt(document)

        def describe(url: Url, fragment: str, references: list[Reference], internal: bool) -> LinkOccurrence:
            return LinkOccurrence.of(
                references[0],
                lines,
                url=url,
                fragment=fragment,
                source=document.url,
                internal=internal,
                file=file,
                further=references[1:],
            )

        for written, reason, reference in occurrences.unfollowable(document, self._assets):
            link = describe(Url(written), "", [reference], internal=False)
            page.others.append((link, Verdict(BROKEN, None, None, reason)))

        for (url, fragment), reference in self._take_out_climbing(document).items():
            link = describe(url, fragment, [reference], internal=True)
            page.others.append((link, _CLIMBS_OUT))

        for url, fragment, references in occurrences.on_page(document, Url, self._assets):
            if url not in self._exists:
                if not self._host.serves(url):
                    link = describe(url, fragment, references, internal=False)
                    page.others.append((link, None))
                    continue
                self._exists[url] = self._host.find(url) is not None

            address = (url, fragment)
            page.inside.append(address)
            if self._fine or not self._exists[url] or address in wanted:
                page.described[address] = describe(url, fragment, references, internal=True)
        return page

    def _take_out_climbing(self, document: Document) -> dict[Address, Reference]:
        """Remove the links that lead out of the folder, and return the first to each address."""
        if self._host.base_url != UNPUBLISHED:
            return {}

        climbing = dict(self._climbing(document))
        if climbing:
            document.references = [
                reference for reference in document.references if reference not in climbing
            ]

        # In reverse, the first reference to an address overwrites the others.
        return {address: reference for reference, address in reversed(climbing.items())}

    def _climbing(self, document: Document) -> Iterator[tuple[Reference, Address]]:
        """Yield the links with more ".." than folders above them. As URLs, they stop at the root."""
        if not document.base.url.startswith(UNPUBLISHED):
            return

        folder = urls.folder(document.base.url).removeprefix(UNPUBLISHED)
        depth = folder.count("/")
        for reference in document.references:
            if reference.written.count("..") <= depth or not occurrences.is_listed(reference, self._assets):
                continue

            written = reference.written.strip().partition("#")[0].partition("?")[0].replace("\\", "/")
            has_scheme = ":" in written.partition("/")[0]
            if has_scheme or written.startswith("/"):
                continue

            path = posixpath.normpath(folder + written)
            if path == ".." or path.startswith("../"):
                yield reference, (Url(UNPUBLISHED + path), reference.fragment)


_ReadFiles = dict[str, FolderPage | Omission]


class BuildFolder:
    """A folder that will be published at `base_url`. Its figures are valid once `links` has ended."""

    def __init__(
        self,
        folder: Path,
        base_url: Url,
        assets: bool,
        skips: Callable[[str], bool],
        only: str | None = None,
        exempts: bool = True,
    ) -> None:
        """Prepare a check. `base_url` ends in "/". What `skips` is true of is neither read nor judged.

        With `only`, just that file's links count. With `exempts`, those that their author exempts do not.
        """
        self._folder = folder
        self._base_url = base_url
        self._assets = assets
        self._skips = cache(skips)
        self._only = only
        self._exempts = exempts
        self._host: StaticHost | None = None

        self.pages = 0
        self.fine_urls = 0  # distinct addresses that are fine and were not yielded
        self.orphans: list[str] = []  # the files of pages that no other page links to
        self.dead_in_sitemap: list[str] = []
        self.unread: list[Omission] = []

    def links(self, fine: bool) -> Iterator[tuple[LinkOccurrence, Verdict | None]]:
        """Yield each distinct link of each file, with no verdict if it leads elsewhere.

        Without `fine`, links into the folder that are ok are only counted.
        """
        host = StaticHost(self._folder, self._base_url)
        self._host = host
        if not self._only and _is_unbuilt(host.files):
            return

        make_reader = partial(PageReader, host, self._assets, fine, self._exempts)
        reader = make_reader()
        read = self._read_files(host, make_reader)
        pages = [page for page in read.values() if isinstance(page, FolderPage)]
        if self._only:
            for file in _linked_pages(host, pages) - read.keys():
                read[file] = reader(file)

        judge = _Judge(host, read, self._skips)
        shown = self._verdicts_to_show(judge, pages, fine)
        for page in pages:
            yield from _described(page, shown, reader)
            for link, verdict in page.others:
                if not self._skips(link.url):
                    yield link, verdict

        html_pages = [page for page in pages if _is_page(page.file)]
        self.pages = len(html_pages)
        if not self._only:
            self.orphans = _orphans(html_pages, judge.find)
            self.dead_in_sitemap = self._dead_in_sitemaps(host)

    def addresses(self) -> Iterator[Url]:
        """Yield the address of each file."""
        if host := self._host:
            yield from map(host.url_of, host.files)

    def why_empty(self) -> str:
        """Say why no page was read."""
        files = self._host.files if self._host else {}
        if any(map(_is_page, files)) and not _is_unbuilt(files):
            if self.unread:
                return "its pages cannot be read"
            return "exclude or a filter bars each of its pages"

        if any(map(source_links.is_prose, files)):
            advice = f"Build the site, check the folder that this makes, and add `sources={self._folder}`"
            return f"it holds sources such as Markdown, and no site that was built from them. {advice}"
        return "it holds no HTML file"

    def _read_files(self, host: StaticHost, make_reader: Callable[[], PageReader]) -> _ReadFiles:
        """Read the files whose links count, and note what could not be read."""
        files = [file for file in sorted(host.files) if self._is_checked(host, file)]
        results = workers.each(make_reader, ((file, host.files[file]) for file in files))
        read = dict(zip(files, results, strict=True))

        self.unread = [] if self._only else list(host.unlisted)
        self.unread += [result for result in read.values() if isinstance(result, Omission)]
        return read

    def _is_checked(self, host: StaticHost, file: str) -> bool:
        if self._only is not None and file != self._only:
            return False

        file_type = media_type(file)
        if file_type is None or (file_type == media.CSS and not self._assets):
            return False

        url = host.url_of(file)
        is_skipped = self._skips(url) or (url.endswith("/") and self._skips(url + "index.html"))
        return not is_skipped

    def _verdicts_to_show(
        self, judge: "_Judge", pages: list[FolderPage], fine: bool
    ) -> dict[Address, Verdict]:
        """Judge each address in the folder once. Without `fine`, those that are ok are only counted."""
        addresses: set[Address] = set()
        for page in pages:
            addresses.update(page.inside)

        shown = {}
        self.fine_urls = 0
        for url, fragment in addresses:
            if self._skips(url):
                continue
            verdict = judge.verdict(url, fragment)
            if fine or verdict.verdict != OK:
                shown[url, fragment] = verdict
            else:
                self.fine_urls += 1
        return shown

    def _dead_in_sitemaps(self, host: StaticHost) -> list[str]:
        listed: set[str] = set()
        for file in host.files:
            if _SITEMAP.search(file):
                listed.update(self._sitemap_urls(host, file))

        checked = (url for url in listed if host.serves(url) and not self._skips(url))
        return sorted(url for url in checked if not host.find(url) and not host.may_hide(url))

    def _sitemap_urls(self, host: StaticHost, file: str) -> list[str]:
        from sitecrawl.crawling import sitemaps  # slow to import

        url = host.url_of(file)
        if self._skips(url):
            return []

        try:
            check_document(host.files[file])
            entries = sitemaps.read(url, Body((host.folder / file).read_bytes()))
        except (OSError, UrlSkipped) as error:
            self.unread.append(unreadable(url, error))
            return []
        return [entry.url.partition("#")[0] for entry in entries if entry.kind is not Kind.MALFORMED]


def _is_unbuilt(files: Collection[str]) -> bool:
    """Return whether a folder holds a site's sources, so that its HTML files are only templates."""
    pages = {page_key(file) for file in files if _is_page(file)}
    sources = {page_key(file) for file in files if source_links.is_prose(file) and not _NO_PAGE.search(file)}
    if len(sources - pages) < max(1, len(pages)):
        return False

    has_config = any("/" not in file and source_links.CONFIG.search(file) for file in files)
    has_front_page = "" in pages
    return has_config or not has_front_page


class _Judge:
    """Gives the verdict of an address in the folder, from the pages that were read."""

    def __init__(self, host: StaticHost, read: _ReadFiles, skips: Callable[[str], bool]) -> None:
        self._host = host
        self._read = read
        self._skips = skips
        self._files: dict[str, str | None] = {}  # by URL

    def find(self, url: str) -> str | None:
        """Return the file at an address. Each is looked up once, as many pages link to the same."""
        if url not in self._files:
            self._files[url] = self._host.find(url)
        return self._files[url]

    def verdict(self, url: Url, fragment: str, passed: tuple[str, ...] = ()) -> Verdict:
        """Judge an address. `passed` are the forwarding pages that led to it."""
        address = url + fragment
        file = self.find(url)
        if file is None:
            return self._missing(url, fragment, was_forwarded=bool(passed))
        if file in passed:
            return Verdict(BROKEN, 200, address, "redirect loop")

        page = self._read.get(file)
        if isinstance(page, Omission) and verdicts.anchor(fragment):
            return Verdict(UNVERIFIED, 200, address, f"the page could not be read: {page.detail}")

        evidence = page.evidence if isinstance(page, FolderPage) else _NO_EVIDENCE
        if evidence.forward:
            onward, added_fragment = evidence.forward
            onward_fragment = added_fragment or fragment
            if not self._host.serves(onward) or self._skips(onward):
                # The forwarding page's own link stands for where it leads.
                return Verdict(OK, 200, onward + onward_fragment, f"it forwards to {onward}")
            if self.find(onward) != file:  # else it only reloads itself
                return self.verdict(onward, onward_fragment, (*passed, file))

        if fault := verdicts.judge_anchor(fragment, evidence):
            verdict, reason, better_fragment = fault
            suggestion = url + better_fragment if better_fragment else None
            return Verdict(verdict, 200, address, reason, suggestion)
        return Verdict(OK, 200, address, "the file is there")

    def _missing(self, url: Url, fragment: str, was_forwarded: bool) -> Verdict:
        if self._host.may_hide(url):
            return Verdict(UNVERIFIED, None, None, "its folder could not be read")

        mended = self._host.other_case(url)
        reason = "the file's name differs in letter case" if mended else self._host.why_missing(url)
        suggestion = None
        if was_forwarded:
            reason += f", after a redirect to {url}"
        elif mended:
            suggestion = self.verdict(mended, fragment).suggestion or mended + fragment
        return Verdict(BROKEN, 404, url + fragment, reason, suggestion)


def _linked_pages(host: StaticHost, pages: list[FolderPage]) -> set[str]:
    """Return the files of the pages that some pages link to."""
    files = {host.find(url) for page in pages for url, _ in page.inside}
    return {file for file in files if file and _is_page(file)}


def _described(
    page: FolderPage, shown: dict[Address, Verdict], reader: PageReader
) -> Iterator[tuple[LinkOccurrence, Verdict]]:
    """Yield a page's links that are in `shown`. The page is read again if one of them had seemed fine."""
    wanted = [address for address in page.inside if address in shown]

    described = page.described
    if any(address not in described for address in wanted):
        again = reader(page.file, shown)
        if isinstance(again, FolderPage):
            described = again.described

    for address in wanted:
        # A link is absent only if its file has changed since the first reading.
        if address in described:
            yield described[address], shown[address]


def _orphans(pages: list[FolderPage], find: Callable[[str], str | None]) -> list[str]:
    """Return the pages that no other links to. A forwarding page is there for links from elsewhere."""
    linked: set[str | None] = set(_NEED_NO_LINK)
    for page in pages:
        targets = {url for url, _ in page.inside}
        linked |= set(map(find, targets)) - {page.file}
    return [page.file for page in pages if page.file not in linked and not page.evidence.forward]
