"""The values that identify a signed-in visitor, and blanking them wherever a site echoes them.

A blank is as long as its value, so that lengths and offsets stay true.
"""

import json
import re
from collections.abc import Iterator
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
_MOST_VALUES = 600
# Of those, the earliest are never forgotten: the user's own secrets are among them.
_FIRST_VALUES_KEPT = 300
# Characters of the shortest stored value that is taken for a key by its look alone.
_SHORTEST_UNNAMED_KEY = 20
_AN_ADDRESS_OR_WORDS = re.compile(r"^/|://|\s")
_NAMES_AN_ID = re.compile(r"(?i:^(?:_|uu?|gu)?id$|_id$|^sub$|name$|mail$|slug$|url$)|[a-z]Id$")
# How every JSON Web Token begins.
_JWT_START = "eyJ"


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
        self._values: dict[bytes, bytes] = {}  # each with its blank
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
            self._values[encoded] = blank(len(encoded))

        # Without its last zero, a value in UTF-16 is the same bytes in either byte order.
        wide = plain.encode("utf-16-le", "replace")[:-1]
        self._values[wide] = (BLANK * len(wide)).encode("utf-16-le")[: len(wide)]
        self.longest = max(map(len, self._values))

    def add_stored(self, name: str, value: str) -> None:
        """Add what may be a key in a value of a browser's local storage.

        An app keeps there also what was last read, and ids that its pages show and link to.
        """
        try:
            parsed = json.loads(value)
        except ValueError:
            parsed = value

        for key, text in _texts_in(parsed, name):
            is_named = session_names.SECRET_COOKIE_OR_HEADER.search(f"{name} {key}")
            is_long = len(text) >= _SHORTEST_UNNAMED_KEY and not _AN_ADDRESS_OR_WORDS.search(text)
            is_an_id = key != name and _NAMES_AN_ID.search(key) and not text.startswith(_JWT_START)
            if (is_named or is_long) and not is_an_id:
                self.add_cookie(key, text, is_private=True)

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

    def blanked_text(self, text: str) -> str:
        return self.blanked(text.encode(errors="replace")).decode(errors="replace") if self._values else text

    def blanked(self, data: bytes) -> bytes:
        present = [value for value in self._values if value in data]
        for value in sorted(present, key=len, reverse=True):
            data = data.replace(value, self._values[value])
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


def ids_in(address: str) -> list[str]:
    """Return the pieces of an address that look random."""
    return _RANDOM.findall(address)


def _texts_in(value: object, name: str) -> Iterator[tuple[str, str]]:
    """Yield each text in some JSON, with the key that it is under."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _texts_in(inner, key)
    elif isinstance(value, list):
        for inner in value:
            yield from _texts_in(inner, name)
