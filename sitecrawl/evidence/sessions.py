"""Session ids and time stamps in addresses. Suspicion orders a comparison, and merges nothing.

A name, a cookie, the clock or a second visit makes a value suspect. Its link is then compared with the same
link with another value. What the comparisons have shown is tallied for each value and for each address.

A *fleeting* value is the present time, or is gone on a second visit to its page. Once its first links have
agreed, it is taken out of all. Any other value is *lasting*. It may be an id, and is taken out of one link
at a time.
"""

import re
from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from sitecrawl.evidence.fingerprint import Fingerprint, PartHash, part_of
from sitecrawl.model import url_values, urls
from sitecrawl.model.url_values import UrlValue
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.secrets import BLANK
from sitecrawl.quirks import session_names

# Comparisons that must agree before the rest are merged unasked. One can agree by chance.
ENOUGH_AGREEMENTS = 2
# Characters. A shorter value is a number or a word, whatever its name.
_SHORTEST_NAMED = 4
# Characters. A shorter value may be in a cookie by chance.
SHORTEST_IN_A_COOKIE = 12
# Seconds between a stamp and its answer's date. Within the first, it is the moment of making the page.
# Within the second, the page may have come from a cache.
_PRESENT = 5
_RECENT = 3600

_TOKEN = re.compile(
    r"(?=.*\d)(?=.*[A-Za-z])(?:.*[A-Za-z0-9]{16}.*|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
)
_STAMP = re.compile(r"(?P<prefix>[a-z]*)(?P<seconds>\d{10})(?P<fraction>\d{3,9}|\.\d+|)")
_RANDOM_FRACTION = re.compile(r"0\.\d{8,}")  # as a script's random numbers are
_MAY_HOLD_A_VALUE = re.compile(r"[?;]|[A-Za-z0-9]{12}[^/]*/|\d{10}")


class Suspicion(Enum):
    """Why a value may name nothing."""

    SECRET = auto()  # it is the visitor's own cookie, blanked, so it cannot even be requested
    PRESENT = auto()  # it is the time of the visit
    RECENT = auto()  # it is a time shortly before
    NAME_OR_COOKIE = auto()
    LOOK = auto()  # it looks random, which counts only if a second visit has another


@lru_cache(maxsize=4096)
def may_hold_a_value(url: str) -> bool:
    """Return quickly whether an address is worth taking apart."""
    return bool(_MAY_HOLD_A_VALUE.search(urls.target(url)))


def is_stamp(text: str) -> bool:
    return bool(_STAMP.fullmatch(text))


def another_time(text: str, now: float) -> str | None:
    """Return the present time in the form of a time stamp, or the second before if the stamp is just that."""
    stamp = _STAMP.fullmatch(text)
    if not stamp:
        return None

    seconds = int(now)
    if seconds == int(stamp["seconds"]):
        seconds -= 1
    return f"{stamp['prefix']}{seconds}{stamp['fraction']}"


def suspicion(
    value: UrlValue, now: float, cookies: Container[str], of_sessions: Container[str]
) -> Suspicion | None:
    """Return what speaks against a value. `of_sessions` has the places where a session was found before."""
    text = value.text
    if BLANK in text:
        return Suspicion.SECRET

    if stamp := _STAMP.fullmatch(text):
        age = abs(now - int(stamp["seconds"]))
        if age <= _PRESENT:
            return Suspicion.PRESENT
        if age <= _RECENT:
            return Suspicion.RECENT

    is_named = len(text) >= _SHORTEST_NAMED and session_names.SESSION_OR_CACHE_BUSTER.fullmatch(value.name)
    if is_named or text in cookies or text.startswith(session_names.SESSION_FOLDER):
        return Suspicion.NAME_OR_COOKIE
    if _RANDOM_FRACTION.fullmatch(text):
        return Suspicion.NAME_OR_COOKIE
    if _TOKEN.fullmatch(text):
        return Suspicion.NAME_OR_COOKIE if value.place in of_sessions else Suspicion.LOOK
    return None


def without_place(url: Url, place: str) -> Url:
    """Take out of an address whatever may be a session at one place."""
    values = (value for value in url_values.values_in(url) if value.place == place)
    is_a_parameter = not urls.is_web(place)
    return url_values.without(
        url, (value for value in values if is_a_parameter or _TOKEN.fullmatch(value.text))
    )


def commonest_value(place: str, addresses: Iterable[Url], but: Container[str]) -> UrlValue | None:
    """Return the value that most of some addresses have at a place, as it stands in the first of them."""
    values = [
        value
        for url in addresses
        if without_place(url, place) != url
        for value in url_values.values_in(url)
        if value.place == place and value.text not in but
    ]
    counts = Counter(value.text for value in values)
    return max(values, key=lambda value: counts[value.text], default=None)


def parts_for_comparing(page: Document, place: str, texts: Iterable[str]) -> set[PartHash]:
    """Return what a reader gets from a page, less the values that are being compared."""
    seen = Fingerprint(page, lambda url: without_place(url, place))
    # A link that has the page's own address inside it, as to a login form, has an escape.
    links = (url for url in seen.links if "%" not in url.partition("?")[2])
    echo = re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True))))
    lines = (text for text, _ in seen.exact_parts.values())
    return {part_of(echo.sub("", text)) for text in (*lines, *links) if text}


def differ_only_by_chance(first: set[PartHash], other: set[PartHash], first_again: set[PartHash]) -> bool:
    """Return whether two answers differ no more than two visits to the first do."""
    lasting = first & first_again
    return bool(lasting) and lasting <= other and len(other - first) <= 2 * len(first_again - first)


@dataclass(slots=True)
class _Tally:
    agreed: int = 0
    differed: int = 0

    def has_agreed(self, times: int) -> bool:
        return self.agreed >= times and not self.differed


class Comparisons:
    """What the comparisons of one run have shown. An address is a link without its suspect values."""

    def __init__(self) -> None:
        self._values: dict[str, _Tally] = {}
        self._addresses: dict[tuple[str, Url], _Tally] = {}

    def note(self, value: UrlValue, address: Url, agreed: bool) -> None:
        of_value = self._values.setdefault(value.key, _Tally())
        of_address = self._addresses.setdefault((value.place, address), _Tally())
        for tally in (of_value, of_address):
            if agreed:
                tally.agreed += 1
            else:
                tally.differed += 1

    def at_address(self, place: str, address: Url) -> bool | None:
        """Return whether any value gives the same page at an address, or None if that is still open."""
        tally = self._addresses.get((place, address), _Tally())
        if tally.differed:
            return False
        return True if tally.has_agreed(ENOUGH_AGREEMENTS) else None

    def for_lasting(self, value: UrlValue, address: Url, is_new_address: bool) -> bool | None:
        """Return whether a value that may be an id can be taken out of a link, or None to compare it."""
        at_address = self.at_address(value.place, address)
        tally = self._values.get(value.key, _Tally())
        is_an_id = tally.differed >= ENOUGH_AGREEMENTS and not tally.agreed
        if at_address is False or is_an_id:
            return False

        # Every value is compared at least once, as the first few at an address may all have been withdrawn.
        if at_address and tally.has_agreed(1):
            return True
        # A new address is requested with this very value, so no page is lost.
        if is_new_address and tally.has_agreed(ENOUGH_AGREEMENTS):
            return True
        return None
