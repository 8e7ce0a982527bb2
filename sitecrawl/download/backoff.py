"""How fast one host is asked, and where its requests wait their turn.

A 429 or 503 pauses the host, doubles the gap between requests and halves the number in flight. Rising
errors do the same more gently. Each good answer takes a little of that back.

Scrapy's own limit per domain is no ceiling, as it counts a request only once its task has started.
"""

import asyncio
import math
from collections import deque
from time import monotonic, time

from sitecrawl.model.messages import http_date
from sitecrawl.model.reasons import SkipReason, UrlSkipped

# Failures in which no connection was made.
_UNREACHABLE = {SkipReason.NO_CONNECTION, SkipReason.NO_HOST, SkipReason.OFFLINE}

# Failures that count as no answer, and so towards giving a host up. A 429 or 503 is one of them.
_SILENT = _UNREACHABLE | {SkipReason.BUSY, SkipReason.TIMEOUT, SkipReason.CUT_OFF}

# Failures that may pass, so that a URL is worth another try.
TRANSIENT = (_SILENT | {SkipReason.SERVER_ERROR}) - {SkipReason.NO_HOST}

# Failures that may be the fault of one URL rather than of its host.
OF_ONE_URL = {SkipReason.SERVER_ERROR, SkipReason.TIMEOUT, SkipReason.CUT_OFF}

# Slowing down.

# Seconds between requests after the first slowdown. Each further one doubles it.
_FIRST_GAP = 0.1

# Seconds that the gap may grow to when the host says that it is busy.
_WIDEST_GAP = 30.0

# Seconds that the gap may grow to when there are only errors.
_WIDEST_GAP_FOR_ERRORS = 0.25

# Requests that errors alone still leave in flight.
_FEWEST_IN_FLIGHT_FOR_ERRORS = 2

# Seconds of pause after a refusal that names no time.
_PAUSE = 1.0

# The share that the latest answer has in the error rate, which is a moving average.
_WEIGHT_OF_LATEST = 0.2

# The error rate above which a host is slowed down.
_HIGHEST_ERROR_RATE = 0.5

# Recovering.

# Requests in flight that each good answer gives back.
_IN_FLIGHT_REGAINED = 0.2

# Seconds of good answers in which the gap halves, within the two bounds below.
_GAP_HALF_LIFE = 10

# The share of the gap that one good answer leaves, at least.
_LEAST_GAP_KEPT = 0.75

# The share of the gap that one good answer leaves, at most.
_MOST_GAP_KEPT = 0.97

# Seconds below which a gap counts as none.
_LEAST_GAP = 0.005

# Giving up.

# Tries in a row with no answer after which a host is given up, if they took long enough.
_MOST_UNANSWERED = 20

# Seconds that are long enough, if the host cannot even be reached.
_PATIENCE_IF_UNREACHABLE = 10.0

# Trying a URL again.

# Seconds of pause before a URL's next try, once this is doubled for each try that has failed.
_RETRY_PAUSE = 0.25

# Seconds that this pause may grow to.
_LONGEST_RETRY_PAUSE = 30.0

# Tries more for a URL whose server is busy, as that will come round.
_EXTRA_TRIES = 1

# The same for the site's own URLs, which are worth a longer wait.
_EXTRA_TRIES_ON_SITE = 3


