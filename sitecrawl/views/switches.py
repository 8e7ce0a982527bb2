"""Edits to an exported page: switching off what needed the old host, and pointing search at ours."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from sitecrawl.parsing.elements import CONTROLS
from sitecrawl.parsing.references import OFF, Edit, Reference
from sitecrawl.parsing.tags import Tag
from sitecrawl.quirks import software

SEARCH_NAMES = ("q", "s", "search", "query", "keys", "keyword", "keywords", "searchword", "term")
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
_TOPS = [re.compile(rf"<{name}(?=[\s>])[^<>]*+>", re.I) for name in ("head", "html", "!doctype")]
_CONTENT_IDS = "|".join(["content", *(one.content_id for one in software.SOFTWARE if one.content_id)])
_CONTENTS = [
    re.compile(start, re.IGNORECASE)
    for start in (
        r"<main(?=[\s>])",
        rf"""<\w+(?=\s[^<>]*?(?:role=["']?main|id=["']?(?:{_CONTENT_IDS}))["'\s>])""",
        r"<body(?=[\s>])",
    )
]


class PageSwitches:
    """The `TagEditor` of one exported page. It counts its links, forms and searches in `counts`."""

    def __init__(
        self,
        counts: Counter[str],
        head: str = "",
        search_page: str | None = None,
        canonical: str | None = None,
    ) -> None:
        self._counts, self._head, self._search_page, self._canonical = counts, head, search_page, canonical
        self._form, self._form_end, self._form_is_off = "", 0, False
        self._needs_style = False

    def edit(self, element: Tag, own: Sequence[Reference]) -> Iterator[Edit | None]:
        name, is_off = element.tag, any(reference.address == OFF for reference in own[:1])
        in_form = element.source is self._form and element.start < self._form_end
        if name == "form":
            yield from self._edit_form(element, is_off, in_form)
        elif name in CONTROLS and in_form and self._form_is_off and element.attr("disabled") is None:
            yield element.add("disabled", "disabled")
        elif name in ("a", "area") and is_off:
            yield from self._switch_off(element, "links", "href", "This link is not in the archive.")
        elif (
            name == "link" and self._canonical and "canonical" in (element.attr("rel") or "").lower().split()
        ):
            yield element.add("href", self._canonical)
            yield element.drop("href")
        elif name == "link" and is_off:
            yield element.start, element.end, ""

    def _edit_form(self, form: Tag, is_off: bool, is_nested: bool) -> Iterator[Edit | None]:
        if not is_nested:
            end = _FORM_END.search(form.source, form.end)
            self._form, self._form_end, self._form_is_off = form.source, end.start() if end else 0, False
        posts_to_itself = (form.attr("method") or "").lower() == "post" and not form.attr("action")
        if not is_off and not posts_to_itself:
            return
        yield from map(form.drop, ("method", "onsubmit"))
        searches = _SEARCH_BOX.search(form.source, form.end, min(self._form_end, form.end + 5000))
        self._counts["searches"] += bool(searches)
        if searches and self._search_page:
            yield form.add("action", self._search_page)
            yield form.add("accept-charset", "UTF-8")
            yield from map(form.drop, ("action", "accept-charset"))
        else:
            self._form_is_off = True
            yield from self._switch_off(form, "forms", "action", "Switched off in this archive.")
            yield form.add("onsubmit", "return false")

    def _switch_off(self, element: Tag, counted: str, address: str, why: str) -> Iterator[Edit | None]:
        self._counts[counted] += 1
        self._needs_style = True
        yield element.add("data-off", "")
        yield element.add("title", why)
        yield from map(element.drop, (address, "title"))

    def finish(self, markup: str) -> Iterator[Edit | None]:
        if self._search_page and (content := next(filter(None, (p.search(markup) for p in _CONTENTS)), None)):
            yield content.end(), content.end(), ' data-pagefind-body=""'
            if title := _TITLE.search(markup):  # Pagefind would take the first heading, often the site's name
                yield title.end(), title.end(), ' data-pagefind-meta="title"'
        # A charset must be declared early, so additions go after that.
        tops = (_CHARSET.search(markup, 0, 2000), *(pattern.search(markup, 0, 4000) for pattern in _TOPS))
        at = top.end() if (top := next(filter(None, tops), None)) else int(markup.startswith("\ufeff"))
        if head := self._head + (_STYLE if self._needs_style else ""):
            yield at, at, head
