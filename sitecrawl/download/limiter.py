"""Where requests to one host wait their turn, first come first served.

Scrapy's own limit per domain is no ceiling, as it counts a request only once its task has started.
"""

import asyncio
from collections import deque
from time import monotonic

from sitecrawl.download.backoff import Backoff
from sitecrawl.model.reasons import UrlSkipped


class HostLimiter:
    """Lets requests to one host go when its `Backoff` allows. Enter it for the length of a request."""

    def __init__(self, backoff: Backoff, on_site: bool) -> None:
        self.backoff, self._on_site = backoff, on_site
        self._busy = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._timer: asyncio.TimerHandle | None = None

    @property
    def wait(self) -> float:
        """How long the first request in line has yet to wait."""
        return self.backoff.wait(monotonic()) if self._waiting else 0.0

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
            elif end := self.backoff.given_up:
                self._waiting.popleft().set_exception(UrlSkipped(end.reason, end.detail, whole_host=True))
            elif self._busy >= self.backoff.width:
                return
            elif wait := self.backoff.wait(now):
                self._timer = asyncio.get_running_loop().call_later(wait, self._admit)
                return
            else:
                self._busy += 1
                self.backoff.start(now, self._on_site)
                self._waiting.popleft().set_result(None)
