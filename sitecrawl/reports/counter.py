"""Progress of a job of known size: a live line on a terminal, and elsewhere a plain one now and then."""

import sys
from time import monotonic
from typing import Self

_LIVE_EVERY, _PLAIN_EVERY = 0.2, 15.0


class StepCounter:
    """Counts steps on standard error, for the length of a block."""

    def __init__(self, what: str, total: int) -> None:
        self._what, self._total, self._done = what, total, 0
        self._live, self._shown = sys.stderr.isatty(), monotonic()

    def __enter__(self) -> Self:
        return self

    def step(self) -> None:
        self._done += 1
        if monotonic() - self._shown >= (_LIVE_EVERY if self._live else _PLAIN_EVERY):
            self._shown = monotonic()
            line = f"{self._done:,} of {self._total:,} {self._what}"
            print(line, end="\r" if self._live else "\n", file=sys.stderr, flush=True)

    def __exit__(self, *_: object) -> None:
        if self._live:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
