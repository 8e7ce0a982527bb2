"""Errors that end a run. Their message is one line, written for the user."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike


class SitecrawlError(Exception):
    """The base of every error that sitecrawl raises on purpose."""

    exit_code = 1


class UsageError(SitecrawlError):
    """An argument or setting is unknown or invalid. Nothing was requested."""

    exit_code = 2


class CrawlError(SitecrawlError):
    """The job could not be done: the start is unreachable, the disk is full, or the like."""


class PassedOverWarning(UserWarning):
    """One site in a folder of several was not read."""


class DamagedSiteWarning(PassedOverWarning):
    """That is because its manifest is damaged."""


class UnreadFileWarning(UserWarning):
    """A search could not read the text of a file."""


@contextmanager
def writing(place: PathLike[str] | str) -> Iterator[None]:
    """Turn a disk's error into one that says where it happened."""
    try:
        yield
    except OSError as error:
        raise CrawlError(f"cannot write to {place}: {error.strerror or error}") from error


def is_failure(error: BaseException) -> bool:
    """Return whether an exception is some code's failure, rather than Ctrl-C or a cancellation."""
    import asyncio  # slow to import, and workers need none of it

    if isinstance(error, asyncio.CancelledError):
        task = asyncio.current_task()
        return task is not None and not task.cancelling()
    return not isinstance(error, KeyboardInterrupt | GeneratorExit)


def is_a_closed_pipe(error: BaseException | None) -> bool:
    """Return whether a write has failed as nothing reads it any more, as under `| head`."""
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None
    return isinstance(error, BrokenPipeError)
