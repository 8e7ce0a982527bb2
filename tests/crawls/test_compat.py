"""Each private name in compat.py is still there, and does what is asked of it."""

import asyncio
import socket

import aiohttp
import scrapy
from scrapy.commands import parse
from scrapy.crawler import AsyncCrawlerRunner
from scrapy.extensions.feedexport import FeedExporter
from scrapy.http import Response

from sitecrawl import compat


class Panic(BaseException):
    pass


def crawl_stock(opened, **settings):
    """Run a spider with no requests on stock Scrapy, and await `opened(crawler)` while its engine runs."""

    class Idle(scrapy.Spider):
        name = "idle"

        async def start(self):
            results.append(await asyncio.wait_for(opened(self.crawler), 60))
            yield {}

    async def go():
        base = {"TWISTED_REACTOR_ENABLED": False, "REMOTE_CONTROL_ENABLED": False}
        await AsyncCrawlerRunner(base | settings).crawl(Idle)

    results = []
    asyncio.run(go())
    return results[0]


def blank(callback):
    return Response("about:blank", request=scrapy.Request("about:blank", callback))


def test_tunnel_connector(site):
    async def tunnel(host, port):
        asked.append((host, port))
        return socket.create_connection(("127.0.0.1", site.port))

    async def go():
        async with aiohttp.ClientSession(connector=compat.TunnelConnector(tunnel)) as session:
            return await (await session.get("http://far.invalid/")).text()

    site["/"], asked = "far", []
    assert (asyncio.run(go()), asked) == ("far", [("far.invalid", 80)])


def test_call_spider_and_catch_base_exceptions():
    async def opened(crawler):
        caught = asyncio.Future()

        def callback(response):
            yield {"emitted": True}
            raise Panic

        compat.catch_base_exceptions(crawler, caught.set_result)
        compat.call_spider(crawler, blank(callback))
        return type(await caught), crawler.stats.get_value("item_scraped_count")

    assert crawl_stock(opened) == (Panic, 1)


def test_is_closing_and_skip_download_delays(site):
    async def opened(crawler):
        await crawler.engine.download_async(scrapy.Request(site.url))
        # DOWNLOAD_DELAY would hold the first request too, since Scrapy counts it from the machine's boot.
        crawler.engine.downloader.slots["127.0.0.1"].delay = 600
        held = asyncio.ensure_future(crawler.engine.download_async(scrapy.Request(site.url)))
        await asyncio.sleep(0.2)
        before = len(site.seen), compat.is_closing(crawler)
        compat.skip_download_delays(crawler)
        await held
        crawler.signals.connect(
            lambda: closing.append(compat.is_closing(crawler)), scrapy.signals.spider_closed, weak=False
        )
        return before

    closing = []
    assert crawl_stock(opened) == (1, False) and closing == [True]


def test_is_from_parse_command():
    options = type("Options", (), {"meta": None, "cbkwargs": None, "rules": True})
    plain = scrapy.Request("http://a.test/")
    prepared = parse.Command().prepare_request(None, plain.copy(), options)
    assert [compat.is_from_parse_command(Response(r.url, request=r)) for r in (plain, prepared)] == [
        False,
        True,
    ]


def test_the_method_that_is_overridden_exists():
    assert callable(FeedExporter._close_slot)


def test_filter_responses(site):
    class Upper:
        overran = False

        def feed(self, data):
            return data.replace(b"quiet", b"QUIET")

    async def fetch():
        compat.filter_responses(connector := aiohttp.TCPConnector(), Upper)
        async with aiohttp.ClientSession(connector=connector) as session, session.get(site.url) as response:
            return await response.text()

    site["/"] = "quiet"
    assert asyncio.run(fetch()) == "QUIET"
