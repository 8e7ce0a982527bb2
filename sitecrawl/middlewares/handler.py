"""Scrapy's download handler for http and https.

Scrapy's own holds each body in memory, times the whole transfer, and cannot be told which addresses to
refuse. This one hands over to `HttpClient`.
"""

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.http import Response

from sitecrawl.download import decoding
from sitecrawl.model.messages import HttpRequest
from sitecrawl.spiders import translate
from sitecrawl.spiders.base import running


class StreamingDownloadHandler(BaseDownloadHandler):
    """Passes each request to the spider's `HttpClient`."""

    async def download_request(self, request: Request) -> Response:
        headers = {name.decode(): b", ".join(values).decode() for name, values in request.headers.items()}
        compresses = self.crawler.settings.getbool("COMPRESSION_ENABLED")
        headers.setdefault("Accept-Encoding", decoding.ACCEPTED if compresses else "identity")
        proxy_login = headers.pop("Proxy-Authorization", None)
        outgoing = HttpRequest(
            request.url, headers, request.method, request.body, request.meta.get("proxy"), proxy_login
        )

        incoming = await running(self.crawler).client.fetch(outgoing, translate.options(request))
        request.meta["download_latency"] = incoming.latency
        return translate.to_scrapy(request, incoming)
