"""Going on with a download that was cut off (RFC 9110, 13.1.5 and 14).

Two versions are never joined. The first part must have a strong validator and no content coding. The rest
must state the same validator and length, and begin at the byte that was asked for.

A part is two files, named for the hash of its URL: the bytes, and a note in JSON. The note gives the size
and hash of the bytes that count, so whatever a kill or a power cut leaves is cut to size or thrown away.
"""

import asyncio
import hashlib
import json
import re
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sitecrawl.download import decoding
from sitecrawl.model import limits
from sitecrawl.model.errors import writing
from sitecrawl.model.messages import SECRET_HEADERS, Body, HttpResponse, http_date
from sitecrawl.model.reasons import SkipReason, UrlSkipped

_STRONG_TAG = re.compile(r'"[ !#-~]*"')
_CONTENT_RANGE = re.compile(r"bytes[ =](\d{1,20})-(\d{1,20})/(\d{1,20})", re.ASCII | re.IGNORECASE)
_FRAMING = {"content-length", "content-range", "transfer-encoding", "content-md5", "content-digest"}

# Statuses that may be about the Range header alone.
REFUSALS = frozenset({400, 403, 412, 416, 501})

# Seconds that a file must have stood unchanged for its date to name one version.
_SETTLED = 60

# Bytes between two writings of a part's note, which is the most that a kill costs.
_NOTE_EVERY = 4 * limits.MIB

# Seconds after which a part that nothing has added to is thrown away.
_KEPT_FOR = 30 * 24 * 3600

# Bytes that a continuation must add for its break not to count as a failed try.
_HEADWAY = 16 * 1024

# Hexadecimal digits of a URL's hash that name its part.
_NAME_LENGTH = 32


class Version(NamedTuple):
    """What tells one version of a file from every other."""

    header: str  # the validator's name, in lower case
    validator: str
    length: int | None


class Span(NamedTuple):
    """Where the bytes of a 206 end, and where the file does."""

    end: int
    length: int


def version_of(headers: Mapping[str, str], length: int | None) -> Version | None:
    """Return the version that a 200 carries, or None if a part of it could never be continued."""
    if _is_coded(headers) or headers.get("accept-ranges") == "none":
        return None
    if tag := headers.get("etag"):
        return Version("etag", tag, length) if _STRONG_TAG.fullmatch(tag) else None

    modified = headers.get("last-modified", "")
    modified_at = http_date(modified)
    sent_at = http_date(headers.get("date", ""))
    if modified_at is None or sent_at is None or not modified.isascii():
        return None
    if sent_at - modified_at < _SETTLED:
        return None
    return Version("last-modified", modified, length)


def _is_coded(headers: Mapping[str, str]) -> bool:
    return bool(decoding.named(headers.get("content-encoding", "")))


def range_headers(held: Version, size: int) -> dict[str, str]:
    """Return the headers that ask for what follows the first `size` bytes."""
    return {"Range": f"bytes={size}-", "If-Range": held.validator, "Accept-Encoding": "identity"}


def continuation(held: Version, size: int, headers: Mapping[str, str]) -> Span | None:
    """Return the span of a 206 if it continues the first `size` bytes of a version, and None if not."""
    # Some servers honour Range and ignore If-Range, so the validator is compared here too.
    if headers.get(held.header) != held.validator or _is_coded(headers):
        return None

    stated = _CONTENT_RANGE.fullmatch(headers.get("content-range", "").strip())
    if not stated:
        return None

    first, last, length = map(int, stated.groups())
    if first == size and first <= last < length and held.length in (None, length):
        return Span(last + 1, length)
    return None


class InterruptedWithProgress(UrlSkipped):
    """A continued download broke off again, after it had gained ground."""


class _Note(NamedTuple):
    version: Version
    media_type: str
    headers: dict[str, str]  # of the answer that the part began with
    size: int = 0
    sha256: str = ""


class PartialFolder:
    """The folder `partial/` of one site, which exists only while it holds a part. The client owns it."""

    def __init__(self, folder: Path, spool: Path) -> None:
        self._folder = folder
        self._spool = spool
        self._names = {path.stem for path in folder.glob("*")}  # that may have files
        self.has_grown = False  # some part has, in this run
        self.was_refused = False  # some request for the rest got an answer that did not continue it

        for name in list(self._names):
            if not self._is_recent(name):
                self.remove(name)

    def _is_recent(self, name: str) -> bool:
        try:
            return all(time.time() - path.stat().st_mtime < _KEPT_FOR for path in self.paths(name))
        except OSError:
            return False

    def download(self, url: str) -> "PartialDownload":
        name = hashlib.sha256(url.encode()).hexdigest()[:_NAME_LENGTH]
        return PartialDownload(self, name, self._spool)

    def paths(self, name: str) -> tuple[Path, Path]:
        """Return where the bytes and the note of a part lie."""
        return self._folder / name, self._folder / f"{name}.json"

    def holds(self, name: str) -> bool:
        return name in self._names

    def add(self, name: str) -> None:
        self._folder.mkdir(exist_ok=True)
        self._names.add(name)

    def remove(self, name: str) -> None:
        if name not in self._names:
            return
        self._names.remove(name)
        with suppress(OSError):
            for path in self.paths(name):
                path.unlink(missing_ok=True)
            if not self._names:
                self._folder.rmdir()

    def clear(self) -> None:
        for name in list(self._names):
            self.remove(name)


