"""Nothing outside the site is requested, whoever made the request, unless an argument asks for it."""

from scrapy import Request

from sitecrawl import translate
from sitecrawl.reasons import Refusal
from sitecrawl.spiders.base import Component


class SameHostMiddleware(Component):
    """Scrapy's own admits subdomains and any port, and `dont_filter` gets past it."""

    def process_request(self, request: Request) -> None:
        if why := self.spider.walk.scope.offsite(request.url, translate.order(request).kind):
            self.crawler.stats.inc_value("offsite/filtered")
            raise Refusal(why)
