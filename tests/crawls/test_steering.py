"""Seeing a site's sections, and choosing what a save takes."""

import json
import re
import subprocess
import time
from urllib.request import urlopen

import pytest

import sitecrawl
from sitecrawl.storage.layout import sites
from sitecrawl.views.folder.verify import verify
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.papers import pdf
from tests.support.running import PROJECT, SITECRAWL, contents, is_whole, left_out, run, serving, until
from tests.support.sprawl import prose


def shop(site, after=0.0):
    def item(seen):
        number = int(seen.target.rpartition("/")[2])
        return Served(prose(number) + a(*(f"/shop/{number * 10 + n}" for n in range(1, 11))), after=after)

    site["/"] = a("/shop/0", *(f"/news/{n}" for n in range(5)))
    site.update({f"/news/{n}": prose(-n - 1) for n in range(5)})
    site[...] = lambda seen: item(seen) if seen.target.startswith("/shop/") else None


def section(out, pattern):
    [found] = [found for found in sitecrawl.status(out)[0].sections if found.pattern.endswith(pattern)]
    return found.saved, found.waiting, found.left_out


def test_a_short_look_names_the_skip_and_that_can_be_undone(site, save, out):
    shop(site)
    notes = " ".join(save(max_pages=20).notes)
    assert f"127 waiting, 14 saved; to leave out: sitecrawl skip '{site.url}shop/*'" in notes
    assert section(out, "/shop/*") == (14, 127, 0) and section(out, "/news/*") == (5, 0, 0)

    assert sitecrawl.skip("/shop/*", out).waiting == 127 and section(out, "/shop/*") == (14, 0, 127)
    site.forget()
    assert is_whole(save()) and not [target for target in site.asked if "shop" in target]
    assert sitecrawl.fates("/shop/0", out)[0].reason == "skipped" and "shop/0.html" in contents(out)
    with pytest.raises(sitecrawl.UsageError, match="--undo"):
        save(site.url + "shop/1")

    sitecrawl.skip(site.url + "shop/*", out, undo=True)
    [status] = sitecrawl.status(out)
    assert not status.whole and "a skip was undone" in status.verdict and status.skips == []
    sitecrawl.skip("/shop/*", out)
    assert sitecrawl.status(out)[0].whole

    sitecrawl.skip("/shop/*", out, undo=True)
    save(max_pages=8)
    assert "/shop/0" in site.asked and "undone" not in sitecrawl.status(out)[0].verdict


def test_a_skip_ends_what_a_running_save_has_queued_and_in_flight(site, out):
    shop(site)
    site["/shop/3"] = Served("never in time", after=100)
    command = [*SITECRAWL, "save", site.url, "--out", out, "--delay", "0.02", "-s", "LOGSTATS_INTERVAL=0.5"]
    with subprocess.Popen(command, cwd=PROJECT, stderr=subprocess.PIPE, text=True) as save:
        try:
            assert any("growing: /shop/*" in line for line in save.stderr)
            [status] = map(json.loads, run([*SITECRAWL, "status", out, "--json"]).stdout.splitlines())
            assert status["running"] and status["sections"][0]["waiting"] > 100
            assert run([*SITECRAWL, "skip", "/shop/*", out]).returncode == 0
            assert "that you have skipped" in save.stderr.read() and save.wait() == 0
        finally:
            save.kill()
    assert len(sitecrawl.history(out)) == 1 and sitecrawl.fates("/shop/3", out)[0].reason == "skipped"
    assert not sitecrawl.status(out)[0].running and verify(sites(out)[0]).damage == []


def test_undoing_a_skip_reaches_the_running_save(site, save, out):
    site.update({"/": a("/a", "/b"), "/a": "a", "/b": "b"})
    save(max_depth=0)
    sitecrawl.skip("/a", out)

    def undo(seen):
        sitecrawl.skip("/a", out, undo=True)
        until(lambda: "/a" in site.asked)
        return "b"

    site["/b"] = undo
    assert is_whole(save()) and "a.html" in contents(out)