class PartialDownload:
    """One try at a URL: what earlier tries have left of it, and what this one leaves."""

    def __init__(self, folder: PartialFolder, name: str, spool: Path) -> None:
        self._folder = folder
        self._name = name
        self._spool = spool
        self._note: _Note | None = None
        self._held: Body | None = None  # what earlier tries got
        self._held_size = 0
        self.span: Span | None = None  # of the answer, if it continues the part

    async def load(self) -> dict[str, str]:
        """Check the part that is on disk, if any. Return the headers that ask for the rest."""
        if not self._folder.holds(self._name):
            return {}

        data_file, note_file = self._folder.paths(self._name)
        try:
            version, *other_fields = json.loads(note_file.read_bytes())
            note = _Note(Version(*version), *other_fields)
            self._held = await asyncio.to_thread(Body.parked_at, data_file, note.size, note.sha256)
        except (OSError, ValueError, TypeError):
            self.drop()
            return {}

        self._note = note
        self._held_size = note.size
        return range_headers(note.version, note.size)

    def accepts(self, response: HttpResponse) -> bool:
        """Return whether an answer to the request for the rest can stand as the URL's answer.

        A 206 that continues the part sets `span`. Any other 206, or a status in `REFUSALS`, cannot stand.
        The part is dropped unless it is continued or the status is a passing fault.
        """
        status = response.status
        if self._note and status == 206:
            self.span = continuation(self._note.version, self._held_size, response.headers)
        if self.span:
            return True

        if self._note:
            self._folder.was_refused = True
        if status == 206 or status in REFUSALS:
            self.drop()
            return False

        is_passing_fault = status in (408, 429) or status >= 500
        if not is_passing_fault:
            self.drop()
        return True

    def as_whole(self, response: HttpResponse) -> HttpResponse:
        """Return the 200 that the part and its continuation stand for together."""
        assert self._note and self.span
        headers = []
        for name, value in self._note.headers.items():
            if name not in response.headers:
                headers.append((name.encode("latin-1"), value.encode("latin-1")))
        for raw_name, raw_value in response.raw_headers:
            if raw_name.decode("latin-1").lower() not in _FRAMING:
                headers.append((raw_name, raw_value))

        headers.append((b"Content-Length", b"%d" % self.span.length))
        return HttpResponse(200, headers, None, latency=response.latency)

    @property
    def media_type(self) -> str:
        """The type that the first bytes showed, if this try continues them."""
        return self._note.media_type if self._note and self.span else ""

    @property
    def made_progress(self) -> bool:
        return bool(self.span and self._note and self._note.size - self._held_size >= _HEADWAY)

    def begin(self, response: HttpResponse, media_type: str, length: int | None) -> Body | None:
        """Note what is about to be read. Return the body that it adds to, if it is a continuation."""
        if self.span:
            return self._held

        version = version_of(response.headers, length) if response.status == 200 else None
        if version:
            left_out = SECRET_HEADERS | _FRAMING
            headers = {name: value for name, value in response.headers.items() if name not in left_out}
            self._note = _Note(version, media_type, headers)
        return None

    def grew(self, body: Body) -> None:
        """Check a body that has had bytes added, and note its size now and then."""
        if self.span and body.size > self.span.end:
            raise UrlSkipped(SkipReason.CUT_OFF, "the answer is longer than the range that it states")
        if self._note and body.path and body.size - self._note.size >= _NOTE_EVERY:
            self._write(body)

    def keep(self, body: Body) -> None:
        """Leave a body that broke off for the next try, if that could continue it."""
        if self._can_continue(body):
            self._write(body)
            body.let_go()
        else:
            self.drop()

    def _can_continue(self, body: Body) -> bool:
        if not self._note or not body.size:
            return False
        length = self.span.length if self.span else self._note.version.length
        return length is None or body.size < length

    def _write(self, body: Body) -> None:
        assert self._note
        data_file, note_file = self._folder.paths(self._name)
        with writing(data_file.parent):
            self._folder.add(self._name)
            self._folder.has_grown = True
            self._note = self._note._replace(size=body.size, sha256=body.park(data_file))
            note_file.write_text(json.dumps(self._note))

    def finish(self, body: Body) -> None:
        """Move a whole body out of the folder."""
        if self._folder.holds(self._name):
            with writing(self._spool):
                body.park(self._spool / uuid.uuid4().hex)
            self._folder.remove(self._name)

    def drop(self) -> None:
        self._note = None
        self._held = None
        self._folder.remove(self._name)
