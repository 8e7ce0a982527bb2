"""References in SVG and XHTML files, and the text of XML.

Entities are never expanded, and every edit stays well-formed.
"""

import re
from collections.abc import Sequence
from functools import partial
from html import escape, unescape

from sitecrawl.model.kinds import Kind
from sitecrawl.parsing import elements, page_text, tags
from sitecrawl.parsing.references import Part, Reference, Region, span

_COMMENT = r"<!--.*?(?:-->|\Z)"
# Comments and CDATA are matched only to be passed over.
_TOKEN = re.compile(rf"{_COMMENT}|<!\[CDATA\[.*?(?:\]\]>|\Z)|(?P<tag><(?:\w|\?xml-stylesheet\s))", re.DOTALL)
_CDATA = re.compile(r"<!\[CDATA\[(?P<raw>.*?)(?:\]\]>|\Z)", re.DOTALL)
# One run of an element's content.
_CONTENT = re.compile(rf"{_CDATA.pattern}|(?P<text>[^<]+)|{_COMMENT}", re.DOTALL)
_TAG = re.compile(r"<[^<>]*+>")
# An entity that the file defines. Text that has one is left as it is.
_OWN_ENTITY = re.compile(r"&(?!amp;|lt;|gt;|quot;|apos;|#)\w+;")


def scan(text: str, context: elements.Context) -> list[Part]:
    parts: list[Part] = []
    position = 0
    while token := _TOKEN.search(text, position):
        if not token["tag"]:
            position = token.end()
            continue

        element = _Element(text, token.start())
        position = element.end
        if element.tag == "?xml-stylesheet":
            parts += _stylesheet(element)
        else:
            parts += elements.scan(element, context)

        is_first_title = element.tag == "title" and context.title is None
        run = _CONTENT.match(text, position) if is_first_title else None
        if run:
            context.title = page_text.collapse(run["raw"] or unescape(run["text"] or ""))
    return parts


def _stylesheet(instruction: tags.Tag) -> list[Part]:
    href = instruction.attr("href")
    if not href or href.startswith("#"):
        return []

    kind = Kind.STYLE if instruction.attr("type") in (None, "text/css") else Kind.ASSET
    reference = Reference(href, kind, 0, len(href))
    return [Region(href, [reference], partial(instruction.set, "href"))]


def as_html(text: str) -> str:
    """Close self-closed tags such as <script/>, so that an HTML parser can read the text and the ids."""
    return re.sub(r"<(script|style|title|textarea|iframe|a)\b([^<>]*)/>", r"<\1\2></\1>", text)


def text_of(markup: str) -> str:
    """Return the text of any XML file, an element to a line. A feed's may be HTML in turn."""
    without_cdata = _CDATA.sub(lambda found: escape(found["raw"]), markup)
    texts = map(unescape, _TAG.split(without_cdata))
    return "\n".join(page_text.visible_text(text) if "<" in text or "&" in text else text for text in texts)


class _Element(tags.Tag):
    def __init__(self, source: str, start: int) -> None:
        super().__init__(source, start)
        self.tag = self.tag.rpartition(":")[2].lower()

    def known_as(self, written: str) -> str:
        return "xlink:href" if written.endswith(":href") else written  # any prefix may stand for XLink

    def names(self) -> Sequence[str]:
        return [name for name, found in self._attributes.items() if not _OWN_ENTITY.search(found[0])]

    def content(self, scan: tags.Scanner) -> Sequence[Part]:
        if self.self_closing:
            return []

        parts: list[Part] = []
        position = self.end
        while run := _CONTENT.match(self.source, position):
            position = run.end()
            if run["raw"]:
                parts.append(span(run["raw"], *run.span("raw"), scan(run["raw"])))
            elif run["text"] and not _OWN_ENTITY.search(run["text"]):
                parts.append(_escaped(run, scan))
        return parts


def _escaped(run: re.Match[str], scan: tags.Scanner) -> Region:
    text = unescape(run[0])
    return Region(text, scan(text), lambda changed: (run.start(), run.end(), tags.escape(changed)))
