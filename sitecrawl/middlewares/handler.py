"""Scrapy's download handler for http and https.

Scrapy's own holds each body in memory, times the whole transfer, and cannot be told which addresses to
refuse. This one hands over to client.py.
"""

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.http import Response

from sitecrawl.download import auth, decoding
from sitecrawl.download.auth import PasswordGate
from sitecrawl.model.messages import HttpRequest
from sitecrawl.spiders import translate
from sitecrawl.spiders.base import running


class StreamingDownloadHandler(BaseDownloadHandler):
    """Passes each request to the spider's `HttpClient`."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._gate = PasswordGate()

    async def download_request(self, request: Request) -> Response:
        headers = {name.decode(): b", ".join(values).decode() for name, values in request.headers.items()}
        if self.crawler.settings.getbool("COMPRESSION_ENABLED"):
            headers.setdefault("Accept-Encoding", decoding.ACCEPTED)
        headers.setdefault("Accept-Encoding", "identity")
        proxy_login = headers.pop("Proxy-Authorization", None)
        outgoing = HttpRequest(
            request.url, headers, request.method, request.body, request.meta.get("proxy"), proxy_login
        )
        spider, options = running(self.crawler), translate.options(request)
        password = auth.authorization(spider.config.arguments.start, request.url)
        if password and headers.get("Authorization") == password:
            incoming = await self._gate.fetch(spider.client.fetch, outgoing, options)
        else:
            incoming = await spider.client.fetch(outgoing, options)
        request.meta["download_latency"] = incoming.latency
        return translate.to_scrapy(request, incoming)
