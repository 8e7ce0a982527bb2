"""A refresh of a site that has gone bad, and a disk that has."""

import os
import re
import shutil
from contextlib import nullcontext

import pytest

import sitecrawl
from sitecrawl import CrawlError
from sitecrawl.storage import layout
from sitecrawl.storage.site import SavedSite
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.running import contents, left_out
from tests.support.sprawl import numbers, prose
from tests.support.systems import WINDOWS

WORDS = ["apple", "birch", "cedar", "daisy", "elder", "fern", "grape", "hazel"]


def article(word, menu=""):
    return f"<title>On {word}</title>{menu}<p>All about {word[::-1]} and {word}s"


@pytest.fixture
def good(site, save):
    site.update({f"/{n}": article(word) for n, word in enumerate(WORDS)})
    site.update({"/": a(*range(8)) + "<img src=i.gif>", "/i.gif": GIF})
    save()
    return dict(site)


def runs(out):
    with SavedSite(layout.sites(out)[0]) as saved:
        return [run.id for run in saved.manifest.runs()], set(saved.manifest.body_hashes())


@pytest.mark.parametrize(
    ("bad", "arguments"),
    [
        ({...: "<title>For sale</title><img src=ad.gif>Buy it", "/ad.gif": GIF}, {}),
        ({...: lambda seen: f"<h1>Back soon</h1>{seen.target} is down, ref {id(seen)}"}, {"prune": True}),
        ({"/": a(*range(8)) + "!", ...: Served("Down for maintenance", type="text/plain")}, {}),
        ({"/": "Welcome to nginx"}, {"prune": True}),
        ({"/": "Welcome to nginx", ...: Served("no", 403)}, {}),
        ({...: redirect("/"), "/": "We have closed"}, {}),
    ],
)
def test_a_site_that_has_gone_bad_leaves_the_copy_as_it_was(site, save, out, good, bad, arguments):
    before, history = contents(out), runs(out)
    site.clear()
    site.update(bad)
    with pytest.raises(CrawlError, match=r"gone bad.*force"):
        save(**arguments)
    assert (contents(out), runs(out)) == (before, history)
    save(force=True, **arguments)
    assert contents(out)["index.html"] != before["index.html"]
    assert save().exit_code == 0


def long_article(n):
    return f"<nav>The Gazette</nav><h1>Story {prose(n, 3)}</h1>{prose(n, 200)}"


@pytest.mark.parametrize(
    ("before", "after", "pages", "is_refused"),
    [
        (long_article, lambda n: long_article(n)[:200] + "<p>Subscribe to read on", 12, True),
        (long_article, lambda n: f"<h1>Error</h1>{prose('sorry', 300)}Reference {hash(str(n)):x}", 12, True),
        (lambda n: Served(f"%PDF- {n}", type="application/pdf"), lambda n: "Log in", 12, True),
        (long_article, lambda n: "This position has been filled.", 3, False),
        (long_article, lambda n: long_article(n + 1), 12, False),  # as a list does when an entry is added
        (long_article, lambda n: f"<header>New look</header><main>{prose(n, 200)}</main>", 12, False),
        (numbers, lambda n: numbers(-n - 1), 12, False),
    ],
    ids=["teasers", "errors", "login for files", "a few notices", "other words", "redesign", "other numbers"],
)
def test_a_refresh_is_judged_by_what_it_would_lose(site, save, out, before, after, pages, is_refused):
    site.update({f"/{n}": before(n) for n in range(12)} | {"/": a(*range(12))})
    save()
    copy = contents(out)
    site.update({f"/{n}": after(n) for n in range(pages)})
    with pytest.raises(CrawlError, match="gone bad") if is_refused else nullcontext():
        assert any("lost most" in note for note in save(prune=True).notes) == (pages == 3)
    assert (contents(out) == copy) == is_refused


def test_a_bot_filter_is_known_by_its_markup(site, save):
    site["/"] = a("/filtered", "/poem")
    site["/filtered"] = "<script>xhr.open('POST', '/_sec/verify?provider=interstitial')</script>"
    site["/poem"] = "<title>Just a Moment</title><script>var a</script>A poem"
    assert left_out(save()) == {"/filtered": "challenge"}


