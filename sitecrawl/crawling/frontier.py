"""Every URL that a crawl has met, each once, at the shortest depth that leads to it."""

import math
from collections import Counter
from collections.abc import Callable

from sitecrawl.arguments import Arguments
from sitecrawl.crawling.known import KnownUrls
from sitecrawl.crawling.queues import HostQueues, Overflow, UrlQueue
from sitecrawl.crawling.scope import Scope
from sitecrawl.model import limits, media
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.reasons import SkipCategory, SkipReason, UrlSkipped
from sitecrawl.model.records import (
    LIKELY_JUNK,
    NEVER_JUNK,
    Hint,
    Resumption,
    State,
    UrlRecord,
    Worth,
    end_of,
    redirect_chain,
)
from sitecrawl.model.urls import Url
from sitecrawl.storage.url_table import UrlTable

_LEAD_TO_PAGES = PAGES | {Kind.SITEMAP}


class Frontier:
    """The records of a crawl, by URL, and the order in which they are requested."""

    def __init__(self, scope: Scope, arguments: Arguments, on_shorter: Callable[[UrlRecord], None]) -> None:
        self._scope, self._on_shorter = scope, on_shorter
        self._max_depth = math.inf if arguments.max_depth is None else arguments.max_depth
        self._pages_left = arguments.max_pages or math.inf
        # Twice the ceiling, so that the next request is always waiting when one ends.
        self._known, self._overflow = KnownUrls(_on_load, _must_stay), Overflow()
        self.get, self.store, self.close = self._known.get, self._known.store, self._overflow.close
        self.records, self.reasons = self._known.records, self._known.reasons
        self._queues = HostQueues(2 * arguments.concurrency + 1, self.get, self._overflow)
        self._depths: Counter[int] = Counter()  # of the records that may yet reveal pages
        self._over_limit = UrlQueue(self._overflow)
        self.counts: Counter[State] = Counter()
        self.faults: set[Url] = set()  # of the site's URLs, those that another try might get

    def _first_over_limit(self) -> UrlRecord | None:
        while url := self._over_limit.peek():
            if (record := self.get(url)) and record.reason is SkipReason.MAX_PAGES:
                return record
            self._over_limit.pop()
        return None

    @property
    def hit_page_limit(self) -> bool:
        return self._first_over_limit() is not None

    @property
    def size(self) -> int:
        return self.counts.total()

    @property
    def settled_depth(self) -> float:
        """The depth up to which no shorter way to any URL can still be found."""
        return min(self._depths, default=math.inf)

    def offer(self, new: UrlRecord, skipped: UrlSkipped | None = None, *, exempt: bool = False) -> UrlRecord:
        """Note one way to a URL, and return its record.

        `skipped` bars this way; `exempt` lifts the scope's rules.
        """
        record = self.get(new.url)
        if record is None:
            self.counts[new.state] += 1
            self._place(new, None if exempt else skipped or self.objection(new))
            return new
        if (
            record.kind in (Kind.GUESS, Kind.PROBE)
            and record.state is State.ACTIVE
            and (record.kind is Kind.GUESS or record.status is None)
            and not skipped
            and not self.objection(new)
        ):
            record.kind = new.kind  # if it is missing, that now matters
        if record.sampled and record.pending and not new.sampled and not skipped:  # content links to it too
            record.sampled = False
            self._known.put(record)
        if (
            record.state is State.QUEUED
            and new.original
            and not record.original
            and record.hint not in NEVER_JUNK
        ):
            record.hint = new.hint
            record.original = new.original
            self._known.put(record)

        shorter = new.depth < record.depth and new.kind in PAGES
        if not skipped and _is_a_better_way(record, new) and (exempt or not self.objection(new)):
            record.kind, record.hops, record.nesting = new.kind, new.hops, new.nesting
            record.hint, record.spelling, record.sampled = new.hint, new.spelling, new.sampled
            record.original = new.original
            if shorter or record.state is State.REFUSED:
                record.depth, record.referrer, record.written = new.depth, new.referrer, new.written
            self.requeue(record)
        elif shorter:
            self._shorten(record, new)
        return record

    def objection(self, record: UrlRecord) -> UrlSkipped | None:
        """Return why the scope or a limit bars a way, if one does."""
        if reason := self._scope.refuses(record.address, record.kind):
            return UrlSkipped(reason)
        if record.hops > limits.HOPS:
            return UrlSkipped(SkipReason.REDIRECT_LOOP, f"over {limits.HOPS} redirects in a row")
        if record.nesting > (limits.NESTED_FRAMES if record.kind is Kind.FRAME else limits.NESTED_IMPORTS):
            return UrlSkipped(SkipReason.TRAP, "frames or imports inside one another without end")
        if record.depth > limits.CLICKS:
            return UrlSkipped(SkipReason.TRAP, f"over {limits.CLICKS:,} clicks from the start")
        return (
            UrlSkipped(SkipReason.MAX_DEPTH)
            if record.depth > self._max_depth and record.kind is Kind.LINK
            else None
        )

    def _place(self, record: UrlRecord, skipped: UrlSkipped | None) -> None:
        if skipped:
            self.leave_out(record, skipped, State.REFUSED)
        else:
            self.requeue(record)

    def _shorten(self, record: UrlRecord, way: UrlRecord) -> None:
        record.depth, record.referrer, record.written = way.depth, way.referrer, way.written
        self._known.put(record)
        # A page is done at too great a depth only if a run was stopped while it waited for a slow one.
        beyond = record.state is State.DONE and record.kind is Kind.LINK and self._max_depth < math.inf
        if record.state is State.QUEUED or beyond:
            self.requeue(record)
        elif record.awaited is not None:
            self._await(record)
        elif record.redirect:
            self.offer(hop(record, record.redirect))
        else:
            self._on_shorter(record)

    def requeue(self, record: UrlRecord, kind: Kind | None = None) -> None:
        record.kind = kind or record.kind
        record.reason, record.detail, record.redirect, record.status = None, "", None, None
        self.mark(record, State.QUEUED)
        self._await(record)
        self._queues.push(record)

    def use(self, table: UrlTable, resumed: Resumption | None) -> None:
        """Keep the records in a table, and go on from those that it has if a pass is resumed."""
        self._known.use(table, has_records=resumed is not None)
        if not resumed:
            return
        self.counts.update(resumed.counts)
        self._pages_left -= resumed.pages
        asked_again = set()
        for url in resumed.again:  # these were ahead of the rest
            if (again := self.get(url)) and again.state is not State.QUEUED:
                again.change = None
                self.requeue(again)
                asked_again.add(url)
        for record in resumed.queued:
            if record.url not in asked_again:
                _on_load(record)
                if record.awaited is not None:
                    self._depths[record.awaited] += 1
                self._queues.push(record)

    def take(self, deepest: float, is_diverted: Callable[[UrlRecord], bool]) -> UrlRecord | None:
        """Return the next record to request, no deeper than `deepest`, if its host has room.

        `is_diverted` may give a link another fate, or another place in the queue, when its turn has come.
        """
        while record := self._queues.pop(deepest):
            if record.kind is Kind.LINK and not record.counted and is_diverted(record):
                self._queues.count_back(record)
                continue

            if _costs_a_page(record) and not record.counted:
                if self._pages_left <= 0:
                    self._queues.count_back(record)
                    self.leave_out(record, UrlSkipped(SkipReason.MAX_PAGES), State.REFUSED)
                    self._over_limit.push(record.url)
                    continue
                self._pages_left -= 1
                record.counted = True

            self.mark(record, State.ACTIVE)
            return record
        return None

    def claim(self, record: UrlRecord) -> bool:
        """Take a record out of turn. Return whether it was queued."""
        if queued := record.state is State.QUEUED:
            self._queues.count_out(record)
            self.mark(record, State.ACTIVE)
        return queued

    def respell(self, record: UrlRecord, spelling: str | None) -> None:
        record.spelling = spelling

    def mark_read(self, record: UrlRecord, charset: str | None, change: str | None) -> None:
        record.charset, record.change = charset, change

    def set_worth(self, record: UrlRecord, worth: Worth) -> None:
        record.worth = worth
        self._known.put(record, changed=record.state is not State.ACTIVE)

    def mark_redirect(self, record: UrlRecord, url: Url, fragment: str) -> None:
        record.redirect, record.fragment = url, fragment
        self.mark(record, State.REDIRECT)

    def mark_same(self, record: UrlRecord, original: Url, evidence: str) -> None:
        record.original = original
        record.reason = None
        record.detail = evidence
        record.change = None
        self.mark(record, State.SAME)
        self.stop_waiting_for(record)

    def mark_done(self, record: UrlRecord) -> None:
        if record.state is State.ACTIVE:
            self.mark(record, State.DONE)

    def end_request(self, record: UrlRecord) -> None:
        """Give a request's place to the next, now that its response has been judged."""
        self._queues.count_back(record)

    def refund(self, record: UrlRecord) -> None:
        """Give the place under `max_pages` of a URL that was not requested, or is no page, to another."""
        if record.counted:
            record.counted = False
            self._pages_left += 1
            if waiting := self._first_over_limit():
                self.requeue(waiting)

    def leave_out(self, record: UrlRecord, skipped: UrlSkipped, state: State = State.FAILED) -> None:
        record.reason, record.detail, record.redirect, record.change = (
            skipped.reason,
            skipped.detail,
            None,
            None,
        )
        if record.kind is Kind.GUESS and state is State.FAILED:  # it was there before, so it is missed
            record.kind = Kind.ASSET
        record.status = skipped.status or record.status
        self.mark(record, state)
        self.stop_waiting_for(record)

    def mark(self, record: UrlRecord, state: State) -> None:
        self.counts[record.state] -= 1
        self.counts[state] += 1
        record.state = state
        if state is State.FAILED and record.category is SkipCategory.FAULT and record.kind is not Kind.PROBE:
            self.faults.add(record.url)
        elif self.faults:
            self.faults.discard(record.url)
        self._known.put(record, changed=state is not State.ACTIVE)  # after a kill, that is the same as queued

    def chain(self, url: Url) -> list[UrlRecord]:
        return redirect_chain(url, self.get)

    def end_of(self, record: UrlRecord) -> UrlRecord:
        return end_of(record, self.get)

    def _await(self, record: UrlRecord) -> None:
        self.stop_waiting_for(record)
        if _may_reveal(record):
            record.awaited = record.depth
            self._depths[record.depth] += 1

    def stop_waiting_for(self, record: UrlRecord) -> None:
        """Stop waiting for a URL before depths below it count as settled."""
        if (depth := record.awaited) is not None:
            record.awaited = None
            self._depths[depth] -= 1
            if not self._depths[depth]:
                del self._depths[depth]


