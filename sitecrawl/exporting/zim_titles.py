"""Adding the list of all entries by title to a finished ZIM file.

Recent versions of libzim leave that list out. Older ones need it: the zimcheck of Debian 12 calls a file
without it invalid. The list goes where the checksum was, and a new checksum follows it.
"""

import hashlib
import struct
from pathlib import Path
from typing import BinaryIO

from sitecrawl.model import limits

_COUNT_AT, _TITLES_AT, _CHECKSUM_AT = 24, 40, 72  # in the header
_ABSENT = 2**64 - 1
_REDIRECT = b"\xff\xff"


def add_title_list(path: Path) -> None:
    """Add the list, unless the file has one."""
    with path.open("r+b") as file:
        count, _, paths_at, titles_at, _, _, _, _, end = struct.unpack(
            "<IIQQQQIIQ", file.read(80)[_COUNT_AT:]
        )
        if titles_at != _ABSENT:
            return
        file.seek(paths_at)
        keys = [_sort_key(file, at) for at in struct.unpack(f"<{count}Q", file.read(8 * count))]
        file.seek(end)
        file.write(struct.pack(f"<{count}I", *sorted(range(count), key=keys.__getitem__)))
        file.truncate()
        for at, value in (_TITLES_AT, end), (_CHECKSUM_AT, end + 4 * count):
            file.seek(at)
            file.write(struct.pack("<Q", value))
        file.seek(0)
        checksum = hashlib.md5(usedforsecurity=False)
        while piece := file.read(limits.MIB):
            checksum.update(piece)
        file.write(checksum.digest())


def _sort_key(file: BinaryIO, at: int) -> bytes:
    """Return an entry's namespace and title. The path stands for a title that is empty."""
    file.seek(at)
    fixed = file.read(12)
    file.seek(at + (12 if fixed.startswith(_REDIRECT) else 16))
    names = b""
    while names.count(0) < 2 and (piece := file.read(256)):
        names += piece
    path, title, _ = names.split(b"\0", 2)
    return fixed[3:4] + (title or path)
