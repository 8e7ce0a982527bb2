"""A folder of saved sites: refreshing them all, searching them, and getting one thing back."""

import json
import os
import re
import sqlite3
import subprocess
import zipfile

import pytest

import sitecrawl
from tests.support.loopback import Served, a, redirect
from tests.support.running import PROJECT, SCRAPY, SITECRAWL, contents, path_of, run
from tests.support.systems import make_symlink, needs


def command(*words, **options):
    return run([*SITECRAWL, *words], **options)


def manifest_of(out):
    return b"".join(path.read_bytes() for path in out.glob(".sitecrawl/*/manifest.sqlite*"))


def test_each_site_is_refreshed_with_its_own_arguments_from_any_folder(site, other, out, tmp_path):
    site.update(
        {"/": a("/a", "/skip", "/gone", "/no"), ...: "old", "/robots.txt": "User-agent: *\nDisallow: /no"}
    )
    other.update({"/docs/": a("/away", "/docs/x"), ...: "old"})
    (tmp_path / "sitecrawl.toml").write_text("scope = 'path'\nprune = true")
    assert command("save", other.url + "docs/", "--out", "out", cwd=tmp_path).returncode == 0
    sitecrawl.save(
        site.url, out=out, exclude=["skip", "never"], prune=True, settings={"ROBOTSTXT_OBEY": False}
    )
    site[...] = other[...] = "new"
    site["/gone"] = None
    done = run([*SCRAPY, "refresh", out])
    assert (done.returncode, len(done.stdout.splitlines()), done.stdout.count("edited")) == (0, 2, 2)
    found = contents(out)
    assert [found.get(name) for name in ("a.html", "no.html", "docs/x.html")] == [b"new"] * 3
    assert "gone.html" in found and "/skip" not in site.asked and "/away" not in other.asked
    assert {one.exit_code for one in sitecrawl.refresh(out, prune=True)} == {0}
    assert "gone.html" not in contents(out)


def test_a_site_that_cannot_be_refreshed_is_named_and_holds_up_no_other(make_site, out, monkeypatch):
    locked, filtered, dead, fine = sites = [make_site() for _ in range(4)]
    for site in sites:
        site["/"] = "old"
    with_password = locked.url.replace("//", "//ann:opensesame@")
    sitecrawl.save(with_password, out=out)
    sitecrawl.save(filtered.url, out=out, url_filter=lambda url: True)
    sitecrawl.save(dead.url, out=out)
    sitecrawl.save(fine.url, out=out)
    dead["/"], fine["/"] = Served(status=403), "new"
    done = command("refresh", out)
    lines = {int(line.partition(":")[0].rpartition("_")[2]): line for line in done.stdout.splitlines()}
    assert done.returncode == 1 and "needs a password" in lines[locked.port] and "403" in lines[dead.port]
    assert "of your own" in lines[filtered.port] and "1 edited" in lines[fine.port]
    assert b"opensesame" not in manifest_of(out)
    monkeypatch.setenv("SITECRAWL_START", with_password)
    assert [one.exit_code for one in sitecrawl.refresh(out / f"127.0.0.1_{locked.port}")] == [0]


def test_a_copy_with_no_stored_arguments_is_refreshed_from_what_it_left_out(site, other, save, out):
    site.update({"/": a("/a", "/private") + f"<script src={other.url}s.js></script>", ...: "old"})
    other["/s.js"] = "old"
    save(exclude="priv", assets="all")
    with sqlite3.connect(next(out.glob(".sitecrawl/*/manifest.sqlite"))) as db:
        db.execute("UPDATE facts SET value = json_remove(value, '$[0].invocation') WHERE name = 'parts'")
    db.close()
    site[...] = other["/s.js"] = "new"
    [result] = sitecrawl.refresh(out)
    assert (result.exit_code, result.counts["changed"]) == (0, 2) and "/private" not in site.asked
    assert "An earlier release" in result.note and "assets, exclude" in result.note


@pytest.fixture
def three_runs(site, save):
    site.update({"/": a("/a", "/b", "/r.pdf", "/moved", "/brief"), "/moved": redirect("/a")})
    site["/b"] = "<title>Über Tee</title><nav>otter</nav><p>茶叶贸易历史悠久 Café ŁÓDŹ お茶の歴史 हिन्दी"
    for year, words in (("1998", "the heron nests by the weir"), ("1999", "the otter swims"), ("1999", None)):
        site["/a"] = f"<title>An otter</title><p>In {year} {words}.</p>" if words else site["/a"]
        site["/r.pdf"] = Served(b"%PDF-\xff" + year.encode(), type="application/pdf")
        site["/brief"] = "Here only briefly" if words else None
        save()


