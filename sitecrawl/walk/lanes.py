"""The queue: a lane for each host, taken in turn, with assets first and then pages by depth.

Only a few requests per host are handed to Scrapy's scheduler at a time. That keeps memory flat, and
keeps a slow host from holding up the others.
"""

import heapq
import itertools
from collections import deque
from dataclasses import dataclass, field

from sitecrawl import urls
from sitecrawl.kinds import Kind
from sitecrawl.walk.entry import Entry, State

_MOST_AT_ONCE = 512  # over all hosts


@dataclass(slots=True, eq=False)
class _Lane:
    heap: list[tuple[int, int, Entry]] = field(default_factory=list)
    out: int = 0
    in_turn: bool = False


class Lanes:
    def __init__(self, per_host: int) -> None:
        self._per_host = per_host
        self._lanes: dict[str, _Lane] = {}
        self._turns: deque[_Lane] = deque()
        self._order = itertools.count()
        self.out = 0

    def push(self, entry: Entry) -> None:
        """To move an entry up, push it again: the place that it leaves is skipped."""
        lane = self._lanes.get(host := urls.host(entry.url)) or self._lanes.setdefault(host, _Lane())
        heapq.heappush(lane.heap, (entry.depth if entry.kind is Kind.LINK else -1, next(self._order), entry))
        self._enter(lane)

    def pop(self, deepest: float) -> Entry | None:
        for _ in range(len(self._turns) if self.out < _MOST_AT_ONCE else 0):
            lane = self._turns.popleft()
            lane.in_turn = False
            while lane.heap and lane.heap[0][2].state is not State.QUEUED:
                heapq.heappop(lane.heap)
            entry = heapq.heappop(lane.heap)[2] if lane.heap and lane.heap[0][0] <= deepest else None
            if entry:
                lane.out += 1
                self.out += 1
            self._enter(lane)
            if entry:
                return entry
        return None

    def back(self, entry: Entry) -> None:
        lane = self._lanes[urls.host(entry.url)]
        lane.out -= 1
        self.out -= 1
        self._enter(lane)

    def _enter(self, lane: _Lane) -> None:
        if lane.heap and lane.out < self._per_host and not lane.in_turn:
            lane.in_turn = True
            self._turns.append(lane)
