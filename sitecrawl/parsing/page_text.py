"""A page's text and its anchors.

Both come from tokens: building a tree takes quadratic time where tags are left open.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from html import unescape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from turbohtml import Token

LINK_EDGE = "\0"
_UNSEEN = {"script", "style", "template", "noscript", "noframes", "noembed", "iframe", "title"}
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_ENDS_ITS_SIBLING = {"p", "li", "dt", "dd", "tr", "td", "th", "option"}
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "br", "caption", "center", "dd", "details", "div", "dl"),
    *("dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6"),
    *("header", "hr", "legend", "li", "main", "nav", "ol", "option", "p", "pre", "section", "summary"),
    *("table", "tr", "ul"),
}
_TAG = re.compile(
    r"""<!--.*?-->|<(script|style)\b.*?</\1\s*>|<(?P<closes>/?)(?P<name>[a-z][^\s/>]*)(?>[^>"']|"[^"]*+"|'[^']*+')*+>""",
    re.DOTALL | re.IGNORECASE,
)
# In highlighted code, most tags are these. They change the text only where they end a hidden element.
_INLINE, _SHOWS_TAGS = ("span", "code", "em", "strong"), {"textarea", "xmp", "plaintext"}
_PLAIN_INLINE_TAG = re.compile(rf'<(?<![<&]<)/?(?:{"|".join(_INLINE)})(?: class="[^"<>]*+")?>')
_GAPS = dict.fromkeys(_BLOCKS, "\n") | {"td": " ", "th": " "}


def _start_tags(markup: str) -> Iterator["Token"]:
    import turbohtml  # slow to import

    start_tag = turbohtml.TokenType.START_TAG
    return (token for token in turbohtml.tokenize(markup) if token.type is start_tag)


def collapse(text: str) -> str:
    return " ".join(text.split())


def anchors(markup: str) -> frozenset[str]:
    found = set()
    for tag in _start_tags(markup):
        if anchor := tag.attr("id"):
            found.add(anchor)
        if (anchor := tag.attr("name")) and tag.tag == "a":
            found.add(anchor)
    return frozenset(found)


def visible_text(markup: str, around_links: str = "") -> str:
    """Return the text that a reader sees, with one line for each block."""
    text = _text(_PLAIN_INLINE_TAG.sub("", markup), around_links, is_thinned=True)
    return text if text is not None else _text(markup, around_links, is_thinned=False) or ""


def _text(markup: str, around_links: str, is_thinned: bool) -> str | None:
    """Return None for markup that `is_thinned` of tags which turn out to matter."""
    import turbohtml  # slow to import

    start_tag, text = turbohtml.TokenType.START_TAG, turbohtml.TokenType.TEXT
    gaps = _GAPS | {"a": around_links}
    pieces: list[str] = []
    stack, opened = [""], defaultdict[str, int](int)  # the open elements, and how many there are of each
    unseen = 0  # the height of the stack at the outermost element that is out of sight
    for token in turbohtml.tokenize(markup):
        if (sort := token.type) is text:
            if not unseen and (data := token.data):
                pieces.append(data if opened["pre"] else data.replace("\n", " "))
        elif tag := token.tag:
            if tag in gaps:
                pieces.append(gaps[tag])
            closes = (tag == stack[-1] and tag in _ENDS_ITS_SIBLING) if sort is start_tag else opened[tag]
            while closes:
                opened[closed := stack.pop()] -= 1
                closes = closed != tag
            if unseen > len(stack):
                unseen = 0
            if sort is not start_tag or tag in _VOID or token.self_closing:
                continue
            hides = not unseen and (tag in _UNSEEN or token.attr("hidden") is not None)
            if is_thinned and (tag in _SHOWS_TAGS or (hides and tag in _INLINE)):
                return None
            if not (is_thinned and tag in _INLINE):
                opened[tag] += 1
                stack.append(tag)
                unseen = len(stack) if hides else unseen
    return "\n".join(filter(None, map(collapse, "".join(pieces).split("\n"))))


def end_of_element(markup: str, start: int) -> int:
    """Return where the element ends whose start tag is at `start`, even if it is left open."""
    opened: list[str] = []
    for tag in _TAG.finditer(markup, start):
        name = (tag["name"] or "").lower()
        if tag["closes"] and name not in opened:
            return tag.start()  # its parent ends
        if tag["closes"]:
            del opened[len(opened) - 1 - opened[::-1].index(name) :]
        elif opened == [name] and name in _ENDS_ITS_SIBLING:
            return tag.start()
        elif name and name not in _VOID and not tag[0].endswith("/>"):
            opened.append(name)
        if not opened:
            return tag.end()
    return len(markup)


def words(markup: str) -> str:
    """Return the text of a link's content, or failing that its image's."""
    if "<" not in markup:
        return collapse(unescape(markup))
    alts = (alt for tag in _start_tags(markup) if tag.tag == "img" and (alt := tag.attr("alt")))
    return collapse(visible_text(markup) or next(alts, ""))
