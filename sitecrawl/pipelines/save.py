"""Writes each page and asset that the user's pipelines let through."""

from typing import Any

from sitecrawl.mirror.saver import SiteSaver
from sitecrawl.pipelines.manager import original_item
from sitecrawl.spiders.component import Component


class SavePipeline(Component):
    """Saves the document that an item came from, however the item has been edited."""

    def process_item(self, item: Any) -> Any:
        assert isinstance(self.crawl.sink, SiteSaver)
        original = original_item.get()
        # The item is None if a pipeline forgot to return it, which the manager reports.
        if original is not None and item is not None:
            path = self.crawl.sink.save(self.crawl, original)
            if path and isinstance(item, dict) and "path" in item:
                item["path"] = path
        return item
