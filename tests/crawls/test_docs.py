"""The manual's examples run, and its tables are those of the code."""

import os
import re
import sqlite3
import sys
from contextlib import closing
from dataclasses import fields
from pathlib import Path

import pytest

import sitecrawl
from sitecrawl import arguments, items, settings
from sitecrawl.linkcheck import verdicts
from sitecrawl.model import media
from sitecrawl.model.reasons import SkipReason
from sitecrawl.storage.database import Database
from sitecrawl.views.names import FileNames
from tests.support.loopback import a
from tests.support.running import PROJECT, contents, program, run


def read(page):
    return (PROJECT / page).read_text("utf-8")


def table(page, heading):
    """The rows of the first table below a heading, as lists of cells without their backticks."""
    rows = re.search(rf"^#+ {heading}\n.*?\|---[^\n]*\n(.*?)(\n\n|\n\Z)", read(page), re.S | re.M)[1]
    return [[cell.strip() for cell in row.replace("`", "").split("|")[1:-1]] for row in rows.splitlines()]


def names(page, heading, column=0):
    return [name for row in table(page, heading) for name in row[column].split(", ")]


@pytest.fixture
def follow(site, other, checkout):
    """Does what a page's examples say, in a copy of the project, and gives what they printed."""
    site["/"] = a("/docs/", "/draft", "/docs/?print=1", other.url)
    site.update({"/docs/": "Prices", "/draft": "<meta name=status content=draft>", "/unlinked": "x"})
    site["/sitemap.xml"], site["/docs/?print=1"], other["/"] = site.url + "unlinked", "x", "x"
    (checkout / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\tabc\n")
    there = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def examples(page):
        for language, code in re.findall(r"```(sh|python)\n(.*?)```", read(page), re.S):
            code = re.sub(r"https://([\w:]+@)?example.com", rf"http://\g<1>127.0.0.1:{site.port}", code)
            code = re.sub(r"python3 -m venv .*\.venv/bin/", "", code)  # it is set up already
            if "--render" in code:
                program("chromium")
            if named := re.match(r"# (\w+\.py)\n", code):
                (checkout / named[1]).write_text(code)
            elif code != "pytest\n":
                done = run(
                    [program("sh"), "-ec", code] if language == "sh" else [sys.executable, "-c", code],
                    checkout,
                    there,
                )
                assert done.returncode == 0, done
                yield done.stdout + done.stderr

    return lambda page: "".join(examples(page))


@pytest.mark.parametrize(
    ("page", "said", "made"),
    [
        (
            "README.md",
            ["no damage", "0 broken", "4 ok", "no page changed", "Exported"],
            "mirror/*/index.html links.jl report.html public/404.html",
        ),
        ("docs/first-copy.md", ["The copy is whole", "no damage"], "mirror/*/index.html save.html"),
        ("docs/folder.md", ["The copy is whole"], "site.warc.gz"),
        ("docs/history.md", ["0 edited", "no page changed", "    Prices", "  run 1 "], "old.html"),
        ("docs/large-sites.md", ["Section", "is skipped"], "papers/*/index.html"),
        ("docs/export.md", ["Exported"], "public/sitemap.xml site.wacz"),
        ("docs/scripts.md", ["none lacks anything"], "pages.html"),
        ("docs/links.md", ['"internal": true', "1 ok"], "links.jl links.csv links.html"),
        (
            "docs/python.md",
            ["it is a draft", "refused by the URL filter", "found them on", "4 links"],
            "mirror",
        ),
    ],
)
def test_the_examples(follow, checkout, page, said, made):
    printed = follow(page)
    assert [words for words in said if words not in printed] == []
    assert [pattern for pattern in made.split() if not list(checkout.glob(pattern))] == []


def test_the_pipeline_example_stops_a_crawl(site, out, tmp_path):
    (tmp_path / "steps.py").write_text(re.search(r"# steps.py\n(.*?)```", read("docs/python.md"), re.S)[1])
    site.update({"/": a("/next"), "/next": "Down for maintenance"})
    setting = 'ITEM_PIPELINES={"steps.SkipDrafts": 300}'
    done = run([sys.executable, "-m", "sitecrawl", "save", site.url, "--out", out, "-s", setting], tmp_path)
    assert "Stopped: the site is down" in done.stderr and list(contents(out)) == ["index.html"]


def test_the_arguments_are_as_declared():
    both = {arguments.SAVE, arguments.LINKS}
    assert table("docs/reference.md", "Arguments") == [
        [name, "" if both <= set(it.spiders) else it.spiders[0], it.default.replace(",", ", "), it.meaning]
        for name, it in arguments.declared().items()
    ]


def test_the_other_tables_are_complete():
    ours = {name for name in dir(settings) if name.startswith("SITECRAWL_")}
    assert ours == {name for name in names("docs/reference.md", "Settings") if name.startswith("SITECRAWL_")}
    assert tuple(names("docs/reference.md", "Page items")) == items.PAGE_FIELDS
    assert tuple(names("docs/reference.md", "Link items")) == items.CHECKED_LINK_FIELDS
    assert names("docs/reference.md", "Reasons", 2) == [
        reason.code for reason in SkipReason if reason is not SkipReason.MISSED
    ]
    assert set(names("docs/links.md", "Check")) == set(verdicts.WORST_FIRST)
    public = [*sitecrawl.__all__, *(field.name for field in fields(sitecrawl.Result))]
    assert [name for name in public if f"`{name}" not in read("docs/python.md")] == []


def test_the_naming_examples():
    for url, path, _ in table("docs/folder.md", "File names"):
        whole = "http:" + url if url.startswith("//") else "http://site.test" + url
        assert FileNames("http://site.test/", [], lambda path: False).give(whole, media.HTML) == path


def test_every_column_of_the_manifest_is_described(tmp_path):
    with closing(Database(tmp_path / "manifest", write=True)) as new:
        new.upgrade()
    with closing(sqlite3.connect(tmp_path / "manifest")) as db:
        columns = db.execute("SELECT c.name FROM sqlite_master t, pragma_table_info(t.name) c").fetchall()
    assert columns and [name for (name,) in columns if f"`{name}`" not in read("docs/format.md")] == []


@pytest.mark.parametrize(
    "page", [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_between_pages(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", read(page)):
        target = page.parent / (path or page.name)
        assert target.is_file()
        assert not anchor or re.search(rf"(?im)^#+ {anchor.replace('-', '.')}$", read(target))
