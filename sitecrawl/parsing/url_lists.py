"""Attribute values that hold URLs among other words: srcset, ping, and a meta refresh."""

import re

from sitecrawl.model.kinds import Kind
from sitecrawl.parsing.references import Reference

_CANDIDATE = re.compile(r"[ \t\r\n\f,]*+([^ \t\r\n\f]+)")
_DESCRIPTORS = re.compile(r"(?>[^,(]++|\([^)]*+\)?)*+")
_REFRESH = re.compile(
    r"""\s*[\d.]+(?:\s*[;,]|\s)\s*(?>url\s*=\s*)?+(?:"([^"]*)|'([^']*)|(.*\S))""", re.IGNORECASE | re.DOTALL
)


def srcset(value: str) -> list[Reference]:
    """Scan by HTML's "parse a srcset attribute". A URL ends at white space, so it may hold commas."""
    found, position = [], 0
    while candidate := _CANDIDATE.match(value, position):
        url, position = candidate[1].rstrip(","), candidate.end()
        start = candidate.start(1)
        found.append(Reference(url, Kind.ASSET, start, start + len(url), _keep_last_comma))
        if url == candidate[1] and (descriptors := _DESCRIPTORS.match(value, position)):
            position = descriptors.end()
    return found


def _keep_last_comma(address: str) -> str:
    return address[:-1] + "%2C" if address.endswith(",") else address


def words(value: str, kind: Kind) -> list[Reference]:
    return [Reference(word[0], kind, *word.span()) for word in re.finditer(r"\S+", value)]


def refresh(value: str) -> list[Reference]:
    """Scan by HTML's "shared declarative refresh steps"."""
    match = _REFRESH.match(value)
    if not match or not match.lastindex or not match[match.lastindex]:
        return []
    start, end = match.span(match.lastindex)
    return [Reference(value[start:end], Kind.LINK, start, end, lambda url: url.replace("'", "%27"))]
