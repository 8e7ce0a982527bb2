"""The config file's headers, each sent to its own host."""

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from sitecrawl.spiders.component import Component

_REPLACED = "sitecrawl_replaced_headers"  # the meta key for the values that ours took the place of


class HostHeadersMiddleware(Component):
    """Puts the headers on a request for the download only, so that no copy of the request carries them on."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._headers = self.crawl.config.headers
        if not self._headers.names:
            raise NotConfigured

    def process_request(self, request: Request) -> None:
        _restore(request)
        headers = self._headers.for_url(request.url)
        request.meta[_REPLACED] = {name: request.headers.getlist(name) for name in headers}
        for name, value in headers.items():
            request.headers[name] = value

    def process_response(self, request: Request, response: Response) -> Response:
        _restore(request)
        for name, value in self._headers.for_url(request.url).items():
            if name.lower() != "content-type" and value.encode() in response.headers.getlist(name):
                del response.headers[name]  # an echo would be stored with the capture
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        _restore(request)


def _restore(request: Request) -> None:
    for name, before in request.meta.pop(_REPLACED, {}).items():
        request.headers.pop(name, None)
        if before:
            request.headers.setlist(name, before)
