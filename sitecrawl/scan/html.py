"""References in HTML. turbohtml builds the tree that a browser would; edits go to the source text."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

import turbohtml

from sitecrawl.scan import elements, facts
from sitecrawl.scan.parts import Label, Part, span
from sitecrawl.scan.tags import StartTag

_SELECTOR = ",".join(
    [*(f"[{name}]".replace(":", r"\:") for name in elements.ATTRIBUTES), *elements.CONTAINERS, "video,audio"]
)


def parse(text: str) -> turbohtml.Document:
    # Scripting is off, so the content of <noscript> is markup. Shadow roots stay plain templates.
    return turbohtml.parse(text, source_locations=True, allow_declarative_shadow_roots=False)


def scan(text: str, context: elements.Context, tree: turbohtml.Document | None = None) -> list[Part]:
    lines, parts = _Lines(text), []
    for node in (parse(text) if tree is None else tree).select(_SELECTOR):
        parts += elements.scan(_Element(node, text, lines), context)
    return parts


class _Lines:
    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def starts(self) -> list[int]:
        return [0, 0, *(newline.end() for newline in re.finditer(r"\r\n?|\n", self._text))]


class _Element(StartTag):
    __slots__ = ("_lines", "_node", "attr", "source", "tag")

    def __init__(self, node: turbohtml.Element, source: str, lines: _Lines) -> None:
        self._node, self.source, self._lines = node, source, lines
        self.tag, self.attr = node.tag.lower(), node.attr

    def names(self) -> Sequence[str]:
        return list(self._node.attrs)

    def offset(self) -> int | None:
        line, column = self._node.source_line, self._node.source_col
        if line is not None and column is not None:
            return self._lines.starts[line] + column
        # The parser opened <body> before the tag came, and took only its attributes.
        late = re.search(rf"<{self.tag}\s", self.source, re.IGNORECASE)
        return late.start() if late else None

    def label(self) -> Label:
        return Label(facts.link_text(self._node), facts.collapse(self.attr("rel") or ""))

    def content(self, scan: Callable[[str], Sequence[Part]]) -> Sequence[Part]:
        if not self._node.text or not (location := self._node.source_location):
            return ()
        starts, opening, closing = self._lines.starts, location.start_tag, location.end_tag
        start = starts[opening.end_line] + opening.end_col
        end = starts[closing.start_line] + closing.start_col if closing else start + len(self._node.text)
        text = self.source[start:end]
        return [span(text, start, end, scan(text))]
