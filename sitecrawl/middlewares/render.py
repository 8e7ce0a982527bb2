"""render=1: replaces each page's body with its DOM after scripts have run."""

from functools import partial

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from sitecrawl.browser.fetch_cache import BrowserFetchCache
from sitecrawl.crawling import outlinks
from sitecrawl.crawling.skips import SkipReason, UrlSkipped
from sitecrawl.download import translate
from sitecrawl.download.messages import FetchOptions, HttpRequest, HttpResponse
from sitecrawl.parsing import media
from sitecrawl.parsing.kinds import PAGES, Kind
from sitecrawl.spiders.component import Component


class RenderMiddleware(Component):
    """Loads each page in Chromium, and downloads what the browser asks for through the engine."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        if not self.spider.chromium:
            raise NotConfigured
        from sitecrawl.browser.render import Renderer  # it needs the optional Playwright

        self._renderer = Renderer(
            self.spider.chromium, crawler.settings["USER_AGENT"], self.arguments.timeout
        )
        self._fetches = BrowserFetchCache(self.scope, self._download)
        crawler.signals.connect(self._renderer.close, signals.spider_closed)

    def process_request(self, request: Request) -> Response | None:
        kept = self._fetches.kept(request.url) if request.method == "GET" else None
        return translate.to_scrapy(request, kept) if kept else None

    async def process_response(self, request: Request, response: Response) -> Response:
        plain, kind = translate.from_scrapy(request, response), translate.options(request).kind
        shown = kind in PAGES and plain.ok and response.body and not outlinks.of_redirect(request.url, plain)
        if (
            not shown
            or media.identify(plain.content_type, request.url, kind, response.body[:512]) != media.HTML
        ):
            return response
        blocked: list[str] = []
        markup = await self.spider.client.abortable(
            self._renderer.render(request.url, plain, partial(self._fetches.fetch, blocked))
        )
        request.meta[translate.BLOCKED] = tuple(blocked)
        headers = response.headers.copy()
        headers["Content-Type"] = "text/html; charset=utf-8"
        return response.replace(headers=headers, body=markup.encode("utf-8", "replace"))

    async def _download(self, asked: HttpRequest, kind: Kind) -> HttpResponse:
        more = {"method": asked.method, "body": asked.data, "headers": asked.headers, "callback": NO_CALLBACK}
        request = translate.request(asked.url, FetchOptions(kind, in_memory=True), None, **more)
        try:
            response = await self.crawler.engine.download_async(request)
        except IgnoreRequest as error:  # from a user's middleware
            raise UrlSkipped(SkipReason.FILTERED, str(error)) from None
        return translate.from_scrapy(response.request or request, response)
