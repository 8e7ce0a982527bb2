"""References in SVG and XHTML files. Entities are never expanded, and every edit stays well-formed."""

import re
from collections.abc import Callable, Sequence
from html import unescape

from sitecrawl.kinds import Kind
from sitecrawl.scan import elements, facts, tags
from sitecrawl.scan.parts import Edit, Label, Part, Reference, Region, span

_TOKEN = re.compile(
    r"<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)|<(?P<sheet>\?xml-stylesheet\s)?"
    r"""(?P<tag>[\w:.-]++)?(?:[^<>"']++|"[^"<]*+"|'[^'<]*+')*+>""",
    re.DOTALL,
)
_CONTENT = re.compile(r"<!\[CDATA\[(?P<raw>.*?)\]\]>|(?P<text>[^<]+)|<!--.*?-->", re.DOTALL)
_OWN_ENTITY = re.compile(r"&(?!amp;|lt;|gt;|quot;|apos;|#)\w+;")


def scan(text: str, context: elements.Context) -> list[Part]:
    parts: list[Part] = []
    for token in _TOKEN.finditer(text):
        if token["sheet"]:
            sheet = _Element(text, token, "")
            kind = Kind.STYLE if sheet.attr("type") in (None, "text/css") else Kind.ASSET
            if (href := sheet.attr("href")) and not href.startswith("#"):
                parts.append(Region(href, [Reference(href, kind, 0, len(href))], sheet.set_href))
        elif token["tag"]:
            parts += elements.scan(_Element(text, token, token["tag"].rpartition(":")[2].lower()), context)
    return parts


def as_html(text: str) -> str:
    """Near enough for reading a title, text and ids: an HTML parser takes <script/> for an open tag."""
    return re.sub(r"<(script|style|title|textarea|iframe|a)\b([^<>]*)/>", r"<\1\2></\1>", text)


class _Element(tags.StartTag):
    def __init__(self, source: str, token: re.Match[str], tag: str) -> None:
        self.source, self.tag, self._token = source, tag, token
        self._values = {
            self.known_as(found[1]): unescape(found[2][1:-1])
            for found in self.attributes()
            if found[2] and not _OWN_ENTITY.search(found[2])
        }

    def offset(self) -> int:
        return self._token.start()

    def known_as(self, written: str) -> str:
        return "xlink:href" if written.endswith(":href") else written  # any prefix may stand for XLink

    def attr(self, name: str) -> str | None:
        return self._values.get(name)

    def names(self) -> Sequence[str]:
        return list(self._values)

    def set_href(self, value: str) -> Edit | None:
        return self.set("href", value)

    def label(self) -> Label:
        start = self._token.end()
        following = self.source[start : start + 2000] if self.tag == "a" else ""
        words = re.sub(r"<[^>]*>?", "", following.partition(f"</{self._token['tag']}")[0])
        return Label(facts.collapse(unescape(words)), facts.collapse(self.attr("rel") or ""))

    def content(self, scan: Callable[[str], Sequence[Part]]) -> Sequence[Part]:
        parts: list[Part] = []
        position = self._token.end()
        while not self._token[0].endswith("/>") and (run := _CONTENT.match(self.source, position)):
            position = run.end()
            if run["raw"]:
                parts.append(span(run["raw"], *run.span("raw"), scan(run["raw"])))
            elif run["text"] and not _OWN_ENTITY.search(run["text"]):
                parts.append(_escaped(run, scan))
        return parts


def _escaped(run: re.Match[str], scan: Callable[[str], Sequence[Part]]) -> Region:
    text = unescape(run[0])
    return Region(text, scan(text), lambda changed: Edit(run.start(), run.end(), tags.escape(changed)))
