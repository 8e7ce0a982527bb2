"""Scrapy's feeds, made to fail aloud, to show rows as they come, and to spare an old file."""

from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.extensions.feedexport import FeedExporter, FeedSlot

from sitecrawl.crawling.outcome import Stop
from sitecrawl.errors import CrawlError, UsageError, writing
from sitecrawl.spiders.base import running


class StrictFeedExporter(FeedExporter):
    def __init__(self, crawler: Crawler) -> None:
        try:
            super().__init__(crawler)
        except NotConfigured:
            if crawler.settings["FEEDS"]:
                raise UsageError("the output's format or storage is not one that Scrapy knows") from None
            raise
        self._spider = running(crawler)

    def _get_storage(self, uri: str, feed_options: dict[str, Any]) -> Any:
        # Scrapy warns that standard output cannot be overwritten, but `-O -:jsonlines` is a fair request.
        return super()._get_storage(
            uri, feed_options | {"overwrite": False} if uri == "stdout:" else feed_options
        )

    def item_scraped(self, item: Any, spider: Spider) -> None:
        try:
            with writing(", ".join(slot.uri for slot in self.slots)):
                super().item_scraped(item, spider)
                for slot in self.slots:
                    if slot.file and "postprocessing" not in slot.feed_options:
                        slot.file.flush()
        except Exception as error:
            self._failed(error)

    async def _close_slot(self, slot: FeedSlot, spider: Spider) -> None:
        # A feed's file is opened by its first item, or else here, to be emptied.
        slot.store_empty &= self._spider.walk.has_start and not self._spider.walk.failed
        try:
            with writing(slot.uri):
                await super()._close_slot(slot, spider)
            if any(name.startswith("feedexport/failed_count") for name in self.crawler.stats.get_stats()):
                raise CrawlError(f"cannot store {slot.uri}")
        except CrawlError as error:
            self._failed(error)

    def _failed(self, error: Exception) -> None:
        if isinstance(error.__cause__, BrokenPipeError):  # as under `| head`
            self._spider.halt(Stop("nothing reads the output any more"))
        else:
            self._spider.crash(error, "an item could not be exported")
