"""A start tag in HTML or XML: its attributes, and edits to them that leave the rest as written."""

import re
from collections.abc import Callable, Sequence
from html import unescape
from html.entities import html5

from sitecrawl.parsing import page_text
from sitecrawl.parsing.references import Edit, Label, Part

Scanner = Callable[[str], Sequence[Part]]

SPACE = r"[ \t\r\n\f]"
_NAME = re.compile(r"</?([^ \t\r\n\f/>]+)")
# HTML, "before attribute name state" and those that follow it. A quote that is never closed takes the rest.
_ATTRIBUTE = re.compile(
    rf"""[ \t\r\n\f/]*+([^ \t\r\n\f/>][^ \t\r\n\f/>=]*)"""
    rf"""(?:{SPACE}*={SPACE}*("[^"]*"?|'[^']*'?|[^ \t\r\n\f>]*))?"""
)
_END = re.compile(r"[ \t\r\n\f/]*>")
_ENTITY = re.compile(r"&(#[0-9]{1,20};?|#[xX][0-9A-Fa-f]{1,20};?|[A-Za-z0-9]+[;=]?)")
_UNSAFE = re.compile(r"""[&<>"'\r]|[^\x00-\x7f]""")
_NAMED = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
_LINK_END = re.compile(r"</?(?:\w+:)?a[ \t\r\n\f>]", re.IGNORECASE)
_LONGEST_LINK = 8000  # characters of markup that are read for a link's text


def decode(value: str) -> str:
    """Decode an attribute. Unlike in text, the "&copy" in "?a=1&copy=2" is no entity here."""
    if "&" not in value:
        return value
    return _ENTITY.sub(lambda e: unescape(e[0]) if e[1][0] == "#" else html5.get(e[1], e[0]), value)


def escape(value: str) -> str:
    """Escape an attribute as ASCII, which every charset can hold."""
    return _UNSAFE.sub(_escape_one, value)


def _escape_one(character: re.Match[str]) -> str:
    return _NAMED.get(character[0]) or f"&#{ord(character[0])};"


class Tag:
    """A start tag, read from its place in a text."""

    def __init__(self, source: str, start: int) -> None:
        self.source, self.start = source, start
        match = _NAME.match(source, start)
        assert match
        self.tag, position = self.known_as(match[1]), match.end()
        self._name_end = position
        self._attributes: dict[str, re.Match[str]] = {}
        while attribute := _ATTRIBUTE.match(source, position):
            self._attributes.setdefault(self.known_as(attribute[1]), attribute)
            position = attribute.end()
        ending = _END.match(source, position)
        self.end = ending.end() if ending else len(source)
        self.self_closing = bool(ending and ending[0].endswith("/>"))
        if not ending:  # the text ends inside the tag, and a browser drops it
            self.tag, self._attributes = "", {}

    def known_as(self, written: str) -> str:
        return written.lower()

    def content(self, scan: Scanner) -> Sequence[Part]:
        """Return the parts of the text inside an element such as <style>."""
        return ()

    def names(self) -> Sequence[str]:
        return list(self._attributes)

    def attr(self, name: str) -> str | None:
        if name not in self._attributes:
            return None
        value = self._attributes[name][2] or ""
        return decode(value[1:-1] if value[:1] in ("'", '"') else value)

    def set(self, name: str, value: str) -> Edit:
        attribute = self._attributes[name]
        if attribute[2] is None:
            return attribute.end(), attribute.end(), f'="{escape(value)}"'
        quote = "'" if attribute[2].startswith("'") else '"'
        return attribute.start(2), attribute.end(), quote + escape(value) + quote

    def drop(self, name: str) -> Edit | None:
        if not (attribute := self._attributes.get(name)):
            return None
        # Keep one space where the next attribute, or a "/", follows with none of its own.
        crowded = self.source[attribute.end()] not in " \t\r\n\f>"
        return attribute.start(), attribute.end(), " " if crowded else ""

    def add(self, name: str, value: str) -> Edit:
        return self._name_end, self._name_end, f' {name}="{escape(value)}"'


def label(source: str, start: int) -> Label:
    """Return the words of the tag at `start`, or failing those what a screen reader would say."""
    tag, words = Tag(source, start), ""
    if tag.tag.rpartition(":")[2] == "a":
        closing = _LINK_END.search(source, tag.end, tag.end + _LONGEST_LINK)
        words = page_text.words(source[tag.end : closing.start() if closing else tag.end + _LONGEST_LINK])
    words = words or page_text.collapse(tag.attr("aria-label") or tag.attr("alt") or tag.attr("title") or "")
    return Label(words[:300], page_text.collapse(tag.attr("rel") or ""))
