"""What the browser costs. Run as a module, it loads the URLs that it is given in one tab of Chromium."""

import asyncio
import sys
import tempfile

from sitecrawl.browser import launch
from tests.benchmark.measure import PROJECT, PYTHON_DOCS, SCRAPY, median, show, timed
from tests.benchmark.server import Folder, Generated, serving


def save(url, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        given = [f"-a{argument}" for argument in (f"start={url}", f"out={folder}", *arguments)]
        return timed([*SCRAPY, "crawl", "savesite", *given], PROJECT, codes=(0,))


def show_ratio(rendered, name, others, argument="render=1"):
    """Show the ratio of times. The CPU figures may lack those of Chromium's child processes."""
    ours, theirs = median(rendered), median(others)
    show(argument, ours)
    show(name, theirs)
    print(f"  time: {ours.seconds / theirs.seconds:.2f} x that of {name}")


def render_docs(runs):
    """60 pages of python3.11-doc, rendered, and only loaded in one tab"""
    rendered, loaded = [], []
    with serving(Folder(PYTHON_DOCS)) as (url, tally):
        for _ in range(runs):
            tally()
            rendered.append(save(url, "render=1", "max_pages=60"))
            pages = [url + path[1:] for path in sorted(tally().served) if path.endswith(("/", ".html"))]
            assert len(pages) in (59, 60), len(pages)  # one of the 60 may be a dead link
            loaded.append(timed([sys.executable, "-m", __spec__.name, *pages], PROJECT, codes=(0,)))
    show_ratio(rendered, "one tab", loaded)


def complete_docs(runs):
    """python3.11-doc, saved with and without complete=1"""
    whole, plain = [], []
    with serving(Folder(PYTHON_DOCS)) as (url, _):
        for _ in range(runs):
            whole.append(save(url, "complete=1", r"exclude=^https?://(?!127\.0\.0\.1:)"))
            plain.append(save(url))
    show_ratio(whole, "a plain save", plain, "complete=1")


def render_plain(runs):
    """100 generated pages with no scripts, saved with and without render=1"""
    rendered, plain = [], []
    with serving(Generated(100)) as (url, tally):
        for _ in range(runs):
            for samples, render in ((rendered, 1), (plain, 0)):
                samples.append(save(url, f"render={render}"))
                assert len(tally().served) == 100
    show_ratio(rendered, "a plain save", plain)


async def load_in_one_tab(pages):
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=launch.find(None, "The benchmark"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"],
        )
        tab = await browser.new_page()
        for page in pages:
            await tab.goto(page)
        await browser.close()


if __name__ == "__main__":
    asyncio.run(load_in_one_tab(sys.argv[1:]))