def test_pages_that_differ_by_a_number_may_all_be_edited(site, save, out):
    for word in ("Old", "New"):
        site.update({f"/{n}": f"{word} price: {n}" for n in range(9)} | {"/": a(*range(9))})
        save()
    assert contents(out)["3.html"] == b"New price: 3"


def test_a_redesign_that_moves_every_page_is_accepted(site, save, out, good):
    for n, word in enumerate(WORDS):
        site.update({f"/{n}": redirect(f"/new/{n}"), f"/new/{n}": article(word, "<nav>Menu</nav>")})
    assert save(prune=True).exit_code == 0
    assert sum(b"Menu" in body for body in contents(out).values()) == 8


def test_answers_that_are_not_the_content_are_faults(site, save, out, good):
    before = contents(out)
    site["/1"], site["/2"], site["/3"] = Served(status=204), Served("soon", 202), " "
    site["/4"] = Served("All", 206, {"Content-Range": "bytes 0-2/50"})
    site["/5"] = "<title>Just a moment...</title><script>_cf_chl_opt = {}</script>"
    site["/i.gif"] = Served("<p>Sorry", type="text/html")
    result = save(prune=True)
    assert left_out(result) == dict.fromkeys(["/1", "/2", "/3", "/4", "/i.gif"], "no_content") | {
        "/5": "challenge"
    }
    assert (result.exit_code, contents(out)) == (3, before)


def test_a_challenge_at_the_start_fails_the_run(site, save):
    site["/"] = Served("wait", 403, {"cf-mitigated": "challenge"})
    with pytest.raises(CrawlError, match="challenge from Cloudflare"):
        save()


def test_a_page_is_gone_only_if_it_reads_like_a_made_up_one(site, save, out, good):
    del site["/1"]
    site[...] = lambda seen: f"<h1>This topic does not exist</h1>There is no {seen.target} here"
    site["/2"] = "<h1>Why a page does not exist</h1>An essay"
    result = save(prune=True)
    assert left_out(result) == {"/1": "not_found"}
    assert "1.html" not in contents(out) and b"essay" in contents(out)["2.html"]
    assert site.asked.count("/sitecrawl-no-such-page") == 1


@pytest.mark.parametrize(
    ("address", "title"),
    [
        ("/posts/7/essay", "Why luck does not exist"),
        ("/posts/7?from=home", "Why luck does not exist"),
        ("/posts/luck/it-does-not-exist", "Why luck does not exist"),
        ("/photo.php?id=404", "Photo 404"),
    ],
)
def test_a_page_is_kept_on_a_server_that_ignores_part_of_its_address(site, save, address, title):
    def answer(seen):
        return f"<h1>{title}</h1>An essay" if seen.target[:9].rstrip("/?") in address else None

    site.update({"/": a(address), ...: answer})
    assert (left_out(result := save()), result.counts["pages"]) == ({}, 2)
    assert sitecrawl.links(site.url, check=True, internal=True).exit_code == 0


@pytest.mark.parametrize(("before", "is_gone"), [("<p>A copper kettle.<p>The red one", False), ("It", True)])
def test_a_page_is_not_gone_for_a_line_that_it_gains(site, save, before, is_gone):
    site.update({"/": a("/kettle?lang=en"), ...: "<p>A copper kettle."})
    save()
    site[...] = f"{before} is no longer available."
    assert bool(left_out(save(prune=True))) == is_gone


@pytest.mark.parametrize("folder", ["/shop/", "/v2/", "/item/7/"])
def test_a_notice_in_a_long_template_replaces_no_page(site, save, out, folder):
    def missing(seen):
        return menu + "<p>Sorry, it was not found" if seen.target.startswith(folder[:4]) else None

    menu = f"<nav>{prose('menu', 120)}</nav>"
    site.update({"/": a(folder + "kettle"), folder + "kettle": menu + prose("kettle", 20), ...: missing})
    save()
    before = contents(out)
    del site[folder + "kettle"]
    assert (left_out(save()), contents(out)) == ({folder + "kettle": "not_found"}, before)


