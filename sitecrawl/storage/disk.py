"""Safe writes: whole files, locks, syncing, and what Windows needs of paths and renames."""

import ctypes
import hashlib
import ntpath
import os
import shutil
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import BinaryIO

from sitecrawl.model import limits
from sitecrawl.model.errors import CrawlError, writing

WINDOWS = os.name == "nt"
# Characters in the path of a folder that Windows takes without the prefix below. A file may have 259.
_LONGEST = 247
_EXTENDED = "\\\\?\\"
_FICLONE = 0x40049409  # from linux/fs.h
# Bytes. A larger file, mostly a film, is hardly ever edited, and costs too much room to keep twice.
_LARGEST_COPIED = 64 * limits.MIB
# Seconds to wait before each further try of a rename that Windows has refused.
_PAUSES = (0.01, 0.05, 0.2)
_READ_ONLY = 0o444


def long_path(path: str) -> str:
    """Return a path in a form that the system opens however long it is."""
    is_too_long = WINDOWS and len(ntpath.abspath(path)) > _LONGEST
    return extended(path) if is_too_long else path


def extended(path: str) -> str:
    """Return a Windows path in the form that has no limit of 260 characters."""
    whole = ntpath.abspath(path)
    if whole.startswith(_EXTENDED):
        return whole
    is_on_a_server = whole.startswith("\\\\")
    if is_on_a_server:
        return f"{_EXTENDED}UNC{whole[1:]}"
    return _EXTENDED + whole


def for_walking(folder: Path) -> str:
    """Return a folder in a form from which all paths below it can be opened."""
    return extended(str(folder)) if WINDOWS else str(folder)


def created(folder: Path, path: str) -> BinaryIO:
    """Open a new file below a folder, with the folders that it needs. Its name is UTF-8, in any locale."""
    whole = long_path(f"{folder}/{os.fsdecode(path.encode())}")
    os.makedirs(os.path.dirname(whole), exist_ok=True)
    return open(whole, "wb")


def sqlite_uri(path: PurePath) -> str:
    """Return the URI of an absolute path. SQLite refuses a host, so a UNC path's server goes in the path."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else "file:////" + uri.removeprefix("file://")


def replace(source: str, target: str) -> None:
    """Rename a file. Windows refuses while either is open, as a virus scanner has it for a moment."""
    if not WINDOWS:
        return os.replace(source, target)

    for pause in _PAUSES:
        try:
            return os.replace(source, target)
        except PermissionError:
            with suppress(OSError):  # it also refuses to replace one that is read-only
                os.chmod(target, stat.S_IWRITE)
            time.sleep(pause)
    return os.replace(source, target)


def move(source: str, target: str) -> None:
    """Rename a file, making the folders that it needs."""
    try:
        replace(source, target)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        replace(source, target)


def remove(path: str) -> None:
    """Delete a file if it is there. Windows refuses one that is read-only."""
    with suppress(FileNotFoundError):
        if WINDOWS:
            os.chmod(path, stat.S_IWRITE)
        os.unlink(path)


def remove_tree(folder: Path) -> None:
    """Delete a folder with all that is in it, if it is there."""
    top = for_walking(folder)
    if WINDOWS:
        for parent, _, names in os.walk(top):
            for name in names:
                with suppress(OSError):
                    os.chmod(os.path.join(parent, name), stat.S_IWRITE)
    with suppress(FileNotFoundError):
        shutil.rmtree(top)


def may_create_in(folder: Path) -> bool:
    """Only a try can tell. On Windows, `os.access` calls every folder writable."""
    probe = folder / f".sitecrawl-probe-{os.getpid()}"
    try:
        probe.touch()
        probe.unlink()
    except OSError:
        return False
    return True


def share(source: str, target: str) -> None:
    """Give a file's content a second name: a reflink or a copy, or for a huge file a read-only hard link."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError), open(source, "rb") as original, open(target, "xb") as clone:
            fcntl.ioctl(clone, _FICLONE, original.fileno())
            return
        remove(target)

    if may_be_hard_linked(os.path.getsize(source)):
        with suppress(OSError):  # FAT has no links
            os.link(source, target)
            with suppress(OSError):  # some network drives have no modes
                os.chmod(target, stat.S_IMODE(os.stat(target).st_mode) & _READ_ONLY)
            return
    shutil.copyfile(source, target)


def may_be_hard_linked(size: int) -> bool:
    """Whoever writes to a hard link destroys the stored body, and read-only does not stop root."""
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    return size > _LARGEST_COPIED and not is_root


def sha256_of(path: str, size: int = sys.maxsize) -> str | None:
    """Return the hash of a file, or of its first `size` bytes. Return None if it cannot be read."""
    digest = hashlib.sha256()
    with suppress(OSError), open(path, "rb") as file:
        while piece := file.read(min(size, limits.MIB)):
            digest.update(piece)
            size -= len(piece)
        return digest.hexdigest()
    return None


def write_whole(path: Path, content: str | Iterable[bytes], mode: int | None = None) -> None:
    """Write a file so that a reader sees the old one or the new one, never a part.

    With a `mode`, it has that from its first byte on. Else it keeps the one that it had.
    """
    with writing(path):
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            _write(path, content)
            return
        path = Path(os.path.realpath(path))
        partial = path.with_name(f".{path.name}.{os.getpid()}")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            if mode is not None:
                partial.touch(mode, exist_ok=False)
            _write(partial, content)
            if mode is None:
                with suppress(OSError):
                    shutil.copymode(path, partial)
            replace(str(partial), str(path))
        finally:
            remove(str(partial))


def _write(path: Path, content: str | Iterable[bytes]) -> None:
    if isinstance(content, str):
        path.write_text(content, encoding="utf-8")
    else:
        with path.open("wb") as file:
            file.writelines(content)


@contextmanager
def locked(path: Path, refusal: str, wait: float = 0) -> Iterator[None]:
    """Hold a lock that the system drops with the process. Raise if another has it for `wait` seconds."""
    from filelock import FileLock, Timeout  # slow to import

    try:
        held = FileLock(path, timeout=wait, thread_local=False).acquire()
    except Timeout:
        raise CrawlError(refusal) from None
    with held:
        yield


def is_locked(path: Path) -> bool:
    """Return whether a process holds a lock. To find out, it is taken for an instant."""
    try:
        with locked(path, refusal=""):
            return False
    except CrawlError:
        return True
    except OSError:  # a read-only disk
        return False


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
        with suppress(FileNotFoundError, PermissionError), open(path, "r+b" if WINDOWS else "rb") as file:
            os.fsync(file.fileno())
