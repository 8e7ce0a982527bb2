"""References in JSON: web app manifests and import maps."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from sitecrawl.model.kinds import Kind
from sitecrawl.parsing import scripts
from sitecrawl.parsing.references import Part, Reference, fixed, well_formed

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
            if token[2]:
                path[-1] = value
            yield _String(tuple(path), bool(token[2]), value, token.start(1) + 1, token.end(1) - 1)


def manifest(text: str) -> list[Reference]:
    return [
        Reference(string.value, kind, string.start, string.end, lambda url: json.dumps(url)[1:-1])
        for string in _strings(text)
        if not string.is_key and (kind := _MANIFEST_KEYS.get(string.path[-1]))
    ]


def import_map(text: str, prefixes: dict[str, Reference]) -> list[Part]:
    """Scan an import map, and note in `prefixes` which folder each bare prefix, such as "lib/", means."""
    parts: list[Part] = []
    for path, is_key, value, start, end in _strings(text):
        if path == ("integrity",) and is_key:
            # The hashes are of the files as served. Browsers ignore a key that they don't know.
            parts.append(fixed((start, start, "live-")))
        elif path[0] in ("imports", "scopes") and not scripts.is_bare(value):
            kind = Kind.FOLDER if value.endswith("/") else Kind.MODULE
            parts.append(reference := Reference(value, kind, start, end, scripts.quote))
            if kind is Kind.FOLDER and not is_key:
                prefixes[path[-1]] = reference
    return parts
