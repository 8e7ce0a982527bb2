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
_OFFLINE = Verdict(verdicts.UNVERIFIED, None, None, "it was not requested, as the check is offline")
_NO_EVIDENCE = PageEvidence()

# Hosts. If this many cannot be reached, and no other answers, the fault may be this machine's.
_TOO_MANY_FOR_CHANCE = 3

# Pages in a row that a link is followed through, where each forwards to the next.
_MOST_FORWARDS = 5


class LinkChecker:
    """Holds each listed link until its URL has been requested, and then judges it."""

    def __init__(self, crawl: Crawl, cache: VerdictCache | None) -> None:
        self._crawl = crawl
        self._cache = cache
        self._offline = crawl.config.arguments.offline
        self._accept = crawl.config.arguments.accept or ()
        self._crawling = True

        self._later: list[LinkOccurrence] = []  # the site's own links, until the crawl is over
        self._waiting: defaultdict[Url, list[LinkOccurrence]] = defaultdict(list)  # by what they wait for
        self._need_anchors: set[Url] = set()
        self._asked_again: set[Url] = set()

        self._verdicts: dict[str, Verdict] = {}  # by address
        self._evidence: dict[Url, PageEvidence] = {}
        self._made_up: dict[str, Url] = {}  # by host
        self._by_lower_case: dict[str, Url | None] = {}  # None where several pages differ only in case

        self.network_is_down = False
        self.from_cache = 0

    def add(self, occurrence: LinkOccurrence) -> Iterator[Judged]:
        """Take a link, and yield it at once if it can be judged already."""
        address = occurrence.address
        if address not in self._verdicts and not occurrence.internal:
            cached = self._cache.fine(address, self._accept) if self._cache else None
            if cached:
                self._verdicts[address] = cached
                self.from_cache += 1
            elif self._offline:
                self._verdicts[address] = _OFFLINE
        return self._judge_or_hold(occurrence)

    def needs_body(self, record: UrlRecord) -> bool:
        return record.url in self._need_anchors

    def look(self, fetched: FetchedDocument) -> None:
        """Keep what an answer shows, for the links that lead to it."""
        response = fetched.response
        document = fetched.document
        page = document if document and document.media_type in media.PAGES else None

        may_be_a_challenge = page and fetched.record.kind is Kind.PROBE and stand_ins.may_be_a_challenge(page)
        if may_be_a_challenge or (response and stand_ins.bot_filter_name(response.headers, page)):
            evidence = PageEvidence(doubt=verdicts.CHALLENGE)
        elif page:
            evidence = verdicts.evidence_of(page)
        else:
            evidence = PageEvidence(unread=fetched.media_type in media.PAGES and bool(response))
        self._evidence[fetched.record.url] = evidence

    def end_crawl(self) -> Iterator[Judged]:
        """Queue the requests for the site's own URLs, and yield the links that need none."""
        self._crawling = False
        occurrences = self._later
        self._later = []

        for record in self._crawl.frontier.records():
            if record.state is State.DONE and self._crawl.scope.is_site(record.url):
                key = _with_lower_case_path(record.url)
                self._by_lower_case[key] = None if key in self._by_lower_case else record.url

        # Those with anchors first: a page that a redirect leads to is then less often needed twice.
        occurrences.sort(key=lambda occurrence: verdicts.anchor(occurrence.fragment) is None)
        for occurrence in occurrences:
            yield from self._judge_or_hold(occurrence)

    def answered(self, record: UrlRecord) -> Iterator[Judged]:
        """Yield the links that waited for a URL, and need nothing more."""
        for occurrence in self._waiting.pop(record.url, ()):
            yield from self._judge_or_hold(occurrence)

    def _judge_or_hold(self, occurrence: LinkOccurrence) -> Iterator[Judged]:
        if occurrence.address not in self._verdicts:
            if occurrence.internal and self._crawling and not self._is_plainly_there(occurrence.url):
                self._later.append(occurrence)
                return
            if awaited := self._ask(occurrence):
                self._waiting[awaited].append(occurrence)
                return
        yield occurrence, self._verdict(occurrence)

    def _is_plainly_there(self, url: Url) -> bool:
        """Return whether a URL has answered, and links to it can be judged with no further request."""
        record = self._crawl.frontier.get(url)
        evidence = self._evidence.get(url)
        if not record or record.state is not State.DONE or not evidence:
            return False
        return not (evidence.unread or evidence.forward or evidence.not_found)

    def _follow(self, occurrence: LinkOccurrence) -> tuple[list[UrlRecord], str]:
        """Return the records that a link redirects and forwards through, and the fragment at their end."""
        url = occurrence.url
        fragment = occurrence.fragment
        chain: list[UrlRecord] = []
        for _ in range(_MOST_FORWARDS):
            redirects = self._crawl.frontier.chain(url)
            if not redirects:
                # A URL that the frontier has not met counts as refused, so that `_ask` queues it.
                redirects = [UrlRecord(url, Kind.PROBE, 0, state=State.REFUSED)]
            if redirects[-1] in chain:
                break
            chain += redirects

            forward = self._evidence.get(chain[-1].url, _NO_EVIDENCE).forward
            if not forward:
                break
            onward, added_fragment = forward
            url = self._crawl.scope.clean(onward)
            fragment = added_fragment or fragment
        return chain, fragment

    def _ask(self, occurrence: LinkOccurrence) -> Url | None:
        """Request what is needed to judge a link, and return the URL to wait for, if there is one."""
        chain, fragment = self._follow(occurrence)
        end = chain[-1]
        may_ask = not self._offline or self._crawl.scope.is_site(end.url)
        if end.state is State.REFUSED and end.reason not in _NOT_ASKED and may_ask:
            end = self._crawl.enqueue(end.url, Kind.PROBE, occurrence.depth)

        evidence = self._evidence.get(end.url, _NO_EVIDENCE)
        if verdicts.anchor(fragment):
            self._need_anchors.add(end.url)
            if evidence.unread and end.state is State.DONE and end.url not in self._asked_again:
                self._asked_again.add(end.url)
                self._crawl.frontier.requeue(end, Kind.PROBE)

        # Links to a host that was not reached wait until it is known whose fault that is.
        if end.pending or end.reason in _UNREACHED:
            return end.url
        if end.state is not State.DONE:
            return None

        suspect = verdicts.suspected_soft_404(chain, evidence)
        return self._ask_for_made_up(suspect, occurrence.depth) if suspect else None

    def _ask_for_made_up(self, suspect: Url, depth: int) -> Url | None:
        """Request a made-up address, once for each host. Return the URL to wait for, if there is one."""
        made_up = self._made_up.setdefault(urls.host(suspect), stand_ins.made_up_like(suspect))
        record = self._crawl.enqueue(made_up, Kind.PROBE, depth)
        end = self._crawl.frontier.chain(record.url)[-1]
        return end.url if end.pending else None

    def _verdict(self, occurrence: LinkOccurrence) -> Verdict:
        if known := self._verdicts.get(occurrence.address):
            return known

        chain, fragment = self._follow(occurrence)
        end = chain[-1]
        evidence = self._evidence.get(end.url, _NO_EVIDENCE)
        verdict = verdicts.judge(chain, fragment, evidence, self._accept)

        suspect = verdicts.suspected_soft_404(chain, evidence) if end.state is State.DONE else None
        if suspect:
            made_up = self._made_up.get(urls.host(suspect))
            control = self._crawl.frontier.chain(made_up) if made_up else []
            control_evidence = self._evidence.get(control[-1].url) if control else None
            verdict = verdicts.judge_soft_404(verdict, chain, evidence, control, control_evidence)
        elif verdict.verdict == verdicts.BROKEN:
            in_other_case = self._by_lower_case.get(_with_lower_case_path(occurrence.url))
            if in_other_case and in_other_case != occurrence.url:
                verdict = verdict._replace(suggestion=in_other_case + occurrence.fragment)

        if self._cache and not end.pending and end.state not in (State.REFUSED, State.SAME):
            self._cache.note(occurrence.address, verdict, remember_fine=not occurrence.internal)
        self._verdicts[occurrence.address] = verdict
        return verdict

    def finish(self, site_has_a_name: bool) -> Iterator[Judged]:
        """Yield the links that are left.

        `site_has_a_name` says that a name server resolved the site's host.
        """
        outside = [record for record in self._crawl.frontier.records() if self._was_tried_outside(record)]
        self.network_is_down = _network_seems_down(outside, site_has_a_name)
        if self.network_is_down:
            offline = UrlSkipped(SkipReason.OFFLINE, "this machine's network seems to be down")
            for record in outside:
                self._crawl.frontier.leave_out(record, offline)

        while self._waiting:
            _, occurrences = self._waiting.popitem()
            self._later += occurrences
        return ((occurrence, self._verdict(occurrence)) for occurrence in self._later)

    def _was_tried_outside(self, record: UrlRecord) -> bool:
        """Return whether a record's fate says something of the network beyond the site."""
        if record.kind is not Kind.PROBE or record.state is State.REFUSED or record.pending:
            return False
        can_exist = not urls.hostname(record.url).endswith(".invalid")
        return can_exist and not self._crawl.scope.is_site(record.url)


def _network_seems_down(outside: list[UrlRecord], site_has_a_name: bool) -> bool:
    reasons = {record.reason for record in outside}
    hosts = {urls.hostname(record.url) for record in outside}
    if not reasons <= _UNREACHED or len(hosts) < _TOO_MANY_FOR_CHANCE:
        return False

    # If the site's own name was resolved, names that are unknown are no sign of a fault here.
    return SkipReason.OFFLINE in reasons or not site_has_a_name


def _with_lower_case_path(url: str) -> str:
    address, mark, query = url.partition("?")
    return address.lower() + mark + query
