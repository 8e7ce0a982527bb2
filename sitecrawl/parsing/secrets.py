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
    r"(?=[A-Za-z]*\d|[a-z]*[A-Z][a-z]*[A-Z])[A-Za-z0-9]{12,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
)
_SHORTEST, _SHORTEST_PIECE = 8, 16  # a shorter value may well be a word of the site's text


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
        spellings = {value, plain, quote(plain, safe=""), escape(plain), plain.replace("/", "\\/")}
        spellings.update(piece for piece in _RANDOM.findall(plain) if len(piece) >= _SHORTEST_PIECE)
        for spelling in spellings if len(plain) >= _SHORTEST and BLANK not in plain else ():
            self._values[spelling.encode("utf-8", "replace")] = None
            self.longest = max(self.longest, len(spelling.encode("utf-8", "replace")))

    def add_cookie(self, name: str, value: str, is_private: bool) -> None:
        """Add a cookie's value if it looks random. One not known as private may just name a page."""
        if is_private:
            self._cookie_names.add(name)
        if (
            name in self._cookie_names or session_names.SECRET_COOKIE_OR_HEADER.search(name)
        ) and _RANDOM.search(unquote(value)):
            self.add(value)
        while len(self._values) > 400:  # a site may set a new token with each page
            del self._values[list(self._values)[200]]

    def add_header(self, name: str, value: str) -> None:
        if name.lower() == "cookie":
            for cookie, _, text in (pair.strip().partition("=") for pair in value.split(";")):
                self.add_cookie(cookie, text, is_private=True)
        elif session_names.SECRET_COOKIE_OR_HEADER.search(name) or (
            _RANDOM.search(value) and " " not in value
        ):
            self.add(value.rpartition(" ")[2])  # after a scheme such as Bearer

    def blanked(self, data: bytes) -> bytes:
        for value in sorted((value for value in self._values if value in data), key=len, reverse=True):
            data = data.replace(value, blank(len(value)))
        return data


class StreamBlanker:
    """Blanks a body that comes in pieces. It holds back as much as could be the start of a secret."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets, self._held = secrets, b""
        self.has_blanked = False

    def feed(self, piece: bytes) -> bytes:
        if not self._secrets:
            return piece
        data = self._secrets.blanked(whole := self._held + piece)
        self.has_blanked |= data != whole
        end = max(0, len(data) - self._secrets.longest)
        self._held = data[end:]
        return data[:end]

    def rest(self) -> bytes:
        held, self._held = self._held, b""
        return held


_TAG = re.compile(rb"<(?:input|meta)\s[^<>]*+>", re.IGNORECASE)
_ATTRIBUTE = re.compile(rb"""\s(name|type|value|content)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]*))""", re.I)


def ids_in(address: str) -> list[str]:
    """Return the pieces of an address that look random."""
    return _RANDOM.findall(address)


def without_form_tokens(markup: bytes, of_a_member: bool, ids: Container[str] = ()) -> bytes:
    """Blank a page's hidden form tokens, and their copies in its scripts and links.

    On a page `of_a_member`, any hidden field with a random value counts, whatever its name, unless
    the value is among the `ids` in the site's addresses.
    """
    copied: set[bytes] = set()

    def edit(tag: re.Match[bytes]) -> bytes:
        fields = {found[1].lower(): found for found in _ATTRIBUTE.finditer(tag[0])}
        text = {name: found[found.lastindex or 0] for name, found in fields.items()}
        is_field = text.get(b"type", b"").lower() == b"hidden"
        held = fields.get(b"value" if is_field else b"content")
        if not held or not (value := held[held.lastindex or 0]):
            return tag[0]
        is_random = (
            is_field and of_a_member and _RANDOM.search(plain := value.decode("latin-1")) and plain not in ids
        )
        if not is_random and not session_names.TOKEN_IN_A_FORM.search(
            text.get(b"name", b"").decode("latin-1")
        ):
            return tag[0]
        if _RANDOM.search(value.decode("latin-1")) and b"/" not in value[:8]:
            copied.add(value)
        start, end = held.span(held.lastindex or 0)
        return tag[0][:start] + blank(len(value)) + tag[0][end:]

    markup = _TAG.sub(edit, markup)
    for value in copied:
        markup = markup.replace(value, blank(len(value)))
    return markup
