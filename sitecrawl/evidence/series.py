"""Numbered pages with gaps between them, as an issue tracker has when it lists only its open issues."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sitecrawl.evidence import shapes
from sitecrawl.model import urls
from sitecrawl.model.urls import Url

# Pages. Fewer are no series.
_FEWEST_PAGES = 5
# Numbers for each page. With more, they are offsets, or ids that the site shares with other things.
_SPARSEST = 10
# Gaps that are tried first. If none of these is a page, the rest are taken to be none either.
_FIRST_TRIES = 20
# The number ends the path, as in /issues/7 and /bug-7.html, or is the only parameter.
_NUMBERED = re.compile(
    r"(?P<before>[^?]*/[A-Za-z_-]*|[^?]*\?\w+=)(?P<number>[1-9]\d{0,8})(?P<after>/|\.html?|\.php|)"
)


class Series(NamedTuple):
    """Addresses that differ only in one number."""

    before: str
    after: str
    numbers: frozenset[int]

    @property
    def pattern(self) -> str:
        return f"{self.before}*{self.after}"

    def address(self, number: int) -> Url:
        return Url(f"{self.before}{number}{self.after}")

    def first_gaps(self) -> list[Url]:
        """Return a few of the addresses that it lacks, from all over it."""
        gaps = self._gaps_from(min(self.numbers))
        step = math.ceil(len(gaps) / _FIRST_TRIES)
        return gaps[:: step or 1]

    def all_gaps(self) -> list[Url]:
        """Return all that it lacks, and those that come before its first, as far as a series may reach."""
        return self._gaps_from(max(1, max(self.numbers) - _SPARSEST * len(self.numbers)))

    def after_the_last(self) -> Iterator[list[Url]]:
        """Yield the addresses that follow its last, a few at a time, as far as a series may reach."""
        last = max(self.numbers)
        for first in range(last + 1, last + _SPARSEST * len(self.numbers), _FIRST_TRIES):
            yield [self.address(number) for number in range(first, first + _FIRST_TRIES)]

    def _gaps_from(self, first: int) -> list[Url]:
        return [
            self.address(number) for number in range(first, max(self.numbers)) if number not in self.numbers
        ]


def with_gaps(pages: Iterable[Url]) -> Iterator[Series]:
    """Yield each series among some pages that lacks numbers between its first and its last."""
    numbers = defaultdict[tuple[str, str], set[int]](set)
    for url in pages:
        found = _NUMBERED.fullmatch(url)
        if found and not shapes.is_dated(url) and not any(map(shapes.is_offset, urls.parameters(url))):
            numbers[found["before"], found["after"]].add(int(found["number"]))

    for (before, after), known in numbers.items():
        first = min(known)
        span = max(known) - first + 1
        counts_in_steps = math.gcd(*(number - first for number in known)) > 1
        if (
            len(known) >= _FEWEST_PAGES
            and not counts_in_steps
            and len(known) < span <= _SPARSEST * len(known)
        ):
            yield Series(before, after, frozenset(known))
