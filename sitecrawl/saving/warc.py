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
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from warcio.archiveiterator import WARCIterator
from warcio.exceptions import ArchiveLoadFailed
from warcio.warcwriter import WARCWriter

from sitecrawl.download import backoff
from sitecrawl.model import limits, urls
from sitecrawl.model.errors import UsageError, writing
from sitecrawl.model.messages import SECRET_HEADERS, Body, HttpRequest, HttpResponse
from sitecrawl.model.reasons import reason_for_status
from sitecrawl.parsing.secrets import BLANK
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
        self._path = path
        self._secrets = secrets
        self._mark = path.with_name(f"{path.name}.open")
        self._lock = path.with_name(f"{path.name}.lock")
        self._originals: dict[tuple[str, str], _Original] = {}  # by URL and payload digest

        with ExitStack() as stack, writing(path):  # which closes all again if a step fails
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(self._lock, f"another run is already writing {path}"))
            stack.callback(self._unlink_lock)

            self._file = stack.enter_context(path.open("ab"))
            self._cut_to_mark()
            self._writer = WARCWriter(self._file, gzip=path.suffix == ".gz", warc_version="1.1")
            first_id = self._first_id()
            self._find_originals()

            self._marker = stack.enter_context(self._mark.open("wb", buffering=0))
            self._note_length()
            self.id = first_id or self._introduce()
            self._resources = stack.pop_all()

    def _unlink_lock(self) -> None:
        with suppress(OSError):
            self._lock.unlink()

    def _cut_to_mark(self) -> None:
        """Cut off whatever follows the last whole record."""
        with suppress(FileNotFoundError, ValueError):
            marked_length = int(self._mark.read_bytes())
            os.truncate(self._path, min(marked_length, self._path.stat().st_size))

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
                size = 0
                while piece := record.raw_stream.read(limits.MIB):
                    size += len(piece)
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
        # Padded, so that each length overwrites the last whole.
        self._marker.write(b"%20d" % os.fstat(self._file.fileno()).st_size)

    def record(
        self, request: HttpRequest, wire: "aiohttp.ClientResponse", response: HttpResponse, body: Body
    ) -> None:
        """Append one exchange. A download that came in parts is written as the one 200 that they make up."""
        if response.status >= 400 and reason_for_status(response.status) in backoff.TRANSIENT:
            return  # a replay would show the fault in place of the page that a retry got
        with writing(self._path), body.open() as payload, Body(request.data).open() as data:
            asked = self._request_head(request, wire, response)
            question = self._writer.create_warc_record(
                request.url, "request", data, len(request.data), http_headers=asked
            )
            answer = self._answer_record(request.url, self._response_head(wire, response), body, payload)
            self._writer.write_request_response_pair(question, answer)
            self._note_length()
            if answer.rec_type == "response":
                self._note_original(answer)

    def _answer_record(self, url: str, head: HttpHead, body: Body, payload: IO[bytes]) -> Any:
        """Return a response record, or a revisit record if the file has that body already."""
        digest = _digest(body)
        fields = {"WARC-Date": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")}
        original = self._originals.get((url, digest))
        if original and body.size:
            fields["WARC-Refers-To"] = original.id
            return self._writer.create_revisit_record(url, digest, url, original.date, head, fields)

        fields["WARC-Payload-Digest"] = digest
        return self._writer.create_warc_record(
            url, "response", payload, body.size, warc_headers_dict=fields, http_headers=head
        )

    def _request_head(
        self, request: HttpRequest, wire: "aiohttp.ClientResponse", response: HttpResponse
    ) -> HttpHead:
        blanked = {name.lower(): value for name, value in request.headers.items() if BLANK in value}
        sent = self._public(wire.request_info.headers.items())
        headers = [(name, blanked.get(name.lower(), value)) for name, value in sent]
        if _is_joined(wire, response):
            headers = [(name, value) for name, value in headers if name not in ("Range", "If-Range")]
        first_line = f"{request.method} {urls.target(request.url)} HTTP/1.1"
        return HttpHead(first_line, headers, is_http_request=True)

    def _response_head(self, wire: "aiohttp.ClientResponse", response: HttpResponse) -> HttpHead:
        received = [
            (name.decode(), value.decode(errors="surrogateescape")) for name, value in response.raw_headers
        ]
        reason = "OK" if _is_joined(wire, response) else wire.reason or ""
        status = f"{response.status} {reason.encode('ascii', 'replace').decode()}"
        minor_version = wire.version.minor if wire.version else 1
        return HttpHead(status, self._public(received), protocol=f"HTTP/1.{minor_version}")

    def _public(self, headers: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        kept = ((name, value) for name, value in headers if name.lower() not in _LEFT_OUT)
        return [(name, value) for name, value in kept if (name.lower(), value) not in self._secrets]

    def close(self) -> None:
        with suppress(OSError), self._resources:
            with suppress(OSError):  # a full disk
                self._file.close()
            self._cut_to_mark()
            self._marker.close()
            self._mark.unlink()


def _is_joined(wire: "aiohttp.ClientResponse", response: HttpResponse) -> bool:
    """Return whether a response was put together from parts, of which `wire` brought the last."""
    return response.status != wire.status


def _digest(body: Body) -> str:
    """Return a payload's digest in the form that archives and their indexes use."""
    digest = hashlib.sha1(usedforsecurity=False)
    with body.open() as file:
        while piece := file.read(limits.MIB):
            digest.update(piece)
    return "sha1:" + base64.b32encode(digest.digest()).decode()
