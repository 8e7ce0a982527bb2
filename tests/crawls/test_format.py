"""A copy in each released format still opens, whole."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import sitecrawl
from sitecrawl.storage.layout import sites
from sitecrawl.storage.migrations import VERSION
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import SiteView
from sitecrawl.views.folder.verify import repair, verify
from tests.support.killing import fork_until_killed
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.running import contents
from tests.support.site_history import FIRST, FOURTH, STATES, body_at, publish
from tests.support.systems import KILLED

# format-1.zip and format-2.zip are the `out` folder after saving this site, with max_depth=1, through a
# proxy on loopback.
# The save in format-1-killed.zip was killed after its third file was committed, and before that was in place.
START = "http://example.test/"
PAGES = {
    START: a("/old", "/list?p=2", "/404", "https://o.test/") + "<link rel=stylesheet href=/s.css>",
    START + "old": redirect("/docs/men%C3%BC#part"),
    START + "docs/men%C3%BC": Served(f"菜单{a('/deep')}".encode("gbk"), type="text/html; charset=gbk"),
    START + "list?p=2": a("/"),
    START + "s.css": "p{background:url(/i.gif)}",
    START + "i.gif": GIF,
    START + "deep": "deep",
}


def unpack(name, out):
    shutil.unpack_archive(Path(__file__).parents[1] / "data" / f"format-{name}.zip", out)


def bodies(out):
    """The body of each capture that has one, in order."""
    with SavedSite(sites(out)[0]) as site:
        return [(c.url, c.run, site.read(c)) for c in site.manifest.captures() if c.sha256]


@pytest.fixture
def online(site, names, monkeypatch):
    site.update(PAGES)
    site.etags = True
    monkeypatch.setenv("http_proxy", site.url)


@pytest.mark.parametrize("version", [1, 2])
def test_it_verifies_refreshes_and_grows(version, site, out, online):
    unpack(version, out)
    before, findings = contents(out), verify(sites(out)[0])
    assert (findings.files, findings.damage) == (5, [])
    assert sitecrawl.save(START, out=out, max_depth=1).counts["unchanged"] == 5
    assert (site.bodies_sent, contents(out)) == ([], before)
    sitecrawl.save(START, out=out)
    assert b'href="../deep.html"' in contents(out)["docs/menü.html"] and verify(sites(out)[0]).damage == []


def test_reading_an_old_copy_changes_nothing(out):
    unpack(1, out)
    before = {file: file.read_bytes() for file in out.rglob("*") if file.is_file()}
    assert (START, 1, PAGES[START].encode()) in bodies(out)
    assert {file: file.read_bytes() for file in out.rglob("*") if file.is_file()} == before


def test_a_save_that_was_killed_in_format_1_goes_on(site, out, online, tmp_path):
    unpack("1-killed", out)
    unpack(1, tmp_path / "unbroken")
    assert "Went on" in sitecrawl.save(START, out=out, max_depth=1).notes[0]
    assert contents(out) == contents(tmp_path / "unbroken") and verify(sites(out)[0]).damage == []
    assert START not in site.asked


def as_of_each_run(out):
    """What each address of the site led to after each of the first three runs."""
    with SavedSite(sites(out)[0]) as site:
        views = [SiteView(site, run) for run in (1, 2, 3)]
        return [
            {path: (one := view.find(START + path)) and site.read(one.capture) for path in FIRST}
            for view in views
        ]


def expected_history():
    found = [{path: body_at(state, path) for path in FIRST} for state in STATES[:3]]
    return [
        found[0],
        *(later | {"one.gif": None} for later in found[1:]),
    ]  # nothing uses it, so it was pruned


@pytest.mark.parametrize("version", range(2, VERSION + 1))
def test_a_copy_with_several_runs_keeps_all_of_them(version, site, out, online, tmp_path):
    unpack(f"{version}-runs", out)
    folder, changed = contents(out), sitecrawl.changes(out, from_run=1, to_run=3)
    assert {one.url.removeprefix(START): one.change for one in changed} == {
        **dict.fromkeys(["", "index.html", "news", "chart", "film.bin", "terms.pdf"], "changed"),
        **dict.fromkeys(["old", "gone", "lost"], "gone"),
        "login": "new",
    }
    assert as_of_each_run(out) == expected_history() and verify(sites(out)[0]).damage == []
    list(repair(sites(out)[0]))
    assert contents(out) == folder
    shutil.rmtree(sites(out)[0].root)
    list(repair(sites(out)[0]))
    assert contents(out) == folder and (sites(out)[0].root / "terms.pdf").stat().st_mtime == 1e9
    publish(site, FOURTH)
    assert "Went on" in sitecrawl.save(START, out=out).notes[0] and START not in site.asked
    assert contents(out) == folder | {"news.html": folder["news.html"].replace(b"Tuesday", b"Thursday")}
    assert as_of_each_run(out) == expected_history() and verify(sites(out)[0]).damage == []
    assert sitecrawl.changes(out, from_run=1, to_run=3) == changed
    assert sitecrawl.save(START, out=out, prune=True, keep=1).counts["pruned"] == 2
    assert (
        set(folder) - set(contents(out)) == {"lost.html", "chart.html"} and verify(sites(out)[0]).damage == []
    )


def test_each_start_of_an_earlier_format_becomes_a_part(out):
    unpack("3-runs", out)
    with closing(sqlite3.connect(sites(out)[0].manifest)) as db, db:
        db.execute("UPDATE runs SET start = start || 'news' WHERE id = 1")
        db.execute("INSERT INTO facts (name, run, value) VALUES ('invocation', 1, '{\"arguments\": {}}')")
    assert sorted(sitecrawl.status(out)[0].starts) == [START, START + "news"]


@pytest.mark.parametrize("name", [1, "2-runs", "3-runs"])
def test_the_migration_survives_a_kill_at_any_point(name, out, online, tmp_path):
    unpack(name, tmp_path / "old")
    formats = set()
    with fork_until_killed() as save_until_killed:
        for sort, step in [
            *(("write", n) for n in (1, 2, 4) if name != "3-runs"),
            *(("migration", n) for n in range(1, 9 if name == "3-runs" else 45, 7)),
            ("commit", 1),
        ]:
            shutil.rmtree(out, ignore_errors=True)
            unpack(name, out)
            assert save_until_killed(step, sort, START, out=str(out), max_depth=1, force=True) == KILLED
            with closing(sqlite3.connect(sites(out)[0].manifest)) as db:
                formats.add(db.execute("PRAGMA user_version").fetchone()[0])
            assert verify(sites(out)[0]).damage == []
            list(repair(sites(out)[0]))
            assert (bodies(out), contents(out)) == (bodies(tmp_path / "old"), contents(tmp_path / "old"))
            assert not sites(out)[0].originals.exists()
    assert formats == {int(str(name)[0]), VERSION}


def test_each_answer_is_captured_with_its_headers_and_each_body_stored_once(site, save, out):
    headers = {"X-Origin": "here", "Set-Cookie": "secret=1"}
    site.update({"/": a("/a", "/b", "/gone") + "<img src=i.gif>", "/i.gif": Served(GIF, headers=headers)})
    site["/a"] = site["/b"] = a("/")
    save(), save()
    site["/i.gif"] = GIF + b"2"
    save()
    assert [(run, body) for url, run, body in bodies(out) if url.endswith("gif")] == [
        (1, GIF),
        (3, GIF + b"2"),
    ]
    with SavedSite(sites(out)[0]) as saved:
        captures, stored = list(saved.manifest.captures()), [name[:64] for name in saved.bodies.names()]
        assert [run.state for run in saved.manifest.runs()] == ["done"] * 3
    assert sorted(c.status for c in captures) == [200] * 5 + [404]
    assert ["X-Origin", "here"] in json.loads(next(c for c in captures if c.url.endswith("gif")).headers)
    assert stored == sorted(
        hashlib.sha256(body).hexdigest() for body in (site["/"].encode(), a("/").encode(), GIF, GIF + b"2")
    )
    assert b"secret" not in sites(out)[0].manifest.read_bytes()
