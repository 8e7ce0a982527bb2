"""Progress, as a live line on a terminal and elsewhere a plain one now and then."""

import json
import sys
from collections import deque
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from time import monotonic
from typing import NamedTuple, Self

from sitecrawl.download.backoff import HostLimiter
from sitecrawl.evidence import sections
from sitecrawl.model import urls
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.formatting import format_size, printable
from sitecrawl.model.records import State
from sitecrawl.storage.disk import write_whole

# Characters of the bar, where the terminal has room.
_WIDEST_BAR = 20
# Characters. A narrower bar is left out.
_NARROWEST_BAR = 5
# Seconds of readings that a rate is taken over.
_RATE_PERIOD = 5.0
# Seconds. A shorter pause is not mentioned.
_SHORTEST_WAIT = 1.0
# Seconds between two counts of steps on a terminal, where each replaces the last.
_LIVE_INTERVAL = 0.2
# Seconds between two counts of steps elsewhere, where each adds a line.
_PLAIN_INTERVAL = 15.0
# A section is growing if more has waited at each of so many readings, so many seconds apart.
_GROWTH_READINGS = 3
_GROWTH_INTERVAL = 1.0
# Waiting addresses. Fewer are soon done, wherever they are.
_LONG_WAIT = 100
# URLs. With this many, the work after the last request can take minutes.
SLOW_TO_FINISH = 50_000

_CLEAR_LINE = "\x1b[K"


class Wait(NamedTuple):
    """A pause before the next request to a host."""

    seconds: float
    reason: str
    host: str

    def __str__(self) -> str:
        return printable(f"waiting {self.seconds:,.0f} s for {self.host}: {self.reason}")


def longest_wait(limiters: Mapping[str, HostLimiter]) -> Wait | None:
    waits = [Wait(limiter.wait, limiter.backoff.reason, host) for host, limiter in limiters.items()]
    longest = max(waits, default=None)
    return longest if longest and longest.seconds >= _SHORTEST_WAIT else None


def finishing(tally: Mapping[State, int]) -> str | None:
    """Explain the silence between a large crawl's last request and its summary."""
    known = sum(tally.values())
    if known < SLOW_TO_FINISH:
        return None
    return f"No more requests. Finishing {known:,} URLs can take minutes."


class _Reading(NamedTuple):
    time: float
    done: int  # requests
    received: int  # bytes


class Counts(NamedTuple):
    """How far a crawl has come."""

    done: int = 0  # requests
    waiting: int = 0
    failed: int = 0
    received: int = 0  # bytes
    request_rate: float = 0.0  # a second
    byte_rate: float = 0.0


def write(path: Path, counts: Counts, remark: str) -> None:
    """Leave a save's progress where the app finds it."""
    with suppress(CrawlError):  # a full disk, which the save itself reports
        write_whole(path, json.dumps([counts, remark]))


def read(path: Path) -> tuple[Counts, str] | None:
    try:
        counts, remark = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return Counts(*counts), remark


class ProgressMeter:
    """Turns readings of the counts into words and a bar."""

    def __init__(self) -> None:
        self.counts = Counts()
        self._share_finished = 0.0
        self._readings: deque[_Reading] = deque()

    def read(self, now: float, tally: Mapping[State, int], waiting: int, received: int, faults: int) -> None:
        """Take a reading. Of the requests that brought nothing, only the `faults` have failed."""
        finished = tally[State.DONE] + tally[State.REDIRECT] + tally[State.FAILED]
        done = finished - faults
        self._share_finished = finished / (finished + waiting or 1)

        self._readings.append(_Reading(now, done, received))
        while len(self._readings) > 2 and now - self._readings[0].time > _RATE_PERIOD:
            self._readings.popleft()

        oldest = self._readings[0]
        seconds = now - oldest.time or 1.0
        request_rate = max(0, done - oldest.done) / seconds
        byte_rate = (received - oldest.received) // seconds
        self.counts = Counts(done, waiting, faults, received, request_rate, byte_rate)

    @property
    def words(self) -> str:
        done, waiting, failed, received, request_rate, byte_rate = self.counts
        return (
            f"{done:,} done, {waiting:,} waiting, {failed:,} failed, {format_size(received)}, "
            f"{request_rate:,.0f}/s, {format_size(byte_rate)}/s"
        )

    def bar(self, remark: object, columns: int) -> str:
        """Return a line for a terminal.

        The bar gives way to the words, and those to a remark, such as the reason for a wait.
        """
        line = f"{self.words}; {remark}" if remark else self.words
        if remark and len(line) >= columns:
            line = f"{remark}; {self.words}"

        room = columns - 1
        width = min(_WIDEST_BAR, room - len(line) - len("[] "))
        if width >= _NARROWEST_BAR:
            filled = round(width * self._share_finished)
            line = f"[{'#' * filled}{'-' * (width - filled)}] {line}"
        return line[:room]


class GrowthWatch:
    """Names the section that most new links lead into, while ever more addresses wait."""

    def __init__(self) -> None:
        self.remark = ""
        self._waiting = deque[int](maxlen=_GROWTH_READINGS)
        self._next_reading = 0.0

    def read(self, now: float, waiting: int, latest_links: Collection[str]) -> None:
        if now < self._next_reading:
            return
        self._next_reading = now + _GROWTH_INTERVAL
        self._waiting.append(waiting)

        self.remark = ""
        rises = sum(before < after for before, after in pairwise(self._waiting))
        if rises < _GROWTH_READINGS - 1 or waiting < _LONG_WAIT:
            return
        for section in sections.of_waiting(latest_links):
            if section.waiting > len(latest_links) / 2:
                self.remark = printable(f"growing: {urls.target(section.pattern)}")


class StepCounter:
    """Counts steps on standard error, for the length of a block."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._is_live = sys.stderr.isatty()
        self._last_shown = monotonic()

    def __enter__(self) -> Self:
        return self

    def show(self, done: int, total: int) -> None:
        interval = _LIVE_INTERVAL if self._is_live else _PLAIN_INTERVAL
        if monotonic() - self._last_shown < interval:
            return

        self._last_shown = monotonic()
        end = "\r" if self._is_live else "\n"
        print(f"{done:,} of {total:,} {self._what}", end=end, file=sys.stderr, flush=True)

    def __exit__(self, *_: object) -> None:
        if self._is_live:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
