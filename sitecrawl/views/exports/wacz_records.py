"""The WARC records of a WACZ package, and their CDXJ index.

A capture keeps no request, and its body is whole and decoded. So there are only response records, and their
Content-Length is that of the stored body. A record whose headers the site did not send says so in the
field Sitecrawl-Reconstructed.
"""

import hashlib
import json
import os
import re
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from http.client import responses
from urllib.parse import quote_from_bytes, unquote_to_bytes

from warcio.limitreader import LimitReader
from warcio.recordloader import ArcWarcRecord
from warcio.warcwriter import WARCWriter

from sitecrawl.model import urls
from sitecrawl.model.captures import Capture
from sitecrawl.storage import warc_records
from sitecrawl.storage.bodies import StoredBody

WARC_NAME = "data.warc.gz"
NO_HEADERS = "the copy kept no headers for this response"

# warcio's own level is far slower, and saves about 3% of the size.
_GZIP_LEVEL = 5
# zlib's largest window, with a gzip header.
_GZIP_WBITS = 16 + zlib.MAX_WBITS
_HASH_OF_NOTHING = hashlib.sha256().hexdigest()

# What a search key leaves unescaped, and the session ids that it leaves out.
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
    hostname = urls.hostname(url)
    port = urls.host(url).removeprefix(hostname)
    labels = re.sub(r"^www\d*\.", "", hostname).strip("[].").split(".")
    host = ",".join(reversed(labels)) + port

    path, _, query = urls.target(url).partition("?")
    path = _SESSION_IN_PATH.sub("", _escaped_once(path))
    path = re.sub(r"/{2,}", "/", path).removesuffix("/") or "/"

    pairs = _SESSION_IN_QUERY.sub("", _escaped_once(query)).split("&")
    query = "&".join(sorted(pairs, key=lambda pair: pair.split("=", 1)))

    return f"{host}){path}?{query}" if query else f"{host}){path}"


def _escaped_once(text: str) -> str:
    """Undo every layer of escapes, and then escape what needs it."""
    data = text.encode()
    while True:
        decoded = unquote_to_bytes(data)
        if decoded == data:
            return quote_from_bytes(data, _PLAIN).lower()
        data = decoded


class _GzipMembers:
    """The file that warcio writes to. Each record is a gzip member, so that it can be read alone."""

    def __init__(self, append: Callable[[bytes], None]) -> None:
        self.offset = 0
        self._append = append
        self._member = zlib.compressobj(_GZIP_LEVEL, wbits=_GZIP_WBITS)

    def write(self, data: bytes) -> None:
        self._emit(self._member.compress(data))

    def flush(self) -> None:
        """Do nothing. warcio calls it after each record."""

    def end_member(self) -> None:
        self._emit(self._member.flush())
        self._member = zlib.compressobj(_GZIP_LEVEL, wbits=_GZIP_WBITS)

    def _emit(self, data: bytes) -> None:
        self._append(data)
        self.offset += len(data)


class Records:
    """The WARC file of a WACZ, which is written once from start to end."""

    def __init__(self, append: Callable[[bytes], None], index: Index) -> None:
        self._index = index
        self._file = _GzipMembers(append)
        self._writer = WARCWriter(self._file, gzip=False, warc_version="1.1")
        self._write(warc_records.introduction(self._writer, WARC_NAME))

    def add(self, url: str, capture: Capture, body: StoredBody | None, reconstructed: str = "") -> None:
        """Write a capture as the answer for a URL. `reconstructed` says why it is not what the site sent."""
        digest = f"sha256:{capture.sha256 if body else _HASH_OF_NOTHING}"
        fields = {"WARC-Date": date(capture.fetched), "WARC-Payload-Digest": digest}
        if reconstructed or capture.headers is None:
            fields["Sitecrawl-Reconstructed"] = reconstructed or NO_HEADERS

        start = self._file.offset
        body = body or StoredBody(0)
        head = _http_head(capture, body.size)
        with body.open() as file:
            # A stored body may be only the first bytes of its file.
            is_longer = body.path and os.path.getsize(body.path) > body.size
            payload = LimitReader(file, body.size) if is_longer else file
            record = self._writer.create_warc_record(
                url, "response", payload, body.size, warc_headers_dict=fields, http_headers=head
            )
            self._write(record)

        line = {
            "mime": capture.media_type or "unk",
            "status": str(capture.status),
            "digest": digest,
            "length": str(self._file.offset - start),
            "offset": str(start),
            "filename": WARC_NAME,
        }
        self._index.add(url, f"{datetime.fromtimestamp(capture.fetched, UTC):%Y%m%d%H%M%S}", line)

    def _write(self, record: ArcWarcRecord) -> None:
        self._writer.write_record(record)
        self._file.end_member()


def date(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _http_head(capture: Capture, size: int) -> warc_records.HttpHead:
    status = f"{capture.status} {responses.get(capture.status, '')}"
    headers = [(_as_sent(name), _as_sent(value)) for name, value in _headers(capture)]
    headers.append(("Content-Length", str(size)))
    return warc_records.HttpHead(status, headers, protocol="HTTP/1.1")


def _headers(capture: Capture) -> list[tuple[str, str]]:
    headers = [(name, value) for name, value in json.loads(capture.headers or "[]")]
    if capture.location:
        others = [(name, value) for name, value in headers if name.lower() != "location"]
        return [*others, ("Location", capture.location)]

    if capture.headers is None:
        charset = f"; charset={capture.charset}" if capture.charset else ""
        return [("Content-Type", capture.content_type or capture.media_type + charset)]
    return headers


def _as_sent(text: str) -> str:
    """Turn a header's stored Latin-1 into the form in which `HttpHead` keeps its bytes, on one line."""
    return re.sub("[\r\n]", " ", text).encode("latin-1", "replace").decode(errors="surrogateescape")
