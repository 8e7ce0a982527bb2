"""The WARC records of a WACZ package, and their CDXJ index.

A capture keeps no request, and its body is whole and decoded. So there are only response records, and their
Content-Length is that of the stored body. A record whose headers the site did not send says so in the
field Sitecrawl-Reconstructed.
"""

import hashlib
import json
import re
import sqlite3
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from http.client import responses
from itertools import chain
from typing import BinaryIO
from urllib.parse import quote_from_bytes, unquote_to_bytes

from sitecrawl import __version__
from sitecrawl.model import limits, urls
from sitecrawl.model.captures import Capture

_PLAIN = "".join(character for character in map(chr, range(0x21, 0x7F)) if character not in "#%")
_SESSION_IN_PATH = re.compile(r"(?<=/)\((?:[a-z]\([0-9a-z]{24}\))+\)/(?=[^?]+\.aspx)")
_SESSION_IN_QUERY = re.compile(
    r"(?:(?:jsessionid|phpsessid|sid)=[0-9a-z]{32}|aspsessionid[a-z]{8}=[a-z]{24}|cfid=[^&]+&cftoken=[^&]+)"
    r"(?:&|$)"
)


class Index:
    """Index lines in a temporary database, so that sorting them takes no memory."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE lines (url TEXT PRIMARY KEY, line TEXT)")

    def __contains__(self, url: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM lines WHERE url = ?", (url,)).fetchone())

    def add(self, url: str, timestamp: str, fields: dict[str, str]) -> None:
        line = f"{search_key(url)} {timestamp} {json.dumps({'url': url, **fields})}\n"
        self._db.execute("INSERT INTO lines VALUES (?, ?)", (url, line))

    def lines(self) -> Iterator[bytes]:
        return (line.encode() for (line,) in self._db.execute("SELECT line FROM lines ORDER BY line"))

    def close(self) -> None:
        self._db.close()


def search_key(url: str) -> str:
    """Return a URL's SURT, such as "org,example)/a?b=1" for https://www.example.org/A/?b=1."""
    name, port = urls.hostname(url), urls.host(url).removeprefix(urls.hostname(url))
    labels = re.sub(r"^www\d*\.", "", name).strip("[].").split(".")
    path, _, query = urls.target(url).partition("?")
    path = re.sub(r"/{2,}", "/", _SESSION_IN_PATH.sub("", _escaped_once(path))).removesuffix("/") or "/"
    pairs = _SESSION_IN_QUERY.sub("", _escaped_once(query)).split("&")
    query = "&".join(sorted(pairs, key=lambda pair: pair.split("=", 1)))
    return f"{','.join(reversed(labels))}{port}){path}{'?' * bool(query)}{query}"


def _escaped_once(text: str) -> str:
    data = text.encode()
    while (decoded := unquote_to_bytes(data)) != data:
        data = decoded
    return quote_from_bytes(data, _PLAIN).lower()


WARC_NAME = "data.warc.gz"
SOFTWARE = f"sitecrawl/{__version__}"
NO_HEADERS = "the copy kept no headers for this response"

_EMPTY = hashlib.sha256().hexdigest()
_GZIP = 31  # zlib's window bits for that format


class Records:
    """The WARC file of a WACZ, which is written once from start to end."""

    def __init__(self, write: Callable[[bytes], None], index: Index, created: float) -> None:
        self._write, self._index, self._offset = write, index, 0
        about = _lines([("software", SOFTWARE), ("format", "WARC File Format 1.1")])
        fields = {"WARC-Filename": WARC_NAME, "Content-Type": "application/warc-fields"}
        self._record("warcinfo", created, fields, [about], len(about))

    def add(self, url: str, capture: Capture, body: BinaryIO | None, reconstructed: str = "") -> None:
        """Write a capture as the answer for a URL. `reconstructed` says why it is not what the site sent."""
        size, digest = (capture.size, capture.sha256) if body else (0, _EMPTY)
        status = f"HTTP/1.1 {capture.status} {responses.get(capture.status, '')}\r\n".encode()
        head = status + _lines([*_headers(capture), ("Content-Length", str(size))], "latin-1") + b"\r\n"
        fields = {
            "WARC-Target-URI": url,
            "WARC-Payload-Digest": f"sha256:{digest}",
            "Content-Type": "application/http; msgtype=response",
        }
        if reason := reconstructed or NO_HEADERS * (capture.headers is None):
            fields["Sitecrawl-Reconstructed"] = reason
        pieces = iter(partial(body.read, limits.MIB), b"") if body else ()
        start = self._offset
        self._record("response", capture.fetched, fields, chain([head], pieces), len(head) + size)
        line = {
            "mime": capture.media_type or "unk",
            "status": str(capture.status),
            "digest": f"sha256:{digest}",
            "length": str(self._offset - start),
            "offset": str(start),
            "filename": WARC_NAME,
        }
        self._index.add(url, f"{datetime.fromtimestamp(capture.fetched, UTC):%Y%m%d%H%M%S}", line)

    def _record(
        self, kind: str, when: float, fields: dict[str, str], block: Iterable[bytes], length: int
    ) -> None:
        own = {"WARC-Type": kind, "WARC-Record-ID": f"<{uuid.uuid4().urn}>", "WARC-Date": date(when)}
        head = b"WARC/1.1\r\n" + _lines((own | fields | {"Content-Length": str(length)}).items()) + b"\r\n"
        packer = zlib.compressobj(wbits=_GZIP)
        for piece in chain([head], block, [b"\r\n\r\n"]):
            self._put(packer.compress(piece))
        self._put(packer.flush())

    def _put(self, data: bytes) -> None:
        self._write(data)
        self._offset += len(data)


def date(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _headers(capture: Capture) -> list[tuple[str, str]]:
    headers = [(name, value) for name, value in json.loads(capture.headers or "[]")]
    if capture.location:
        return [*(pair for pair in headers if pair[0].lower() != "location"), ("Location", capture.location)]
    if capture.headers is None:
        charset = f"; charset={capture.charset}" if capture.charset else ""
        return [("Content-Type", capture.content_type or capture.media_type + charset)]
    return headers


def _lines(pairs: Iterable[tuple[str, str]], codec: str = "utf-8") -> bytes:
    lines = (f"{name}: {value}".replace("\r", " ").replace("\n", " ") + "\r\n" for name, value in pairs)
    return "".join(lines).encode(codec, "replace")
