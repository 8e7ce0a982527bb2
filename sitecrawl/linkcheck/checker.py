"""Getting a verdict for each listed link, with one request per URL.

Other hosts are asked while the crawl goes on. One of the site's own URLs is asked for only once the crawl is
over, if that has not answered for it.
"""

from collections import defaultdict
from collections.abc import Iterator

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.evidence import stand_ins
from sitecrawl.linkcheck import verdicts
from sitecrawl.linkcheck.cache import VerdictCache
from sitecrawl.linkcheck.occurrences import LinkOccurrence
from sitecrawl.linkcheck.verdicts import PageEvidence, Verdict
from sitecrawl.model import media, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import State, UrlRecord
from sitecrawl.model.urls import Url

Judged = tuple[LinkOccurrence, Verdict]
_UNREACHED = {SkipReason.NO_HOST, SkipReason.OFFLINE}
_NOT_ASKED = {SkipReason.LOGOUT, SkipReason.ACTION, SkipReason.JUNK}
_TOO_MANY_FOR_CHANCE = 3  # hosts that cannot be reached, while no other answers
_MOST_FORWARDS = 5
_OFFLINE = Verdict(verdicts.UNVERIFIED, None, None, "it was not requested, as the check is offline")


class LinkChecker:
    """Holds each listed link until its URL has been requested, and then judges it."""

    def __init__(self, crawl: Crawl, cache: VerdictCache | None) -> None:
        self._crawl, self._cache, self._arguments = crawl, cache, crawl.config.arguments
        self._later: list[LinkOccurrence] = []  # until the crawl is over
        self._waiting: defaultdict[Url, list[LinkOccurrence]] = defaultdict(list)  # by what they wait for
        self._verdicts: dict[str, Verdict] = {}  # by address
        self._need_anchors: set[Url] = set()
        self._asked_again: set[Url] = set()
        self._evidence: dict[Url, PageEvidence] = {}
        self._made_up: dict[str, Url] = {}  # by host
        self._by_lower_case: dict[str, Url | None] = {}
        self._crawling = True
        self.network_is_down = False
        self.from_cache = 0

    def add(self, occurrence: LinkOccurrence) -> Iterator[Judged]:
        address = occurrence.address
        if address not in self._verdicts and not occurrence.internal:
            if self._cache and (cached := self._cache.fine(address, self._arguments.accept or ())):
                self._verdicts[address] = cached
                self.from_cache += 1
            elif self._arguments.offline:
                self._verdicts[address] = _OFFLINE
        return self._route(occurrence)

    def needs_body(self, record: UrlRecord) -> bool:
        return record.url in self._need_anchors

    def look(self, fetched: FetchedDocument) -> None:
        document, response = fetched.document, fetched.response
        page = document if document and document.media_type in media.PAGES else None
        is_doubtful = page and fetched.record.kind is Kind.PROBE and stand_ins.may_be_a_challenge(page)
        if is_doubtful or (response and stand_ins.bot_filter_name(response.headers, page)):
            evidence = PageEvidence(doubt=verdicts.CHALLENGE)
        elif page:
            evidence = verdicts.evidence_of(page)
        else:
            evidence = PageEvidence(unread=fetched.media_type in media.PAGES and bool(response))
        self._evidence[fetched.record.url] = evidence

    def end_crawl(self) -> Iterator[Judged]:
        """Queue the requests for the site's own URLs, and yield the links that need none."""
        occurrences, self._later, self._crawling = self._later, [], False
        for record in self._crawl.frontier.records():
            if record.state is State.DONE and self._crawl.scope.is_site(record.url):
                key = _with_lower_case_path(record.url)
                self._by_lower_case[key] = None if key in self._by_lower_case else record.url
        # Those with anchors first: a page that a redirect leads to is then less often needed twice.
        occurrences.sort(key=lambda occurrence: verdicts.anchor(occurrence.fragment) is None)
        for occurrence in occurrences:
            yield from self._route(occurrence)

    def answered(self, record: UrlRecord) -> Iterator[Judged]:
        for occurrence in self._waiting.pop(record.url, ()):
            yield from self._route(occurrence)

    def _route(self, occurrence: LinkOccurrence) -> Iterator[Judged]:
        if occurrence.address not in self._verdicts:
            if occurrence.internal and self._crawling and not self._is_plainly_there(occurrence.url):
                self._later.append(occurrence)
                return
            if awaited := self._ask(occurrence):
                self._waiting[awaited].append(occurrence)
                return
        yield occurrence, self._verdict(occurrence)

    def _is_plainly_there(self, url: Url) -> bool:
        record, evidence = self._crawl.frontier.get(url), self._evidence.get(url)
        is_read = record and record.state is State.DONE and evidence and not evidence.unread
        return bool(is_read and evidence and not evidence.forward and not evidence.not_found)

    def _way(self, url: Url, fragment: str) -> tuple[list[UrlRecord], str]:
        """Return the records that a URL redirects and forwards through, and the fragment at their end."""
        way: list[UrlRecord] = []
        for _ in range(_MOST_FORWARDS):
            chain = self._crawl.frontier.chain(url) or [UrlRecord(url, Kind.PROBE, 0, state=State.REFUSED)]
            if chain[-1] in way:
                break
            way += chain
            if not (forward := self._evidence.get(chain[-1].url, PageEvidence()).forward):
                break
            url, fragment = self._crawl.scope.clean(forward[0]), forward[1] or fragment
        return way, fragment

    def _ask(self, occurrence: LinkOccurrence) -> Url | None:
        """Request what is needed to judge a link, and return the URL to wait for, if there is one."""
        crawl, (way, fragment) = self._crawl, self._way(occurrence.url, occurrence.fragment)
        end = way[-1]
        may_ask = not self._arguments.offline or crawl.scope.is_site(end.url)
        if end.state is State.REFUSED and end.reason not in _NOT_ASKED and may_ask:
            end = crawl.enqueue(end.url, Kind.PROBE, occurrence.depth)
        evidence = self._evidence.get(end.url, PageEvidence())
        if verdicts.anchor(fragment):
            self._need_anchors.add(end.url)
            if evidence.unread and end.state is State.DONE and end.url not in self._asked_again:
                self._asked_again.add(end.url)
                crawl.frontier.requeue(end, Kind.PROBE)
        if end.pending or end.reason in _UNREACHED:  # the latter wait until it is known whose fault that is
            return end.url
        if end.state is State.DONE and (doubted := verdicts.suspected_soft_404(way, evidence)):
            made_up = self._made_up.setdefault(urls.host(doubted), stand_ins.made_up_like(doubted))
            answer = crawl.frontier.chain(crawl.enqueue(made_up, Kind.PROBE, occurrence.depth).url)[-1]
            return answer.url if answer.pending else None
        return None

    def _verdict(self, occurrence: LinkOccurrence) -> Verdict:
        if known := self._verdicts.get(occurrence.address):
            return known
        way, fragment = self._way(occurrence.url, occurrence.fragment)
        evidence = self._evidence.get(way[-1].url, PageEvidence())
        verdict = verdicts.judge(way, fragment, evidence, self._arguments.accept or ())
        if way[-1].state is State.DONE and (doubted := verdicts.suspected_soft_404(way, evidence)):
            control = self._crawl.frontier.chain(self._made_up.get(urls.host(doubted), Url("")))
            shown = self._evidence.get(control[-1].url) if control else None
            verdict = verdicts.judge_soft_404(verdict, way, evidence, control, shown)
        elif verdict.verdict == verdicts.BROKEN:
            alike = self._by_lower_case.get(_with_lower_case_path(occurrence.url))
            if alike and alike != occurrence.url:
                verdict = verdict._replace(suggestion=alike + occurrence.fragment)
        if self._cache and not way[-1].pending and way[-1].state not in (State.REFUSED, State.SAME):
            self._cache.note(occurrence.address, verdict, remember_fine=not occurrence.internal)
        self._verdicts[occurrence.address] = verdict
        return verdict

    def finish(self, site_has_a_name: bool) -> Iterator[Judged]:
        """Yield the links that are left.

        `site_has_a_name` says that a name server resolved the site's host.
        """
        crawl = self._crawl
        others = [
            record
            for record in crawl.frontier.records()
            if record.kind is Kind.PROBE
            and record.state is not State.REFUSED
            and not (record.pending or crawl.scope.is_site(record.url))
            and not urls.hostname(record.url).endswith(".invalid")  # those never exist
        ]
        reasons = {record.reason for record in others}
        self.network_is_down = (
            reasons <= _UNREACHED
            and len({urls.hostname(record.url) for record in others}) >= _TOO_MANY_FOR_CHANCE
            and (SkipReason.OFFLINE in reasons or not site_has_a_name)
        )
        for record in others if self.network_is_down else ():
            crawl.frontier.leave_out(
                record, UrlSkipped(SkipReason.OFFLINE, "this machine's network seems to be down")
            )
        while self._waiting:
            self._later += self._waiting.popitem()[1]
        return ((occurrence, self._verdict(occurrence)) for occurrence in self._later)


def _with_lower_case_path(url: str) -> str:
    address, mark, query = url.partition("?")
    return address.lower() + mark + query
