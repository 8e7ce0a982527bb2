"""Reading a gzip file member by member, so that damage costs only the member that has it."""

import io
import zlib
from collections.abc import Iterator
from typing import IO, Any

from sitecrawl.model import limits

# How a member begins: gzip's two bytes, and the one for deflate.
MAGIC = b"\x1f\x8b\x08"
# Bytes that are read at a time.
_PIECE = 64 * 1024
# zlib is told a stream's wrapping through its window size.
_GZIP_WRAPPED = 16 + zlib.MAX_WBITS


class DamagedMember(Exception):
    """A member cannot be read to its end. The message says why."""


class Member(io.RawIOBase):
    """The unpacked bytes of one member."""

    def __init__(self, file: IO[bytes], offset: int, unread: bytes) -> None:
        """It begins at `offset`. `unread` has its first bytes, which have been taken from the file."""
        self.offset = offset
        self.unread = unread
        self.taken = 0  # of its packed bytes
        self._file = file
        self._decoder = zlib.decompressobj(_GZIP_WRAPPED)
        self._unpacked = 0

    @property
    def is_whole(self) -> bool:
        """Whether it has been read to its end, and has its checksum."""
        return self._decoder.eof

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        piece = b""
        while not piece and not self._decoder.eof:
            piece = self._unpack(len(buffer))

        self._unpacked += len(piece)
        if self._unpacked > limits.most_unpacked(self.taken):
            raise DamagedMember(f"it unpacks to over {limits.EXPANSION} times its size")
        buffer[: len(piece)] = piece
        return len(piece)

    def _unpack(self, most: int) -> bytes:
        packed = self.unread or self._file.read(_PIECE)
        try:
            piece = self._decoder.decompress(packed, most)
        except zlib.error:
            raise DamagedMember("its compressed data is damaged") from None
        if not packed and not piece and not self._decoder.eof:
            raise DamagedMember("the file ends in the middle of it")

        self.unread = self._decoder.unused_data if self._decoder.eof else self._decoder.unconsumed_tail
        self.taken += len(packed) - len(self.unread)
        return piece


def members(file: IO[bytes]) -> Iterator[Member]:
    """Yield each member. After one that was not read to a good end, go on where the next seems to begin."""
    offset: int | None = 0
    unread = b""
    while offset is not None:
        unread = unread or file.read(_PIECE)
        if not unread:
            return
        member = Member(file, offset, unread)
        is_padding = not unread.strip(b"\0\r\n")
        if not is_padding:
            yield member

        if member.is_whole:
            offset += member.taken
            unread = member.unread
        else:
            offset = _next_magic(file, offset + 1)
            unread = b""


def _next_magic(file: IO[bytes], offset: int) -> int | None:
    """Leave a file at the next place that looks like the start of a member, and return that."""
    file.seek(offset)
    window = b""
    while piece := file.read(_PIECE):
        kept = window[-(len(MAGIC) - 1) :]
        offset += len(window) - len(kept)
        window = kept + piece
        if MAGIC in window:
            return file.seek(offset + window.index(MAGIC))
    return None
