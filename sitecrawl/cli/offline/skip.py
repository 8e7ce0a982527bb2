"""sitecrawl skip"""

import argparse

from sitecrawl.cli.options import PATTERN_HELP, add_folder
from sitecrawl.cli.output import Say, show_all
from sitecrawl.model.formatting import printable
from sitecrawl.model.outcome import DONE

ABOUT = "Request no more of some addresses, in the running save and in later ones"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pattern", metavar="PATTERN", help=PATTERN_HELP)
    add_folder(parser)
    parser.add_argument("--undo", action="store_true", help="take back an earlier skip or remove")


def run(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.saving import skipping

    skipped = skipping.skip(options.folder, options.pattern, options.undo)
    show_all(map(printable, skipped.lines()))
    return DONE
