"""Bodies under their hashes: `ab/abcd….zst`, or `ab/abcd…` for a large one, which stays uncompressed.

Large files are mostly media, which compression does not shrink, and which a player reads in ranges.
"""

import hashlib
import io
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, cast

from sitecrawl.download.decoding import zstd
from sitecrawl.storage import disk

_PACKED = ".zst"
READ_ERRORS = (OSError, EOFError, zstd.ZstdError)


class BodyFolder:
    """The folder `bodies/` of one site. A body appears in it only when whole."""

    def __init__(self, folder: Path, staging: Path) -> None:
        self._folder, self._staging = folder, staging
        self._compressor = zstd.ZstdCompressor(1)

    def find(self, sha256: str) -> str | None:
        path = self._path(sha256)
        return next(filter(os.path.exists, (path + _PACKED, path)), None)

    def add(self, sha256: str, data: bytes) -> str:
        """Add a body, and return its path."""
        staged = disk.long_path(f"{self._staging}/{sha256}")
        with open(staged, "wb") as file:
            file.write(self._compressor.compress(data, zstd.ZstdCompressor.FLUSH_FRAME))
        return move(staged, self._path(sha256) + _PACKED)

    def add_file(self, sha256: str, source: str) -> str:
        """Add a large body, which is about to leave `source`."""
        staged = disk.long_path(f"{self._staging}/{sha256}")
        try:
            os.link(source, staged)
        except OSError:  # FAT has no links
            shutil.copyfile(source, staged)
        return move(staged, self._path(sha256))

    def hashes(self) -> Iterator[str]:
        """Yield the hashes in order. Only one subfolder is listed at a time."""
        for part in sorted(self._folder.glob("[0-9a-f][0-9a-f]")):
            yield from sorted({path.name.removesuffix(_PACKED) for path in part.glob(f"{part.name}*")})

    def remove(self, sha256: str) -> None:
        while path := self.find(sha256):
            os.unlink(path)

    def _path(self, sha256: str) -> str:
        return disk.long_path(f"{self._folder}/{sha256[:2]}/{sha256}")


def open_body(path: str) -> BinaryIO:
    """Open a file that `BodyFolder.find` returned."""
    return cast(BinaryIO, zstd.ZstdFile(path)) if is_packed(path) else open(path, "rb")


def is_packed(path: str) -> bool:
    return path.endswith(_PACKED)


def has_hash(path: str, sha256: str, packed: bool = False) -> bool:
    with suppress(*READ_ERRORS), open_body(path) if packed else open(path, "rb") as file:
        return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest() == sha256
    return False


def move(source: str, target: str) -> str:
    """Rename a file, making the folders that it needs. Return the target."""
    try:
        disk.replace(source, target)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        disk.replace(source, target)
    return target
