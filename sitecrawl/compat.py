"""Every use of another library's private names. tests/crawls/test_compat.py has a test for each.

requirements.txt bounds the versions of Scrapy and aiohttp to those that these were tested with.
"""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from functools import partial
from typing import Any, Protocol

import aiohttp
from aiohttp.client_proto import ResponseHandler
from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter, FeedSlot
from scrapy.http import Response
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.defer import aiter_errback

from sitecrawl.model.errors import is_failure

# Scrapy's engine.


def call_spider(crawler: Crawler, response: Response) -> None:
    """Run the callback of a response that was never downloaded, through the spider middlewares.

    It is the only way to emit items from a signal handler.
    """
    assert response.request
    slot = crawler.engine._slot
    assert slot
    # The engine is woken afterwards, or it would see that it is idle only at its next heartbeat, 5 s on.
    scraped = crawler.engine.scraper.enqueue_scrape(response, response.request)
    scraped.addBoth(lambda _: slot.nextcall.schedule())


def wake(crawler: Crawler) -> None:
    """Have the engine see that it is idle now, rather than at its next heartbeat."""
    if slot := crawler.engine._slot:
        slot.nextcall.schedule()


def is_closing(crawler: Crawler) -> bool:
    """Return whether the engine is waiting for the requests in flight, in order to close the spider."""
    slot = crawler.engine._slot
    return slot is not None and slot.closing is not None


def skip_download_delays(crawler: Crawler) -> None:
    """Let through at once the requests that AutoThrottle is holding back."""
    downloader = crawler.engine.downloader
    for slot in list(downloader.slots.values()):
        slot.close()
        slot.delay = 0
        downloader._process_queue(slot)


def catch_base_exceptions(crawler: Crawler, on_error: Callable[[BaseException], None]) -> None:
    """Report what is no `Exception`, such as a Rust library's panic. Scrapy would wait for it for ever.

    This also makes Scrapy handle a callback's output one piece at a time, in order.
    """
    scraper = crawler.engine.scraper
    downloader = crawler.engine.downloader

    def guarded(step: Callable[..., Awaitable[Any]], reraises: bool) -> Any:
        """Wrap a step. With `reraises`, a reported error goes on to Scrapy as an ordinary exception."""

        async def run(*arguments: Any) -> Any:
            try:
                return await step(*arguments)
            except BaseException as error:
                if isinstance(error, Exception) or not is_failure(error):
                    raise
                on_error(error)
                if reraises:
                    raise RuntimeError(repr(error)) from error

        return run

    async def in_order(output: Iterable[Any] | AsyncIterator[Any], request: Request, response: Any) -> None:
        # Scrapy hands the output to tasks of its own, whose errors nobody reads.
        results = aiter_errback(as_async_generator(output), scraper.handle_spider_error, request, response)
        async for result in results:
            await scraper._process_spidermw_output_async(result, response)

    # Scrapy has no hook at these places, so the methods of this crawl's own objects are replaced.
    vars(downloader)["_download"] = guarded(downloader._download, reraises=True)
    vars(scraper)["_scrape"] = guarded(scraper._scrape, reraises=False)
    vars(scraper)["handle_spider_output_async"] = in_order


def is_from_parse_command(response: Response) -> bool:
    return "_callback" in response.meta


# Scrapy's feeds.


class HookedFeedExporter(FeedExporter):
    """Scrapy's feeds, with a hook around the closing of each. Scrapy would only log an error there."""

    async def close_feed(self, slot: FeedSlot, close: Callable[[], Awaitable[None]]) -> None:
        await close()

    async def _close_slot(self, slot: FeedSlot, spider: Spider) -> None:
        await self.close_feed(slot, partial(super()._close_slot, slot, spider))


# aiohttp.


class ResponseFilter(Protocol):
    """Sees the bytes of one response before aiohttp's parser does."""

    overran: bool  # bytes followed its end, so the connection cannot be used again

    def feed(self, data: bytes) -> bytes: ...


def take_unread(content: aiohttp.StreamReader) -> bytes:
    """Return the bytes that arrived before a body broke off. aiohttp raises its error in their place."""
    unread = b"".join(content._buffer)[content._buffer_offset :]
    content._buffer.clear()
    content._buffer_offset = 0
    return unread


class TunnelConnector(aiohttp.TCPConnector):
    """A connector whose sockets come from a function of the host and port. It looks no name up."""

    def __init__(self, tunnel: Callable[[str, int], Awaitable[socket.socket]], **options: Any) -> None:
        super().__init__(**options)
        self._tunnel = tunnel

    async def _create_direct_connection(
        self, req: aiohttp.ClientRequest, traces: Any, timeout: aiohttp.ClientTimeout, **_: Any
    ) -> tuple[asyncio.Transport, ResponseHandler]:
        host = req.url.raw_host or ""
        context = self._get_ssl_context(req)
        return await self._wrap_existing_connection(
            self._factory,
            req=req,
            timeout=timeout,
            sock=await self._tunnel(host, req.port or 0),
            ssl=context,
            server_hostname=host.rstrip(".") if context else None,
        )


def filter_responses(connector: aiohttp.BaseConnector, make_filter: Callable[[], ResponseFilter]) -> None:
    """Pass each response on a connector's connections through a filter of its own.

    A body that a reset ends also becomes an error. If it states no length, aiohttp takes it for whole.
    """

    class FilteredProtocol(ResponseHandler):
        response_filter: ResponseFilter | None = None
        closed_in_order = False

        def eof_received(self) -> None:
            self.closed_in_order = True
            super().eof_received()

        def connection_lost(self, exc: BaseException | None) -> None:
            was_reset = exc is not None and not self.closed_in_order
            if was_reset and self._payload and not self._payload.is_eof():
                self._payload.set_exception(aiohttp.ClientPayloadError("the connection was reset"))
            super().connection_lost(exc)

        def set_response_params(self, **parameters: Any) -> None:
            self.response_filter = make_filter()
            super().set_response_params(**parameters)

        def data_received(self, data: bytes) -> None:
            if self.response_filter:
                data = self.response_filter.feed(data)
                if self.response_filter.overran:
                    self.force_close()  # once this response has been read
            super().data_received(data)

    protocol: type[ResponseHandler] = FilteredProtocol
    connector._factory = partial(protocol, loop=asyncio.get_running_loop())
