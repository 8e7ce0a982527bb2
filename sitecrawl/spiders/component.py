"""How our Scrapy components reach the crawl that they serve."""

from typing import Self

from scrapy.crawler import Crawler

from sitecrawl.model.errors import UsageError
from sitecrawl.spiders.base import SiteSpider


def running(crawler: Crawler) -> SiteSpider:
    """Return the spider of a crawler that one of our components was given."""
    if not isinstance(crawler.spider, SiteSpider):
        raise UsageError("sitecrawl's components work only with its own spiders, and their subclasses")
    return crawler.spider


class Component:
    """The base of our middlewares, pipelines and extensions."""

    def __init__(self, crawler: Crawler) -> None:
        self.crawler, self.spider = crawler, running(crawler)
        self.crawl = self.spider.crawl
        self.scope, self.arguments = self.crawl.scope, self.crawl.config.arguments

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)
