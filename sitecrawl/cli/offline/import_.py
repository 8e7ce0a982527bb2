"""sitecrawl import"""

import argparse
from pathlib import Path

from sitecrawl.cli.options import USUAL_FOLDER
from sitecrawl.cli.output import Say, show_all

ABOUT = "Bring in WARC, ARC and WACZ files, and folders made by Wget or HTTrack, with no network"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="+", type=Path, metavar="FILE|FOLDER", help="all the files of a crawl"
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=USUAL_FOLDER,
        metavar="DIR",
        help="folder of saved sites (default: %(default)s)",
    )
    parser.add_argument(
        "--url", metavar="URL", help="the address that a folder stands for, or an archive's site"
    )
    parser.add_argument("--date", metavar="DATE", help="when a folder was made, such as 2009-05-31")
    parser.add_argument("--all", action="store_true", help="name everything that could not be read")


def run(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.importing.importer import import_all
    from sitecrawl.reports import imports
    from sitecrawl.reports.progress import StepCounter

    with StepCounter("answers stored") as counter:
        result = import_all(
            options.sources, options.out.expanduser(), options.url, options.date, counter.show
        )
    show_all(imports.lines(result, options.all))
    return result.exit_code
