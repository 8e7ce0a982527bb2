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
_NO_TAG = re.compile(
    r"<!--(?:-?>|.*?(?:--!?>|\Z))"  # a comment
    r"|<(?:[!?]|/(?![A-Za-z]))[^>]*>?"  # a doctype, or what a browser takes for a comment
    r"|<(?![A-Za-z/])",  # a "<" that is text
    re.DOTALL,
)
# The marks that decide where a script ends.
_IN_SCRIPT = re.compile(r"<!(?=--)|-->|</?script(?=[ \t\r\n\f/>])", re.IGNORECASE)


class TooManyReferences(ValueError):
    """A page is past the limit on what one document may refer to."""


def _dull_attributes() -> str:
    """Return a pattern for a run of attributes that plainly hold no reference."""
    known = "|".join([*elements.ATTRIBUTES, *elements.CODE_ATTRIBUTES, "srcdoc", "crossorigin", "onload"])
    names_a_file = rf"data-[a-z0-9:-]*+=(?:\"[^\"<]*?|'[^'<]*?)\.(?:{file_names.EXTENSIONS})\b"
    marks_a_tool = "|".join(bundlers.MARKING_ATTRIBUTES)
    worth_reading = rf"(?:{known})[^a-z0-9:-]|{names_a_file}|{marks_a_tool}"
    value = rf""""[^"<]*+"|'[^'<]*+'|[\w-]++(?={SPACE}|>)"""
    plain = rf"(?!{worth_reading})[a-z0-9:-]++=(?:{value})"

    # With no escape, entity or at-rule, and no bracket but a colour's, a style holds no URL.
    style_name = "|".join(elements.STYLE_ATTRIBUTES)
    style_value = "|".join(
        rf"{quote}(?>[^{quote}(\\&@<]++|(?<=rgb)\(|(?<=rgba)\()*+{quote}" for quote in "\"'"
    )
    style = rf"(?:{style_name})=(?:{style_value})"

    # The two commonest come first, for speed.
    return rf"""(?: class="[^"<]*+"| title="[^"<]*+"|{SPACE}++(?!href)(?:{plain}|{style}))*"""


@cache
def _next_tag(own_anchors: bool, controls: bool) -> re.Pattern[str]:
    """Return a pattern that matches up to the "<" of the next tag worth reading, or a plain link after it.

    Each piece below matches from just after a "<".
    """
    dull = _dull_attributes()

    # Most tags are one of these, so they are tried before the general pattern.
    commonest = (
        r'/span>|span class="[^"<]*+">'
        r"|/(?!svg|math)[a-z0-9]++>"  # an end tag
        r'|(?:p|li|ul|td|tr|dt|dd|em|div|code)(?:>| class="[^"<]*+">)'
    )

    always_read = "|".join(_RAW | _FOREIGN | (elements.CONTROLS if controls else {"form", "select"}))
    # A name with a hyphen does not match, so a custom element is always read in full.
    dull_tag = rf"(?!(?:{always_read})[^a-z])[a-z][a-z0-9]*+{dull} ?/?>"
    if not own_anchors:
        link_to_own_part = rf'a{dull} href="#[^"<]*+"{dull}>'
        dull_tag = f"{link_to_own_part}|{dull_tag}"
    # The commonest links cannot be dull, so this spares them the slower test.
    not_an_obvious_link = r'(?!a (?:class="[^"<]*+" )?href="[^#])'
    passed_over = rf"{commonest}|{not_an_obvious_link}(?:{dull_tag})"

    leads_elsewhere = "" if own_anchors else '(?!"#)'
    href = r"""(?P<href>(?<=")[^"<{]*+(?=")|(?<=')[^'<{]*+(?='))"""
    plain_link = rf"""a{dull} href={leads_elsewhere}["']{href}["']{dull}{SPACE}*+>"""

    return re.compile(rf"(?>[^<]*+<(?:{passed_over}))*+[^<]*+(?P<tag><)(?:{plain_link})?")


def scan(text: str, context: elements.Context) -> list[Part]:
    # The loop runs for every link of a site. So it looks up little, and takes its groups by number.
    next_tag = _next_tag(context.own_anchors, context.controls).match
    labeler = partial(tags.label, text)

    parts: list[Part] = []
    position = 0
    open_foreign = 0  # how many <svg> and <math> elements are open
    while found := next_tag(text, position):
        position = found.start(1)  # of the "<"
        href = found[2]  # None unless the tag is a plain link
        if href is not None:
            start, end = found.span(2)
            written = tags.decode(href) if "&" in href else href
            parts.append(Reference(written, LINK, start, end, tags.escape, labeler, position))
            position = found.end()
        elif open_foreign and text.startswith("<![CDATA[", position):
            position = text.find("]]>", position)
            if position < 0:
                break
        elif no_tag := _NO_TAG.match(text, position):
            position = no_tag.end()
        elif text[position + 1] == "/":
            closing = tags.Tag(text, position)
            position = closing.end
            if open_foreign and closing.tag in _FOREIGN:
                open_foreign -= 1
        else:
            element = _Element(text, position, open_foreign > 0)
            # A link to "#part" stays as it is and leads nowhere new, unless a <base> points it elsewhere.
            if element.tag == "base" and not context.own_anchors and not context.nesting:
                context.own_anchors = True
                return scan(text, context)

            position = element.after
            if element.tag in _FOREIGN and not element.self_closing:
                open_foreign += 1
            if element.tag == "title" and not open_foreign and not context.nesting and context.title is None:
                context.title = page_text.collapse(unescape(text[element.end : element.after]))
            parts += elements.scan(element, context)

        if len(parts) > limits.REFERENCES:
            raise TooManyReferences(f"it has over {limits.REFERENCES:,} links")

    return [*parts, Fixes(partial(_edit_plain_links, text, parts, context))]


def _edit_plain_links(text: str, parts: list[Part], context: elements.Context) -> Iterator[Edit | None]:
    """Give the editor each plain link that is to be switched off. The scan has read no `Tag` for those."""
    if not context.editor:
        return
    for part in parts:
        if isinstance(part, Reference) and part.address == OFF:
            yield from context.edit(tags.Tag(text, part.tag_start), [part])


class _Element(tags.Tag):
    """A start tag, and its content if that is raw text. Markup goes on at `after`."""

    def __init__(self, source: str, start: int, is_foreign: bool) -> None:
        super().__init__(source, start)
        is_raw = self.tag in _RAW and not (is_foreign and self.self_closing)
        self.after = self._raw_end() if is_raw else self.end

    def _raw_end(self) -> int:
        if self.tag == "script":
            return self._script_end()
        if self.tag == "plaintext":
            return len(self.source)

        closing = re.compile(rf"</{self.tag}[ \t\r\n\f/>]", re.IGNORECASE).search(self.source, self.end)
        return closing.start() if closing else len(self.source)

    def _script_end(self) -> int:
        # Inside "<!--", a "<script" hides the next "</script".
        in_comment = False
        next_end_is_hidden = False
        for mark in _IN_SCRIPT.finditer(self.source, self.end):
            if mark[0] == "<!":
                in_comment = True
            elif mark[0] == "-->":
                in_comment = False
                next_end_is_hidden = False
            elif not mark[0].startswith("</"):
                next_end_is_hidden = in_comment
            elif next_end_is_hidden:
                next_end_is_hidden = False
            else:
                return mark.start()
        return len(self.source)

    def content(self, scan: tags.Scanner) -> Sequence[Part]:
        text = self.source[self.end : self.after]
        return [span(text, self.end, self.after, scan(text))] if text else ()
