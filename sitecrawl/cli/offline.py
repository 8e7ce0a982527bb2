"""The commands that work on saved copies. `scrapy` and `sitecrawl` both offer each of them.

Each imports what it needs only to run, as every command is always loaded.
"""

import argparse
import asyncio
import io
import json
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from sitecrawl.arguments import Arguments
from sitecrawl.browser import launch
from sitecrawl.hints import format_hints
from sitecrawl.model.errors import DamagedSiteWarning, PassedOverWarning, SitecrawlError, UsageError, writing
from sitecrawl.model.formatting import format_count, printable
from sitecrawl.model.outcome import DONE, FAILED, FAULTS, INTERRUPTED
from sitecrawl.storage import layout
from sitecrawl.storage.database import DamagedManifest
from sitecrawl.storage.disk import write_whole

Say = Callable[[str], None]
_USUAL_FOLDER = Arguments().out


class OfflineCommand(NamedTuple):
    about: str
    add_options: Callable[[argparse.ArgumentParser], None]
    run: Callable[[argparse.Namespace, Say], int]


def add_folder(parser: argparse.ArgumentParser) -> None:
    meaning = "a folder of saved sites, or one site in it (default: %(default)s)"
    parser.add_argument("folder", nargs="?", type=Path, default=_USUAL_FOLDER, metavar="DIR", help=meaning)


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
    options.front = front
    sorts: set[type[Warning]] = set()
    try:
        if unknown := [word for word in extra if word.startswith("-")]:
            raise UsageError(f"unknown option {unknown[0]}: --help lists them")
        # Before Python 3.12, argparse misses an optional folder that comes after an option.
        if len(extra) == 1 and options.folder is _USUAL_FOLDER:
            options.folder = Path(extra[0])
        elif extra:
            advice = "put several words in quotes" if "words" in options else "name one folder"
            raise UsageError(f"unexpected {' '.join(extra)}: {advice}")
        with _telling_what_is_passed_over(sorts):
            code = command.run(options, lambda line: show(format_hints(line, front)))
    except SitecrawlError as error:
        print(f"Error: {format_hints(printable(str(error)), front)}", file=sys.stderr)
        code = error.exit_code
    except KeyboardInterrupt:
        return INTERRUPTED
    return FAILED if DamagedSiteWarning in sorts else code


