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
    r"[ \t\r\n\f/]*+([^ \t\r\n\f/>][^ \t\r\n\f/>=]*)"  # group 1 is the name
    rf"""(?:{SPACE}*={SPACE}*("[^"]*"?|'[^']*'?|[^ \t\r\n\f>]*))?"""  # group 2 is the value, with its quotes
)
_END = re.compile(r"[ \t\r\n\f/]*>")
_ENTITY = re.compile(r"&(#[0-9]{1,20};?|#[xX][0-9A-Fa-f]{1,20};?|[A-Za-z0-9]+[;=]?)")
_UNSAFE = re.compile(r"""[&<>"'\r]|[^\x00-\x7f]""")
_NAMED = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
_LINK_END = re.compile(r"</?(?:\w+:)?a[ \t\r\n\f>]", re.IGNORECASE)
_LONGEST_LINK = 8000  # characters of markup that are read for a link's text
_LONGEST_LABEL = 300  # characters of that text that are kept


def decode(value: str) -> str:
    """Decode an attribute. Unlike in text, the "&copy" in "?a=1&copy=2" is no entity here."""
    if "&" not in value:
        return value
    return _ENTITY.sub(_decode_entity, value)


def _decode_entity(entity: re.Match[str]) -> str:
    if entity[1].startswith("#"):
        return unescape(entity[0])
    return html5.get(entity[1], entity[0])


def escape(value: str) -> str:
    """Escape an attribute as ASCII, which every charset can hold."""
    return _UNSAFE.sub(_escape_character, value)


def _escape_character(character: re.Match[str]) -> str:
    return _NAMED.get(character[0]) or f"&#{ord(character[0])};"


class Tag:
    """A start tag, read from its place in a text."""

    def __init__(self, source: str, start: int) -> None:
        self.source = source
        self.start = start

        name = _NAME.match(source, start)
        assert name
        self.tag = self.known_as(name[1])
        self._name_end = name.end()

        position = self._name_end
        self._attributes: dict[str, re.Match[str]] = {}
        while attribute := _ATTRIBUTE.match(source, position):
            self._attributes.setdefault(self.known_as(attribute[1]), attribute)
            position = attribute.end()

        ending = _END.match(source, position)
        self.end = ending.end() if ending else len(source)
        self.self_closing = bool(ending and ending[0].endswith("/>"))
        if not ending:  # the text ends inside the tag, and a browser drops it
            self.tag = ""
            self._attributes = {}

    def known_as(self, written: str) -> str:
        """Return the name by which a tag or an attribute is looked up."""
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
        attribute = self._attributes.get(name)
        if not attribute:
            return None

        # Keep one space where the next attribute, or a "/", follows with none of its own.
        crowded = self.source[attribute.end()] not in " \t\r\n\f>"
        return attribute.start(), attribute.end(), " " if crowded else ""

    def add(self, name: str, value: str) -> Edit:
        return self._name_end, self._name_end, f' {name}="{escape(value)}"'


def label(source: str, start: int) -> Label:
    """Return the words of the tag at `start`, or failing those what a screen reader would say."""
    tag = Tag(source, start)
    words = ""
    if tag.tag.rpartition(":")[2] == "a":
        limit = tag.end + _LONGEST_LINK
        closing = _LINK_END.search(source, tag.end, limit)
        end = closing.start() if closing else limit
        words = page_text.words(source[tag.end : end])

    if not words:
        words = page_text.collapse(tag.attr("aria-label") or tag.attr("alt") or tag.attr("title") or "")
    return Label(words[:_LONGEST_LABEL], page_text.collapse(tag.attr("rel") or ""))
