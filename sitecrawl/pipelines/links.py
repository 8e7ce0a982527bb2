"""Lets each link through to the user's pipelines and the feeds once."""

from scrapy.exceptions import DropItem

from sitecrawl.items import Link
from sitecrawl.linkcheck.collector import LinkWalk
from sitecrawl.spiders.base import Component


class UniqueLinksPipeline(Component):
    def process_item(self, item: Link) -> Link:
        assert isinstance(self.spider.walk, LinkWalk)
        if not self.spider.walk.tally.claim(item):
            raise DropItem("listed already")
        return item
