"""Sharing work that is a function of bytes among processes.

Workers are a saving, never a need. They start only once there is enough work. What none has room for, or what
fails in one, is done in this process, where any error is raised as usual.

A worker is a fresh interpreter that runs `worker_main`. The pools of `multiprocessing` and of loky start
theirs with the working folder on the import path, so in a saved site's folder they would run that site's
files. The first also runs the caller's main script again.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from contextlib import closing, suppress
from operator import methodcaller
from pathlib import Path
from typing import IO, Generic, NamedTuple, TypeVar

from sitecrawl.model.errors import CrawlError
from sitecrawl.worker_main import FAILED, GREETING, Reply

J = TypeVar("J")  # a job: the object that does the work
S = TypeVar("S")  # a thing that a job is given
T = TypeVar("T")  # a result

# Work is measured in the bytes that it reads. Any call counts as this many more, for its fixed costs.
_WORK_OF_A_CALL = 4000
# With less work than this, starting a worker costs more than it saves.
_WORTH_A_WORKER = 1_000_000
# The work that a worker may be behind.
_BACKLOG = 900_000
# Bytes of a pipe, where the system lets that be chosen. It holds a backlog, so sending seldom waits.
_PIPE_SIZE = 2**20
# It bounds the memory that workers take on a machine with many cores.
_MOST_WORKERS = 7
# Results that may wait for an earlier one, since they are passed on in order. It bounds their memory.
_MOST_WAITING = 400
# The import path comes first, because under scrapyd this package lies in an egg.
_PROGRAM = """
import pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
from sitecrawl.worker_main import serve
serve()
"""


class _Sent(NamedTuple):
    reply: Future[Reply]
    work: int


class _Worker:
    """One process, which answers its calls in order. A thread reads the replies."""

    def __init__(self, make_job: object) -> None:
        introduction = pickle.dumps(sys.path) + pickle.dumps(make_job)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],  # -P keeps the working folder off the import path
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pipesize=_PIPE_SIZE,
        )
        self.is_ready = False  # it has made its job, and has not ended

        self._has_greeted = threading.Event()  # or has ended without
        self._lock = threading.Lock()  # for the next two, and for the end of `is_ready`
        self._unanswered = deque[_Sent]()
        self._backlog = 0

        self._reader = threading.Thread(target=self._read_replies, args=[self._process.stdout], daemon=True)
        try:
            self._reader.start()
        except RuntimeError:  # the system allows no more threads
            self.close()
            raise
        self._send(introduction)

    def becomes_ready(self) -> bool:
        """Wait until it has made its job or has ended, and return which."""
        self._has_greeted.wait()
        return self.is_ready

    def has_room(self) -> bool:
        return self.is_ready and self._backlog < _BACKLOG

    def submit(self, call: object, size: int) -> Future[Reply]:
        """Send a call that reads `size` bytes. If the worker ends first, the reply is `FAILED`."""
        message = pickle.dumps(call)
        sent = _Sent(Future(), size + _WORK_OF_A_CALL)
        sent.reply.set_running_or_notify_cancel()  # so that it cannot be cancelled
        with self._lock:
            if not self.is_ready:
                sent.reply.set_result(FAILED)
                return sent.reply
            self._unanswered.append(sent)
            self._backlog += sent.work
        self._send(message)
        return sent.reply

    def _send(self, message: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError):  # it has ended, which the reader finds too
            self._process.stdin.write(message)
            self._process.stdin.flush()

    def _read_replies(self, replies: IO[bytes]) -> None:
        """Give each reply to the oldest call that has none. When the worker ends, fail the rest."""
        try:
            # This reads up to the greeting, so only pickles are left.
            self.is_ready = any(line.endswith(GREETING) for line in replies)
            self._has_greeted.set()
            with suppress(EOFError, OSError, pickle.UnpicklingError):  # it has ended
                while True:
                    reply = pickle.load(replies)
                    self._take_oldest().set_result(reply)
        finally:
            self._process.kill()  # so that no sender waits for it to read
            with self._lock:
                self.is_ready = False  # from here on, `submit` adds no call
            self._has_greeted.set()
            while self._unanswered:
                self._take_oldest().set_result(FAILED)

    def _take_oldest(self) -> Future[Reply]:
        with self._lock:
            sent = self._unanswered.popleft()
            self._backlog -= sent.work
        return sent.reply

    def close(self) -> None:
        with suppress(OSError), self._process:  # which closes the pipes, and waits for the end
            self._process.kill()
            # That may only be a launcher, as in a venv on Windows. The real one ends with its input.
            assert self._process.stdin
            with suppress(OSError):
                self._process.stdin.close()
            if self._reader.is_alive():
                self._reader.join()


class Pool(Generic[J]):
    """An object that does a job, and its copies in workers. A call is a function of such an object."""

    def __init__(self, job: J, make_job: Callable[[], J]) -> None:
        """`job` is for this process. `make_job` is pickled, and makes each worker's."""
        self._job = job
        self._make_job = make_job
        self._workers: list[_Worker] = []
        spare_cores = _cores() - 1  # this process works too
        self._most_workers = min(spare_cores, _MOST_WORKERS) if _can_start_python() else 0
        self._work_done_here = 0  # since a worker was last started

    def close(self) -> None:
        """End the workers. Any later call is done here."""
        self._most_workers = 0
        while self._workers:
            self._workers.pop().close()

    async def offer(self, call: Callable[[J], T], size: int) -> T | None:
        """Return what the first worker gives for a call. With None, the caller must do the work itself.

        None means that there is no worker, that it has no room, or that the call failed there. Only the first
        worker is used, so `follow_up` reaches the job that took the offer.
        """
        if not self._workers:
            self._note_done_here(size)
            return None
        if not self._workers[0].has_room():
            return None
        return await self.follow_up(call, size)

    async def follow_up(self, call: Callable[[J], T], size: int = 0) -> T | None:
        """Do as `offer` does, even if the worker is busy. Its job may have kept something for this call."""
        import asyncio  # only a crawl needs it

        if not self._workers:
            return None
        reply = await asyncio.wrap_future(self._workers[0].submit(call, size))
        value: T | None = reply.value
        return value

    def each(self, calls: Iterable[tuple[Callable[[J], T], int]]) -> Generator[T]:
        """Yield the result of each call, in order. Each comes with the number of bytes that it reads."""
        waiting = deque[tuple[Callable[[J], T], Future[Reply]]]()
        for call, size in calls:
            while waiting and self._should_pass_on(len(waiting), waiting[0][1]):
                yield self._result(*waiting.popleft())
            waiting.append((call, self._begin(call, size)))
        while waiting:
            yield self._result(*waiting.popleft())

    def _should_pass_on(self, waiting_count: int, oldest: Future[Reply]) -> bool:
        """Workers get their fill first. This process takes a call only if it has no result to pass on."""
        if waiting_count >= _MOST_WAITING:
            return True  # even if that means waiting for the oldest
        return oldest.done() and not self._free_worker()

    def _begin(self, call: Callable[[J], T], size: int) -> Future[Reply]:
        """Give a call to a worker, or else do it here."""
        if worker := self._free_worker():
            return worker.submit(call, size)

        self._note_done_here(size)
        reply = Future[Reply]()
        reply.set_result(Reply(True, call(self._job)))
        return reply

    def _result(self, call: Callable[[J], T], reply: Future[Reply]) -> T:
        """Wait for a reply. A call that failed in a worker is done again here."""
        succeeded, value = reply.result()
        result: T = value if succeeded else call(self._job)
        return result

    def _free_worker(self) -> _Worker | None:
        return next((worker for worker in self._workers if worker.has_room()), None)

    def _note_done_here(self, size: int) -> None:
        """Start a worker once this process has done enough that none could take."""
        self._work_done_here += size + _WORK_OF_A_CALL
        if self._work_done_here < _WORTH_A_WORKER or len(self._workers) >= self._most_workers:
            return
        if not all(worker.is_ready for worker in self._workers):  # one is still starting, or has failed
            return

        self._work_done_here = 0
        try:
            self._workers.append(_Worker(self._make_job))
        except (OSError, RuntimeError, pickle.PicklingError):
            self._most_workers = 0


