"""scrapy crawl extlinks -a start=URL -O links.jl"""

from typing import ClassVar

from sitecrawl import arguments
from sitecrawl.config import FRONT, CrawlConfig
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.crawling.scope import Scope
from sitecrawl.hints import HintFormatter
from sitecrawl.items import CHECKED_LINK_FIELDS, LINK_FIELDS
from sitecrawl.linkcheck.collector import LinkCollector
from sitecrawl.model.outcome import Outcome
from sitecrawl.reports import standing, summary
from sitecrawl.spiders.base import SiteSpider


class ExtLinks(SiteSpider):
    """Lists every link that leaves a site, and can check them."""

    name = arguments_of = arguments.LINKS
    # Before any of the user's, so that those see each row once.
    pipelines: ClassVar = {"sitecrawl.pipelines.UniqueLinksPipeline": -1}

    collector: LinkCollector

    def make_crawl(self, config: CrawlConfig) -> Crawl:
        self.columns = CHECKED_LINK_FIELDS if config.arguments.check else LINK_FIELDS
        scope = Scope(config, fetches_assets=False)
        self.collector = LinkCollector(config, scope, has_readers=self._may_read_rows())
        crawl = Crawl(config, scope, self.download, policy=self.collector, sink=self.collector)
        self.collector.attach(crawl)
        return crawl

    def _may_read_rows(self) -> bool:
        """Return whether anything but our own summary and report could read the items."""
        if self.settings[FRONT] != "sitecrawl":
            return True
        readers = ("FEEDS", "ITEM_PIPELINES", "SPIDER_MIDDLEWARES", "EXTENSIONS")
        return any(self.settings.getdict(name) for name in readers)

    def conclude(self) -> Outcome:
        outcome = super().conclude()
        if findings := self.collector.findings:
            outcome.headline += summary.work_list(findings)
        return outcome

    def settle(self, outcome: Outcome) -> None:
        outcome.verdict = standing.of(outcome, self.collector.findings)

    def report(self, outcome: Outcome | None, format_hints: HintFormatter) -> str:
        from sitecrawl.reports import ci, html  # most runs need none

        findings = self.collector.findings
        if self.config.arguments.report_format == "html":
            return html.of_links(self.config, outcome, self.collector.tally, findings, format_hints)
        return ci.render(self.config, outcome, findings, format_hints)
