"""Runs the pipelines, and tells the crawl what became of each item."""

from typing import Any

from scrapy.exceptions import CloseSpider, DropItem
from scrapy.pipelines import ItemPipelineManager

from sitecrawl.crawling.outcome import Stop
from sitecrawl.errors import CrawlError
from sitecrawl.items import Item
from sitecrawl.spiders.base import running


class PipelineManager(ItemPipelineManager):
    """Left to Scrapy, a pipeline's error is only logged, and CloseSpider from one is such an error."""

    async def process_item_async(self, item: Any) -> Any:
        assert self.crawler
        spider = running(self.crawler)
        if not isinstance(item, Item):
            return await super().process_item_async(item)
        try:
            if spider.takes_items:
                result = await super().process_item_async(item)
                if result is None:
                    raise CrawlError("a pipeline returned None; process_item must return the item")
                spider.walk.passed(item)
                return result
        except DropItem as drop:
            spider.walk.dropped(item, str(drop))
            raise
        except CloseSpider as close:
            spider.takes_items = False
            spider.halt(Stop(close.reason))
        except Exception as error:
            spider.crash(error, f"a pipeline failed on {item['url']}")
        finally:
            spider.item_left()
        raise DropItem("the crawl has stopped")
