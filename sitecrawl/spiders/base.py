"""What the spiders share: giving a `Crawl`'s URLs to Scrapy as requests, and the responses back to it.

Callbacks yield the requests and items that are due. When Scrapy is idle, whatever has not come back was
dropped by some component, and the crawl goes on to its next phase.
"""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, DontCloseSpider, IgnoreRequest
from scrapy.http import HtmlResponse, Response
from scrapy.http.request import NO_CALLBACK
from scrapy.settings import BaseSettings
from twisted.python.failure import Failure

from sitecrawl import compat
from sitecrawl.browser import launch
from sitecrawl.browser.templates import PageChooser
from sitecrawl.config import CrawlConfig
from sitecrawl.crawling.course import Stopped
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.download.client import HttpClient
from sitecrawl.hints import HintFormatter
from sitecrawl.items import Item
from sitecrawl.model import urls
from sitecrawl.model.errors import SitecrawlError, UsageError, is_failure
from sitecrawl.model.formatting import format_size
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import FetchOptions, HttpResponse
from sitecrawl.model.outcome import FAILED, INTERRUPTED, CrawlStop, Outcome
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import State, UrlRecord
from sitecrawl.reports import standing
from sitecrawl.spiders import configure, stock_settings, translate
from sitecrawl.spiders.handover import Handover
from sitecrawl.spiders.translate import BrowserHeaders

logger = logging.getLogger(__name__)
Output = list[Request | Item]
_URL = "sitecrawl_url"  # the meta key that ties a request to its record, however the request is edited
_CHECKPOINT_EVERY = 0.25


