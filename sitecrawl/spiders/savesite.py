"""scrapy crawl savesite -a start=URL"""

from typing import ClassVar

from sitecrawl import arguments
from sitecrawl.config import CrawlConfig
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.crawling.scope import Scope
from sitecrawl.download.partial import PartialFolder
from sitecrawl.items import PAGE_FIELDS
from sitecrawl.mirror.policy import SavePolicy
from sitecrawl.mirror.saver import SiteSaver
from sitecrawl.spiders.base import SiteSpider


class SaveSite(SiteSpider):
    """Saves a website as a folder that works in a browser with no network."""

    name = arguments_of = arguments.SAVE
    columns = PAGE_FIELDS
    # After any of the user's, whose numbers by custom end at 1000, so that those can drop a page.
    pipelines: ClassVar = {"sitecrawl.pipelines.SavePipeline": 2000}

    def make_crawl(self, config: CrawlConfig) -> Crawl:
        scope, self._saver = Scope(config.start, config.arguments, config.url_filter), SiteSaver(config)
        return Crawl(config, scope, SavePolicy(scope), sink=self._saver, store=self._saver)

    def open_crawl(self) -> None:
        super().open_crawl()
        self.client.spool = self._saver.layout.staging
        self.client.partials = PartialFolder(self._saver.layout.state / "partial", self.client.spool)
        if self.config.arguments.refetch:
            self.client.partials.clear()
        self.client.recorder = self._saver.warc.record if self._saver.warc else None
