"""Kills, Ctrl-C and a full disk, in real processes."""

import random
import shutil
import subprocess
import sys

import pytest

import sitecrawl
from sitecrawl.storage.layout import sites
from sitecrawl.views.folder.verify import verify
from tests.support.killing import run_until_killed
from tests.support.loopback import GIF, Served, a, redirect, sequence
from tests.support.running import PROJECT, contents, crawl_command, run, scrapy_crawl, until
from tests.support.systems import KILLED, interruptible, needs, with_files_up_to

PAGES = 120


@pytest.fixture
def unbroken(site, save, tmp_path):
    """A site on which every page must be relinked at the end, and the copy that an unbroken run makes."""
    for n in range(PAGES):
        below = [f"/p/{k}" for k in range(3 * n + 1, min(PAGES, 3 * n + 4))]
        site[f"/p/{n}"] = a(*below, "/last", "/missing") + f"<img src=/i/{n % 9}><p>{'word ' * 800}"
    site.update(
        {
            "/": redirect("/p/0"),
            "/last": redirect(f"/p/{PAGES - 1}"),
            "/missing": Served(status=404, after=0.3),
        }
    )
    site.update({f"/i/{n}": Served(GIF, type="image/gif") for n in range(9)})
    save(out=tmp_path / "unbroken")
    site.forget()
    return contents(tmp_path / "unbroken")


def test_killed_again_and_again_it_ends_in_the_same_copy(site, out, unbroken):
    chance, kills = random.Random(0), 0
    command = crawl_command("savesite", start=site.url, out=out, warc=out / "site.warc.gz")[3:]
    for _ in range(40):
        done = run_until_killed(chance.randint(1, 200), command)
        if done.returncode != KILLED:
            break
        kills += 1
        for name, content in contents(out).items():
            assert content.endswith(unbroken[name][-20:]), f"{name} is half written"
    assert (done.returncode, contents(out)) == (0, unbroken) and kills >= 5
    assert verify(sites(out)[0]).damage == [] and not list(sites(out)[0].staging.iterdir())
    assert run([sys.executable, "-m", "warcio.cli", "check", out / "site.warc.gz"]).returncode == 0


def test_a_kill_costs_only_what_was_in_flight(site, save, out, unbroken):
    site["/missing"].after = 0
    with subprocess.Popen(
        crawl_command("savesite", start=site.url, out=out, delay=0.005), cwd=PROJECT
    ) as crawl:
        until(lambda: len(site.asked) > 90)
        crawl.kill()
    save()
    assert len(site.asked) - len(set(site.asked)) <= 24 and contents(out) == unbroken


def test_ctrl_c_leaves_a_working_copy_and_a_second_run_is_refused_meanwhile(site, save, out):
    site.update({"/": a("/a", "/stuck"), "/a": "A", "/stuck": sequence(Served(after=600), "S")})
    command = crawl_command("savesite", start=site.url, out=out, timeout=600)
    with interruptible(command, stderr=subprocess.PIPE, text=True) as (crawl, press_ctrl_c):
        until(lambda: "a.html" in contents(out) and "/stuck" in site.asked)
        second = scrapy_crawl("savesite", start=site.url, out=out)
        press_ctrl_c()
        said = crawl.communicate(timeout=60)[1]
    assert second.returncode == 1 and "another run" in second.stderr
    assert crawl.returncode == 130 and "same command" in said and "Traceback" not in said
    assert verify(sites(out)[0]).damage == []
    site.forget()
    assert (save().counts["pages"], site.asked) == (3, ["/stuck"])


def test_ctrl_c_keeps_a_whole_feed_and_says_where_the_new_rows_are(site, tmp_path):
    site.update({"/": a("http://far.test/", "/stuck"), "/stuck": Served(after=600)})
    (feed := tmp_path / "links.jl").write_text("the last run's rows")
    command = crawl_command("extlinks", "-O", feed, start=site.url, timeout=600)
    with interruptible(command, stderr=subprocess.PIPE, text=True) as (crawl, press_ctrl_c):
        until(lambda: "/stuck" in site.asked)
        press_ctrl_c()
        said = crawl.communicate(timeout=60)[1]
    [part] = set(tmp_path.iterdir()) - {feed}
    assert (
        feed.read_text("utf-8") == "the last run's rows"
        and "far.test" in part.read_text("utf-8")
        and str(part) in said
    )


def on_a_small_disk(folder, kilobytes, command):
    """With a real file system where this user may mount one. Elsewhere, files are capped in size."""
    if not shutil.which("unshare") or run(["unshare", "-rm", "mount", "-t", "tmpfs", "x", folder]).returncode:
        return run(command, preexec_fn=with_files_up_to(kilobytes * 256))
    script = """d=$1; shift; cd "$d"; mount -t tmpfs -o size=$0k x "$d"
        (cd "$OLDPWD"; "$@"); code=$?; cp -a "$d/." .; exit $code"""
    return run(["unshare", "-rm", "sh", "-c", script, kilobytes, folder, *command])


@pytest.mark.parametrize("kilobytes", [16, 300, 1200, 2500])
@needs("limit on the size of a process's files")
def test_a_full_disk_is_named_and_loses_nothing(site, save, out, unbroken, kilobytes):
    out.mkdir()
    done = on_a_small_disk(out, kilobytes, crawl_command("savesite", start=site.url, out=out))
    assert done.returncode == 1 and str(out) in done.stderr and "Traceback" not in done.stderr
    assert kilobytes < 1000 or contents(out)
    save()
    assert contents(out) == unbroken and verify(sites(out)[0]).damage == []


def test_a_page_that_a_killed_refresh_added_is_still_news(site, save, out):
    site.update({"/": a("/old"), "/old": "<p>Old"})
    save()
    site.update({"/": a("/old", "/new"), "/new": "<p>New", "/old": Served("<p>Old", after=100)})
    with subprocess.Popen(crawl_command("savesite", start=site.url, out=out), cwd=PROJECT) as crawl:
        try:
            until(lambda: "new.html" in contents(out))
        finally:
            crawl.kill()

    site["/old"] = "<p>Old"
    assert save().counts["added"] == 1
    changes = {change.url: change.change for change in sitecrawl.changes(out)}
    assert changes == {site.url: "changed", site.url + "new": "new"}
