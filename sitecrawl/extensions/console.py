"""What a crawl says: log lines, progress, and at its end the summary and the report."""

import logging
import math
import os
import sys
from contextlib import closing, suppress
from pathlib import Path
from time import monotonic
from typing import Any, Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.logformatter import LogFormatter, LogFormatterResult
from scrapy.settings import BaseSettings
from scrapy.utils.asyncio import create_looping_call
from scrapy.utils.log import get_scrapy_root_handler

from sitecrawl import hints
from sitecrawl.config import COMMAND, FRONT
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.formatting import printable
from sitecrawl.model.outcome import BAD_USAGE, FAILED, Outcome
from sitecrawl.reports import progress, summary
from sitecrawl.spiders.base import Component
from sitecrawl.storage.disk import write_whole

# Seconds between two drawings of the progress bar, which is often enough to look alive.
_TICK = 0.2
# Seconds between two notes of the progress for the app.
_NOTE_INTERVAL = 1.0
_ERASE = "\r\x1b[K"
# Of a terminal that does not say how wide it is.
_USUAL_COLUMNS = 80


class Console:
    """Says a line to the user, with its hints spelt for the way in which sitecrawl was started."""

    def __init__(self, settings: BaseSettings, spider: str = "") -> None:
        self._front = settings.get(FRONT, "scrapy")
        self._job = settings[COMMAND] or spider
        self._logs = bool(settings["LOG_FILE"])
        self.aloud = self._front != "python"

    def format_hints(self, line: str) -> str:
        return hints.format_hints(printable(line), self._front, self._job)

    def say(self, line: str) -> None:
        if self.aloud:
            print(self.format_hints(line), file=sys.stderr, flush=True)
        self.log(line)

    def log(self, line: str) -> None:
        """Write a line to the log file, if there is one, whatever the log's level."""
        handler = get_scrapy_root_handler()
        if self._logs and handler:
            text = self.format_hints(line)
            handler.handle(logging.LogRecord("sitecrawl", logging.INFO, "", 0, "%s", (text,), None))


class ItemLogFormatter(LogFormatter):
    """Names an item by its URL, where Scrapy would log all its fields.

    Scrapy filters by level only after a record is made, which costs. So lines that nobody will see are None.
    """

    def __init__(self, debug: bool = True) -> None:
        self._debug = debug

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(debug=crawler.settings["LOG_LEVEL"] in ("DEBUG", logging.DEBUG))

    def crawled(self, request: Request, response: Any, spider: Spider) -> Any:
        return super().crawled(request, response, spider) if self._debug else None

    def scraped(self, item: Any, response: Any, spider: Spider) -> Any:
        return self._line("Emitted %(url)s", item)

    def dropped(self, item: Any, exception: BaseException, response: Any, spider: Spider) -> Any:
        return self._line("Dropped %(url)s: %(reason)s", item, reason=printable(str(exception)))

    def _line(self, text: str, item: Any, **more: str) -> LogFormatterResult | None:
        if not self._debug:
            return None
        url = printable(str(item.get("url"))) if isinstance(item, dict) else type(item).__name__
        return {"level": logging.DEBUG, "msg": text, "args": {"url": url, **more}}


