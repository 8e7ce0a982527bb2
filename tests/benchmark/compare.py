"""Save small sites with sitecrawl, Wget and HTTrack, and judge each copy in Chromium with no network.

Run `python -m tests.benchmark.compare [WORD...]`. Words choose sites by name. The table is Markdown.
Each live site is judged too, so that a site which no copy could satisfy stops the comparison.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from shutil import which
from typing import NamedTuple

from playwright.sync_api import Browser, Error, sync_playwright

from sitecrawl import __version__
from tests.benchmark.compared_sites import CASES, OTHER_HOST, Case
from tests.support.loopback import GIF, Site
from tests.support.running import PROJECT, SITECRAWL

TOOLS = ("sitecrawl", "Wget", "HTTrack")
SAVE_SECONDS = 180
LOAD_MILLISECONDS = 20_000
CHROMIUM_FLAGS = [
    *("--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"),
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.*",
]


class Copy(NamedTuple):
    """What a tool left: the front page if there is one, its requests, and whether it ended in time."""

    front: Path | None
    requests: int
    in_time: bool


def command(tool: str, url: str, again: bool) -> list[str]:
    """Return the command that saves `url` into the folder `copy`, or refreshes it."""
    if tool == "sitecrawl":
        return [*SITECRAWL, "save", url, "--out", "copy"]
    if tool == "Wget":
        whole = ["--page-requisites", "--convert-links", "--backup-converted", "--adjust-extension"]
        return ["wget", "--mirror", *whole, "--directory-prefix=copy", url]
    unthrottled = ["--disable-security-limits", "--connection-per-second=100", "--max-rate=10000000"]
    return ["httrack", url, "-O", "copy", "--quiet", "--near", *unthrottled, *["--update"] * again]


@contextmanager
def served(case: Case) -> Iterator[Site]:
    with closing(Site()) as site, closing(Site("127.0.0.2")) as other:
        other["/logo.gif"] = GIF
        site.update(case.pages | {"/": case.pages["/"].replace(OTHER_HOST, other.origin)})
        yield site


def save(tool: str, case: Case, folder: Path) -> Copy:
    """Save a site that is served for this tool alone, and is gone afterwards."""
    folder.mkdir()
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    options = {"cwd": folder, "env": env | {"PYTHONPATH": str(PROJECT)}, "timeout": SAVE_SECONDS}
    options |= {"stdin": subprocess.DEVNULL, "capture_output": True}
    with served(case) as site:
        try:
            first = subprocess.run(command(tool, site.url, again=False), **options)
            if not site.seen:
                raise RuntimeError(f"{tool} made no request: {first.stdout + first.stderr!r}")
            if case.later:
                site.clear()
                site.update(case.later)
                subprocess.run(command(tool, site.url, again=True), **options)
        except subprocess.TimeoutExpired:
            return Copy(None, len(site.seen), in_time=False)
        return Copy(next(folder.glob("copy/127.0.0.1*/index.html"), None), len(site.seen), in_time=True)


def works(browser: Browser, case: Case, front: str) -> bool:
    """Return whether every visit shows what it should. A copy on disk is opened offline."""
    with closing(browser.new_context(offline=front.startswith("file:"))) as context:
        context.set_default_timeout(LOAD_MILLISECONDS)
        page = context.new_page()
        try:
            for visit in case.visits:
                page.goto(front)
                for text in visit.clicks:
                    target = page.get_by_text(text, exact=True)
                    if not target.count():
                        return False
                    with page.expect_navigation():
                        target.dispatch_event("click")
                # The wait lets a page forward to another. The last look is not timed, so load cannot fail it.
                with suppress(Error):
                    page.wait_for_function(f"() => {visit.expected}", timeout=2000)
                if not page.evaluate(f"() => {visit.expected}"):
                    return False
        except Error:
            return False
    return True


def verdict(browser: Browser, case: Case, copy: Copy) -> str:
    if not copy.in_time:
        return "too slow"
    return "works" if copy.front and works(browser, case, copy.front.as_uri()) else "**fails**"


def version(*asking: str) -> str:
    return subprocess.run(asking, capture_output=True, text=True).stdout.strip().splitlines()[0]


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def compare(browser: Browser, cases: list[Case], scratch: Path) -> None:
    row("Site", *TOOLS, "Requests, in that order")
    print("|---|---|---|---|--:|")
    right = dict.fromkeys(TOOLS, 0)
    with ThreadPoolExecutor(2 * len(TOOLS)) as pool:
        saves = [
            {tool: pool.submit(save, tool, case, scratch / f"{number}-{tool}") for tool in TOOLS}
            for number, case in enumerate(cases)
        ]
        for case, saving in zip(cases, saves, strict=True):
            with served(case._replace(pages=case.pages | _still_wanted(case))) as site:
                if not works(browser, case, site.url):
                    pool.shutdown(cancel_futures=True)
                    sys.exit(f"The live site fails its own check: {case.name}")
            copies = {tool: future.result() for tool, future in saving.items()}
            verdicts = {tool: verdict(browser, case, copy) for tool, copy in copies.items()}
            row(case.name, *verdicts.values(), ", ".join(str(copy.requests) for copy in copies.values()))
            right = {tool: right[tool] + (verdicts[tool] == "works") for tool in TOOLS}
    row(f"Copies that work, of {len(cases)}", *map(str, right.values()), "")


def _still_wanted(case: Case) -> dict:
    """Return the later versions of the site's own pages. A parked site has none."""
    return {path: body for path, body in (case.later or {}).items() if path in case.pages}


def main(words: list[str]) -> None:
    if missing := [name for name in ("wget", "httrack", "chromium") if not which(name)]:
        sys.exit(f"The comparison needs these on PATH: {', '.join(missing)}")
    cases = [case for case in CASES if not words or any(word in case.name for word in words)]
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=which("chromium"), args=CHROMIUM_FLAGS)
        others = version("wget", "--version"), version("httrack", "--version")
        print(f"sitecrawl {__version__}", *others, f"Chromium {browser.version}\n", sep="\n")
        compare(browser, cases, Path(scratch))


if __name__ == "__main__":
    main(sys.argv[1:])
