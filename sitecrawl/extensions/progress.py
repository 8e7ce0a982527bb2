"""Progress on standard error: a live bar on a terminal, and elsewhere a plain line now and then."""

import os
import sys
from time import monotonic

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.utils.asyncio import create_looping_call

from sitecrawl.extensions.console import Console
from sitecrawl.reports import progress
from sitecrawl.spiders.component import Component

_TICK = 0.2
_ERASE = "\r\x1b[K"


class Progress(Component):
    """Shows how the crawl is going."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        settings = crawler.settings
        self._console, self._meter = Console(settings), progress.ProgressMeter()
        # A bar would be torn up by log lines, or by rows on the same terminal.
        shares_it = settings["LOG_LEVEL"] in ("DEBUG", "INFO") or (
            "stdout:" in settings.getdict("FEEDS") and sys.stdout.isatty()
        )
        self._live = (
            self._console.aloud and sys.stderr.isatty() and os.environ.get("TERM") != "dumb" and not shares_it
        )
        self._every = settings.getfloat("LOGSTATS_INTERVAL") or float("inf")
        self._next_line, self._quiet_until = monotonic() + self._every, 0.0
        self._loop = create_looping_call(self._tick)
        crawler.signals.connect(self._open, signals.spider_opened)
        crawler.signals.connect(self._close, signals.spider_closed)

    def _open(self) -> None:
        self._loop.start(_TICK, now=False)

    def _tick(self) -> None:
        now, client = monotonic(), self.spider.client
        self._meter.read(now, self.crawl.counts, client.received, len(self.crawl.faults))
        wait = progress.longest_wait(client.limiters)
        if self._live:
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(_ERASE + self._meter.bar(wait, columns), end="\r", file=sys.stderr, flush=True)
        elif now >= self._next_line or (wait and now >= self._quiet_until):
            self._console.say(f"{self._meter.words}; {wait}" if wait else self._meter.words)
            self._next_line = self._quiet_until = now + self._every

    def _close(self) -> None:
        if self._loop.running:
            self._loop.stop()
        if self._live:
            print(_ERASE, end="", file=sys.stderr, flush=True)
        if words := progress.finishing(self.crawl.counts):
            self._console.say(words)
