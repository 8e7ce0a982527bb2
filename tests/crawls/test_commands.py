"""What a person sees at a terminal: exit codes, errors, feeds, progress and the summary."""

import csv
import io
import json
import marshal
import os
import pickle
import subprocess
from contextlib import suppress
from xml.etree import ElementTree

import pytest

from sitecrawl import __version__, items
from sitecrawl.storage.layout import sites
from tests.support.loopback import Served, a, redirect
from tests.support.running import PROJECT, SITECRAWL, contents, crawl_command, rows, run, scrapy_crawl, until
from tests.support.systems import needs


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (crawl_command("savesite"), "scrapy crawl savesite -a start=URL"),
        (crawl_command("savesite", start="localhost:1", max_page=1), "did you mean max_pages?"),
        (crawl_command("extlinks", "-O", "links.docx", start="localhost:1"), "format 'docx'"),
        (crawl_command("savesite", "-a", "localhost:1"), "NAME=VALUE"),
        (crawl_command("mirror"), "savesite"),
        ([*SITECRAWL, "save", "localhost:1", "--max-page", "1"], "did you mean --max-pages?"),
        ([*SITECRAWL, "links", "localhost:1", "localhost:2"], "give one URL"),
        ([*SITECRAWL, "verify", "tests"], "no saved site"),
        ([*SITECRAWL, "verify", "--repiar"], "unknown option --repiar"),
    ],
)
def test_bad_usage_gets_one_line(command, said):
    done = run(command)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and said in done.stderr


def test_a_save_is_quiet_and_says_what_it_left_out(site, out, tmp_path):
    site["/"] = a("/gone", "/secret", "/bad", "/\x1b[2J", "http://[x\x1b[2J") + "<img src=//cdn.test/i>"
    site.update({"/robots.txt": "User-agent: *\nDisallow: /secret", "/bad": Served(status=500)})
    done = scrapy_crawl("savesite", "-O", tmp_path / "p.jl", "-sRETRY_TIMES=0", start=site.url, out=out)
    assert (done.returncode, done.stdout) == (3, "") and done.stderr.startswith("The copy is not whole")
    for words in ("index.html", "/gone", "/secret", "robots.txt", "/bad", "-a assets=all"):
        assert words in done.stderr
    assert "\x1b" not in done.stderr
    assert {tuple(row) for row in rows(tmp_path / "p.jl")} == {items.PAGE_FIELDS}


def test_debug_shows_each_url_and_no_body(site, out):
    site.update({"/": a("/two"), "/two": "the body itself"})
    log = scrapy_crawl("savesite", "-L", "DEBUG", start=site.url, out=out).stderr
    assert site.url + "two" in log and "body itself" not in log and "listening" not in log.lower()


def test_a_start_that_fails_spares_the_old_feed(site, other, tmp_path):
    site["/"], feed = redirect(other.url), tmp_path / "links.jl"
    feed.write_text("old")
    done = scrapy_crawl("extlinks", "-O", feed, start=site.url)
    assert (done.returncode, feed.read_text("utf-8"), other.seen) == (1, "old", [])
    assert f"scrapy crawl extlinks -a start={other.url}" in done.stderr


def test_a_feed_that_cannot_be_written_fails_the_run(site, tmp_path):
    site["/"] = a("https://o.test/")
    (tmp_path / "file").touch()
    done = scrapy_crawl("extlinks", "-O", tmp_path / "file/links.jl", start=site.url)
    assert done.returncode == 1 and "cannot write" in done.stderr and "Traceback" not in done.stderr


