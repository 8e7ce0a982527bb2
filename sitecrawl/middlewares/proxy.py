"""Scrapy's HttpProxyMiddleware, with the proxy chosen as curl would choose it."""

from scrapy import Request
from scrapy.downloadermiddlewares.httpproxy import HttpProxyMiddleware
from scrapy.http import Response

from sitecrawl.download.proxies import ProxyChoice
from sitecrawl.model.reasons import SkipReason
from sitecrawl.spiders.translate import RequestSkipped


class ProxyMiddleware(HttpProxyMiddleware):
    """Names the proxy of each request that has none in its meta. Scrapy's own code handles the password."""

    def __init__(self, auth_encoding: str | None = "utf-8") -> None:
        super().__init__(auth_encoding)
        self.proxies.clear()
        self._choice = ProxyChoice.of_this_machine()

    def process_request(self, request: Request) -> Request | Response | None:  # type: ignore[override]
        if "proxy" not in request.meta:
            self._name_proxy(request)
        return super().process_request(request)

    def _name_proxy(self, request: Request) -> None:
        try:
            proxy = self._choice.for_url(request.url)
        except ValueError as error:
            raise RequestSkipped(SkipReason.OFFLINE, str(error), whole_host=True) from None
        if proxy:
            request.meta["proxy"] = proxy