def test_a_redirect_to_the_sites_error_page_is_no_move(site, save, out, good):
    before = contents(out)
    del site["/1"]
    site.update({...: redirect("/not-found"), "/not-found": "<title>Not found</title>Sorry"})
    assert (left_out(save()), contents(out)) == ({"/not-found": "not_found"}, before)


@pytest.mark.parametrize(
    ("target", "title", "leads_to"),
    [
        ("/new", "Page not found", b"1.html"),
        ("/new", "Error", b"1.html"),
        ("/", None, b"1.html"),
        ("/new", "On birches", b"new.html"),
    ],
)
def test_links_follow_a_page_only_if_it_has_really_moved(site, save, out, good, target, title, leads_to):
    site.update({"/1": redirect(target), "/new": f"<title>{title}</title>Other words"})
    save()
    assert re.search(rb'href="([^"]*)">1<', contents(out)["index.html"])[1] == leads_to


def test_a_page_is_kept_on_a_server_that_redirects_to_its_proper_title(site, save, out):
    essay = "/posts/luck/it-does-not-exist"
    site.update({"/": a("/posts/luck/"), essay: "<title>Why luck does not exist</title>An essay"})
    site[...] = lambda seen: redirect(essay) if seen.target.startswith("/posts/luck/") else None
    assert left_out(save()) == {} and essay[1:] + ".html" in contents(out)


def test_a_line_of_text_replaces_no_file(site, save, out, good):
    before = contents(out)
    site["/i.gif"] = Served("Down for maintenance", type="text/plain")
    assert (left_out(save()), contents(out)) == ({"/i.gif": "no_content"}, before)


def test_keep_frees_old_versions(site, save, out):
    site["/"] = lambda seen: f"<p>Same<!-- {seen.when} --><img src=/old.gif>"
    site["/old.gif"] = site["/new.gif"] = GIF
    save()
    assert save().counts["changed"] == 1 and len(runs(out)[1]) == 3
    site["/"] = "<p>Other<img src=/new.gif>"
    assert save(prune=True, keep=1).counts["edited"] == 1
    assert sorted(contents(out)) == ["index.html", "new.gif"]
    assert runs(out)[0] == [3] and len(runs(out)[1]) == len(list(out.glob("*/*/bodies/*/*"))) == 2


def test_validators_are_dropped_on_request_and_for_another_login(site, save, tmp_path):
    site.update({"/": a("/two.txt"), "/two.txt": Served("hello", headers={"ETag": '"v1-gzip"'})})
    cookies = tmp_path / "cookies.txt"
    cookies.write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tuser\tann\n")
    for arguments in ({}, {}, {"refetch": True}, {"cookies": cookies}, {"cookies": cookies}):
        save(**arguments)
    both = '"v1-gzip", "v1"'
    sent = [seen.headers.get("If-None-Match") for seen in site.seen if seen.target == "/two.txt"]
    assert sent == [None, both, None, None, both]


def test_a_file_that_cannot_be_renamed_costs_only_itself(site, save, out, good):
    [file] = out.glob("*/1.html")
    file.unlink()
    os.makedirs(file / "in the way")
    site["/2"] = article("rewritten")
    for _ in range(2):
        assert left_out(save()) == {"/1": "not_written"}
    assert b"rewritten" in contents(out)["2.html"]


def test_a_folder_that_vanishes_comes_back_but_its_store_does_not(site, save, out, good):
    before, same = contents(out), site["/7"]
    site["/7"] = lambda seen: shutil.rmtree(next(out.glob("127*"))) or same
    assert save().exit_code == 0 and contents(out) == before
    if WINDOWS:  # which lets nobody delete an open manifest
        return
    site["/7"] = lambda seen: shutil.rmtree(out) or same
    with pytest.raises(CrawlError, match="vanished"):
        save()
