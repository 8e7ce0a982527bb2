"""Small syntaxes that list URLs: srcset, ping, meta refresh, HLS playlists, manifests and import maps."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl

from sitecrawl.model.kinds import Kind
from sitecrawl.parsing import scripts
from sitecrawl.parsing.references import Part, Reference, escape_json, fixed, well_formed

_CANDIDATE = re.compile(r"[ \t\r\n\f,]*+([^ \t\r\n\f]+)")
_DESCRIPTORS = re.compile(r"(?>[^,(]++|\([^)]*+\)?)*+")
_REFRESH = re.compile(
    r"\s*[\d.]+(?:\s*[;,]|\s)\s*"  # the delay
    r"(?>url\s*=\s*)?+"
    r"""(?:"([^"]*)|'([^']*)|(.*\S))""",  # the address, in quotes or not
    re.IGNORECASE | re.DOTALL,
)


def srcset(value: str) -> list[Reference]:
    """Scan by HTML's "parse a srcset attribute". A URL ends at white space, so it may hold commas."""
    found = []
    position = 0
    while candidate := _CANDIDATE.match(value, position):
        url = candidate[1].rstrip(",")
        start = candidate.start(1)
        found.append(Reference(url, Kind.ASSET, start, start + len(url), _keep_last_comma))

        position = candidate.end()
        descriptors = None if candidate[1].endswith(",") else _DESCRIPTORS.match(value, position)
        if descriptors:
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


_URI = re.compile(
    r"^[ \t]*([^#\s][^\r\n]*?)[ \t\r]*$"  # a line that is no tag or comment
    r'|^#EXT[^\r\n]*?[:,]URI="([^"\r\n]+)"',  # or a tag's attribute
    re.MULTILINE,
)
_DEFINITION = re.compile(r"^#EXT-X-DEFINE:(.*)", re.MULTILINE)
_VARIABLE = re.compile(r"\{\$([\w-]+)\}")


def playlist_variables(text: str, url: str, imported: Mapping[str, str]) -> dict[str, str]:
    """Return what a playlist defines: by value, from its own query, or from the playlist that leads to it."""
    query = dict(parse_qsl(url.partition("?")[2]))
    variables = {}
    for definition in _DEFINITION.findall(text):
        attributes = dict(re.findall(r'([A-Z]+)="([^"]*)"', definition))
        if "NAME" in attributes:
            variables[attributes["NAME"]] = attributes.get("VALUE", "")
        for attribute, source in (("QUERYPARAM", query), ("IMPORT", imported)):
            name = attributes.get(attribute, "")
            if name in source:
                variables[name] = source[name]
    return variables


def playlist(text: str, variables: Mapping[str, str]) -> list[Reference]:
    if "#EXT-X-" not in text:  # a plain M3U list names whole tracks or radio streams
        return []

    found = []
    for uri in _URI.finditer(text):
        start, end = uri.span(uri.lastindex or 0)
        filled = _VARIABLE.sub(lambda used: variables.get(used[1], used[0]), text[start:end])
        if not _VARIABLE.search(filled):
            found.append(Reference(filled, Kind.ASSET, start, end))
    return found


def lacks_variables(text: str, variables: Mapping[str, str]) -> bool:
    return any(name not in variables for name in _VARIABLE.findall(text))


# In JSON: a string, with the colon that makes it a key, or a brace.
_TOKEN = re.compile(r'("(?>[^"\\]++|\\.)*+")(\s*:)?|[{}]')
_MANIFEST_KEYS = {"src": Kind.ASSET, "start_url": Kind.ADDRESS, "url": Kind.ADDRESS, "scope": Kind.FOLDER}


class _String(NamedTuple):
    path: tuple[str, ...]  # the keys that lead to it, its own included if it is one
    is_key: bool
    value: str
    start: int
    end: int


def _strings(text: str) -> Iterator[_String]:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return  # a browser would ignore it too

    path: list[str] = []
    for token in _TOKEN.finditer(text):
        if token[0] == "{":
            path.append("")
        elif token[0] == "}":
            path.pop()
        elif path:
            value = well_formed(json.loads(token[1]))
            is_key = bool(token[2])
            if is_key:
                path[-1] = value
            yield _String(tuple(path), is_key, value, token.start(1) + 1, token.end(1) - 1)


def manifest(text: str) -> list[Reference]:
    found = []
    for string in _strings(text):
        kind = _MANIFEST_KEYS.get(string.path[-1])
        if kind and not string.is_key:
            found.append(Reference(string.value, kind, string.start, string.end, escape_json))
    return found


def import_map(text: str, prefixes: dict[str, Reference]) -> list[Part]:
    """Scan an import map, and note in `prefixes` which folder each bare prefix, such as "lib/", means."""
    parts: list[Part] = []
    for path, is_key, value, start, end in _strings(text):
        if path == ("integrity",) and is_key:
            # The hashes are of the files as served. Browsers ignore a key that they don't know.
            parts.append(fixed((start, start, "live-")))
        elif path[0] in ("imports", "scopes") and not scripts.is_bare(value):
            kind = Kind.FOLDER if value.endswith("/") else Kind.MODULE
            reference = Reference(value, kind, start, end, scripts.quote)
            parts.append(reference)
            if kind is Kind.FOLDER and not is_key:
                prefixes[path[-1]] = reference
    return parts
