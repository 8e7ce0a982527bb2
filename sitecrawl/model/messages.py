"""HTTP requests, responses and bodies, free of Scrapy."""

import hashlib
import io
import re
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple

from sitecrawl.model import limits, media
from sitecrawl.model.errors import writing
from sitecrawl.model.formatting import format_size
from sitecrawl.model.kinds import Kind
from sitecrawl.model.looks import Look
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.urls import Url

# Bytes at the start of a body that are read to tell its type.
_OPENING_SIZE = 512


class Body:
    """The bytes of one response, with their size and hash."""

    def __init__(self, data: bytes = b"", spool: Path | None = None, in_memory: int = limits.MIB) -> None:
        """Start a body, which moves to a file in the folder `spool` when it grows past `in_memory` bytes."""
        self.size = len(data)
        self._held = io.BytesIO(data)  # what is not in the file
        self._held.seek(self.size)

        self._spool = spool
        self._in_memory = in_memory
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

        if body.size != size or body._hash.hexdigest() != sha256:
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
        """Move what is in memory to the end of the body's file, which is opened at `path` if need be."""
        if self._file is None or self._file.closed:
            self._file = path.open("ab" if self.path else "wb")
            self.path = path
            self._temporary = path

        held = self._held.getvalue()
        self._held = io.BytesIO()
        self._hash.update(held)
        self._file.write(held)
        return self._file

    def park(self, path: Path) -> str:
        """Put all that is written so far in the file `path`, where the body goes on. Return its hash.

        A download that can be continued is parked as it grows and when it breaks off, and once more to
        move it when it is whole.
        """
        self._write_out(self.path or path).close()
        if self.path and self.path != path:
            self.path = self.path.replace(path)
            self._temporary = self.path
        return self._hash.hexdigest()

    def let_go(self) -> None:
        """Give up a parked body's file, so that `discard` spares it."""
        self._file = None
        self.path = None
        self._temporary = None

    def close(self) -> None:
        """Finish the body, once all of it is written."""
        if self._file:
            with writing(self._file.name):
                self._file.close()

    def discard(self) -> None:
        """Close and delete the file that the body was written to, unless it has been moved on or let go."""
        if not self._file:
            return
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
            return file.read(_OPENING_SIZE)

    @cached_property
    def sha256(self) -> str:
        """The hash is cached, so it must not be read before the body is whole."""
        digest = self._hash if self.path else hashlib.sha256(self.read())
        return digest.hexdigest()


def check_document(size: int) -> None:
    """Raise `UrlSkipped` if a document of so many bytes is too large to parse."""
    if size > limits.DOCUMENT_SIZE:
        limit = format_size(limits.DOCUMENT_SIZE)
        raise UrlSkipped(SkipReason.TOO_BIG, f"larger than the {limit} that can be parsed")


RawHeaders = Iterable[tuple[bytes, bytes]]
SECRET_HEADERS = frozenset({"authorization", "proxy-authorization", "cookie", "set-cookie", "set-cookie2"})
UNSENDABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")  # in the value of a header
REDIRECTS = frozenset({301, 302, 303, 307, 308})
PERMANENT = frozenset({301, 308})
# Each line of these headers counts. Of any other, the last does.
_REPEATABLE_HEADERS = frozenset({"content-encoding", "set-cookie"})


def _always(media_type: str, stated_name: str) -> bool:
    return True


@dataclass(frozen=True, slots=True)
class FetchOptions:
    """How a request is to be treated."""

    kind: Kind
    # Whether a body is worth reading, given its media type and any name that the server gives it.
    needs_body: Callable[[str, str], bool] = _always
    in_memory: bool = False  # the body never goes to disk, and so has the limit of a document
    tries: int = 0  # that have failed
    pause: float = 0.0  # before this one
    # Whether all addresses like this one have failed, so that its failure says nothing of the host.
    expected_to_fail: Callable[[str], bool] | None = None


class HttpRequest(NamedTuple):
    """A request as it goes out, free of Scrapy."""

    url: str
    headers: dict[str, str]
    method: str = "GET"
    data: bytes = b""
    proxy: str | None = None
    proxy_login: str | None = None  # the value of Proxy-Authorization


@dataclass(slots=True)
class HttpResponse:
    """A response, free of Scrapy, whose body may lie on disk."""

    status: int
    raw_headers: RawHeaders
    body: Body | None  # decoded; None if it was not read
    rendering: "Rendering | None" = None
    latency: float = 0.0  # seconds from sending the request to the end of the headers
    headers: dict[str, str] = field(init=False)  # by lower-case name, as Latin-1

    def __post_init__(self) -> None:
        self.headers = {}
        for raw_name, raw_value in self.raw_headers:
            name = raw_name.decode("latin-1").lower()
            value = raw_value.decode("latin-1")
            if name in _REPEATABLE_HEADERS and name in self.headers:
                value = f"{self.headers[name]}, {value}"
            self.headers[name] = value

    @property
    def content_type(self) -> str:
        return self.headers.get("content-type", "")

    @property
    def stated_name(self) -> str:
        """The name that the server gives the file, if it gives one."""
        header = self.headers.get("content-disposition")
        return media.disposition_name(header) if header else ""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


@dataclass
class Rendering:
    """What the browser saw of a page. It travels with the response, whose body is the snapshot, if any."""

    served: HttpResponse
    loads: dict[str, Kind] = field(default_factory=dict)  # each URL that the page asked for with GET
    links: set[str] = field(default_factory=set)  # those that showed while it was explored
    data: list[str] = field(default_factory=list)  # the text of what its scripts fetched
    posted: list[str] = field(default_factory=list)  # of that, what they got by POST
    errors: list[str] = field(default_factory=list)
    answered: set[Url] = field(default_factory=set)  # the loads that the site had
    unnamed: set[Url] = field(default_factory=set)  # the loads and links that are not in the page as served
    pressed_for: set[Url] = field(default_factory=set)  # of those, the ones that only a control led to
    unreached: dict[SkipReason, str] = field(default_factory=dict)  # what was left untried, with details
    adds: bool = False  # its scripts add something that they could not add from disk
    needs_server: bool = False  # they could not add it under `serve` either
    look: Look | None = None  # if the copy is to be compared with it
    failure: str = ""  # why there is no snapshot, in which case the body is as served


def http_date(header: str) -> float | None:
    """Return the Unix time in a header such as Last-Modified, if it has one."""
    try:
        moment = parsedate_to_datetime(header)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
