import random

import pytest

from sitecrawl import arguments
from sitecrawl.config import CrawlConfig
from sitecrawl.crawling.scope import Scope
from sitecrawl.model import urls
from sitecrawl.model.errors import UsageError
from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import SkipReason

BASE = urls.Base("http://example.test/a/b.html?q=1")


@pytest.mark.parametrize(
    ("written", "url"),
    [
        ("c", "http://example.test/a/c"),
        ("", "http://example.test/a/b.html?q=1"),
        ("?z", "http://example.test/a/b.html?z"),
        ("http:?z", "http://example.test/a/b.html?z"),
        (" \t../../../c\n.html ", "http://example.test/c.html"),
        ("\\x\\y", "http://example.test/x/y"),
        ("//EXAMPLE.test:80/X", "http://example.test/X"),
        ("/%7euser/%c3%bc/%2f", "http://example.test/~user/%C3%BC/%2F"),
        ("/ü x", "http://example.test/%C3%BC%20x"),
        ("/a #b", "http://example.test/a%20"),
        ("a^b:c/%5e?^", "http://example.test/a/a^b:c/%5E?^"),
        ("/100%/%41", "http://example.test/100%/%41"),
        ("/?b=2&a=1&a=0", "http://example.test/?b=2&a=1&a=0"),
        ("https://me:secret@bücher.test/", "https://xn--bcher-kva.test/"),
        ("ftp://files.test/x", "ftp://files.test/x"),
        ("mailto:me@example.test", None),
        ("javascript:void(0)", None),
        ("file:///etc/hosts", None),
    ],
)
def test_resolving(written, url):
    assert BASE.resolve(written)[0] == url


def test_a_query_is_in_the_pages_charset_and_a_path_never_is():
    assert urls.Base("http://x.test/", "gbk").resolve("/中?q=中#中") == (
        "http://x.test/%E4%B8%AD?q=%D6%D0",
        "#中",
    )


def test_resolving_twice_changes_nothing():
    chance, resolved = random.Random(1), 0
    for _ in range(5000):
        written = "".join(chance.choices([*"/.?&%#aB2eE \\:@é'", "%2e", "%41", "%25", "//"], k=8))
        try:
            url = BASE.resolve(written)[0]
        except ValueError:
            continue
        if url and urls.is_web(url):
            resolved += 1
            assert BASE.resolve(url) == (url, ""), written
    assert resolved > 3000


@pytest.mark.parametrize(
    ("typed", "url", "login"),
    [
        ("  Example.COM ", "https://example.com/", None),
        ("HTTP://Example.com/Docs#top", "http://example.com/Docs", None),
        ("<https://example.com/a b>", "https://example.com/a%20b", None),
        ("example.com:8443/x", "https://example.com:8443/x", None),
        ("localhost:8000", "http://localhost:8000/", None),
        ("127.0.0.1", "http://127.0.0.1/", None),
        ("[::1]:8000/", "http://[::1]:8000/", None),
        ("例え.jp", "https://xn--r8jz45g.jp/", None),
        ("me:p%40ss@example.com", "https://example.com/", ("me", "p@ss")),
        ("https://me:p@ss@example.com/", "https://example.com/", ("me", "p@ss")),
    ],
)
def test_a_start_as_people_paste_it(typed, url, login):
    assert urls.parse_start(typed) == (url, login)


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("start", "file:///notes.html", "only http and https"),
        ("start", "./notes.html", "not a web address"),
        ("start", "https://me:hunter/2@x.test/", "in a password"),
        ("max_pages", "0", "1 or more"),
        ("max_depth", "-1", "0 or more"),
        ("timeout", "0", "more than 0"),
        ("delay", "nan", "seconds"),
        ("max_size", "big", "500M"),
        ("scope", "domain", "host, path, subdomains"),
        ("include", "[", "regular expression"),
        ("text", "maybe", "1 or 0"),
        ("hosts", "*.x.test", "scope=subdomains"),
        ("maxpages", "1", "max_pages"),
        ("url", "x.test", "start"),
        ("check", "1", "of extlinks"),
        ("user_agent", "x", "-s USER_AGENT"),
    ],
)
def test_bad_arguments_are_named(name, value, said):
    with pytest.raises(UsageError) as caught:
        arguments.parse(arguments.SAVE, {name: value})
    assert name in str(caught.value) and said in str(caught.value) and "hunter" not in str(caught.value)


def test_good_arguments():
    given = {"max_size": "1.5 GB", "text": "YES", "rewrite": False, "hosts": "A.test, https://b.test:81/x"}
    parsed = arguments.parse(arguments.SAVE, given | {"drop_params": "", "max_pages": "", "_job": "7"})
    assert (parsed.max_size, parsed.text, parsed.rewrite) == (3 * 2**29, True, False)
    assert (parsed.hosts, parsed.drop_params, parsed.max_pages) == (("a.test", "b.test:81"), (), None)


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


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("http://ada:secret#1@site.test/", "http://site.test/"),
        ("http://site.test:8000?to=ada@site.test", "http://site.test:8000?to=ada@site.test"),
        ("http://site.test/a:b#c@d", "http://site.test/a:b#c@d"),
    ],
)
def test_a_password_with_an_unescaped_mark_is_not_shown(written, shown):
    assert urls.without_credentials(written) == shown
