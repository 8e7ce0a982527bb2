"""Edits to the attributes of a start tag, in HTML and XML alike. The rest of the tag stays as written."""

import re

from sitecrawl.scan.parts import Edit

NAME = re.compile(r"<[^\s/>]++")
ATTRIBUTE = re.compile(r"""[\s/]*+([^\s/>][^\s/>=]*+)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+))?""", re.ASCII)
_UNSAFE = re.compile(r"""[&<>"'\r]|[^\x00-\x7f]""")
_NAMED = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}


def escape(value: str) -> str:
    """As ASCII, which every charset can hold."""
    return _UNSAFE.sub(lambda found: _NAMED.get(found[0]) or f"&#{ord(found[0])};", value)


class StartTag:
    """A subclass says where in `source` the tag opens."""

    __slots__ = ()
    source: str

    def offset(self) -> int | None:
        raise NotImplementedError

    def attributes(self) -> list[re.Match[str]]:
        offset, found = self.offset(), []
        match = None if offset is None else NAME.match(self.source, offset)
        while match and (match := ATTRIBUTE.match(self.source, match.end())):
            found.append(match)
        return found

    def _find(self, name: str) -> re.Match[str] | None:
        for attribute in self.attributes():
            if self.known_as(attribute[1]) == name:
                return attribute
        return None

    def known_as(self, written: str) -> str:
        return written.lower()

    def set(self, name: str, value: str) -> Edit | None:
        if not (attribute := self._find(name)):
            return None
        if attribute[2] is None:
            return Edit(attribute.end(), attribute.end(), f'="{escape(value)}"')
        quote = "'" if attribute[2].startswith("'") else '"'
        return Edit(attribute.start(2), attribute.end(), quote + escape(value) + quote)

    def drop(self, name: str) -> Edit | None:
        if not (attribute := self._find(name)):
            return None
        # Keep one space where the next attribute, or a "/", follows with none of its own.
        crowded = not re.match(r"[\s>]", self.source[attribute.end() : attribute.end() + 1])
        return Edit(attribute.start(), attribute.end(), " " if crowded else "")

    def add(self, name: str, value: str) -> Edit | None:
        first = self.attributes()[:1]
        return Edit(first[0].start(), first[0].start(), f' {name}="{escape(value)}"') if first else None
