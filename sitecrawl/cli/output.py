"""Writing to standard output, which may be closed, full, or a pipe that nobody reads any more."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from sitecrawl.model.errors import is_a_closed_pipe, writing

# Prints one of our own lines, with its hints spelt for the program that the user typed.
Say = Callable[[str], None]


def prepare_streams() -> None:
    """Make sure that any text can be printed. On Windows, a pipe or a file would get only one alphabet."""
    wants_utf_8 = sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8" if wants_utf_8 else None, errors="backslashreplace")


def show(line: str) -> None:
    """Print a line as it is. A site's text goes here, since `Say` would take some of it for hints."""
    with writing_output():
        print(line, flush=True)


def show_all(lines: Iterable[str]) -> None:
    for line in lines:
        show(line)


@contextmanager
def writing_output() -> Iterator[None]:
    with writing("standard output"):
        try:
            yield
        except OSError as error:
            discard_output()
            if not is_a_closed_pipe(error):  # the exit code still counts
                raise


def discard_output() -> None:
    """Send standard output nowhere, or the interpreter's last flush would fail and change the exit code."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
