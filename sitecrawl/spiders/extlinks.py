"""scrapy crawl extlinks -a start=URL -O links.jl"""

from sitecrawl import arguments
from sitecrawl.crawling.crawl import CrawlConfig
from sitecrawl.items import CHECKED_LINK_FIELDS, LINK_FIELDS
from sitecrawl.linkcheck.collector import LinkWalk
from sitecrawl.spiders.base import SiteSpider


class ExtLinks(SiteSpider):
    """Lists every link that leaves a site, and can check them."""

    name = takes = arguments.LINKS
    # Before any of the user's, so that those see each row once.
    custom_settings = {  # noqa: RUF012
        "ITEM_PIPELINES_BASE": {"sitecrawl.pipelines.links.UniqueLinksPipeline": -1}
    }

    def make_walk(self, config: CrawlConfig) -> LinkWalk:
        self.columns = CHECKED_LINK_FIELDS if config.arguments.check else LINK_FIELDS
        return LinkWalk(config)
