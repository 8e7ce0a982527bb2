"""python -m tests.benchmark [--runs N] [WORK ...]

Needs Linux, and Debian's wget, wget2, time, python3.11-doc and sqlite3-doc, and lychee from conda-forge.
All traffic stays on loopback.
"""

import argparse
import compileall
import json
import sys
import tempfile
from pathlib import Path

from tests.benchmark.app import app
from tests.benchmark.curating import import_docs, import_scale, status
from tests.benchmark.measure import PROJECT, PYTHON_DOCS, SCRAPY, SQLITE_DOCS, median, show, timed
from tests.benchmark.million import million, stop
from tests.benchmark.reading import exports, growth, many_runs
from tests.benchmark.rendering import complete_docs, render_docs, render_plain
from tests.benchmark.server import AllLinks, Folder, Generated, ManyHosts, serving


def sitecrawl(url, folder, *more, codes=(0,)):
    return timed(
        [*SCRAPY, "crawl", "savesite", "-a", f"start={url}", "-a", f"out={folder}", *more], PROJECT, codes
    )


def wget(url, folder):
    return timed(["wget", "-q", "-r", "-l", "inf", "-k", "-p", "-E", url], folder)


def wget2(url, folder):
    return timed(["wget2", "-q", "-r", "-l", "0", "-k", "-p", "-E", "--max-threads=8", url], folder)


def plain(url, folder):
    return timed(
        [*SCRAPY, "runspider", str(Path(__file__).with_name("plain_spider.py")), "-a", f"url={url}"], folder
    )


def compare(site, delay, tools, runs):
    """Each tool's median. They take turns, so that a busy spell on the machine falls on all."""
    samples, tallies = {tool: [] for tool in tools}, {}
    with serving(site, delay) as (url, tally):
        for _ in range(runs):
            for tool in tools:
                with tempfile.TemporaryDirectory() as folder:
                    samples[tool].append(tool(url, folder))
                tallies[tool] = tally()
    everything = set.union(*(tally.served for tally in tallies.values()))
    assert len(everything) == getattr(site, "pages", len(everything))
    for tool, tally in tallies.items():
        missed = everything - tally.served
        # The others read no script, so of a real site they can only be asked for the pages.
        assert not [url for url in missed if tool is sitecrawl or ".html" in url or "." not in url], (
            tool,
            missed,
        )
        show(
            tool.__name__,
            median(samples[tool]),
            f"{len(tally.served):,} URLs, {tally.most_in_flight} in flight at most",
        )
    assert tallies[sitecrawl].most_in_flight <= 8
    return {tool: median(found) for tool, found in samples.items()}


def latency(runs):
    """2,000 generated pages, 50 ms delay"""
    found = compare(Generated(2000), 0.05, [sitecrawl, wget2, plain], runs)
    print(f"  time: {found[sitecrawl].seconds / found[wget2].seconds:.2f} x Wget2's")


def docs(runs):
    """python3.11-doc, no delay"""
    found = compare(Folder(PYTHON_DOCS), 0, [sitecrawl, wget, plain], runs)
    print(f"  CPU: {found[sitecrawl].cpu / found[plain].cpu:.2f} x the plain spider's")
    print(f"  time: {found[sitecrawl].seconds / found[wget].seconds:.2f} x Wget's")


def refresh(runs):
    """python3.11-doc, saved and then refreshed with nothing changed"""
    firsts, seconds = [], []
    with serving(Folder(PYTHON_DOCS)) as (url, tally):
        for _ in range(runs):
            with tempfile.TemporaryDirectory() as folder:
                firsts.append(sitecrawl(url, folder))
                tally()
                before = {file: file.stat().st_mtime_ns for file in Path(folder).glob("127*/**/*")}
                seconds.append(sitecrawl(url, folder))
                written = sum(file.stat().st_mtime_ns != when for file, when in before.items())
                body_bytes = tally().body_bytes
    show("first save", median(firsts))
    show("refresh", median(seconds), f"{body_bytes} body bytes, {written} files written")
    print(f"  CPU: {median(seconds).cpu / median(firsts).cpu:.2f} x the first save's")


def disk_use(folder):
    return sum(file.stat().st_blocks * 512 for file in Path(folder).rglob("*"))


