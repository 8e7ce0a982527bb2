"""Delays, back-off and traps. Waits are checked from below only, so a slow machine cannot fail a test."""

import time
from datetime import date, timedelta
from email.utils import formatdate
from itertools import pairwise

import pytest

import sitecrawl
from tests.support.loopback import Served, a, redirect, sequence
from tests.support.running import left_out, scrapy_crawl


@pytest.mark.parametrize(("delay", "crawl_delay"), [(0.4, 0.1), (0.1, 0.4)])
def test_the_longer_delay_wins(site, save, delay, crawl_delay):
    site.update(
        {"/robots.txt": f"User-agent: *\nCrawl-delay: {crawl_delay}", "/": a("/a", "/b", "/c"), ...: "x"}
    )
    began = time.monotonic()
    save(delay=delay)
    assert all(when - began >= 0.4 * n for n, when in enumerate(site.times())) and len(site.times()) == 4


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_pauses_the_whole_host(site, save, as_date):
    def busy(seen):
        return Served(
            status=503, headers={"Retry-After": formatdate(time.time() + 3, usegmt=True) if as_date else 2}
        )

    first = sequence(busy, lambda seen: "ok")
    site.update({"/": a("/busy", "/next"), "/busy": lambda seen: first(seen)(seen), "/next": "x"})
    assert save(concurrency=1).counts["pages"] == 3
    assert site.times("/next")[0] - site.times("/busy")[0] >= 1.9


def test_a_pause_past_the_cap_stops_the_run_and_the_next_goes_on(site, save):
    site.update(
        {
            "/": a("/a", "/b"),
            "/a": sequence(Served(status=429, headers={"Retry-After": 86400}), "A"),
            "/b": "B",
        }
    )
    result = save(concurrency=1)
    assert (result.exit_code, site.asked) == (3, ["/", "/a"]) and "86,400 s" in result.stopped
    assert (save().counts["pages"], site.asked[2:]) in [(3, ["/a", "/b"]), (3, ["/b", "/a"])]


def test_long_waits_are_shown(site, out):
    site["/"] = sequence(Served(status=429, headers={"Retry-After": 4}), "ok")
    assert "the server asked for a pause" in scrapy_crawl("savesite", start=site.url, out=out).stderr


def test_retries_back_off(site, save):
    site.update({"/": a("/a"), "/a": Served(status=502)})
    assert save().exit_code == 3
    first, second = (later - earlier for earlier, later in pairwise(site.times("/a")))
    assert first >= 0.5 and second >= 1


def test_a_site_that_limits_its_rate_without_a_hint_is_saved_whole(site, save):
    granted, refused = [], []

    def limited(seen):
        full = sum(seen.when - when < 1 for when in granted) >= 15
        (refused if full else granted).append(seen.when)
        return Served(status=429) if full else "ok"

    site.update({"/": a(*range(60)), ...: limited})
    assert save().counts["pages"] == 61 and len(refused) < 30


def test_a_site_that_goes_away_is_given_up(site, save):
    site.update({"/": a(*range(300)), ...: lambda seen: site.close() or "last"})
    result = save(settings={"SITECRAWL_MAX_WAIT": 0.5})
    assert (
        result.exit_code == 3 and "not answering" in result.stopped and "not_yet" in left_out(result).values()
    )


def calendar(seen):
    day = date.fromisoformat(seen.target[-10:])
    return f"<h1>{day:%A %B %Y}</h1>No events." + a("/", *(f"/cal?d={day + timedelta(n)}" for n in (-1, 1)))


def number(seen):
    return int(seen.target.rpartition("=")[2])


@pytest.mark.parametrize(
    ("entrance", "endless", "most"),
    [
        ("/x/", a("one/", "two/", "three/"), 200),
        ("/x/", lambda seen: a(seen.target + "up/", seen.target + "down/"), 300),
        ("/x?a=b", lambda seen: a(seen.target + "&a=b"), 20),
        ("/cal?d=2024-05-01", calendar, 300),
        ("/list?page=1", lambda seen: "Nothing here." + a(f"/list?page={number(seen) + 1}"), 1020),
        ("/r?n=1", lambda seen: redirect(f"/r?n={number(seen) + 1}"), 25),
        ("/f?n=1", lambda seen: f"<iframe src=/f?n={number(seen) + 1}></iframe>", 12),
    ],
    ids=["folders", "absolute folders", "query", "calendar", "series", "redirects", "frames"],
)
def test_traps_end_and_are_named(site, entrance, endless, most):
    site.update({"/": a(entrance), ...: endless})
    result = sitecrawl.crawl(site.url, text=False, max_pages=2000)
    assert len(site.asked) < most and result.exit_code == 0
    assert set(left_out(result).values()) in ({"trap"}, {"redirect_loop"})


def test_honest_depth_is_no_trap(site):
    site["/"] = a("/list?page=1", "/2001/01/", "/a/b/c/d/e/f/g/h/i/j/k/l/a/b/")
    site.update({f"/list?page={n}": f"Page {n}" + a(f"/list?page={n + 1}") for n in range(1, 400)})
    months = [f"/{year}/{month:02}/" for year in range(2001, 2015) for month in range(1, 13)]
    site.update({month: a(following, f"/post{n}") for n, (month, following) in enumerate(pairwise(months))})
    site[...] = "end"
    assert sitecrawl.crawl(site.url).left_out == [] and {"/list?page=400", months[-1]} <= set(site.asked)


def test_the_agent_for_robots_txt_is_the_token_of_the_setting(site):
    site.update({"/": "x", "/robots.txt": "User-agent: mine\nDisallow: /"})
    with pytest.raises(sitecrawl.CrawlError, match="robots"):
        sitecrawl.crawl(site.url, settings={"ROBOTSTXT_USER_AGENT": "Mine/2.0"})
