"""When the rest of a file may be asked for, and whether an answer is that rest (RFC 9110, 13.1.5 and 14).

Two versions are never joined. The first part must have a strong validator and no content coding. The rest
must state the same validator and length, and begin at the byte that was asked for.
"""

import re
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple

from sitecrawl.download import decoding

_STRONG_TAG = re.compile(r'"[ !#-~]*"')
_CONTENT_RANGE = re.compile(r"bytes[ =](\d{1,20})-(\d{1,20})/(\d{1,20})", re.ASCII | re.IGNORECASE)
_SETTLED = 60  # seconds that a file must have stood unchanged for its date to name one version
REFUSALS = frozenset({400, 403, 412, 416, 501})  # statuses that may be about the Range header alone


class Version(NamedTuple):
    """What tells one version of a file from every other."""

    header: str  # the validator's name, in lower case
    validator: str
    length: int | None


class Span(NamedTuple):
    """Where the bytes of a 206 end, and where the file does."""

    end: int
    length: int


def version(headers: Mapping[str, str], length: int | None) -> Version | None:
    """Return the version that a 200 carries, or None if a part of it could never be continued."""
    if decoding.named(headers.get("content-encoding", "")) or headers.get("accept-ranges") == "none":
        return None
    if tag := headers.get("etag"):
        return Version("etag", tag, length) if _STRONG_TAG.fullmatch(tag) else None
    modified = headers.get("last-modified", "")
    then, now = _seconds(modified), _seconds(headers.get("date", ""))
    settled = then is not None and now is not None and now - then >= _SETTLED
    return Version("last-modified", modified, length) if settled and modified.isascii() else None


def _seconds(date: str) -> int | None:
    try:
        return mktime_tz(parts) if (parts := parsedate_tz(date)) else None
    except (ValueError, OverflowError):
        return None


def request_headers(held: Version, size: int) -> dict[str, str]:
    """Return the headers that ask for what follows the first `size` bytes."""
    return {"Range": f"bytes={size}-", "If-Range": held.validator, "Accept-Encoding": "identity"}


def continuation(held: Version, size: int, headers: Mapping[str, str]) -> Span | None:
    """Return the span of a 206 if it continues the first `size` bytes of a version, and None if not."""
    stated = _CONTENT_RANGE.fullmatch(headers.get("content-range", "").strip())
    # Some servers honour Range and ignore If-Range, so the validator is compared here too.
    if not stated or headers.get(held.header) != held.validator:
        return None
    first, last, length = map(int, stated.groups())
    fits = size == first <= last < length and held.length in (None, length)
    return (
        Span(last + 1, length) if fits and not decoding.named(headers.get("content-encoding", "")) else None
    )
