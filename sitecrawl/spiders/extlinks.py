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

    def make_crawl(self, config: CrawlConfig) -> Crawl:
        self.columns = CHECKED_LINK_FIELDS if config.arguments.check else LINK_FIELDS
        scope = Scope(config, fetches_assets=False)
        own_code = any(
            map(self.settings.getdict, ("FEEDS", "ITEM_PIPELINES", "SPIDER_MIDDLEWARES", "EXTENSIONS"))
        )
        self.collector = collector = LinkCollector(
            config, scope, has_readers=own_code or self.settings[FRONT] != "sitecrawl"
        )
        collector.attach(crawl := Crawl(config, scope, self.download, policy=collector, sink=collector))
        return crawl

    def conclude(self) -> Outcome:
        outcome = super().conclude()
        if findings := self.collector.findings:
            outcome.headline += summary.work_list(findings)
        return outcome

    def settle(self, outcome: Outcome) -> None:
        outcome.verdict = standing.of(outcome, self.collector.findings)

    def report(self, outcome: Outcome | None, format_hints: HintFormatter) -> str:
        from sitecrawl.reports import ci, html  # most runs need none

        if self.config.arguments.report_format == "html":
            return html.of_links(
                self.config, outcome, self.collector.tally, self.collector.findings, format_hints
            )
        return ci.render(self.config, outcome, self.collector.findings, format_hints)
