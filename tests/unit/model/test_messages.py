"""The dates in HTTP headers."""

import pytest

from sitecrawl.model.messages import http_date


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("Sun, 09 Sep 2001 01:46:40 GMT", 10**9),
        ("Sunday, 09-Sep-01 01:46:40 GMT", 10**9),
        ("Sun Sep  9 01:46:40 2001", 10**9),
        ("yesterday", None),
    ],
)
def test_http_date(header, seconds):
    assert http_date(header) == seconds
