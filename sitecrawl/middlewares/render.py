"""With `render` or `complete`: replaces a page's body with its DOM after scripts have run.

The page as served travels with it.
"""

import re

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.http import Headers, HtmlResponse, Response
from scrapy.http.request import NO_CALLBACK

from sitecrawl.crawling import outlinks
from sitecrawl.model import media
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.messages import FetchOptions, HttpRequest, HttpResponse, Rendering
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.urls import Base, Url
from sitecrawl.parsing.file_names import names_a_page
from sitecrawl.spiders import translate
from sitecrawl.spiders.base import Component

_RUNS_SCRIPTS = re.compile(rb"<script|\sonload\s*=|\0", re.IGNORECASE)  # the last stands for UTF-16


class RenderMiddleware(Component):
    """Loads each page in Chromium, and downloads what the browser asks for through the engine."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        if not self.spider.chromium:
            raise NotConfigured
        from sitecrawl.browser.render import BrowserFetchCache, Renderer  # it needs the optional Playwright

        self._fetches = BrowserFetchCache(self.scope, self._download)
        self._renderer = Renderer(
            self.spider.chromium,
            self._fetches,
            self.scope.signed_in,
            crawler.settings["USER_AGENT"],
            self.arguments,
        )
        crawler.signals.connect(self._renderer.close, signals.spider_closed)

    def process_request(self, request: Request) -> Response | None:
        kept = self._fetches.kept(request.url) if request.method == "GET" else None
        return translate.to_scrapy(request, kept) if kept else None

    async def process_response(self, request: Request, response: Response) -> Response:
        plain, kind = translate.from_scrapy(request, response), translate.options(request).kind
        # An app's host may know none of its routes, which a reader reaches by clicking.
        shell = self._renderer.shells.get(request.url) if plain.status == 404 and kind in PAGES else None
        page = shell or plain
        body = page.body.read() if shell and page.body else response.body
        is_guessed = kind is Kind.GUESS and names_a_page(request.url)
        shown = (kind in PAGES or is_guessed) and page.ok and not outlinks.of_redirect(request.url, page)
        if not shown or media.identify(page.content_type, request.url, kind, body[:512]) != media.HTML:
            return response
        rendered: list[tuple[Rendering, str]] = []

        async def render(is_compared: bool = False) -> Rendering:
            rendered.append(await self._renderer.render(request.url, page, is_compared))
            return rendered[0][0]

        if chooser := self.spider.chooser:
            url = self.scope.clean(Base(request.url).url_of(request.url) or Url(request.url))
            await self.spider.client.abortable(chooser.consider(url, body, render))
        elif _RUNS_SCRIPTS.search(body):
            await self.spider.client.abortable(render())
        if not rendered or (shell and not rendered[0][0].adds):
            return response
        request.meta[translate.RENDERING], markup = rendered[0]
        if rendered[0][0].failure:
            return response
        headers = Headers(page.raw_headers)
        headers["Content-Type"] = "text/html; charset=utf-8"
        snapshot = markup.encode("utf-8", "replace")
        return HtmlResponse(response.url, page.status, headers, snapshot, response.flags, request)

    async def _download(self, asked: HttpRequest, kind: Kind) -> HttpResponse:
        more = {"method": asked.method, "body": asked.data, "headers": asked.headers, "callback": NO_CALLBACK}
        request = translate.request(asked.url, FetchOptions(kind, in_memory=True), None, **more)
        try:
            response = await self.crawler.engine.download_async(request)
        except IgnoreRequest as error:  # from a user's middleware
            raise UrlSkipped(SkipReason.FILTERED, str(error)) from None
        return translate.from_scrapy(response.request or request, response)