@pytest.fixture
def library(site):
    site["/"] = a("/shelf/") + "<img src=/logo.gif><link rel=stylesheet href=/s.css>"
    site["/shelf/"] = (
        '<a href="/files/a.pdf">Minutes &lt;1998&gt;</a> <a href="/download?id=7">The plan</a>'
        + a("/download?id=8", "/film?id=1", "/wiki/File:b.mp4", "/files/c.docx", "/about")
        + "<video src=/d.webm></video>"
    )
    site.update({"/logo.gif": GIF, "/s.css": "p{background:url(/bg.gif)}", "/bg.gif": GIF + b"2"})
    site["/files/a.pdf"] = Served(pdf("one"), type="application/pdf")
    site["/download?id=7"] = redirect("/store/abc", 302)
    site["/store/abc"] = Served(pdf("two"), type="application/octet-stream")
    site["/download?id=8"] = "<p>A page about downloading" + a("/about")
    site["/film?id=1"] = site["/d.webm"] = Served(b"film", type="video/webm")
    site["/wiki/File:b.mp4"] = "<p>A page about a film"
    site["/files/c.docx"] = Served(b"PK", type="application/octet-stream")
    site["/about"] = "<p>About"


@pytest.mark.parametrize(
    ("only", "kept", "unasked"),
    [
        ("pdf", {"files/a.pdf", "store/abc"}, {"/logo.gif", "/s.css", "/d.webm"}),
        ("documents", {"files/a.pdf", "store/abc", "files/c.docx"}, {"/logo.gif"}),
        ("*.GIF,video", {"logo.gif", "bg.gif", "film@id=1.webm", "d.webm"}, set()),
    ],
)
def test_only_keeps_some_kinds(site, save, out, library, only, kept, unasked):
    for _ in range(2):
        assert is_whole(save(only=only)) and set(contents(out)) == {"index.html", *kept}
        assert unasked.isdisjoint(site.asked) and verify(sites(out)[0]).damage == []


def test_the_front_page_lists_what_only_has_kept(site, save, out, library, tmp_path):
    front = save(only="pdf").front_page.read_text("utf-8")
    row = r'href="files/a.pdf".*?a.pdf.*?Minutes &lt;1998&gt;.*?/shelf/.*?href="store/abc".*?The plan'
    assert re.search(row, front, re.S)
    assert sitecrawl.fates("/shelf/", out)[0].reason == "other_kind"
    with serving(out) as address, urlopen(address) as served:
        assert b'href="/files/a.pdf"' in served.read()
    assert sitecrawl.export(out, tmp_path / "a.wacz").other_files == 2
    sitecrawl.export(out, tmp_path / "public")
    assert 'href="files/a.pdf"' in (tmp_path / "public" / "index.html").read_text("utf-8").replace('"./', '"')

    save()
    assert b"shelf" in contents(out)["index.html"] and b"Made by" not in contents(out)["index.html"]


def test_without_goes_by_the_answers_type(site, save, out, library):
    result = save(without="video,docx")
    assert is_whole(result) and "wiki/File_b.mp4.html" in contents(out) and "/d.webm" not in site.asked
    assert left_out(result) == dict.fromkeys(["/film?id=1", "/d.webm", "/files/c.docx"], "other_kind")


@pytest.mark.parametrize("narrowing", [{"scope": "path"}, {"include": "shelf"}])
def test_a_narrowed_save_brings_the_documents_that_its_pages_link_to(site, save, out, library, narrowing):
    site["/robots.txt"] = f"Sitemap: {site.url}map.txt"
    site["/map.txt"] = f"{site.url}files/unlinked.pdf\n{site.url}files/a.pdf"
    for _ in range(2):
        assert is_whole(save(site.url + "shelf/", **narrowing))
        assert set(contents(out)) - {"index.html", "shelf/index.html", "d.webm"} == {
            *("files/a.pdf", "files/c.docx", "store/abc")
        }
    assert {"/about", "/files/unlinked.pdf"}.isdisjoint(site.asked)


def test_max_rate_holds_all_downloads_together_and_is_no_fault_of_the_site(site, save):
    site["/"] = a("/1.bin", "/2.bin", "/3.bin")
    site.update({f"/{n}.bin": bytes([n]) * 100_000 for n in (1, 2, 3)})
    began = time.monotonic()
    assert is_whole(save(max_rate="150K/s", timeout=0.25)) and time.monotonic() - began > 1.5
