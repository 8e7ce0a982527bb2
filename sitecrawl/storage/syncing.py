"""Getting a batch of writes onto the disk itself, so that a power cut cannot undo them."""

import ctypes
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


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
