"""The program of a worker process. `workers` starts it, and talks to it in pickles over its standard streams.

It reads a function that makes its job, and then one call after another. It answers each in order. It ends
when its input does, and so with the main process, even if that is killed.
"""

import gc
import os
import pickle
import signal
import sys
from typing import Any, BinaryIO, NamedTuple

# Allocations between two searches for garbage, where Python has 700. A scan makes many objects that last.
_GARBAGE_THRESHOLD = 20_000
# What a worker writes once it is ready. Anything before it was printed by a start-up hook of Python.
GREETING = b"sitecrawl worker ready\n"


class Reply(NamedTuple):
    """The answer to one call."""

    succeeded: bool
    value: Any = None


FAILED = Reply(succeeded=False)


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process ends in good order, and then ends this
    calls = sys.stdin.buffer
    replies = _take_standard_output()

    make_job = pickle.load(calls)
    job = make_job()
    gc.set_threshold(_GARBAGE_THRESHOLD)
    gc.freeze()
    replies.write(GREETING)

    while True:
        replies.flush()  # the greeting, or the last reply
        call = pickle.load(calls)  # when the input ends, its EOFError ends the process
        try:
            reply = pickle.dumps(Reply(True, call(job)))
        except Exception:  # the main process does the call again, and meets the error itself
            reply = pickle.dumps(FAILED)
        replies.write(reply)


def _take_standard_output() -> BinaryIO:
    """Return standard output, and send whatever else is printed from now on to standard error."""
    sys.stdout.flush()
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return replies
