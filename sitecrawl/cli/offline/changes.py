"""sitecrawl changes"""

import argparse
import json
import sys
from pathlib import Path

from sitecrawl.cli.options import add_folder, add_selection
from sitecrawl.cli.output import Say, show, show_all
from sitecrawl.model.outcome import DONE, FAULTS
from sitecrawl.storage.disk import write_whole

ABOUT = "Show the pages that are new, changed or gone between two runs"

# Of a change, those that --json prints.
_FIELDS = ("url", "change", "title", "site", "from_run", "to_run", "moved_to", "removed", "added")


def add_options(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    earlier = "the earlier run, by number or date (default: the one before the later run)"
    parser.add_argument("--from", dest="from_run", metavar="RUN", help=earlier)
    parser.add_argument("--to", dest="to_run", metavar="RUN", help="the later run (default: the latest)")
    add_selection(parser, "compare")
    parser.add_argument("--exit-code", action="store_true", help="exit 3 if anything is new, changed or gone")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each page")
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="write both versions side by side, as HTML"
    )


def run(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.reports import history
    from sitecrawl.views.archive.changes import compare_in

    comparisons = compare_in(
        options.folder, options.from_run, options.to_run, options.include, options.exclude
    )
    for comparison in comparisons:
        if not options.json:
            show_all(history.lines(comparison))
            continue

        for change in comparison.changes:
            show(json.dumps({name: getattr(change, name) for name in _FIELDS}))
        # Each line of standard output is a change, so all else goes to standard error.
        for line in history.unchecked_lines(comparison.unchecked, "--report names them all"):
            print(line, file=sys.stderr)

    if options.report:
        write_whole(options.report, history.html(comparisons))
        written = f"Report: {options.report.absolute()}"
        if options.json:
            print(written, file=sys.stderr)
        else:
            show(written)

    has_changes = any(comparison.changes for comparison in comparisons)
    return FAULTS if options.exit_code and has_changes else DONE