def test_any_version_of_an_address_comes_back(site, out, three_runs, tmp_path):
    listed = command("history", out, "--url", site.url + "r.pdf", "--json").stdout.splitlines()
    assert [json.loads(line)["run"] for line in listed] == [1, 2]
    shown = subprocess.run([*SITECRAWL, "show", "/r.pdf", out, "--at", "1"], cwd=PROJECT, capture_output=True)
    assert shown.stdout == b"%PDF-\xff1998"
    assert run([*SCRAPY, "show", site.url + "r.pdf", out, "-o", tmp_path / "r.pdf"]).returncode == 0
    assert (tmp_path / "r.pdf").read_bytes() == b"%PDF-\xff1999"
    for typed in (f"127.0.0.1:{site.port}/a#top", "/moved", f" https://127.0.0.1:{site.port}/a "):
        assert b"heron" in sitecrawl.show(typed, out, at=1)
    assert [one.status for one in sitecrawl.versions("/brief", out)] == [200, 404]
    assert sitecrawl.show("/brief", out) == b"Here only briefly"
    with pytest.raises(sitecrawl.UsageError, match="Runs with a version of it: 1"):
        sitecrawl.show("/brief", out, at=3)
    with pytest.raises(sitecrawl.UsageError, match=f"nearest that are saved: {site.url}r.pdf"):
        sitecrawl.show("/s.pdf", out)


def test_search_finds_words_now_and_then(site, save, out, three_runs):
    def found(words, at=None):
        return [(path_of(hit.url), hit.run) for hit in sitecrawl.search(words, out, at=at)]

    assert found("otter") == [("/a", 2), ("/b", 1)] and found("heron") == found("briefly") == []
    assert found("NESTS heron", 1) == found("heron", "all") == [("/a", 1)] and found("briefly", 2)
    for words in ("贸易", "cafe", "uber", "lodz", "お茶", "歴史 tee", "हिन्दी", "café)", '"cafe'):
        assert found(words) == [("/b", 1)], words
    for words in (
        "易贸",
        "otter OR heron",
        "ott*",
        "title:otter",
        "NEAR(otter tee)",
        "otter NOT tee",
        "x\0y",
    ):
        assert found(words) == [], words
    assert sitecrawl.search("swims", out)[0].context == "In 1999 the otter swims."
    [index] = out.glob(".sitecrawl/*/search.sqlite")
    index.write_bytes(b"damaged" * 999)
    assert found("swims") == found("swims") == [("/a", 2)]
    site["/a"] = "<p>A kingfisher \x1b[2J"
    save(keep=1)
    said = command("search", "kingfisher", out).stdout
    assert site.url + "a" in said and "\x1b" not in said
    assert found("swims", "all") == [] and b"In 1998" not in index.read_bytes()


def test_a_copy_of_an_earlier_release_can_be_searched(tmp_path):
    zipfile.ZipFile(PROJECT / "tests/data/format-2-runs.zip").extractall(tmp_path)
    folder = next(tmp_path.rglob(".sitecrawl")).parent
    front = sitecrawl.show(sitecrawl.history(folder)[0].start, folder).decode()
    assert sitecrawl.search(front.split(">")[1].partition("<")[0] or "html", folder, at="all")


@pytest.mark.parametrize(
    ("words", "code"), [([], 3), (["--include", "/b$"], 0), (["--exclude", "/a$", "--exclude", "pdf"], 0)]
)
def test_changes_can_set_the_exit_code(out, three_runs, words, code):
    assert command("changes", out, "--to", 2, "--exit-code", *words).returncode == code


def test_a_loss_is_news_once_and_so_is_a_return(site, save, out):
    styled = "<link rel=stylesheet href=/s.css>"
    site.update({"/": styled + a("/old"), "/old": "Old", "/s.css": "p{}"})
    save()
    site.update({"/": styled, "/old": None})
    assert str(save().verdict) == "The copy is whole; there is nothing more to do."
    save()
    site.update({"/old": "Old", "/s.css": None})
    save()
    table = run([*SITECRAWL, "history", out]).stdout.splitlines()[3:]
    assert [line.split()[6:9] for line in table] == [["0", "1", "1"], ["0", "0", "0"], ["1", "0", "1"]]


