"""The HTML report, in Chromium."""

import re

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
        page.on("request", lambda request: request.url != report.as_uri() and trouble.append(request.url))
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


def test_worst_first_with_every_source_and_inert_text(audit, show):
    page = show()
    assert cells(page, 1) == ["broken", "missing-anchor", "unverified", "moved", "ok", "not read"]
    page.click("summary")
    page.wait_for_selector("details li")
    assert HOSTILE in cells(page, 5)[0] and "needle" in cells(page, 5)[0]
    assert (page.locator("img").count(), page.title()[:10]) == (0, "Link check")
    assert page.inner_text(".bar").split() == ["127.0.0.1", "5"]


def test_by_keyboard_alone(audit, show):
    page = show()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert cells(page, 1) == ["missing-anchor"]
    page.keyboard.press("Enter")
    page.keyboard.type("/NEEDLE")
    assert cells(page, 1) == ["broken"]
    for key in ("Tab", "Enter", *["Tab"] * 5, "Enter"):
        page.keyboard.press(key)
    assert cells(page, 3) == ["404", "403", "200", "200", "200", ""]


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
    for ink in map(luminance, set(inks)):
        assert (max(ink, ground) + 0.05) / (min(ink, ground) + 0.05) >= 4.5


def test_fifty_thousand_rows_are_searched_and_few_are_drawn(site, report, show):
    site["/"] = a(*(f"https://h{n % 50}.test/{n}." for n in range(50_000)))
    sitecrawl.links(site.url, report=report)
    page = show()
    assert (page.inner_text("#count"), len(cells(page, 2))) == ("1–100 of 50,000", 100)
    page.fill("#search", "/49999.")
    assert cells(page, 2) == ["https://h49.test/49999."]


def test_a_saves_report_says_why_a_page_is_missing(site, save, report, show):
    site.update({"/": a("/secret", "/a") + "<img src=i.gif>", "/a": "one", "/i.gif": GIF})
    site["/robots.txt"] = "User-agent: *\nDisallow: /secret"
    save()
    site["/a"] = "two"
    save(report=report)
    page = show()
    assert cells(page, 1) == ["left out", "changed", "unchanged", "unchanged"]
    assert (
        "robots.txt" in cells(page, 4)[0]
        and page.get_attribute("#rows td:nth-child(5) a", "href") == site.url
    )
    page.click(".bar:has-text('image/gif')")
    assert cells(page, 3) == [f"{len(GIF)} B"]
