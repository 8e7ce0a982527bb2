"""Sharing work that is a function of bytes among processes.

A worker is a fresh interpreter that imports only what the job needs. `multiprocessing` would either fork a
process that has threads, or run the caller's main script again. The share of a worker that cannot start, or
that fails, is done in this process, where any error is raised as usual. A worker writes each result to a
pipe, so it ends with its next result if this process is killed.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import cycle
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import IO, Any, TypeVar

S = TypeVar("S")
T = TypeVar("T")

BYTES_PER_PROCESS = 4_000_000  # with less to read, starting a worker costs more than it saves
_MOST_PROCESSES = 8
_AHEAD = 200  # results of one worker that may wait
_END = object()
_PROGRAM = """
import pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
make_job, things = pickle.load(sys.stdin.buffer)
for result in map(make_job(), things):
    pickle.dump(result, sys.stdout.buffer)
    sys.stdout.buffer.flush()
"""


def each(
    make_job: Callable[[], Callable[[S], T]], things: Sequence[S], size: int, takes_part: bool = True
) -> Generator[T]:
    """Yield what a job gives for each thing, in order. Each process makes a job of its own.

    `size` is the number of bytes to read. Without `takes_part`, this process is left free for the results.
    """
    count = max(1, min(_cores(), _MOST_PROCESSES, size // BYTES_PER_PROCESS))
    job = make_job()
    with ExitStack() as running:
        shares = [
            iter(()) if count == 1 or (takes_part and not n) else _start(make_job, things[n::count], running)
            for n in range(count)
        ]
        for thing, share in zip(things, cycle(shares)):
            result: Any = next(share, _END)
            yield job(thing) if result is _END else result


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start(make_job: object, share: Sequence[object], running: ExitStack) -> Iterator[Any]:
    # In a frozen or embedding program, the executable is no Python.
    if getattr(sys, "frozen", False) or not Path(sys.executable or "").name.lower().startswith("py"):
        return iter(())
    with suppress(OSError, pickle.PicklingError), tempfile.TemporaryFile() as orders:
        pickle.dump(sys.path, orders)
        pickle.dump((make_job, share), orders)
        orders.seek(0)
        command = [sys.executable, "-P", "-c", _PROGRAM]
        worker = subprocess.Popen(command, stdin=orders, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        running.enter_context(worker)
        waiting = Queue[object](_AHEAD)
        Thread(target=_receive, args=(worker.stdout, waiting), daemon=True).start()
        results = iter(waiting.get, _END)
        running.callback(list, results)  # so that the thread can end
        running.callback(worker.kill)
        return results
    return iter(())


def _receive(output: IO[bytes], results: Queue[object]) -> None:
    # Whatever else a worker prints, as a start-up hook of the interpreter may, ends its results.
    with suppress(Exception):
        while True:
            results.put(pickle.load(output))
    results.put(_END)
