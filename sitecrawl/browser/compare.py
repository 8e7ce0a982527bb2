"""Comparing a copy with what the browser saw live: its text, pictures, first screen, files and errors."""

import asyncio
from collections.abc import Callable, Iterable

from sitecrawl.browser.check import CopyCheck, TriedPage, shape_of_error
from sitecrawl.browser.templates import PageChooser
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.model.captures import Capture
from sitecrawl.model.formatting import format_count, shortened
from sitecrawl.model.kinds import Kind
from sitecrawl.model.looks import Look
from sitecrawl.model.outcome import ComparedPage, Outcome
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.saving.saver import SiteSaver
from sitecrawl.views import lacking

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
        self._had_more: set[Url] = set()  # pages that the browser had not seen, and that asked for new files

    async def close(self) -> None:
        await self._check.close()

    async def queue_or_finish(self, on_finish: Callable[[Outcome], None]) -> None:
        """Queue what the copy lacks. Once that is nothing, finish the save, and add to its outcome."""
        crawl = self._crawl
        crawl.checkpoint()

        others = [*self._chooser.passed_over, *self._chooser.passed_over_like(self._had_more)]
        has_queued = False
        for page, files in (await self._missing(others)).items():
            records = [crawl.enqueue(crawl.scope.clean(url), Kind.LOADED, 1) for url in files]
            if any(record.pending for record in records):
                has_queued = True
                self._had_more |= {page} - self._originals.keys()
        if has_queued:
            return

        outcome = self._saver.finish(crawl)
        on_finish(outcome)
        if not crawl.course.failed:
            outcome.compared = []
            pages_lacking = dict(lacking.by_page(self._view))
            outcome.add_comparison(await self._judge(pages_lacking))
            outcome.lacking = [
                ComparedPage(url, [lacking.described(files)])
                for url, files in pages_lacking.items()
                if url not in self._originals
            ]

    def _captures(self, urls: Iterable[Url]) -> dict[Url, Capture]:
        """Return the saved pages at some URLs, and tell the check what they showed live."""
        pages = {}
        for url in urls:
            found = self._view.find(url)
            if not found or not found.capture.is_page:
                continue
            pages[url] = found.capture
            if url in self._originals:
                self._check.expected[found.capture.url] = self._live_look(url)
        return pages

    async def _try_served(self, pages: dict[Url, Capture]) -> dict[Url, TriedPage]:
        tried = await self._check.served(pages.values())
        return dict(zip(pages, tried, strict=True))

    async def _try_from_disk(self, pages: dict[Url, Capture]) -> dict[Url, TriedPage]:
        tried = await self._check.from_disk(pages.values())
        return dict(zip(pages, tried, strict=True))

    async def _missing(self, others: Iterable[Url]) -> dict[Url, set[Url]]:
        """Return what the pages that were seen live, and some others, each ask the copy for in vain."""
        self._rounds += 1
        if self._rounds > _MOST_ROUNDS:
            return {}

        pages = self._captures(url for url in (*self._originals, *others) if url not in self._served)
        # A changed page shows only once its run is accepted.
        manifest = self._view.site.manifest
        pages = {url: capture for url, capture in pages.items() if not manifest.held(capture.url)}

        missing = {}
        tried_pages = await self._try_served(pages)
        for url, tried in tried_pages.items():
            if tried.lacks:
                missing[url] = tried.lacks
            else:
                self._served[url] = tried
        return missing

    async def _judge(self, pages_lacking: dict[Url, lacking.Files]) -> list[ComparedPage]:
        """Compare the finished copy. A page that shows too little from disk gets its snapshot there."""
        pages = self._captures(self._originals)

        in_doubt = {}
        for url, capture in pages.items():
            if url not in self._served or self._differences_as_served(url):
                in_doubt[url] = capture
        self._served |= await self._try_served(in_doubt)

        on_disk = await self._try_from_disk(pages)
        on_disk |= await self._mend(pages, on_disk)
        await self._mend_the_like({url for url, capture in pages.items() if capture.has(traits.MENDED)})

        compared = [self._compared(url, pages[url], on_disk[url]) for url in pages]
        for url, page in zip(pages, compared, strict=True):
            # The browser was refused these files on the live page too, so its look has no sign of them.
            if files := pages_lacking.get(pages[url].url):
                page.differences.append(lacking.described(files))
        return compared

    async def _mend(self, pages: dict[Url, Capture], on_disk: dict[Url, TriedPage]) -> dict[Url, TriedPage]:
        """Try the snapshot of each page that shows too little from disk. Return those where it is better."""
        worse = {
            url: capture
            for url, capture in pages.items()
            if capture.snapshot and not capture.shows_snapshot and self._lost(url, on_disk[url])
        }
        if not worse:
            return {}
        self._saver.show_snapshots(worse.values())

        mended = {}
        for url, tried in (await self._try_from_disk(worse)).items():
            if self._live_look(url).is_better_shown_by(tried.look or Look(), on_disk[url].look or Look()):
                mended[url] = tried
        self._saver.show_snapshots((worse[url] for url in worse.keys() - mended.keys()), shown=False)
        return mended

    async def _mend_the_like(self, mended: set[Url]) -> None:
        """Show the snapshots of the other pages of some templates, which were not compared."""
        others = [url for url in self._chooser.pages_like(mended) if url not in self._originals]
        captures = [capture for capture in self._captures(others).values() if not capture.shows_snapshot]
        if not captures:
            return

        async def give_a_snapshot(capture: Capture) -> None:
            if markup := await self._check.snapshot(capture):
                self._saver.add_snapshot(capture, markup)

        await asyncio.gather(*(give_a_snapshot(capture) for capture in captures if not capture.snapshot))
        self._saver.show_snapshots(capture for capture in captures if capture.snapshot)

    def _live_look(self, url: Url) -> Look:
        look = self._originals[url].look
        assert look
        return look

    def _lost(self, url: Url, copy: TriedPage) -> list[str]:
        """Say what a page showed live, and its copy does not."""
        if not copy.look:
            return ["the browser could not finish it"]
        return self._live_look(url).lost_in(copy.look)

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

    def _has_text(self, capture: Capture) -> bool:
        document = self._view.site.document(capture)
        return bool(document and document.text.strip())

    def _compared(self, url: Url, capture: Capture, on_disk: TriedPage) -> ComparedPage:
        as_served = self._differences_as_served(url)
        differences = [f"served, {difference}" for difference in as_served]
        differences += [f"from disk, {difference}" for difference in self._lost(url, on_disk)]

        if self._live_look(url).is_blank and self._has_text(capture):
            differences.append("the original stayed blank in the browser, so there was nothing to compare")

        pictured = self._served[url] if as_served else on_disk
        live_look = self._live_look(url)
        copy_look = pictured.look or Look()
        return ComparedPage(url, differences, live_look.screenshot, copy_look.screenshot)