def test_every_feed_format_has_the_same_columns(site, other, tmp_path):
    text = "=cmd|' /C calc'!A0 東京\x01"
    site["/"], other["/"] = f"<a href={other.url}>{text}</a>", "x"
    readers = {
        "jl": json.loads,
        "json": lambda data: json.loads(data)[0],
        "csv": lambda data: next(csv.DictReader(io.StringIO(data.decode("utf-8-sig")))),
        "xml": lambda data: {field.tag: field.text for field in ElementTree.fromstring(data)[0]},
        "marshal": marshal.loads,
        "pickle": pickle.loads,
    }
    options = [f"-O{tmp_path}/links.{name}" for name in readers]
    done = scrapy_crawl("extlinks", *options, "-O", "-:jsonlines", start=site.url, check=1)
    found = {name: read((tmp_path / f"links.{name}").read_bytes()) for name, read in readers.items()}
    assert {tuple(row) for row in found.values()} == {items.CHECKED_LINK_FIELDS}
    assert (found["jl"]["text"], found["csv"]["text"]) == (text, "'" + text)
    assert (tmp_path / "links.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert json.loads(done.stdout) == found["jl"]


def test_a_csv_has_one_header_even_if_empty_or_appended_to(site, tmp_path):
    feed = tmp_path / "links.csv"
    for site["/"] in ("nothing", a("https://o.test/")):
        scrapy_crawl("extlinks", "-o", feed, start=site.url)
    assert [line.split(",")[0] for line in feed.read_text("utf-8-sig").split()] == ["url", "https://o.test/"]


def test_rows_come_as_they_are_found_until_nothing_reads_them(site):
    def later(seen):
        until(lambda: crawl.stdout.closed)
        return a("https://second.test/")

    site.update({"/": a("https://first.test/", "/later"), "/later": later})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*SITECRAWL, "links", site.url], cwd=PROJECT, **pipes) as crawl:
        first = crawl.stdout.readline()
        crawl.stdout.close()
        said = crawl.stderr.read()
    assert (first, crawl.returncode) == ("https://first.test/\n", 0) and "Error" not in said


@needs("pseudo-terminals")
def test_a_terminal_gets_a_live_bar_and_a_pipe_plain_lines(site, out):
    site.update({"/": a("/slow", "/404"), "/slow": Served("x", after=1.5)})
    command, (ours, theirs), shown = crawl_command("savesite", start=site.url, out=out), os.openpty(), b""
    with subprocess.Popen(command, cwd=PROJECT, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        with suppress(OSError), open(ours, "rb", 0) as terminal:
            while piece := terminal.read(4096):
                shown += piece
    assert b"-] 2 done, 1 waiting, 0 failed" in shown and b"\r\x1b[KThe copy is whole" in shown
    piped = run([*command, "-sLOGSTATS_INTERVAL=0.3"]).stderr
    assert "2 done, 1 waiting, 0 failed" in piped and "\x1b" not in piped and "#" not in piped


def test_the_sitecrawl_command_works_in_any_folder(site, tmp_path):
    site["/"] = a("/two", "https://o.test/")
    assert run([*SITECRAWL, "--version"], tmp_path).stdout == f"sitecrawl {__version__}\n"
    saved = run([*SITECRAWL, "save", "--max-depth", "0", "--no-rewrite", site.url], tmp_path)
    assert contents(tmp_path / "mirror") == {"index.html": site["/"].encode()}
    assert "--max-depth N" in saved.stderr
    assert run([*SITECRAWL, "links"], tmp_path).stdout.split()[:3] == ["https://o.test/", "on", site.url]


def test_the_start_may_come_from_the_environment(site):
    site["/"] = a("https://o.test/")
    done = run(crawl_command("extlinks", "-O", "-:jl"), env={"SITECRAWL_START": site.url})
    assert json.loads(done.stdout)["url"] == "https://o.test/"


def test_names_are_utf_8_in_any_locale(site, out):
    site.update({"/": redirect("/%E6%97%A5"), "/日": a("/é"), "/é": "x"})
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert run(crawl_command("savesite", start=site.url, out=out), env=ascii_only).returncode == 0
    assert set(contents(out)) == {"index.html", "日.html", "é.html"}
    assert run([*SITECRAWL, "verify", out], env=ascii_only).returncode == 0
    (sites(out)[0].root / "é.html").unlink()
    assert run([*SITECRAWL, "verify", out], env=ascii_only).returncode == 3
