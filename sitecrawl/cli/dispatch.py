"""Reading the `sitecrawl` command line, and running the command that it names."""

import argparse
import sys
from typing import NoReturn

from sitecrawl import __version__
from sitecrawl.cli import changes, crawl, export, history, interrupts, offline, serve, verify
from sitecrawl.model import urls
from sitecrawl.model.errors import UsageError

_OFFLINE: dict[str, offline.OfflineCommand] = {
    "verify": verify,
    "serve": serve,
    "export": export,
    "history": history,
    "changes": changes,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(
            UsageError.exit_code, f"Error: {urls.without_credentials(message)}. See {self.prog} --help\n"
        )


def parser() -> argparse.ArgumentParser:
    top = _Parser(
        prog="sitecrawl", description="Save a website for offline use, or list and check its links."
    )
    top.add_argument("--version", action="version", version=f"sitecrawl {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, about in crawl.ABOUT.items():
        crawl.add_options(commands.add_parser(name, help=about, description=about, allow_abbrev=False), name)
    for name, command in _OFFLINE.items():
        command.add_options(commands.add_parser(name, help=command.ABOUT, description=command.ABOUT))
    return top


def run() -> NoReturn:
    top = parser()
    options, unknown = top.parse_known_args()
    if options.command in _OFFLINE:
        interrupts.raise_as_usual()
        sys.exit(offline.run(_OFFLINE[options.command], options, unknown, "sitecrawl"))
    if unknown and (not unknown[0].startswith("--") or "_" in unknown[0]):
        top.error(f"unexpected {unknown[0]}: give one URL, and options such as --max-pages 10")
    crawl.run(options, unknown)
