"""sitecrawl remove"""

import argparse
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from sitecrawl.cli.options import PATTERN_HELP, USUAL_FOLDER, add_folder
from sitecrawl.cli.output import Say, show, show_all
from sitecrawl.model.errors import UsageError
from sitecrawl.model.formatting import format_size
from sitecrawl.model.outcome import DONE, FAILED

ABOUT = "Take addresses out of every run for good, and skip them; or take out whole runs"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pattern", nargs="?", metavar="PATTERN", help=PATTERN_HELP)
    add_folder(parser)
    parser.add_argument("--runs", metavar="RUNS", help="take out these runs instead, such as 1-3 or 2,5")
    parser.add_argument("--yes", action="store_true", help="do not ask")
    parser.add_argument("--all", action="store_true", help="name every address")


def run(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.reports.removal import lines
    from sitecrawl.saving import removing

    if options.runs is not None:
        _take_pattern_for_folder(options)
        remove = partial(removing.runs, options.folder, options.runs)
    elif options.pattern:
        remove = partial(removing.addresses, options.folder, options.pattern)
    else:
        raise UsageError("give an address to remove, or --runs")

    removal = remove(confirmed=options.yes)
    show_all(lines(removal, options.pattern, options.all))
    if removal.done:
        return DONE

    if not _agrees():
        show("Nothing was removed.")
        return FAILED
    show(f"Removed. That freed {format_size(remove(confirmed=True).freed)}.")
    return DONE


def _take_pattern_for_folder(options: argparse.Namespace) -> None:
    """With --runs there is no pattern, so the first word is the folder."""
    if options.pattern is None:
        return
    if options.folder is not USUAL_FOLDER or not Path(options.pattern).is_dir():
        raise UsageError("give either an address or --runs, and then the folder")
    options.folder = Path(options.pattern)
    options.pattern = None


def _agrees() -> bool:
    with suppress(EOFError):  # Windows takes even an empty input for a terminal
        if sys.stdin and sys.stdin.isatty():
            return input("This cannot be undone. Go ahead? [y/N] ").strip().lower() in ("y", "yes")
    raise UsageError("nothing was removed, as there is no terminal to ask in. Add --yes to go ahead")