def _may_reveal(record: UrlRecord) -> bool:
    return record.kind in _LEAD_TO_PAGES and record.hint not in LIKELY_JUNK  # nothing waits for likely junk


def _on_load(record: UrlRecord) -> None:
    record.awaited = record.depth if record.state is State.QUEUED and _may_reveal(record) else None


def _must_stay(record: UrlRecord) -> bool:
    """Return whether a record holds something that loading it again would not restore."""
    awaits = record.state is State.QUEUED and _may_reveal(record)
    return record.state is State.ACTIVE or record.awaited != (record.depth if awaits else None)


def _costs_a_page(record: UrlRecord) -> bool:
    return record.kind is Kind.LINK and not record.hops and not media.is_download(record.url)


def _is_a_better_way(record: UrlRecord, new: UrlRecord) -> bool:
    """Return whether the new way may get a URL fetched where the old one did not, or might not."""
    if record.kind is Kind.PROBE and new.kind is not Kind.PROBE:  # another host's redirect led there first
        return record.state is not State.ACTIVE
    if record.state in (State.QUEUED, State.SAME) and new.hint in NEVER_JUNK:
        return True
    if record.state is State.QUEUED and record.kind is Kind.GUESS:
        return new.kind is not Kind.GUESS
    if record.state is State.QUEUED or record.reason is SkipReason.MAX_PAGES:
        return _costs_a_page(record) and not _costs_a_page(new)
    return record.state is State.REFUSED


def hop(record: UrlRecord, url: Url) -> UrlRecord:
    """Return the way to `url` through a redirect of `record`. It takes no click."""
    way = UrlRecord(
        url, record.kind, record.depth, record.referrer, record.written, record.hops + 1, record.nesting
    )
    way.sampled = record.sampled
    if record.hint in NEVER_JUNK or record.hint == Hint.GAP:
        way.hint = record.hint
    return way
