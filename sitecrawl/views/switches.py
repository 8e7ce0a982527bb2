"""Edits to an exported page: switching off what needed the old host, and pointing search at ours."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from sitecrawl.parsing.elements import CONTROLS
from sitecrawl.parsing.references import OFF, Edit, Reference
from sitecrawl.parsing.tags import Tag
from sitecrawl.quirks import software

SEARCH_NAMES = ("q", "s", "search", "query", "keys", "keyword", "keywords", "searchword", "term")

# Characters after a form's start tag within which its search box is looked for.
_SEARCH_BOX_WITHIN = 5000
# Characters from the start of a page within which its charset is looked for.
_CHARSET_WITHIN = 2000
# Characters from the start of a page within which its <head>, <html> or doctype is looked for.
_TOP_WITHIN = 4000

_STYLE = (
    "<style>a[data-off]{color:inherit!important;opacity:.65;cursor:not-allowed!important;text-decoration:"
    "underline dotted!important}form[data-off]::before{content:attr(title);display:block;font:italic 12px "
    "sans-serif}</style>"
)
_SEARCH_BOX = re.compile(
    rf"""<input\s[^<>]*?\bname=["']?(?:{"|".join(SEARCH_NAMES)})["'\s>]""", re.IGNORECASE
)
_FORM_END = re.compile(r"</form|\Z", re.IGNORECASE)
_CHARSET = re.compile(r"<meta\s[^<>]*?charset[^<>]*+>", re.IGNORECASE)
_TITLE = re.compile(r"<title(?=[\s>])", re.IGNORECASE)
_HEAD = re.compile(r"<head(?=[\s>])[^<>]*+>", re.IGNORECASE)
_ROOT = re.compile(r"<html(?=[\s>])[^<>]*+>", re.IGNORECASE)
_DOCTYPE = re.compile(r"<!doctype(?=[\s>])[^<>]*+>", re.IGNORECASE)
_INDEXED = ' data-pagefind-body=""'
_CONTENT_IDS = "|".join(
    ["content", *(product.content_id for product in software.SOFTWARE if product.content_id)]
)
# The element that holds what is searched of a page, the best first.
_CONTENTS = [
    re.compile(start, re.IGNORECASE)
    for start in (
        r"<main(?=[\s>])",
        rf"""<\w+(?=\s[^<>]*?(?:role=["']?main|id=["']?(?:{_CONTENT_IDS}))["'\s>])""",
        r"<body(?=[\s>])",
    )
]


class PageSwitches:
    """The `TagEditor` of one exported page. It counts its links, forms and searches in `counts`.

    `Tag.drop` takes out only the attribute as it was written, so with `Tag.add` it replaces a value.
    """

    def __init__(
        self,
        counts: Counter[str],
        head: str = "",
        search_page: str | None = None,
        canonical: str | None = None,
    ) -> None:
        self._counts = counts
        self._head = head
        self._search_page = search_page
        self._canonical = canonical
        self._needs_style = False

        # The latest form: the markup that it stands in, where it ends there, and whether it is switched off.
        self._form_source = ""
        self._form_end = 0
        self._form_is_off = False

    def edit(self, element: Tag, own: Sequence[Reference]) -> Iterator[Edit | None]:
        name = element.tag
        is_off = bool(own) and own[0].address == OFF

        if name == "form":
            yield from self._edit_form(element, is_off)
        elif name in CONTROLS:
            if self._form_is_off and self._is_in_form(element) and element.attr("disabled") is None:
                yield element.add("disabled", "disabled")
        elif name in ("a", "area") and is_off:
            yield from self._switch_off(element, "links", "href", "This link is not in the archive.")
        elif name == "link":
            yield from self._edit_link_element(element, is_off)

    def finish(self, markup: str) -> Iterator[Edit | None]:
        if self._search_page:
            yield from _marks_for_pagefind(markup)

        head = self._head + _STYLE if self._needs_style else self._head
        if head:
            position = _start_of_head(markup)
            yield position, position, head

    def _is_in_form(self, element: Tag) -> bool:
        return element.source is self._form_source and element.start < self._form_end

    def _edit_link_element(self, link: Tag, is_off: bool) -> Iterator[Edit | None]:
        if self._canonical and "canonical" in (link.attr("rel") or "").lower().split():
            yield link.add("href", self._canonical)
            yield link.drop("href")
        elif is_off:
            yield link.start, link.end, ""

    def _edit_form(self, form: Tag, is_off: bool) -> Iterator[Edit | None]:
        if not self._is_in_form(form):
            end = _FORM_END.search(form.source, form.end)
            self._form_source = form.source
            self._form_end = end.start() if end else 0
            self._form_is_off = False

        posts_to_itself = (form.attr("method") or "").lower() == "post" and not form.attr("action")
        if not is_off and not posts_to_itself:
            return

        yield form.drop("method")
        yield form.drop("onsubmit")

        search_end = min(self._form_end, form.end + _SEARCH_BOX_WITHIN)
        has_search_box = bool(_SEARCH_BOX.search(form.source, form.end, search_end))
        if has_search_box:
            self._counts["searches"] += 1

        if has_search_box and self._search_page:
            yield form.add("action", self._search_page)
            yield form.add("accept-charset", "UTF-8")
            yield form.drop("action")
            yield form.drop("accept-charset")
        else:
            self._form_is_off = True
            yield from self._switch_off(form, "forms", "action", "Switched off in this archive.")
            yield form.add("onsubmit", "return false")

    def _switch_off(self, element: Tag, counted_as: str, attribute: str, why: str) -> Iterator[Edit | None]:
        """Take away the `attribute` that holds an element's address, and say why in its title."""
        self._counts[counted_as] += 1
        self._needs_style = True

        yield element.add("data-off", "")
        yield element.add("title", why)
        yield element.drop(attribute)
        yield element.drop("title")


def _marks_for_pagefind(markup: str) -> Iterator[Edit]:
    """Tell Pagefind which part of a page to index, and what its title is."""
    matches = (pattern.search(markup) for pattern in _CONTENTS)
    content = next(filter(None, matches), None)
    if content:
        yield content.end(), content.end(), _INDEXED

    # HTML lets a page leave out its <html> tag, but Pagefind passes over such a page.
    if not _ROOT.search(markup):
        doctype = _DOCTYPE.search(markup, 0, _TOP_WITHIN)
        position = doctype.end() if doctype else _after_byte_order_mark(markup)
        yield position, position, "<html>" if content else f"<html{_INDEXED}>"

    if title := _TITLE.search(markup):  # Pagefind would take the first heading, often the site's name
        yield title.end(), title.end(), ' data-pagefind-meta="title"'


def _start_of_head(markup: str) -> int:
    """Return where additions to the head go. A charset must be declared early, so that is after it."""
    if charset := _CHARSET.search(markup, 0, _CHARSET_WITHIN):
        return charset.end()

    for pattern in (_HEAD, _ROOT, _DOCTYPE):
        if top := pattern.search(markup, 0, _TOP_WITHIN):
            return top.end()
    return _after_byte_order_mark(markup)


def _after_byte_order_mark(markup: str) -> int:
    return 1 if markup.startswith("\ufeff") else 0
