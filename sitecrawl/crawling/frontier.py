"""Every URL that a crawl has met, each once, at the shortest depth that leads to it.

A URL may be reached in many ways. Each is offered as a new `UrlRecord`. The first becomes the URL's record,
and a later one can only improve that: make it shorter, or let in what was refused.
"""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator

from sitecrawl.arguments import Arguments
from sitecrawl.crawling.known import KnownUrls
from sitecrawl.crawling.queues import HostQueues, UrlQueue
from sitecrawl.crawling.scope import Scope
from sitecrawl.model import limits, media
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.reasons import ON_THE_SKIP_LIST, SkipCategory, SkipReason, UrlSkipped
from sitecrawl.model.records import (
    LIKELY_JUNK,
    NEVER_JUNK,
    Hint,
    Resumption,
    Selection,
    State,
    UrlRecord,
    Worth,
    end_of,
    redirect_chain,
)
from sitecrawl.model.scratch import Scratch
from sitecrawl.model.urls import Url
from sitecrawl.storage.url_table import UrlTable

_LEAD_TO_PAGES = PAGES | {Kind.SITEMAP}
# Links that are remembered as the latest found. So many show where a site is growing.
_LATEST_LINKS = 500


class Frontier:
    """The records of a crawl, by URL, and the order in which they are requested."""

    def __init__(self, scope: Scope, arguments: Arguments, on_shorter: Callable[[UrlRecord], None]) -> None:
        """`on_shorter` gets each record that has answered and then turns out to be nearer to the start."""
        self._scope = scope
        self._on_shorter = on_shorter
        self._max_depth = math.inf if arguments.max_depth is None else arguments.max_depth
        self._pages_left = arguments.max_pages or math.inf

        self._known = KnownUrls(_restore_awaited, _must_stay_in_memory)
        self._chunks = Scratch[list[Url]]()  # the middle of each long queue
        # Twice the ceiling, so that the next request is always waiting when one ends.
        self._queues = HostQueues(2 * arguments.concurrency + 1, self._known.get, self._chunks)
        self._past_page_limit = UrlQueue(self._chunks)
        self._awaited_at_depth = Counter[int]()  # records that may yet reveal pages

        self.counts = Counter[State]()
        self.cut_off = 0  # records that a limit has left out
        self.latest_links = deque[Url](maxlen=_LATEST_LINKS)
        self.faults: set[Url] = set()  # of the site's URLs, those that another try might get

    def use(self, table: UrlTable, resumed: Resumption | None) -> None:
        """Keep the records in a table, and go on from those that it has if a pass is resumed."""
        self._known.use(table, has_records=resumed is not None)
        if not resumed:
            return
        self.counts.update(resumed.counts)
        self.cut_off = resumed.cut_off
        self._pages_left -= resumed.pages

        asked_again = set()
        for url in resumed.again:  # these were ahead of the rest
            record = self.get(url)
            if record and record.state is not State.QUEUED:
                record.change = None
                self.requeue(record)
                asked_again.add(url)

        for record in resumed.queued:
            if record.url not in asked_again:
                self._await(record)
                self._queues.push(record)

    def store(self) -> None:
        """Write the records that have changed to the table."""
        self._known.store()

    def close(self) -> None:
        self._chunks.clear()

    # Reading.

    def get(self, url: Url) -> UrlRecord | None:
        return self._known.get(url)

    def plain_links_on_disk(self, urls: Iterable[Url], deepest: int) -> set[Url]:
        """Return some of the URLs about which a plain link at this depth can tell nothing new."""
        return self._known.plain_links_on_disk(urls, deepest)

    def records(self, selection: Selection = Selection.ALL) -> Iterator[UrlRecord]:
        """Yield at least the selected records, in the order in which they were found."""
        return self._known.records(selection)

    def reasons(self) -> set[SkipReason]:
        """Return each reason for which some URL is left out."""
        return self._known.reasons()

    def chain(self, url: Url) -> list[UrlRecord]:
        return redirect_chain(url, self.get)

    def end_of(self, record: UrlRecord) -> UrlRecord:
        return end_of(record, self.get)

    @property
    def waiting(self) -> int:
        """The number of URLs that are still to be requested, or would be but for a limit."""
        return self.counts[State.QUEUED] + self.counts[State.ACTIVE] + self.cut_off

    @property
    def hit_page_limit(self) -> bool:
        return self._first_past_page_limit() is not None

    @property
    def settled_depth(self) -> float:
        """The depth up to which no shorter way to any URL can still be found."""
        return min(self._awaited_at_depth, default=math.inf)

    def objection(self, record: UrlRecord) -> UrlSkipped | None:
        """Return why the scope or a limit bars a way to a URL, if one does."""
        if reason := self._scope.refuses(record.address, record.kind, record.hint):
            return UrlSkipped(reason)
        if record.hops > limits.HOPS:
            return UrlSkipped(SkipReason.REDIRECT_LOOP, f"over {limits.HOPS} redirects in a row")

        deepest_nesting = limits.NESTED_FRAMES if record.kind is Kind.FRAME else limits.NESTED_IMPORTS
        if record.nesting > deepest_nesting:
            return UrlSkipped(SkipReason.TRAP, "frames or imports inside one another without end")
        if record.depth > limits.CLICKS:
            return UrlSkipped(SkipReason.TRAP, f"over {limits.CLICKS:,} clicks from the start")
        if record.depth > self._max_depth and record.kind is Kind.LINK:
            return UrlSkipped(SkipReason.MAX_DEPTH)
        return None

    # Ways to a URL.

    def offer(self, new: UrlRecord, skipped: UrlSkipped | None = None, *, exempt: bool = False) -> UrlRecord:
        """Note one way to a URL, and return its record.

        `skipped` bars this way; `exempt` lifts the scope's rules.
        """
        record = self.get(new.url)
        if record is None:
            self._add(new, None if exempt else skipped or self.objection(new))
            return new

        if not skipped:
            self._learn_from(record, new)

        is_shorter = new.depth < record.depth and new.kind in PAGES
        is_better = not skipped and _is_a_better_way(record, new)
        if is_better and (exempt or not self.objection(new)):
            if is_shorter or record.state is State.REFUSED:
                _take_origin(record, new)
            _take_treatment(record, new)
            self.requeue(record)
        elif is_shorter:
            self._shorten(record, new)
        return record

    def _add(self, record: UrlRecord, skipped: UrlSkipped | None) -> None:
        self.counts[record.state] += 1
        if skipped:
            self.leave_out(record, skipped, State.REFUSED)
            return
        self.requeue(record)
        if record.kind is Kind.LINK:
            self.latest_links.append(record.url)

    def _learn_from(self, record: UrlRecord, new: UrlRecord) -> None:
        """Take what another way says of a URL whose request is not over."""
        is_only_tried = record.kind is Kind.GUESS or (record.kind is Kind.PROBE and record.status is None)
        if record.state is State.ACTIVE and is_only_tried and not self.objection(new):
            record.kind = new.kind  # if it is missing, that now matters

        if record.pending and record.sampled and not new.sampled:  # a content page links to it too
            record.sampled = False
            self._known.put(record)

        is_news_of_original = new.original and not record.original and record.hint not in NEVER_JUNK
        if record.state is State.QUEUED and is_news_of_original:
            record.hint = new.hint
            record.original = new.original
            self._known.put(record)

    def _shorten(self, record: UrlRecord, new: UrlRecord) -> None:
        """Give a record the smaller depth of a new way, and pass that on to what it leads to."""
        _take_origin(record, new)
        self._known.put(record)

        # A page is done at too great a depth only if a run was stopped while it waited for a slow one.
        # `max_depth` may have barred its links, which have left the outbox, so it is requested again.
        has_links_past_limit = (
            record.state is State.DONE and record.kind is Kind.LINK and self._max_depth < math.inf
        )
        if record.state is State.QUEUED or has_links_past_limit:
            self.requeue(record)
        elif record.awaited is not None:  # it is in flight
            self._await(record)
        elif record.redirect:
            self.offer(hop(record, record.redirect))
        else:
            self._on_shorter(record)

    # Requests.

    def requeue(self, record: UrlRecord, kind: Kind | None = None) -> None:
        """Queue a record, and forget any answer that it has had."""
        record.kind = kind or record.kind
        self._set_reason(record, None)
        record.detail = ""
        record.redirect = None
        record.status = None
        self.mark(record, State.QUEUED)
        self._await(record)
        self._queues.push(record)

    def take(self, deepest: float, is_diverted: Callable[[UrlRecord], bool]) -> UrlRecord | None:
        """Return the next record to request, no deeper than `deepest`, if its host has room.

        `is_diverted` may give a link another fate, or another place in the queue, when its turn has come.
        """
        while record := self._queues.pop(deepest):
            is_uncounted_link = record.kind is Kind.LINK and not record.counted
            if is_uncounted_link and (is_diverted(record) or not self._count_as_page(record)):
                self._queues.count_back(record)
                continue
            self.mark(record, State.ACTIVE)
            return record
        return None

    def _count_as_page(self, record: UrlRecord) -> bool:
        """Give a page its place under `max_pages`. If none is left, leave it out and return False."""
        if not _costs_a_page(record):
            return True
        if self._pages_left <= 0:
            self.leave_out(record, UrlSkipped(SkipReason.MAX_PAGES), State.REFUSED)
            self._past_page_limit.push(record.url)
            return False
        self._pages_left -= 1
        record.counted = True
        return True

    def refund(self, record: UrlRecord) -> None:
        """Give the place under `max_pages` of a URL that was not requested, or is no page, to another."""
        if not record.counted:
            return
        record.counted = False
        self._pages_left += 1
        if waiting := self._first_past_page_limit():
            self.requeue(waiting)

    def _first_past_page_limit(self) -> UrlRecord | None:
        while url := self._past_page_limit.peek():
            record = self.get(url)
            if record and record.reason is SkipReason.MAX_PAGES:
                return record
            self._past_page_limit.pop()
        return None

    def claim(self, record: UrlRecord) -> bool:
        """Take a record out of turn. Return whether it was queued."""
        if record.state is not State.QUEUED:
            return False
        self._queues.count_out(record)
        self.mark(record, State.ACTIVE)
        return True

    def end_request(self, record: UrlRecord) -> None:
        """Give a request's place to the next, now that its response has been judged."""
        self._queues.count_back(record)

    # Fates.

    def set_worth(self, record: UrlRecord, worth: Worth) -> None:
        record.worth = worth
        self._known.put(record, changed=record.state is not State.ACTIVE)

    def mark_done(self, record: UrlRecord) -> None:
        if record.state is State.ACTIVE:
            self.mark(record, State.DONE)

    def mark_only_read(self, record: UrlRecord) -> None:
        """Note that a document has given its links, and is of a kind that is not kept."""
        self._set_reason(record, SkipReason.OTHER_KIND)
        record.change = None
        self.mark(record, State.DONE)

    def set_words(self, record: UrlRecord, words: str) -> None:
        record.words = words
        self._known.put(record)

    def apply_skips(self) -> None:
        """Leave out what waits and is skipped now, and take up again what no longer is."""
        for record in self.records(Selection.NOT_DONE):
            is_waiting = record.state is State.QUEUED or record.category is SkipCategory.LIMIT
            was_skipped = record.reason in ON_THE_SKIP_LIST
            reason = self._scope.skipped(record.address) if is_waiting or was_skipped else None
            if is_waiting and reason:
                self.leave_out(record, UrlSkipped(reason), State.REFUSED)
                self.refund(record)
            elif was_skipped and not reason:
                self._take_up(record)

    def _take_up(self, record: UrlRecord) -> None:
        if objection := self.objection(record):
            self.leave_out(record, objection, State.REFUSED)
        else:
            self.requeue(record)

    def mark_redirect(self, record: UrlRecord, url: Url, fragment: str) -> None:
        record.redirect = url
        record.fragment = fragment
        self.mark(record, State.REDIRECT)

    def mark_same(self, record: UrlRecord, original: Url, evidence: str) -> None:
        record.original = original
        self._set_reason(record, None)
        record.detail = evidence
        record.change = None
        self.mark(record, State.SAME)
        self.stop_waiting_for(record)

    def leave_out(self, record: UrlRecord, skipped: UrlSkipped, state: State = State.FAILED) -> None:
        self._set_reason(record, skipped.reason)
        record.detail = skipped.detail
        record.status = skipped.status or record.status
        record.redirect = None
        record.change = None
        if record.kind is Kind.GUESS and state is State.FAILED:  # it was there before, so it is missed
            record.kind = Kind.ASSET
        self.mark(record, state)
        self.stop_waiting_for(record)

    def _set_reason(self, record: UrlRecord, reason: SkipReason | None) -> None:
        if record.category is SkipCategory.LIMIT:
            self.cut_off -= 1
        record.reason = reason
        if record.category is SkipCategory.LIMIT:
            self.cut_off += 1

    def mark(self, record: UrlRecord, state: State) -> None:
        self.counts[record.state] -= 1
        self.counts[state] += 1
        record.state = state

        is_fault = state is State.FAILED and record.category is SkipCategory.FAULT
        if is_fault and record.kind is not Kind.PROBE:
            self.faults.add(record.url)
        elif self.faults:
            self.faults.discard(record.url)
        self._known.put(record, changed=state is not State.ACTIVE)  # after a kill, that is the same as queued

    # Depths.

    def _await(self, record: UrlRecord) -> None:
        """Keep greater depths unsettled until a URL has answered, if it may reveal shorter ways to pages."""
        self.stop_waiting_for(record)
        if _may_reveal_pages(record):
            record.awaited = record.depth
            self._awaited_at_depth[record.depth] += 1

    def stop_waiting_for(self, record: UrlRecord) -> None:
        """Let greater depths settle, as far as this URL has kept them from it."""
        depth = record.awaited
        if depth is None:
            return
        record.awaited = None
        self._awaited_at_depth[depth] -= 1
        if not self._awaited_at_depth[depth]:
            del self._awaited_at_depth[depth]


