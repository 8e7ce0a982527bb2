"""scrapy crawl savesite -a start=URL"""

from sitecrawl import arguments
from sitecrawl.crawling.crawl import CrawlConfig
from sitecrawl.items import PAGE_FIELDS
from sitecrawl.mirror.saver import SavingWalk
from sitecrawl.spiders.base import SiteSpider


class SaveSite(SiteSpider):
    """Saves a website as a folder that works in a browser with no network."""

    name = takes = arguments.SAVE
    columns = PAGE_FIELDS
    # After any of the user's, whose numbers by custom end at 1000, so that those can drop a page.
    custom_settings = {  # noqa: RUF012
        "ITEM_PIPELINES_BASE": {"sitecrawl.pipelines.save.SavePipeline": 2000}
    }
    walk: SavingWalk

    def make_walk(self, config: CrawlConfig) -> SavingWalk:
        walk = SavingWalk(config)
        self.client.spool = walk.layout.staging
        self.client.recorder = walk.archive.record if walk.archive else None
        return walk
