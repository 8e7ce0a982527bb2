"""Getting a verdict for each listed link, with one request per URL.

Checks begin when the crawl is over. Only then is it known which pages must be read for their anchors,
and which of the site's own URLs the crawl has answered for already.
"""

from collections import defaultdict
from collections.abc import Iterator

from sitecrawl.crawling import impostors
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.records import State, UrlRecord
from sitecrawl.crawling.skips import SkipReason, UrlSkipped
from sitecrawl.items import Link
from sitecrawl.linkcheck import verdicts
from sitecrawl.linkcheck.occurrences import LinkOccurrence
from sitecrawl.linkcheck.verdicts import PageEvidence
from sitecrawl.parsing import media, urls
from sitecrawl.parsing.kinds import Kind
from sitecrawl.parsing.urls import Url

_UNREACHED = {SkipReason.NO_HOST, SkipReason.OFFLINE}
_TOO_MANY_FOR_CHANCE = 3  # hosts that cannot be reached, while no other answers


class LinkChecker:
    """Holds each listed link until its URL has been requested, and then judges it."""

    def __init__(self) -> None:
        self._unasked: list[LinkOccurrence] = []
        self._waiting: defaultdict[Url, list[LinkOccurrence]] = defaultdict(
            list
        )  # by the URL that they wait for
        self._need_anchors: set[Url] = set()
        self._asked_again: set[Url] = set()
        self._evidence: dict[Url, PageEvidence] = {}
        self.offline = False

    def add(self, occurrence: LinkOccurrence) -> None:
        self._unasked.append(occurrence)

    def needs_body(self, record: UrlRecord) -> bool:
        return record.url in self._need_anchors

    def look(self, fetched: FetchedDocument) -> None:
        document, evidence = (
            fetched.document,
            PageEvidence(unread=fetched.media_type in media.PAGES and bool(fetched.response)),
        )
        page = document if document and document.media_type in media.PAGES else None
        if page:
            doubt = "scripts build it, so its anchors are unknown" if page.is_script_shell else ""
            evidence = PageEvidence(page.anchors, doubt=doubt)
        if fetched.response and impostors.challenger(fetched.response.headers, page):
            evidence = PageEvidence(doubt=verdicts.CHALLENGE)
        self._evidence[fetched.record.url] = evidence

    def begin(self, crawl: Crawl) -> list[Link]:
        """Queue the requests. Returns the rows that need none."""
        occurrences, self._unasked = self._unasked, []
        # Those with anchors first: a page that a redirect leads to is then less often needed twice.
        occurrences.sort(key=lambda occurrence: verdicts.anchor(occurrence.fragment) is None)
        return [row for occurrence in occurrences for row in self._route(crawl, occurrence)]

    def answered(self, crawl: Crawl, record: UrlRecord) -> Iterator[Link]:
        for occurrence in self._waiting.pop(record.url, ()):
            yield from self._route(crawl, occurrence)

    def _route(self, crawl: Crawl, occurrence: LinkOccurrence) -> Iterator[Link]:
        chain = crawl.chain(occurrence.url)
        if not chain or (chain[-1].state is State.REFUSED and chain[-1].reason is not SkipReason.LOGOUT):
            crawl.enqueue(chain[-1].url if chain else occurrence.url, Kind.PROBE, occurrence.depth)
            chain = crawl.chain(occurrence.url)
        end = chain[-1]
        if verdicts.anchor(occurrence.fragment):
            self._need_anchors.add(end.url)
            # A redirect can show late that a page's anchors are needed.
            unread = self._evidence.get(end.url, PageEvidence()).unread and end.url not in self._asked_again
            if unread and end.state is State.DONE:
                self._asked_again.add(end.url)
                crawl.fetch_again(end, Kind.PROBE)
        if end.pending or end.reason in _UNREACHED:  # the latter wait until it is known whose fault that is
            self._waiting[end.url].append(occurrence)
        else:
            yield self._row(crawl, occurrence)

    def finish(self, crawl: Crawl, site_has_a_name: bool) -> Iterator[Link]:
        """Return the rows that are left.

        `site_has_a_name` says that a name server resolved the site's host.
        """
        others = [e for e in crawl.records() if e.kind is Kind.PROBE and not crawl.scope.is_site(e.url)]
        others = [record for record in others if record.state is not State.REFUSED and not record.pending]
        others = [
            record for record in others if not urls.hostname(record.url).endswith(".invalid")
        ]  # never exist
        reasons = {record.reason for record in others}
        self.offline = (
            reasons <= _UNREACHED
            and len({urls.hostname(record.url) for record in others}) >= _TOO_MANY_FOR_CHANCE
            and (SkipReason.OFFLINE in reasons or not site_has_a_name)
        )
        for record in others if self.offline else ():
            crawl.skip(record, UrlSkipped(SkipReason.OFFLINE, "this machine's network seems to be down"))
        while self._waiting:
            self._unasked += self._waiting.popitem()[1]
        return (self._row(crawl, occurrence) for occurrence in self._unasked)

    def _row(self, crawl: Crawl, occurrence: LinkOccurrence) -> Link:
        chain = crawl.chain(occurrence.url) or [UrlRecord(occurrence.url, Kind.PROBE, occurrence.depth)]
        evidence = self._evidence.get(chain[-1].url, PageEvidence())
        return Link(occurrence.row(), **verdicts.judge(chain, occurrence.fragment, evidence)._asdict())
