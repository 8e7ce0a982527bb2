"""Strings in scripts, JSON and data attributes that look like the address of a file.

Only an extension tells. Whether there is such a file, and where a relative name starts from, is for
crawling/guesses.py to find out.
"""

import json
import re
from collections.abc import Iterator

from sitecrawl.model import urls
from sitecrawl.model.kinds import Kind
from sitecrawl.parsing.references import Reference

_SHOWN = "png|jpe?g|gif|webp|avif|svg|ico|mp4|webm|mp3|ogg|m4a|wav|m3u8|pdf"  # what a page shows as it is
EXTENSIONS = (
    f"m?js|css|json|geojson|wasm|woff2?|[ot]tf|vtt|txt|md|xml|csv|glb|gltf|{_SHOWN}|PNG|JPE?G|GIF|PDF"
)
MOST = 20_000  # names from one document
_LONGEST = 400
_END = re.compile(
    rf"""\.(?:{EXTENSIONS}|html?)(?:\?[^\s"'`\\<>#]{{0,200}}+)?(?=\\*+["'`]|[)#]| [\d.]+[wx]\b)"""
)
# This is matched against the text before an extension, reversed. A name follows a quote, url( or ${...}.
_START = re.compile(r"""([^\s"'`()<>{}\\$*|^,;=\[\]]++)(?:["'`}]|\(lru| ?,[wx]\d)""")
_USES = re.compile(r"(?:href|url|src|link|location|assign|replace|load|fetch|get|open|include)\W+$", re.I)
_ESCAPED = re.compile(r"\\+(?:/|u002[fF])")
_NOT_A_FILE = re.compile(
    r"[.@:#_-](?![./]|\w+/)|@|[A-Z][A-Za-z]*\.js$|.*/\.\w+$|.*node_modules/|(?!https?:)\w+:"
)
_WHOLE = re.compile(rf"""\s*[^\s"'{{}}<>\[\],]*[^\s/]\.(?:{_SHOWN})(?:[?#]\S*)?\s*""", re.IGNORECASE)
_JSON_STRING = re.compile(r'"((?>[^"\\]++|\\.)*+)"')


def find(text: str) -> list[str]:
    """Return each name once, in order. A page counts if it is one of several, as in a menu, or is used."""
    text, found, uses_a_page = _ESCAPED.sub("/", text) if "\\" in text else text, dict[str, None](), False
    for end in _END.finditer(text):
        before = text[max(0, end.start() - _LONGEST) : end.start()]
        if (start := _START.match(before[::-1])) and len(found) < MOST:
            name = start[1][::-1] + end[0]
            if not _NOT_A_FILE.match(name):
                found[name] = None
                uses_a_page |= names_a_page(name) and bool(_USES.search(before[: -len(start[1])][-40:]))
    pages = list(filter(names_a_page, found))
    return [name for name in found if uses_a_page or [name] != pages]


def pictures(value: str) -> list[Reference]:
    """Find the pictures, films and documents in a data attribute or in JSON, which can be relinked."""
    if _WHOLE.fullmatch(value):
        return [Reference(value, Kind.GUESS, 0, len(value))]
    if value.lstrip()[:1] not in ("{", "[") or not _END.search(value):
        return []
    strings = ((_ESCAPED.sub("/", found[1]), found) for found in _JSON_STRING.finditer(value))
    return [
        Reference(text, Kind.GUESS, *found.span(1), lambda url: json.dumps(url)[1:-1])
        for text, found in strings
        if text.startswith(("/", "http")) and "\\" not in text and _WHOLE.fullmatch(text)
    ]


_FILE = re.compile(rf"\.(?:{EXTENSIONS}|pagefind|pf_\w+)(?:\?|$)")


def names_a_page(name: str) -> bool:
    return name.partition("?")[0].endswith((".html", ".htm"))


_MARKDOWN_LINK = re.compile(r"""(?:\]\(\s*<?|^ *\[[^\]\n]+\]: *|\s(?:src|href)=["'])([^\s"'<>()#?]+)""", re.M)


def in_markdown(text: str) -> Iterator[str]:
    """Yield the files that Markdown links to. A viewer adds .md to a name that has no extension."""
    for name in dict.fromkeys(_MARKDOWN_LINK.findall(text)[:MOST]):
        is_whole = "." in name.rpartition("/")[2] or ":" in name
        yield name if is_whole else f"{name}README.md" if name.endswith("/") else f"{name}.md"


def looks_like_a_file(url: str) -> bool:
    return bool(_FILE.search(urls.target(url)))
