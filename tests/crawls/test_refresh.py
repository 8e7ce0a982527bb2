"""The same command, run again after a finished save."""

import random
import re
import shutil
import sqlite3
from urllib.parse import unquote

import pytest

import sitecrawl
from sitecrawl.storage.layout import sites
from sitecrawl.views.folder.verify import verify
from tests.support.loopback import GIF, HANG_UP, Served, a, redirect
from tests.support.running import NO_RETRIES, by_path, contents


@pytest.fixture
def saved(site, save, out):
    """The folder of a small site that has been saved once."""
    site.etags = True
    site.update({"/": a("/hub", "/old"), "/hub": "<title>Hub</title>" + a("/leaf") + "<img src=/i.gif>"})
    site.update({"/leaf": "LEAF", "/i.gif": GIF, "/old": redirect("/leaf")})
    assert set(by_path(save(), "change").values()) == {"new"}
    site.forget()
    yield sites(out)[0].root
    assert verify(sites(out)[0]).damage == []


def stamps(out):
    return {
        file: file.stat().st_mtime_ns
        for file in out.rglob("*")
        if file.is_file() and file.name[:4] not in ("mani", "lock")
    }


def test_an_unchanged_site_sends_no_body_and_touches_no_file(site, save, out, saved):
    before, bodies = stamps(out), {}
    result = save(text=True, steps=[lambda page: bodies.update({page.title: page.body})])
    assert (site.bodies_sent, stamps(out), result.counts["unchanged"]) == ([], before, 4)
    assert bodies["Hub"] == site["/hub"].encode() and by_path(result, "text")["/leaf"] == "LEAF"


def test_last_modified_is_used_and_a_server_without_validators_touches_no_file(site, save, out):
    date = "Mon, 01 Jan 2024 00:00:00 GMT"
    site["/"] = lambda s: Served(
        a("/x"), 304 if s.headers.get("If-Modified-Since") == date else 200, {"Last-Modified": date}
    )
    site["/x"] = "X"
    save()
    before = stamps(out)
    assert by_path(save(), "status") == {"/": 304, "/x": 200}
    assert stamps(out) == before


def test_changes_below_unchanged_pages_are_found(site, save, saved):
    site.update({"/leaf": a("/more"), "/more": "MORE"})
    del site["/i.gif"]
    changes = by_path(save(), "change")
    assert changes == {
        "/": "unchanged",
        "/hub": "unchanged",
        "/leaf": "changed",
        "/more": "new",
        "/i.gif": "gone",
    }
    assert (saved / "i.gif").exists()


def test_a_wider_limit_turns_live_links_local(site, save, out, tmp_path):
    site.etags = True
    site.update({"/": a("/a"), "/a": a("/b", "/"), "/b": "B"})
    save(max_depth=1)
    assert f'"{site.origin}/b"'.encode() in contents(out)["a.html"]
    save()
    save(out=tmp_path / "fresh")
    assert contents(out) == contents(tmp_path / "fresh")


def test_rewrite_can_be_turned_off_and_on_again(site, save, out, saved):
    relinked = contents(out)
    save(rewrite=False)
    assert contents(out)["hub.html"] == site["/hub"].encode()
    save()
    assert (contents(out), site.bodies_sent) == (relinked, [])


def test_deleted_and_damaged_files_come_back(site, save, out, saved):
    before = contents(out)
    (saved / "i.gif").unlink()
    (saved / "leaf.html").write_text("DEAF")
    shutil.rmtree(sites(out)[0].bodies)
    save()
    assert contents(out) == before


@pytest.mark.parametrize(
    "fault",
    [
        HANG_UP,
        Served(status=500),
        Served([b"half"], headers={"Content-Length": 99}),
        Served(b"x", headers={"Content-Encoding": "gzip"}),
    ],
    ids=["no answer", "500", "cut off", "garbled"],
)
def test_a_fault_replaces_nothing_and_prunes_nothing(site, save, out, saved, fault):
    before = contents(out)
    site.update({"/hub": fault, "/old": fault, "/i.gif": None})
    result = save(prune=True, settings=NO_RETRIES)
    assert (result.exit_code, contents(out)) == (3, before) and "/leaf" in site.asked


def test_an_expired_session_does_not_relink_the_copy_to_the_login_page(site, save, out, saved):
    before = contents(out)
    site.update({"/hub": redirect("/login", 302), "/login": "Sign in"})
    save(prune=True)
    assert contents(out) == before | {"login.html": b"Sign in"}


def test_prune_deletes_what_the_site_no_longer_has_and_nothing_else(site, save, out, saved):
    (saved / "notes.txt").write_text("mine")
    site.update({"/": a("/leaf"), "/hub": None})
    assert save(prune=True, max_pages=1).counts.get("pruned") is None
    assert save(prune=True, exclude="hub").counts["pruned"] == 0
    assert save(prune=True).counts["pruned"] == 2
    assert set(contents(out)) == {
        "index.html",
        "leaf.html",
        "notes.txt",
    }  # nothing refers to the image any more


def test_links_to_a_pruned_page_are_live_again(site, save, out, saved):
    del site["/leaf"]
    save(prune=True)
    assert f'"{site.origin}/leaf"'.encode() in contents(out)["hub.html"]


