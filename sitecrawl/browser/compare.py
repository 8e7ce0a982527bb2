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

# Rounds of fetching what was missing, which may itself ask for more.
_MOST_ROUNDS = 4


class CopyCompleter:
    """Opens pages of one copy with no network, first to find what they lack, and at last to judge them."""

    def __init__(self, crawl: Crawl, saver: SiteSaver, chromium: str, chooser: PageChooser) -> None:
        self._crawl = crawl
        self._saver = saver
        self._chooser = chooser
        self._view = saver.view
        self._originals = chooser.originals
        self._check = CopyCheck(
            saver.view, chromium, pictures=bool(crawl.config.arguments.report), thorough=True
        )
        self._served: dict[Url, TriedPage] = {}  # of the pages whose present version lacked nothing
        self._rounds = 0

    async def close(self) -> None:
        await self._check.close()

    async def queue_or_finish(self, on_finish: Callable[[Outcome], None]) -> None:
        """Queue what the copy lacks. Once that is nothing, finish the save, and add to its outcome."""
        crawl = self._crawl
        crawl.checkpoint()

        has_queued = False
        for url in await self._missing(self._chooser.passed_over):
            record = crawl.enqueue(crawl.scope.clean(url), Kind.LOADED, 1)
            has_queued |= record.pending
        if has_queued:
            return

        outcome = self._saver.finish(crawl)
        on_finish(outcome)
        if not crawl.course.failed:
            outcome.compared = []
            outcome.add_comparison(await self._judge())

    def _captures(self, urls: Iterable[Url]) -> dict[Url, Capture]:
        """Return the saved pages at some URLs, and tell the check what they showed live."""
        pages = {}
        for url in urls:
            found = self._view.find(url)
            if not found or not found.capture.is_page:
                continue
            pages[url] = found.capture
            if url in self._originals:
                self._check.expected[found.capture.url] = self._originals[url].look or Look()
        return pages

    async def _try_served(self, pages: dict[Url, Capture]) -> dict[Url, TriedPage]:
        tried = await self._check.served(pages.values())
        return dict(zip(pages, tried, strict=True))

    async def _try_from_disk(self, pages: dict[Url, Capture]) -> dict[Url, TriedPage]:
        tried = await self._check.from_disk(pages.values())
        return dict(zip(pages, tried, strict=True))

    async def _missing(self, others: Iterable[Url]) -> set[Url]:
        """Return what the pages that were seen live, and some others, ask the copy for in vain."""
        self._rounds += 1
        if self._rounds > _MOST_ROUNDS:
            return set()

        pages = self._captures(url for url in (*self._originals, *others) if url not in self._served)
        # A changed page shows only once its run is accepted.
        manifest = self._view.site.manifest
        pages = {url: capture for url, capture in pages.items() if not manifest.held(capture.url)}

        missing: set[Url] = set()
        tried_pages = await self._try_served(pages)
        for url, tried in tried_pages.items():
            missing |= tried.lacks
            if not tried.lacks:
                self._served[url] = tried
        return missing

    async def _judge(self) -> list[ComparedPage]:
        """Compare the finished copy. A page that shows too little from disk gets its snapshot there."""
        pages = self._captures(self._originals)

        in_doubt = {}
        for url, capture in pages.items():
            if url not in self._served or self._differences_as_served(url):
                in_doubt[url] = capture
        self._served |= await self._try_served(in_doubt)

        on_disk = await self._try_from_disk(pages)
        mended = {}
        for url, capture in pages.items():
            if self._lost(url, on_disk[url]) and self._saver.show_snapshot(capture):
                mended[url] = capture
        on_disk |= await self._try_from_disk(mended)

        return [self._compared(url, on_disk[url]) for url in pages]

    def _lost(self, url: Url, copy: TriedPage) -> list[str]:
        """Say what a page showed live, and its copy does not."""
        live = self._originals[url].look
        assert live
        if not copy.look:
            return ["the browser could not finish it"]
        return live.lost_in(copy.look)

    def _differences_as_served(self, url: Url) -> list[str]:
        live = self._originals[url]
        copy = self._served[url]
        differences = self._lost(url, copy)

        if missing := copy.lacks & live.answered:
            files = format_count(len(missing), "file")
            differences.append(f"it lacks {files}, such as {shortened(min(missing))}")

        live_errors = set(map(shape_of_error, live.errors))
        new_errors = [error for error in copy.errors if shape_of_error(error) not in live_errors]
        if new_errors:
            differences.append(f"a script fails with {shortened(new_errors[0])}")
        return differences

    def _compared(self, url: Url, on_disk: TriedPage) -> ComparedPage:
        as_served = self._differences_as_served(url)
        differences = [f"served, {difference}" for difference in as_served]
        differences += [f"from disk, {difference}" for difference in self._lost(url, on_disk)]

        pictured = self._served[url] if as_served else on_disk
        live_look = self._originals[url].look or Look()
        copy_look = pictured.look or Look()
        return ComparedPage(url, differences, live_look.screenshot, copy_look.screenshot)
