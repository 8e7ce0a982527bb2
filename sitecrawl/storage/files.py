"""Writing a file whole, and holding a lock."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sitecrawl.model.errors import CrawlError, writing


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
