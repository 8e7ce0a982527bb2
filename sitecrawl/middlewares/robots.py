"""Scrapy's RobotsTxtMiddleware, made true to RFC 9309.

The stock one allows everything after a server error or a lost redirect, parses error pages as rules,
shares one file between http and https, and lets requests through while several wait for it.
"""

import asyncio
from time import monotonic

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.robotstxt import RobotsTxtMiddleware
from scrapy.exceptions import IgnoreRequest
from scrapy.http.request import NO_CALLBACK
from scrapy.robotstxt import RobotParser
from scrapy.utils.misc import build_from_crawler
from scrapy.utils.sitemap import sitemap_urls_from_robots

from sitecrawl.crawling import outlinks, robots
from sitecrawl.crawling.skips import SkipReason, UrlSkipped, reason_for_status, status_text
from sitecrawl.download import translate
from sitecrawl.download.messages import FetchOptions
from sitecrawl.parsing import urls
from sitecrawl.parsing.kinds import Kind
from sitecrawl.spiders.base import running


class RobotsMiddleware(RobotsTxtMiddleware):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._robotstxt_useragent = self._agent = robots.token(
            self._robotstxt_useragent or self._default_useragent
        )
        self._fetches: dict[str, tuple[float, asyncio.Task[RobotParser | robots.Unreachable]]] = {}

    async def robot_parser(self, request: Request) -> RobotParser:
        origin = urls.origin(request.url)
        if origin not in self._fetches or monotonic() > self._fetches[origin][0]:
            self._fetches[origin] = (
                monotonic() + robots.LIFETIME,
                asyncio.create_task(self._fetch(origin, request)),
            )
        rules = await self._fetches[origin][1]
        if isinstance(rules, robots.Unreachable):
            raise rules.skipped()
        return rules

    def process_request_2(self, rp: RobotParser | None, request: Request) -> None:
        try:
            super().process_request_2(rp, request)
        except IgnoreRequest:
            raise UrlSkipped(SkipReason.ROBOTS) from None

    async def _fetch(self, origin: str, request: Request) -> RobotParser | robots.Unreachable:
        url, body = origin + "/robots.txt", b""
        try:
            for _ in range(robots.REDIRECTS):
                asked = translate.request(
                    url, FetchOptions(Kind.ROBOTS), {"dont_obey_robotstxt": True}, callback=NO_CALLBACK
                )
                self._stats.inc_value("robotstxt/request_count")
                response = await self.crawler.engine.download_async(asked)
                answer = translate.answer(asked, response)
                if not (target := outlinks.of_redirect(url, answer)):
                    if not answer.ok and not robots.is_absent(answer.status):
                        raise UrlSkipped(reason_for_status(answer.status), status_text(answer.status))
                    body = response.body if answer.ok else b""
                    break
                url = target[0]
        except UrlSkipped as skipped:
            return robots.unreachable(skipped, redirected=urls.origin(url) != origin)
        return await self._parse(origin, robots.for_protego(body, self._agent), request)

    async def _parse(self, origin: str, body: bytes, request: Request) -> RobotParser:
        spider = running(self.crawler)
        parser: RobotParser = build_from_crawler(self._parserimpl, self.crawler, body)
        spider.client.limiter(origin).backoff.crawl_delay(parser.crawl_delay(self._agent) or 0)
        if not spider.walk.has_start:
            spider.walk.named_sitemaps += sitemap_urls_from_robots(body)
        await self.crawler.signals.send_catch_log_async(
            signals.robots_parsed, robotparser=parser, request=request
        )
        return parser
