"""Checking the links in a site generator's output folder, with no server and no request.

Every page is read first, since a link's verdict depends on the anchors of the page that it leads to. Then
each distinct address is judged once.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from sitecrawl.linkcheck import verdicts, workers
from sitecrawl.linkcheck.folder_pages import Address, FolderPage, PageReader, media_type
from sitecrawl.linkcheck.occurrences import LinkOccurrence
from sitecrawl.linkcheck.static_host import INDEX_FILES, StaticHost, unreadable
from sitecrawl.linkcheck.verdicts import BROKEN, OK, UNVERIFIED, PageEvidence, Verdict
from sitecrawl.model import media
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import Body, check_document
from sitecrawl.model.omissions import Omission
from sitecrawl.model.reasons import UrlSkipped
from sitecrawl.model.urls import Url

_SITEMAP = re.compile(r"(?:^|/)sitemap[^/]*\.xml(?:\.gz)?$")
_NEED_NO_LINK = {*INDEX_FILES, "404.html"}
_NO_EVIDENCE = PageEvidence()


class BuildFolder:
    """A folder that will be published at `base_url`. Its figures are valid once `links` has ended."""

    def __init__(self, folder: Path, base_url: Url, assets: bool, skips: Callable[[str], bool]) -> None:
        """Prepare a check. `base_url` ends in "/". What `skips` is true of is neither read nor judged."""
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
        host = StaticHost(self._folder, self._base_url)
        reader = PageReader(host, self._assets, fine)
        read = workers.read_all(
            reader, {f: host.files[f] for f in sorted(host.files) if self._reads(host, f)}
        )
        pages = [page for page in read.values() if isinstance(page, FolderPage)]
        self.unread = [*host.unlisted, *(page for page in read.values() if isinstance(page, Omission))]
        judge = _Judge(host, read, self._skips)
        addresses = set[Address]().union(*(page.inside for page in pages))
        judged = {address: judge.verdict(*address) for address in addresses if not self._skips(address[0])}
        shown = {address: found for address, found in judged.items() if fine or found.verdict != OK}
        self.fine_urls = len(judged) - len(shown)
        for page in pages:
            yield from _described(page, shown, reader)
            yield from (pair for pair in page.others if not self._skips(pair[0].url))
        html = [page for page in pages if media_type(page.file) in media.PAGES]
        self.pages, self.orphans = len(html), _orphans(html, judge.find)
        listed = {url for file in host.files if _SITEMAP.search(file) for url in self._listed(host, file)}
        self.dead_in_sitemap = sorted(
            url
            for url in listed
            if host.serves(url) and not (self._skips(url) or host.find(url) or host.may_hide(url))
        )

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
        return Verdict(BROKEN, 404, url + fragment, reason, mended + fragment if mended else None)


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
