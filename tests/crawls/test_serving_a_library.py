"""`serve` over a folder that changes, and the bar that it adds to pages."""

import shutil

import sitecrawl
from tests.support.app import Client
from tests.support.loopback import a
from tests.support.running import serving

AS_A_BROWSER = {"Accept": "text/html", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document"}
HOSTILE = (
    "<style>aside, aside *, html > :not(body) {display: none !important} a {outline: 0 !important}</style>"
)


def test_sites_come_and_go_and_are_refreshed_meanwhile(site, other, make_site, save, out):
    site["/"] = "<title>First</title>Monday " + a(other.url + "x")
    other.update({"/": "<title>Second</title>" + a("/x"), "/x": "Early"})
    save(other.url)
    save()
    with serving(out) as origin:
        client = Client(origin.rstrip("/") + "/")
        site["/"] = site["/"].replace("Monday", "Friday")
        other["/x"] = "Late"
        save(other.url)
        save()
        third = make_site()
        third["/"] = "<title>Third</title>Welcome"
        save(third.url)
        assert all(title in client.get("_sitecrawl/").text for title in ("First", "Second", "Third"))
        assert "Welcome" in client.get(f"_sitecrawl/at/@127.0.0.1_{third.port}").text
        assert "0 pages" in client.get("_sitecrawl/search?q=monday").text
        assert "<mark>Monday</mark>" in client.get("_sitecrawl/search?q=monday&all=1").markup

        old = client.get(f"_sitecrawl/at/1@127.0.0.1_{site.port}/", **AS_A_BROWSER)
        link = old.markup.partition('href="')[2].partition('"')[0]
        assert "Monday" in old.text and "Early" in client.get(link).text

        for state in (out / ".sitecrawl").glob(f"*_{third.port}"):
            shutil.move(state, out.parent / "moved")
        listed = client.get("_sitecrawl/")
        assert listed.status == 200 and "Third" not in listed.text


def test_other_spellings_of_a_query_and_what_is_no_search(site, save, out):
    site.update({"/": a("/?p=35", "/list?a=1&b=2", "/private"), "/?p=35": "Post", "/list?a=1&b=2": "Rows"})
    site["/robots.txt"] = "User-agent: *\nDisallow: /private"
    save()
    save()
    with serving(out, "--at", "1") as origin:
        client = Client(origin.rstrip("/") + "/")
        assert "Post" in client.get("index.php?p=35").text and "Rows" in client.get("list?b=2&a=1").text
        assert "not in the copy" in client.get("timetable?term=x", **AS_A_BROWSER).text
        assert "pages found" in client.get("search?term=x", **AS_A_BROWSER).text
        assert "asks programs not to" in client.get("private", **AS_A_BROWSER).text
    assert len(sitecrawl.history(out)) == 2


def test_the_bar_shows_on_any_page_covers_no_end_and_can_be_closed(site, save, out, browser):
    site["/"] = f"<!doctype html>{HOSTILE}<div style=height:2000px>Top</div><p id=end style=margin:0>End</p>"
    save()
    with serving(out, "--at", "1") as origin:
        page = browser.new_page()
        page.goto(origin)
        bar = page.locator("#sitecrawl-banner")
        page.keyboard.press("Tab")
        assert (
            bar.is_visible()
            and page.evaluate("getComputedStyle(document.activeElement).outlineStyle") != "none"
        )

        page.evaluate("scrollTo(0, 9999)")
        page.wait_for_function("document.querySelector('#sitecrawl-banner').getBoundingClientRect().top == 0")
        page.get_by_role("button", name="Close").click()
        assert not bar.count()

    with serving(out) as origin:
        page.goto(origin)
        assert page.inner_text("body").split() == ["Top", "End"]
        page.get_by_text("Versions").click()
        page.get_by_text("All saved sites").click()
        assert "1 site saved here" in page.inner_text("body")
