"""Nothing outside the site is requested, whoever made the request, unless an argument asks for it."""

from scrapy import Request

from sitecrawl.spiders import translate
from sitecrawl.spiders.base import Component


class SameHostMiddleware(Component):
    """Keeps requests on the site.

    Scrapy's own middleware admits subdomains and any port, and `dont_filter` gets past it.
    """

    def process_request(self, request: Request) -> None:
        if reason := self.scope.offsite(request.url, translate.options(request).kind):
            self.crawler.stats.inc_value("offsite/filtered")
            raise translate.RequestSkipped(reason)
