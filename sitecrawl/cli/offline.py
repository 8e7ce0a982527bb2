"""The commands that work on a saved copy. `scrapy` and `sitecrawl` both offer each of them.

Each imports what it needs only to run, as every command is always loaded.
"""

import argparse
import asyncio
import io
import json
import os
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from sitecrawl.arguments import Arguments
from sitecrawl.browser import launch
from sitecrawl.hints import format_hints
from sitecrawl.model.errors import CrawlError, SitecrawlError, UsageError
from sitecrawl.model.formatting import format_count, printable
from sitecrawl.model.outcome import DONE, FAULTS, INTERRUPTED
from sitecrawl.storage import layout
from sitecrawl.storage.database import DamagedManifest
from sitecrawl.storage.disk import write_whole

Say = Callable[[str], None]


class OfflineCommand(NamedTuple):
    about: str
    add_options: Callable[[argparse.ArgumentParser], None]
    run: Callable[[argparse.Namespace, Say], int]


def add_folder(parser: argparse.ArgumentParser) -> None:
    meaning = "a folder of saved sites, or one site in it (default: %(default)s)"
    parser.add_argument("folder", nargs="?", type=Path, default=Arguments().out, metavar="DIR", help=meaning)


def _add_selection(parser: argparse.ArgumentParser, verb: str) -> None:
    for name, meaning in (
        ("include", f"{verb} only the pages"),
        ("exclude", "leave out the pages and files"),
    ):
        about = f"{meaning} whose URL holds a match; can be repeated"
        parser.add_argument(f"--{name}", action="append", metavar="REGEX", help=about)


def run(command: OfflineCommand, options: argparse.Namespace, extra: list[str], front: str) -> int:
    """Run a command, and return its exit code. `front` is the program that the user typed."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name may be beyond the locale
    try:
        if extra:
            raise UsageError(f"unexpected {' '.join(extra)}: name one folder")
        return command.run(options, lambda line: show(format_hints(line, front)))
    except SitecrawlError as error:
        print(f"Error: {format_hints(printable(str(error)), front)}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return INTERRUPTED


def show(line: str) -> None:
    """Print a line as it is. A site's text goes here, since `Say` would take some of it for hints."""
    try:
        print(line, flush=True)
    except BrokenPipeError:  # as under `| head`; the exit code still counts
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


# sitecrawl verify

_SHOWN = 3


def _verify_options(parser: argparse.ArgumentParser) -> None:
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


