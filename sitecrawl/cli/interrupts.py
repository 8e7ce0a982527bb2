"""Ctrl-C during start-up, when there is nothing to put in order yet."""

import os
import signal
import sys
from types import TracebackType

_INTERRUPTED = 130  # model/outcome.py has the exit codes, but takes too long to import for this job


def _exit(*_: object) -> None:
    os._exit(_INTERRUPTED)


def exit_at_once() -> None:
    """Make Ctrl-C end the process. An exception could be swallowed or reworded by an import."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _exit)


def raise_as_usual() -> None:
    """Undo `exit_at_once`, for a command that tidies up after itself."""
    if signal.getsignal(signal.SIGINT) is _exit:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def hide_traceback() -> None:
    """End quietly on a `KeyboardInterrupt` that nothing catches, where the program is not ours."""
    usual = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        if isinstance(error, KeyboardInterrupt):
            sys.exit(_INTERRUPTED)
        usual(kind, error, traceback)

    sys.excepthook = hook
