"""Scrapy's feeds, made to fail aloud, to show rows as they come, and to spare an old file."""

from collections.abc import Awaitable, Callable
from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.extensions.feedexport import FeedSlot

from sitecrawl.compat import HookedFeedExporter
from sitecrawl.crawling.outcome import CrawlStop
from sitecrawl.errors import CrawlError, UsageError, writing
from sitecrawl.spiders.component import running


class StrictFeedExporter(HookedFeedExporter):
    """Fails the run if a feed cannot be written, and leaves an old feed alone if the run fails."""

    def __init__(self, crawler: Crawler) -> None:
        try:
            super().__init__(crawler)
        except NotConfigured:
            if crawler.settings["FEEDS"]:
                raise UsageError("the output's format or storage is not one that Scrapy knows") from None
            raise
        self._spider = running(crawler)

    def item_scraped(self, item: Any, spider: Spider) -> None:
        try:
            with writing(", ".join(slot.uri for slot in self.slots)):
                super().item_scraped(item, spider)
                for slot in self.slots:
                    if slot.file and "postprocessing" not in slot.feed_options:
                        slot.file.flush()
        except Exception as error:
            self._failed(error)

    async def close_feed(self, slot: FeedSlot, close: Callable[[], Awaitable[None]]) -> None:
        # A feed's file is opened by its first item, or else here, to be emptied.
        slot.store_empty &= self._spider.crawl.has_start and not self._spider.crawl.failed
        try:
            with writing(slot.uri):
                await close()
            if any(name.startswith("feedexport/failed_count") for name in self.crawler.stats.get_stats()):
                raise CrawlError(f"cannot store {slot.uri}")
        except CrawlError as error:
            self._failed(error)

    def _failed(self, error: Exception) -> None:
        if isinstance(error.__cause__, BrokenPipeError):  # as under `| head`
            self._spider.halt(CrawlStop("nothing reads the output any more"))
        else:
            self._spider.crash(error, "an item could not be exported")
