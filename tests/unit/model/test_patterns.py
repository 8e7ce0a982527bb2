import pytest

from sitecrawl.model import patterns
from sitecrawl.model.errors import UsageError

SITE = "https://example.test/docs/"


@pytest.mark.parametrize(
    ("typed", "url", "matches"),
    [
        ("https://example.test/shop/*", "http://www.example.test/shop/a/b?c", True),
        ("EXAMPLE.test/shop/*", "https://example.test/shop/", True),
        ("/shop/*", "https://example.test/shopping", False),
        ("/shop/*", "https://cdn.test/shop/a", False),
        ("/shop", "https://example.test/shop/", True),
        ("/shop", "https://example.test/shop/a", False),
        (" <https://example.test/menü 1#top> ", "https://example.test/men%C3%BC%201", True),
        ("/men%c3%bc/*", "https://example.test/men%C3%BC/1", True),
        ("*.pdf", "https://cdn.test/a.pdf", True),
        ("*.pdf", "https://example.test/a_pdf", False),
        ("/cal?month=*&view=day", "https://example.test/cal?month=3&view=day", True),
        ("/cal?month=*", "https://example.test/calxmonth=3", False),
        ("/a[1]/(b)+*", "https://example.test/a[1]/(b)+c", True),
        ("/a%2A/*", "https://example.test/ab/c", False),
        ("https://*.example.test/*", "https://img.example.test/a", True),
        ("example.test*", "https://example.test/a/b", True),
        ("/" + "*a" * 30 + "b", "https://example.test/" + "a" * 5000, False),
    ],
)
def test_what_a_pattern_matches(typed, url, matches):
    assert patterns.Matcher([patterns.read(typed, SITE)]).matches(url) == matches


@pytest.mark.parametrize("typed", [r"\.pdf$", "^/shop", "/shop/.*", "", "mailto:a@b.test"])
def test_what_is_no_pattern(typed):
    with pytest.raises(UsageError):
        patterns.read(typed, SITE)
