"""Nothing outside the site is requested, whoever made the request, unless an argument asks for it."""

from scrapy import Request

from sitecrawl.crawling.skips import UrlSkipped
from sitecrawl.download import translate
from sitecrawl.spiders.base import Component


class SameHostMiddleware(Component):
    """Scrapy's own admits subdomains and any port, and `dont_filter` gets past it."""

    def process_request(self, request: Request) -> None:
        if reason := self.spider.walk.scope.offsite(request.url, translate.options(request).kind):
            self.crawler.stats.inc_value("offsite/filtered")
            raise UrlSkipped(reason)
