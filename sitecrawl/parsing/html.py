"""References in HTML, by the standard's tokenizer (13.2.5). No tree is built, so nesting costs nothing.

One regular expression passes over text and over tags that plainly hold no reference, and picks out the
commonest link, a plain <a href>. Whatever it does not know is read in full as a `Tag`.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from html import unescape

from sitecrawl.model import limits
from sitecrawl.model.kinds import LINK
from sitecrawl.parsing import elements, file_names, page_text, tags
from sitecrawl.parsing.references import OFF, Edit, Fixes, Part, Reference, span
from sitecrawl.parsing.tags import SPACE
from sitecrawl.quirks import bundlers

# Their content is text, up to their end tag.
_RAW = {"script", "style", "title", "textarea", "xmp", "iframe", "noembed", "noframes", "plaintext"}
_FOREIGN = {"svg", "math"}
_NO_TAG = re.compile(r"<!--(?:-?>|.*?(?:--!?>|\Z))|<(?:[!?]|/(?![A-Za-z]))[^>]*>?|<(?![A-Za-z/])", re.DOTALL)
_IN_SCRIPT = re.compile(r"<!(?=--)|-->|</?script(?=[ \t\r\n\f/>])", re.IGNORECASE)


class TooManyReferences(ValueError):
    """A page is past the limit on what one document may refer to."""


@cache
def _next_tag(own_anchors: bool, controls: bool) -> re.Pattern[str]:
    """Return a pattern that matches up to the "<" of the next tag worth reading, or a plain link after it."""
    attributes = "|".join(
        [*elements.ATTRIBUTES, *elements.CODE_ATTRIBUTES, "srcdoc", "crossorigin", "onload"]
    )
    names_a_file = rf"data-[a-z0-9:-]*+=(?:\"[^\"<]*?|'[^'<]*?)\.(?:{file_names.EXTENSIONS})\b"
    value = rf""""[^"<]*+"|'[^'<]*+'|[\w-]++(?={SPACE}|>)"""
    marking = "|".join(bundlers.MARKING_ATTRIBUTES)
    plain = rf"""(?!(?:{attributes})[^a-z0-9:-]|{names_a_file}|{marking})[a-z0-9:-]++=(?:{value})"""
    # With no escape, entity or at-rule, and no bracket but a colour's, a style holds no URL.
    styles = "|".join(rf"{q}(?>[^{q}(\\&@<]++|(?<=rgb)\(|(?<=rgba)\()*+{q}" for q in "\"'")
    style = rf"(?:{'|'.join(elements.STYLE_ATTRIBUTES)})=(?:{styles})"
    dull = rf"""(?: class="[^"<]*+"| title="[^"<]*+"|{SPACE}++(?!href)(?:{plain}|{style}))*"""
    commonest = (
        r'/span>|span class="[^"<]*+">|/(?!svg|math)[a-z0-9]++>'
        r'|(?:p|li|ul|td|tr|dt|dd|em|div|code)(?:>| class="[^"<]*+">)'
    )
    read = _RAW | _FOREIGN | (elements.CONTROLS if controls else {"form", "select"})
    skipped = [rf"(?!(?:{'|'.join(read)})[^a-z])[a-z][a-z0-9]*+{dull} ?/?>"]
    if not own_anchors:
        skipped.insert(0, rf'a{dull} href="#[^"<]*+"{dull}>')
    elsewhere = "" if own_anchors else '(?!"#)'
    href = r"""(?P<href>(?<=")[^"<{]*+(?=")|(?<=')[^'<{]*+(?='))"""
    link = rf"""a{dull} href={elsewhere}["']{href}["']{dull}{SPACE}*+>"""
    passed = rf"""{commonest}|(?!a (?:class="[^"<]*+" )?href="[^#])(?:{"|".join(skipped)})"""
    return re.compile(rf"(?>[^<]*+<(?:{passed}))*+[^<]*+(?P<tag><)(?:{link})?")


def scan(text: str, context: elements.Context) -> list[Part]:
    next_tag, labeler = _next_tag(context.own_anchors, context.controls).match, partial(tags.label, text)
    parts: list[Part] = []
    position, foreign = 0, 0
    while found := next_tag(text, position):
        position = found.start(1)
        if (href := found[2]) is not None:
            start, end = found.span(2)
            written = tags.decode(href) if "&" in href else href
            parts.append(Reference(written, LINK, start, end, tags.escape, labeler, position))
            position = found.end()
        elif foreign and text.startswith("<![CDATA[", position):
            position = text.find("]]>", position) % (len(text) + 1)
        elif other := _NO_TAG.match(text, position):
            position = other.end()
        elif text[position + 1] == "/":
            closing = tags.Tag(text, position)
            position, foreign = closing.end, max(0, foreign - (closing.tag in _FOREIGN))
        else:
            element = _Element(text, position, foreign > 0)
            # A link to "#part" stays as it is and leads nowhere new, unless a <base> points it elsewhere.
            if element.tag == "base" and not context.own_anchors and not context.nesting:
                context.own_anchors = True
                return scan(text, context)
            position = element.after
            foreign += element.tag in _FOREIGN and not element.self_closing
            if element.tag == "title" and not foreign and not context.nesting and context.title is None:
                context.title = page_text.collapse(unescape(text[element.end : element.after]))
            parts += elements.scan(element, context)
        if len(parts) > limits.REFERENCES:
            raise TooManyReferences(f"it has over {limits.REFERENCES:,} links")
    return [*parts, Fixes(partial(_edit_plain_links, text, parts, context))]


def _edit_plain_links(text: str, parts: list[Part], context: elements.Context) -> Iterator[Edit | None]:
    for part in parts if context.editor else ():
        if isinstance(part, Reference) and part.address == OFF:
            yield from context.edit(tags.Tag(text, part.tag_start), [part])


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
