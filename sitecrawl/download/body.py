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
        self._held, self.size = io.BytesIO(data), len(data)  # what is not in the file
        self._held.seek(self.size)
        self._spool, self._in_memory = spool, in_memory
        self._hash = hashlib.sha256()  # of what is in the file
        self._file: BinaryIO | None = None
        self.path: Path | None = None
        self._temporary: Path | None = None  # what `discard` deletes; the store moves `path` on from there

    @classmethod
    def parked_at(cls, path: Path, size: int, sha256: str) -> "Body":
        """Take up a body that `park` has left. Raise `ValueError` if the file does not begin with it."""
        body = cls(spool=path.parent, in_memory=0)
        with path.open("r+b") as file:
            file.truncate(min(size, path.stat().st_size))
            while piece := file.read(limits.MIB):
                body._hash.update(piece)
                body.size += len(piece)
        if (body.size, body._hash.hexdigest()) != (size, sha256):
            raise ValueError(f"{path} is damaged")
        body.path = path
        return body

    def write(self, chunk: bytes) -> None:
        self._held.write(chunk)
        self.size += len(chunk)
        if self._spool is not None and self.size > self._in_memory:
            with writing(self._spool):
                self._write_out(self.path or self._spool / uuid.uuid4().hex)

    def _write_out(self, path: Path) -> BinaryIO:
        if self._file is None or self._file.closed:
            self._file, self.path = path.open("ab" if self.path else "wb"), path
            self._temporary = path
        held, self._held = self._held.getvalue(), io.BytesIO()
        self._hash.update(held)
        self._file.write(held)
        return self._file

    def park(self, path: Path) -> str:
        """Put all that is written so far in the file `path`, where the body goes on. Return its hash."""
        self._write_out(self.path or path).close()
        if self.path and self.path != path:
            self.path = self._temporary = self.path.replace(path)
        return self._hash.hexdigest()

    def let_go(self) -> None:
        """Give up a parked body's file, so that `discard` spares it."""
        self._file = self.path = self._temporary = None

    def close(self) -> None:
        """Finish the body, once all of it is written."""
        if self._file:
            with writing(self._file.name):
                self._file.close()

    def discard(self) -> None:
        if self._file:
            try:
                self._file.close()
            except OSError:
                pass  # a full disk; the file is deleted anyway
            finally:
                if self._temporary:
                    self._temporary.unlink(missing_ok=True)

    def open(self) -> BinaryIO:
        return self.path.open("rb") if self.path else io.BytesIO(self.read())

    def read(self) -> bytes:
        return self.path.read_bytes() if self.path else self._held.getvalue()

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
