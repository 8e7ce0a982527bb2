"""scrapy crawl savesite -a start=URL"""

from collections.abc import Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar

from scrapy import signals

from sitecrawl import arguments
from sitecrawl.browser.templates import PageChooser
from sitecrawl.config import CrawlConfig
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.crawling.scope import Scope
from sitecrawl.download.partial import PartialFolder
from sitecrawl.hints import HintFormatter
from sitecrawl.items import PAGE_FIELDS
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.outcome import Outcome
from sitecrawl.model.records import UrlRecord
from sitecrawl.model.urls import Url
from sitecrawl.saving.saver import SavePolicy, SiteSaver
from sitecrawl.spiders.base import SiteSpider
from sitecrawl.storage.skips import SkipList

if TYPE_CHECKING:
    from sitecrawl.browser.compare import CopyCompleter


class SaveSite(SiteSpider):
    """Saves a website as a folder that works in a browser with no network."""

    name = arguments_of = arguments.SAVE
    columns = PAGE_FIELDS
    # After any of the user's, whose numbers by custom end at 1000, so that those can drop a page.
    pipelines: ClassVar = {"sitecrawl.pipelines.SavePipeline": 2000}

    saver: SiteSaver
    _completer: "CopyCompleter | None" = None

    def make_crawl(self, config: CrawlConfig) -> Crawl:
        self.saver = SiteSaver(config)
        scope = Scope(config, skips=SkipList(self.saver.layout))
        crawl = Crawl(config, scope, self.download, SavePolicy(scope), sink=self.saver, store=self.saver)
        if config.arguments.complete:
            every_page = config.arguments.render or bool(config.arguments.click)
            self.chooser = PageChooser(every_page, self._record_of)
        return crawl

    def _record_of(self, url: Url) -> UrlRecord | None:
        return self.crawl.frontier.get(self.crawl.scope.clean(url))

    def open_crawl(self) -> None:
        super().open_crawl()
        self.progress_file = self.saver.layout.progress
        self.stop_file = self.saver.layout.stop
        self.client.spool = self.saver.layout.staging
        self.client.partials = PartialFolder(self.saver.layout.partial, self.client.spool)
        if self.config.arguments.refetch:
            self.client.partials.clear()
        self.client.recorder = self.saver.warc.record if self.saver.warc else None

    def last_step(self) -> Coroutine[Any, Any, None] | None:
        """Send the last probes. With `complete=1`, then compare the copy until that gives an outcome."""
        if not self.crawl.course.has_start or self.outcome:
            return None
        if not self.saver.last_requests.has_probed:
            return self.saver.last_requests.probe()
        if not self.chooser or self.config.leaves_run_open:  # then the copy does not show this save yet
            return None
        if not self._completer:
            from sitecrawl.browser.compare import CopyCompleter  # it needs the optional Playwright

            assert self.chromium
            self.activity = "comparing the copy with the original"
            self._completer = CopyCompleter(self.crawl, self.saver, self.chromium, self.chooser)
            self.crawler.signals.connect(self._completer.close, signals.spider_closed)
        return self._completer.queue_or_finish(self._keep_outcome)

    def _keep_outcome(self, outcome: Outcome) -> None:
        self.outcome = outcome

    def conclude(self) -> Outcome:
        outcome = super().conclude()
        stop = self.crawl.course.stop
        # `compared` is None if no comparison was begun, and empty until one has its result.
        if stop and outcome.compared == []:  # the save was finished, and then its comparison was cut short
            outcome.stopped = stop.reason
            outcome.exit_code = stop.exit_code or outcome.exit_code
        return outcome

    def settle(self, outcome: Outcome) -> None:
        super().settle(outcome)
        with suppress(CrawlError):  # the disk is full, which the run has said
            self.saver.record(outcome)

    def report(self, outcome: Outcome | None, format_hints: HintFormatter) -> str:
        from sitecrawl.reports import html  # most runs need none

        return html.of_save(self.config, outcome, self.saver.layout, format_hints)
