"""sitecrawl refresh"""

import argparse
import signal
from contextlib import closing

from sitecrawl.cli.options import add_folder
from sitecrawl.cli.output import Say, show, show_all
from sitecrawl.model.formatting import printable

ABOUT = "Save each site again, as it was last saved"


def add_options(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--prune", action="store_true", help="also delete what each site no longer has")


def run(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.reports.history import unchecked_lines
    from sitecrawl.saving import refreshing

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the saves are stopped too

    results = []
    with closing(refreshing.refresh_all(options.folder, options.prune)) as refreshes:
        for result in refreshes:
            results.append(result)
            show(printable(str(result)))
            show_all(unchecked_lines(result.unchecked, "`changes --report FILE` names them all"))
    return refreshing.worst(results)
