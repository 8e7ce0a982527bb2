"""What a page says about itself, apart from its references."""

import turbohtml

_LONGEST_LABEL = 300
_UNSEEN = "head, script, style, template, noscript, noframes, iframe, title, [hidden]"


def collapse(text: str) -> str:
    return " ".join(text.split())


def title(tree: turbohtml.Document) -> str | None:
    element = tree.select_one("title:not(svg title)")
    return None if element is None else collapse(element.text)


def meta(tree: turbohtml.Document) -> dict[str, str]:
    """Name, or Open Graph property, to content. The first of a name wins."""
    found: dict[str, str] = {}
    for element in tree.select("meta[content]"):
        if name := element.attr("name") or element.attr("property"):
            found.setdefault(name.strip().lower(), element.attr("content") or "")
    return found


def anchors(tree: turbohtml.Document) -> frozenset[str]:
    ids = (element.attr("id") for element in tree.select("[id]"))
    names = (element.attr("name") for element in tree.select("a[name]"))
    return frozenset(anchor for anchor in (*ids, *names) if anchor)


def link_text(element: turbohtml.Element) -> str:
    """Its words, or failing those what a screen reader would say."""
    text = collapse(element.text[: 20 * _LONGEST_LABEL]) if element.tag == "a" else ""
    if not text:
        image = element.select_one("img[alt]") if element.tag == "a" else None
        alt = (element if image is None else image).attr("alt")
        text = collapse(element.attr("aria-label") or alt or element.attr("title") or "")
    return text[:_LONGEST_LABEL]


def visible_text(markup: str) -> str:
    """One line for each block."""
    tree = turbohtml.parse(markup, positions=False)
    lines = tree.remove(_UNSEEN).to_text(turbohtml.PlainText(bullet="")).splitlines()
    return "\n".join(filter(None, map(collapse, lines)))