def hop(record: UrlRecord, url: Url) -> UrlRecord:
    """Return the way to `url` through a redirect of `record`. It takes no click."""
    target = UrlRecord(url, record.kind, record.depth, record.referrer, record.written)
    target.hops = record.hops + 1
    target.nesting = record.nesting
    target.sampled = record.sampled
    target.words = record.words
    if record.hint in NEVER_JUNK or record.hint in (Hint.GAP, Hint.DOWNLOAD, Hint.ARTICLE):
        target.hint = record.hint
    return target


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


def _take_origin(record: UrlRecord, new: UrlRecord) -> None:
    """Copy where a way comes from."""
    record.depth = new.depth
    record.referrer = new.referrer
    record.written = new.written


def _take_treatment(record: UrlRecord, new: UrlRecord) -> None:
    """Copy how a way has its URL requested and judged."""
    record.kind = new.kind
    record.hops = new.hops
    record.nesting = new.nesting
    record.hint = new.hint
    record.spelling = new.spelling
    record.sampled = new.sampled
    record.original = new.original


def _costs_a_page(record: UrlRecord) -> bool:
    """Return whether a request counts against `max_pages`. A redirect's target and a download do not."""
    return record.kind is Kind.LINK and not record.hops and not media.is_download(record.url)


def _may_reveal_pages(record: UrlRecord) -> bool:
    return record.kind in _LEAD_TO_PAGES and record.hint not in LIKELY_JUNK  # nothing waits for likely junk


def _awaited_when_loaded(record: UrlRecord) -> int | None:
    """`awaited` is not stored, so a record that is read from the table gets it from its state."""
    is_awaited = record.state is State.QUEUED and _may_reveal_pages(record)
    return record.depth if is_awaited else None


def _restore_awaited(record: UrlRecord) -> None:
    record.awaited = _awaited_when_loaded(record)


def _must_stay_in_memory(record: UrlRecord) -> bool:
    """Return whether a record holds something that loading it again would not restore."""
    return record.state is State.ACTIVE or record.awaited != _awaited_when_loaded(record)
