"""Session ids and time stamps in addresses.

A value names nothing if a cookie holds it, or if the site changes it from one visit to the next. Its name or
its look only says that a second visit is worth a request.
"""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from sitecrawl.model import urls
from sitecrawl.model.aliases import AliasRule, Part
from sitecrawl.model.secrets import BLANK
from sitecrawl.model.urls import Url
from sitecrawl.parsing.file_names import looks_like_a_file

_USUAL_NAME = re.compile(
    r"\w*sess(?:ion)?_?id\w*|sid|oscsid|zenid|cfid|cftoken|dokuwiki|_|no_?cache|cache_?bust(?:er)?|cb|rand(?:om)?|rnd",
    re.IGNORECASE,
)
_TOKEN = re.compile(
    r"(?=.*\d)(?=.*[A-Za-z])(?:.*[A-Za-z0-9]{16}.*|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
)
STAMP = re.compile(r"([a-z]*)(\d{10})(?:\d{3,9}|\.\d+)?")
_MAY_HOLD_ONE = re.compile(r"[?;]|[A-Za-z0-9]{12}[^/]*/|\d{10}").search
_CLOCK_ERROR, _STAMP_LIFE = 3600, 600  # seconds
_SHORTEST, _SHORTEST_IN_A_COOKIE = 4, 12


class Place(NamedTuple):
    """Where a value stands in an address: in a parameter, after a ";" in the path, or as a folder."""

    sort: str  # "?", ";" or "/"
    before: str  # the name with its "=", or the address up to the folder

    @property
    def has_a_usual_name(self) -> bool:
        return self.sort != "/" and bool(_USUAL_NAME.fullmatch(self.before[:-1]))

    @property
    def never_names_a_page(self) -> bool:
        """Of the usual names, `sid` may also be a story's or a section's id."""
        return self.has_a_usual_name and self.before.lower() != "sid="


class Link(NamedTuple):
    """One of a page's addresses in the site."""

    url: Url
    is_page: bool
    text: str = ""


class Sighting(NamedTuple):
    """A value, and the link without it."""

    value: str
    rest: Link


Sightings = dict[Place, list[Sighting]]


def is_now(value: str) -> bool:
    stamp = STAMP.fullmatch(value)
    return stamp is not None and abs(int(stamp[2]) - time.time()) < _CLOCK_ERROR


def values_in(url: str) -> Iterator[tuple[Place, str, str]]:
    """Yield each value in an address, with its place and the address without it."""
    address, mark, query = url.partition("?")
    pairs = query.split("&")
    for n, pair in enumerate(pairs if query else ()):
        name, equals, value = pair.partition("=")
        rest = f"{address}?{'&'.join(pairs[:n] + pairs[n + 1 :])}".removesuffix("?")
        yield Place("?", name + equals if equals else ""), value if equals else name, rest
    for found in re.compile(r";(\w+=)([^/;]*)|(?<=/)([^/;]+)/").finditer(address, len(urls.origin(url))):
        rest = address[: found.start()] + address[found.end() :] + mark + query
        place = Place(";", found[1]) if found[1] else Place("/", address[: found.start()])
        yield place, found[3] or found[2], rest


@lru_cache(maxsize=4096)
def may_hold_a_value(url: str) -> bool:
    return bool(_MAY_HOLD_ONE(urls.target(url)))


def sightings(links: Iterable[Link]) -> Sightings:
    """Return the values that look like a session id or the present time."""
    found = defaultdict(list)
    for link in links:
        for place, value, rest in values_in(link.url):
            if _looks_transient(place, value, link.is_page):
                found[place].append(Sighting(value, link._replace(url=Url(rest))))
    return found


def _looks_transient(place: Place, value: str, is_page: bool) -> bool:
    is_usual = place.has_a_usual_name and len(value) >= _SHORTEST
    return is_usual or BLANK in value or is_now(value) or bool(is_page and _TOKEN.fullmatch(value))


def _without_transient(link: Link) -> Link:
    """Return a link without the cache busters and session ids that may change beside another value."""
    for place, value, rest in values_in(link.url):
        if place.has_a_usual_name or is_now(value):
            return _without_transient(link._replace(url=Url(rest)))
    return link


def is_worth_a_second_visit(place: Place, seen: list[Sighting]) -> bool:
    """A token that alone tells links apart, as an id does, is not."""
    rests = {one.rest.url for one in seen}
    is_shared = len(rests) > 1 or seen[0].value.startswith("(S(")  # the latter is ASP.NET's
    return place.has_a_usual_name or is_shared or (len(set(seen)) == 1 and is_now(seen[0].value))


def is_held(value: str, cookies: str) -> bool:
    return BLANK in value or (len(value) >= _SHORTEST_IN_A_COOKIE and f"={value}" in cookies)


