"""Scrapy's RobotsTxtMiddleware, made true to RFC 9309.

The stock one allows everything after a server error or a lost redirect, parses error pages as rules,
shares one file between http and https, and lets requests through while several wait for it.
"""

import asyncio
from time import monotonic

from protego import Protego
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.robotstxt import RobotsTxtMiddleware
from scrapy.exceptions import IgnoreRequest
from scrapy.http.request import NO_CALLBACK
from scrapy.robotstxt import RobotParser
from scrapy.utils.misc import build_from_crawler, load_object

from sitecrawl.crawling import outlinks, robots
from sitecrawl.model import urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import FetchOptions
from sitecrawl.model.reasons import SkipReason, UrlSkipped, reason_for_status, status_text
from sitecrawl.spiders import translate
from sitecrawl.spiders.base import running


class RobotsMiddleware(RobotsTxtMiddleware):
    """Fetches each origin's robots.txt once a day, and holds its requests until the rules are in."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._agent = crawler.settings["ROBOTSTXT_USER_AGENT"]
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
            raise translate.RequestSkipped(SkipReason.ROBOTS) from None

    async def _fetch(self, origin: str, request: Request) -> RobotParser | robots.Unreachable:
        url, body, stats = origin + "/robots.txt", b"", self.crawler.stats
        try:
            for _ in range(robots.REDIRECTS):
                asked = translate.request(
                    url, FetchOptions(Kind.ROBOTS), {"dont_obey_robotstxt": True}, callback=NO_CALLBACK
                )
                stats.inc_value("robotstxt/request_count")
                response = await self.crawler.engine.download_async(asked)
                stats.inc_value("robotstxt/response_count")
                stats.inc_value(f"robotstxt/response_status_count/{response.status}")
                plain = translate.from_scrapy(asked, response)
                if not (target := outlinks.of_redirect(url, plain)):
                    if not plain.ok and not robots.is_absent(plain.status):
                        raise UrlSkipped(reason_for_status(plain.status), status_text(plain.status))
                    body = response.body if plain.ok else b""
                    break
                url = target.spelling
        except UrlSkipped as skipped:
            return robots.unreachable(skipped, redirected=urls.origin(url) != origin)
        except IgnoreRequest:  # as in stock Scrapy, there are then no rules
            running(self.crawler).config.notes.append(f"A middleware dropped the request for {url}.")
        return await self._parse(origin, robots.for_protego(body, self._agent), request)

    async def _parse(self, origin: str, body: bytes, request: Request) -> RobotParser:
        spider = running(self.crawler)
        parser: RobotParser = build_from_crawler(
            load_object(self.crawler.settings["ROBOTSTXT_PARSER"]), self.crawler, body
        )
        spider.client.limiter(origin).backoff.crawl_delay(parser.crawl_delay(self._agent) or 0)
        if not spider.crawl.course.has_start:
            spider.crawl.course.robots_sitemaps += Protego.parse(body.decode()).sitemaps
        await self.crawler.signals.send_catch_log_async(
            signals.robots_parsed, robotparser=parser, request=request
        )
        return parser
