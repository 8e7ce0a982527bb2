"""Edits to an exported page: switching off what needed the old host, and pointing search at ours."""

import re
from html import escape

from sitecrawl.parsing.tags import Tag

OFF = "#not-in-this-archive"  # the address that relinking gives to whatever is to be switched off
SEARCH_NAMES = ("q", "s", "search", "query", "keys", "keyword", "keywords", "searchword", "term")
_STYLE = (
    "<style>a[data-off]{color:inherit!important;opacity:.65;cursor:not-allowed!important;text-decoration:"
    "underline dotted!important}form[data-off]::before{content:attr(title);display:block;font:italic 12px "
    "sans-serif}</style>"
)
_PARTS = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style|textarea)\b.*?(?:</\1|\Z)"
    r"""|<(?P<name>a|area|link|meta|input|button|select|form|/form)(?=[\s>])(?>[^>"']|"[^"]*+"|'[^']*+')*+>""",
    re.IGNORECASE | re.DOTALL,
)
_SECRET = re.compile(r"nonce|token|csrf|xsrf|sectok|sess|^sid$|viewstate|form_key", re.IGNORECASE)
_SEARCH_BOX = re.compile(
    rf"""<input\s[^<>]*?\bname=["']?(?:{"|".join(SEARCH_NAMES)})["'\s>]""", re.IGNORECASE
)
_TOPS = [re.compile(rf"<{name}(?=[\s>])[^<>]*+>", re.I) for name in ("head", "html", "!doctype")]
_CONTENTS = [
    re.compile(start, re.IGNORECASE)
    for start in (
        r"<main(?=[\s>])",
        r"""<\w+(?=\s[^<>]*?(?:role=["']?main|id=["']?(?:dokuwiki__)?content)["'\s>])""",
        r"<body(?=[\s>])",
    )
]


class PageSwitches:
    """Edits one page's markup, which is given as Latin-1 whatever its charset."""

    def __init__(self, markup: str, search_page: str | None, canonical: str | None) -> None:
        self._markup, self._search_page, self._canonical = markup, search_page, canonical
        self._in_dead_form = False
        self.links_off = self.forms_off = self.searches = 0

    def apply(self, head: str) -> str:
        """Return the edited page, with `head` at its top."""
        markup = _PARTS.sub(self._edit, self._markup)
        head += _STYLE * bool(self.links_off or self.forms_off)
        if self._search_page:
            content = next(filter(None, (pattern.search(markup) for pattern in _CONTENTS)), None)
            if content:
                markup = f"{markup[: content.end()]} data-pagefind-body{markup[content.end() :]}"
        # A charset must be declared early, so additions go after that.
        charset = re.search(r"<meta\s[^<>]*?charset[^<>]*+>", markup[:2000], re.IGNORECASE)
        top = charset or next(filter(None, (pattern.search(markup, 0, 4000) for pattern in _TOPS)), None)
        at = top.end() if top else 3 * markup.startswith("\xef\xbb\xbf")
        return markup[:at] + head + markup[at:]

    def _edit(self, part: re.Match[str]) -> str:
        written, name = part[0], (part["name"] or "").lower()
        if self._in_dead_form and (
            name in ("input", "button", "select") or (part[1] or "").lower() == "textarea"
        ):
            written = _added(written, "disabled")
        if name == "/form":
            self._in_dead_form = False
        if name in ("", "/form") or (name in ("a", "area") and OFF not in written):
            return written
        tag = Tag(written, 0)
        if name == "form":
            return self._form(tag, written, part.end())
        if name in ("a", "area") and tag.attr("href") == OFF:
            self.links_off += 1
            return _added(
                _without(written, "href", "title"), 'data-off title="This link is not in the archive."'
            )
        if name == "link" and self._canonical and "canonical" in (tag.attr("rel") or "").lower().split():
            return f'<link rel="canonical" href="{escape(self._canonical)}"/>'
        if name == "link" and tag.attr("href") == OFF:
            return ""
        hidden = name == "meta" or (tag.attr("type") or "").lower() == "hidden"
        return (
            _without(written, "value", "content")
            if hidden and _SECRET.search(tag.attr("name") or "")
            else written
        )

    def _form(self, tag: Tag, written: str, end: int) -> str:
        posts, action = (tag.attr("method") or "").lower() == "post", tag.attr("action")
        if action != OFF and (action or not posts):
            return written
        inside = self._markup[end : end + 5000].partition("</form")[0]
        written = _without(written, "action", "method", "title", "onsubmit")
        if _SEARCH_BOX.search(inside):
            self.searches += 1
            if self._search_page:
                return _added(written, f'action="{escape(self._search_page)}"')
        self._in_dead_form, self.forms_off = True, self.forms_off + 1
        return _added(written, 'data-off onsubmit="return false" title="Switched off in this archive."')


def _added(tag: str, attributes: str) -> str:
    return re.sub(r"^<\w+", lambda name: f"{name[0]} {attributes}", tag)


def _without(tag: str, *names: str) -> str:
    def keep(attribute: re.Match[str]) -> str:
        return "" if attribute[1].lower() in names else attribute[0]

    return re.sub(r"""\s*(?<=[\s"'])([^\s"'<>/=]+)\s*=\s*(?:"[^"]*"|'[^']*'|[^\s>]*)""", keep, tag)
