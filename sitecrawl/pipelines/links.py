"""Lets each link through to the user's pipelines and the feeds once."""

from typing import Any

from scrapy.exceptions import DropItem

from sitecrawl.linkcheck.collector import LinkCollector
from sitecrawl.pipelines.manager import original_item
from sitecrawl.spiders.component import Component


class UniqueLinksPipeline(Component):
    """Drops a row that repeats an earlier one."""

    def process_item(self, item: Any) -> Any:
        assert isinstance(self.crawl.sink, LinkCollector)
        if (original := original_item.get()) is not None and not self.crawl.sink.tally.claim(original):
            raise DropItem("listed already")
        return item