class ProgressExtension(Component):
    """Shows how the crawl is going."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._console = Console(crawler.settings)
        self._meter = progress.ProgressMeter()
        self._growth = progress.GrowthWatch()
        self._draws_bar = self._console.aloud and _has_terminal_to_itself(crawler.settings)

        # Without a bar there is a line now and then. The first that tells of a long wait comes at once.
        self._line_interval = crawler.settings.getfloat("LOGSTATS_INTERVAL") or math.inf
        self._next_line = monotonic() + self._line_interval
        self._next_line_on_a_wait = 0.0
        self._next_note = 0.0

        self._loop = create_looping_call(self._tick)
        crawler.signals.connect(self._open, signals.spider_opened)
        crawler.signals.connect(self._close, signals.spider_closed)

    def _open(self) -> None:
        self._loop.start(_TICK, now=False)

    def _tick(self) -> None:
        now = monotonic()
        client = self.spider.client
        frontier = self.crawl.frontier
        self._meter.read(now, frontier.counts, frontier.waiting, client.received, len(frontier.faults))
        self._growth.read(now, frontier.waiting, frontier.latest_links)
        wait = progress.longest_wait(client.limiters)
        remark = wait or self._growth.remark

        if self.spider.progress_file and now >= self._next_note:
            progress.write(self.spider.progress_file, self._meter.counts, str(remark or self.spider.activity))
            self._next_note = now + _NOTE_INTERVAL

        if self._draws_bar:
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or _USUAL_COLUMNS
            print(_ERASE + self._meter.bar(remark, columns), end="\r", file=sys.stderr, flush=True)
        elif now >= self._next_line or (wait and now >= self._next_line_on_a_wait):
            self._console.say(f"{self._meter.words}; {remark}" if remark else self._meter.words)
            self._next_line = now + self._line_interval
            self._next_line_on_a_wait = self._next_line

    def _close(self) -> None:
        if self._loop.running:
            self._loop.stop()
        if self._draws_bar:
            print(_ERASE, end="", file=sys.stderr, flush=True)
        if words := progress.finishing(self.crawl.frontier.counts):
            self._console.say(words)


def _has_terminal_to_itself(settings: BaseSettings) -> bool:
    """A bar would be torn up by log lines, or by rows on the same terminal."""
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        return False
    shows_log = settings["LOG_LEVEL"] in ("DEBUG", "INFO")
    shows_rows = "stdout:" in settings.getdict("FEEDS") and sys.stdout.isatty()
    return not shows_log and not shows_rows


class Summary(Component):
    """Says the warnings at the start of a run, and concludes it at the end."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._console = Console(crawler.settings, self.spider.arguments_of)
        self.crawl.judge.login.send_warnings_to(self._warn)
        for warning in self.spider.warnings:
            self._warn(warning)
        crawler.signals.connect(self._begin, signals.spider_opened)
        crawler.signals.connect(self._finish, signals.spider_closed)
        # The feeds close at spider_closed too, and may yet fail.
        crawler.signals.connect(self._report, signals.engine_stopped)

    def _warn(self, warning: str) -> None:
        self._console.say(warning)
        if not self._console.aloud:
            self.crawl.config.notes.append(warning)

    def _begin(self) -> None:
        if report := self.arguments.report:
            with suppress(CrawlError):  # it is said at the end, if it lasts
                write_whole(report, self.spider.report(None, self._console.format_hints))

    def _finish(self) -> None:
        outcome = self.spider.conclude()
        self.spider.outcome = outcome
        for reason, number in outcome.left_out.counts.items():
            self.crawler.stats.set_value(f"left_out/{reason.code}", number)
        if outcome.exit_code in (FAILED, BAD_USAGE):
            self.crawler.stats.set_value("finish_reason", "failed")

    def _report(self) -> None:
        outcome = self.spider.outcome
        course = self.crawl.course
        with closing(self.crawl):
            assert outcome
            if course.stop and course.failed:  # which may have come after the outcome was made
                outcome.stopped = course.stop.reason
                outcome.exit_code = course.stop.exit_code
            outcome.notes += self.spider.last_notes
            self.spider.settle(outcome)
            if self.arguments.report:
                self._write_report(self.arguments.report, outcome)

        for line in summary.lines(outcome):
            self._console.say(line)
        outcome.spell_hints(self._console.format_hints)

    def _write_report(self, path: Path, outcome: Outcome) -> None:
        try:
            write_whole(path, self.spider.report(outcome, self._console.format_hints))
            outcome.notes.append(f"Report: {path.absolute()}")
        except CrawlError as error:
            outcome.exit_code = FAILED
            outcome.stopped = str(error)
            self.spider.settle(outcome)
