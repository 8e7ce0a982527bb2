"""Replacing a session that only the addresses hold, once it has expired.

A site that passes a session on in its links answers a dead one with a notice, an error or a redirect. None of
those passes it on, but nor does a page without links. So such an answer waits until a page that did pass the
session on, its witness, has been asked whether it still does.
"""

import asyncio
from collections import Counter

from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.probes import Prober
from sitecrawl.crawling.scope import Scope
from sitecrawl.crawling.session_watch import SessionWatch
from sitecrawl.evidence import sessions
from sitecrawl.model import limits
from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import UrlRecord
from sitecrawl.model.url_values import UrlValue
from sitecrawl.model.urls import Url

# New sessions for one URL. If it outlives none of them, asking for it may be what ends a session.
_MOST_RENEWALS = 5


class ExpiryWatch:
    """Finds whether an expired session has caused an answer, and fetches a new one if so."""

    def __init__(self, scope: Scope, frontier: Frontier, prober: Prober, watch: SessionWatch) -> None:
        self._scope = scope
        self._frontier = frontier
        self._prober = prober
        self._sessions = watch
        self._witnesses: dict[str, UrlValue] = {}  # by the session's place in an address
        self._never_passed_on: set[str] = set()  # places for which no witness could be found
        self._expired: set[str] = set()  # sessions that have been replaced
        self._renewals = Counter[Url]()
        self._checking = asyncio.Lock()
        self._checks_begun = 0
        self._alive_at_check: dict[str, int] = {}  # by session: the last check that it passed

    def spelling(self, record: UrlRecord) -> str | None:
        """Return how to request a URL, whose session may have been replaced since it was queued."""
        sent = self._sessions.sent_with(record) if self._expired else None
        if sent and sent.text in self._expired:
            return sent.replaced(self._sessions.latest[sent.place])
        return record.spelling

    async def has_expired(self, fetched: FetchedDocument) -> bool:
        """Return whether a URL must be requested again, with a new session. Raise if that never helps."""
        record = fetched.record
        sent = self._sessions.sent_with(record)
        if not sent or not self._may_be_a_refusal(fetched, sent):
            return False
        if _passes_on(fetched, sent.text):
            if not fetched.onward:
                self._witnesses[sent.place] = sent
                self._never_passed_on.discard(sent.place)
            return False

        checks_before_answer = self._checks_begun
        async with self._checking:
            if await self._is_alive(record, sent, checks_before_answer):
                return False

        self._renewals[record.url] += 1
        if self._renewals[record.url] > _MOST_RENEWALS:
            raise UrlSkipped(SkipReason.NO_CONTENT, "its session expired each time")
        return True

    def _may_be_a_refusal(self, fetched: FetchedDocument, sent: UrlValue) -> bool:
        record = fetched.record
        if record.kind is Kind.GUESS:
            return False
        if fetched.onward:  # a redirect to the same address brings a new session by itself
            return self._scope.clean(sessions.without_place(fetched.onward.url, sent.place)) != record.url
        return fetched.page is not None or 400 <= (record.status or 0) < 500

    async def _is_alive(self, record: UrlRecord, sent: UrlValue, checks_before_answer: int) -> bool:
        """One check does for all the answers that came before it began."""
        if sent.text in self._expired:
            return False
        is_checked = self._alive_at_check.get(sent.text, 0) > checks_before_answer
        if is_checked or sent.place in self._never_passed_on:
            return True

        self._checks_begun += 1
        is_alive = await self._check(record, sent)
        if is_alive:
            self._alive_at_check[sent.text] = self._checks_begun
        return is_alive

    async def _check(self, record: UrlRecord, sent: UrlValue) -> bool:
        """Return whether a session is alive, as far as can be told. If it is not, replace it."""
        witness = self._witnesses.get(sent.place)
        if witness and await self._takes(witness, sent.text):
            return True

        fresh = await self._new_session(record, sent.place)
        if not witness:  # as after a resume, so a page of the new session must stand in
            if fresh and await self._takes(fresh, sent.text):
                self._witnesses[sent.place] = fresh
                return True
            if not fresh or not await self._takes(fresh, fresh.text):
                self._never_passed_on.add(sent.place)
                return True
            self._witnesses[sent.place] = fresh

        if fresh:
            self._sessions.add_session(fresh)
            self._expired.add(sent.text)
        return False

    async def _takes(self, witness: UrlValue, session: str) -> bool:
        """Request a witness with a session, and return whether its answer passes that on."""
        answer = await self._prober.probe(witness.replaced(session))
        return _passes_on(answer, session)

    async def _new_session(self, record: UrlRecord, place: str) -> UrlValue | None:
        """Visit the page where the session began. Return a link with a new one, to that page if possible."""
        for entrance in self._entrances(record):
            answer = await self._prober.probe(entrance)
            links = [url for url in answer.addresses if self._scope.is_site(url)]
            links.sort(key=lambda url: sessions.without_place(url, place) != entrance)
            session = sessions.commonest_value(place, links, but=self._sessions.lasting)
            if session and not self._scope.refuses(session.url, Kind.LINK):
                return session
        return None

    def _entrances(self, record: UrlRecord) -> list[Url]:
        """Return the two pages between which the session began, on the way to a URL."""
        for _ in range(limits.CLICKS):
            referrer = self._frontier.get(record.referrer) if record.referrer else None
            if not referrer:
                break
            if not self._sessions.sent_with(referrer):
                return [referrer.url, record.url]
            record = referrer
        return [record.url]


def _passes_on(answer: FetchedDocument, session: str) -> bool:
    return any(session in url for url in answer.addresses)
