"""Which addresses only track visitors."""

import pytest

from sitecrawl.quirks.trackers import is_tracker


@pytest.mark.parametrize(
    ("url", "tracks"),
    [
        ("https://www.google-analytics.com/analytics.js", True),
        ("https://www.facebook.com/tr?id=1", True),
        ("https://www.facebook.com/trips.png", False),
        ("https://notdoubleclick.net/a.js", False),
        ("https://fonts.googleapis.com/css?from=doubleclick.net", False),
    ],
)
def test_trackers(url, tracks):
    assert is_tracker(url) is tracks
