"""How long a host, and a URL that failed, are left alone."""

import pytest

from sitecrawl.download import backoff
from sitecrawl.model.reasons import SkipReason


@pytest.mark.parametrize(
    ("header", "server_date", "seconds"),
    [
        (" 120", "", 120),
        ("Wed, 21 Oct 2015 07:28:30 GMT", "Wed, 21 Oct 2015 07:28:00 GMT", 30),
        ("Wednesday, 21-Oct-15 07:28:30 GMT", "", 0),
        ("-5", "", None),
        ("soon", "", None),
    ],
)
def test_retry_after(header, server_date, seconds):
    assert backoff.retry_after(header, server_date) == seconds


@pytest.mark.parametrize("reason", [SkipReason.BUSY, SkipReason.SERVER_ERROR])
def test_the_pace_slows_under_errors_and_recovers(reason):
    host = backoff.Backoff(concurrency=8, delay=0, max_wait=300)
    for now in range(6):
        host.failed(reason, now, now, retry=False, retry_after=None)
    host.start(10)
    assert host.wait(10) >= 0.25 and host.max_in_flight <= 2
    for _ in range(250):
        host.answered()
    host.start(99)
    assert (host.wait(99), host.max_in_flight) == (0, 8)


def test_one_bad_url_does_not_slow_its_host():
    host = backoff.Backoff(concurrency=8, delay=0, max_wait=300)
    for tries in range(9):
        host.failed(SkipReason.SERVER_ERROR, tries, tries, retry=tries > 0, retry_after=None)
    host.start(10)
    assert (host.wait(10), host.max_in_flight, host.given_up) == (0, 8, None)
