"""The values that identify a signed-in visitor, and blanking them wherever a site echoes them.

A blank is as long as its value, so that lengths and offsets stay true.
"""

import re
from collections.abc import Container
from html import escape
from urllib.parse import quote, unquote

from sitecrawl.quirks import session_names

BLANK = "REDACTED"
_RANDOM = re.compile(
    r"(?=[A-Za-z]*\d|[a-z]*[A-Z][a-z]*[A-Z])[A-Za-z0-9]{12,}"  # a long word with a digit or two capitals
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # a UUID
)
# Characters of the shortest secret. A shorter value may well be a word of the site's text.
_SHORTEST = 8
# Characters of the shortest piece of a secret that is blanked where it stands alone.
_SHORTEST_PIECE = 16
# Spellings of secrets that are held, since a site may set a new token with each page.
_MOST_VALUES = 400
# Of those, the earliest are never forgotten: the user's own secrets are among them.
_FIRST_VALUES_KEPT = 200
# Characters at the start of a value in which a slash shows it to be an address.
_START_OF_AN_ADDRESS = 8


def blank(length: int) -> bytes:
    return (BLANK.encode() * length)[:length]


def is_blanked_in(text: str, value: str) -> bool:
    """Return whether a text has a blank of just this value's length."""
    size = len(value.encode("utf-8", "replace"))
    longer = blank(size + 1).decode()
    return size >= _SHORTEST and longer[:size] in text and longer not in text


class Secrets:
    """The secrets of one run."""

    def __init__(self) -> None:
        self._values: dict[bytes, None] = {}
        self._cookie_names: set[str] = set()
        self.longest = 0

    def __bool__(self) -> bool:
        return bool(self._values)

    def add(self, value: str) -> None:
        """Add a password or a key, in each way that a page may spell it, and each long piece of it."""
        plain = unquote(value.strip('"'))
        if len(plain) < _SHORTEST or BLANK in plain:
            return

        spellings = {value, plain, quote(plain, safe=""), escape(plain), plain.replace("/", "\\/")}
        spellings.update(piece for piece in _RANDOM.findall(plain) if len(piece) >= _SHORTEST_PIECE)
        for spelling in spellings:
            encoded = spelling.encode("utf-8", "replace")
            self._values[encoded] = None
            self.longest = max(self.longest, len(encoded))

    def add_cookie(self, name: str, value: str, is_private: bool) -> None:
        """Add a cookie's value if it looks random. One not known as private may just name a page."""
        if is_private:
            self._cookie_names.add(name)
        is_secret = name in self._cookie_names or session_names.SECRET_COOKIE_OR_HEADER.search(name)
        if is_secret and _RANDOM.search(unquote(value)):
            self.add(value)

        while len(self._values) > _MOST_VALUES:
            del self._values[list(self._values)[_FIRST_VALUES_KEPT]]

    def add_header(self, name: str, value: str) -> None:
        if name.lower() == "cookie":
            for pair in value.split(";"):
                cookie_name, _, cookie_value = pair.strip().partition("=")
                self.add_cookie(cookie_name, cookie_value, is_private=True)
            return

        looks_like_a_key = _RANDOM.search(value) and " " not in value
        if looks_like_a_key or session_names.SECRET_COOKIE_OR_HEADER.search(name):
            self.add(value.rpartition(" ")[2])  # after a scheme such as Bearer

    def blanked(self, data: bytes) -> bytes:
        present = [value for value in self._values if value in data]
        for value in sorted(present, key=len, reverse=True):
            data = data.replace(value, blank(len(value)))
        return data


class StreamBlanker:
    """Blanks a body that comes in pieces. It holds back as much as could be the start of a secret."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._held = b""
        self.has_blanked = False

    def feed(self, piece: bytes) -> bytes:
        if not self._secrets:
            return piece

        whole = self._held + piece
        data = self._secrets.blanked(whole)
        self.has_blanked |= data != whole

        end = max(0, len(data) - self._secrets.longest)
        self._held = data[end:]
        return data[:end]

    def rest(self) -> bytes:
        held = self._held
        self._held = b""
        return held


_TAG = re.compile(rb"<(?:input|meta)\s[^<>]*+>", re.IGNORECASE)
_ATTRIBUTE = re.compile(
    rb"\s(name|type|value|content)\s*=\s*"
    rb"""(?:"([^"]*)"|'([^']*)'|([^\s>]*))""",  # its value is the last group that matches
    re.IGNORECASE,
)


def ids_in(address: str) -> list[str]:
    """Return the pieces of an address that look random."""
    return _RANDOM.findall(address)


def without_form_tokens(markup: bytes, of_a_member: bool, ids: Container[str] = ()) -> bytes:
    """Blank a page's hidden form tokens, and their copies in its scripts and links.

    On a page `of_a_member`, any hidden field with a random value counts, whatever its name, unless
    the value is among the `ids` in the site's addresses.
    """
    copied: set[bytes] = set()

    def blank_token(found: re.Match[bytes]) -> bytes:
        tag = found[0]
        span = _token_span(tag, of_a_member, ids)
        if not span:
            return tag

        start, end = span
        value = tag[start:end]
        if _RANDOM.search(value.decode("latin-1")) and b"/" not in value[:_START_OF_AN_ADDRESS]:
            copied.add(value)
        return tag[:start] + blank(len(value)) + tag[end:]

    markup = _TAG.sub(blank_token, markup)
    for value in copied:
        markup = markup.replace(value, blank(len(value)))
    return markup


def _token_span(tag: bytes, of_a_member: bool, ids: Container[str]) -> tuple[int, int] | None:
    """Return where an <input> or a <meta> holds a token, if it does."""
    spans = {found[1].lower(): found.span(found.lastindex or 0) for found in _ATTRIBUTE.finditer(tag)}
    values = {name: tag[start:end].decode("latin-1") for name, (start, end) in spans.items()}

    is_hidden_field = values.get(b"type", "").lower() == "hidden"
    holder = b"value" if is_hidden_field else b"content"
    value = values.get(holder)
    if not value:
        return None

    is_private = is_hidden_field and of_a_member and _RANDOM.search(value) and value not in ids
    if is_private or session_names.TOKEN_IN_A_FORM.search(values.get(b"name", "")):
        return spans[holder]
    return None
