"""Replacing a session that only the addresses hold, once it has expired.

A site that passes a session on in its links answers a dead one with a notice, an error or a redirect. None of
those passes it on, but nor does a page without links. So such an answer waits until a page that did pass the
session on has been asked whether it still does.
"""

from collections import Counter
from collections.abc import Callable, Generator
from functools import partial
from typing import NamedTuple

from sitecrawl.crawling.controls import Controls
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.scope import Scope
from sitecrawl.crawling.session_watch import SessionWatch
from sitecrawl.evidence.session_values import IgnoredValue
from sitecrawl.evidence.sessions import Place
from sitecrawl.model import limits
from sitecrawl.model.kinds import SPECULATIVE, Kind
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import UrlRecord
from sitecrawl.model.urls import Url

_MOST_RENEWALS = 5  # for one URL
# Yields each URL to visit, gets the addresses in its answer, and returns whether the session has expired.
_Check = Generator[Url, list[Url], bool]


class _Held(NamedTuple):
    fetched: FetchedDocument
    sent: IgnoredValue
    go_on: Callable[[], None]


class ExpiryWatch:
    """Holds back the answers that an expired session may have caused, and asks for them again if it has."""

    def __init__(
        self,
        scope: Scope,
        frontier: Frontier,
        controls: Controls,
        sessions: SessionWatch,
        leave_out: Callable[[FetchedDocument, UrlSkipped], None],
    ) -> None:
        self._scope, self._frontier, self._controls, self._leave_out = scope, frontier, controls, leave_out
        self._sent_with, self._values = sessions.sent_with, sessions.values
        # A page that has passed a session on. None says that the site's pages don't.
        self._witnesses: dict[Place, IgnoredValue | None] = {}
        self._expired: set[str] = set()
        self._renewals = Counter[Url]()
        self._checking: list[_Held] = []  # the answers that came before the check which is under way
        self._waiting: list[_Held] = []

    def spelling(self, record: UrlRecord) -> str | None:
        """Return how to request a URL, whose session may have been replaced since it was queued."""
        sent = self._sent_with(record) if self._expired else None
        return self._values.with_latest(sent) if sent and sent.value in self._expired else record.spelling

    def holds_back(self, fetched: FetchedDocument, go_on: Callable[[], None]) -> bool:
        record, sent = fetched.record, self._sent_with(fetched.record)
        may_be_a_refusal = fetched.page or fetched.onward or 400 <= (record.status or 0) < 500
        if not sent or record.kind in SPECULATIVE or not may_be_a_refusal:
            return False
        if _has(fetched.addresses, sent.value):
            if not fetched.onward:
                self._witnesses[sent.place] = sent
            return False
        renews_itself = fetched.onward and self._scope.clean(fetched.onward.url) == record.url
        if renews_itself or self._witnesses.get(sent.place, sent) is None:
            return False
        self._waiting.append(_Held(fetched, sent, go_on))
        self._begin_check()
        return True

    def _begin_check(self) -> None:
        if self._waiting and not self._checking:
            first = self._waiting[0]
            self._checking = [one for one in self._waiting if one.sent.value == first.sent.value]
            self._waiting = [one for one in self._waiting if one.sent.value != first.sent.value]
            self._continue(self._check(first.fetched.record, first.sent), None)

    def _continue(self, check: _Check, answer: FetchedDocument | None) -> None:
        try:
            url = check.send(answer.addresses) if answer else next(check)
        except StopIteration as end:
            for held in self._checking:
                self._ask_again(held) if end.value else held.go_on()
            self._checking = []
            self._begin_check()
        else:
            self._controls.visit_again(UrlRecord(url, Kind.LINK, 0), partial(self._continue, check))

    def _check(self, record: UrlRecord, sent: IgnoredValue) -> _Check:
        place, value = sent.place, sent.value
        if value in self._expired or self._witnesses.get(place, sent) is None:
            return value in self._expired
        if (witness := self._witnesses.get(place)) and _has((yield witness.with_value(value)), value):
            return False
        fresh: list[IgnoredValue] = []
        for entrance in self._entrances(record):
            if fresh := self._values.commonest(place, (yield entrance)):
                break
        if not witness:  # as after a resume
            witness = next((one for one in fresh if self._scope.clean(one.url) == entrance), None)
            witness = witness or next(iter(fresh), None)
            is_alive = witness is not None and _has((yield witness.with_value(value)), value)
            passes_on = is_alive or (witness is not None and _has((yield witness.url), witness.value))
            self._witnesses.setdefault(place, witness if passes_on else None)
            if is_alive or not passes_on:
                return False
        if fresh:
            self._values.note(place, fresh[0].value)
            self._expired.add(value)
        return True

    def _entrances(self, record: UrlRecord) -> list[Url]:
        """Return the two pages between which the session began, on the way to a URL."""
        for _ in range(limits.CLICKS):
            referrer = self._frontier.get(record.referrer) if record.referrer else None
            if not referrer or not self._sent_with(referrer):
                break
            record = referrer
        return [referrer.url, record.url] if referrer else [record.url]

    def _ask_again(self, held: _Held) -> None:
        record = held.fetched.record
        self._renewals[record.url] += 1
        if self._renewals[record.url] > _MOST_RENEWALS:
            self._leave_out(held.fetched, UrlSkipped(SkipReason.NO_CONTENT, "its session expired each time"))
        else:
            held.fetched.discard()
            self._frontier.requeue(record)


def _has(addresses: list[Url], value: str) -> bool:
    return any(value in url for url in addresses)
