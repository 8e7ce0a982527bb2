"""The HTML report, in Chromium."""

import csv
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import sitecrawl
from tests.support.loopback import GIF, Served, a, redirect

HOSTILE = "</script><img src=x onerror=\"document.title='ran'\">"


@pytest.fixture
def report(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture
def show(browser, report):
    """Opens the report. At the end, it must have asked for nothing and raised no error."""
    trouble = []

    def opened(**options):
        page = browser.new_page(**options)
        page.on(
            "request",
            lambda request: (
                not request.url.startswith((report.as_uri(), "blob:")) and trouble.append(request.url)
            ),
        )
        page.on("pageerror", lambda error: trouble.append(error))
        page.goto(report.as_uri())
        return page

    yield opened
    assert trouble == []


@pytest.fixture
def audit(site, other, report):
    other.update({"/ok": "x", "/old": redirect("/ok"), "/403": Served(status=403)})
    links = a(*(other.url + link for link in ("ok", "old", "403", "ok#no")), "/two", "/lost#a")
    dead = f"<a href={other.url}404>{HOSTILE.replace('<', '&lt;')}</a>"
    site.update({"/": links + dead, "/two": f"<a href={other.url}404>needle</a>"})
    sitecrawl.links(site.url, check=True, report=report)


def cells(page, column):
    return page.locator(f"#rows td:nth-child({column})").all_inner_texts()


def test_it_opens_on_the_causes_and_leads_to_inert_rows(audit, show):
    page = show()
    assert re.match(
        r"As of 20\d\d-.* is complete, and found 3 failing links, from 2 causes", page.inner_text("#verdict")
    )
    assert cells(page, 1) == ["broken", "missing-anchor", "not read", "unverified", "moved", "ok"]
    page.click("#rows a")
    page.click("summary")
    page.wait_for_selector("details li")
    assert HOSTILE in cells(page, 5)[0] and "needle" in cells(page, 5)[0]
    assert (page.locator("img").count(), page.title()[:10]) == (0, "Link check")


def test_views_by_page_and_host_and_a_search_by_words(audit, show, other):
    page = show()
    page.click("text=By host")
    assert cells(page, 2)[0] == f"127.0.0.1:{other.port}"
    page.click("text=By page")
    page.fill("#search", "/two")
    page.click("#rows a")
    assert cells(page, 2) == [other.url + "404"]
    page.click("#filters button")
    page.fill("#search", "ok")
    assert "broken" not in cells(page, 1) and "ok" in cells(page, 1)


def test_the_address_keeps_the_view_and_the_rows_can_be_saved(audit, show, other):
    page = show()
    page.click("text=Every URL")
    page.keyboard.type("/NEEDLE")
    page.reload()
    assert (cells(page, 1), page.input_value("#search")) == (["broken"], "NEEDLE")
    page.goto("about:blank")
    page.go_back()
    assert cells(page, 1) == ["broken"]
    with page.expect_download() as saved:
        page.click("#save")
    [_, row] = csv.reader(saved.value.path().read_text("utf-8-sig").splitlines())
    assert row[:3] == ["broken", other.url + "404", "404"]


def test_by_keyboard_alone(audit, show):
    page = show()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert cells(page, 1) == ["missing-anchor"]
    for key in ("/", *["Tab"] * 7, "Enter"):
        page.keyboard.press(key)
    assert cells(page, 3) == ["200"] and page.evaluate("document.activeElement.parentNode.id") == "filters"


@pytest.mark.parametrize(
    ("front", "arguments", "words", "tone"),
    [
        (a("/lost"), {}, "is whole, though the site itself lacks 1 URL", "good"),
        (a("/a", "/b"), {"max_pages": 1}, "not whole: 2 URLs went unfetched.*raise max_pages", "warn"),
        (Served(status=403), {}, "this run failed: cannot get", "bad"),
    ],
)
def test_a_save_says_first_whether_it_is_whole(site, save, report, front, arguments, words, tone):
    site["/"] = front
    report.write_text("Saved")
    with suppress(sitecrawl.CrawlError):
        save(report=report, **arguments)
    assert re.search(f'id="verdict" class="{tone}">As of [^<]*{words}', report.read_text("utf-8"))


def test_a_check_that_was_cut_short_says_so(site, report):
    site.update({"/": a("/a", "/b"), ...: "fine"})
    sitecrawl.links(site.url, check=True, internal=True, max_pages=1, report=report)
    assert "only part of the site was read (1 page): 2 pages went unfetched" in report.read_text("utf-8")


def luminance(colour):
    channels = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
    return sum(
        w * ((c + 0.055) / 1.055) ** 2.4 for w, c in zip((0.2126, 0.7152, 0.0722), channels, strict=True)
    )


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_is_legible_in_both_schemes_and_on_a_phone(audit, show, scheme):
    page = show(color_scheme=scheme, viewport={"width": 380, "height": 700})
    ground = luminance(page.evaluate("getComputedStyle(document.querySelector('.card')).backgroundColor"))
    inks = page.evaluate("[...document.querySelectorAll('main *')].map(e => getComputedStyle(e).color)")
    assert (ground > 0.5) == (scheme == "light") and page.evaluate("document.body.scrollWidth") <= 380
    assert page.locator("th button").first.bounding_box()["height"] >= 44
    assert "Cause" in page.evaluate("getComputedStyle(document.querySelector('td.name'), '::before').content")
    for ink in map(luminance, set(inks)):
        assert (max(ink, ground) + 0.05) / (min(ink, ground) + 0.05) >= 4.5


def test_many_rows_are_searched_and_few_are_drawn(site, report, show):
    site["/"] = a(*(f"https://h{n % 50}.test/{n}." for n in range(20_000)))
    sitecrawl.links(site.url, report=report)
    page = show()
    page.click("text=Every URL")
    page.locator(".pager button").last.click()
    assert (page.inner_text("#count"), len(cells(page, 2))) == ("51–100 of 20,000", 50)
    page.fill("#search", "/19999.")
    assert cells(page, 2) == ["https://h49.test/19999."]


def test_a_rendered_saves_report_leads_to_the_copy(site, save, report, browser):
    site.update(
        {"/": a("/secret", "/a") + "<img src=big/i.gif>", "/a": "one", "/big/i.gif": GIF + bytes(5000)}
    )
    site["/robots.txt"] = "User-agent: *\nDisallow: /secret"
    with ThreadPoolExecutor() as thread:  # the test's own browser has this thread's event loop
        thread.submit(save, report=report, render=True).result()
    page = browser.new_page()
    page.goto(report.as_uri())
    assert cells(page, 1)[0] == "refused" and "robots.txt" in cells(page, 2)[0]
    page.click("text=By folder")
    assert (cells(page, 1)[0], cells(page, 4)[0]) == ("/big/", "4.9 KiB")
    page.click("text=Every URL")
    page.click("text=a.html")
    assert page.url.startswith("file:") and page.inner_text("body") == "one"
