"""The end of a run: finishing the work on disk, the report, and the summary."""

from scrapy import signals
from scrapy.crawler import Crawler

from sitecrawl.crawling.outcome import FAILED
from sitecrawl.errors import CrawlError
from sitecrawl.extensions.console import Console
from sitecrawl.reports import summary
from sitecrawl.spiders.base import Component


class Summary(Component):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        # Not spider_closed: the feeds close at that signal too, and may yet fail.
        crawler.signals.connect(self._conclude, signals.engine_stopped)

    def _conclude(self) -> None:
        walk, console = self.spider.walk, Console(self.crawler.settings, self.spider.name)
        outcome = walk.close()
        if walk.arguments.report and walk.has_start:
            from sitecrawl.reports import html

            try:
                html.write(walk.arguments.report, outcome, walk, console.format_hints)
                outcome.notes.append(f"Report: {walk.arguments.report.absolute()}")
            except CrawlError as error:
                outcome.exit_code, outcome.stopped = FAILED, str(error)
        for omission in outcome.left_out:
            self.crawler.stats.inc_value(f"left_out/{omission.reason}")
        for line in summary.lines(outcome):
            console.say(line)
        outcome.stopped = outcome.stopped and console.format_hints(outcome.stopped)
        outcome.notes = [console.format_hints(note) for note in outcome.notes]
        self.spider.outcome = outcome
