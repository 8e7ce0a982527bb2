"""The end of a run: finishing the work on disk, the report, and the summary."""

from contextlib import suppress

from scrapy import signals
from scrapy.crawler import Crawler

from sitecrawl.extensions.console import Console
from sitecrawl.linkcheck.collector import LinkCollector
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.outcome import BAD_USAGE, FAILED
from sitecrawl.reports import formats, summary
from sitecrawl.spiders.component import Component


class Summary(Component):
    """Says the warnings at the start of a run, and concludes it at the end."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._console = Console(crawler.settings, self.spider.arguments_of)
        for warning in self.spider.warnings:
            self._console.say(warning)
        if not self._console.aloud:
            self.crawl.config.notes.extend(self.spider.warnings)
        crawler.signals.connect(self._begin, signals.spider_opened)
        crawler.signals.connect(self._finish, signals.spider_closed)
        # The feeds close at spider_closed too, and may yet fail.
        crawler.signals.connect(self._report, signals.engine_stopped)

    def _begin(self) -> None:
        if report := self.arguments.report:
            with suppress(CrawlError):  # it is said at the end, if it lasts
                formats.write(report, None, self.crawl, None, self._console.format_hints)

    def _finish(self) -> None:
        self.spider.outcome = outcome = self.spider.conclude()
        for reason, number in outcome.left_out.counts.items():
            self.crawler.stats.set_value(f"left_out/{reason.code}", number)
        if outcome.exit_code in (FAILED, BAD_USAGE):
            self.crawler.stats.set_value("finish_reason", "failed")

    def _report(self) -> None:
        outcome, console, report = self.spider.outcome, self._console, self.arguments.report
        assert outcome
        if self.crawl.stop and self.crawl.failed:
            outcome.stopped, outcome.exit_code = self.crawl.stop.reason, self.crawl.stop.exit_code
        if report:
            review = self.crawl.sink.review if isinstance(self.crawl.sink, LinkCollector) else None
            try:
                formats.write(
                    report, outcome, self.crawl, review.findings if review else None, console.format_hints
                )
                outcome.notes.append(f"Report: {report.absolute()}")
            except CrawlError as error:
                outcome.exit_code, outcome.stopped = FAILED, str(error)
        for line in summary.lines(outcome):
            console.say(line)
        outcome.stopped = outcome.stopped and console.format_hints(outcome.stopped)
        outcome.notes = [console.format_hints(note) for note in outcome.notes]