def held_by_a_cookie(place: Place, seen: list[Sighting], held_another: bool) -> AliasRule:
    """Return the rule for values that a cookie has. With `held_another`, one had an earlier value too."""
    values = {one.value for one in seen}
    is_session = place.never_names_a_page or (place.has_a_usual_name and held_another)
    if is_session or any(BLANK in one for one in values):
        value = _values_like(place, seen)
    else:  # a value that only looks like the cookie's may be an id
        value = f"(?:{'|'.join(map(re.escape, sorted(values)))})"
    return _rule(place, seen, value, "a cookie holds its value", is_site_wide=True)


def carried_on(place: Place, seen: list[Sighting]) -> AliasRule:
    """Return the rule for the session's value on links to paths that had none so far."""
    evidence = "the site passes on a value that it changes from one visit to the next"
    return _rule(place, seen, _values_like(place, seen), evidence, not STAMP.fullmatch(seen[0].value))


def changed(place: Place, first: list[Sighting], second: list[Link]) -> AliasRule | None:
    """Return a rule if a second visit has the same links, with other values in this place or with none."""
    again = sightings(second).get(place, [])
    rests = {_without_transient(one.rest) for one in first}
    if not (rests <= {_without_transient(one.rest) for one in again} or rests <= set(second)):
        return None
    seen, evidence = first + again, "the site changed its value from one visit to the next"
    having, linked = (len(_page_paths(links)) for links in (rests, second))
    is_widespread = having > 1 and (having > linked / 2 or is_now(first[0].value))
    return _rule(place, seen, _values_like(place, seen), evidence, place.never_names_a_page or is_widespread)


def _page_paths(links: Iterable[Link]) -> set[str]:
    return {link.url.partition("?")[0] for link in links if link.is_page}


def links_to_compare(place: Place, first: list[Link], second: list[Link]) -> tuple[Link, Link] | None:
    """Return a link as each visit had it, as its value may as well have chosen a page at random.

    Return None for a current time stamp, which needs no comparison.
    """
    if is_now((seen := sightings(first)[place])[0].value):
        return None
    rest = max((one.rest for one in seen), key=lambda link: link.is_page)

    def as_written(links: list[Link]) -> Link:
        found = ((link, one) for link in links for one in sightings([link]).get(place, ()))
        having = (link for link, one in found if _without_transient(one.rest) == _without_transient(rest))
        return next(having, rest)

    return as_written(first), as_written(second)


def differing_values(one: str, other: str) -> set[str]:
    """Return the values that only one of two addresses has."""
    ours, theirs = ({value for _, value, _ in values_in(url)} for url in (one, other))
    return ours ^ theirs


def has_outlived(value: str, tested: str) -> bool:
    """Return whether a time stamp is too late for the rule that an earlier one has given."""
    new, old = STAMP.fullmatch(value), STAMP.fullmatch(tested)
    return bool(new and old and is_now(value) and int(new[2]) > int(old[2]) + _STAMP_LIFE)


def _values_like(place: Place, seen: list[Sighting]) -> str:
    """Return a pattern for the values that were seen, and no more than need be."""
    shortest, stamp = min(len(one.value) for one in seen), STAMP.fullmatch(seen[0].value)
    if stamp and is_now(stamp[0]):  # any other time may be a page's own
        hundreds = range(int(stamp[2]) // 100 - 1, (int(stamp[2]) + _STAMP_LIFE) // 100 + 1)
        return rf"{stamp[1]}(?:{'|'.join(map(str, hundreds))})\d\d(?:\d{{3,9}}|\.\d+)?"
    if stamp:
        return rf"{stamp[1]}\d{{10}}(?:\d{{3,9}}|\.\d+)?"
    if BLANK in seen[0].value:
        return f"[^/?&;]*{BLANK}[^/?&;]*"
    if place.has_a_usual_name:  # random numbers vary in length, but a much shorter value is an id
        return f"[^/?&;]{{{shortest * 3 // 4},}}"
    return rf"(?:[^/?&;]*[A-Za-z0-9]{{12}}[^/?&;]*)(?<=[^/?&;=]{{{shortest}}})"


def _rule(place: Place, seen: list[Sighting], value: str, evidence: str, is_site_wide: bool) -> AliasRule:
    before = re.escape(place.before)
    if place.sort == ";":
        return AliasRule(Part.ADDRESS, f";{before}{value}", evidence)
    if place.sort == "/":
        return AliasRule(Part.ADDRESS, f"^({before}){value}/", evidence)
    if is_site_wide:
        return AliasRule(Part.PARAMETER, before + value, evidence)
    # Elsewhere in the site, the same name with such a value may be an id.
    paths = {one.rest.url.partition("?")[0] for one in seen}
    is_stamp = STAMP.fullmatch(seen[0].value)
    ends = {path[path.rfind(".") :] if is_stamp and looks_like_a_file(path) else path for path in paths}
    end = "|".join(map(re.escape, sorted(ends)))
    return AliasRule(Part.ADDRESS, rf"((?:{end})\?(?:[^&]*&)*?){before}{value}(?:&|$)", evidence)
