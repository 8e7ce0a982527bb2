"""The parts of a page, as its markup declares them: its own content, and its menus."""

from typing import TYPE_CHECKING

from sitecrawl.quirks import software

if TYPE_CHECKING:
    from turbohtml import Element, Node

_CONTENT_IDS = ["content", *(product.content_id for product in software.SOFTWARE if product.content_id)]
# What holds a page's own content, the surest first.
_MAIN = ("main, [role=main]", ", ".join(f"#{name}" for name in _CONTENT_IDS))

_DECLARED_MENUS = (
    "nav, [role=navigation], [role=banner], [role=contentinfo], [role=search], "
    ":is(header, footer, aside):not(:is(article, section, main, [role=main]) *)"
)
_NAMES_OF_MENUS = (
    *("nav", "navbar", "navigation", "menu", "mainmenu", "submenu", "sidebar", "header", "footer"),
    *("breadcrumb", "breadcrumbs", "pagination"),
)
_NAMED_MENUS = ":is(div, ul, ol, p, td, table):is({})".format(
    ", ".join(f".{name}, #{name}" for name in _NAMES_OF_MENUS)
)

# A table of contents that leads to other pages may be all that its page is for.
_OWN_CONTENTS = ":is(.toc, #toc):not(:has(a[href]:not([href^='#'])))"


def main_of(tree: "Node") -> "Element | None":
    """Return the one element that holds a page's own content, if it has one."""
    for selector in _MAIN:
        found = [element for element in tree.select(selector) if not _is_inside(element, selector)]
        if len(found) == 1:
            return found[0]
    return None


def menus_in(root: "Element") -> list["Element"]:
    """Return the outermost menus. One that is only named so may be a frame around the whole page."""
    menus = []
    taken: set[Node] = set()
    half = 0
    for element in root.select(f"{_DECLARED_MENUS}, {_NAMED_MENUS}, {_OWN_CONTENTS}"):
        if not taken.isdisjoint(element.ancestors):
            continue
        if not element.matches("nav, [role=navigation]"):
            half = half or len(root.text) // 2
            if len(element.text) > half:
                continue
        menus.append(element)
        taken.add(element)
    return menus


def _is_inside(element: "Element", selector: str) -> bool:
    parent = element.parent
    return parent is not None and parent.closest(selector) is not None
