"""How far one run has come: whether it has its start page, and whether it has been stopped."""

from sitecrawl.model.outcome import CrawlStop
from sitecrawl.model.records import UrlRecord
from sitecrawl.model.urls import Url


class Stopped(Exception):
    """The run has stopped, so a response cannot be judged. Its URL stays queued for the next run."""


class Course:
    """The state of a run that all parts of a crawl share."""

    def __init__(self, start: Url) -> None:
        self.front = start  # or where that has redirected to so far
        self.has_start = False  # the first page has arrived, in this run or in the one that it continues
        self.robots_sitemaps: list[str] = []  # those that robots.txt names
        # How the run fails, if the start is gone and no page comes.
        self.without_start: CrawlStop | None = None
        self.stop: CrawlStop | None = None

    def is_front(self, record: UrlRecord) -> bool:
        """Return whether a record is that of the start page, which the run still waits for."""
        return not self.has_start and record.url == self.front

    def halt(self, stop: CrawlStop) -> None:
        """Hand out no more requests. The first stop counts, unless a failure follows it."""
        if self.stop is None or (stop.failed and not self.failed):
            self.stop = stop

    @property
    def failed(self) -> bool:
        return self.stop is not None and self.stop.failed
