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
_CLIMBS_OUT = Verdict(BROKEN, None, None, "it leads out of the folder")

Address = tuple[Url, str]  # a URL and its "#fragment"


def media_type(file: str) -> str | None:
    """Return the type of a file that may hold links, or None for any other."""
    return _MEDIA_TYPES.get(posixpath.splitext(file)[1].lower())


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
        self._host, self._assets, self._fine, self._exempts = host, assets, fine, exempts
        self._exists: dict[Url, bool] = {}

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
        is_page = document.media_type in media.PAGES
        page = FolderPage(file, verdicts.evidence_of(document) if is_page else PageEvidence())
        lines = Lines(document)
        if self._exempts:
            occurrences.drop_exempt(document)

        def describe(url: str, fragment: str, alike: list[Reference], internal: bool) -> LinkOccurrence:
            reference = alike[0]
            return LinkOccurrence(
                url=Url(url),
                fragment=fragment,
                source=document.url,
                label=reference.label,
                kind="link" if reference.kind is Kind.LINK else "asset",
                internal=internal,
                depth=0,
                written=urls.without_credentials(reference.written),
                line=lines.of(reference),
                file=file,
                further=lines.places(alike[1:]),
            )

        for written, reason, reference in occurrences.unfollowable(document, self._assets):
            page.others.append(
                (describe(written, "", [reference], False), Verdict(BROKEN, None, None, reason))
            )
        if self._host.base_url == UNPUBLISHED:
            climbing = dict(self._climbing(document))
            for address, reference in {address: r for r, address in reversed(climbing.items())}.items():
                page.others.append((describe(*address, [reference], True), _CLIMBS_OUT))
            if climbing:
                document.references = [r for r in document.references if r not in climbing]
        for url, fragment, alike in occurrences.on_page(document, Url, self._assets):
            exists = self._exists.get(url)
            if exists is None:
                if not self._host.serves(url):
                    page.others.append((describe(url, fragment, alike, False), None))
                    continue
                exists = self._exists[url] = self._host.find(url) is not None
            page.inside.append(address := (url, fragment))
            if self._fine or not exists or address in wanted:
                page.described[address] = describe(url, fragment, alike, True)
        return page

    def _climbing(self, document: Document) -> Iterator[tuple[Reference, Address]]:
        """Yield the links with more ".." than folders above them. As URLs, they stop at the root."""
        if not document.base.url.startswith(UNPUBLISHED):
            return
        folder = urls.folder(document.base.url).removeprefix(UNPUBLISHED)
        depth = folder.count("/")
        for reference in document.references:
            if reference.written.count("..") > depth and occurrences.is_listed(reference, self._assets):
                written = reference.written.strip().partition("#")[0].partition("?")[0].replace("\\", "/")
                if written.startswith("/") or ":" in written.partition("/")[0]:
                    continue
                if f"{(path := posixpath.normpath(folder + written))}/".startswith("../"):
                    yield reference, (Url(UNPUBLISHED + path), reference.fragment)


_SITEMAP = re.compile(r"(?:^|/)sitemap[^/]*\.xml(?:\.gz)?$")
_NO_PAGE = re.compile(r"(?:^|/)[A-Z_-]+\.\w+$")  # such as README.md
_NEED_NO_LINK = {*INDEX_FILES, "404.html"}
_NO_EVIDENCE = PageEvidence()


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
        self._only, self._exempts = only, exempts
        self._host: StaticHost | None = None
        self._folder, self._base_url, self._assets, self._skips = folder, base_url, assets, cache(skips)
        self.pages = 0
        self.fine_urls = 0  # distinct addresses that are fine and were not yielded
        self.orphans: list[str] = []  # the files of pages that no other page links to
        self.dead_in_sitemap: list[str] = []
        self.unread: list[Omission] = []

    def links(self, fine: bool) -> Iterator[tuple[LinkOccurrence, Verdict | None]]:
        """Yield each distinct link of each file, with no verdict if it leads elsewhere.

        Without `fine`, links into the folder that are ok are only counted.
        """
        self._host = host = StaticHost(self._folder, self._base_url)
        make_reader = partial(PageReader, host, self._assets, fine, self._exempts)
        reader = make_reader()
        if not self._only and _is_unbuilt(host.files):
            return
        files = [one for one in sorted(host.files) if self._only in (None, one) and self._reads(host, one)]
        results = workers.each(make_reader, ((file, host.files[file]) for file in files))
        read = dict(zip(files, results, strict=True))
        pages = [page for page in read.values() if isinstance(page, FolderPage)]
        self.unread = [page for page in read.values() if isinstance(page, Omission)]
        if self._only:
            linked = {host.find(url) for page in pages for url, _ in page.inside} - read.keys()
            read |= {file: reader(file) for file in linked if file and media_type(file) in media.PAGES}
        else:
            self.unread[:0] = host.unlisted
        judge = _Judge(host, read, self._skips)
        addresses = set[Address]().union(*(page.inside for page in pages))
        judged = {address: judge.verdict(*address) for address in addresses if not self._skips(address[0])}
        shown = {address: found for address, found in judged.items() if fine or found.verdict != OK}
        self.fine_urls = len(judged) - len(shown)
        for page in pages:
            yield from _described(page, shown, reader)
            yield from (pair for pair in page.others if not self._skips(pair[0].url))
        html = [page for page in pages if media_type(page.file) in media.PAGES]
        self.pages = len(html)
        if self._only:
            return
        self.orphans = _orphans(html, judge.find)
        listed = {url for file in host.files if _SITEMAP.search(file) for url in self._listed(host, file)}
        self.dead_in_sitemap = sorted(
            url
            for url in listed
            if host.serves(url) and not (self._skips(url) or host.find(url) or host.may_hide(url))
        )

    def addresses(self) -> Iterator[Url]:
        """Yield the address of each file."""
        if host := self._host:
            yield from map(host.url_of, host.files)

    def why_empty(self) -> str:
        """Say why no page was read."""
        files = self._host.files if self._host else {}
        has_pages = any(media_type(file) in media.PAGES for file in files)
        if has_pages and not _is_unbuilt(files):
            return (
                "exclude or a filter bars each of its pages"
                if not self.unread
                else "its pages cannot be read"
            )
        if any(file.lower().endswith(source_links.PROSE) for file in files):
            advice = f"Build the site, check the folder that this makes, and add `sources={self._folder}`"
            return f"it holds sources such as Markdown, and no site that was built from them. {advice}"
        return "it holds no HTML file"

    def _reads(self, host: StaticHost, file: str) -> bool:
        kind = media_type(file)
        if kind is None or (kind == media.CSS and not self._assets):
            return False
        url = host.url_of(file)
        return not (self._skips(url) or (url.endswith("/") and self._skips(url + "index.html")))

    def _listed(self, host: StaticHost, file: str) -> list[str]:
        """Return the addresses in a sitemap."""
        from sitecrawl.crawling import sitemaps  # slow to import

        url = host.url_of(file)
        if self._skips(url):
            return []
        try:
            check_document(host.files[file])
            entries = sitemaps.read(url, Body((host.folder / file).read_bytes()))
        except (OSError, UrlSkipped) as error:
            self.unread.append(unreadable(url, error))
        else:
            return [entry.url.partition("#")[0] for entry in entries if entry.kind is not Kind.MALFORMED]
        return []


