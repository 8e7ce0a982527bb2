"""The store has every body, and the folder is only a view of it."""

import os
import random
import shutil
import subprocess
import sys

import pytest

import sitecrawl
from sitecrawl.storage.layout import sites
from sitecrawl.storage.site import SavedSite, Store
from sitecrawl.storage.view import SiteView
from sitecrawl.views.folder.verify import repair, verify
from tests.crawls.test_verify_and_serve import served
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.running import PROJECT, SITECRAWL, contents, crawl_command, run, until

FILM = random.Random(1).randbytes(1_200_000)
FILES = {"page.html": "/page", "terms.pdf": "/terms.pdf", "film.bin": "/film.bin"}


@pytest.fixture
def copy(site, save, out):
    site.etags = True
    site.update({"/": a(*FILES.values()) + "<img src=i.gif>", "/page": "<p>Words" + a("/"), "/i.gif": GIF})
    site.update({"/terms.pdf": Served("%PDF-1.4 one", type="application/pdf"), "/film.bin": FILM})
    save()
    site.forget()
    return sites(out)[0]


def body_as_of(copy, run, url):
    with SavedSite(copy) as saved:
        return (found := SiteView(saved, run).find(url)) and saved.read(found.capture)


def stored_file(copy, url, run=None):
    with SavedSite(copy) as saved:
        return next(copy.bodies.glob(f"*/{SiteView(saved, run).find(url).capture.sha256}*"))


def annotate(file):
    file.chmod(0o644)
    with file.open("ab") as opened:
        opened.write(b" MY NOTES")


def flip_a_bit(file):
    before, data = file.stat(), bytearray(file.read_bytes())
    data[-3] ^= 1
    file.chmod(0o644)
    file.write_bytes(data)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_deleted_folder_is_rebuilt_with_no_network(site, copy, out):
    before = contents(out)
    shutil.rmtree(copy.root)
    assert "--repair" in run([*SITECRAWL, "verify", out]).stdout
    done = run([*SITECRAWL, "verify", out, "--repair"])
    assert (done.returncode, site.seen, contents(out)) == (0, [], before) and "5 files rebuilt" in done.stdout


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("then", ["unchanged", "changed", "pruned", "repaired"])
def test_an_edited_file_is_set_aside_and_costs_no_history(site, save, out, copy, name, then):
    url, first = site.origin + FILES[name], body_as_of(copy, 1, site.origin + FILES[name])
    annotate(copy.root / name)
    edited = contents(out)[name]
    assert body_as_of(copy, 1, url) == first
    if then in ("changed", "pruned"):
        site[FILES[name]] = Served(first + b"2", type=None if name[0] != "t" else "application/pdf")
    if then == "pruned":
        del site[FILES[name]]
    said = list(repair(copy)) if then == "repaired" else save(prune=True).notes
    assert (copy.edited / name).read_bytes() == edited and str(copy.edited / name) in " ".join(said)
    assert b"MY NOTES" not in contents(out).get(name, b"") and verify(copy).damage == []
    (copy.edited / name).write_bytes(b"more notes")
    assert body_as_of(copy, 1, url) == first


def test_a_second_edit_does_not_take_the_place_of_the_first(save, copy):
    for words in (b"first", b"second"):
        (copy.root / "terms.pdf").write_bytes(words)
        save()
    assert sorted(file.read_bytes() for file in copy.edited.iterdir()) == [b"first", b"second"]


def test_an_edited_front_page_of_our_own_stays(site, save, out):
    site["/docs/"] = "Docs"
    save(site.url + "docs/")
    annotate(sites(out)[0].root / "index.html")
    save(site.url + "docs/")
    assert contents(out)["index.html"].endswith(b"MY NOTES")


