"""Scrapy's RobotsTxtMiddleware, made true to RFC 9309.

The stock one allows everything after a server error or a lost redirect, parses error pages as rules,
shares one file between http and https, and lets requests through while several wait for it.
"""

import asyncio
from time import monotonic
from typing import NamedTuple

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
from sitecrawl.model.messages import FetchOptions, HttpResponse
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.spiders import translate
from sitecrawl.spiders.base import running


class _Fetch(NamedTuple):
    """The fetching of one origin's robots.txt, which all its requests await."""

    task: asyncio.Task[RobotParser | robots.Unreachable]
    expires: float


class RobotsMiddleware(RobotsTxtMiddleware):
    """Fetches each origin's robots.txt once a day, and holds its requests until the rules are in."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._agent = crawler.settings["ROBOTSTXT_USER_AGENT"]
        self._fetches: dict[str, _Fetch] = {}

    async def robot_parser(self, request: Request) -> RobotParser:
        origin = urls.origin(request.url)
        if origin not in self._fetches or monotonic() > self._fetches[origin].expires:
            task = asyncio.create_task(self._fetch(origin, request))
            self._fetches[origin] = _Fetch(task, expires=monotonic() + robots.LIFETIME)

        rules = await self._fetches[origin].task
        if isinstance(rules, robots.Unreachable):
            raise rules.skipped()
        return rules

    def process_request_2(self, rp: RobotParser | None, request: Request) -> None:
        try:
            super().process_request_2(rp, request)
        except IgnoreRequest:
            raise translate.RequestSkipped(SkipReason.ROBOTS) from None

    async def _fetch(self, origin: str, request: Request) -> RobotParser | robots.Unreachable:
        """Get an origin's rules, following redirects."""
        url = origin + "/robots.txt"
        body = b""
        try:
            for _ in range(robots.MOST_REDIRECTS):
                response = await self._download(url)
                redirect = outlinks.of_redirect(url, response)
                if not redirect:
                    body = robots.rules_in(response)
                    break
                url = redirect.spelling
        except UrlSkipped as skipped:
            return robots.unreachable(skipped, redirected=urls.origin(url) != origin)
        except IgnoreRequest:  # as in stock Scrapy, there are then no rules
            running(self.crawler).config.notes.append(f"A middleware dropped the request for {url}.")
        return await self._parse(origin, robots.for_protego(body, self._agent), request)

    async def _download(self, url: str) -> HttpResponse:
        stats = self.crawler.stats
        meta = {"dont_obey_robotstxt": True}
        request = translate.request(url, FetchOptions(Kind.ROBOTS), meta, callback=NO_CALLBACK)
        stats.inc_value("robotstxt/request_count")

        response = await self.crawler.engine.download_async(request)
        stats.inc_value("robotstxt/response_count")
        stats.inc_value(f"robotstxt/response_status_count/{response.status}")
        return translate.from_scrapy(request, response)

    async def _parse(self, origin: str, body: bytes, request: Request) -> RobotParser:
        spider = running(self.crawler)
        parser_class = load_object(self.crawler.settings["ROBOTSTXT_PARSER"])
        parser: RobotParser = build_from_crawler(parser_class, self.crawler, body)

        spider.client.limiter(origin).backoff.crawl_delay(parser.crawl_delay(self._agent) or 0)
        if not spider.crawl.course.has_start:
            spider.crawl.course.robots_sitemaps += Protego.parse(body.decode()).sitemaps
        await self.crawler.signals.send_catch_log_async(
            signals.robots_parsed, robotparser=parser, request=request
        )
        return parser
