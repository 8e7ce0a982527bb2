"""Every URL that a crawl has met, each once, at the shortest depth that leads to it."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable

from sitecrawl import limits
from sitecrawl.arguments import Arguments
from sitecrawl.kinds import PAGES, Kind
from sitecrawl.reasons import Refusal, Sort, Why
from sitecrawl.scope import Scope
from sitecrawl.urls import Url
from sitecrawl.walk.entry import Entry, State
from sitecrawl.walk.lanes import Lanes

_LEAD_TO_PAGES = PAGES | {Kind.SITEMAP}


class Frontier:
    def __init__(self, scope: Scope, arguments: Arguments, on_shorter: Callable[[Entry], None]) -> None:
        self._scope, self._on_shorter = scope, on_shorter
        self._max_depth = math.inf if arguments.max_depth is None else arguments.max_depth
        self._pages_left = arguments.max_pages or math.inf
        # Twice the ceiling, so that the next request is always waiting when one ends.
        self._lanes = Lanes(2 * arguments.concurrency + 1)
        self._unanswered: dict[Entry, int] = {}  # those that may yet reveal pages, with their depths
        self._depths: Counter[int] = Counter()
        self._over_limit: deque[Entry] = deque()
        self.entries: dict[Url, Entry] = {}
        self.changed: dict[Entry, None] = {}  # since they were last stored
        self.tally: Counter[State] = Counter()

    @property
    def in_flight(self) -> int:
        return self._lanes.out

    @property
    def floor(self) -> float:
        """No shorter way can be found any more to a URL at this depth or less."""
        return min(self._depths, default=math.inf)

    def offer(self, new: Entry, refusal: Refusal | None = None, *, exempt: bool = False) -> Entry:
        """Note one way to a URL. `refusal` bars this way; `exempt` lifts the scope's rules."""
        entry = self.entries.get(new.url)
        if entry is None:
            self.entries[new.url] = new
            self.tally[new.state] += 1
            self._place(new, None if exempt else refusal or self._judge(new))
            return new
        shorter = new.depth < entry.depth and new.kind in PAGES
        if not refusal and _opens_a_door(entry, new) and (exempt or not self._judge(new)):
            entry.kind, entry.hops, entry.nesting = new.kind, new.hops, new.nesting
            if shorter or entry.state is State.REFUSED:
                entry.depth, entry.referrer, entry.written = new.depth, new.referrer, new.written
            self.requeue(entry)
        elif shorter:
            self._shorten(entry, new)
        return entry

    def _judge(self, entry: Entry) -> Refusal | None:
        if why := self._scope.refuses(entry.address, entry.kind):
            return Refusal(why)
        if entry.hops > limits.HOPS:
            return Refusal(Why.REDIRECT_LOOP, f"over {limits.HOPS} redirects in a row")
        if entry.nesting > (limits.NESTED_FRAMES if entry.kind is Kind.FRAME else limits.NESTED_IMPORTS):
            return Refusal(Why.TRAP, "frames or imports inside one another without end")
        return Refusal(Why.MAX_DEPTH) if entry.depth > self._max_depth and entry.kind is Kind.LINK else None

    def _place(self, entry: Entry, refusal: Refusal | None) -> None:
        if refusal:
            self.leave_out(entry, refusal, State.REFUSED)
        else:
            self.requeue(entry)

    def _shorten(self, entry: Entry, way: Entry) -> None:
        entry.depth, entry.referrer, entry.written = way.depth, way.referrer, way.written
        self.changed[entry] = None
        # A page is done at too great a depth only if a run was stopped while it waited for a slow one.
        beyond = entry.state is State.DONE and entry.kind is Kind.LINK and self._max_depth < math.inf
        if entry.state is State.QUEUED or beyond:
            self.requeue(entry)
        elif entry in self._unanswered:
            self._await(entry)
        elif entry.redirect:
            self.offer(hop(entry, entry.redirect))
        else:
            self._on_shorter(entry)

    def requeue(self, entry: Entry) -> None:
        entry.why, entry.detail, entry.redirect, entry.status = None, "", None, None
        self.mark(entry, State.QUEUED)
        self._await(entry)
        self._lanes.push(entry)

    def restore(self, entries: Iterable[Entry]) -> None:
        """Go on from a stored crawl. What was in flight or had failed is tried again."""
        for entry in entries:
            self.entries[entry.url] = entry
            self.tally[entry.state] += 1
            self._pages_left -= entry.counted
            if entry.pending or (entry.why and entry.why.sort is Sort.FAULT):
                self.requeue(entry)

    def take(self, deepest: float = math.inf) -> Entry | None:
        """The next to request, if there is room for one."""
        while entry := self._lanes.pop(deepest):
            if _costs_a_page(entry) and not entry.counted:
                if self._pages_left <= 0:
                    self._lanes.back(entry)
                    self.leave_out(entry, Refusal(Why.MAX_PAGES), State.REFUSED)
                    self._over_limit.append(entry)
                    continue
                self._pages_left -= 1
                entry.counted = True
            self.mark(entry, State.ACTIVE)
            return entry
        return None

    def landed(self, entry: Entry) -> None:
        """Its request is over, and all that its answer reveals is about to be offered."""
        self._lanes.back(entry)
        self.reveals_nothing(entry)

    def refund(self, entry: Entry) -> None:
        """It was never requested after all, so another page may have its place."""
        if entry.counted:
            entry.counted = False
            self._pages_left += 1
            while self._over_limit:
                if (waiting := self._over_limit.popleft()).why is Why.MAX_PAGES:
                    self.requeue(waiting)
                    break

    def leave_out(self, entry: Entry, refusal: Refusal, state: State = State.FAILED) -> None:
        entry.why, entry.detail, entry.redirect = refusal.why, refusal.detail, None
        entry.status = refusal.status or entry.status
        self.mark(entry, state)
        self.reveals_nothing(entry)

    def mark(self, entry: Entry, state: State) -> None:
        self.tally[entry.state] -= 1
        self.tally[state] += 1
        entry.state = state
        if state is not State.ACTIVE:  # after a kill, that would be the same as queued
            self.changed[entry] = None

    def chain(self, url: Url) -> list[Entry]:
        """Its entry and those that it redirects to, each once."""
        found: list[Entry] = []
        entry = self.entries.get(url)
        while entry and entry not in found:
            found.append(entry)
            entry = self.entries.get(entry.redirect) if entry.redirect else None
        return found

    def _await(self, entry: Entry) -> None:
        self.reveals_nothing(entry)
        if entry.kind in _LEAD_TO_PAGES:
            self._unanswered[entry] = entry.depth
            self._depths[entry.depth] += 1

    def reveals_nothing(self, entry: Entry) -> None:
        if (depth := self._unanswered.pop(entry, None)) is not None:
            self._depths[depth] -= 1
            if not self._depths[depth]:
                del self._depths[depth]


def _costs_a_page(entry: Entry) -> bool:
    return entry.kind is Kind.LINK and not entry.hops


def _opens_a_door(entry: Entry, new: Entry) -> bool:
    """Whether the new way may get a URL fetched where the old one did not, or might not."""
    if entry.state is State.QUEUED or entry.why is Why.MAX_PAGES:
        return _costs_a_page(entry) and not _costs_a_page(new)
    return entry.state is State.REFUSED


def hop(entry: Entry, url: Url) -> Entry:
    """The way to `url` through a redirect of `entry`. It takes no click."""
    return Entry(url, entry.kind, entry.depth, entry.referrer, entry.written, entry.hops + 1, entry.nesting)