def test_a_url_that_changes_its_type_gets_a_fitting_name(site, save, out, saved):
    site["/leaf"] = Served(GIF, type="image/gif")
    save()
    assert b'"leaf.gif"' in contents(out)["hub.html"] and contents(out)["leaf.html"] == b"LEAF"
    save(prune=True)
    assert "leaf.html" not in contents(out)


def test_a_failed_start_leaves_the_copy_as_it_was(site, save, out, saved):
    before = contents(out), sites(out)[0].manifest.stat().st_size
    site["/"] = None
    with pytest.raises(sitecrawl.CrawlError, match="404"):
        save(prune=True)
    assert (contents(out), sites(out)[0].manifest.stat().st_size) == before


@pytest.mark.parametrize("damage", ["garbage", "truncated", "newer"])
def test_a_manifest_that_cannot_be_used_is_left_alone(site, save, out, damage):
    site["/"] = "front"
    save()
    manifest = sites(out)[0].manifest
    if damage == "newer":
        sqlite3.connect(manifest).execute("PRAGMA user_version = 99").connection.close()
    else:
        manifest.write_bytes(b"not SQLite" * 999 if damage == "garbage" else manifest.read_bytes()[:9000])
    before = manifest.read_bytes()
    with pytest.raises(sitecrawl.CrawlError, match="newer sitecrawl" if damage == "newer" else "is damaged"):
        save()
    assert manifest.read_bytes() == before


def test_a_folder_that_lost_its_manifest_is_not_overwritten(save, out, saved):
    before = contents(out)
    shutil.rmtree(out / ".sitecrawl")
    assert "Nothing was overwritten" in save().notes[0]
    assert before.items() < contents(out).items()


@pytest.mark.parametrize("seed", range(8))
def test_after_any_history_the_copy_leads_where_the_site_does(site, save, out, seed):
    chance, paths = random.Random(seed), ["/a", "/a/", "/A", "/a/b", "/b?c", "/d.html", "/e/f/", "/g", "/h"]
    site.etags = seed % 2

    def page(path):
        return f"<title>{path} {chance.randrange(2)}</title>" + a(*chance.sample(paths, 3))

    def change(path, *more):
        moved = redirect(chance.choice(paths), chance.choice([301, 308]))
        site[path] = chance.choice(
            [page(path), page(path), moved, None, Served(GIF, type="image/gif"), *more]
        )

    for _ in range(4):
        site["/"] = page("/")
        for path in chance.sample(paths, 6):
            change(path, Served(status=500), redirect("/g", 302))
        limit = chance.choice([{}, {}, {"max_pages": 3}, {"max_depth": 1}, {"exclude": "/a"}, {"rewrite": 0}])
        save(settings=NO_RETRIES, prune=chance.randrange(2), **limit)
        assert verify(sites(out)[0]).damage == []
    for path in paths:
        if getattr(site.get(path), "status", 0) in (500, 302):
            change(path)
    todo, seen = [("/", save(prune=True).front_page)], set()
    for path, file in todo:
        for link, text in re.findall(r'href="(.*?)">(.*?)<', file.read_text("utf-8")):
            for _ in range(20):
                text = getattr(site.get(text), "headers", {}).get("Location", text)
            live, local = site.get(text), file.parent / unquote(link)
            if live is None:
                assert link.startswith(site.url), (path, link)
            elif not isinstance(live, str):
                assert live.status != 200 or local.read_bytes() == GIF
            elif (text, local.resolve()) not in seen:
                assert local.read_text("utf-8").startswith(live.partition("<a")[0])
                seen.add((text, local.resolve()))
                todo.append((text, local))


def test_a_redirect_loop_prunes_nothing(site, save, out):
    site.update({"/": a("/x", "/y"), "/x": "X", "/y": "Y"})
    save()
    site.update({"/x": redirect("/y"), "/y": redirect("/x")})
    assert save(prune=True).counts["pruned"] == 0 and contents(out)["x.html"] == b"X"


@pytest.mark.parametrize(
    ("markup", "is_kept_out"),
    [
        ("<title>Database Error</title><h1>Error establishing a database connection</h1>", True),
        ("<h1>Fehler</h1>Bitte später versuchen", True),
        ("<title>News</title><h1>An error in our timetable</h1>The bus leaves at six.", False),
    ],
)
def test_an_error_with_status_200_replaces_no_page(site, save, out, markup, is_kept_out):
    site.update({"/": a("/news"), "/news": "<title>News</title>The mill opens again on Monday morning."})
    save()
    site["/news"] = markup
    assert save().exit_code == (3 if is_kept_out else 0)
    assert (b"The mill opens" in contents(out)["news.html"]) is is_kept_out
    assert save(force=True).exit_code == 0 and b"The mill opens" not in contents(out)["news.html"]


def test_a_save_says_which_choices_of_the_last_it_lacks(site, save):
    site["/"] = "Welcome"
    save(exclude="/shop/", max_pages=5)
    assert "The save before had exclude, and this one has not" in " ".join(save().notes)
    assert "The save before" not in " ".join(save().notes)
