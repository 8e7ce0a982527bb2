"""Pages behind a list that drops down: a jump menu, or a form whose only field is such a list."""

import re
from collections.abc import Iterator
from functools import partial
from html import unescape
from typing import NamedTuple
from urllib.parse import urlencode

from sitecrawl.model.kinds import Kind
from sitecrawl.parsing import page_text
from sitecrawl.parsing.references import Label, Part, Reference, Region
from sitecrawl.parsing.tags import Tag

# What is no markup is matched too, so that it is passed over.
_CONTROL = re.compile(
    r"<!--.*?(?:-->|\Z)"
    r"|<script\b.*?(?:</script|\Z)"
    r"|(?P<tag></?(?:form|input|select|option|textarea)[\s/>])",
    re.IGNORECASE | re.DOTALL,
)
_TEXT = re.compile(r"[^<]*")
# The handler makes the chosen value the page's address, as it is.
_JUMPS = re.compile(
    r"(?:location(?:\.href)?\s*=|(?:open|assign|replace)\()"  # location = or open(
    r"\s*[\w.\[\]]*\bvalue\b(?!\s*\+)"  # this.value, with nothing added
)
# It puts the value after a fixed beginning.
_APPENDS = re.compile(
    r"""location(?:\.href)?\s*=\s*(["'])(?P<beginning>[^"']+)\1"""  # location = "/page?id="
    r"\s*\+\s*[\w.\[\]]*\bvalue\s*(?:;|$)"  # + this.value
)
_LEAVES = re.compile(r"location|\bopen\(")
_ADDRESS = re.compile(
    r"https?://\S+"
    r"|\.{0,2}/[^\s/]\S*"  # a path
    r"|[^\s:]+\.(?:s?html?|php|aspx?|pdf)(?:[?#]\S*)?",  # the name of a page
    re.IGNORECASE,
)
_NO_CHOICE = {"", "#", "0", "-1"}  # the value of a heading such as "Select a month"
_BUTTONS = {"submit", "button", "image", "reset"}


class Form(NamedTuple):
    """A form that is sent by GET, and has a list."""

    action: str
    hidden: list[tuple[str, str]]
    lists: dict[str, list[str]]  # the values of each, by its name
    other_fields: list[str]  # their types

    def choices(self) -> list[str]:
        """Return the query for each choice, if one list is all that a visitor fills in."""
        if len(self.lists) != 1 or self.other_fields:
            return []
        [(name, values)] = self.lists.items()
        return [urlencode([*self.hidden, (name, value)]) for value in values if value not in _NO_CHOICE]

    @property
    def is_a_filter(self) -> bool:
        """Whether its choices are too many to try. With a box for words and one list, it is a search."""
        is_a_search = len(self.lists) == 1 and bool({"text", "search"}.intersection(self.other_fields))
        return len(self.lists) + len(self.other_fields) > 1 and not is_a_search


def _controls(markup: str, start: int = 0) -> Iterator[tuple[str, Tag]]:
    """Yield each tag of a form or a field with its name, which for an end tag begins with "/"."""
    for found in _CONTROL.finditer(markup, start):
        if found["tag"]:
            tag = Tag(markup, found.start())
            is_end_tag = found["tag"].startswith("</")
            yield (f"/{tag.tag}" if is_end_tag else tag.tag), tag


def _words(option: Tag) -> str:
    text = _TEXT.match(option.source, option.end)
    return page_text.collapse(unescape(text[0])) if text else ""


def _options(select: Tag) -> Iterator[Tag]:
    for name, tag in _controls(select.source, select.end):
        if name == "option":
            yield tag
        elif name != "/option":
            return


def _value(option: Tag) -> str:
    value = option.attr("value")
    return _words(option) if value is None else value


def _label(markup: str, start: int) -> Label:
    return Label(_words(Tag(markup, start)), "")


def jump_menu(select: Tag) -> list[Part]:
    """Return a link for each option of a list that holds addresses."""
    markup = select.source
    jumps = _JUMPS.search(select.attr("onchange") or "")

    parts: list[Part] = []
    for option in _options(select):
        value = option.attr("value") or ""
        if value in _NO_CHOICE or "{" in value:
            continue
        if jumps or _ADDRESS.fullmatch(value):
            link = Reference(value, Kind.LINK, 0, len(value), str, partial(_label, markup), option.start)
            parts.append(Region(value, [link], partial(option.set, "value")))
    return parts


def scripted_choices(markup: str) -> list[str] | None:
    """Return the addresses that lists make by script. Return None if one list's cannot be told."""
    addresses = []
    for name, select in _controls(markup):
        handler = select.attr("onchange") or ""
        if name != "select" or not _LEAVES.search(handler) or jump_menu(select):
            continue

        appends = _APPENDS.search(handler)
        if not appends:
            return None
        values = (_value(option) for option in _options(select))
        addresses += [appends["beginning"] + value for value in values if value not in _NO_CHOICE]
    return addresses


def forms_with_lists(markup: str) -> list[Form]:
    forms = []
    form = None
    values: list[str] = []
    for name, tag in _controls(markup):
        if name == "form" and (tag.attr("method") or "get").strip().lower() == "get":
            form = Form(tag.attr("action") or "", [], {}, [])
            forms.append(form)
        elif name in ("form", "/form"):
            form = None
        elif name == "option":
            values.append(_value(tag))
        elif name == "select":
            values = []
            field = tag.attr("name")
            if form and field:
                form.lists[field] = values
        elif form and name in ("input", "textarea"):
            _add_field(form, tag)

    # A list of addresses is a jump menu, whose links are known without the form.
    return [form for form in forms if not all(map(_has_addresses, form.lists.values()))]


def _has_addresses(values: list[str]) -> bool:
    return any(_ADDRESS.fullmatch(value) for value in values)


def _add_field(form: Form, field: Tag) -> None:
    name = field.attr("name")
    field_type = (field.attr("type") or "text").lower()
    if not name or field_type in _BUTTONS:
        return
    if field_type == "hidden":
        form.hidden.append((name, field.attr("value") or ""))
    else:
        form.other_fields.append(field_type)
