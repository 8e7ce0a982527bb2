"""Asking as a browser does. For cookies, Chromium itself is the oracle."""

import gzip
import zlib

import sitecrawl
from sitecrawl.download import cookies
from tests.support.loopback import Served, a, redirect
from tests.support.running import contents

ODD_COOKIES = [
    *(
        "plain=1",
        "nameless",
        "=only-value",
        " spaced = a b ",
        'quoted="a;b"',
        "empty=",
        "comma=a,b",
        "=",
        "a=b=c",
    ),
    *(
        "bad-date=1; Expires=12 Mai 2098",
        "old=1; expires=Thu, 01-Jan-70 00:00:01 GMT",
        "far=1; Expires=1 jan 2068 1:2:3",
    ),
    *(
        "no-day=1; Expires=31 Feb 2001 00:00:00",
        "aged=1; Max-Age=0",
        "odd-age=1; Max-Age=1x",
        "neg=1; Max-Age=-5",
    ),
    *("both=1; Max-Age=99; Expires=1 Jan 2001 00:00:00", "deep=1; Path=/deep", "relative=1; Path=deep"),
    *(
        "twice=1; Path=/deep; Path=/",
        "foreign=1; Domain=other.test",
        "no-domain=1; Domain=",
        "own=1; Domain=127.0.0.1",
    ),
    *(
        "__Secure-a=1",
        "__Host-a=1; Secure; Path=/",
        "__Host-b=1; Secure",
        "secure=1; Secure",
        "long=" + "x" * 5000,
    ),
    *("unknown=1; Version=1; Port=1; Discard", "$dollar=1"),
]


def test_cookies_are_read_as_chromium_reads_them(site, browser):
    page, differ = browser.new_page(), {}
    for line in ODD_COOKIES:
        site.update({"/set": Served("x", headers={"Set-Cookie": line}), "/get": "x"})
        page.context.clear_cookies()
        page.goto(site.url + "set"), page.goto(site.url + "get")
        theirs = next(s for s in reversed(site.seen) if s.target == "/get").headers.get("Cookie", "")
        ours = cookies.CookieJar(filter(None, [cookies.parse(line, site.url + "set")])).header(
            site.url + "get"
        )
        differ |= {line: (ours, theirs)} if ours != theirs else {}
    assert differ == {}


def test_codings_on_two_header_lines_are_both_undone(site, save, out):
    body = zlib.compress(gzip.compress(b"PAGE"))
    site["/"] = Served(body, headers={"Content-Encoding": "gzip\r\nContent-Encoding: deflate"})
    save()
    assert contents(out)["index.html"] == b"PAGE"


def test_escapes_and_raw_bytes_go_back_as_they_came(site, save, out):
    site.update(
        {"/": a("/s?sig=a%2fb%7e", "/go", "/café"), "/s?sig=a%2fb%7e": "signed", "/voil%C3%A0": "there"}
    )
    site.update({"/go": redirect("/voilà".encode().decode("latin-1")), "/caf%c3%a9": "lower"})
    site["/caf%C3%A9"] = redirect("/caf%c3%a9")
    assert save().left_out == [] and {b"signed", b"there", b"lower"} < set(contents(out).values())


def test_a_feed_can_be_the_sitemap(site):
    feed = f"<rss><channel><link>/not</link><item><link>{site.url}post</link></item></channel></rss>"
    site.update({"/": "front", "/feed.xml": feed, "/post": "x"})
    sitecrawl.crawl(site.url, sitemap="/feed.xml")
    assert site.asked == ["/", "/feed.xml", "/post"]
