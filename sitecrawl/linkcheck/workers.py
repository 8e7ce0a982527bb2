"""Sharing the reading of a large folder among processes.

A worker is a fresh interpreter that imports only what the job needs. `multiprocessing` would either fork a
process that has threads, or run the caller's main script again. The share of a worker that cannot start, or
that fails, is done in this process, where any error is raised as usual.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

BYTES_PER_PROCESS = 4_000_000  # with less to read, starting a worker costs more than it saves
_MOST_PROCESSES = 8
_PROGRAM = """
import pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
job, files = pickle.load(sys.stdin.buffer)
pickle.dump([job(file) for file in files], sys.stdout.buffer)
"""


def read_all(job: Callable[[str], T], sizes: Mapping[str, int]) -> dict[str, T]:
    """Return what `job` gives for each file in `sizes`, in that order. It and its results must pickle."""
    count = max(1, min(_cores(), _MOST_PROCESSES, sum(sizes.values()) // BYTES_PER_PROCESS))
    largest_first = sorted(sizes, key=sizes.__getitem__, reverse=True)
    shares = [largest_first[first::count] for first in range(count)]
    results: dict[str, T] = {}
    with ExitStack() as running:
        # This process takes the first share, which is the largest, since it needs no time to start.
        workers = [None, *(_start(job, share, running) for share in shares[1:])]
        for share, worker in zip(shares, workers, strict=True):
            results.update(zip(share, _collect(worker, job, share), strict=True))
    return {file: results[file] for file in sizes}


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start(job: object, share: Sequence[str], running: ExitStack) -> subprocess.Popen[bytes] | None:
    # In a frozen or embedding program, the executable is no Python.
    if getattr(sys, "frozen", False) or not Path(sys.executable or "").name.lower().startswith("py"):
        return None
    with suppress(OSError), tempfile.TemporaryFile() as orders:
        pickle.dump(sys.path, orders)
        pickle.dump((job, share), orders)
        orders.seek(0)
        command = [sys.executable, "-P", "-c", _PROGRAM]
        worker = subprocess.Popen(command, stdin=orders, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        running.enter_context(worker)
        running.callback(worker.kill)
        return worker
    return None


def _collect(
    worker: subprocess.Popen[bytes] | None, job: Callable[[str], T], share: Sequence[str]
) -> list[T]:
    if worker:
        output = worker.communicate()[0]
        # A start-up hook of the interpreter may have printed something before the results.
        if worker.returncode == 0 and output.startswith(pickle.PROTO):
            results: list[T] = pickle.loads(output)
            return results
    return [job(file) for file in share]
