"""Telling a session's value from an id that the same rule would take out of a link."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from sitecrawl.evidence import shapes
from sitecrawl.evidence.sessions import STAMP, Link, Place, Sighting, is_held, is_now, sightings, values_in
from sitecrawl.model.aliases import AliasRule, Part
from sitecrawl.model.records import UrlRecord
from sitecrawl.model.urls import Url

_FEW_LINKS, _ENOUGH_SHARED = 2, 3
_MOST_EXCEPTIONS = 200  # for single values; each further one is for its whole path


class IgnoredValue(NamedTuple):
    """A value that a rule takes out of a link."""

    url: Url
    place: Place
    value: str
    rest: Url  # the link without it

    def with_value(self, value: str) -> Url:
        return Url(self.url.replace(self.value, value))

    @property
    def may_be_an_id(self) -> bool:
        return not (self.place.never_names_a_page or STAMP.fullmatch(self.value))

    @property
    def path(self) -> str:
        return self.rest.partition("?")[0]

    @property
    def shape(self) -> str:
        return shapes.with_parameters(self.path, map(shapes.masked, shapes.pairs(self.rest)))


class Comparison(NamedTuple):
    """A link, and the same with the session's value, or as a second visit had it."""

    link: IgnoredValue
    other: Url
    enough: float  # values that may show the same page at its shape, before no more are compared


class SessionValues:
    """Tells the values of the session from others that a rule would merge too, such as ids."""

    def __init__(self, clean: Callable[[Url], Url]) -> None:
        self._clean = clean
        self._latest: dict[Place, str] = {}
        self._lasting: set[str] = set()  # values that a second visit had too
        self._compared: set[str] = set()  # links, and their values
        self._alike = defaultdict[tuple[str, float], set[str]](set)  # values, by shape and `enough`
        self._exceptions = 0

    def note(self, place: Place, value: str) -> None:
        self._latest[place] = value

    def is_latest(self, place: Place, value: str) -> bool:
        return self._latest.get(place) == value

    def without_lasting_values(
        self, place: Place, first: list[Link], second: list[Link]
    ) -> tuple[list[Link], list[Link]]:
        """Return the links of two visits, without those whose value both had."""
        before, after = ({one.value for one in sightings(links).get(place, ())} for links in (first, second))
        self._lasting |= (both := before & after)

        def others(links: list[Link]) -> list[Link]:
            return [link for link in links if both.isdisjoint(value for _, value, _ in values_in(link.url))]

        return others(first), others(second)

    def is_worth_another_test(self, place: Place, seen: list[Sighting]) -> bool:
        """A rule may hold only at some paths. With none yet, it takes a new value that many links share."""
        fresh = Counter(one.value for one in seen if one.value not in self._lasting and not is_now(one.value))
        return max(fresh.values(), default=0) > (0 if place in self._latest else _FEW_LINKS)

    def _ignored_in(self, url: Url) -> Iterator[IgnoredValue]:
        if (merged := self._clean(url)) != url:
            found = (IgnoredValue(url, place, value, Url(rest)) for place, value, rest in values_in(url))
            yield from (one for one in found if self._clean(one.rest) == merged)

    def sent_with(self, url: Url, cookies: str) -> IgnoredValue | None:
        """Return the value in a request's address that alone names its session, if it has one."""
        found = (one for one in self._ignored_in(url) if not STAMP.fullmatch(one.value))
        return next((one for one in found if not is_held(one.value, cookies)), None)

    def commonest(self, place: Place, links: Iterable[Url]) -> list[IgnoredValue]:
        """Return the links of a new visit that have its session."""
        found = [one for url in links for one in self._ignored_in(url) if one.place == place]
        counts = Counter(one.value for one in found if one.value not in self._lasting)
        return [one for value, _ in counts.most_common(1) for one in found if one.value == value]

    def with_latest(self, link: IgnoredValue) -> Url:
        """Return a link with the session's value, or with none if that is unknown."""
        return link.with_value(own) if (own := self._latest.get(link.place)) else link.rest

    def doubtful(self, page: UrlRecord, links: Iterable[Url], cookies: str) -> list[IgnoredValue]:
        """Return the values that are ignored in a page's links, and are not known to be the session's."""
        found = [one for url in links for one in self._ignored_in(url)]
        counts = Counter(place for place, _ in {(one.place, one.value) for one in found})

        def is_the_sessions(one: IgnoredValue) -> bool:
            place, value = one.place, one.value
            if self.is_latest(place, value) or is_held(value, cookies):
                return True
            if value in (page.spelling or "") and value not in page.url and value not in self._lasting:
                return True  # the page only passes it on
            return counts[place] == 1 and not one.may_be_an_id

        return [one for one in found if not is_the_sessions(one)]

    def comparisons(
        self, doubtful: list[IgnoredValue], links: Sequence[Url], linked_again: Sequence[Url]
    ) -> Iterator[Comparison]:
        """Yield what is still to be compared, given all the addresses that a second visit linked to.

        A value that has changed, and that most of a page's links have, is the session's. Any other that has
        changed may be a page that is chosen at random, which one comparison shows. One that has stayed may be
        an id, so each of its links is compared. If many share it, as with an old session in a cached page,
        one will do at the paths where several such values have changed nothing.
        """
        paths, having = {url.partition("?")[0] for url in links}, defaultdict(list)
        again, written = " ".join(linked_again), {one.url for one in doubtful}
        counterparts = {self._clean(url): url for url in linked_again if url not in written}
        for one in doubtful:
            having[one.place, one.value].append(one)
        for (place, value), found in having.items():
            if value in again:
                self._lasting.add(value)
            elif len({one.path for one in found}) > max(_FEW_LINKS, len(paths) / 2):
                self.note(place, value)
        for one in doubtful:
            is_shared = len(having[one.place, one.value]) > _FEW_LINKS
            enough = 1 if one.value not in self._lasting else _ENOUGH_SHARED if is_shared else math.inf
            alike = self._alike[one.shape, enough]
            is_untried = one.value in self._lasting and one.value not in self._compared
            is_cleared = (len(alike) >= enough and not is_untried) or (is_shared and one.value in alike)
            if not (is_cleared or self.is_latest(one.place, one.value) or one.url in self._compared):
                other = None if one.value in self._lasting else counterparts.get(self._clean(one.url))
                yield Comparison(one, other or self.with_latest(one), enough)

    def conclude(self, compared: Comparison, are_the_same: bool | None) -> AliasRule | None:
        """Note a result, which is None if neither link gave anything. Return the exception that it needs."""
        link = compared.link
        self._compared |= {link.url, link.value}
        if are_the_same is not False:
            if are_the_same or link.value not in self._lasting:
                self._alike[link.shape, compared.enough].add(link.value)
            if are_the_same and link.value not in self._lasting:
                self._latest.setdefault(link.place, link.value)
            return None
        self._exceptions += 1
        if self._exceptions > _MOST_EXCEPTIONS and link.place.sort == "?":
            return AliasRule(Part.EXCEPTION, rf"^{re.escape(link.path)}\?", "its values give different pages")
        return AliasRule(
            Part.EXCEPTION, re.escape(link.value), "it gave another page than the session's value"
        )
