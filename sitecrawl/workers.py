"""Sharing work that is a function of bytes among processes.

A worker is a fresh interpreter that imports only what the job needs. `multiprocessing` would either fork a
process that has threads, or run the caller's main script again. What no worker can take, or what fails in
one, is done in this process, where any error is raised as usual. A worker ends when its pipes close, and so
with this process, even if that is killed.
"""

import os
import pickle
import select
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    import asyncio

J = TypeVar("J")
S = TypeVar("S")
T = TypeVar("T")
_Listener = Callable[[tuple[Any] | None], None]  # it gets None if the worker has failed

_WORTH_A_WORKER = 1_000_000  # bytes; with less to read, starting one costs more than it saves
_BACKLOG = 900_000  # bytes that a worker may be behind
_PIPE = 2**20  # bytes; it holds a backlog, so that sending seldom waits
_LEAST = 4000  # the work on any file is worth this many bytes
_MOST_WORKERS, _MOST_WAITING = 7, 400
_LENGTH = 8  # the bytes before each result
_PROGRAM = f"""
import gc, pickle, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
gc.set_threshold(20_000)
sys.path[:] = pickle.load(sys.stdin.buffer)
job, result = pickle.load(sys.stdin.buffer)(), pickle.dumps((True,))
gc.freeze()
while True:
    sys.stdout.buffer.write(len(result).to_bytes({_LENGTH}) + result)
    sys.stdout.buffer.flush()
    call = pickle.load(sys.stdin.buffer)
    try:
        result = pickle.dumps((call(job),))
    except Exception:
        result = pickle.dumps(None)
"""


class _Worker:
    """One process, which answers its calls in order.

    No thread waits for it, since passing the GIL to and fro would cost much of what the worker saves.
    """

    def __init__(self, make_job: object) -> None:
        orders, pipe = pickle.dumps(sys.path) + pickle.dumps(make_job), subprocess.PIPE
        command = [sys.executable, "-P", "-c", _PROGRAM]
        self._process = process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, pipesize=_PIPE
        )
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin.fileno(), process.stdout.fileno()
        os.set_blocking(self._input, False)
        os.set_blocking(self._output, False)
        self._listeners: deque[tuple[_Listener, int]] = deque()
        self._received, self._backlog = bytearray(), 0
        self._loop: asyncio.AbstractEventLoop | None = None
        self.is_ready = self._has_ended = False
        self._send(orders, 0, lambda started: setattr(self, "is_ready", bool(started)))

    def has_room(self) -> bool:
        if not self.is_ready or self._backlog >= _BACKLOG:
            self.receive()
        return self.is_ready and self._backlog < _BACKLOG

    def call(self, call: object, size: int, listener: _Listener) -> None:
        self._send(pickle.dumps(call), size + _LEAST, listener)

    def _send(self, message: bytes, size: int, listener: _Listener) -> None:
        self._listeners.append((listener, size))
        self._backlog += size
        rest = memoryview(message)
        while rest and not self._has_ended:
            try:
                rest = rest[os.write(self._input, rest) :]
            except BlockingIOError:
                self.wait(to_send=True)
            except OSError:
                self.close()

    def wait(self, to_send: bool = False) -> None:
        """Wait until a result arrives, or with `to_send` until there is room in the pipe."""
        events = select.poll()
        events.register(self._output, select.POLLIN)
        if to_send:
            events.register(self._input, select.POLLOUT)
        events.poll()
        self.receive()

    def receive_in(self, loop: "asyncio.AbstractEventLoop") -> None:
        if not self._loop:
            self._loop = loop
            loop.add_reader(self._output, self.receive)

    def receive(self) -> None:
        """Pass on the results that have arrived."""
        try:
            piece = b"" if self._has_ended else os.read(self._output, 2**16)
        except BlockingIOError:
            return
        received = self._received
        received += piece
        while len(received) >= (end := _LENGTH + int.from_bytes(received[:_LENGTH])):
            listener, size = self._listeners.popleft()
            result, self._backlog = pickle.loads(received[_LENGTH:end]), self._backlog - size
            del received[:end]
            listener(result)
        # Whatever else a worker prints, as a start-up hook of Python may, makes no sense as a length.
        if not piece or any(received[:2]):
            self.close()

    def close(self) -> None:
        if self._has_ended:
            return
        self.is_ready, self._has_ended = False, True
        if self._loop:
            self._loop.remove_reader(self._output)
        with suppress(OSError), self._process:
            self._process.kill()
        self._received.clear()
        while self._listeners:
            self._listeners.popleft()[0](None)


