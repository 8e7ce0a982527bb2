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
    "address", "article", "aside", "blockquote", "br", "caption", "center", "dd", "details", "div", "dl",
    "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6",
    "header", "hr", "legend", "li", "main", "nav", "ol", "option", "p", "pre", "section", "summary",
    "table", "tr", "ul",
}  # fmt: skip
_TAG = re.compile(
    r"<!--.*?-->"  # a comment, a script or a style, which is passed over
    r"|<(script|style)\b.*?</\1\s*>"
    r"|<(?P<closes>/?)(?P<name>[a-z][^\s/>]*)"
    r"""(?>[^>"']|"[^"]*+"|'[^']*+')*+>""",  # attributes, whose values may hold a ">"
    re.DOTALL | re.IGNORECASE,
)
# In highlighted code, most tags are these. They change the text only where they end a hidden element.
_INLINE = ("span", "code", "em", "strong")
# Inside these, a tag is text.
_SHOWS_TAGS = {"textarea", "xmp", "plaintext"}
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
        name = tag.attr("name")
        if name and tag.tag == "a":
            found.add(name)
    return frozenset(found)


def picture_texts(markup: str) -> list[str]:
    """Return what a page's pictures are said to show, each text once."""
    found = (collapse(tag.attr("alt") or "") for tag in _start_tags(markup) if tag.tag == "img")
    return list(dict.fromkeys(filter(None, found)))


def visible_text(markup: str, around_links: str = "") -> str:
    """Return the text that a reader sees, with one line for each block."""
    # It is faster to take the plain inline tags out first, and that seldom has to be undone.
    text = _text(_PLAIN_INLINE_TAG.sub("", markup), around_links, is_thinned=True)
    if text is None:
        text = _text(markup, around_links, is_thinned=False)
    return text or ""


def _text(markup: str, around_links: str, is_thinned: bool) -> str | None:
    """Return the visible text of the markup.

    `is_thinned` says that the plain inline tags were taken out. Return None if they turn out to matter.
    The loop runs for every token of a page, so it keeps its state in local variables and calls no helper.
    """
    import turbohtml  # slow to import

    start_tag_type = turbohtml.TokenType.START_TAG
    text_type = turbohtml.TokenType.TEXT
    gaps = _GAPS | {"a": around_links}

    pieces: list[str] = []
    stack = [""]  # the open elements
    open_count = defaultdict[str, int](int)  # how many there are of each
    unseen_from = 0  # the height of the stack at the outermost element that is out of sight
    for token in turbohtml.tokenize(markup):
        token_type = token.type
        if token_type is text_type:
            data = None if unseen_from else token.data
            if data:
                pieces.append(data if open_count["pre"] else data.replace("\n", " "))
            continue

        tag = token.tag
        if not tag:
            continue
        if tag in gaps:
            pieces.append(gaps[tag])

        # Close the element that this tag ends, with all that are open inside it.
        is_start = token_type is start_tag_type
        ends_its_sibling = is_start and tag == stack[-1] and tag in _ENDS_ITS_SIBLING
        closes = ends_its_sibling or (not is_start and open_count[tag] > 0)
        while closes:
            closed = stack.pop()
            open_count[closed] -= 1
            closes = closed != tag
        if unseen_from > len(stack):
            unseen_from = 0

        # Open the element that it starts.
        if not is_start or tag in _VOID or token.self_closing:
            continue
        hides = not unseen_from and (tag in _UNSEEN or token.attr("hidden") is not None)
        if is_thinned:
            if tag in _SHOWS_TAGS or (hides and tag in _INLINE):
                return None
            if tag in _INLINE:  # its end tag is gone
                continue
        open_count[tag] += 1
        stack.append(tag)
        if hides:
            unseen_from = len(stack)

    lines = map(collapse, "".join(pieces).split("\n"))
    return "\n".join(filter(None, lines))


def end_of_element(markup: str, start: int) -> int:
    """Return where the element ends whose start tag is at `start`, even if it is left open."""
    opened: list[str] = []
    for tag in _TAG.finditer(markup, start):
        name = (tag["name"] or "").lower()
        if tag["closes"]:
            if name not in opened:
                return tag.start()  # its parent ends
            while opened.pop() != name:  # what is left open inside it ends with it
                pass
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

    if text := visible_text(markup):
        return collapse(text)

    for tag in _start_tags(markup):
        alt = tag.attr("alt")
        if alt and tag.tag == "img":
            return collapse(alt)
    return ""
