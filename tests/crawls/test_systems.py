"""What differs between systems: names, long paths, read-only files and media, and the alphabet of a pipe."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

import sitecrawl
from sitecrawl.storage import disk
from sitecrawl.storage.layout import sites
from tests.support.loopback import a
from tests.support.running import SITECRAWL, run, scrapy_crawl
from tests.support.systems import needs

AWKWARD = ["/aux/", "/con.html", "/nul/x", "/a:b", "/dot./", "/" + "/".join(["long" * 20] * 5)]
STARTS_A_PROCESS = """
import asyncio, sys

class Pipeline:
    async def process_item(self, item):
        process = await asyncio.create_subprocess_exec(sys.executable, "-c", "print('started')")
        await process.wait()
        return item
"""


@pytest.mark.parametrize("format_name", ["folder", "markdown"])
def test_an_export_has_every_page_whatever_its_name_and_is_replaced(site, save, out, tmp_path, format_name):
    site.update({"/": a(*AWKWARD), **{path: f"<p>word{n}x" for n, path in enumerate(AWKWARD)}})
    save()
    for _ in range(2):
        sitecrawl.export(out, tmp_path / "export", format=format_name)
        exported = b""
        for parent, _, names in os.walk(disk.for_walking(tmp_path / "export")):
            for path in (os.path.join(parent, name) for name in names):
                with open(path, "rb") as file:
                    exported += file.read()
                os.chmod(path, 0o444)
        assert all(f"word{n}x".encode() in exported for n in range(len(AWKWARD)))
    disk.remove_tree(tmp_path / "export")


def test_a_read_only_file_is_replaced_and_removed(site, save, out):
    site.update({"/": a("/a", "/b"), "/a": "<p>Old", "/b": "<p>Private"})
    save()
    root = sites(out)[0].root
    for file in root.iterdir():
        file.chmod(0o444)

    site["/a"] = "<p>New"
    assert save().exit_code == 0
    sitecrawl.remove("/b", out, yes=True)
    assert (root / "a.html").read_text("utf-8") == "<p>New"
    assert not (root / "b.html").exists()


def test_a_pipe_gets_every_alphabet(site, save, out):
    site["/"] = "<title>Чай 茶</title>Чай <a href=https://o.test/>Чай 茶</a>"
    save()
    assert "Чай 茶" in run([*SITECRAWL, "search", "Чай", out]).stdout
    assert "Чай" in run([*SITECRAWL, "save", site.url, "--max-pages", "Чай"]).stderr


def test_a_crawl_can_start_a_process_as_the_browser_needs(site, out, tmp_path):
    site["/"] = "<p>Tea"
    (tmp_path / "starter.py").write_text(STARTS_A_PROCESS)
    pipelines = '-sITEM_PIPELINES={"starter.Pipeline": 1}'
    done = run([*SITECRAWL, "save", site.url, "--out", out, pipelines], tmp_path)
    assert (done.returncode, done.stdout.strip()) == (0, "started"), done.stderr


@needs("mounts of one's own")
@pytest.mark.parametrize("has_a_log", [False, True])
def test_a_copy_on_read_only_media_opens(site, save, out, tmp_path, has_a_log):
    site["/"] = "<p>Old"
    save()
    with closing(sqlite3.connect(sites(out)[0].manifest)) as reader:
        if has_a_log:  # while it is open, the next run stays in the log
            reader.execute("BEGIN").execute("SELECT * FROM runs").fetchall()
        site["/"] = "<p>New"
        assert scrapy_crawl("savesite", start=site.url, out=out).returncode == 0
        shutil.copytree(out, tmp_path / "disc", ignore=shutil.ignore_patterns("*-shm"))
    assert any((tmp_path / "disc").rglob("*-wal")) == has_a_log

    script = 'mount --bind disc disc && mount -o remount,ro,bind disc && ! touch disc/x 2>&- && exec "$@"'
    read_only = ["unshare", "-rm", "sh", "-c", script, "sh"]
    if not shutil.which("unshare") or run([*read_only, "true"], tmp_path).returncode:
        pytest.skip("this user may not mount a folder")
    assert run([*read_only, *SITECRAWL, "show", "/", "disc"], tmp_path).stdout == "<p>New"
    assert run([*read_only, *SITECRAWL, "export", "disc", "site.md"], tmp_path).returncode == 0
    assert "New" in run([*read_only, *SITECRAWL, "search", "New", "disc"], tmp_path).stdout