@pytest.mark.parametrize("name", FILES)
def test_a_save_mends_a_body_that_has_rotted(site, save, copy, name):
    url = site.origin + FILES[name]
    whole = body_as_of(copy, 1, url)
    flip_a_bit(stored_file(copy, url))
    assert any(url in fault for fault in verify(copy).damage)
    with served(copy.out) as get:
        assert get(FILES[name]) == 500
    assert save().exit_code == 0 and verify(copy).damage == [] and body_as_of(copy, 1, url) == whole


def test_advice_is_given_only_where_it_would_work(site, save, copy):
    def advice():
        said = " ".join(verify(copy).notes)
        return {word for word in ("--repair", "again", "backup") if word in said}

    stored_file(copy, site.url + "terms.pdf").unlink()
    assert advice() == {"--repair"}  # the folder has it as it was served
    list(repair(copy))
    stored_file(copy, site.url + "page").unlink()
    assert advice() == {"again"}
    site["/page"] = "<p>Other words"
    save()
    assert advice() == {"backup"} and save(keep=1) and verify(copy).damage == []


def test_a_body_that_differs_is_stored_and_takes_little_room(site, save, out):
    words = " ".join(f"{n:x}" for n in random.Random(2).sample(range(10**9), 3000))
    for price in range(10, 14):
        site["/"] = f"<p>{words}<input type=hidden name=price value={price}>"
        save()
        assert f"value={price}".encode() in contents(out)["index.html"]
    copy = sites(out)[0]
    first, *later = (stored_file(copy, site.url, run).stat().st_size for run in range(1, 5))
    assert sum(later) < first / 20 and body_as_of(copy, 2, site.url).endswith(b"value=11>")
    save(keep=2)  # the version that the others were compressed against goes
    assert len(list(copy.bodies.glob("*/*"))) == 1 and verify(copy).damage == []


def articles(site):
    site.update({f"/{n}": f"<title>{'abcdefghi'[n] * 5}</title>About {'jklmnopqr'[n] * 7}" for n in range(9)})
    site["/"] = a(*range(9), "film.bin", "last")


def test_a_refused_run_changes_no_file_however_large(site, save, out, copy):
    articles(site)
    save()
    before = contents(out), sorted(copy.bodies.glob("*/*"))
    site.update({f"/{n}": "<title>For sale</title><img src=ad.gif>Buy it" for n in range(9)})
    site.update({"/film.bin": FILM[::-1], "/ad.gif": GIF + b"ad"})
    with pytest.raises(sitecrawl.CrawlError, match="gone bad"):
        save()
    assert (contents(out), sorted(copy.bodies.glob("*/*"))) == before


def test_a_killed_refresh_of_a_parked_site_is_no_history(site, save, out, copy):
    articles(site)
    save()
    good, before = dict(site), contents(out)
    site.update({f"/{n}": "<title>For sale</title><img src=ad.gif>Buy it" for n in range(9)})
    site.update({"/ad.gif": GIF + b"ad", "/last": Served(after=600)})
    with subprocess.Popen(crawl_command("savesite", start=site.url, out=out), cwd=PROJECT) as crawl:
        until(lambda: "ad.gif" in contents(out) and len(site.asked) > 22)
        crawl.kill()
    site.clear()
    site.update(good)
    save()
    assert contents(out) == before and sitecrawl.changes(out, from_run=2) == []
    assert [one.state for one in sitecrawl.history(out)] == ["done"] * 3


def test_a_save_and_a_reader_do_not_disturb_each_other(site, save, copy):
    with SavedSite(copy) as reader:
        old = SiteView(reader).find(site.url + "page").capture
        site["/page"] = "<p>Other words"
        assert save(keep=1).exit_code == 0
        assert SiteView(reader).find(site.url + "page").capture == old and reader.read(old)
    save()
    assert not list(copy.bodies.glob(f"*/{old.sha256}*"))


