"""Strings in scripts, JSON and data attributes that look like the address of a file.

Only an extension tells. Whether there is such a file, and where a relative name starts from, is for
crawling/guesses.py to find out.
"""

import re
from collections.abc import Iterator

from sitecrawl.model import urls
from sitecrawl.model.kinds import Kind
from sitecrawl.parsing.references import Reference, escape_json

_SHOWN = "png|jpe?g|gif|webp|avif|svg|ico|mp4|webm|mp3|ogg|m4a|wav|m3u8|pdf"  # what a page shows as it is
EXTENSIONS = (
    f"m?js|css|json|geojson|wasm|woff2?|[ot]tf|vtt|txt|md|xml|csv|glb|gltf|{_SHOWN}|PNG|JPE?G|GIF|PDF"
)
# The most names that are taken from one document.
MOST = 20_000
# Characters before an extension that are searched for the start of the name.
_LONGEST_NAME = 400
# Characters before the name of a page that are searched for a word that uses it.
_LOOKED_BACK = 40

# A name is found by its end, which is rare in a text, and then read backwards.
_END = re.compile(
    rf"\.(?:{EXTENSIONS}|html?)"
    r"""(?:\?[^\s"'`\\<>#]{0,200}+)?"""  # a query
    r"""(?=\\*+["'`]|[)#]| [\d.]+[wx]\b)"""  # then a quote, a bracket, a fragment or a size in a srcset
)
# This is matched against the text before an extension, reversed.
_START = re.compile(
    r"""([^\s"'`()<>{}\\$*|^,;=\[\]]++)"""  # the name
    r"""(?:["'`}]|\(lru| ?,[wx]\d)"""  # it follows a quote, ${...}, url( or a size in a srcset
)
_USES = re.compile(r"(?:href|url|src|link|location|assign|replace|load|fetch|get|open|include)\W+$", re.I)
_ESCAPED_SLASH = re.compile(r"\\+(?:/|u002[fF])")
_NOT_A_FILE = re.compile(
    r"[.@:#_-](?![./]|\w+/)"  # the tail of a name that is put together
    r"|@"  # a scoped package
    r"|[A-Z][A-Za-z]*\.js$"  # a product, such as Node.js
    r"|.*/\.\w+$"  # an extension without a name
    r"|.*node_modules/"
    r"|(?!https?:)\w+:"  # another scheme
)
# A value that is nothing but the address of something to show.
_WHOLE = re.compile(rf"""\s*[^\s"'{{}}<>\[\],]*[^\s/]\.(?:{_SHOWN})(?:[?#]\S*)?\s*""", re.IGNORECASE)
_JSON_STRING = re.compile(r'"((?>[^"\\]++|\\.)*+)"')
_FILE = re.compile(rf"\.(?:{EXTENSIONS}|pagefind|pf_\w+)(?:\?|$)")
_MARKDOWN_LINK = re.compile(
    r"(?:\]\(\s*<?"  # [text](
    r"|^ *\[[^\]\n]+\]: *"  # [name]:
    r"""|\s(?:src|href)=["'])"""  # or an attribute of HTML
    r"""([^\s"'<>()#?]+)""",
    re.MULTILINE,
)


def find(text: str) -> list[str]:
    """Return each name once, in order. A page counts if it is one of several, as in a menu, or is used."""
    if "\\" in text:
        text = _ESCAPED_SLASH.sub("/", text)

    names: dict[str, None] = {}
    uses_a_page = False
    for end in _END.finditer(text):
        if len(names) >= MOST:
            break
        before = text[max(0, end.start() - _LONGEST_NAME) : end.start()]
        start = _START.match(before[::-1])
        if not start:
            continue

        stem = start[1][::-1]
        name = stem + end[0]
        if _NOT_A_FILE.match(name):
            continue
        names[name] = None
        if names_a_page(name) and _USES.search(before.removesuffix(stem)[-_LOOKED_BACK:]):
            uses_a_page = True

    pages = [name for name in names if names_a_page(name)]
    if len(pages) == 1 and not uses_a_page:
        del names[pages[0]]
    return list(names)


def pictures(value: str) -> list[Reference]:
    """Find the pictures, films and documents in a data attribute or in JSON, which can be relinked."""
    if _WHOLE.fullmatch(value):
        return [Reference(value, Kind.GUESS, 0, len(value))]
    if value.lstrip()[:1] not in ("{", "[") or not _END.search(value):
        return []

    found = []
    for string in _JSON_STRING.finditer(value):
        text = _ESCAPED_SLASH.sub("/", string[1])
        if text.startswith(("/", "http")) and "\\" not in text and _WHOLE.fullmatch(text):
            found.append(Reference(text, Kind.GUESS, *string.span(1), escape_json))
    return found


def names_a_page(name: str) -> bool:
    return name.partition("?")[0].endswith((".html", ".htm"))


def in_markdown(text: str) -> Iterator[str]:
    """Yield the files that Markdown links to. A viewer adds .md to a name that has no extension."""
    for name in dict.fromkeys(_MARKDOWN_LINK.findall(text)[:MOST]):
        is_whole = "." in name.rpartition("/")[2] or ":" in name
        if is_whole:
            yield name
        elif name.endswith("/"):
            yield f"{name}README.md"
        else:
            yield f"{name}.md"


def looks_like_a_file(url: str) -> bool:
    return bool(_FILE.search(urls.target(url)))
