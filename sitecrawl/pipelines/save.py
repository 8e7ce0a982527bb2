"""Writes each page and asset that the user's pipelines let through."""

from typing import Any

from pydispatch.dispatcher import getAllReceivers, liveReceivers  # type: ignore[import-untyped]
from scrapy import signals

from sitecrawl.mirror.saver import SiteSaver
from sitecrawl.pipelines.manager import original_item
from sitecrawl.spiders.component import Component


class SavePipeline(Component):
    """Saves the document that an item came from, however the item has been edited."""

    def open_spider(self) -> None:
        assert isinstance(self.crawl.sink, SiteSaver)
        later = any(
            order and order > 2000 for order in self.crawler.settings.getdict("ITEM_PIPELINES").values()
        )
        receivers = liveReceivers(getAllReceivers(self.crawler.signals.sender, signals.item_scraped))
        owners = (getattr(one, "__module__", "") for one in receivers)
        theirs = any(not owner.startswith(("scrapy.", "sitecrawl.")) for owner in owners)
        self.crawl.sink.eager = later or theirs

    def process_item(self, item: Any) -> Any:
        assert isinstance(self.crawl.sink, SiteSaver)
        original = original_item.get()
        # The item is None if a pipeline forgot to return it, which the manager reports.
        if original is not None and item is not None:
            path = self.crawl.sink.save(self.crawl, original)
            if path and isinstance(item, dict) and "path" in item:
                item["path"] = path
        return item
