"""What takes a tree to know about a page: its text and its anchors. A plain save needs neither."""

from html import unescape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import turbohtml

_UNSEEN = "head, script, style, template, noscript, noframes, iframe, title, [hidden]"


def _tree(markup: str) -> "turbohtml.Document":
    import turbohtml  # slow to import

    return turbohtml.parse(markup, positions=False)


def collapse(text: str) -> str:
    return " ".join(text.split())


def anchors(markup: str) -> frozenset[str]:
    tree = _tree(markup)
    ids = (element.attr("id") for element in tree.select("[id]"))
    names = (element.attr("name") for element in tree.select("a[name]"))
    return frozenset(anchor for anchor in (*ids, *names) if anchor)


def visible_text(markup: str) -> str:
    """One line for each block."""
    from turbohtml import PlainText

    lines = _tree(markup).remove(_UNSEEN).to_text(PlainText(bullet="")).splitlines()
    return "\n".join(filter(None, map(collapse, lines)))


def words(markup: str) -> str:
    """The text of a link's content, or failing that its image's."""
    if "<" not in markup:
        return collapse(unescape(markup))
    image = _tree(markup).select_one("img[alt]") if "alt" in markup.lower() else None
    return collapse(visible_text(markup) or (image is not None and image.attr("alt")) or "")