def test_max_total_stops_a_run_and_the_same_command_goes_on(site, save, out):
    site.update({f"/{n}.bin": bytes([n]) * 100_000 for n in range(12)})
    site["/"], site["/11.bin"] = a(*site), b"larger than the limit" * 40_000
    first = save(max_total="300k", concurrency=1)
    assert first.exit_code == 0 and "max_total" in first.stopped and 3 <= first.counts["other_files"] <= 4
    assert any(not save(max_total="300k", concurrency=1).stopped for _ in range(8))
    assert len(contents(out)) == 13


@pytest.mark.parametrize("answer", [redirect("/otter"), None])
def test_a_page_outlives_the_address_that_it_shared_a_file_with(site, save, out, answer):
    site.update({"/": a("/d/", "/d/index.html", "/otter"), "/otter": "Otter"})
    site["/d/"] = site["/d/index.html"] = "Heron"
    save(concurrency=1)
    site["/d/"] = answer
    save()
    assert sitecrawl.show("/d/index.html", out, at=2) == b"Heron"
    assert contents(out)[re.findall('href="(.*?)"', contents(out)["index.html"].decode())[1]] == b"Heron"


def test_a_version_that_was_refused_is_not_shown_as_another(site, save, out):
    site.update({"/": a("/r.pdf?version=1", "/r.pdf?version=2"), "/r.pdf?version=2": Served(status=403)})
    site["/r.pdf?version=1"] = Served("%PDF- one", type="application/pdf")
    site["/"] += "<img src=/p.gif?v=1><img src=/p.gif?v=2>"
    site.update({"/p.gif?v=1": "one", "/p.gif?v=2": Served(status=403)})
    save()
    for refused in ("/r.pdf?version=2", "/p.gif?v=2"):
        with pytest.raises(sitecrawl.UsageError, match="no copy has"):
            sitecrawl.show(refused, out)


def test_show_writes_through_a_link_and_names_what_it_cannot_write(site, save, out, tmp_path):
    site["/"] = "Heron"
    save()
    make_symlink(tmp_path / "link", tmp_path / "real")
    assert run([*SITECRAWL, "show", "/", "-o", tmp_path / "link", out]).returncode == 0
    assert (tmp_path / "real").read_text("utf-8") == "Heron"
    done = run([*SITECRAWL, "show", "/", out, "-o", "."], cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "cannot write" in done.stderr


def test_a_hit_shows_the_word_as_it_was_typed(site, save, out):
    site["/"] = "<p>Memory and work are both needed by maintenance_work_mem, which is large<p>Set work_mem"
    save()
    assert sitecrawl.search("work_mem", out)[0].context == "Set work_mem"


def test_a_damaged_site_is_named_and_holds_up_no_other(site, other, out):
    site["/"] = other["/"] = "<p>A heron"
    for one in (site, other, other):
        sitecrawl.save(one.url, out=out)
    (out / f".sitecrawl/127.0.0.1_{site.port}/manifest.sqlite").write_bytes(b"not a database" * 100)
    for words in (["search", "heron"], ["history"], ["changes", "--exit-code"]):
        done = command(*words, out)
        assert done.returncode == 1 and str(other.port) in done.stdout
        assert (
            done.stderr.startswith("Passed over")
            and f"{site.port}{os.sep}manifest.sqlite is damaged" in done.stderr
        )
    assert command("show", site.url, out).returncode == 1
    with pytest.warns(UserWarning, match="is damaged"):
        assert sitecrawl.show(other.url, out) == b"<p>A heron"
    with pytest.raises(sitecrawl.UsageError, match="2 sites"):
        sitecrawl.export(out, out / "site.wacz")


def test_the_advice_in_an_error_is_spelt_out(site, save, out):
    site["/"] = "<p>A heron"
    save()
    next(out.glob(".sitecrawl/*/bodies/*/*")).unlink()
    with pytest.raises(sitecrawl.CrawlError, match=r"; sitecrawl verify .*out"):
        sitecrawl.show(site.url, out)


@needs("shell that closes a stream")
def test_output_that_is_closed_is_refused(site, save, out):
    site["/"] = "<p>A heron"
    save()
    for words in (["links", site.url], ["show", "/", out]):
        done = run(["sh", "-c", '"$@" >&-', "sh", *SITECRAWL, *words])
        assert done.returncode == 2 and done.stderr.startswith("Error: standard output is closed")
