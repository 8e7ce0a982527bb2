"""Where requests to one host wait their turn, first come first served.

Scrapy's own limit per domain is no ceiling, as it counts a request only once its task has started.
"""

import asyncio
from collections import deque
from time import monotonic

from sitecrawl.net.pace import Pace
from sitecrawl.reasons import Refusal


class Gate:
    def __init__(self, pace: Pace, patient: bool) -> None:
        self.pace, self._patient = pace, patient
        self._busy = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._timer: asyncio.TimerHandle | None = None

    @property
    def wait(self) -> float:
        """How long the first in line has yet to wait for the pace."""
        return self.pace.wait(monotonic()) if self._waiting else 0.0

    async def __aenter__(self) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled() and not turn.exception():
                await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._busy -= 1
        self._admit()

    def _admit(self) -> None:
        if self._timer:
            self._timer.cancel()
        while self._waiting:
            now = monotonic()
            if self._waiting[0].cancelled():
                self._waiting.popleft()
            elif end := self.pace.given_up:
                self._waiting.popleft().set_exception(Refusal(end.why, end.detail, whole_host=True))
            elif self._busy >= self.pace.width:
                return
            elif wait := self.pace.wait(now):
                self._timer = asyncio.get_running_loop().call_later(wait, self._admit)
                return
            else:
                self._busy += 1
                self.pace.start(now, self._patient)
                self._waiting.popleft().set_result(None)
