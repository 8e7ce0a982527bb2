"""The Python API: a thin front on the same spiders. docs/python.md describes it.

Each call runs Scrapy on plain asyncio, without Twisted's reactor, which a process can start only once.
"""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from scrapy import signals
from scrapy.crawler import AsyncCrawlerRunner
from scrapy.exceptions import CloseSpider, DropItem
from scrapy.settings import Settings

from sitecrawl import arguments
from sitecrawl.config import FRONT, CrawlConfig, UrlFilter
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.crawling.pages import PageSink, PagesOnly
from sitecrawl.crawling.scope import Scope
from sitecrawl.hints import spelling_hints
from sitecrawl.items import PAGE_FIELDS, Link, Page
from sitecrawl.model.errors import CrawlError, SitecrawlError, UsageError
from sitecrawl.model.omissions import Omission
from sitecrawl.model.outcome import BAD_USAGE, FAILED
from sitecrawl.pipelines import original_item
from sitecrawl.spiders.base import Component, SiteSpider, running
from sitecrawl.spiders.extlinks import ExtLinks
from sitecrawl.spiders.savesite import SaveSite

T = TypeVar("T")
Step = Callable[[Page], object | Awaitable[object]]
Options = Mapping[str, Any] | None
_STEPS = "_SITECRAWL_STEPS"  # the setting that holds them
# After the caller's pipelines, whose numbers by custom end at 1000, and before the one that saves.
_STEPS_ORDER = 1001


class Drop(DropItem):
    """Raised by a step: this page is neither saved nor returned. Its links are still followed."""


class Stop(CloseSpider):
    """Raised by a step, with a reason: the crawl ends before this page is saved."""


@dataclass(frozen=True)
class Result(Generic[T]):
    """What a call did: its items, its counts, and what it left out."""

    items: list[T]
    exit_code: int  # 0, or 3 if some URLs could not be fetched or a checked link is broken
    stopped: str | None
    counts: dict[str, int]
    left_out: list[Omission]
    notes: list[str]
    front_page: Path | None  # of a saved copy
    verdict: str = ""  # whether the result is whole, and what to do next


class _Pages(SiteSpider):
    """The spider of `crawl`."""

    name = arguments_of = arguments.PAGES
    columns = PAGE_FIELDS

    def make_crawl(self, config: CrawlConfig) -> Crawl:
        return Crawl(config, Scope(config), self.download, PagesOnly(), PageSink())


class _Steps(Component):
    """The pipeline that hands each page to the caller's steps."""

    async def process_item(self, item: Any) -> Any:
        original = original_item.get()
        if not original or original["error"] is not None:
            return item
        for step in self.crawler.settings[_STEPS]():
            result = step(item)
            if inspect.isawaitable(result):
                await result
        return item


async def _run(
    spider: type[SiteSpider],
    given: dict[str, object],
    steps: Sequence[Step],
    url_filter: UrlFilter | None,
    chosen: Options,
) -> Result[Any]:
    runner = AsyncCrawlerRunner(_settings(steps, url_filter, chosen))
    crawler = runner.create_crawler(spider)
    items = []

    def collect(item: dict[str, Any]) -> None:
        items.append(Page(item) if isinstance(item, Page) else item)  # a copy, which lets go of the body

    crawler.signals.connect(collect, signals.item_scraped)
    crawling = runner.crawl(crawler, **given)
    try:
        with spelling_hints(spider.name):
            await asyncio.shield(crawling)
    except asyncio.CancelledError:
        if not crawling.done() and crawler.spider:
            running(crawler).interrupt()
            await asyncio.wait([crawling])  # so that the copy is left in good order, and unlocked
        raise
    finally:
        if isinstance(crawler.spider, SiteSpider):
            crawler.spider.crawl.close()  # even if the loop is being torn down, and Scrapy with it
    return _result(running(crawler), items)


