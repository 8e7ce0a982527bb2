"""Resolving and spelling URLs."""

import random

import pytest

from sitecrawl.model import urls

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
    ("written", "shown"),
    [
        ("http://ada:secret#1@site.test/", "http://site.test/"),
        ("http://site.test:8000?to=ada@site.test", "http://site.test:8000?to=ada@site.test"),
        ("http://site.test/a:b#c@d", "http://site.test/a:b#c@d"),
    ],
)
def test_a_password_with_an_unescaped_mark_is_not_shown(written, shown):
    assert urls.without_credentials(written) == shown
