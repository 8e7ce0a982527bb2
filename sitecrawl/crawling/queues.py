"""The queue: one for each host, taken in turn, with assets first, then pages by depth, then likely junk.

Only a few requests per host are handed to Scrapy's scheduler at a time. That keeps memory flat, and
keeps a slow host from holding up the others.
"""

import heapq
import uuid
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from sitecrawl.model import urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.records import LIKELY_JUNK, State, UrlRecord
from sitecrawl.model.scratch import Scratch
from sitecrawl.model.urls import Url

# URLs that go to disk together. Most queues never hold as many.
CHUNK = 1000
# A rank that is greater than any depth, so that likely junk waits behind every other page.
_AFTER_CONTENT = 1_000_000
# The rank of every kind but `Kind.LINK`, such as a picture or a sitemap. It is less than any depth.
_BEFORE_PAGES = -1
# Requests that may be out at once over all hosts. It bounds the open sockets of a check of many hosts.
_MOST_OUT = 512


class UrlQueue:
    """First in, first out. Its two ends are in memory, and the chunks between them on disk."""

    __slots__ = ("_chunks", "_head", "_middle", "_tail")

    def __init__(self, chunks: Scratch[list[Url]]) -> None:
        self._chunks = chunks
        self._head: list[Url] = []  # in reverse, so that the next is the last
        self._middle = deque[str]()  # the keys of its chunks
        self._tail: list[Url] = []

    def push(self, url: Url) -> None:
        self._tail.append(url)
        if len(self._tail) >= CHUNK:
            key = uuid.uuid4().hex
            self._chunks.add(key, self._tail)
            self._middle.append(key)
            self._tail = []

    def peek(self) -> Url | None:
        if not self._head:
            self._head = self._next_chunk()[::-1]
        return self._head[-1] if self._head else None

    def pop(self) -> Url | None:
        return self._head.pop() if self.peek() else None

    def _next_chunk(self) -> list[Url]:
        if self._middle:
            [chunk] = self._chunks.pop(self._middle.popleft())
            return chunk
        chunk = self._tail
        self._tail = []
        return chunk


@dataclass(slots=True, eq=False)
class _HostQueue:
    """What waits for one host. The lowest rank goes first."""

    ranks: list[int] = field(default_factory=list)  # a heap of the keys of `by_rank`
    by_rank: dict[int, UrlQueue] = field(default_factory=dict)
    out: int = 0  # requests handed out and not yet answered
    awaits_turn: bool = False


class HostQueues:
    """The queued records of a frontier."""

    def __init__(
        self, per_host: int, get: Callable[[Url], UrlRecord | None], chunks: Scratch[list[Url]]
    ) -> None:
        """`per_host` requests may be out for each host. `get` returns the record of a URL."""
        self._per_host = per_host
        self._get = get
        self._chunks = chunks
        self._queues: defaultdict[str, _HostQueue] = defaultdict(_HostQueue)
        self._turns: deque[_HostQueue] = deque()  # the hosts that have both records and room
        self._out = 0

    def push(self, record: UrlRecord) -> None:
        """Queue a record. To move it up, push it again: the place that it leaves is skipped."""
        queue = self._queues[urls.host(record.url)]
        rank = _rank(record)
        if rank not in queue.by_rank:
            queue.by_rank[rank] = UrlQueue(self._chunks)
            heapq.heappush(queue.ranks, rank)
        queue.by_rank[rank].push(record.url)
        self._give_turn(queue)

    def pop(self, deepest: float) -> UrlRecord | None:
        """Hand out the first record of the next host that has room, unless its rank is past `deepest`."""
        if self._out >= _MOST_OUT:
            return None

        for _ in range(len(self._turns)):
            queue = self._turns.popleft()
            queue.awaits_turn = False
            record = self._first(queue)
            if record and queue.ranks[0] <= deepest:
                queue.by_rank[queue.ranks[0]].pop()
                self._count(queue, 1)
                return record
            self._give_turn(queue)
        return None

    def _first(self, queue: _HostQueue) -> UrlRecord | None:
        """Return a host's next record, and drop the places before it that are no longer in use."""
        while queue.ranks:
            waiting = queue.by_rank[queue.ranks[0]]
            url = waiting.peek()
            if not url:
                del queue.by_rank[heapq.heappop(queue.ranks)]
                continue

            record = self._get(url)
            if record and record.state is State.QUEUED:
                return record
            waiting.pop()
        return None

    def count_out(self, record: UrlRecord) -> None:
        """Note a request that did not come from `pop`."""
        self._count(self._queues[urls.host(record.url)], 1)

    def count_back(self, record: UrlRecord) -> None:
        """Note that a request is over."""
        self._count(self._queues[urls.host(record.url)], -1)

    def _count(self, queue: _HostQueue, change: int) -> None:
        queue.out += change
        self._out += change
        self._give_turn(queue)

    def _give_turn(self, queue: _HostQueue) -> None:
        if queue.ranks and queue.out < self._per_host and not queue.awaits_turn:
            queue.awaits_turn = True
            self._turns.append(queue)


def _rank(record: UrlRecord) -> int:
    """Return a record's place in its host's queue. A link to one of the site's downloads ranks as a page.

    `HostQueues.pop` compares ranks with a depth. A record that the frontier awaits must not rank past its own
    depth, or a full outbox would keep back the very request that it waits for.
    """
    if record.kind is not Kind.LINK:
        return _BEFORE_PAGES
    if record.hint in LIKELY_JUNK:
        # The more parameters it combines, the longer it waits.
        return record.depth + _AFTER_CONTENT * (1 + record.url.count("&"))
    return record.depth
