"""sitecrawl history"""

import argparse
from itertools import groupby

from sitecrawl.cli.options import add_folder
from sitecrawl.cli.output import Say, show, show_all
from sitecrawl.model.formatting import printable
from sitecrawl.model.outcome import DONE

ABOUT = "List the runs of a saved site, or the versions of an address"


def add_options(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--url", metavar="URL", help="list the versions of this address instead")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each run or version")


def run(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.reports.history import as_json, run_table, version_lines
    from sitecrawl.views.archive import history, versions

    if options.url is not None:
        found = versions.in_folder(options.folder, options.url)
        show_all(map(as_json, found) if options.json else version_lines(found))
        return DONE

    runs = history.runs_in(options.folder)
    if options.json:
        show_all(map(as_json, runs))
        return DONE

    for site, runs_of_site in groupby(runs, lambda saved_run: saved_run.site):
        show(printable(site))
        show_all(run_table(list(runs_of_site)))
    return DONE
