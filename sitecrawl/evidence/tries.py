"""Ending endless spaces of addresses, such as calendars, filters and folders inside themselves.

They grow only through pages that add nothing. So the links that only such pages have are grouped by shape.
Each shape has a number of tries, which an empty page uses up and content refills. Nothing else uses a try: an
error or a redirect has no links, so it makes no space endless.
"""

from collections import Counter
from typing import NamedTuple

from sitecrawl.evidence import shapes
from sitecrawl.model import urls
from sitecrawl.model.reasons import SkipReason, UrlSkipped

# Empty pages in a row. Most shapes get enough for eight months without an event, day by day.
TRIES = 250
# Numbered pages grow in one direction only, and may have long runs of deleted ones.
TRIES_FOR_A_SERIES = 1000
# Filters multiply, and what they show is on the unfiltered list too.
TRIES_FOR_MIXES = 60
# The address itself says that it is a mistake or a form.
TRIES_FOR_LIKELY_JUNK = 16
# A site may make up new shapes without end, so those past this many count as one.
_MOST_SHAPES = 500


class Shape(NamedTuple):
    """Addresses that share their tries."""

    name: str
    tries: int
    reason: SkipReason  # for those that are left when the tries have run out

    def used_up(self) -> UrlSkipped:
        return UrlSkipped(self.reason, f"{self.name}: after {self.tries} pages in a row with nothing new")


_FURTHER_SHAPES = Shape("further addresses", TRIES, SkipReason.TRAP)


def shape_of(url: str) -> Shape:
    """Return the shape of an address that only empty pages link to."""
    path = shapes.area(url)
    if shapes.repeats_itself(url):
        return Shape(f"{path}, inside itself", TRIES_FOR_LIKELY_JUNK, SkipReason.TRAP)

    parameters = [shapes.masked(pair) for pair in urls.parameters(url)]
    if shapes.is_mix(url):
        # A parameter that chooses the sort of page keeps one program's pages apart.
        modes = [parameter for parameter in parameters if not parameter.endswith("*")]
        parameters = [*modes[:1], "*"]
    name = shapes.with_parameters(path, parameters)

    if shapes.names_an_action(url):
        return Shape(name, TRIES_FOR_LIKELY_JUNK, SkipReason.JUNK)
    if shapes.is_mix(url):
        return Shape(name, TRIES_FOR_MIXES, SkipReason.COMBINATIONS)
    if shapes.is_numbered(url):
        return Shape(f"{name}, numbered", TRIES_FOR_A_SERIES, SkipReason.TRAP)
    return Shape(name, TRIES, SkipReason.TRAP)


class Tries:
    """How many tries each shape has used since it last brought content."""

    def __init__(self) -> None:
        self._used = Counter[Shape]()

    def shape(self, url: str) -> Shape:
        shape = shape_of(url)
        has_room = shape in self._used or len(self._used) < _MOST_SHAPES
        return shape if has_room else _FURTHER_SHAPES

    def are_left(self, shape: Shape) -> bool:
        return self._used[shape] < shape.tries

    def use(self, shape: Shape) -> None:
        self._used[shape] += 1

    def refill(self, shape: Shape) -> None:
        self._used.pop(shape, None)