class SiteSpider(Spider):
    """The base of our spiders. A subclass says which policy and sink its crawl gets."""

    arguments_of: ClassVar[str]  # the spider whose arguments it takes, whatever a subclass is named
    pipelines: ClassVar[dict[str, int]] = {}
    columns: tuple[str, ...]  # of its items
    chromium: str | None = None
    chooser: PageChooser | None = None  # without one, the browser gets every page that has scripts
    outcome: Outcome | None = None
    error: BaseException | None = None  # the first that ended the run

    def make_crawl(self, config: CrawlConfig) -> Crawl:
        raise NotImplementedError

    def report(self, outcome: Outcome | None, format_hints: HintFormatter) -> str:
        """Return what `report` is to hold: at the start of the run with no outcome, and then at its end."""
        raise NotImplementedError

    def last_step(self) -> Coroutine[Any, Any, None] | None:
        """Return work to await once nothing is left to request. It is asked for again after that."""
        return None

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        stock_settings.wire(settings, cls.pipelines)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        # The arguments are not made attributes, as Scrapy would have it: `start` would replace a method.
        spider = super().from_crawler(crawler, *args, **{k: v for k, v in kwargs.items() if k[0] == "_"})
        spider._prepare(configure.crawl_config(cls.arguments_of, kwargs, crawler.settings))
        crawler.signals.connect(spider._on_opened, signals.spider_opened)
        crawler.signals.connect(spider._on_idle, signals.spider_idle)
        crawler.signals.connect(spider._on_error, signals.spider_error)
        crawler.signals.connect(spider._on_closed, signals.spider_closed)
        return spider

    def _prepare(self, config: CrawlConfig) -> None:
        self.config, self.warnings = config, list(stock_settings.warnings(self.settings))
        self.cookies = configure.cookies(config, self.warnings)
        self.last_notes: list[str] = []  # from components that close after the crawl has
        stock_settings.take_over(self.settings)
        chosen = self.settings["SITECRAWL_CHROMIUM"] or os.environ.get("SITECRAWL_CHROMIUM")
        if config.arguments.complete:
            self.chromium = launch.find(chosen, "`complete=1`", ". `assets=all` needs no browser")
        elif config.arguments.render:
            self.chromium = launch.find(chosen, "`render=1`")
        self.crawl = self.make_crawl(config)
        client = configure.client_settings(self.settings)
        client = replace(client, allow_private=True) if config.folder else client  # a folder is a local start
        self.client = HttpClient(
            config, client, self.crawl.scope.is_site, configure.secrets(config, self.cookies)
        )
        self.client.on_received = self._keep_to_max_total if config.arguments.max_total else None
        self.handover, self.takes_items = Handover(), True
        self._has_middlewares = bool(self.settings.getdict("SPIDER_MIDDLEWARES"))
        self._headers = BrowserHeaders(self.settings)
        self._counts_depths = self.settings.getbool("DEPTH_STATS_VERBOSE")
        self._has_gained = False
        self._step: asyncio.Task[None] | None = None
        self._timers: dict[str, asyncio.TimerHandle] = {}

    # Callbacks.

    async def start(self) -> AsyncIterator[Request | Item]:
        for output in self._hand_over(self._due()):
            yield output

    async def parse(self, response: Response) -> AsyncIterator[Request | Item]:
        assert response.request
        if _URL in response.meta:
            record = self.handover.requests.pop(response.meta[_URL], None)
        else:
            record = self.crawl.adopt(urls.parse_start(response.url).url)
        if not record:
            return
        with self.guarded():
            await self._on_response(record, response.request, response)
        output = self._due()
        if compat.is_from_parse_command(response):  # it follows the links itself, as deep as it is told
            self.crawl.course.halt(CrawlStop("scrapy parse reads one page"))
        elif self._has_middlewares:
            # A middleware may judge all the output by its response, so that of other pages goes separately.
            self._emit_later([one for one in output if self._source(one) != record.url])
            output = [one for one in output if self._source(one) == record.url]
        for due in self._hand_over(output):
            yield due

    async def _on_response(self, record: UrlRecord, request: Request, response: Response) -> None:
        try:
            prescanned = request.meta.pop(translate.PRESCANNED, None)
            await self.crawl.on_response(record, translate.from_scrapy(request, response), prescanned)
            self._has_gained |= record.status == 200
            self._keep_to_max_total()
        except BaseException as error:
            if isinstance(error, SitecrawlError) or not is_failure(error):
                raise
            logger.exception("A bug in sitecrawl cost %s", record.url)
            self.crawl.fail(record, UrlSkipped(SkipReason.BUG, repr(error)))

    def _keep_to_max_total(self) -> None:
        """Stop at the limit, unless the next run would only begin the same download again."""
        limit, parts = self.config.arguments.max_total, self.client.partials
        if (
            not limit
            or self.client.received < limit
            or not self.crawl.course.has_start
            or self.crawl.course.stop
        ):
            return
        can_go_on = self._has_gained or (parts and parts.has_grown and not parts.was_refused)
        if can_go_on and (self.crawl.frontier.counts[State.QUEUED] or self.handover.requests):
            reached = f"it has downloaded {format_size(limit)} (`max_total=SIZE`)"
            self.halt(CrawlStop(reached, finish_reason="closespider_bytecount"))

    def _on_failure(self, failure: Failure) -> None:
        request, error = failure.request, failure.value  # type: ignore[attr-defined]
        if isinstance(error, UrlSkipped):
            skipped = error
        elif isinstance(error, IgnoreRequest):
            skipped = UrlSkipped(SkipReason.FILTERED, str(error) or "dropped by a middleware")
        else:
            self.crash(error, f"the request for {request.url} failed")
            skipped = UrlSkipped(SkipReason.NOT_YET)
        logger.debug("Left out %s: %s", request.url, skipped)
        with self.guarded():
            if record := self.handover.requests.pop(request.meta.get(_URL), None):
                self.crawl.on_no_response(record, skipped)
        self._emit_later(self._due())  # what an errback yields would bypass the spider middlewares

    async def download(self, url: str, kind: Kind) -> HttpResponse:
        """Send one of the crawl's probes through the downloader middlewares."""
        request = translate.request(url, FetchOptions(kind, in_memory=True), callback=NO_CALLBACK)
        try:
            response = await self.crawler.engine.download_async(request)
        except UrlSkipped:
            raise
        except IgnoreRequest as error:  # from a user's middleware
            raise UrlSkipped(SkipReason.FILTERED, str(error)) from None
        return translate.from_scrapy(response.request or request, response)

    # Output.

    def _due(self) -> Output:
        """Return the requests that there is room for, and the items that are ready."""
        requests: Output = []
        items: Output = []
        with self.guarded():
            items += self.crawl.ready_items()
            while taken := self.crawl.take():
                requests.append(self._request(*taken))
        return requests + items

    def _request(self, record: UrlRecord, headers: dict[str, str]) -> Request:
        self.handover.requests[record.url] = record
        self.crawler.stats.max_value("request_depth_max", record.depth)
        if self._counts_depths:
            self.crawler.stats.inc_value(f"request_depth_count/{record.depth}")
        options = FetchOptions(record.kind, partial(self.crawl.on_headers, record))
        meta = {_URL: record.url, "depth": record.depth}
        return translate.request(
            record.requested,
            options,
            meta,
            headers=headers | self._headers.of(record),
            callback=self.parse,
            errback=self._on_failure,
        )

    def _source(self, output: Request | Item) -> str | None:
        """Return the URL of the page that a request or an item comes from."""
        if isinstance(output, Request):
            return self.handover.requests[output.meta[_URL]].referrer
        return str(output.get("source", output["url"]))

    def _hand_over(self, output: Output) -> Output:
        return [self.handover.add_item(one) if isinstance(one, Item) else one for one in output]

    def _emit_later(self, output: Output) -> None:
        """Yield output that no response has led to from a callback of its own, with a blank response."""
        if output:
            output = self._hand_over(output)

            def callback(_: object) -> Output:
                return output

            request = Request("about:blank", callback, errback=callback, dont_filter=True)
            compat.call_spider(self.crawler, HtmlResponse(request.url, request=request))

    # The course of a run.

    def _on_opened(self) -> None:
        compat.catch_base_exceptions(self.crawler, partial(self.crash, context="a component failed"))
        with self.guarded():
            self.open_crawl()
        if seconds := self.config.arguments.max_time:
            reached = f"the time limit of {seconds:g} s was reached (`max_time=SECONDS`)"
            stop = CrawlStop(reached, finish_reason="closespider_timeout")
            self._timers["limit"] = asyncio.get_running_loop().call_later(seconds, self.halt, stop)
        self._checkpoint()

    def open_crawl(self) -> None:
        """Take the lock, if there is one.

        By now every component is loaded, so `spider_closed` will follow.
        """
        self.crawl.open()

    def _checkpoint(self) -> None:
        with self.guarded():
            self.crawl.checkpoint()
        if self.crawl.course.stop or compat.is_closing(self.crawler):
            self._abort_downloads()
        self._timers["checkpoint"] = asyncio.get_running_loop().call_later(
            _CHECKPOINT_EVERY, self._checkpoint
        )

    def _on_idle(self) -> None:
        if self._step:
            raise DontCloseSpider
        output: Output = []
        with self.guarded():
            self._write_off_lost()
            output = self._due()
            while not output and (items := self.crawl.next_phase()) is not None:
                output = [*self._due(), *items]
        if output:
            self._emit_later(output)
        elif not self.crawl.course.stop and (step := self.last_step()):
            self._step = asyncio.create_task(self._await_step(step))
        else:
            raise CloseSpider(self.crawl.finish_reason())
        raise DontCloseSpider

    async def _await_step(self, step: Coroutine[Any, Any, None]) -> None:
        with self.guarded(), suppress(UrlSkipped, Stopped):  # that is how a stop cuts it short
            await self.client.abortable(step)
        self._step = None
        compat.wake(self.crawler)

    def _write_off_lost(self) -> None:
        records, items = self.handover.lost()
        reason = SkipReason.NOT_YET if self.crawl.course.stop else SkipReason.FILTERED
        for record in records:
            self.crawl.on_no_response(record, UrlSkipped(reason, "dropped by a middleware or signal handler"))
        for item in items if self.takes_items and not self.crawl.course.stop else ():
            self.crawl.sink.item_left(self.crawl, item, "dropped by a spider middleware")

    def _on_error(self, failure: Failure) -> None:
        self.crash(failure.value, "a spider middleware or callback failed")

    async def _on_closed(self, reason: str) -> None:
        if reason == "shutdown":
            self.interrupt()
        elif reason != self.crawl.finish_reason():
            self.halt(CrawlStop(reason, finish_reason=reason))
        for timer in self._timers.values():
            timer.cancel()
        if self._step:
            self.client.abort()
            await self._step
        await self.client.close()

    def conclude(self) -> Outcome:
        """Complete the work on disk."""
        if self.client.password and not self.client.password.was_sent and self.crawl.course.has_start:
            self.last_notes.append(
                "The password was not sent: over plain http, that takes a 401 that asks for it."
            )
        with self.guarded():
            return self.outcome or self.crawl.sink.finish(self.crawl)
        return self.crawl.outcome()

    def settle(self, outcome: Outcome) -> None:
        """Give an outcome the verdict that the terminal, the report, its file and the history all show."""
        outcome.verdict = standing.of(outcome)
        if (start := self.config.arguments.start) and start.login:
            outcome.verdict = standing.with_password(outcome.verdict, outcome, start.login[1])

    # Ending early.

    def halt(self, stop: CrawlStop) -> None:
        """End the crawl now. What is in flight is abandoned, and stays queued."""
        self.crawl.course.halt(stop)
        self.takes_items &= not self.crawl.course.failed
        if self._timers:
            self._abort_downloads()

    def _abort_downloads(self) -> None:
        self.client.abort()
        compat.skip_download_delays(self.crawler)

    def interrupt(self) -> None:
        self.halt(CrawlStop("interrupted", INTERRUPTED, "shutdown"))

    def crash(self, error: Any, context: str = "a bug in sitecrawl") -> None:
        """Fail the run. Only an error that is not one of our own gets a traceback."""
        if isinstance(error, CloseSpider):
            return self.halt(CrawlStop(error.reason, finish_reason=error.reason))
        if isinstance(error, SitecrawlError):
            self.halt(CrawlStop(str(error), error.exit_code))
        elif self.error is None:
            logger.error("%s", context, exc_info=error)
            self.halt(CrawlStop(f"{context}: {error!r}", FAILED))
        self.error = self.error or error
        self.crawler.stats.set_value("finish_reason", "failed")
        return None

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Fail the run in good order if the block raises."""
        try:
            yield
        except BaseException as error:
            if not is_failure(error):
                raise
            self.crash(error)


def running(crawler: Crawler) -> SiteSpider:
    """Return the spider of a crawler that one of our components was given."""
    if not isinstance(crawler.spider, SiteSpider):
        raise UsageError("sitecrawl's components work only with its own spiders, and their subclasses")
    return crawler.spider


class Component:
    """The base of our middlewares, pipelines and extensions."""

    def __init__(self, crawler: Crawler) -> None:
        self.crawler, self.spider = crawler, running(crawler)
        self.crawl = self.spider.crawl
        self.scope, self.arguments = self.crawl.scope, self.crawl.config.arguments

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)
