"""sitecrawl refresh"""

import argparse
import signal
from contextlib import closing

from sitecrawl.cli.options import add_folder
from sitecrawl.cli.output import Say, show, show_all
from sitecrawl.model.formatting import printable
from sitecrawl.model.outcome import DONE, FAULTS

ABOUT = "Save each part of each site again, as it was last saved"


def add_options(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--prune", action="store_true", help="also delete what each site no longer has")
    parser.add_argument("--force", action="store_true", help="accept a site that looks as if it has gone bad")
    parser.add_argument(
        "--quiet", action="store_true", help="print nothing, and exit 0, unless something needs a person"
    )


def run(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.reports.history import trouble_lines, unchecked_lines
    from sitecrawl.saving import refreshing

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the saves are stopped too

    exit_codes = []
    with closing(refreshing.refresh_all(options.folder, options.prune, options.force)) as refreshes:
        for result in refreshes:
            exit_codes.append(result.exit_code)
            if not options.quiet:
                show(printable(str(result)))
                show_all(unchecked_lines(result.unchecked, "`changes --report FILE` names them all"))
            elif result.trouble or result.exit_code != DONE:
                exit_codes.append(FAULTS)
                show(printable(str(result)))
                show_all(trouble_lines(result.trouble))
    return refreshing.worst(exit_codes)
