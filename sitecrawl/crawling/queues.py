"""The queue: one for each host, taken in turn, with assets first, then pages by depth, then likely junk.

Only a few requests per host are handed to Scrapy's scheduler at a time. That keeps memory flat, and
keeps a slow host from holding up the others.
"""

import heapq
import json
import os
import tempfile
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO

from sitecrawl.model import urls
from sitecrawl.model.errors import writing
from sitecrawl.model.kinds import Kind
from sitecrawl.model.records import LIKELY_JUNK, State, UrlRecord
from sitecrawl.model.urls import Url

CHUNK = 1000  # URLs


class Overflow:
    """One file for all the queues of a crawl. It is made when first needed, and vanishes with the process."""

    @cached_property
    def _file(self) -> IO[bytes]:
        return tempfile.TemporaryFile()

    def write(self, chunk: list[Url]) -> int:
        with writing(tempfile.gettempdir()):
            place = self._file.seek(0, os.SEEK_END)
            self._file.write(json.dumps(chunk).encode() + b"\n")
            self._file.flush()
        return place

    def read(self, place: int) -> list[Url]:
        self._file.seek(place)
        return list(json.loads(self._file.readline()))

    def close(self) -> None:
        if "_file" in vars(self):
            self._file.close()


class UrlQueue:
    """Holds at most two chunks in memory."""

    __slots__ = ("_head", "_middle", "_overflow", "_tail")

    def __init__(self, overflow: Overflow) -> None:
        self._overflow, self._middle = overflow, deque[int]()
        self._head: list[Url] = []  # in reverse
        self._tail: list[Url] = []

    def push(self, url: Url) -> None:
        self._tail.append(url)
        if len(self._tail) >= CHUNK:
            self._middle.append(self._overflow.write(self._tail))
            self._tail = []

    def peek(self) -> Url | None:
        if not self._head and self._middle:
            self._head = self._overflow.read(self._middle.popleft())[::-1]
        elif not self._head:
            self._head, self._tail = self._tail[::-1], []
        return self._head[-1] if self._head else None

    def pop(self) -> Url | None:
        return self._head.pop() if self.peek() else None


_AFTER_CONTENT = 1_000_000  # more than any depth
_MOST_AT_ONCE = 512  # over all hosts


@dataclass(slots=True, eq=False)
class _HostQueue:
    ranks: list[int] = field(default_factory=list)  # a heap of the keys of `by_rank`
    by_rank: dict[int, UrlQueue] = field(default_factory=dict)
    out: int = 0  # requests handed out and not yet answered
    in_turn: bool = False


class HostQueues:
    """The queued records of a frontier."""

    def __init__(self, per_host: int, get: Callable[[Url], UrlRecord | None], overflow: Overflow) -> None:
        self._per_host, self._get, self._overflow = per_host, get, overflow
        self._queues: defaultdict[str, _HostQueue] = defaultdict(_HostQueue)
        self._turns: deque[_HostQueue] = deque()
        self._out = 0

    def push(self, record: UrlRecord) -> None:
        """Queue a record. To move it up, push it again: the place that it leaves is skipped."""
        queue = self._queues[urls.host(record.url)]
        rank = record.depth if record.kind is Kind.LINK else -1
        if record.kind is Kind.LINK and record.hint in LIKELY_JUNK:
            rank += _AFTER_CONTENT * (1 + record.url.count("&"))
        if rank not in queue.by_rank:
            queue.by_rank[rank] = UrlQueue(self._overflow)
            heapq.heappush(queue.ranks, rank)
        queue.by_rank[rank].push(record.url)
        self._give_turn(queue)

    def pop(self, deepest: float) -> UrlRecord | None:
        """Hand out the first record of the next host that has room."""
        for _ in range(len(self._turns) if self._out < _MOST_AT_ONCE else 0):
            queue = self._turns.popleft()
            queue.in_turn = False
            if (record := self._first(queue)) and queue.ranks[0] <= deepest:
                queue.by_rank[queue.ranks[0]].pop()
                self._count(queue, 1)
                return record
            self._give_turn(queue)
        return None

    def _first(self, queue: _HostQueue) -> UrlRecord | None:
        while queue.ranks:
            waiting = queue.by_rank[queue.ranks[0]]
            if not (url := waiting.peek()):
                del queue.by_rank[heapq.heappop(queue.ranks)]
            elif (record := self._get(url)) and record.state is State.QUEUED:
                return record
            else:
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
        if queue.ranks and queue.out < self._per_host and not queue.in_turn:
            queue.in_turn = True
            self._turns.append(queue)
