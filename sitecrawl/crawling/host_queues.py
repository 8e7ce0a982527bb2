"""The queue: a lane for each host, taken in turn, with assets first and then pages by depth.

Only a few requests per host are handed to Scrapy's scheduler at a time. That keeps memory flat, and
keeps a slow host from holding up the others.
"""

import heapq
import itertools
from collections import deque
from dataclasses import dataclass, field

from sitecrawl.crawling.records import State, UrlRecord
from sitecrawl.parsing import urls
from sitecrawl.parsing.kinds import Kind

_MOST_AT_ONCE = 512  # over all hosts


@dataclass(slots=True, eq=False)
class _HostQueue:
    heap: list[tuple[int, int, UrlRecord]] = field(default_factory=list)
    out: int = 0
    in_turn: bool = False


class HostQueues:
    def __init__(self, per_host: int) -> None:
        self._per_host = per_host
        self._queues: dict[str, _HostQueue] = {}
        self._turns: deque[_HostQueue] = deque()
        self._sequence = itertools.count()
        self.out = 0

    def push(self, record: UrlRecord) -> None:
        """To move an entry up, push it again: the place that it leaves is skipped."""
        queue = self._queues.get(host := urls.host(record.url)) or self._queues.setdefault(host, _HostQueue())
        heapq.heappush(
            queue.heap, (record.depth if record.kind is Kind.LINK else -1, next(self._sequence), record)
        )
        self._enter(queue)

    def pop(self, deepest: float) -> UrlRecord | None:
        for _ in range(len(self._turns) if self.out < _MOST_AT_ONCE else 0):
            queue = self._turns.popleft()
            queue.in_turn = False
            while queue.heap and queue.heap[0][2].state is not State.QUEUED:
                heapq.heappop(queue.heap)
            record = heapq.heappop(queue.heap)[2] if queue.heap and queue.heap[0][0] <= deepest else None
            if record:
                queue.out += 1
                self.out += 1
            self._enter(queue)
            if record:
                return record
        return None

    def back(self, record: UrlRecord) -> None:
        queue = self._queues[urls.host(record.url)]
        queue.out -= 1
        self.out -= 1
        self._enter(queue)

    def _enter(self, queue: _HostQueue) -> None:
        if queue.heap and queue.out < self._per_host and not queue.in_turn:
            queue.in_turn = True
            self._turns.append(queue)
