"""render=1: replaces each page's body with its DOM after scripts have run."""

import asyncio
from collections import OrderedDict
from functools import partial

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from sitecrawl import limits, media, translate, urls
from sitecrawl.kinds import PAGES, Kind
from sitecrawl.net.exchange import Answer, Order, Question
from sitecrawl.reasons import Refusal, Sort, Why
from sitecrawl.spiders.base import Component
from sitecrawl.walk import outlinks

_KEPT_BYTES = 64 * limits.MIB


class RenderMiddleware(Component):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        if not self.spider.chromium:
            raise NotConfigured
        from scrapy_playwright.handler import Config  # an optional extra

        from sitecrawl.net.browser import Renderer

        settings, timeout = crawler.settings, self.spider.walk.arguments.timeout
        self._renderer = Renderer(
            Config.from_settings(settings), self.spider.chromium, settings["USER_AGENT"], timeout
        )
        # What the browser has loaded, so that neither the next page nor the copy asks for it again.
        self._loads: OrderedDict[str, asyncio.Task[Response]] = OrderedDict()
        self._sizes: dict[str, int] = {}
        crawler.signals.connect(self._renderer.close, signals.spider_closed)

    def process_request(self, request: Request) -> Response | None:
        if request.method == "GET" and request.url in self._sizes:
            return self._loads[request.url].result().replace(request=request)
        return None

    async def process_response(self, request: Request, response: Response) -> Response:
        answer, kind = translate.answer(request, response), translate.order(request).kind
        if (
            kind not in PAGES
            or not answer.ok
            or not response.body
            or outlinks.of_redirect(request.url, answer)
        ):
            return response
        if media.identify(answer.content_type, request.url, kind, response.body[:512]) != media.HTML:
            return response
        blocked: list[str] = []
        markup = await self.spider.client.abortable(
            self._renderer.render(request.url, answer, partial(self._fetch, blocked))
        )
        request.meta[translate.BLOCKED] = tuple(blocked)
        headers = response.headers.copy()
        headers["Content-Type"] = "text/html; charset=utf-8"
        return response.replace(headers=headers, body=markup.encode("utf-8", "replace"))

    async def _fetch(self, blocked: list[str], question: Question, kind: Kind) -> Answer | None:
        """Redirects are followed here, as the browser would follow them without asking."""
        url, scope = question.url, self.spider.walk.scope
        try:
            url = urls.Base(url).resolve(url)[0] or url
            for _ in range(limits.HOPS):
                if why := scope.refuses(url, kind) or (Why.LOGOUT if scope.logs_out(url) else None):
                    raise Refusal(why)
                response = await self._load(question._replace(url=url), kind)
                assert response.request
                answer = translate.answer(response.request, response)
                if not (target := outlinks.of_redirect(url, answer)):
                    return answer
                url, question = target[0], question if answer.status > 303 else Question(url, {})
        except Refusal as refusal:
            if refusal.why.sort is Sort.CHOICE and refusal.why is not Why.LOGOUT and question.method == "GET":
                blocked.append(url)
        except (IgnoreRequest, ValueError):
            pass
        return None

    async def _load(self, question: Question, kind: Kind) -> Response:
        url, headers, method, data, *_ = question
        order = Order(kind, in_memory=True)
        request = translate.request(
            url, order, callback=NO_CALLBACK, method=method, body=data, headers=headers
        )
        if question.method != "GET":
            return await self.crawler.engine.download_async(request)
        if url not in self._loads:
            self._loads[url] = asyncio.create_task(self.crawler.engine.download_async(request))
        self._loads.move_to_end(url)
        response = await asyncio.shield(load := self._loads[url])
        if response.status == 200 and self._loads.get(url) is load:
            self._sizes[url] = len(response.body) + 4096
        while sum(self._sizes.values()) > _KEPT_BYTES:
            self._sizes.pop(self._loads.popitem(last=False)[0], None)
        return response