class Pool(Generic[J]):
    """An object that does a job, and its copies in workers. Those start as the work calls for them."""

    def __init__(self, job: J, make_job: Callable[[], J]) -> None:
        """`job` is for this process. `make_job` is pickled, and makes each worker's."""
        self.job, self._make_job = job, make_job
        self._workers: list[_Worker] = []
        self._done_here = 0  # bytes, since a worker was last started
        # In a frozen or embedding program, the executable is no Python.
        is_python = Path(sys.executable or "").name.lower().startswith("py") and not hasattr(sys, "frozen")
        self._most = min(_cores() - 1, _MOST_WORKERS) if is_python and os.name == "posix" else 0

    def close(self) -> None:
        while self._workers:
            self._workers.pop().close()

    async def offer(self, call: Callable[[J], T], size: int) -> T | None:
        """Return what the first worker gives for a call, or None if it is busy or fails.

        It is always the same worker, so its job may keep something for a later call. With no `size`, a call
        is taken even while it is busy.
        """
        import asyncio  # only a crawl needs it

        worker = next(iter(self._workers), None)
        if not worker:
            self._note_done_here(size)
        elif worker.has_room() or (worker.is_ready and not size):
            loop, replies = asyncio.get_running_loop(), asyncio.Queue[tuple[T] | None]()
            worker.receive_in(loop)
            worker.call(call, size, replies.put_nowait)
            return result[0] if (result := await replies.get()) else None
        return None

    def each(self, calls: Iterable[tuple[Callable[[J], T], int]]) -> Generator[T]:
        """Yield the result of each call, in order. Each comes with the number of bytes that it reads."""
        waiting: deque[tuple[Callable[[J], T], _Worker | None, list[tuple[T] | None]]] = deque()

        def first_result() -> T:
            call, worker, replies = waiting.popleft()
            while worker and not replies:
                worker.wait()
            return replies[0][0] if replies[0] else call(self.job)

        def free_worker() -> _Worker | None:
            return next((worker for worker in self._workers if worker.has_room()), None)

        for call, size in calls:
            # Workers get their fill first. This process takes a call only if it has no result to pass on.
            while len(waiting) >= _MOST_WAITING or (waiting and waiting[0][2] and not free_worker()):
                yield first_result()
            replies: list[tuple[T] | None] = []
            if worker := free_worker():
                worker.call(call, size, replies.append)
            else:
                self._note_done_here(size)
                replies.append((call(self.job),))
            waiting.append((call, worker, replies))
        while waiting:
            yield first_result()

    def _note_done_here(self, size: int) -> None:
        """Start a worker once this process has done enough that none could take."""
        self._done_here += size + _LEAST
        is_due = self._done_here >= _WORTH_A_WORKER and len(self._workers) < self._most
        if is_due and all(worker.is_ready for worker in self._workers):
            self._done_here = 0
            try:
                self._workers.append(_Worker(self._make_job))
            except (OSError, pickle.PicklingError):
                self._most = 0


def each(make_job: Callable[[], Callable[[S], T]], things: Iterable[tuple[S, int]]) -> Generator[T]:
    """Yield what a job gives for each thing, in order. Each comes with the number of bytes to read."""
    with closing(Pool(make_job(), make_job)) as pool:
        yield from pool.each((methodcaller("__call__", thing), size) for thing, size in things)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
