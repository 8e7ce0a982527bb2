"""warc=FILE, as warcio reads it back."""

import gzip
import subprocess
import sys

import pytest
from warcio.archiveiterator import ArchiveIterator

import sitecrawl
from tests.support.loopback import Served, a, redirect
from tests.support.running import PROJECT, crawl_command, path_of, run, until


def responses(warc):
    """Each one's path, status and body, from a file that passes `warcio check`."""
    assert run([sys.executable, "-c", "from warcio.cli import main; main()", "check", warc]).returncode == 0
    with warc.open("rb") as file:
        return [
            (path_of(r.rec_headers["WARC-Target-URI"]), r.http_headers.get_statuscode(), r.raw_stream.read())
            for r in ArchiveIterator(file)
            if r.rec_type == "response" and r.rec_headers.protocol == "WARC/1.1"
        ]


@pytest.mark.parametrize("name", ["site.warc", "site.warc.gz"])
def test_bodies_are_as_served(site, save, tmp_path, name):
    packed, large = gzip.compress(a("/old", "/404").encode()), bytes(range(256)) * 9000
    site["/"] = Served(packed, headers={"Content-Encoding": "gzip"})
    site.update({"/old": redirect("/a.bin"), "/a.bin": large})
    save(warc=tmp_path / name)
    assert sorted(responses(tmp_path / name)) == [
        ("/", "200", packed),
        ("/404", "404", b"no"),
        ("/a.bin", "200", large),
        ("/old", "301", b""),
        ("/robots.txt", "404", b"no"),
    ]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", name]


def test_a_new_file_gets_every_body_and_an_old_one_only_changes(site, save, tmp_path):
    site.etags, warc = True, tmp_path / "site.warc"
    site.update({"/": a("/a"), "/a": "one"})
    save()
    save(warc=warc)
    site["/a"] = "two"
    save(warc=warc)
    assert [path for path, status, _ in responses(warc) if status == "200"] == ["/", "/a", "/a"]


@pytest.mark.parametrize("name", ["site.warc", "site.warc.gz"])
def test_after_a_kill_a_torn_record_is_cut_off(site, save, out, tmp_path, name):
    paths, warc = [f"/{n}" for n in range(60)], tmp_path / name
    site.update({"/": a(*paths), ...: "page", "/59": Served(after=60)})
    with subprocess.Popen(
        crawl_command("savesite", start=site.url, out=out, warc=warc), cwd=PROJECT
    ) as crawl:
        until(lambda: len(site.asked) > 30)
        crawl.kill()
    warc.write_bytes(warc.read_bytes() + warc.read_bytes()[:90])
    del site["/59"]
    save(warc=warc)
    assert {path for path, *_ in responses(warc)} == {"/", "/robots.txt", *paths}


def test_a_file_that_is_no_warc_is_left_alone(save, tmp_path):
    (tmp_path / "notes").write_text("my notes")
    with pytest.raises(sitecrawl.UsageError, match="no WARC"):
        save(warc=tmp_path / "notes")
    assert (tmp_path / "notes").read_text("utf-8") == "my notes"
