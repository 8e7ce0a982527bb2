"""WACZ files, read by warcio, by their validator, and by ReplayWeb.page in a browser."""

import io
import json
import os
import tracemalloc
import zipfile
from itertools import repeat

import pytest
from warcio.archiveiterator import ArchiveIterator

import sitecrawl
from tests.crawls.test_format import unpack
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.running import PROJECT, program, run, until

READER = PROJECT / ".tools" / "replaywebpage"
SESSION = "?PHPSESSID=0a1b2c3d4e5f"
APP = """<!doctype html><title>App</title><div id=root></div><script src=/app.js></script>"""
ROUTER = """addEventListener("popstate", () => history.pushState(0, "", location.pathname));
root.innerHTML = "<a href=/settings>Settings</a>";"""


def page(title, body=""):
    return f"<!doctype html><meta charset=utf-8><title>{title}</title><h1>{title}</h1>{body}"


def records(path):
    """Each response by its URL, with its body, read at the place that the index gives."""
    found = {}
    with zipfile.ZipFile(path) as package:
        lines = package.read("indexes/index.cdx").splitlines()
        assert lines == sorted(lines)
        for line in (json.loads(line.split(b" ", 2)[2]) for line in lines):
            data = package.read(f"archive/{line['filename']}")[int(line["offset"]) :][: int(line["length"])]
            record = next(ArchiveIterator(io.BytesIO(data), check_digests="raise"))
            record.body = record.content_stream().read()
            assert record.rec_headers["WARC-Target-URI"] == line["url"]
            found[line["url"]] = record
    return found


@pytest.fixture
def wacz(site, save, out, tmp_path):
    links = a("/Old", "/cart" + SESSION, "/%7Eann/", "/menü", "/docs/", "/docs/index.html", "/built")
    site["/"] = Served(
        page("Front", links + "<img src=/i.gif>"), headers={"Set-Cookie": "id=SECRET; s=0a1b2c3d4e5f"}
    )
    site.update({"/Old": redirect("/tea"), "/tea": page("Tea", "Oolong"), "/i.gif": GIF})
    site.update(
        {"/cart" + SESSION: page("Cart"), "/cart": page("Cart"), "/~ann/": page("Ann"), "/menü": page("Menu")}
    )
    site.update({"/docs/": page("Docs"), "/docs/index.html": page("Docs")})
    site["/built"] = "<!doctype html><title>Built</title><h1></h1><script src=/built.js></script>"
    site["/built.js"] = (
        "fetch('/data.json').then(r => r.json()).then(d => document.querySelector('h1').append(d.title))"
    )
    site["/data.json"] = Served('{"title": "Built"}', type="application/json")
    save()
    site.forget()
    return sitecrawl.export(out, tmp_path / "site.wacz").path


def test_records_are_as_served_and_without_secrets(site, wacz):
    found = records(wacz)
    front, old, cart = (found[site.url + path] for path in ("", "Old", "cart" + SESSION))
    assert front.body == site["/"].body.encode()
    assert "SECRET" not in str(front.http_headers)
    assert (old.http_headers.get_statuscode(), old.http_headers["Location"]) == ("301", site.url + "tea")
    assert cart.http_headers["Location"] == site.url + "cart"
    marked = [bool(record.rec_headers["Sitecrawl-Reconstructed"]) for record in (front, old, cart)]
    assert marked == [False, False, True]
    with zipfile.ZipFile(wacz) as package:
        pages = [json.loads(line) for line in package.read("pages/pages.jsonl").splitlines()[1:]]
    assert [listed["title"] for listed in pages if "Oolong" in listed["text"]] == ["Tea"]


def test_it_is_valid(wacz):
    checked = run([program("wacz"), "validate", "-f", wacz])
    assert (checked.returncode, "Validation succeeded" in checked.stdout) == (0, True), checked


def test_it_replays_in_replaywebpage(site, other, wacz, browser):
    if not (READER / "sw.js").is_file():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no ReplayWeb.page; .ci/run installs it")
    other["/"] = (
        "<!doctype html><script src=/ui.js></script>"
        f"<replay-web-page style='height: 90vh; display: block' source=/site.wacz url={site.url}>"
    )
    other["/site.wacz"] = Served(wacz.read_bytes(), type="application/zip")
    scripts = {"/ui.js": "ui.js", "/replay/ui.js": "ui.js", "/replay/sw.js": "sw.js"}
    other[...] = lambda seen: (
        (name := scripts.get(seen.target.partition("?")[0]))
        and Served((READER / name).read_bytes(), type="text/javascript")
    )
    tab = browser.new_page()
    tab.goto(other.url)
    # The reader may open its frame before its service worker is there to answer.
    is_ready = "async () => (await navigator.serviceWorker.getRegistration('/replay/'))?.active?.state"
    until(lambda: tab.evaluate(is_ready) == "activated")
    tab.reload()
    shown = tab.frame_locator("iframe").frame_locator("iframe")
    titles = {"/Old": "Tea", "/cart" + SESSION: "Cart", "/%7Eann/": "Ann", "/menü": "Menu", "/built": "Built"}
    for link, title in (titles | {"/docs/": "Docs", "/docs/index.html": "Docs"}).items():
        shown.get_by_role("link", name=link, exact=True).click()
        shown.get_by_role("heading", name=title).evaluate("() => setTimeout(() => history.back())")
    assert shown.locator("img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 1
    assert site.asked == []


def test_an_app_answers_for_the_routes_that_were_not_saved(site, save, out, tmp_path, chromium):
    site.update({...: APP, "/app.js": ROUTER})
    save(exclude="settings", render=True)
    route = records(sitecrawl.export(out, tmp_path / "app.wacz").path)[site.url + "settings"]
    assert route.body == site[...].encode()
    assert "app" in route.rec_headers["Sitecrawl-Reconstructed"]


def test_format_1_records_say_that_they_are_reconstructed(out, tmp_path):
    unpack(1, out)
    export = sitecrawl.export(out, tmp_path / "old.wacz")
    found = records(export.path)
    assert all(record.rec_headers["Sitecrawl-Reconstructed"] for record in found.values())
    assert "菜单" in found["http://example.test/docs/men%C3%BC"].body.decode("gbk")
    assert any("reconstructed" in note for note in export.notes)


def test_a_large_file_is_streamed(site, save, out, tmp_path):
    site.update({"/": a("/film.mp4"), "/film.mp4": Served(repeat(bytes(2**20), 48), type="video/mp4")})
    save()
    tracemalloc.start()
    try:
        export = sitecrawl.export(out, tmp_path / "film.wacz")
        assert tracemalloc.get_traced_memory()[1] < 16 * 2**20
    finally:
        tracemalloc.stop()
    assert len(records(export.path)[site.url + "film.mp4"].body) == 48 * 2**20
