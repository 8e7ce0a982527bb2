"""The item pipelines, and their manager, which tells the crawl what became of each item."""

from contextvars import ContextVar
from typing import Any

from scrapy.exceptions import DropItem
from scrapy.pipelines import ItemPipelineManager

from sitecrawl.items import Item
from sitecrawl.model.errors import CrawlError, is_failure
from sitecrawl.spiders.base import Component, running
from sitecrawl.spiders.extlinks import ExtLinks
from sitecrawl.spiders.savesite import SaveSite

# The item as the spider yielded it, or None if it is not the spider's. Pipelines may edit or replace theirs.
original_item: ContextVar[Item | None] = ContextVar("original_item", default=None)
_STOPPED = "the crawl has stopped"


class PipelineManager(ItemPipelineManager):
    """Ends the crawl when a pipeline raises. Scrapy would only log the error, and CloseSpider too."""

    async def process_item_async(self, item: Any) -> Any:
        assert self.crawler
        spider = running(self.crawler)
        crawl = spider.crawl
        original = spider.handover.take_original(item)
        original_item.set(original)
        if original is None:
            return await super().process_item_async(item)
        if not spider.takes_items:
            raise DropItem(_STOPPED)

        try:
            result = await super().process_item_async(item)
            if result is None:
                raise CrawlError("a pipeline returned None; process_item must return the item")
            crawl.sink.item_left(crawl, original, None)
        except DropItem as drop:
            crawl.sink.item_left(crawl, original, str(drop))
            raise
        except BaseException as error:
            if not is_failure(error):
                raise
            spider.takes_items = False
            spider.crash(error, f"a pipeline failed on {original['url']}")
            raise DropItem(_STOPPED) from None
        return result


class SavePipeline(Component):
    """Saves the document that an item came from, however the item has been edited."""

    spider: SaveSite

    async def process_item(self, item: Any) -> Any:
        original = original_item.get()
        # The item is None if a pipeline forgot to return it, which the manager reports.
        if original is not None and item is not None:
            path = await self.spider.saver.save(self.crawl, original)
            if path and isinstance(item, dict) and "path" in item:
                item["path"] = path
        return item


class UniqueLinksPipeline(Component):
    """Drops a row that repeats an earlier one."""

    spider: ExtLinks

    def process_item(self, item: Any) -> Any:
        original = original_item.get()
        if original is not None and not self.spider.collector.tally.claim(original):
            raise DropItem("listed already")
        return item
