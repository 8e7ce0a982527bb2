"""What the spiders share: feeding a plain crawl's URLs to Scrapy's scheduler, and its answers back."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import Any, ClassVar, Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure

from sitecrawl.browser import launch
from sitecrawl.crawling.crawl import CrawlConfig, Walk
from sitecrawl.crawling.outcome import FAILED, INTERRUPTED, Outcome, Stop
from sitecrawl.crawling.records import UrlRecord
from sitecrawl.crawling.skips import SkipReason, UrlSkipped
from sitecrawl.download import translate
from sitecrawl.download.client import HttpClient
from sitecrawl.download.messages import FetchOptions
from sitecrawl.errors import SitecrawlError, UsageError
from sitecrawl.items import Item
from sitecrawl.parsing import urls
from sitecrawl.parsing.kinds import Kind
from sitecrawl.spiders import configure

logger = logging.getLogger(__name__)
_CHECKPOINT_EVERY = 0.25


class SiteSpider(Spider):
    takes: ClassVar[str]  # whose arguments
    columns: tuple[str, ...]
    walk: Walk
    outcome: Outcome | None = None
    error: Exception | None = None  # the first that nobody expected

    def make_walk(self, config: CrawlConfig) -> Walk:
        raise NotImplementedError

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        # The arguments are not made attributes, as Scrapy would have it: `start` would replace a method.
        spider = super().from_crawler(crawler, *args, **{k: v for k, v in kwargs.items() if k[0] == "_"})
        # scrapyd may set JOBDIR. It does not survive a kill, and the manifest does its job.
        crawler.settings.set("JOBDIR", None, priority="cmdline")
        spider._prepare(configure.config(cls.takes, kwargs, crawler.settings))
        crawler.signals.connect(spider._on_error, signals.spider_error)
        return spider

    def _prepare(self, config: CrawlConfig) -> None:
        self.cookies = configure.cookies(config)
        self.chromium = launch.find(self.settings["SITECRAWL_CHROMIUM"]) if config.arguments.render else None
        self.takes_items, self._items_out = True, 0
        self._news = asyncio.Event()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self.client = HttpClient(
            config.arguments, configure.policy(self.settings), lambda url: self.walk.scope.is_site(url)
        )
        self.walk = self.make_walk(config)

    async def start(self) -> AsyncIterator[Request | Item]:
        walk = self.walk
        self._guarded(walk.begin)
        if seconds := walk.arguments.max_time:
            limit = Stop(f"the time limit of {seconds:g} s was reached (`max_time=SECONDS`)")
            self._timers["limit"] = asyncio.get_running_loop().call_later(seconds, self.halt, limit)
        self._checkpoint()
        while True:
            self._news.clear()
            for item in self._counted(walk.ready()):
                yield item
            while record := walk.take():
                yield self._request(record)
            if walk.frontier.in_flight or self._items_out or self._news.is_set():
                await self._news.wait()
            elif not walk.holds_items and (walk.stop or not self._guarded(walk.next_phase)):
                break
        for item in self._counted(walk.last_items()):
            yield item

    def _request(self, record: UrlRecord) -> Request:
        headers = self.walk.headers(record)
        if record.referrer and record.kind is not Kind.PROBE:  # some hosts refuse images without it
            same = urls.origin(record.referrer) == urls.origin(record.url)
            headers["Referer"] = record.referrer if same else urls.origin(record.referrer) + "/"
        options = FetchOptions(record.kind, partial(self.walk.on_headers, record))
        meta = {"sitecrawl_entry": record}
        return translate.request(
            record.address, options, meta, headers=headers, callback=self.parse, errback=self._failed
        )

    def parse(self, response: Response) -> list[Item]:
        assert response.request
        record, answer = response.meta["sitecrawl_entry"], translate.answer(response.request, response)
        try:
            self.walk.answered(record, answer)
        except SitecrawlError as error:
            self.crash(error)
        except Exception as error:
            logger.exception("A bug in sitecrawl cost %s", record.url)
            self.walk.fail(record, UrlSkipped(SkipReason.BUG, repr(error)))
        finally:
            self._news.set()
        return list(self._counted(self.walk.ready()))

    def _failed(self, failure: Failure) -> list[Item]:
        record, error = failure.request.meta["sitecrawl_entry"], failure.value  # type: ignore[attr-defined]
        if isinstance(error, IgnoreRequest):  # from a user's middleware
            error = UrlSkipped(SkipReason.FILTERED, str(error))
        elif not isinstance(error, UrlSkipped):
            self.crash(error, f"the request for {record.url} failed")
            error = UrlSkipped(SkipReason.NOT_YET)
        logger.debug("Left out %s: %s", record.url, error)
        self._news.set()
        self.walk.refused(record, error)
        return list(self._counted(self.walk.ready()))

    def _counted(self, items: Iterator[Item]) -> Iterator[Item]:
        for item in items:
            self._items_out += 1
            yield item

    def item_left(self) -> None:
        self._items_out -= 1
        self._news.set()

    def _checkpoint(self) -> None:
        self._guarded(self.walk.checkpoint)
        if self.walk.stop:
            self.client.abort()
        self._timers["checkpoint"] = asyncio.get_running_loop().call_later(
            _CHECKPOINT_EVERY, self._checkpoint
        )

    def halt(self, stop: Stop) -> None:
        """End the crawl now. What is in flight is abandoned, and stays queued."""
        self.walk.halt(stop)
        self.takes_items &= not self.walk.failed
        self.client.abort()
        self._news.set()

    def interrupt(self) -> None:
        self.halt(Stop("interrupted", INTERRUPTED))

    def crash(self, error: Any, context: str = "a bug in sitecrawl") -> None:
        if isinstance(error, SitecrawlError):
            self.halt(Stop(str(error), FAILED))
        else:
            logger.error("%s", context, exc_info=error)
            self.halt(Stop(f"{context}: {error!r}", FAILED))
        self.error = self.error or error

    def _guarded(self, step: Callable[[], bool | None]) -> bool | None:
        try:
            return step()
        except Exception as error:
            self.crash(error)
            return None

    def _on_error(self, failure: Failure) -> None:
        self.crash(failure.value)

    async def closed(self, reason: str) -> None:
        if reason == "shutdown":
            self.interrupt()
        elif reason != "finished":
            self.halt(Stop(reason))
        for timer in self._timers.values():
            timer.cancel()
        await self.client.close()


def running(crawler: Crawler) -> SiteSpider:
    if not isinstance(crawler.spider, SiteSpider):
        raise UsageError(
            "this project runs only its own spiders: use scrapy shell or fetch in another folder"
        )
    return crawler.spider


class Component:
    """A middleware, pipeline or extension of ours."""

    def __init__(self, crawler: Crawler) -> None:
        self.crawler, self.spider = crawler, running(crawler)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)