def scale(runs):
    """5,000 and 50,000 generated pages with a word of their own, no delay, one run each"""
    peaks = []
    for pages in (5000, 50_000):
        with (
            serving(Generated(pages, distinct=True)) as (url, tally),
            tempfile.TemporaryDirectory() as folder,
        ):
            figures = sitecrawl(url, folder)
            assert len(tally().served) == pages
            state = disk_use(Path(folder, ".sitecrawl"))
            share = state / (disk_use(folder) - state)
        show(
            f"{pages:,} pages",
            figures,
            f"{1000 * figures.cpu / pages:.2f} ms of CPU a page; .sitecrawl {share:.0%}",
        )
        peaks.append(figures.megabytes)
    print(f"  memory: {peaks[1] - peaks[0]:+.0f} MB")


def scale_links(runs):
    """extlinks on 5,000 and 50,000 generated pages with a word of their own, no delay, one run each"""
    peaks = []
    for pages in (5000, 50_000):
        with serving(Generated(pages, distinct=True)) as (url, tally):
            figures = timed([*SCRAPY, "crawl", "extlinks", "-a", f"start={url}"], PROJECT)
            assert len(tally().served) == pages
        show(f"{pages:,} pages", figures, f"{1000 * figures.cpu / pages:.2f} ms of CPU a page")
        peaks.append(figures.megabytes)
    print(f"  memory: {peaks[1] - peaks[0]:+.0f} MB")


def links(runs):
    """One 30 MB page that is all links, to 400,000 URLs and then to more than the limit"""
    for count, codes in ((400_000, (0,)), (1_000_000, (3,))):
        with serving(AllLinks(count, 30_000_000)) as (url, _), tempfile.TemporaryDirectory() as folder:
            show(f"{count:,} links", sitecrawl(url, folder, "-a", "max_depth=1", codes=codes))


def check(runs):
    """2,000 links on 100 hosts, 100 ms delay"""
    samples = []
    with serving(ManyHosts(100, 2000), 0.1) as (url, _), tempfile.TemporaryDirectory() as folder:
        for _ in range(runs):
            feed = Path(folder, "links.jl")
            samples.append(
                timed(
                    [*SCRAPY, "crawl", "extlinks", "-a", f"start={url}", "-a", "check=1", "-O", feed], PROJECT
                )
            )
            assert feed.read_text().count('"verdict": "ok"') == 2000
    show("extlinks check=1", median(samples))


def check_folder(site, scratch):
    """Like lychee, it writes only the failures."""
    report = Path(scratch, "links.sarif")
    figures = timed(
        [sys.executable, "-m", "sitecrawl", "check", site, "--offline", "--report", report],
        PROJECT,
        codes=(3,),
    )
    return figures, len(json.loads(report.read_text())["runs"][0]["results"])


def lychee(site, scratch, *more):
    report = Path(scratch, "report.json")
    options = ["--offline", "--include-fragments", "--root-dir", site, "--no-progress", *more]
    figures = timed(["lychee", *options, "--format", "json", "--output", report, site], scratch, codes=(2,))
    return figures, json.loads(report.read_text())["errors"]


def lychee_html(site, scratch):
    return lychee(site, scratch, "--extensions", "html")


def folders(runs):
    """python3.11-doc and sqlite3-doc, checked as folders with their anchors"""
    tools = {"sitecrawl": check_folder, "lychee": lychee, "lychee, HTML only": lychee_html}
    for site in (PYTHON_DOCS, SQLITE_DOCS):
        samples, failures = {name: [] for name in tools}, {}
        for _ in range(runs):
            for name, tool in tools.items():
                with tempfile.TemporaryDirectory() as scratch:
                    figures, failures[name] = tool(site, scratch)
                samples[name].append(figures)
        print(f"  {site}")
        for name, found in samples.items():
            show(name, median(found), f"{failures[name]:,} failures")
        ours, theirs = (median(samples[name]).seconds for name in ("sitecrawl", "lychee"))
        print(f"  time: {ours / theirs:.2f} x lychee's")


WORKS = {
    work.__name__: work
    for work in (
        latency,
        docs,
        refresh,
        exports,
        growth,
        many_runs,
        status,
        import_docs,
        import_scale,
        app,
        check,
        folders,
        render_docs,
        render_plain,
        complete_docs,
        scale,
        scale_links,
        links,
        stop,
        million,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "works", nargs="*", metavar="WORK", help=f"any of {', '.join(WORKS)} (default: all but million)"
    )
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    compileall.compile_dir(PROJECT / "sitecrawl", quiet=1)  # as installing it does
    for name in options.works or [*WORKS][:-1]:
        print(WORKS[name].__doc__, flush=True)
        WORKS[name](options.runs)
