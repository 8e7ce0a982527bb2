"""References in HTML, by the standard's tokenizer (13.2.5). No tree is built, so nesting costs nothing.

One regular expression steps over text and over tags that plainly hold no reference, and picks out the
commonest link, a plain <a href>. Whatever it does not know is read in full as a `Tag`.
"""

import re
from collections.abc import Sequence
from functools import cache, partial
from html import unescape

from sitecrawl import limits
from sitecrawl.parsing import elements, file_names, page_text, tags
from sitecrawl.parsing.kinds import Kind
from sitecrawl.parsing.references import Part, Reference, span
from sitecrawl.parsing.tags import SPACE

# Their content is text, up to their end tag.
_RAW = {"script", "style", "title", "textarea", "xmp", "iframe", "noembed", "noframes", "plaintext"}
_FOREIGN = {"svg", "math"}
_NOTED = {"form"}
_NO_TAG = re.compile(r"<!--(?:-?>|.*?(?:--!?>|\Z))|<(?:[!?]|/(?![A-Za-z]))[^>]*>?|<(?![A-Za-z/])", re.DOTALL)
_IN_SCRIPT = re.compile(r"<!(?=--)|-->|</?script(?=[ \t\r\n\f/>])", re.IGNORECASE)
_BASE = re.compile(r"<[bB][aA][sS][eE][ \t\r\n\f/]")


class TooManyReferences(ValueError):
    """A page is past the limit on what one document may refer to."""


@cache
def _stepper(own_anchors: bool) -> re.Pattern[str]:
    """Return a pattern that matches up to the next tag worth reading, or through a plain lower-case link."""
    attributes = "|".join(
        [*elements.ATTRIBUTES, *elements.CODE_ATTRIBUTES, "srcdoc", "crossorigin", "onload"]
    )
    names_a_file = rf"data-[a-z0-9:-]*+=(?:\"[^\"]*?|'[^']*?)\.(?:{file_names.EXTENSIONS})\b"
    plain = rf"""(?!(?:{attributes})[^a-z0-9:-]|{names_a_file})[a-z0-9:-]++=(?:"[^"]*+"|'[^']*+')"""
    # With no bracket, escape, entity or at-rule, a style holds no URL.
    style = rf"""(?:{"|".join(elements.STYLE_ATTRIBUTES)})=(?:"[^"(\\&@]*+"|'[^'(\\&@]*+')"""
    dull = rf"""(?: class="[^"]*+"|{SPACE}++(?:{plain}|{style}))*"""
    skipped = [
        r'span class="[^"]*+">',  # this and the third are short cuts for the commonest tags
        r"/(?!svg|math)[a-z0-9]++>",
        r'(?:p|li|ul|td|tr|dt|dd|em|div|code)(?:>| class="[^"]*+">)',
        rf"(?!(?:{'|'.join(_RAW | _FOREIGN | _NOTED)})[^a-z])[a-z][a-z0-9]*+{dull} ?/?>",
        *([] if own_anchors else [rf'a{dull} href="#[^"]*+"{dull}>']),
    ]
    href = r"""(?P<href>(?<=")[^"<{]*+(?=")|(?<=')[^'<{]*+(?='))"""
    link = rf"""(?P<tag><a{dull} href=["']{href}["']{dull}>)"""
    # Bounded, since the engine keeps a mark for every round.
    return re.compile(rf"[^<]*+(?:<(?:{'|'.join(skipped)})[^<]*+){{0,200}}{link}?")


def scan(text: str, context: elements.Context) -> list[Part]:
    # A link to "#part" stays as it is and leads nowhere new, unless a <base> points it at another page.
    context.own_anchors = context.own_anchors or bool(_BASE.search(text))
    step, labeler = _stepper(context.own_anchors).match, partial(tags.label, text)
    parts: list[Part] = []
    position, foreign = 0, 0
    while (found := step(text, position)) and position < len(text):
        if len(parts) > limits.REFERENCES:
            raise TooManyReferences(f"it has over {limits.REFERENCES:,} links")
        moved, position = found.end() > position, found.end()
        if found.lastgroup:
            start, end = found.span("href")
            written = tags.decode(href) if "&" in (href := found["href"]) else href
            parts.append(Reference(written, Kind.LINK, start, end, tags.escape, labeler, found.start("tag")))
        elif moved:
            continue
        elif foreign and text.startswith("<![CDATA[", position):
            position = text.find("]]>", position) % (len(text) + 1)
        elif other := _NO_TAG.match(text, position):
            position = other.end()
        elif text[position + 1] == "/":
            closing = tags.Tag(text, position)
            position, foreign = closing.end, max(0, foreign - (closing.tag in _FOREIGN))
        else:
            element = _Element(text, position, foreign > 0)
            position = element.after
            foreign += element.tag in _FOREIGN and not element.self_closing
            if element.tag == "title" and not foreign and not context.nesting and context.title is None:
                context.title = page_text.collapse(unescape(text[element.end : element.after]))
            parts += elements.scan(element, context)
    return parts


class _Element(tags.Tag):
    def __init__(self, source: str, start: int, foreign: bool) -> None:
        super().__init__(source, start)
        raw = self.tag in _RAW and not (foreign and self.self_closing)
        self.after = self._raw_end() if raw else self.end

    def _raw_end(self) -> int:
        if self.tag != "script":
            closing = re.compile(rf"</{self.tag}[ \t\r\n\f/>]", re.IGNORECASE).search(self.source, self.end)
            return closing.start() if closing and self.tag != "plaintext" else len(self.source)
        # Inside "<!--", a "<script" hides the next "</script".
        commented = hidden = False
        for mark in _IN_SCRIPT.finditer(self.source, self.end):
            if mark[0] in ("<!", "-->"):
                commented = mark[0] == "<!"
                hidden &= commented
            elif mark[0][1] != "/":
                hidden = commented
            elif hidden:
                hidden = False
            else:
                return mark.start()
        return len(self.source)

    def content(self, scan: tags.Scanner) -> Sequence[Part]:
        text = self.source[self.end : self.after]
        return [span(text, self.end, self.after, scan(text))] if text else ()
