"""Adding the list of titles to a finished ZIM file.

Recent versions of libzim leave it out, and the zimcheck of Debian 12 calls such a file invalid.
"""

import hashlib
import struct
from pathlib import Path
from typing import BinaryIO

# Bytes into the file's header: the number of entries, and the positions of the two lists and the checksum.
_COUNT_FIELD = 24
_PATH_LIST_FIELD = 32
_TITLE_LIST_FIELD = 40
_CHECKSUM_FIELD = 72
# The position of a list that is not there.
_ABSENT = 2**64 - 1

# Bytes into an entry: its namespace, and its path and title if it is a redirect and if it is an item.
_NAMESPACE = 3
_NAMES_OF_A_REDIRECT = 12
_NAMES_OF_AN_ITEM = 16
# What the entry of a redirect begins with.
_REDIRECT = b"\xff\xff"
# Bytes of an entry's names that are read at a time.
_PIECE_SIZE = 256

_NUMBER = struct.Struct("<I")
_POSITION = struct.Struct("<Q")


def add_title_list(path: Path) -> None:
    """Add the list, unless the file has one. It goes where the checksum was, and a new one follows it."""
    with path.open("r+b") as file:
        if _read_field(file, _TITLE_LIST_FIELD, _POSITION) != _ABSENT:
            return

        count = _read_field(file, _COUNT_FIELD, _NUMBER)
        file.seek(_read_field(file, _PATH_LIST_FIELD, _POSITION))
        positions = struct.unpack(f"<{count}Q", file.read(count * _POSITION.size))
        keys = [_sort_key(file, position) for position in positions]
        by_title = sorted(range(count), key=lambda number: keys[number])

        list_position = _read_field(file, _CHECKSUM_FIELD, _POSITION)
        file.seek(list_position)
        file.write(struct.pack(f"<{count}I", *by_title))
        file.truncate()
        checksum_position = file.tell()

        _write_position(file, _TITLE_LIST_FIELD, list_position)
        _write_position(file, _CHECKSUM_FIELD, checksum_position)

        file.seek(0)
        checksum = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
        file.write(checksum.digest())


def _read_field(file: BinaryIO, field: int, form: struct.Struct) -> int:
    file.seek(field)
    (value,) = form.unpack(file.read(form.size))
    return int(value)


def _write_position(file: BinaryIO, field: int, position: int) -> None:
    file.seek(field)
    file.write(_POSITION.pack(position))


def _sort_key(file: BinaryIO, position: int) -> bytes:
    """Return an entry's namespace and title. The path stands for a title that is empty."""
    file.seek(position)
    start = file.read(_NAMESPACE + 1)
    namespace = start[_NAMESPACE:]

    # The path and the title each end in a zero byte.
    file.seek(position + (_NAMES_OF_A_REDIRECT if start.startswith(_REDIRECT) else _NAMES_OF_AN_ITEM))
    names = b""
    while names.count(0) < 2:
        piece = file.read(_PIECE_SIZE)
        if not piece:
            break
        names += piece

    path, title, _ = names.split(b"\0", 2)
    return namespace + (title or path)
