"""Undoing Content-Encoding a piece at a time, so that a bomb is refused before it goes off."""

import gzip
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import BinaryIO

import brotli

from sitecrawl.crawling.skips import SkipReason, UrlSkipped
from sitecrawl.download.body import Body

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

ACCEPTED = "gzip, deflate, br, zstd"
GZIP_MAGIC = b"\x1f\x8b"
_PIECE = 256 * 1024


def _gzip(file: BinaryIO) -> Iterator[bytes]:
    return iter(partial(gzip.GzipFile(fileobj=file).read, _PIECE), b"")


def _zstd(file: BinaryIO) -> Iterator[bytes]:
    return iter(partial(zstd.ZstdFile(file).read, _PIECE), b"")


def _deflate(file: BinaryIO) -> Iterator[bytes]:
    data = file.read(_PIECE)
    decoder = zlib.decompressobj(15 if data[0] & 0x0F == 8 else -15)  # with zlib's header, or bare
    while not decoder.eof:
        piece = decoder.decompress(data, _PIECE)
        if not piece and not data:
            raise EOFError
        yield piece
        data = decoder.unconsumed_tail or file.read(_PIECE)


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
    return [name for name in reversed(header.lower().replace(",", " ").split()) if name in _DECODERS]


def pieces(raw: Body, coding: str) -> Iterator[bytes]:
    try:
        with raw.open() as file:
            yield from _DECODERS[coding](file) if raw.size else ()
    except (EOFError, gzip.BadGzipFile, zlib.error, brotli.error, zstd.ZstdError):
        raise UrlSkipped(SkipReason.CUT_OFF, f"its {coding} data is damaged") from None
