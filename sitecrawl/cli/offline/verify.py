"""sitecrawl verify"""

import argparse
import asyncio
from pathlib import Path

from sitecrawl.browser import launch
from sitecrawl.cli.options import add_folder, chosen_chromium
from sitecrawl.cli.output import Say
from sitecrawl.hints import format_hints
from sitecrawl.model.errors import UsageError
from sitecrawl.model.outcome import DONE, FAULTS
from sitecrawl.storage import layout
from sitecrawl.storage.database import DamagedManifest
from sitecrawl.storage.disk import write_whole

ABOUT = "Check a saved copy, with no network"

# URLs that are named for each sort of fault, without --all.
_SHOWN = 3


def add_options(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument(
        "--all", action="store_true", help="name every URL, and with --browser open every page"
    )
    parser.add_argument(
        "--repair",
        action="store_true",
        help="first rebuild the folder from what is stored; edited files are set aside",
    )
    parser.add_argument(
        "--browser", action="store_true", help="also open the copy in Chromium, to see what it lacks"
    )
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="with --browser, write each page's picture here"
    )


def run(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.views.folder import verify

    chromium = _chromium(options)
    shown = None if options.all else _SHOWN

    readable = []
    is_whole = True
    damage: list[str] = []  # as lines for the report
    for site in layout.sites(options.folder):
        try:
            if options.repair:
                for line in verify.repair(site):
                    say(line)

            result = verify.verify(site, mention_scripts=not chromium)
            if not result:  # no save of it has got its start page
                continue
            readable.append(site)
            if result.damage:
                is_whole = False
                damage += result.lines(None)
            for line in result.lines(shown):
                say(line)
        except DamagedManifest as error:
            is_whole = False
            damage.append(f"{site.name}: {error}")
            say(damage[-1])

    if not readable and not damage:
        raise UsageError(f"nothing has been saved in {options.folder} yet")
    if chromium and readable:
        is_whole &= _in_the_browser(readable, chromium, options, say, damage)
    return DONE if is_whole else FAULTS


def _chromium(options: argparse.Namespace) -> str | None:
    """Return the browser's program, if the options ask for it."""
    if options.browser:
        return launch.find(chosen_chromium(options), "--browser")
    if options.report:
        raise UsageError("--report shows the pages that --browser opens: give both")
    return None


def _in_the_browser(
    sites: list[layout.Layout], chromium: str, options: argparse.Namespace, say: Say, damage: list[str]
) -> bool:
    """Return whether every page that was tried is whole."""
    from sitecrawl.browser import check
    from sitecrawl.reports import browser_check
    from sitecrawl.reports.progress import StepCounter
    from sitecrawl.storage.site import SavedSite
    from sitecrawl.storage.view import SiteView

    site_checks = []
    lacks_sandbox = False
    for site_layout in sites:
        with SavedSite(site_layout) as site:
            view = SiteView(site)
            pages, total = check.sample(view, options.all)
            with StepCounter("pages opened") as counter:
                copy_check = check.CopyCheck(view, chromium, bool(options.report))
                tried = asyncio.run(copy_check.run(pages, counter.show))
            tried += check.lacking_besides(view, tried)
        lacks_sandbox |= copy_check.lacks_sandbox

        site_check = browser_check.SiteCheck(site_layout.name, tried, total)
        site_checks.append(site_check)
        for line in site_check.lines(None if options.all else _SHOWN):
            say(line)

    if lacks_sandbox:
        say(launch.NO_SANDBOX)
    if damage:
        say(f"Note that {browser_check.DAMAGED}")
    if options.report:
        write_whole(options.report, browser_check.html(site_checks, damage, format_hints))
        say(f"Report: {options.report.absolute()}")
    return not any(site_check.faulty for site_check in site_checks)