def _verify(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.views import verify

    if options.report and not options.browser:
        raise UsageError("--report shows the pages that --browser opens: give both")
    chosen = getattr(options, "chromium", None) or os.environ.get("SITECRAWL_CHROMIUM")
    chromium = launch.find(chosen, "--browser") if options.browser else None
    verdicts, readable = [], []
    for site in layout.sites(options.folder):
        try:
            for line in verify.repair(site) if options.repair else ():
                say(line)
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
        verdicts.append(_in_the_browser(readable, chromium, options, say, is_damaged=not all(verdicts)))
    return DONE if all(verdicts) else FAULTS


def _in_the_browser(
    sites: list[layout.Layout], chromium: str, options: argparse.Namespace, say: Say, is_damaged: bool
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
            with StepCounter("pages opened") as counter:
                tried = asyncio.run(
                    check.CopyCheck(view, chromium, bool(options.report)).run(pages, counter.show)
                )
        checks.append(browser_check.SiteCheck(one.name, tried, total))
        for line in checks[-1].lines(None if options.all else _SHOWN):
            say(line)
    if options.report:
        write_whole(options.report, browser_check.html(checks, is_damaged, format_hints))
        say(f"Report: {options.report.absolute()}")
    return not any(check.faulty for check in checks)


# sitecrawl serve

_FIRST_PORT = 8000


def _serve_options(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    meaning = (
        f"for the first site; further sites take the next ones (default: {_FIRST_PORT}, or any free one)"
    )
    parser.add_argument("--port", type=int, metavar="N", help=meaning)
    parser.add_argument(
        "--at", metavar="RUN", help="serve the site as it was after this run, by number or date"
    )


def _serve(options: argparse.Namespace, say: Say) -> int:
    if options.port is not None and not 0 <= options.port < 65536:
        raise UsageError(f"invalid port {options.port}: use 1 to 65535, or 0 for any free one")
    asyncio.run(_listen(options.folder, options.at, options.port, say))
    return DONE


async def _listen(folder: Path, at: str | None, chosen: int | None, say: Say) -> None:
    from sitecrawl.views import history, serve

    if at is None:
        sites = [(serve.SiteServer(site), "") for site in history.saved_sites(folder)]
    else:
        sites = [
            (serve.SiteServer(site, one.number), f" as of {one}")
            for site, one in history.of_each(
                folder, lambda saved: (saved.layout, history.find_run(saved, at))
            )
        ]
    async with AsyncExitStack() as servers:
        # A port each, as a script that asks for /api/menu does not say of which site.
        for port, (site, when) in enumerate(sites, chosen or _FIRST_PORT):
            try:
                address, stop = await serve.listen(site, 0 if chosen == 0 else port)
            except (OSError, OverflowError) as error:
                if chosen:
                    raise CrawlError(
                        f"cannot listen on port {port}: {getattr(error, 'strerror', None) or error}"
                    ) from None
                address, stop = await serve.listen(site, 0)
            servers.push_async_callback(stop)
            start, addresses = site.replay.view.start, site.replay.addresses
            say(f"Open {address}{addresses.target(start)} for the copy of {printable(start)}{when}")
        say("Ctrl-C stops.")
        await asyncio.Event().wait()


# sitecrawl export


def _export_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a saved site, or a folder that holds one")
    parser.add_argument("target", type=Path, metavar="TARGET", help="a folder, NAME.wacz or NAME.zim")
    parser.add_argument("--at", metavar="RUN", help="the site as of this run: a number or a date")
    parser.add_argument("--base-url", metavar="URL", help="where a folder will be published")
    _add_selection(parser, "export")


def _export(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.reports.progress import StepCounter
    from sitecrawl.views import export

    with StepCounter("addresses exported") as counter:
        made = export.make_export(
            options.folder,
            options.target,
            options.at,
            options.base_url,
            options.include,
            options.exclude,
            counter.show,
        )
    held = f"{format_count(made.pages, 'page')} and {format_count(made.other_files, 'other file')}"
    for line in (f"Exported {held} to {made.path}", *made.notes):
        say(printable(line))
    return DONE


# sitecrawl history


def _history_options(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each run")


def _history(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.reports.history import run_as_json, run_table
    from sitecrawl.views import history

    for site, runs in groupby(history.runs_in(options.folder), lambda one: one.site):
        for line in map(run_as_json, runs) if options.json else [printable(site), *run_table(list(runs))]:
            show(line)
    return DONE


# sitecrawl changes

_FIELDS = ("url", "change", "title", "site", "from_run", "to_run", "moved_to", "removed", "added")


def _changes_options(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    earlier = "the earlier run, by number or date (default: the one before the later run)"
    parser.add_argument("--from", dest="from_run", metavar="RUN", help=earlier)
    parser.add_argument("--to", dest="to_run", metavar="RUN", help="the later run (default: the latest)")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each page")
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="write both versions side by side, as HTML"
    )


def _changes(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.reports import history
    from sitecrawl.views.changes import compare_in

    comparisons = compare_in(options.folder, options.from_run, options.to_run)
    for comparison in comparisons:
        records = ({name: getattr(change, name) for name in _FIELDS} for change in comparison.changes)
        for line in map(json.dumps, records) if options.json else history.lines(comparison):
            show(line)
    if options.report:
        write_whole(options.report, history.html(comparisons))
        written = f"Report: {options.report.absolute()}"
        if options.json:
            print(written, file=sys.stderr)
        else:
            show(written)
    return DONE


COMMANDS = {
    "verify": OfflineCommand("Check a saved copy, with no network", _verify_options, _verify),
    "serve": OfflineCommand("Serve a saved copy on loopback", _serve_options, _serve),
    "export": OfflineCommand(
        "Export a saved site as a folder to host, a WACZ archive or a ZIM file", _export_options, _export
    ),
    "history": OfflineCommand("List the runs of a saved site", _history_options, _history),
    "changes": OfflineCommand(
        "Show the pages that are new, changed or gone between two runs", _changes_options, _changes
    ),
}
