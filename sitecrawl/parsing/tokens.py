"""Blanking a site's tokens in what is exported: in hidden fields, links, scripts and JSON.

What a reader saw is never changed, and nor is a value that one of the copy's addresses has, as a link to that
would break.
"""

import codecs
import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from sitecrawl.parsing.secrets import blank, ids_in
from sitecrawl.quirks import session_names

_FIELD = re.compile(rb"<(?:input|meta)\s[^<>]*+>", re.IGNORECASE)
_ATTRIBUTE = re.compile(
    rb"\s(name|type|value|content)\s*=\s*"
    rb"""(?:"([^"]*)"|'([^']*)'|([^\s>]*))""",  # its value is the last group that matches
    re.IGNORECASE,
)
# What a reader does not see of a page: its scripts, its comments and its tags.
_UNSEEN = re.compile(
    rb"<script\b.*?(?:</script|\Z)|<!--.*?(?:-->|\Z)|<[a-z][^<>]*+>", re.IGNORECASE | re.DOTALL
)
# The attributes whose values a reader does see.
_SHOWN_ATTRIBUTE = re.compile(rb"""\s(?:alt|title|placeholder)\s*=\s*(?:"[^"]*"|'[^']*')""", re.IGNORECASE)
_SHOWN_FIELD = re.compile(rb"""<input(?![^<>]*type\s*=\s*["']?hidden)""", re.IGNORECASE)

_QUOTE = rb"""(?:\\?["']|&quot;|&#0?3[49];)"""
_VALUE = rb"(?P<value>(?>[\w.~+/=:%-]|\\/){8,}+)"
# The end of a name in code or in a data attribute, and the text that it is given.
_ASSIGNED = rb"[\w-]{0,20}+" + _QUOTE + rb"?\]?\s*[:=,]\s*" + _QUOTE + _VALUE
_CSRF_IN_CODE = re.compile(rb"(?:csrf|xsrf|authenticity)" + _ASSIGNED, re.IGNORECASE)
# A public site's "token" is mostly the key to a map or a search, which its pages need.
_TOKEN_IN_CODE = re.compile(rb"(?:csrf|xsrf|token|nonce|sesskey|form_?key)" + _ASSIGNED, re.IGNORECASE)
_QUERY = re.compile(rb"""["'=(](?P<address>[^\s"'<>?=(]*+)\?(?P<query>[^\s"'<>]*+)""")
_PARAMETER = re.compile(rb"(?P<name>[\w\[\]%-]+)=(?P<value>[^&;#\\]{8,})")
_HOST = re.compile(rb"(?:https?:)?\\?/\\?/(?P<host>[^/\\]+)", re.IGNORECASE)

# Characters at the start of a value in which a slash shows it to be an address.
_START_OF_AN_ADDRESS = 8
_WIDE_CODECS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Copy(NamedTuple):
    """What the blanking needs to know of the copy that is exported."""

    of_a_member: bool
    hosts: Container[str] = ()  # its own
    ids: Container[str] = ()  # the pieces of its addresses that look random


def without_tokens_in_page(markup: bytes, copy: Copy) -> bytes:
    if codec := _WIDE_CODECS.get(markup[:2]):
        as_utf_8 = markup.decode(codec, "replace").encode()
        blanked = without_tokens_in_page(as_utf_8, copy)
        return markup if blanked == as_utf_8 else blanked.decode().encode(codec)

    tokens = {*_in_code(markup, copy), *_in_links(markup, copy)}
    fields = []
    for found in _FIELD.finditer(markup):
        if field := _hidden_value(found[0]):
            name, start, end = field
            fields.append((name, found.start() + start, found.start() + end))

    edited = bytearray(markup)
    for name, start, end in fields:
        value = markup[start:end]
        is_a_token = session_names.TOKEN_IN_A_FORM.search(name)
        if is_a_token and _may_be_secret(value, copy):
            tokens.add(value)
        # On a member's page, a random value may be a token under any name, unless the page shows it.
        is_private = copy.of_a_member and _may_be_secret(value, copy) and _is_hidden_input(markup, start)
        if is_a_token or (is_private and value not in _UNSEEN.sub(b"", markup)):
            edited[start:end] = blank(end - start)

    if not tokens:
        return bytes(edited)
    return _UNSEEN.sub(lambda found: _blanked_where_unseen(found[0], tokens), bytes(edited))


def without_tokens_in_code(code: bytes, copy: Copy) -> bytes:
    """Blank the tokens in a script or a JSON file."""
    return _blanked(code, {*_in_code(code, copy), *_in_links(code, copy)})


def _hidden_value(tag: bytes) -> tuple[str, int, int] | None:
    """Return the name of a hidden <input> or a <meta>, and where its value lies in it."""
    spans = {found[1].lower(): found.span(found.lastindex or 0) for found in _ATTRIBUTE.finditer(tag)}
    values = {name: tag[start:end].decode("latin-1") for name, (start, end) in spans.items()}
    holder = b"value" if values.get(b"type", "").lower() == "hidden" else b"content"
    return (values.get(b"name", ""), *spans[holder]) if values.get(holder) else None


def _is_hidden_input(markup: bytes, position: int) -> bool:
    tag_start = markup.rindex(b"<", 0, position)
    return markup[tag_start : tag_start + len("<input")].lower() == b"<input"


def _may_be_secret(value: bytes, copy: Copy) -> bool:
    pieces = ids_in(value.decode("latin-1"))
    is_an_address = b"/" in value[:_START_OF_AN_ADDRESS] and not value.endswith(b"=")
    return bool(pieces) and not is_an_address and not any(piece in copy.ids for piece in pieces)


def _in_code(code: bytes, copy: Copy) -> Iterator[bytes]:
    for found in (_TOKEN_IN_CODE if copy.of_a_member else _CSRF_IN_CODE).finditer(code):
        value = found["value"]
        # A token has digits, unlike a name such as "csrfMiddlewareToken". WordPress's are ten hex digits.
        has_digits = re.search(rb"\d", value)
        is_short_token = re.fullmatch(rb"[0-9a-f]{10,11}", value) and not value.isdigit()
        if has_digits and (_may_be_secret(value, copy) or is_short_token):
            yield value


def _in_links(markup: bytes, copy: Copy) -> Iterator[bytes]:
    """Yield the tokens in a member's links to the site itself."""
    if not copy.of_a_member:
        return
    for link in _QUERY.finditer(markup):
        absolute = _HOST.match(link["address"])
        if absolute and absolute["host"].decode("latin-1").lower() not in copy.hosts:
            continue
        for parameter in _PARAMETER.finditer(link["query"].replace(b"&amp;", b"&")):
            value = parameter["value"]
            is_named = session_names.TOKEN_IN_A_LINK.search(parameter["name"].decode())
            if is_named and value.decode("latin-1") not in copy.ids:
                yield value


def _blanked_where_unseen(piece: bytes, tokens: set[bytes]) -> bytes:
    """Blank the tokens in a script, a comment or a tag, but not in what a tag shows."""
    if not any(token in piece for token in tokens) or _SHOWN_FIELD.match(piece):
        return piece

    blanked = bytearray(_blanked(piece, tokens))
    if not piece.lower().startswith((b"<script", b"<!--")):
        for shown in _SHOWN_ATTRIBUTE.finditer(piece):
            blanked[shown.start() : shown.end()] = shown[0]
    return bytes(blanked)


def _blanked(data: bytes, tokens: set[bytes]) -> bytes:
    for token in sorted(tokens, key=len, reverse=True):
        data = data.replace(token, blank(len(token)))
    return data
