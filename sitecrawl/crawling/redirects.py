"""Taking one hop of a redirect, which is a URL of its own. Those of the start lead to where the site is."""

from collections import Counter

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling.course import Course, Stopped
from sitecrawl.crawling.frontier import Frontier, hop
from sitecrawl.crawling.outbox import Outbox
from sitecrawl.crawling.outlinks import Onward
from sitecrawl.crawling.scope import Scope
from sitecrawl.evidence import stand_ins
from sitecrawl.model import limits, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.outcome import FAILED, CrawlStop
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import UrlRecord
from sitecrawl.model.urls import Url

# Redirects of a URL to another spelling of itself, as a site makes to add a session id or to mend an escape.
_MOST_RESPELLINGS = 3
_ENDINGS_OF_PAGES = ("/", ".html", ".htm")


class Redirects:
    """Offers the frontier the target of each redirect, and ends loops."""

    def __init__(
        self, config: CrawlConfig, scope: Scope, course: Course, frontier: Frontier, outbox: Outbox
    ) -> None:
        self._config = config
        self._scope = scope
        self._course = course
        self._frontier = frontier
        self._outbox = outbox
        self._laps = Counter[Url]()  # how often a redirect has led back to each

    def follow(self, record: UrlRecord, onward: Onward) -> None:
        """Queue a redirect's target, or its own record if that is the target. Raise for a loop."""
        frontier = self._frontier
        at_front = self._course.is_front(record)
        if at_front and not self._scope.follow_start(onward.url):
            self._course.halt(self._stop_at_other_site(onward.url))
            raise Stopped

        target = self._target(record, onward)
        is_respelt = target.url == record.url and target.spelling != record.spelling
        if is_respelt and self._laps[target.url] < _MOST_RESPELLINGS:
            self._laps[target.url] += 1
            record.spelling = target.spelling
            frontier.requeue(record)
            return

        # Some sites send a browser round once to give it a cookie, so a loop gets a second lap.
        loops = any(further.url == record.url for further in frontier.chain(target.url))
        if loops and self._laps[target.url]:
            raise UrlSkipped(SkipReason.REDIRECT_LOOP, "redirect loop")

        frontier.mark_redirect(record, target.url, onward.fragment)
        if loops:
            self._laps[target.url] += 1
            frontier.requeue(frontier.chain(target.url)[0])
            self._outbox.withdraw(target.url)
        elif at_front and record.hops >= limits.HOPS:
            raise UrlSkipped(SkipReason.REDIRECT_LOOP, "redirects without end")

        frontier.offer(target, exempt=at_front)
        if at_front:
            self._course.front = target.url

    def _stop_at_other_site(self, url: Url) -> CrawlStop:
        if stand_ins.names_a_sign_in(url):
            return CrawlStop.at_sign_in(self._config.start, url, self._config.signed_in)
        remedy = f"For that one, run: `run={url}`"
        return CrawlStop(f"{self._config.start} redirects to another site. {remedy}", FAILED)

    def _target(self, record: UrlRecord, onward: Onward) -> UrlRecord:
        """Return a record for where a redirect leads."""
        is_checked_link = record.kind is Kind.PROBE
        url = onward.url if is_checked_link else self._scope.clean(onward.url)
        target = hop(record, Url(url + "#sitemap") if record.kind is Kind.SITEMAP else url)
        target.kind = self._kind_of_target(record, url)

        # A site may insist on a parameter that `drop_params` names.
        if is_checked_link or target.url == record.url:
            target.spelling = onward.spelling if onward.spelling != target.address else None
        else:
            target.spelling = self._scope.spelling(target.address, onward.spelling)
        return target

    def _kind_of_target(self, record: UrlRecord, url: Url) -> Kind:
        if self._scope.is_site(url):
            return Kind.LINK if record.kind is Kind.OUTSIDE else record.kind
        if record.kind is not Kind.LINK or not record.depth or not self._scope.takes_foreign_assets:
            return record.kind
        if self._config.arguments.outside:
            return Kind.OUTSIDE

        # One of the site's own downloads may lie on another host. If that is a page, it is not saved.
        path = urls.target(url).partition("?")[0]
        return Kind.LINK if path.endswith(_ENDINGS_OF_PAGES) else Kind.ASSET
