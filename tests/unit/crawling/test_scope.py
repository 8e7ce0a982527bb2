"""Which URLs belong to a crawl."""

import pytest

from sitecrawl import arguments
from sitecrawl.config import CrawlConfig
from sitecrawl.crawling.scope import Scope
from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import SkipReason


def scope(**given):
    return Scope(CrawlConfig("https://example.test/docs/a", arguments.parse(arguments.SAVE, given)))


@pytest.mark.parametrize(
    ("given", "url", "kind", "reason"),
    [
        ({}, "http://example.test/x", Kind.LINK, None),
        ({}, "http://example.test:443/x", Kind.LINK, None),
        ({}, "https://example.test:8080/", Kind.LINK, SkipReason.OTHER_HOST),
        ({}, "https://www.example.test/", Kind.LINK, SkipReason.OTHER_HOST),
        ({}, "ftp://example.test/", Kind.LINK, SkipReason.NOT_WEB),
        ({}, "https://cdn.test/a", Kind.STYLE, SkipReason.OTHER_HOST_ASSET),
        ({"assets": "all"}, "https://cdn.test/a", Kind.STYLE, None),
        ({"assets": "all"}, "https://cdn.test/a", Kind.FRAME, SkipReason.OTHER_HOST),
        ({"scope": "subdomains"}, "https://a.b.example.test/", Kind.LINK, None),
        ({"scope": "subdomains"}, "https://notexample.test/", Kind.LINK, SkipReason.OTHER_HOST),
        ({"scope": "path"}, "https://example.test/docs", Kind.LINK, None),
        ({"scope": "path"}, "https://example.test/docs2/", Kind.LINK, SkipReason.OUTSIDE_PATH),
        ({"scope": "path"}, "https://example.test/logo", Kind.ASSET, None),
        ({"hosts": "b.test"}, "https://b.test/", Kind.LINK, None),
        ({"include": "/docs/"}, "https://example.test/x", Kind.LINK, SkipReason.NOT_INCLUDED),
        ({"include": "/docs/"}, "https://example.test/x", Kind.ASSET, None),
        ({"exclude": "menü"}, "https://example.test/men%C3%BC", Kind.ASSET, SkipReason.EXCLUDED),
        ({}, "https://example.test/" + "a" * 8000, Kind.LINK, SkipReason.TOO_LONG),
        ({}, "https://example.test/logout", Kind.LINK, None),
        ({"cookies": "c"}, "https://example.test/users/sign_out", Kind.LINK, SkipReason.LOGOUT),
        (
            {"cookies": "c"},
            "https://example.test/wp-login.php?action=logout&n=1",
            Kind.LINK,
            SkipReason.LOGOUT,
        ),
        ({"cookies": "c"}, "https://example.test/w?title=Special:UserLogout", Kind.LINK, SkipReason.LOGOUT),
        ({"cookies": "c"}, "https://example.test/blog/why-logout-matters", Kind.LINK, None),
        ({"cookies": "c"}, "https://example.test/catalogoff", Kind.LINK, None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_scope(given, url, kind, reason):
    assert scope(**given).refuses(url, kind) is reason


def test_only_the_sites_own_urls_lose_their_tracking_parameters():
    assert (
        scope().clean("https://example.test/?b=%20&utm_source=x&a&gclid=1") == "https://example.test/?b=%20&a"
    )
    assert scope().clean("https://example.test/?utm_id=1") == "https://example.test/"
    assert scope().clean("https://other.test/?utm_id=1") == "https://other.test/?utm_id=1"
