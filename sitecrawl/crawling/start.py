"""The start page, which decides whether a run begins at all."""

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling.course import Course, Stopped
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.follower import Follower
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.evidence import stand_ins
from sitecrawl.model.outcome import CrawlStop
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import State, UrlRecord


class Start:
    """Begins a run with its first page, or ends it and says why. Nothing is stored until it has begun."""

    def __init__(self, config: CrawlConfig, course: Course, frontier: Frontier, follower: Follower) -> None:
        self._config = config
        self._course = course
        self._frontier = frontier
        self._follower = follower
        self.sha256: str | None = None  # of the start page, which an app's server gives for any address

    def refuse_sign_in_form(self, fetched: FetchedDocument) -> None:
        """Stop the run if the start has redirected to a sign-in form. One that the user named is meant."""
        start = self._config.start
        page = fetched.page
        if not page or not fetched.record.hops or stand_ins.names_a_sign_in(start):
            return
        if stand_ins.is_sign_in_form(page):
            self._course.halt(CrawlStop.at_sign_in(start, page.url, self._config.signed_in))
            raise Stopped

    def goes_on_without(self, record: UrlRecord, skipped: UrlSkipped) -> bool:
        """Return whether a sitemap or `urls` may stand in for a start that failed. If not, fail the run."""
        stop = CrawlStop.at_start(record, skipped, self._config.signed_in)
        if skipped.reason is SkipReason.NOT_FOUND:
            self._follower.follow_start(record, self._course.robots_sitemaps)
            if self._frontier.counts[State.QUEUED]:
                self._course.without_start = stop
                return True
        self._course.halt(stop)
        return False

    def begin(self, first: FetchedDocument, saves: bool) -> None:
        """Note that the first page is in. If that is the start, queue the sitemaps and the further starts."""
        self._course.has_start = True
        if self._course.without_start:
            return

        served = first.served_response
        if served and served.body:
            self.sha256 = served.body.sha256
        self._follower.follow_start(first.record, self._course.robots_sitemaps)

        # A save says this in its verdict.
        if not saves and not self._config.arguments.render and first.page and first.page.is_script_shell:
            self._config.notes.append("The start page is empty until its scripts run: try `render=1`.")