def _is_unbuilt(files: Collection[str]) -> bool:
    """Return whether a folder holds a site's sources, so that its HTML files are only templates."""
    pages = {page_key(file) for file in files if media_type(file) in media.PAGES}
    prose = (file for file in files if file.lower().endswith(source_links.PROSE))
    unbuilt = {page_key(file) for file in prose if not _NO_PAGE.search(file)} - pages
    has_config = any("/" not in file and source_links.CONFIG.search(file) for file in files)
    return len(unbuilt) >= max(1, len(pages)) and (has_config or "" not in pages)


class _Judge:
    """Gives the verdict of an address in the folder, from the pages that were read."""

    def __init__(
        self, host: StaticHost, read: dict[str, FolderPage | Omission], skips: Callable[[str], bool]
    ) -> None:
        self._host, self._read, self._skips = host, read, skips
        self.find = cache(host.find)

    def verdict(self, url: Url, fragment: str, passed: tuple[str, ...] = ()) -> Verdict:
        """Judge an address. `passed` are the forwarding pages that led to it."""
        file = self.find(url)
        if file is None:
            return self._missing(url, fragment, bool(passed))
        if file in passed:
            return Verdict(BROKEN, 200, url + fragment, "redirect loop")
        page = self._read.get(file)
        if isinstance(page, Omission) and verdicts.anchor(fragment):
            return Verdict(UNVERIFIED, 200, url + fragment, f"the page could not be read: {page.detail}")
        evidence = page.evidence if isinstance(page, FolderPage) else _NO_EVIDENCE
        if evidence.forward:
            onward, own_fragment = evidence.forward
            if not self._host.serves(onward) or self._skips(onward):
                # The forwarding page's own link stands for where it leads.
                return Verdict(OK, 200, onward + (own_fragment or fragment), f"it forwards to {onward}")
            if self.find(onward) != file:  # else it only reloads itself
                return self.verdict(Url(onward), own_fragment or fragment, (*passed, file))
        if fragment and (fault := verdicts.judge_anchor(fragment, evidence)):
            verdict, reason, better = fault
            return Verdict(verdict, 200, url + fragment, reason, url + better if better else None)
        return Verdict(OK, 200, url + fragment, "the file is there")

    def _missing(self, url: Url, fragment: str, forwarded: bool) -> Verdict:
        if self._host.may_hide(url):
            return Verdict(UNVERIFIED, None, None, "its folder could not be read")
        mended = self._host.other_case(url)
        reason = "the file's name differs in letter case" if mended else self._host.why_missing(url)
        if forwarded:
            return Verdict(BROKEN, 404, url + fragment, f"{reason}, after a redirect to {url}")
        better = mended and (self.verdict(Url(mended), fragment).suggestion or mended + fragment)
        return Verdict(BROKEN, 404, url + fragment, reason, better or None)


def _described(
    page: FolderPage, shown: dict[Address, Verdict], reader: PageReader
) -> Iterator[tuple[LinkOccurrence, Verdict]]:
    """Yield a page's links that are in `shown`. The page is read again if one of them had seemed fine."""
    wanted = [address for address in page.inside if address in shown]
    described = page.described
    if any(address not in described for address in wanted):
        again = reader(page.file, shown)
        described = again.described if isinstance(again, FolderPage) else described
    # A link is absent only if its file has changed since the first reading.
    yield from ((described[address], shown[address]) for address in wanted if address in described)


def _orphans(pages: list[FolderPage], find: Callable[[str], str | None]) -> list[str]:
    """Return the pages that no other links to. A forwarding page is there for links from elsewhere."""
    linked: set[str | None] = set(_NEED_NO_LINK)
    for page in pages:
        linked |= {find(url) for url in {url for url, _ in page.inside}} - {page.file}
    return [page.file for page in pages if page.file not in linked and not page.evidence.forward]
