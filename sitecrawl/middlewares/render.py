"""With `render` or `complete`: replaces a page's body with its DOM after scripts have run.

The page as served travels with it.
"""

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Headers, HtmlResponse, Response

from sitecrawl.browser import launch
from sitecrawl.browser.fetches import BrowserFetchCache
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import HttpRequest, HttpResponse
from sitecrawl.spiders import translate
from sitecrawl.spiders.base import Component


class RenderMiddleware(Component):
    """Loads each page in Chromium, and downloads what the browser asks for through the engine."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        if not self.spider.chromium:
            raise NotConfigured
        from sitecrawl.browser.render import Renderer  # it needs the optional Playwright

        secrets = self.spider.client.secrets
        self._fetches = BrowserFetchCache(self.scope, self._download, secrets)
        self._renderer = Renderer(
            self.spider.chromium,
            self._fetches,
            self.scope,
            crawler.settings["USER_AGENT"],
            self.arguments,
            self.spider.login,
            secrets,
        )
        crawler.signals.connect(self._renderer.close, signals.spider_closed)

    def process_request(self, request: Request) -> Response | None:
        if request.method != "GET":
            return None
        if kept := self._fetches.kept(request.url):
            return translate.to_scrapy(request, kept)
        if key := self._fetches.key_for(request.url):
            request.headers.setdefault("Authorization", key)
        return None

    async def process_response(self, request: Request, response: Response) -> Response:
        kind = translate.options(request).kind
        page = self._renderer.page_for(request.url, kind, translate.from_scrapy(request, response))
        if not page:
            return response

        rendering, markup = await self.spider.client.abortable(
            self._renderer.consider(request.url, page, self.spider.chooser)
        )
        if self._renderer.lacks_sandbox and launch.NO_SANDBOX not in self.spider.last_notes:
            self.spider.last_notes.append(launch.NO_SANDBOX)
        if not rendering:
            return response
        request.meta[translate.RENDERING] = rendering
        if rendering.failure:
            return response

        headers = Headers(page.raw_headers)
        headers["Content-Type"] = "text/html; charset=utf-8"
        snapshot = markup.encode("utf-8", "replace")
        return HtmlResponse(response.url, page.status, headers, snapshot, response.flags, request)

    async def _download(self, asked: HttpRequest, kind: Kind) -> HttpResponse:
        return await translate.download(
            self.crawler, asked.url, kind, method=asked.method, body=asked.data, headers=asked.headers
        )