class Backoff:
    """The gap between requests to one host, and how many may be in flight. Its `HostLimiter` owns it."""

    def __init__(self, concurrency: int, delay: float, max_wait: float) -> None:
        self._concurrency = concurrency
        self._max_wait = max_wait
        self._delay = delay
        self._delay_is_from_robots = False

        self._max_in_flight = float(concurrency)
        self._gap = 0.0
        self._error_rate = 0.0
        self._slowed_at = -math.inf
        self._next_start = -math.inf

        self._unanswered = 0  # tries in a row
        self._silent_since = 0.0

        self.reason = ""  # for the wait, in words
        self.given_up: UrlSkipped | None = None

    @property
    def max_in_flight(self) -> int:
        """How many requests may be in flight."""
        return int(self._max_in_flight)

    def wait(self, now: float) -> float:
        """Return the seconds until the next request may start."""
        return max(0.0, self._next_start - now)

    def crawl_delay(self, seconds: float) -> None:
        if seconds > self._delay:
            self._delay = seconds
            self._delay_is_from_robots = True

    def start(self, now: float, on_site: bool = True) -> None:
        """Note that a request starts.

        A host other than the site's is given up if its Crawl-delay is longer than the longest wait.
        """
        self._next_start = now + max(self._delay, self._gap)
        if self._gap > self._delay:
            self.reason = "slowed down after errors"
        elif self._delay_is_from_robots:
            self.reason = "robots.txt asks for a Crawl-delay"
        else:
            self.reason = "delay"

        if not on_site and self._delay_is_from_robots and self._delay > self._max_wait:
            self._give_up(SkipReason.ROBOTS, f"robots.txt asks for {self._delay:g} s between requests")

    def answered(self) -> None:
        self._unanswered = 0
        self._recover()

    def failed(
        self, reason: SkipReason, started: float, now: float, retry: bool, retry_after: float | None
    ) -> None:
        """Note a failed request, and pause, slow down or give up the host as that calls for.

        `retry` says that the request was not its URL's first try. `retry_after` is the seconds that the
        server asked for, if it did. They pause the whole host, or give it up if they exceed the longest wait.
        """
        self._error_rate = self._error_rate * (1 - _WEIGHT_OF_LATEST) + _WEIGHT_OF_LATEST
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
            self._slow_down(now, _WIDEST_GAP, fewest_in_flight=1)
            pause = _PAUSE if retry_after is None else 0
            self._pause(now + pause, "the server is busy")
        elif self._error_rate > _HIGHEST_ERROR_RATE:
            self._slow_down(now, _WIDEST_GAP_FOR_ERRORS, min(_FEWEST_IN_FLIGHT_FOR_ERRORS, self._concurrency))

    def failed_as_expected(self, reason: SkipReason, now: float) -> None:
        """Note a failure that is the address's own. The host recovers as after a good answer."""
        self._recover()
        self._count_unanswered(reason, now)

    def _recover(self) -> None:
        self._error_rate *= 1 - _WEIGHT_OF_LATEST
        self._max_in_flight = min(self._concurrency, self._max_in_flight + _IN_FLIGHT_REGAINED)

        kept = 0.5 ** (self._gap / _GAP_HALF_LIFE)
        self._gap *= min(_MOST_GAP_KEPT, max(_LEAST_GAP_KEPT, kept))
        if self._gap < _LEAST_GAP:
            self._gap = 0.0

    def _count_unanswered(self, reason: SkipReason, now: float) -> None:
        if reason not in _SILENT:
            self._unanswered = 0
            return

        if not self._unanswered:
            self._silent_since = now
        self._unanswered += 1

        patience = self._max_wait
        if reason in _UNREACHABLE:
            patience = min(patience, _PATIENCE_IF_UNREACHABLE)

        silence = now - self._silent_since
        if self._unanswered >= _MOST_UNANSWERED and silence >= patience:
            self._give_up(reason, f"no answer to {self._unanswered} tries in {silence:.0f} s")

    def _slow_down(self, now: float, widest_gap: float, fewest_in_flight: int) -> None:
        """Double the gap and halve the requests in flight. A host that is slower already stays so."""
        doubled = max(_FIRST_GAP, 2 * self._gap)
        self._gap = max(self._gap, min(widest_gap, doubled))

        halved = max(fewest_in_flight, self._max_in_flight / 2)
        self._max_in_flight = min(self._max_in_flight, halved)
        self._slowed_at = now

    def _pause(self, until: float, reason: str) -> None:
        if until > self._next_start:
            self._next_start = until
            self.reason = reason

    def _give_up(self, reason: SkipReason, detail: str) -> None:
        if not self.given_up:
            self.given_up = UrlSkipped(reason, detail, whole_host=True)


def retry_after(header: str, date: str = "") -> float | None:
    """Return the seconds that a Retry-After header asks for.

    A date counts from the server's own Date header, as clocks differ.
    """
    is_a_number = header.strip().replace(".", "", 1).isdecimal()
    if is_a_number:
        return float(header)

    until = http_date(header)
    if not until:
        return None
    now = http_date(date) or time()
    return max(0.0, until - now)


def retry_pause(reason: SkipReason, tries: int, retry_times: int, on_site: bool) -> float | None:
    """Return the seconds until the next try of a URL that has failed `tries` times, if it gets one."""
    if reason is SkipReason.BUSY:
        retry_times += _EXTRA_TRIES_ON_SITE if on_site else _EXTRA_TRIES
    if reason not in TRANSIENT or tries > retry_times:
        return None
    return min(_RETRY_PAUSE * 2.0**tries, _LONGEST_RETRY_PAUSE)


class HostLimiter:
    """Lets requests to one host go when its `Backoff` allows. Enter it for the length of a request."""

    def __init__(self, backoff: Backoff, on_site: bool) -> None:
        self.backoff = backoff
        self._on_site = on_site
        self._in_flight = 0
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
            was_admitted = not turn.cancelled() and not turn.exception()
            if was_admitted:
                self._leave()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._leave()

    def _leave(self) -> None:
        self._in_flight -= 1
        self._admit()

    def _admit(self) -> None:
        """Let waiting requests go, in order, until one has to wait on."""
        if self._timer:
            self._timer.cancel()

        while self._waiting:
            now = monotonic()
            if self._waiting[0].cancelled():
                self._waiting.popleft()
            elif given_up := self.backoff.given_up:
                refusal = UrlSkipped(given_up.reason, given_up.detail, whole_host=True)
                self._waiting.popleft().set_exception(refusal)
            elif self._in_flight >= self.backoff.max_in_flight:
                return
            elif wait := self.backoff.wait(now):
                self._timer = asyncio.get_running_loop().call_later(wait, self._admit)
                return
            else:
                self._in_flight += 1
                self.backoff.start(now, self._on_site)
                self._waiting.popleft().set_result(None)
