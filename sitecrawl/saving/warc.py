"""Writing WARC 1.1 through warcio: each exchange with its body as served, and without credentials.

A file only grows. While it is open, FILE.open beside it holds the length of its whole records, so that the
next run can cut off a record that a kill left half written.

A body that the file already holds for the same URL gets a revisit record (WARC 1.1, 6.7.2). The file is its
own index: it is read through once when it is opened.
"""

import base64
import hashlib
import os
import zlib
from collections.abc import Container, Iterable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from warcio.archiveiterator import WARCIterator
from warcio.exceptions import ArchiveLoadFailed
from warcio.warcwriter import WARCWriter

from sitecrawl.download import backoff
from sitecrawl.model import limits, urls
from sitecrawl.model.errors import UsageError, writing
from sitecrawl.model.messages import SECRET_HEADERS, Body, HttpRequest, HttpResponse
from sitecrawl.model.reasons import reason_for_status
from sitecrawl.storage.disk import locked
from sitecrawl.storage.warc_records import HttpHead, introduction

if TYPE_CHECKING:
    import aiohttp

# The body is stored with its chunks joined, so the header that announces them would mislead a reader.
_LEFT_OUT = SECRET_HEADERS | {"transfer-encoding"}


class _Original(NamedTuple):
    """The response record that holds a body."""

    id: str
    date: str


class WarcFile:
    """A WARC file that a run appends to, locked against other runs."""

    def __init__(self, path: Path, secrets: Container[tuple[str, str]]) -> None:
        """Open the file. `secrets` are headers that are not to be stored, by lower-case name and value."""
        self._path, self._secrets = path, secrets
        self._mark, self._lock = (path.with_name(path.name + suffix) for suffix in (".open", ".lock"))
        with ExitStack() as stack, writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(self._lock, f"another run is already writing {path}"))
            stack.callback(self._unlink_lock)
            self._file = stack.enter_context(path.open("ab"))
            self._cut_to_mark()
            self._writer = WARCWriter(self._file, gzip=path.suffix == ".gz", warc_version="1.1")
            self.id = self._first_id()
            self._originals: dict[tuple[str, str], _Original] = {}  # by URL and payload digest
            self._find_originals()
            self._marker = stack.enter_context(self._mark.open("wb", buffering=0))
            self._note_length()
            self.id = self.id or self._introduce()
            self._open = stack.pop_all()

    def _unlink_lock(self) -> None:
        with suppress(OSError):
            self._lock.unlink()

    def _cut_to_mark(self) -> None:
        with suppress(FileNotFoundError, ValueError):
            os.truncate(self._path, min(int(self._mark.read_bytes()), self._path.stat().st_size))

    def _first_id(self) -> str:
        """Return the id of the first record, which tells this file from another of the same name."""
        with self._path.open("rb") as file:
            try:
                first = next(iter(WARCIterator(file)), None)
            except ArchiveLoadFailed:
                first = None
        if first is None and self._path.stat().st_size:
            raise UsageError(f"invalid warc={self._path}: that file exists, and is no WARC file")
        return str(first.rec_headers.get_header("WARC-Record-ID")) if first else ""

    def _find_originals(self) -> None:
        # What lies past any damage is not found, and so is stored again.
        with self._path.open("rb") as file, suppress(ArchiveLoadFailed, EOFError, zlib.error):
            for record in WARCIterator(file, no_record_parse=True):
                size = sum(map(len, iter(partial(record.raw_stream.read, limits.MIB), b"")))
                if record.rec_type == "response" and size == record.length:
                    self._note_original(record)

    def _note_original(self, record: Any) -> None:
        field = record.rec_headers.get_header
        key = field("WARC-Target-URI"), field("WARC-Payload-Digest")
        self._originals[key] = _Original(field("WARC-Record-ID"), field("WARC-Date"))

    def _introduce(self) -> str:
        record = introduction(self._writer, self._path.name)
        self._writer.write_record(record)
        self._note_length()
        return str(record.rec_headers.get_header("WARC-Record-ID"))

    def _note_length(self) -> None:
        self._file.flush()
        self._marker.seek(0)
        self._marker.write(b"%20d" % os.fstat(self._file.fileno()).st_size)

    def record(
        self, request: HttpRequest, wire: "aiohttp.ClientResponse", response: HttpResponse, body: Body
    ) -> None:
        """Append one exchange. A download that came in parts is written as the one 200 that they make up."""
        if response.status >= 400 and reason_for_status(response.status) in backoff.TRANSIENT:
            return  # a replay would show the fault in place of the page that a retry got
        received = [
            (name.decode(), value.decode(errors="surrogateescape")) for name, value in response.raw_headers
        ]
        version = f"HTTP/1.{wire.version.minor if wire.version else 1}"
        joined = response.status != wire.status
        reason = "OK" if joined else (wire.reason or "").encode("ascii", "replace").decode()
        answer = HttpHead(f"{response.status} {reason}", self._public(received), protocol=version)
        sent = self._public(wire.request_info.headers.items())
        sent = [pair for pair in sent if not (joined and pair[0] in ("Range", "If-Range"))]
        asked = HttpHead(f"{request.method} {urls.target(request.url)} HTTP/1.1", sent, is_http_request=True)
        with writing(self._path), body.open() as payload, Body(request.data).open() as data:
            url, digest, create = request.url, _digest(body), self._writer.create_warc_record
            fields = {"WARC-Date": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")}
            original = self._originals.get((url, digest)) if body.size else None
            if original:
                fields["WARC-Refers-To"] = original.id
                record = self._writer.create_revisit_record(url, digest, url, original.date, answer, fields)
            else:
                fields["WARC-Payload-Digest"] = digest
                record = create(
                    url, "response", payload, body.size, warc_headers_dict=fields, http_headers=answer
                )
            self._writer.write_request_response_pair(
                create(url, "request", data, len(request.data), http_headers=asked), record
            )
            self._note_length()
            if not original:
                self._note_original(record)

    def _public(self, headers: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        kept = ((name, value) for name, value in headers if name.lower() not in _LEFT_OUT)
        return [(name, value) for name, value in kept if (name.lower(), value) not in self._secrets]

    def close(self) -> None:
        with suppress(OSError), self._open:
            with suppress(OSError):  # a full disk
                self._file.close()
            self._cut_to_mark()
            self._marker.close()
            self._mark.unlink()


def _digest(body: Body) -> str:
    """Return a payload's digest in the form that archives and their indexes use."""
    digest = hashlib.sha1(usedforsecurity=False)
    with body.open() as file:
        while piece := file.read(limits.MIB):
            digest.update(piece)
    return "sha1:" + base64.b32encode(digest.digest()).decode()
