"""sitecrawl verify [DIR]"""

import argparse
import asyncio
import os
from pathlib import Path

from sitecrawl.browser import launch
from sitecrawl.cli import offline
from sitecrawl.hints import format_hints
from sitecrawl.model.errors import UsageError
from sitecrawl.model.outcome import DONE, FAULTS
from sitecrawl.storage import layout
from sitecrawl.storage.database import DamagedManifest
from sitecrawl.storage.disk import write_whole

ABOUT = "Check a saved copy, with no network"
_SHOWN = 3


def add_options(parser: argparse.ArgumentParser) -> None:
    offline.add_folder(parser)
    parser.add_argument(
        "--all", action="store_true", help="name every URL, and with --browser open every page"
    )
    parser.add_argument(
        "--browser", action="store_true", help="also open the copy in Chromium, to see what it lacks"
    )
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="with --browser, write each page's picture here"
    )


def run(options: argparse.Namespace, say: offline.Say) -> int:
    from sitecrawl.views import verify

    if options.report and not options.browser:
        raise UsageError("--report shows the pages that --browser opens: give both")
    chosen = getattr(options, "chromium", None) or os.environ.get("SITECRAWL_CHROMIUM")
    chromium = launch.find(chosen, "--browser") if options.browser else None
    verdicts, readable = [], []
    for site in layout.sites(options.folder):
        try:
            if result := verify.verify(site, mention_scripts=not chromium):
                verdicts.append(not result.damage)
                readable.append(site)
                for line in result.lines(None if options.all else _SHOWN):
                    say(line)
        except DamagedManifest as error:
            verdicts.append(False)
            say(f"{site.name}: {error}")
    if not verdicts:
        raise UsageError(f"nothing has been saved in {options.folder} yet")
    if chromium and readable:
        verdicts.append(_in_the_browser(readable, chromium, options, say))
    return DONE if all(verdicts) else FAULTS


def _in_the_browser(
    sites: list[layout.Layout], chromium: str, options: argparse.Namespace, say: offline.Say
) -> bool:
    """Return whether every page that was tried is whole."""
    from sitecrawl.browser import check
    from sitecrawl.reports import browser_check
    from sitecrawl.reports.progress import StepCounter
    from sitecrawl.storage.site import SavedSite
    from sitecrawl.storage.view import SiteView

    checks = []
    for one in sites:
        with SavedSite(one) as site:
            view = SiteView(site)
            pages, total = check.sample(view, options.all)
            with StepCounter("pages opened", len(pages)) as counter:
                tried = asyncio.run(
                    check.CopyCheck(view, chromium, bool(options.report)).run(pages, counter.step)
                )
        checks.append(browser_check.SiteCheck(one.name, tried, total))
        for line in checks[-1].lines(None if options.all else _SHOWN):
            say(line)
    if options.report:
        write_whole(options.report, browser_check.html(checks, format_hints))
        say(f"Report: {options.report.absolute()}")
    return not any(check.faulty for check in checks)
