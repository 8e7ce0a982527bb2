"""The commands that do not crawl. `scrapy` and `sitecrawl` both offer each of them.

Each has a module here, a row in `COMMANDS`, and for `scrapy` a module
of its name in `commands/`. All are loaded at every start, so each leaves its slow imports until it runs.
"""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from sitecrawl.cli import output
from sitecrawl.cli.offline import (
    changes,
    export,
    history,
    import_,
    login,
    refresh,
    remove,
    search,
    serve,
    show,
    skip,
    status,
    ui,
    verify,
)
from sitecrawl.cli.options import USUAL_FOLDER
from sitecrawl.hints import format_hints
from sitecrawl.model.errors import DamagedSiteWarning, PassedOverWarning, SitecrawlError, UsageError
from sitecrawl.model.formatting import printable
from sitecrawl.model.outcome import FAILED, INTERRUPTED


class OfflineCommand(NamedTuple):
    about: str
    add_options: Callable[[argparse.ArgumentParser], None]
    run: Callable[[argparse.Namespace, output.Say], int]


COMMANDS = {
    "ui": OfflineCommand(ui.ABOUT, ui.add_options, ui.run),
    "login": OfflineCommand(login.ABOUT, login.add_options, login.run),
    "refresh": OfflineCommand(refresh.ABOUT, refresh.add_options, refresh.run),
    "status": OfflineCommand(status.ABOUT, status.add_options, status.run),
    "skip": OfflineCommand(skip.ABOUT, skip.add_options, skip.run),
    "remove": OfflineCommand(remove.ABOUT, remove.add_options, remove.run),
    "import": OfflineCommand(import_.ABOUT, import_.add_options, import_.run),
    "search": OfflineCommand(search.ABOUT, search.add_options, search.run),
    "show": OfflineCommand(show.ABOUT, show.add_options, show.run),
    "verify": OfflineCommand(verify.ABOUT, verify.add_options, verify.run),
    "serve": OfflineCommand(serve.ABOUT, serve.add_options, serve.run),
    "export": OfflineCommand(export.ABOUT, export.add_options, export.run),
    "history": OfflineCommand(history.ABOUT, history.add_options, history.run),
    "changes": OfflineCommand(changes.ABOUT, changes.add_options, changes.run),
}


def run(command: OfflineCommand, options: argparse.Namespace, extra: list[str], front: str) -> int:
    """Run a command, and return its exit code. It is `FAILED` if a damaged site was passed over.

    `front` is the program that the user typed, which the command gets as `options.front`.
    """
    output.prepare_streams()
    options.front = front

    def say(line: str) -> None:
        output.show(format_hints(line, front))

    warned: set[type[Warning]] = set()
    try:
        _take_extra_words(options, extra)
        with _telling_what_is_passed_over(warned):
            code = command.run(options, say)
    except SitecrawlError as error:
        print(f"Error: {format_hints(printable(str(error)), front)}", file=sys.stderr)
        code = error.exit_code
    except KeyboardInterrupt:
        return INTERRUPTED
    return FAILED if DamagedSiteWarning in warned else code


def _take_extra_words(options: argparse.Namespace, extra: list[str]) -> None:
    """Refuse the words that argparse has left over, unless they are just the folder."""
    for word in extra:
        if word.startswith("-"):
            raise UsageError(f"unknown option {word}: --help lists them")

    # Before Python 3.12, argparse misses an optional folder that comes after an option.
    # Only the default is this very object: a folder that was typed is at most equal to it.
    if "sources" in options:
        options.sources += map(Path, extra)
    elif extra and getattr(options, "pattern", "") is None:  # an optional pattern is missed in the same way
        options.pattern, *rest = extra
        _take_extra_words(options, rest)
    elif len(extra) == 1 and getattr(options, "folder", None) is USUAL_FOLDER:
        options.folder = Path(extra[0])
    elif extra:
        advice = "name one folder" if "folder" in options else "give one address"
        if "words" in options:
            advice = "put several words in quotes"
        elif "pattern" in options:
            advice = "give one pattern, in quotes, so that the shell leaves its * alone"
        raise UsageError(f"unexpected {' '.join(extra)}: {advice}")


@contextmanager
def _telling_what_is_passed_over(warned: set[type[Warning]]) -> Iterator[None]:
    """Print warnings as plain lines, and add their categories to `warned`."""

    def tell(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        warned.add(category)
        print(printable(str(message)), file=sys.stderr)

    with warnings.catch_warnings(action="always", category=PassedOverWarning):
        warnings.showwarning = tell
        yield
