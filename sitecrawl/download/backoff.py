"""How fast one host is asked, and where its requests wait their turn.

A 429 or 503 pauses the host, doubles the gap between requests and halves the number in flight. Rising
errors do the same more gently. Each good answer takes a little of that back.

Scrapy's own limit per domain is no ceiling, as it counts a request only once its task has started.
"""

import asyncio
from collections import deque
from time import monotonic, time

from sitecrawl.model.messages import http_date
from sitecrawl.model.reasons import SkipReason, UrlSkipped

_FIRST_GAP, _LEAST_GAP = 0.1, 0.005
_WIDEST_GAP, _WIDEST_GAP_FOR_ERRORS = 30.0, 0.25
_PAUSE = 1.0  # after a refusal that names no time
_UNREACHABLE = {SkipReason.NO_CONNECTION, SkipReason.NO_HOST, SkipReason.OFFLINE}
_SILENT = _UNREACHABLE | {SkipReason.BUSY, SkipReason.TIMEOUT, SkipReason.CUT_OFF}
TRANSIENT = (_SILENT | {SkipReason.SERVER_ERROR}) - {SkipReason.NO_HOST}
OF_ONE_URL = {SkipReason.SERVER_ERROR, SkipReason.TIMEOUT, SkipReason.CUT_OFF}  # it may not be the host's
# A host is given up after this many tries in a row with no answer, if they took long enough.
_MOST_UNANSWERED, _PATIENCE_IF_UNREACHABLE = 20, 10.0


class Backoff:
    """The gap between requests to one host, and how many may be in flight. Its `HostLimiter` owns it."""

    def __init__(self, concurrency: int, delay: float, max_wait: float) -> None:
        self._concurrency, self._delay, self._max_wait = concurrency, delay, max_wait
        self._delay_reason = "delay"
        self._max_in_flight, self._gap, self._error_rate = float(concurrency), 0.0, 0.0
        self._slowed_at = self._next = float("-inf")
        self._unanswered, self._silent_since = 0, 0.0
        self.reason = ""  # for the wait, in words
        self.given_up: UrlSkipped | None = None

    @property
    def max_in_flight(self) -> int:
        """How many requests may be in flight."""
        return int(self._max_in_flight)

    def wait(self, now: float) -> float:
        return max(0.0, self._next - now)

    def crawl_delay(self, seconds: float) -> None:
        if seconds > self._delay:
            self._delay, self._delay_reason = seconds, "robots.txt asks for a Crawl-delay"

    def start(self, now: float, on_site: bool = True) -> None:
        self._next = now + max(self._delay, self._gap)
        self.reason = self._delay_reason if self._delay >= self._gap else "slowed down after errors"
        if not on_site and self._delay > self._max_wait and self._delay_reason != "delay":
            self._give_up(SkipReason.ROBOTS, f"robots.txt asks for {self._delay:g} s between requests")

    def answered(self) -> None:
        self._unanswered, self._error_rate = 0, self._error_rate * 0.8
        self._max_in_flight = min(self._concurrency, self._max_in_flight + 0.2)
        self._gap *= min(0.97, max(0.75, 0.5 ** (self._gap / 10)))
        if self._gap < _LEAST_GAP:
            self._gap = 0.0

    def failed(
        self, reason: SkipReason, started: float, now: float, retry: bool, retry_after: float | None
    ) -> None:
        self._error_rate = self._error_rate * 0.8 + 0.2
        self._count_unanswered(reason, now)
        if retry_after is not None and retry_after > self._max_wait:
            asked = f"it asks for a pause of {retry_after:,.0f} s, and the most is {self._max_wait:g} s"
            self._give_up(SkipReason.BUSY, asked)
        elif retry_after is not None:
            self._pause(now + retry_after, "the server asked for a pause")
        # A request that began before the last slowdown causes no further one, and nor does a retry.
        if started < self._slowed_at or retry:
            return
        if reason is SkipReason.BUSY:
            self._slow(now, _WIDEST_GAP, 1)
            self._pause(now + (_PAUSE if retry_after is None else 0), "the server is busy")
        elif self._error_rate > 0.5:
            self._slow(now, _WIDEST_GAP_FOR_ERRORS, min(2, self._concurrency))

    def failed_as_expected(self, reason: SkipReason, now: float) -> None:
        """Note a failure that is the address's own. The host recovers as after a good answer."""
        unanswered = self._unanswered
        self.answered()
        self._unanswered = unanswered
        self._count_unanswered(reason, now)

    def _count_unanswered(self, reason: SkipReason, now: float) -> None:
        self._unanswered = self._unanswered + 1 if reason in _SILENT else 0
        if self._unanswered == 1:
            self._silent_since = now
        patience = min(_PATIENCE_IF_UNREACHABLE, self._max_wait) if reason in _UNREACHABLE else self._max_wait
        if self._unanswered >= _MOST_UNANSWERED and now - self._silent_since >= patience:
            self._give_up(
                reason, f"no answer to {self._unanswered} tries in {now - self._silent_since:.0f} s"
            )

    def _slow(self, now: float, widest: float, narrowest: int) -> None:
        self._gap = max(self._gap, min(widest, max(_FIRST_GAP, 2 * self._gap)))
        self._max_in_flight = min(self._max_in_flight, max(narrowest, self._max_in_flight / 2))
        self._slowed_at = now

    def _pause(self, until: float, reason: str) -> None:
        if until > self._next:
            self._next, self.reason = until, reason

    def _give_up(self, reason: SkipReason, detail: str) -> None:
        self.given_up = self.given_up or UrlSkipped(reason, detail, whole_host=True)


def retry_after(header: str, date: str = "") -> float | None:
    """Return the seconds that a Retry-After header asks for.

    A date counts from the server's own Date header, as clocks differ.
    """
    if header.strip().replace(".", "", 1).isdecimal():
        return float(header)
    if not (until := http_date(header)):
        return None
    return max(0.0, until - (http_date(date) or time()))


def retry_pause(reason: SkipReason, tries: int, retry_times: int, on_site: bool) -> float | None:
    """Return the seconds until the next try of a URL that has failed `tries` times, if it gets one."""
    # A busy server will come round, and the site's own pages are worth a longer wait.
    more = (3 if on_site else 1) if reason is SkipReason.BUSY else 0
    return min(0.25 * 2.0**tries, 30.0) if reason in TRANSIENT and tries <= retry_times + more else None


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
            elif self._busy >= self.backoff.max_in_flight:
                return
            elif wait := self.backoff.wait(now):
                self._timer = asyncio.get_running_loop().call_later(wait, self._admit)
                return
            else:
                self._busy += 1
                self.backoff.start(now, self._on_site)
                self._waiting.popleft().set_result(None)
