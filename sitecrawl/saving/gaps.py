"""Trying the gaps in a site's numbered pages, once no link is left to follow."""

from collections.abc import Iterator

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.crawling.interfaces import CrawlStore
from sitecrawl.evidence import series
from sitecrawl.evidence.series import Series
from sitecrawl.model import media
from sitecrawl.model.kinds import Kind
from sitecrawl.model.omissions import Omission
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.records import Hint, Selection, State, UrlRecord, Worth
from sitecrawl.model.urls import Url


class GapFinder:
    """Tries a few gaps of each series, and all of them where one of those is a page."""

    def __init__(self, store: CrawlStore) -> None:
        self._store = store
        self._tried: list[Series] = []
        self._hiding: list[Series] = []  # those of which a gap was a page
        self._untried: list[Series] = []

    def request_first(self, crawl: Crawl) -> None:
        """Queue a few gaps of each series. If guessing is not allowed, keep the series for `omissions`."""
        if any(reason.category is SkipCategory.LIMIT for reason in crawl.frontier.reasons()):
            return  # the gaps may well be what the limit has cut off

        # A member's login may open what was never meant for them, so then no address is made up.
        may_guess = crawl.config.arguments.guess and not crawl.scope.signed_in
        for found in series.with_gaps(_content_pages(crawl)):
            gaps = found.first_gaps()
            if may_guess:
                self._tried.append(found)
                self._request(crawl, found, gaps)
            elif any(_is_open(crawl, url) for url in gaps):
                self._untried.append(found)

    def request_rest(self, crawl: Crawl) -> None:
        """Queue all the gaps of each series in which one of the first few was a page."""
        self._hiding = [found for found in self._tried if _has_a_find(crawl, found.first_gaps())]
        for found in self._hiding:
            self._request(crawl, found, found.all_gaps())

    def request_further(self, crawl: Crawl) -> bool:
        """Go on past the end of each series that hides pages. Return whether any address was queued.

        Each call starts again at the series' end. It passes the batches that had a find, and stops at the
        first that has none, or that has only now been queued.
        """
        for found in self._hiding:
            for addresses in found.after_the_last():
                self._request(crawl, found, addresses)
                if not _has_a_find(crawl, addresses):
                    break
        return bool(self._hiding) and crawl.frontier.counts[State.QUEUED] > 0

    def _request(self, crawl: Crawl, found: Series, gaps: list[Url]) -> None:
        neighbour = crawl.frontier.get(found.address(max(found.numbers)))
        assert neighbour
        for url in gaps:
            if _is_open(crawl, url) and not self._store.has_missed(url):
                crawl.frontier.offer(UrlRecord(url, Kind.LINK, neighbour.depth, sampled=True, hint=Hint.GAP))

    def omissions(self) -> Iterator[Omission]:
        for found in self._untried:
            last = found.address(max(found.numbers))
            yield Omission(last, SkipReason.NUMBER_GAPS.code, f"the last of {found.pattern}", None)


def _content_pages(crawl: Crawl) -> Iterator[Url]:
    for record in crawl.frontier.records(Selection.ANSWERED):
        if record.state is State.DONE and record.worth == Worth.CONTENT and not media.is_download(record.url):
            yield record.url


def _has_a_find(crawl: Crawl, gaps: list[Url]) -> bool:
    records = filter(None, map(crawl.frontier.get, gaps))
    ends = map(crawl.frontier.end_of, records)
    return any(end.hint == Hint.GAP and end.state is State.DONE for end in ends)


def _is_open(crawl: Crawl, url: Url) -> bool:
    """Return whether an address has no fate yet, and would be requested if a page linked to it."""
    return not crawl.frontier.get(url) and not crawl.scope.refuses(url, Kind.LINK)
