"""What the commands that work on a saved copy share. `scrapy` and `sitecrawl` both offer each of them."""

import argparse
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from sitecrawl.arguments import Arguments
from sitecrawl.hints import format_hints
from sitecrawl.model.errors import SitecrawlError, UsageError
from sitecrawl.model.formatting import printable
from sitecrawl.model.outcome import INTERRUPTED

Say = Callable[[str], None]


class OfflineCommand(Protocol):
    """A module that is one command.

    It imports what it needs only to run, as every command is always loaded.
    """

    ABOUT: str

    def add_options(self, parser: argparse.ArgumentParser) -> None: ...

    def run(self, options: argparse.Namespace, say: Say) -> int: ...


def add_folder(parser: argparse.ArgumentParser) -> None:
    meaning = "a folder of saved sites, or one site in it (default: %(default)s)"
    parser.add_argument("folder", nargs="?", type=Path, default=Arguments().out, metavar="DIR", help=meaning)


def run(command: OfflineCommand, options: argparse.Namespace, extra: list[str], front: str) -> int:
    """Run a command, and return its exit code. `front` is the program that the user typed."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name may be beyond the locale
    try:
        if extra:
            raise UsageError(f"unexpected {' '.join(extra)}: name one folder")
        return command.run(options, lambda line: show(format_hints(line, front)))
    except SitecrawlError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return INTERRUPTED


def show(line: str) -> None:
    """Print a line as it is. A site's text goes here, since `Say` would take some of it for hints."""
    try:
        print(line, flush=True)
    except BrokenPipeError:  # as under `| head`; the exit code still counts
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
