"""The files of a Pagefind search index, which its .pf_meta file lists as gzipped CBOR (RFC 8949)."""

import io
import zlib
from contextlib import suppress
from typing import Any

from sitecrawl.model import limits

_SIGNATURE = b"pagefind_dcd"


def files(body: bytes) -> list[str]:
    """Return their names, relative to the .pf_meta file."""
    with suppress(zlib.error, ValueError, TypeError, IndexError, RecursionError):
        if not body.startswith(_SIGNATURE):
            body = zlib.decompressobj(31).decompress(body, limits.DOCUMENT_SIZE)
        _, pages, chunks, filters, *_ = _read(io.BytesIO(body.removeprefix(_SIGNATURE)))
        return [
            *(f"index/{chunk[2]}.pf_index" for chunk in chunks),
            *(f"filter/{one[1]}.pf_filter" for one in filters),
            *(f"fragment/{page[0]}.pf_fragment" for page in pages),
        ]
    return []


def _read(stream: io.BytesIO) -> Any:
    """Read one value. An index holds only numbers, strings and arrays."""
    major, size = divmod(stream.read(1)[0], 32)
    if size >= 24:
        size = int.from_bytes(stream.read(1 << (size - 24)))
    if major in (2, 3):
        return stream.read(min(size, limits.DOCUMENT_SIZE)).decode(errors="replace")
    return [_read(stream) for _ in range(size)] if major == 4 else size
