"""Progress, as a live line on a terminal and elsewhere a plain one now and then."""

import sys
from collections import deque
from collections.abc import Mapping
from time import monotonic
from typing import NamedTuple, Self

from sitecrawl.download.backoff import HostLimiter
from sitecrawl.model.formatting import format_size, printable
from sitecrawl.model.records import State

_BAR, _RATE_OVER = 20, 5.0  # characters; seconds
_WORTH_SAYING = 1.0  # seconds of waiting
SLOW_TO_FINISH = 50_000  # URLs


class Wait(NamedTuple):
    """A pause before the next request to a host."""

    seconds: float
    reason: str
    host: str

    def __str__(self) -> str:
        return printable(f"waiting {self.seconds:,.0f} s for {self.host}: {self.reason}")


def longest_wait(limiters: Mapping[str, HostLimiter]) -> Wait | None:
    wait = max(
        (Wait(limiter.wait, limiter.backoff.reason, host) for host, limiter in limiters.items()), default=None
    )
    return wait if wait and wait.seconds >= _WORTH_SAYING else None


def finishing(tally: Mapping[State, int]) -> str | None:
    """Explain the silence between a large crawl's last request and its summary."""
    known = sum(tally.values())
    return (
        f"No more requests. Finishing {known:,} URLs can take minutes." if known >= SLOW_TO_FINISH else None
    )


class ProgressMeter:
    """Turns readings of the counts into words and a bar."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, int, int]] = deque()
        self.words, self._share = "", 0.0

    def read(self, now: float, tally: Mapping[State, int], received: int, faults: int) -> None:
        """Take a reading. Of the requests that brought nothing, only the `faults` have failed."""
        done, failed = tally[State.DONE] + tally[State.REDIRECT] + tally[State.FAILED] - faults, faults
        queued = tally[State.QUEUED] + tally[State.ACTIVE]
        self._samples.append((now, done, received))
        while len(self._samples) > 2 and now - self._samples[0][0] > _RATE_OVER:
            self._samples.popleft()
        then, done_then, received_then = self._samples[0]
        span = now - then or 1.0
        self._share = (done + failed) / (done + failed + queued or 1)
        self.words = (
            f"{done:,} done, {queued:,} queued, {failed:,} failed, {format_size(received)}, "
            f"{max(0, done - done_then) / span:,.0f}/s, {format_size((received - received_then) // span)}/s"
        )

    def bar(self, wait: Wait | None, columns: int) -> str:
        """Return a line for a terminal.

        The bar gives way to the words, and those to the reason for a wait.
        """
        text = f"{self.words}; {wait}" if wait else self.words
        if wait and len(text) >= columns:
            text = f"{wait}; {self.words}"
        width = min(_BAR, columns - len(text) - 4)
        filled = round(width * self._share)
        return (f"[{'#' * filled}{'-' * (width - filled)}] {text}" if width >= 5 else text)[: columns - 1]


_LIVE_EVERY, _PLAIN_EVERY = 0.2, 15.0


class StepCounter:
    """Counts steps on standard error, for the length of a block."""

    def __init__(self, what: str) -> None:
        self._what, self._live, self._shown = what, sys.stderr.isatty(), monotonic()

    def __enter__(self) -> Self:
        return self

    def show(self, done: int, total: int) -> None:
        if monotonic() - self._shown >= (_LIVE_EVERY if self._live else _PLAIN_EVERY):
            self._shown = monotonic()
            line = f"{done:,} of {total:,} {self._what}"
            print(line, end="\r" if self._live else "\n", file=sys.stderr, flush=True)

    def __exit__(self, *_: object) -> None:
        if self._live:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
