"""Writes each page and asset that the user's pipelines let through."""

from sitecrawl.items import Page
from sitecrawl.mirror.saver import SavingWalk
from sitecrawl.spiders.base import Component


class SavePipeline(Component):
    def process_item(self, item: Page | None) -> Page | None:
        assert isinstance(self.spider.walk, SavingWalk)
        if item is not None:  # a pipeline forgot to return it, which the manager reports
            self.spider.walk.save(item)
        return item
