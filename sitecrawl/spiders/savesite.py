"""scrapy crawl savesite -a start=URL"""

from typing import ClassVar

from sitecrawl import arguments
from sitecrawl.config import CrawlConfig
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.crawling.scope import Scope
from sitecrawl.download.partial import PartialFolder
from sitecrawl.hints import HintFormatter
from sitecrawl.items import PAGE_FIELDS
from sitecrawl.model.outcome import Outcome
from sitecrawl.reports import standing
from sitecrawl.saving.saver import SavePolicy, SiteSaver
from sitecrawl.spiders.base import SiteSpider


class SaveSite(SiteSpider):
    """Saves a website as a folder that works in a browser with no network."""

    name = arguments_of = arguments.SAVE
    columns = PAGE_FIELDS
    # After any of the user's, whose numbers by custom end at 1000, so that those can drop a page.
    pipelines: ClassVar = {"sitecrawl.pipelines.SavePipeline": 2000}

    def make_crawl(self, config: CrawlConfig) -> Crawl:
        scope, self.saver = Scope(config), SiteSaver(config)
        return Crawl(config, scope, SavePolicy(scope), sink=self.saver, store=self.saver)

    def open_crawl(self) -> None:
        super().open_crawl()
        self.client.spool = self.saver.layout.staging
        self.client.partials = PartialFolder(self.saver.layout.state / "partial", self.client.spool)
        if self.config.arguments.refetch:
            self.client.partials.clear()
        self.client.recorder = self.saver.warc.record if self.saver.warc else None

    def conclude(self) -> Outcome:
        outcome = super().conclude()
        if outcome.headline:
            outcome.verdict = standing.of_save(outcome).sentence
        return outcome

    def report(self, outcome: Outcome | None, format_hints: HintFormatter) -> str:
        from sitecrawl.reports import html  # most runs need none

        return html.of_save(self.config, outcome, self.saver.layout, format_hints)
