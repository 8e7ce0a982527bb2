"""The options that several commands on saved copies share."""

import argparse
import os
from pathlib import Path

from sitecrawl.arguments import Arguments
from sitecrawl.model.errors import UsageError

USUAL_FOLDER = Arguments().out
PATTERN_HELP = "an address, or a path on the site, in which * stands for anything: '/shop/*'"
_HIGHEST_PORT = 65535


def add_folder(parser: argparse.ArgumentParser) -> None:
    meaning = "a folder of saved sites, or one site in it (default: %(default)s)"
    parser.add_argument("folder", nargs="?", type=Path, default=USUAL_FOLDER, metavar="DIR", help=meaning)


def check_port(port: int | None) -> None:
    if port is not None and not 0 <= port <= _HIGHEST_PORT:
        raise UsageError(f"invalid port {port}: use 1 to {_HIGHEST_PORT}, or 0 for any free one")


def chosen_chromium(options: argparse.Namespace) -> str | None:
    """Return the browser that the user has named. The options have it only under `scrapy`."""
    return getattr(options, "chromium", None) or os.environ.get("SITECRAWL_CHROMIUM")


def add_selection(parser: argparse.ArgumentParser, verb: str) -> None:
    meanings = {"--include": f"{verb} only the pages", "--exclude": "leave out the pages and files"}
    for option, meaning in meanings.items():
        about = f"{meaning} whose URL holds a match; can be repeated"
        parser.add_argument(option, action="append", metavar="REGEX", help=about)
