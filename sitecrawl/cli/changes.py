"""sitecrawl changes [DIR]"""

import argparse
import json
import sys
from pathlib import Path

from sitecrawl.cli import offline
from sitecrawl.model.outcome import DONE
from sitecrawl.storage.disk import write_whole

ABOUT = "Show the pages that are new, changed or gone between two runs"
_FIELDS = ("url", "change", "title", "site", "from_run", "to_run", "moved_to", "removed", "added")


def add_options(parser: argparse.ArgumentParser) -> None:
    offline.add_folder(parser)
    earlier = "the earlier run, by number or date (default: the one before the later run)"
    parser.add_argument("--from", dest="from_run", metavar="RUN", help=earlier)
    parser.add_argument("--to", dest="to_run", metavar="RUN", help="the later run (default: the latest)")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each page")
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="write both versions side by side, as HTML"
    )


def run(options: argparse.Namespace, say: offline.Say) -> int:
    from sitecrawl.reports import changes
    from sitecrawl.views.changes import compare_in

    comparisons = compare_in(options.folder, options.from_run, options.to_run)
    for comparison in comparisons:
        records = ({name: getattr(change, name) for name in _FIELDS} for change in comparison.changes)
        for line in map(json.dumps, records) if options.json else changes.lines(comparison):
            offline.show(line)
    if options.report:
        write_whole(options.report, changes.html(comparisons))
        written = f"Report: {options.report.absolute()}"
        if options.json:
            print(written, file=sys.stderr)
        else:
            offline.show(written)
    return DONE
