"""Reading a large site may take seconds, and no page waits for that.

A reading runs in a thread, and is kept until what it read has changed. A page that asks for one which is not
ready shows the one before, or says that it is on its way, and asks again.
"""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, TypeVar

T = TypeVar("T")

# Seconds that a page waits for a reading, of the half second in which it answers.
_PATIENCE = 0.25
# Readings that are kept. One of a large site has some tens of megabytes.
_MOST_KEPT = 12
# A site that keeps changing is read for at most one part in this many of the time.
_DUTY = 4


class NotReady(Exception):
    """The reading is under way."""


@dataclass
class _Reading:
    stamp: Hashable
    future: Future[Any] = field(default_factory=Future)
    earlier: Future[Any] | None = None  # the last that has ended well
    rests_until: float = 0.0

    def run(self, read: Callable[[], Any]) -> None:
        began = monotonic()
        try:
            result = read()
        except Exception as error:
            self.future.set_exception(error)
        else:
            self.rests_until = began + _DUTY * (monotonic() - began)
            self.future.set_result(result)
            self.earlier = None

    @property
    def best(self) -> Future[Any] | None:
        return self.future if self.future.done() and not self.future.exception() else self.earlier


class Readings:
    def __init__(self) -> None:
        self._readings: OrderedDict[Hashable, _Reading] = OrderedDict()  # the last used comes last

    async def get(self, key: Hashable, stamp: Hashable, read: Callable[[], T], may_lag: bool = False) -> T:
        """Return what `read` gives, or raise `NotReady`. `stamp` differs whenever that may.

        With `may_lag`, an earlier result will do for a while.
        """
        reading = self._readings.get(key)
        if not reading or self._is_outdated(reading, stamp, may_lag):
            reading = _Reading(stamp, earlier=reading.best if reading else None)
            threading.Thread(target=reading.run, args=[read], daemon=True).start()

        self._readings[key] = reading
        self._readings.move_to_end(key)
        while len(self._readings) > _MOST_KEPT:
            self._readings.popitem(last=False)

        await self._wait(key, reading)
        result = reading.best if may_lag else reading.future
        if not result or not result.done() or (reading.stamp != stamp and not may_lag):
            raise NotReady
        return result.result()  # type: ignore[no-any-return]

    def _is_outdated(self, reading: _Reading, stamp: Hashable, may_lag: bool) -> bool:
        is_resting = may_lag and monotonic() < reading.rests_until
        return reading.future.done() and reading.stamp != stamp and not is_resting

    async def _wait(self, key: Hashable, reading: _Reading) -> None:
        """Raise what the reading has raised, and forget it then."""
        ending = asyncio.wrap_future(reading.future)
        await asyncio.wait([ending], timeout=_PATIENCE)
        if not ending.done():
            ending.add_done_callback(lambda ended: ended.exception())  # the next request gets any error
        elif error := ending.exception():
            self._readings.pop(key, None)
            raise error
