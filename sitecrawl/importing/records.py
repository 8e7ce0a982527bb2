"""One record of a WARC or ARC file: checking it, and making an `Answer` of it."""

import base64
import binascii
import hashlib
import logging
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import IO, Any

from warcio.exceptions import ArchiveLoadFailed
from warcio.recordloader import ArcWarcRecordLoader
from warcio.statusandheaders import StatusAndHeadersParserException

from sitecrawl.importing.spool import Answer, Revisit, Span, Spool
from sitecrawl.model import limits, media, urls
from sitecrawl.model.urls import Url
from sitecrawl.parsing.secrets import Secrets

_LOADER = ArcWarcRecordLoader(verify_http=False, arc2warc=True)
_WARCIO_ERRORS = (ArchiveLoadFailed, StatusAndHeadersParserException, EOFError, ValueError, OverflowError)
_WITH_A_HEAD = ("response", "revisit", "request")
_ANSWERS = ("response", "revisit", "resource")
_CHUNK_LINE = re.compile(rb"([0-9A-Fa-f]{1,15}) *(;[^\r\n]*)?\r?\n")
# Bytes of the line before a chunk, which may have extensions.
_LONGEST_CHUNK_LINE = 1024
_STATUS = re.compile(r"[1-5]\d\d")

logging.getLogger("warcio").setLevel(logging.ERROR)  # it remarks on each address with a space


class DamagedRecord(Exception):
    """A record cannot be trusted. The message says why."""


class _Digest:
    """A digest that a record states, such as "sha1:…" in base 32, 16 or 64, and the bytes that it is for."""

    def __init__(self, stated: str | None) -> None:
        name, _, self._value = (stated or "").partition(":")
        name = name.lower().replace("-", "")
        self._hash = hashlib.new(name) if name in ("md5", "sha1", "sha256", "sha512") else None

    def __bool__(self) -> bool:
        return self._hash is not None

    def update(self, piece: bytes) -> None:
        if self._hash:
            self._hash.update(piece)

    def matches(self) -> bool:
        if not self._hash:
            return False
        digest = self._hash.digest()
        stated = self._value.strip().rstrip("=")
        spellings = (base64.b32encode, base64.b16encode, base64.b64encode, base64.urlsafe_b64encode)
        return any(spell(digest).decode().rstrip("=").lower() == stated.lower() for spell in spellings)


def has_digest(pieces: Iterable[bytes], stated: str | None) -> bool:
    digest = _Digest(stated)
    for piece in pieces:
        digest.update(piece)
    return digest.matches()


class _Reader:
    """Reads a stream for warcio, and counts and hashes what passes. It lets no head grow past the limit."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._room_for_lines = limits.HEAD_SIZE
        self.digests: list[_Digest] = []
        self.size = 0

    def read(self, size: int) -> bytes:
        return self._noted(self._stream.read(size))

    def readline(self, size: int | None = None) -> bytes:
        line = self._stream.readline(min(size or limits.HEAD_SIZE, limits.HEAD_SIZE))
        self._room_for_lines -= len(line)
        if self._room_for_lines < 0:
            raise DamagedRecord("its headers have no end")
        return self._noted(line)

    def allow_any_lines(self) -> None:
        self._room_for_lines = 2**62

    def _noted(self, piece: bytes) -> bytes:
        self.size += len(piece)
        for digest in self.digests:
            digest.update(piece)
        return piece


class Record:
    """Making one reads its own headers, and `read_block` reads the rest."""

    def __init__(self, stream: IO[bytes], first_line: bytes, source: str, offset: int) -> None:
        self._source = _Reader(stream)
        try:
            loaded = _LOADER.parse_record_stream(self._source, first_line, no_record_parse=True)
        except _WARCIO_ERRORS:
            raise DamagedRecord("its headers cannot be read") from None
        if not (loaded.rec_headers.get_header("Content-Length") or "").isdecimal():
            raise DamagedRecord("it does not say how long it is")

        self._loaded = loaded
        self.source = source
        self.place = f"at byte {offset:,}"
        self.type: str = loaded.rec_type or ""
        self.url = _address(self.header("WARC-Target-URI"))
        self.head: Any = None  # the HTTP message's first line and headers
        self.payload: Span | None = None
        self.is_verified = False  # it has one of its digests

    def header(self, name: str) -> str | None:
        value: str | None = self._loaded.rec_headers.get_header(name)
        return value

    def read_block(self, spool: Spool) -> None:
        """Read to the record's end, and put an answer's payload in the spool. Raise if it is not whole."""
        length = self._loaded.length
        block = _Reader(self._loaded.raw_stream)
        of_block = _Digest(self.header("WARC-Block-Digest"))
        of_payload = _Digest(self.header("WARC-Payload-Digest") if self.type != "revisit" else None)
        of_unchunked = _Digest(self.header("WARC-Payload-Digest"))
        self._source.allow_any_lines()

        block.digests.append(of_block)
        if self.url and self.type in _WITH_A_HEAD and length:
            self.head = self._read_head(block)
        block.digests.append(of_payload)
        block.allow_any_lines()

        is_answer = self.url is not None and self.type in _ANSWERS
        if is_answer and self.type != "revisit":
            self.payload = spool.write(self._payload_pieces(block, of_unchunked))
        while block.read(limits.MIB):
            pass

        if block.size < length:
            raise DamagedRecord("the file ends in the middle of it")
        self.is_verified = of_block.matches() or of_payload.matches() or of_unchunked.matches()
        # Writers differ in what they hash of a revisit, and it has nothing to lose.
        if self.payload and (of_block or of_payload) and not self.is_verified:
            raise DamagedRecord("its content does not match its digest")

    def _read_head(self, block: _Reader) -> Any:
        parser = _LOADER.http_req_parser if self.type == "request" else _LOADER.http_parser
        try:
            return parser.parse(block)
        except _WARCIO_ERRORS:
            return None

    def _payload_pieces(self, block: _Reader, digest: _Digest) -> Iterator[bytes]:
        """Yield the payload. Some writers keep "Transfer-Encoding: chunked" for one that is not."""
        coding = self.head.get_header("Transfer-Encoding", "") if self.head else ""
        source = (
            _unchunked(block) if "chunked" in coding.lower() else iter(lambda: block.read(limits.MIB), b"")
        )
        for piece in source:
            digest.update(piece)
            yield piece


def _unchunked(block: _Reader) -> Iterator[bytes]:
    """Undo the chunks (RFC 9112, 7.1). warcio's reader holds each chunk in memory, and hides a cut."""
    line = block.readline(_LONGEST_CHUNK_LINE)
    if not _CHUNK_LINE.fullmatch(line):
        yield line
        yield from iter(lambda: block.read(limits.MIB), b"")
        return

    while found := _CHUNK_LINE.fullmatch(line):
        left = int(found[1], 16)
        if not left:
            return
        while left and (piece := block.read(min(left, limits.MIB))):
            left -= len(piece)
            yield piece
        block.readline(len(b"\r\n"))
        line = block.readline(_LONGEST_CHUNK_LINE)
    raise DamagedRecord("its body was cut off")


