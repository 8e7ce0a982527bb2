"""scrapy crawl savesite -a start=URL"""

from sitecrawl import arguments
from sitecrawl.items import PAGE_FIELDS
from sitecrawl.mirror.saving import SavingWalk
from sitecrawl.spiders.base import SiteSpider
from sitecrawl.walk.base import Job


class SaveSite(SiteSpider):
    """Saves a website as a folder that works in a browser with no network."""

    name = takes = arguments.SAVE
    columns = PAGE_FIELDS
    # After any of the user's, whose numbers by custom end at 1000, so that those can drop a page.
    custom_settings = {  # noqa: RUF012
        "ITEM_PIPELINES_BASE": {"sitecrawl.pipelines.save.SavePipeline": 2000}
    }
    walk: SavingWalk

    def make_walk(self, job: Job) -> SavingWalk:
        walk = SavingWalk(job)
        self.client.spool = walk.layout.staging
        self.client.recorder = walk.archive.record if walk.archive else None
        return walk
