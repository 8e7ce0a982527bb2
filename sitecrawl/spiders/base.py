"""What the spiders share: giving a `Crawl`'s URLs to Scrapy as requests, and the responses back to it.

Callbacks yield the requests and items that are due. When Scrapy is idle, whatever has not come back was
dropped by some component, and the crawl goes on to its next phase.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, DontCloseSpider, IgnoreRequest
from scrapy.http import HtmlResponse, Response
from scrapy.settings import BaseSettings
from twisted.python.failure import Failure

from sitecrawl import compat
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
# The meta key that ties a request to its record, however the request is edited.
_URL = "sitecrawl_url"
# Seconds between commits of the progress. A kill costs at most that much work.
_CHECKPOINT_EVERY = 0.25


class SiteSpider(Spider):
    """The base of our spiders. A subclass says which policy and sink its crawl gets.

    Scrapy gives a spider its settings only after `__init__`, so `_set_up` makes the attributes.
    """

    arguments_of: ClassVar[str]  # the spider whose arguments it takes, whatever a subclass is named
    pipelines: ClassVar[dict[str, int]] = {}
    columns: tuple[str, ...]  # of its items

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
        # Scrapy makes an attribute of each argument, and `start` would replace a method. So it gets only
        # those that are not ours, such as scrapyd's `_job`.
        not_ours = {name: value for name, value in kwargs.items() if name.startswith("_")}
        spider = super().from_crawler(crawler, *args, **not_ours)
        spider._set_up(configure.crawl_config(cls.arguments_of, kwargs, crawler.settings))

        crawler.signals.connect(spider._on_opened, signals.spider_opened)
        crawler.signals.connect(spider._on_idle, signals.spider_idle)
        crawler.signals.connect(spider._on_error, signals.spider_error)
        crawler.signals.connect(spider._on_closed, signals.spider_closed)
        return spider

    def _set_up(self, config: CrawlConfig) -> None:
        self.config = config
        self.warnings = list(stock_settings.warnings(self.settings))
        self.login = configure.login_file(config, self.warnings)
        stock_settings.take_over(self.settings)

        self.chromium = configure.chromium(config, self.settings)
        self.chooser: PageChooser | None = None  # without one, the browser gets every page that has scripts
        self.crawl = self.make_crawl(config)
        self.crawl.judge.login.is_in_browser = bool(self.login.storage)
        self.client = self._make_client()
        self.handover = Handover()

        self.outcome: Outcome | None = None
        self.error: BaseException | None = None  # the first that ended the run
        self.last_notes: list[str] = []  # from components that close after the crawl has
        self.progress_file: Path | None = None  # once it has a place for one
        self.stop_file: Path | None = None  # by making which another process can stop it
        self.activity = ""  # what it is doing, if that is not fetching
        self.takes_items = True  # until the run fails

        self._has_spider_middlewares = bool(self.settings.getdict("SPIDER_MIDDLEWARES"))
        self._counts_depths = self.settings.getbool("DEPTH_STATS_VERBOSE")
        self._headers = BrowserHeaders(self.settings)
        self._has_whole_download = False  # in this run
        self._step: asyncio.Task[None] | None = None  # of `last_step`, while it runs
        self._timers: dict[str, asyncio.TimerHandle] = {}  # none until the spider is open

    def _make_client(self) -> HttpClient:
        config = self.config
        settings = configure.client_settings(self.settings)
        if config.folder:  # a folder is a local start
            settings = replace(settings, allow_private=True)

        client = HttpClient(config, settings, self.crawl.scope.is_site, configure.secrets(config, self.login))
        client.skipped = self.crawl.scope.skipped
        if config.arguments.max_total:
            client.on_received = self._keep_to_max_total
        return client

    # Callbacks.

    async def start(self) -> AsyncIterator[Request | Item]:
        for output in self._hand_over(self._due()):
            yield output

    async def parse(self, response: Response) -> AsyncIterator[Request | Item]:
        """Give the crawl a response, and yield whatever is due, which may come from other pages too."""
        assert response.request
        if _URL in response.meta:
            record = self.handover.requests.pop(response.meta[_URL], None)
        else:  # another component made the request
            record = self.crawl.adopt(urls.parse_start(response.url).url)
        if not record:
            return
        with self.guarded():
            await self._on_response(record, response.request, response)

        due = self._due()
        if compat.is_from_parse_command(response):  # it follows the links itself, as deep as it is told
            self.crawl.course.halt(CrawlStop("scrapy parse reads one page"))
        elif self._has_spider_middlewares:
            # A middleware may judge all the output by its response, so that of other pages goes separately.
            self._emit_later([output for output in due if self._source(output) != record.url])
            due = [output for output in due if self._source(output) == record.url]
        for output in self._hand_over(due):
            yield output

    async def _on_response(self, record: UrlRecord, request: Request, response: Response) -> None:
        """Give the crawl a response. A bug in reading it costs only that URL."""
        try:
            prescanned = request.meta.pop(translate.PRESCANNED, None)
            await self.crawl.on_response(record, translate.from_scrapy(request, response), prescanned)
            if record.status == 200:
                self._has_whole_download = True
            self._keep_to_max_total()
        except BaseException as error:
            if isinstance(error, SitecrawlError) or not is_failure(error):
                raise
            logger.exception("A bug in sitecrawl cost %s", record.url)
            self.crawl.fail(record, UrlSkipped(SkipReason.BUG, repr(error)))

    def _keep_to_max_total(self) -> None:
        """Stop at the limit, unless the next run would only begin the same download again."""
        limit = self.config.arguments.max_total
        if not limit or self.client.received < limit:
            return
        if not self.crawl.course.has_start or self.crawl.course.stop:
            return

        partials = self.client.partials
        has_a_part = partials is not None and partials.has_grown and not partials.was_refused
        is_more_to_do = self.crawl.frontier.counts[State.QUEUED] or self.handover.requests
        if (self._has_whole_download or has_a_part) and is_more_to_do:
            reached = f"it has downloaded {format_size(limit)} (`max_total=SIZE`)"
            self.halt(CrawlStop(reached, finish_reason="closespider_bytecount"))

    def _on_failure(self, failure: Failure) -> None:
        request: Request = failure.request  # type: ignore[attr-defined]
        error = failure.value
        if isinstance(error, UrlSkipped):
            skipped = error
        elif isinstance(error, IgnoreRequest):
            skipped = UrlSkipped(SkipReason.FILTERED, str(error) or "dropped by a middleware")
        else:
            self.crash(error, f"the request for {request.url} failed")
            skipped = UrlSkipped(SkipReason.NOT_YET)
        logger.debug("Left out %s: %s", request.url, skipped)

        record = self.handover.requests.pop(request.meta.get(_URL, ""), None)
        if record:
            with self.guarded():
                self.crawl.on_no_response(record, skipped)
        self._emit_later(self._due())  # what an errback yields would bypass the spider middlewares

    async def download(self, url: str, kind: Kind) -> HttpResponse:
        """Send a probe of the crawl's `Prober` through the downloader middlewares.

        Raise `UrlSkipped` if it fails. The cookie trials of `LoginMiddleware` do not pass through here.
        """
        return await translate.download(self.crawler, url, kind)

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
        """Return the output as Scrapy gets it, with each item replaced by a copy that is kept track of."""
        return [self.handover.add_item(entry) if isinstance(entry, Item) else entry for entry in output]

    def _emit_later(self, output: Output) -> None:
        """Yield output that no response has led to from a callback of its own, with a blank response."""
        if not output:
            return
        handed_over = self._hand_over(output)

        def callback(_: object) -> Output:
            return handed_over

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
        if self.stop_file and self.stop_file.exists():
            self.interrupt()
        with self.guarded():
            if self.crawl.heed_new_skips():
                self.client.abort_skipped()
                self._emit_later(self._due())
            self.crawl.checkpoint()
        if self.crawl.course.stop or compat.is_closing(self.crawler):
            self._abort_downloads()
        loop = asyncio.get_running_loop()
        self._timers["checkpoint"] = loop.call_later(_CHECKPOINT_EVERY, self._checkpoint)

    def _on_idle(self) -> None:
        """Go on to the next phase that has any output, or else to the next last step, or else close."""
        if self._step:
            raise DontCloseSpider

        output: Output = []
        with self.guarded():
            self._write_off_lost()
            output = self._due() or self._begin_next_phase()
        if output:
            self._emit_later(output)
            raise DontCloseSpider

        step = None if self.crawl.course.stop else self.last_step()
        if step:
            self._step = asyncio.create_task(self._await_step(step))
            raise DontCloseSpider
        raise CloseSpider(self.crawl.finish_reason())

    def _begin_next_phase(self) -> Output:
        """Return the first output of the next phase that has any."""
        while True:
            items = self.crawl.next_phase()
            if items is None:
                return []
            output = [*self._due(), *items]
            if output:
                return output

    async def _await_step(self, step: Coroutine[Any, Any, None]) -> None:
        with self.guarded(), suppress(UrlSkipped, Stopped):  # that is how a stop cuts it short
            await self.client.abortable(step)
        self._step = None
        compat.wake(self.crawler)

    def _write_off_lost(self) -> None:
        """Tell the crawl of the requests and items that components have dropped without a word."""
        records, items = self.handover.take_lost()
        is_stopped = self.crawl.course.stop is not None
        reason = SkipReason.NOT_YET if is_stopped else SkipReason.FILTERED
        for record in records:
            self.crawl.on_no_response(record, UrlSkipped(reason, "dropped by a middleware or signal handler"))

        if self.takes_items and not is_stopped:
            for item in items:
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
        password = self.client.password
        if password and not password.was_sent and self.crawl.course.has_start:
            self.last_notes.append(
                "The password was not sent: over plain http, that takes a 401 that asks for it."
            )
        with self.guarded():
            return self.outcome or self.crawl.sink.finish(self.crawl)
        return self.crawl.outcome()  # since finishing has failed

    def settle(self, outcome: Outcome) -> None:
        """Give an outcome the verdict that the terminal, the report, its file and the history all show."""
        outcome.verdict = standing.of(outcome)
        start = self.config.arguments.start
        if start and start.login:
            outcome.verdict = standing.with_password(outcome.verdict, outcome, start.login[1])

    # Ending early.

    def halt(self, stop: CrawlStop) -> None:
        """End the crawl now. What is in flight is abandoned, and stays queued."""
        self.crawl.course.halt(stop)
        if self.crawl.course.failed:
            self.takes_items = False
        if self._timers:  # the spider has been opened
            self._abort_downloads()

    def _abort_downloads(self) -> None:
        self.client.abort()
        compat.skip_download_delays(self.crawler)

    def interrupt(self) -> None:
        self.halt(CrawlStop("interrupted", INTERRUPTED, "shutdown"))

    def crash(self, error: Any, context: str = "a bug in sitecrawl") -> None:
        """Fail the run. Only an error that is not one of our own gets a traceback."""
        if isinstance(error, CloseSpider):
            self.halt(CrawlStop(error.reason, finish_reason=error.reason))
            return

        if isinstance(error, SitecrawlError):
            self.halt(CrawlStop(str(error), error.exit_code))
        elif self.error is None:
            logger.error("%s", context, exc_info=error)
            self.halt(CrawlStop(f"{context}: {error!r}", FAILED))
        self.error = self.error or error
        self.crawler.stats.set_value("finish_reason", "failed")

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
        self.crawler = crawler
        self.spider = running(crawler)
        self.crawl = self.spider.crawl
        self.scope = self.crawl.scope
        self.arguments = self.crawl.config.arguments

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)