def _settings(steps: Sequence[Step], url_filter: UrlFilter | None, chosen: Options) -> Settings:
    settings = Settings()
    settings.setmodule("sitecrawl.settings")
    settings.setdict({FRONT: "python", "TWISTED_REACTOR_ENABLED": False, **(chosen or {})}, "cmdline")

    # Scrapy copies its settings deeply. It cannot copy a function, so the caller's objects go inside one.
    settings.set(_STEPS, lambda: steps)
    if url_filter:
        settings.set("SITECRAWL_URL_FILTER", lambda url: url_filter(url), "cmdline")
    if steps:
        settings.set("ITEM_PIPELINES", settings.getdict("ITEM_PIPELINES") | {_Steps: _STEPS_ORDER}, "cmdline")
    return settings


def _result(spider: SiteSpider, items: list[T]) -> Result[T]:
    """Describe a run that has ended, or raise if it failed."""
    outcome = spider.outcome
    if outcome and outcome.exit_code == BAD_USAGE:
        raise UsageError(outcome.failure)
    if not outcome or outcome.exit_code == FAILED:
        failure = outcome.failure if outcome else None
        cause = spider.error.__cause__ if isinstance(spider.error, SitecrawlError) else spider.error
        raise CrawlError(failure or "a bug in sitecrawl") from cause

    return Result(
        items=items,
        exit_code=outcome.exit_code,
        stopped=outcome.stopped,
        counts=outcome.counts,
        left_out=list(outcome.left_out),
        notes=outcome.notes,
        front_page=Path(outcome.open) if outcome.open else None,
        verdict=str(outcome.verdict) if outcome.verdict and outcome.headline else "",
    )


def _wait(work: Coroutine[Any, Any, T]) -> T:
    if _has_running_loop():  # as in a notebook. A thread can have only one.
        return _wait_in_thread(work)
    return asyncio.run(work)


def _has_running_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _wait_in_thread(work: Coroutine[Any, Any, T]) -> T:
    started: Future[asyncio.Task[T]] = Future()

    async def host() -> None:
        task = asyncio.create_task(work)
        started.set_result(task)
        await asyncio.wait([task])

    thread = threading.Thread(target=asyncio.run, args=(host(),))
    thread.start()
    try:
        thread.join()
    except KeyboardInterrupt:
        task = started.result()
        task.get_loop().call_soon_threadsafe(task.cancel)
        thread.join()
        raise
    return started.result().result()


async def save_async(
    start: str,
    *,
    steps: Sequence[Step] = (),
    url_filter: UrlFilter | None = None,
    settings: Options = None,
    **arguments: object,
) -> Result[Page]:
    """Do what `save` does, as a coroutine."""
    return await _run(SaveSite, {**arguments, "start": start}, steps, url_filter, settings)


async def links_async(
    start: str | None = None,
    *,
    url_filter: UrlFilter | None = None,
    settings: Options = None,
    **arguments: object,
) -> Result[Link]:
    """Do what `links` does, as a coroutine."""
    return await _run(ExtLinks, {**arguments, "start": start}, (), url_filter, settings)


async def crawl_async(
    start: str,
    *,
    steps: Sequence[Step] = (),
    url_filter: UrlFilter | None = None,
    settings: Options = None,
    **arguments: object,
) -> Result[Page]:
    """Do what `crawl` does, as a coroutine."""
    return await _run(_Pages, {"text": True, **arguments, "start": start}, steps, url_filter, settings)


def save(
    start: str,
    *,
    steps: Sequence[Step] = (),
    url_filter: UrlFilter | None = None,
    settings: Options = None,
    **arguments: object,
) -> Result[Page]:
    """Save a site, as savesite does and with its arguments. Each step sees each file before it is saved."""
    return _wait(save_async(start, steps=steps, url_filter=url_filter, settings=settings, **arguments))


def links(
    start: str | None = None,
    *,
    url_filter: UrlFilter | None = None,
    settings: Options = None,
    **arguments: object,
) -> Result[Link]:
    """List a site's links, as extlinks does and with its arguments."""
    return _wait(links_async(start, url_filter=url_filter, settings=settings, **arguments))


def crawl(
    start: str,
    *,
    steps: Sequence[Step] = (),
    url_filter: UrlFilter | None = None,
    settings: Options = None,
    **arguments: object,
) -> Result[Page]:
    """Crawl a site's pages and hand each to the steps. Nothing is saved, and no asset is fetched."""
    return _wait(crawl_async(start, steps=steps, url_filter=url_filter, settings=settings, **arguments))
