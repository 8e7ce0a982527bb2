"""A response's body: in memory while it is small, in a file once it is not."""

import hashlib
import io
import uuid
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from sitecrawl import limits
from sitecrawl.crawling.skips import SkipReason, UrlSkipped
from sitecrawl.errors import writing
from sitecrawl.reports.formatting import format_size


class Body:
    """The bytes of one response, with their size and hash."""

    def __init__(self, data: bytes = b"", spool: Path | None = None, in_memory: int = limits.MIB) -> None:
        """Start a body, which moves to a file in the folder `spool` when it grows past `in_memory` bytes."""
        self._chunks, self.size = [data], len(data)
        self._spool, self._in_memory = spool, in_memory
        self._hash = hashlib.sha256()  # of what is in the file
        self._file: BinaryIO | None = None
        self.path: Path | None = None

    def write(self, chunk: bytes) -> None:
        self._chunks.append(chunk)
        self.size += len(chunk)
        if self._spool is None or self.size <= self._in_memory:
            return
        with writing(self._spool):
            if self._file is None:
                self.path = self._spool / uuid.uuid4().hex
                self._file = self.path.open("xb")
            while self._chunks:
                self._hash.update(self._chunks[0])
                self._file.write(self._chunks.pop(0))

    def close(self) -> None:
        """Finish the body, once all of it is written."""
        if self._file:
            with writing(self._file.name):
                self._file.close()
        else:
            self._chunks = [b"".join(self._chunks)]

    def discard(self) -> None:
        if self._file:
            try:
                self._file.close()
            except OSError:
                pass  # a full disk; the file is deleted anyway
            finally:
                Path(self._file.name).unlink(missing_ok=True)

    def open(self) -> BinaryIO:
        return self.path.open("rb") if self.path else io.BytesIO(self._chunks[0])

    def read(self) -> bytes:
        return self.path.read_bytes() if self.path else self._chunks[0]

    def opening(self) -> bytes:
        with self.open() as file:
            return file.read(512)

    @cached_property
    def sha256(self) -> str:
        return (self._hash if self.path else hashlib.sha256(self.read())).hexdigest()


def check_document(size: int) -> None:
    if size > limits.DOCUMENT_SIZE:
        raise UrlSkipped(
            SkipReason.TOO_BIG, f"larger than the {format_size(limits.DOCUMENT_SIZE)} that can be parsed"
        )
