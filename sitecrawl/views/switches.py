"""Edits to an exported page: what needed the old host is switched off, and the page is dated."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from html import escape
from typing import NamedTuple

from sitecrawl.model.captures import Capture
from sitecrawl.parsing.elements import CONTROLS
from sitecrawl.parsing.references import OFF, Edit, Reference
from sitecrawl.parsing.tags import Tag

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
_HEAD = re.compile(r"<head(?=[\s>])[^<>]*+>", re.IGNORECASE)
_ROOT = re.compile(r"<html(?=[\s>])[^<>]*+>", re.IGNORECASE)
_DOCTYPE = re.compile(r"<!doctype(?=[\s>])[^<>]*+>", re.IGNORECASE)
_WHOLE_PAGE = re.compile(r"<(?:!doctype|html|head|body|title)[\s>]", re.IGNORECASE)
_BODY_END = re.compile(r".*(?=</body\s*>)", re.IGNORECASE | re.DOTALL)
# Out of the flow, the line changes no layout, and still stands after all else.
_DATE_LINE = (
    '<small id="archived-on" style="position:absolute;right:0;align-self:end;margin:0;padding:1px 6px;'
    'font:11px/1.4 sans-serif;color:#444;background:#f4f4f4">Archived on {day}{search}</small>'
)


def has_search_box(markup: str) -> bool:
    return bool(_SEARCH_BOX.search(markup))


class Stamp(NamedTuple):
    """When a page was captured. That goes into its head and, if it `is_shown`, into a line at its end."""

    captured: datetime
    is_shown: bool
    search_page: str | None = None  # to link to from that line

    @classmethod
    def of(cls, page: Capture, is_shown: bool, search_page: str | None = None) -> "Stamp":
        return cls(datetime.fromtimestamp(page.fetched, UTC), is_shown, search_page)

    @property
    def meta(self) -> str:
        return f'<meta name="archived-date" content="{self.captured:%Y-%m-%dT%H:%M:%SZ}"/>'

    @property
    def line(self) -> str:
        search = (
            f' &#183; <a style="color:inherit" href="{escape(self.search_page)}">Search</a>'
            if self.search_page
            else ""
        )
        return _DATE_LINE.format(day=f"{self.captured:%Y-%m-%d}", search=search)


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
        stamp: Stamp | None = None,
    ) -> None:
        self._counts = counts
        self._head = head
        self._search_page = search_page
        self._canonical = canonical
        self._stamp = stamp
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
        head = self._head + _STYLE if self._needs_style else self._head

        # A script may fetch a piece of a page, to put it inside another.
        if self._stamp and _WHOLE_PAGE.search(markup):
            head += self._stamp.meta
            if self._stamp.is_shown:
                before_end = _BODY_END.match(markup)
                end = before_end.end() if before_end else len(markup)
                yield end, end, self._stamp.line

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
        is_a_search = bool(_SEARCH_BOX.search(form.source, form.end, search_end))
        if is_a_search:
            self._counts["searches"] += 1

        if is_a_search and self._search_page:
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