def test_an_earlier_run_shows_what_the_site_answered_then(site, save, copy):
    site.update({"/page": redirect("/nothing"), "/terms.pdf": None, "/film.bin": redirect("/i.gif", 302)})
    save(force=True)
    urls = [site.origin + path for path in FILES.values()]
    assert [body_as_of(copy, 2, url) for url in urls] == [None, None, GIF]
    assert all(body_as_of(copy, None, url) == body_as_of(copy, 1, url) for url in urls)


def test_a_resumed_save_writes_its_report(site, save, tmp_path):
    site.update({"/": a("/a", "/b"), "/a": "A", "/b": "B"})

    def stop(page):
        if page.url.endswith("b"):
            raise sitecrawl.Stop("enough")

    save(steps=[stop])
    assert save(report=tmp_path / "r.html").exit_code == 0 and site.url + "b" in (
        tmp_path / "r.html"
    ).read_text("utf-8")


@pytest.mark.parametrize(
    ("header", "date"),
    [
        ("Sun, 09 Sep 2001 01:46:40 GMT", 10**9),
        ("Thu, 01 Jan 2099 00:00:00 GMT", None),
        ("yesterday", None),
    ],
)
def test_a_file_has_the_servers_date(site, save, out, header, date):
    site["/"] = Served(a("/", "film.bin"), headers={"Last-Modified": header})
    site["/film.bin"] = Served(FILM, headers={"Last-Modified": header})
    save()
    began = sitecrawl.history(out)[0].started.timestamp()
    for file in sites(out)[0].root.iterdir():
        assert file.stat().st_mtime == date if date else abs(file.stat().st_mtime - began) < 600


def test_the_folder_serve_and_an_export_agree_on_a_link(site, save, out, tmp_path):
    site.update({"/": a("/a?ref=home"), "/a": "ALPHA"})
    save(drop_params="ref")
    sitecrawl.export(out, tmp_path / "public")
    assert b'href="a.html"' in contents(out)["index.html"]
    assert 'href="./a/"' in (tmp_path / "public/index.html").read_text("utf-8")
    with served(out) as get:
        assert get("/a?ref=home") == b"ALPHA"


def test_a_large_file_that_is_overwritten_in_place_costs_no_version(site, save, out):
    film = bytes(range(256)) * 8000
    site.update({"/": a("/film.bin"), "/film.bin": film})
    file = save().front_page.with_name("film.bin")
    file.write_bytes(b"my own notes")
    assert sitecrawl.show("/film.bin", out) == film


def test_a_hard_link_from_an_earlier_release_is_separated(site, save, out):
    film = bytes(range(256)) * 8000
    site.update({"/": a("/film.bin"), "/film.bin": film})
    file = save().front_page.with_name("film.bin")
    [body] = (one for one in out.glob(".sitecrawl/*/bodies/*/*") if not one.suffix)
    file.unlink()
    file.hardlink_to(body)
    save()
    file.write_bytes(b"my own notes")
    assert sitecrawl.show("/film.bin", out) == film


def test_a_refresh_says_that_a_version_is_lost_for_good(site, save, out):
    site.update({"/": a("/film.bin"), "/film.bin": b"1" * 2_000_000})
    save().front_page.with_name("film.bin").unlink()
    [body] = (one for one in out.glob(".sitecrawl/*/bodies/*/*") if not one.suffix)
    body.write_bytes(b"my own notes")
    site["/film.bin"] = b"2" * 2_000_000
    assert "a stored version of 1 file is damaged" in save().verdict


def test_syncing_off_linux_keeps_sqlites_lock(site, save, out, monkeypatch):
    """A reader that finds no lock takes itself for the last user, and deletes the log of the running save."""
    site["/"] = "front"
    save()
    [layout] = sites(out)
    with Store(layout) as store:
        store.manifest.add_miss(site.url + "before")
        store.manifest.commit()
        with monkeypatch.context() as patched:
            patched.setattr(sys, "platform", "darwin")
            store.sync()
        assert run([*SITECRAWL, "history", out]).returncode == 0
        assert os.path.exists(f"{layout.manifest}-wal")
