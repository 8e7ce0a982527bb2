"""Safe writes: whole files, locks, syncing, and what Windows needs of paths and renames."""

import ctypes
import ntpath
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

from sitecrawl.model.errors import CrawlError, writing

WINDOWS = os.name == "nt"
_LONGEST = 247  # of a folder; a file may have 259
_EXTENDED = "\\\\?\\"
_PAUSES = (0.01, 0.05, 0.2)


def long_path(path: str) -> str:
    """Return a path in a form that the system opens however long it is."""
    return extended(path) if WINDOWS and len(ntpath.abspath(path)) > _LONGEST else path


def extended(path: str) -> str:
    """Return a Windows path in the form that has no limit of 260 characters."""
    whole = ntpath.abspath(path)
    if whole.startswith(_EXTENDED):
        return whole
    return _EXTENDED + ("UNC" + whole[1:] if whole.startswith("\\\\") else whole)


def real_path(path: str | os.PathLike[str]) -> str:
    """Return a path with its links followed, in one form whatever its length, so that two can be compared."""
    return extended(os.path.realpath(path)) if WINDOWS else os.path.realpath(path)


def sqlite_uri(path: PurePath) -> str:
    """Return the URI of an absolute path. SQLite refuses a host, so a UNC path's server goes in the path."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else "file:////" + uri.removeprefix("file://")


def replace(source: str, target: str) -> None:
    """Rename a file. Windows refuses while either is open, as a virus scanner has it for a moment."""
    for pause in _PAUSES if WINDOWS else ():
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(pause)
    return os.replace(source, target)


def write_whole(path: Path, text: str) -> None:
    """Write a file so that a reader sees the old one or the new one, never a part."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_text(text, encoding="utf-8")
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def locked(path: Path, refusal: str) -> Iterator[None]:
    """Hold a lock that the system drops with the process. If another has it, raise with `refusal`."""
    from filelock import FileLock, Timeout  # slow to import

    try:
        held = FileLock(path, blocking=False, thread_local=False).acquire()
    except Timeout:
        raise CrawlError(refusal) from None
    with held:
        yield


def sync(folder: Path, files: Iterable[str]) -> None:
    """Wait until these files, which lie on the same disk as the folder, are on it."""
    if sys.platform == "linux":  # one call does for the whole batch, and for the renames before it
        handle = os.open(folder, os.O_RDONLY)
        try:
            if ctypes.CDLL(None).syncfs(handle) == 0:
                return
        finally:
            os.close(handle)
    for path in files:
        with suppress(FileNotFoundError), open(path, "r+b") as file:
            os.fsync(file.fileno())
