"""Undoing Content-Encoding a piece at a time, so that a bomb is refused before it goes off."""

import os
import struct
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import BinaryIO

import brotli

from sitecrawl.model.messages import Body
from sitecrawl.model.reasons import SkipReason, UrlSkipped

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

ACCEPTED = "gzip, deflate, br, zstd"
GZIP_MAGIC = b"\x1f\x8b"

# Bytes that are read, and that are unpacked, at a time.
_PIECE = 256 * 1024

# zlib is told a stream's wrapping through its window size.
_GZIP_WRAPPED = 16 + zlib.MAX_WBITS
_ZLIB_WRAPPED = zlib.MAX_WBITS
_UNWRAPPED = -zlib.MAX_WBITS


def _gzip(file: BinaryIO) -> Iterator[bytes]:
    """Like browsers, ignore what follows the last member."""
    yield from _gzip_member(file)
    while file.read(len(GZIP_MAGIC)) == GZIP_MAGIC:
        file.seek(-len(GZIP_MAGIC), os.SEEK_CUR)
        yield from _gzip_member(file)


def _gzip_member(file: BinaryIO) -> Iterator[bytes]:
    """Like browsers, take a stream that lacks its trailer."""
    decoder = zlib.decompressobj(_GZIP_WRAPPED)
    checksum = 0
    size = 0
    try:
        for piece in _inflate(file, decoder):
            checksum = zlib.crc32(piece, checksum)
            size += len(piece)
            yield piece
    except EOFError:
        # It is whole if the trailer that it should have had is all that it lacks.
        trailer = struct.pack("<II", checksum, size % 2**32)
        endings = (trailer[present:] for present in range(len(trailer)))
        if not any(_ends_with(decoder.copy(), ending) for ending in endings):
            raise


def _ends_with(decoder: "zlib._Decompress", rest: bytes) -> bool:
    try:
        return not decoder.decompress(rest) and decoder.eof
    except zlib.error:
        return False


def _zstd(file: BinaryIO) -> Iterator[bytes]:
    decoder = zstd.ZstdFile(file)
    while piece := decoder.read(_PIECE):
        yield piece


def _deflate(file: BinaryIO) -> Iterator[bytes]:
    """Take the stream with or without zlib's header, whose first four bits name the method."""
    has_header = file.read(1)[0] & 0x0F == zlib.DEFLATED
    file.seek(0)
    return _inflate(file, zlib.decompressobj(_ZLIB_WRAPPED if has_header else _UNWRAPPED))


def _inflate(file: BinaryIO, decoder: "zlib._Decompress") -> Iterator[bytes]:
    """Unpack one deflate stream, and leave the file just past its end."""
    while not decoder.eof:
        data = decoder.unconsumed_tail or file.read(_PIECE)
        piece = decoder.decompress(data, _PIECE)
        if not piece and not data:
            raise EOFError
        yield piece
    file.seek(-len(decoder.unused_data), os.SEEK_CUR)


def _brotli(file: BinaryIO) -> Iterator[bytes]:
    decoder = brotli.Decompressor()
    while not decoder.is_finished():
        data = file.read(_PIECE) if decoder.can_accept_more_data() else b""
        piece = decoder.process(data, output_buffer_limit=_PIECE)
        if not piece and not data:
            raise EOFError
        yield piece


_DECODERS: dict[str, Callable[[BinaryIO], Iterator[bytes]]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}


def named(header: str) -> list[str]:
    """Return the codings to undo, in order. Like browsers, pass over names such as "none" and "UTF-8"."""
    names = header.lower().replace(",", " ").split()
    return [name for name in reversed(names) if name in _DECODERS]


def pieces(raw: Body, coding: str) -> Iterator[bytes]:
    """Yield a body with one coding undone. Raise `UrlSkipped` if it is damaged."""
    try:
        with raw.open() as file:
            if raw.size:
                yield from _DECODERS[coding](file)
    except (EOFError, zlib.error, brotli.error, zstd.ZstdError):
        raise UrlSkipped(SkipReason.CUT_OFF, f"its {coding} data is damaged") from None


def unpacked(raw: Body, coding: str, check: Callable[[int], None]) -> Body:
    """Undo a coding in memory. `check` gets each size that the body grows to, and may raise."""
    body = Body()
    for piece in pieces(raw, coding):
        body.write(piece)
        check(body.size)
    body.close()
    return body