def each(make_job: Callable[[], Callable[[S], T]], things: Iterable[tuple[S, int]]) -> Generator[T]:
    """Yield what a job gives for each thing, in order. Each comes with the number of bytes to read."""
    with closing(Pool(make_job(), make_job)) as pool:
        # Each call is `lambda job: job(thing)`, in a form that can be pickled.
        calls = ((methodcaller("__call__", thing), size) for thing, size in things)
        yield from pool.each(calls)


class Isolated(Generic[S, T]):
    """A job that is only ever done in a worker, since it may hang or crash. One that does is replaced."""

    def __init__(self, make_job: Callable[[], Callable[[S], T]]) -> None:
        self._make_job = make_job
        self._worker: _Worker | None = None

    def call(self, thing: S, seconds: float) -> T:
        """Return what the job gives. If it fails, raise `TimeoutError` or `ChildProcessError`."""
        worker = self._worker or self._start()
        try:
            succeeded, value = worker.submit(methodcaller("__call__", thing), size=0).result(seconds)
        except TimeoutError:
            self.close()
            raise
        if not succeeded:
            self.close()
            raise ChildProcessError
        result: T = value
        return result

    def _start(self) -> _Worker:
        with suppress(OSError, RuntimeError):
            self._worker = _Worker(self._make_job) if _can_start_python() else None
        if not self._worker or not self._worker.becomes_ready():
            self.close()
            raise CrawlError("cannot start a worker process. See that all of requirements.txt is installed")
        return self._worker

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _can_start_python() -> bool:
    """In a frozen or embedding program, the executable is no Python."""
    return Path(sys.executable or "").name.lower().startswith("py") and not hasattr(sys, "frozen")
