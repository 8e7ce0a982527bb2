"""Comparing a copy with what the browser saw live: its text, pictures, files and errors."""

from collections.abc import Callable, Iterable

from sitecrawl.browser.check import CopyCheck, TriedPage, shape_of_error
from sitecrawl.browser.templates import PageChooser
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.model.captures import Capture
from sitecrawl.model.formatting import format_count, shortened
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import Look
from sitecrawl.model.outcome import ComparedPage, Outcome
from sitecrawl.model.urls import Url
from sitecrawl.saving.saver import SiteSaver

_ROUNDS = 4  # of fetching what was missing, which may itself ask for more


class Comparison:
    """Opens pages of one copy with no network, first to find what they lack, and at last to judge them."""

    def __init__(self, crawl: Crawl, saver: SiteSaver, chromium: str, chooser: PageChooser) -> None:
        self._crawl, self._saver, self._chooser = crawl, saver, chooser
        self._view, self._originals = saver.view, chooser.originals
        self._check = CopyCheck(saver.view, chromium, bool(crawl.config.arguments.report), thorough=True)
        self._served: dict[Url, TriedPage] = {}  # of the pages whose present version lacked nothing
        self._rounds = 0
        self.close = self._check.close

    async def go_on(self, on_finish: Callable[[Outcome], None]) -> None:
        """Queue what the copy lacks. Once that is nothing, finish the save, and add to its outcome."""
        crawl = self._crawl
        crawl.checkpoint()
        missing = map(crawl.scope.clean, await self._missing(self._chooser.passed_over))
        if sum(crawl.enqueue(url, Kind.LOADED, 1).pending for url in missing):
            return
        on_finish(outcome := self._saver.finish(crawl))
        if not crawl.course.failed:
            outcome.compared = []
            outcome.add_comparison(await self._judge())

    def _captures(self, urls: Iterable[Url]) -> dict[Url, Capture]:
        found = {url: self._view.find(url) for url in urls}
        pages = {url: one.capture for url, one in found.items() if one and one.capture.is_page}
        for url in pages.keys() & self._originals:
            self._check.expected[pages[url].url] = self._originals[url].look or Look()
        return pages

    async def _missing(self, others: Iterable[Url]) -> set[Url]:
        """Return what the pages that were seen live, and some others, ask the copy for in vain."""
        self._rounds += 1
        wanted = self._captures(url for url in (*self._originals, *others) if url not in self._served)
        # A changed page shows only once its run is accepted.
        pages = {url: one for url, one in wanted.items() if not self._view.site.manifest.held(one.url)}
        if self._rounds > _ROUNDS:
            return set()
        tried = dict(zip(pages, await self._check.served(pages.values()), strict=True))
        self._served |= {url: page for url, page in tried.items() if not page.lacks}
        return {url for page in tried.values() for url in page.lacks}

    async def _judge(self) -> list[ComparedPage]:
        """Compare the finished copy. A page that shows too little from disk gets its snapshot there."""
        pages, show_snapshot = self._captures(self._originals), self._saver.show_snapshot
        again = {url: one for url, one in pages.items() if url not in self._served or self._as_served(url)}
        self._served |= zip(again, await self._check.served(again.values()), strict=True)
        on_disk = dict(zip(pages, await self._check.from_disk(pages.values()), strict=True))
        mended = {
            url: one for url, one in pages.items() if self._seen(url, on_disk[url]) and show_snapshot(one)
        }
        on_disk |= zip(mended, await self._check.from_disk(mended.values()), strict=True)
        return [self._compared(url, on_disk[url]) for url in pages]

    def _seen(self, url: Url, copy: TriedPage) -> list[str]:
        live = self._originals[url].look
        assert live
        return live.lost_in(copy.look) if copy.look else ["the browser could not finish it"]

    def _as_served(self, url: Url) -> list[str]:
        live, copy = self._originals[url], self._served[url]
        found = self._seen(url, copy)
        if missing := sorted(copy.lacks & live.answered):
            found.append(f"it lacks {format_count(len(missing), 'file')}, such as {shortened(missing[0])}")
        known = set(map(shape_of_error, live.errors))
        new = (error for error in copy.errors if shape_of_error(error) not in known)
        return found + [f"a script fails with {shortened(error)}" for error in new][:1]

    def _compared(self, url: Url, on_disk: TriedPage) -> ComparedPage:
        served, from_disk = self._as_served(url), self._seen(url, on_disk)
        differences = [*(f"served, {one}" for one in served), *(f"from disk, {one}" for one in from_disk)]
        shown = self._served[url] if served else on_disk
        live, copy = (look or Look() for look in (self._originals[url].look, shown.look))
        return ComparedPage(url, differences, live.screenshot, copy.screenshot)
