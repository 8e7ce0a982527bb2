"""Has a worker scan each page of a save, while this process goes on with other responses."""

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import HtmlResponse, Response

from sitecrawl.model.urls import Url
from sitecrawl.spiders import translate
from sitecrawl.spiders.base import Component
from sitecrawl.spiders.savesite import SaveSite


class PrescanMiddleware(Component):
    """Leaves the scan in the request's meta. The crawl uses it only if the response is still the same."""

    spider: SaveSite

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        if not isinstance(self.spider, SaveSite):
            raise NotConfigured

    async def process_response(self, request: Request, response: Response) -> Response:
        if isinstance(response, HtmlResponse):
            options = translate.options(request)
            plain = translate.from_scrapy(request, response)
            page = await self.spider.saver.prescan(self.crawl, Url(request.url), options, plain)
            request.meta[translate.PRESCANNED] = page
        return response
