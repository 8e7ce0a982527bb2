"""render=1: replaces each page's body with its DOM after scripts have run."""

from functools import partial

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from sitecrawl import media, translate
from sitecrawl.kinds import PAGES, Kind
from sitecrawl.net.exchange import Answer, Order, Question
from sitecrawl.reasons import Refusal, Why
from sitecrawl.spiders.base import Component
from sitecrawl.walk import outlinks
from sitecrawl.walk.loads import Loads


class RenderMiddleware(Component):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        if not self.spider.chromium:
            raise NotConfigured
        from scrapy_playwright.handler import Config  # an optional extra

        from sitecrawl.net.browser import Renderer

        settings, walk = crawler.settings, self.spider.walk
        self._renderer = Renderer(
            Config.from_settings(settings),
            self.spider.chromium,
            settings["USER_AGENT"],
            walk.arguments.timeout,
        )
        self._loads = Loads(walk.scope, self._download)
        crawler.signals.connect(self._renderer.close, signals.spider_closed)

    def process_request(self, request: Request) -> Response | None:
        kept = self._loads.kept(request.url) if request.method == "GET" else None
        return translate.response(request, kept) if kept else None

    async def process_response(self, request: Request, response: Response) -> Response:
        answer, kind = translate.answer(request, response), translate.order(request).kind
        shown = (
            kind in PAGES and answer.ok and response.body and not outlinks.of_redirect(request.url, answer)
        )
        if (
            not shown
            or media.identify(answer.content_type, request.url, kind, response.body[:512]) != media.HTML
        ):
            return response
        blocked: list[str] = []
        markup = await self.spider.client.abortable(
            self._renderer.render(request.url, answer, partial(self._loads.fetch, blocked))
        )
        request.meta[translate.BLOCKED] = tuple(blocked)
        headers = response.headers.copy()
        headers["Content-Type"] = "text/html; charset=utf-8"
        return response.replace(headers=headers, body=markup.encode("utf-8", "replace"))

    async def _download(self, question: Question, kind: Kind) -> Answer:
        options = {"method": question.method, "body": question.data, "headers": question.headers}
        request = translate.request(
            question.url, Order(kind, in_memory=True), None, callback=NO_CALLBACK, **options
        )
        try:
            response = await self.crawler.engine.download_async(request)
        except IgnoreRequest as error:  # from a user's middleware
            raise Refusal(Why.FILTERED, str(error)) from None
        return translate.answer(response.request or request, response)