@contextmanager
def _telling_what_is_passed_over(sorts: set[type[Warning]]) -> Iterator[None]:
    """Print warnings as plain lines, and gather their sorts."""

    def tell(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        sorts.add(category)
        print(printable(str(message)), file=sys.stderr)

    with warnings.catch_warnings(action="always", category=PassedOverWarning):
        warnings.showwarning = tell
        yield


def show(line: str) -> None:
    """Print a line as it is. A site's text goes here, since `Say` would take some of it for hints."""
    with _writing_output():
        print(line, flush=True)


@contextmanager
def _writing_output() -> Iterator[None]:
    with writing("standard output"):
        try:
            yield
        except OSError as error:
            discard_output()
            if not isinstance(error, BrokenPipeError):  # as under `| head`; the exit code still counts
                raise


def discard_output() -> None:
    """Send standard output nowhere, or the interpreter's last flush would fail and change the exit code."""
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
    from sitecrawl.views.folder import verify

    if options.report and not options.browser:
        raise UsageError("--report shows the pages that --browser opens: give both")
    chosen = getattr(options, "chromium", None) or os.environ.get("SITECRAWL_CHROMIUM")
    chromium = launch.find(chosen, "--browser") if options.browser else None
    verdicts, readable, damage = [], [], list[str]()
    for site in layout.sites(options.folder):
        try:
            for line in verify.repair(site) if options.repair else ():
                say(line)
            if result := verify.verify(site, mention_scripts=not chromium):
                verdicts.append(not result.damage)
                readable.append(site)
                damage += result.lines(None) if result.damage else ()
                for line in result.lines(None if options.all else _SHOWN):
                    say(line)
        except DamagedManifest as error:
            verdicts.append(False)
            damage.append(f"{site.name}: {error}")
            say(damage[-1])
    if not verdicts:
        raise UsageError(f"nothing has been saved in {options.folder} yet")
    if chromium and readable:
        verdicts.append(_in_the_browser(readable, chromium, options, say, damage))
    return DONE if all(verdicts) else FAULTS


def _in_the_browser(
    sites: list[layout.Layout], chromium: str, options: argparse.Namespace, say: Say, damage: list[str]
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
    if damage:
        say(f"Note that {browser_check.DAMAGED}")
    if options.report:
        write_whole(options.report, browser_check.html(checks, damage, format_hints))
        say(f"Report: {options.report.absolute()}")
    return not any(check.faulty for check in checks)


# sitecrawl serve


def _serve_options(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    meaning = "for the first site; further sites take the next ones (default: 8000, or any free one)"
    parser.add_argument("--port", type=int, metavar="N", help=meaning)
    parser.add_argument(
        "--at", metavar="RUN", help="serve the site as it was after this run, by number or date"
    )


def _serve(options: argparse.Namespace, say: Say) -> int:
    if options.port is not None and not 0 <= options.port < 65536:
        raise UsageError(f"invalid port {options.port}: use 1 to 65535, or 0 for any free one")
    asyncio.run(_listen(options.folder, options.at, options.port, say))
    return DONE


async def _listen(folder: Path, at: str | None, port: int | None, say: Say) -> None:
    from sitecrawl.views.archive import history
    from sitecrawl.views.serving import serve, serve_pages

    async with serve.Library() as library:
        await library.serve(history.sites_at(folder, at), port)
        for site in library.sites:
            address, _, run = site.described()
            say(f"Open {address} for the copy of {printable(run.start)}{f' as of {run}' if at else ''}")
        say(f"To list and search the sites: {library.sites[0].origin}{serve_pages.HOME}")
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
    from sitecrawl.views.exports import export

    with StepCounter("files exported") as counter:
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
    parser.add_argument("--url", metavar="URL", help="list the versions of this address instead")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each run or version")


def _history(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.reports.history import as_json, run_table, version_lines
    from sitecrawl.views.archive import history, versions

    if options.url is not None:
        found = versions.in_folder(options.folder, options.url)
        for line in map(as_json, found) if options.json else version_lines(found):
            show(line)
        return DONE
    for site, runs in groupby(history.runs_in(options.folder), lambda one: one.site):
        for line in map(as_json, runs) if options.json else [printable(site), *run_table(list(runs))]:
            show(line)
    return DONE


# sitecrawl status


def _status_options(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--url", metavar="URL", help="say what became of this address, and what led to it")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each site")


def _status(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.reports import status
    from sitecrawl.views.archive import ledger

    if options.url is None:
        for site in ledger.status_in(options.folder):
            show(json.dumps(asdict(site)) if options.json else "\n".join(status.site_lines(site)))
        return DONE

    spell = partial(format_hints, front=options.front)
    for fate in ledger.fate_in(options.folder, options.url):
        show(json.dumps(asdict(fate)) if options.json else "\n".join(status.fate_lines(fate, spell)))
    return DONE


# sitecrawl show


def _show_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="an address on the live site")
    add_folder(parser)
    parser.add_argument(
        "--at", metavar="RUN", help="as of this run, by number or date (default: its last version)"
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write it here, not to standard output"
    )


def _show(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.parsing import charsets
    from sitecrawl.views.archive import versions

    version, body = versions.body(options.folder, options.url, options.at)
    if options.output:
        write_whole(options.output, body.pieces())
        show(
            printable(
                f"Wrote {options.output}: {version.url} from run {version.run}, {version.fetched:%Y-%m-%d}"
            )
        )
    elif not sys.stdout:
        raise UsageError("standard output is closed: add -o FILE")
    elif not sys.stdout.isatty():
        with _writing_output(), open(sys.stdout.fileno(), "wb", closefd=False) as output:
            output.writelines(body.pieces())
    elif re.search("^text/|xml$|json$", version.media_type):
        for line in charsets.to_text(body.read()).expandtabs().splitlines():
            show(printable(line))
    else:
        raise UsageError(f"it is {version.media_type}, which a terminal cannot show: add -o FILE")
    return DONE


# sitecrawl search

_HITS = 20


def _search_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "words", metavar="WORDS", help='all of which a page must have, in quotes: "red heron"'
    )
    add_folder(parser)
    parser.add_argument(
        "--at", metavar="RUN|all", help="search this run, or every version (default: the latest run)"
    )
    parser.add_argument("--all", action="store_true", help=f"print every hit, not only the best {_HITS}")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for every hit")


def _search(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.reports.history import as_json, hit_lines
    from sitecrawl.views.archive import search

    if not options.folder.exists() and options.folder != _USUAL_FOLDER:
        raise UsageError(f'there is no folder {options.folder}. Put several words in quotes: "red heron"')
    shown = 0
    with closing(search.in_folder(options.folder, options.words, options.at)) as hits:
        for shown, hit in enumerate(hits, 1):
            if shown > _HITS and not (options.json or options.all):
                show("There are more (--all prints them).")
                break
            show(as_json(hit) if options.json else "\n".join(hit_lines(hit)))
    if not shown and not options.json:
        show("No page has those words." + ("" if options.at else " --at all searches earlier versions too."))
    return DONE


# sitecrawl refresh


def _refresh_options(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--prune", action="store_true", help="also delete what each site no longer has")


def _refresh(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.reports.history import unchecked_lines
    from sitecrawl.saving import refreshing

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the saves are stopped too
    results = []
    with closing(refreshing.refresh_all(options.folder, options.prune)) as ending:
        for result in ending:
            results.append(result)
            show(printable(str(result)))
            for line in unchecked_lines(result.unchecked, "`changes --report FILE` names them all"):
                show(line)
    return refreshing.worst(results)


# sitecrawl changes

_FIELDS = ("url", "change", "title", "site", "from_run", "to_run", "moved_to", "removed", "added")


def _changes_options(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    earlier = "the earlier run, by number or date (default: the one before the later run)"
    parser.add_argument("--from", dest="from_run", metavar="RUN", help=earlier)
    parser.add_argument("--to", dest="to_run", metavar="RUN", help="the later run (default: the latest)")
    _add_selection(parser, "compare")
    parser.add_argument("--exit-code", action="store_true", help="exit 3 if anything is new, changed or gone")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each page")
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="write both versions side by side, as HTML"
    )


def _changes(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.reports import history
    from sitecrawl.views.archive.changes import compare_in

    comparisons = compare_in(
        options.folder, options.from_run, options.to_run, options.include, options.exclude
    )
    for comparison in comparisons:
        records = ({name: getattr(change, name) for name in _FIELDS} for change in comparison.changes)
        for line in map(json.dumps, records) if options.json else history.lines(comparison):
            show(line)
        if options.json:  # each line of standard output is a change
            for line in history.unchecked_lines(comparison.unchecked, "--report names them all"):
                print(line, file=sys.stderr)
    if options.report:
        write_whole(options.report, history.html(comparisons))
        written = f"Report: {options.report.absolute()}"
        if options.json:
            print(written, file=sys.stderr)
        else:
            show(written)
    return FAULTS if options.exit_code and any(one.changes for one in comparisons) else DONE


COMMANDS = {
    "refresh": OfflineCommand("Save each site again, as it was last saved", _refresh_options, _refresh),
    "status": OfflineCommand(
        "Say how each saved site stands, or what became of one address", _status_options, _status
    ),
    "search": OfflineCommand("Find saved pages by their words", _search_options, _search),
    "show": OfflineCommand("Write out one version of an address, as it was served", _show_options, _show),
    "verify": OfflineCommand("Check a saved copy, with no network", _verify_options, _verify),
    "serve": OfflineCommand("Serve a saved copy on loopback", _serve_options, _serve),
    "export": OfflineCommand(
        "Export a saved site as a folder to host, a WACZ archive or a ZIM file", _export_options, _export
    ),
    "history": OfflineCommand(
        "List the runs of a saved site, or the versions of an address", _history_options, _history
    ),
    "changes": OfflineCommand(
        "Show the pages that are new, changed or gone between two runs", _changes_options, _changes
    ),
}
