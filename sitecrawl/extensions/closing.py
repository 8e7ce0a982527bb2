"""The end of a run: finishing the work on disk, the report, and the summary."""

from scrapy import signals
from scrapy.crawler import Crawler

from sitecrawl.errors import CrawlError
from sitecrawl.extensions.voice import Voice
from sitecrawl.report import summary
from sitecrawl.spiders.base import Component
from sitecrawl.walk.outcome import FAILED


class Closing(Component):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        # Not spider_closed: the feeds close at that signal too, and may yet fail.
        crawler.signals.connect(self._conclude, signals.engine_stopped)

    def _conclude(self) -> None:
        walk, voice = self.spider.walk, Voice(self.crawler.settings, self.spider.name)
        outcome = walk.close()
        if walk.arguments.report and walk.has_start:
            from sitecrawl.report import html  # most runs need none

            try:
                html.write(walk.arguments.report, outcome, walk, voice.spelt)
                outcome.notes.append(f"Report: {walk.arguments.report.absolute()}")
            except CrawlError as error:
                outcome.exit_code, outcome.stopped = FAILED, str(error)
        for omission in outcome.left_out:
            self.crawler.stats.inc_value(f"left_out/{omission.reason}")
        for line in summary.lines(outcome):
            voice.say(line)
        outcome.stopped = outcome.stopped and voice.spelt(outcome.stopped)
        outcome.notes = [voice.spelt(note) for note in outcome.notes]
        self.spider.outcome = outcome