def _address(stated: str | None) -> Url | None:
    """Return a web address in its one spelling. An archive also has records for dns: and urn: names."""
    if not stated or not urls.is_web(stated.lower()):
        return None
    return urls.Base(stated).url_of(stated)


def _date(stated: str | None) -> float | None:
    """Return a record's date as a Unix time, but no later than now, or it would outlast every save."""
    try:
        moment = datetime.fromisoformat(stated or "")
        return min(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), time.time())
    except (ValueError, OverflowError):
        return None


def add(record: Record, spool: Spool) -> None:
    """Give the spool what a whole record says."""
    if not record.url:
        return
    if record.head:
        _learn_secrets(record, spool.secrets)
        spool.has_a_login |= bool(record.head.get_header("Authorization"))

    ids = list(filter(None, map(record.header, ("WARC-Record-ID", "WARC-Concurrent-To"))))
    if record.type == "request" and record.head and record.head.protocol.upper() != "GET":
        spool.note_sent(ids)
    if record.type not in _ANSWERS:
        return

    try:
        spool.add(_answer(record, record.url, ids))
    except DamagedRecord as error:
        spool.damage.append(f"{record.source}, {record.place}: {record.url}: {error}")


def _answer(record: Record, url: Url, ids: list[str]) -> Answer:
    date = _date(record.header("WARC-Date"))
    if date is None:
        raise DamagedRecord("it has no date")
    if record.payload and (record.header("WARC-Truncated") or record.header("WARC-Segment-Number")):
        raise DamagedRecord("the archive has only a part of it")

    status = 200
    headers = [("Content-Type", record.header("Content-Type") or "")] if record.type == "resource" else []
    if record.head and _STATUS.fullmatch(record.head.get_statuscode()):
        status = int(record.head.get_statuscode())
        headers = record.head.headers
    elif record.type == "response":
        raise DamagedRecord("it holds no HTTP answer")

    raw_headers = [(name.encode(errors="replace"), value.encode(errors="replace")) for name, value in headers]
    answer = Answer(
        url, date, status, raw_headers, record.payload, record.source, record.place, record_ids=ids
    )
    answer.digest = record.header("WARC-Payload-Digest")
    content_type = next((value for name, value in headers if name.lower() == "content-type"), "")
    answer.is_page = status == 200 and media.stated(content_type) in media.PAGES

    if record.type == "revisit":
        is_by_digest = "server-not-modified" not in (record.header("WARC-Profile") or "")
        original = _address((record.header("WARC-Refers-To-Target-URI") or "").strip("<>"))
        answer.revisit = Revisit(original, _date(record.header("WARC-Refers-To-Date")), is_by_digest)
    return answer


def _learn_secrets(record: Record, secrets: Secrets) -> None:
    """Note the cookies and credentials of a request or a response, so that no page is stored with one."""
    for name, value in record.head.headers:
        name = name.lower()
        if name in ("set-cookie", "set-cookie2"):
            cookie_name, _, cookie_value = value.partition(";")[0].partition("=")
            secrets.add_cookie(cookie_name.strip(), cookie_value.strip(), "httponly" in value.lower())
        elif name == "cookie":
            for pair in value.split(";"):
                cookie_name, _, cookie_value = pair.strip().partition("=")
                secrets.add_cookie(cookie_name, cookie_value, is_private=False)
        elif name in ("authorization", "proxy-authorization"):
            scheme, _, credentials = value.partition(" ")
            if scheme.lower() != "digest":  # that is new for each request
                secrets.add(credentials)
            if scheme.lower() == "basic":
                with suppress(binascii.Error, ValueError):
                    secrets.add(base64.b64decode(credentials).decode().partition(":")[2])
