"""Whether a page is content: whether it has a part that no page before it had.

Every doubt counts for the page. One that is not read is content, and so is one whose parts were forgotten.
"""

from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from sitecrawl.evidence.fingerprint import Fingerprint, Part, form_of, part_of, words_of
from sitecrawl.model.urls import Url

_BITS = 2**25
_FULL = _BITS // 32  # parts; past this, too many would seem known, so all are forgotten
_EMPTY = part_of("")
_LONGEST_UNREAD_RUN = 32
# The first second visit comes after 16 pages that add a few values, or 256 that add whole tables.
_FEW_VALUES, _WEIGHT_OF_FEW_VALUES, _FIRST_VISIT_AT = 10, 16, 256
_VARYING, _FRONT_VISITS = 4, 3
_MOST_REMEMBERED = 10_000


def pack(parts: Iterable[Part]) -> bytes:
    return b"".join(part.to_bytes(8) for part in sorted(parts))


def unpack(packed: bytes) -> set[Part]:
    return {int.from_bytes(packed[at : at + 8]) for at in range(0, len(packed), 8)}


def volatile_parts(parts: Collection[Part], volatile: Mapping[int, int]) -> set[Part]:
    """Return those of a page's parts that were seen to change between visits.

    `volatile` has their forms, and how many of each a page had. With more than that, they may be data.
    """
    forms = Counter(form for form in map(form_of, parts) if form in volatile) if volatile else None
    return {part for part in parts if 0 < forms[form_of(part)] <= volatile[form_of(part)]} if forms else set()


class Visit(NamedTuple):
    """A page's parts, with and without its echo."""

    url: Url
    parts: set[Part]

    @classmethod
    def of(cls, url: Url, page: Fingerprint) -> "Visit":
        return cls(url, {*page.parts, *page.parts.values()})


class BloomFilter:
    """A set of 64-bit hashes in memory that does not grow. It errs on under 1 in 1,000 that it lacks."""

    def __init__(self) -> None:
        self._count = 0

    @cached_property
    def _words(self) -> "array[int]":
        return array("Q", bytes(_BITS // 8))

    def _place(self, value: int) -> tuple[int, int]:
        mixed = value * 0x9E3779B97F4A7C15 >> 40
        bits = 1 << (mixed & 63) | 1 << (mixed >> 6 & 63) | 1 << (mixed >> 12 & 63) | 1 << (mixed >> 18 & 63)
        return (mixed >> 24) % len(self._words), bits

    def __contains__(self, value: int) -> bool:
        word, bits = self._place(value)
        return self._words[word] & bits == bits

    def add(self, value: int) -> bool:
        """Add a hash, and return whether it is new."""
        if self._count > _FULL:
            del self._words
            self._count = 0
        word, bits = self._place(value)
        if is_new := self._words[word] & bits != bits:
            self._words[word] |= bits
            self._count += 1
        return is_new


class Novelty:
    """The parts that the pages of one pass have had."""

    def __init__(self) -> None:
        self._seen = BloomFilter()
        self._seen.add(_EMPTY)
        self.volatile: dict[int, int] = {}

    def restore(self, parts: Iterable[Part]) -> None:
        for part in parts:
            if self._seen.add(part):
                self._seen.add(form_of(part))

    def is_new(self, text: str) -> bool:
        """Note a text that stands for a whole answer, such as its hash. Return whether it is new."""
        return self._seen.add(part_of(f"whole {text}"))

    def add(self, parts: Iterable[Part]) -> set[Part]:
        """Note the parts of a file, and return those that are new."""
        return set(filter(self._seen.add, parts))

    def read(self, page: Fingerprint) -> tuple[set[Part], bool]:
        """Note a page. Return the parts that it adds, and whether only their values are new."""
        seen = self._seen
        parts = {exact: page.plain(exact) for exact in page.exact_parts if exact not in seen}
        new = self.stable_parts([exact for exact, plain in parts.items() if plain not in seen])
        added = self.stable_parts({parts[exact] for exact in new})
        forms = ((form_of(exact), form_of(parts[exact])) for exact in new if parts[exact] in added)
        only_values = all(exact in seen or plain in seen for exact, plain in forms)
        self.restore({*parts, *parts.values()})

        if added and page.is_filtered_list:
            added -= {parts[exact] for exact in self._counts_and_timings(page, new)}
        return added, only_values

    def _counts_and_timings(self, page: Fingerprint, new: Collection[Part]) -> Iterator[Part]:
        """Yield the new lines of a filtered list that only say what was chosen, and how many rows match.

        All their words are in the list's known rows, or were in such a line before.
        """
        known_lines = (line for line in page.phrases if part_of(line) not in new)
        of_known_rows = set(words_of(" ".join(known_lines)))
        of_such_lines = set()
        for line in page.phrases:
            words = page.words_beside_count(line) if part_of(line) in new else None
            if words is None:
                continue
            others = [part_of(f"word {word}") for word in words if word not in of_known_rows]
            if all(word in self._seen for word in others):
                yield part_of(line)
            of_such_lines.update(others)
        self.add(of_such_lines)

    def stable_parts(self, parts: Collection[Part]) -> set[Part]:
        """Return some of a page's parts, less those that would be different on another visit."""
        return set(parts) - volatile_parts(parts, self.volatile)

    def compare_visits(self, first: Collection[Part], second: Collection[Part]) -> None:
        gone, come = set(first).difference(second), set(map(form_of, set(second).difference(first)))
        for form, count in Counter(form for form in map(form_of, gone) if form in come).items():
            self.volatile[form] = max(count, self.volatile.get(form, 0))


class SecondVisits:
    """Chooses pages to visit again. New values in a known line may be data, or a clock on every page."""

    def __init__(self) -> None:
        self._suspicion, self._checked_at = Counter[int](), Counter[int]()  # by form
        self._earliest: dict[int, Visit] = {}
        self._front: Visit | None = None
        self._front_forms = Counter[int]()  # how many pages have had another value in each
        self._front_visits = 0

    def first_page_if_due(self, url: Url, page: Fingerprint, added: set[Part]) -> Visit | None:
        """Note any page. Return the first, once several have had other values in one of its lines."""
        if not self._front:
            visit = Visit.of(url, page)
            forms = Counter(map(form_of, visit.parts))
            self._front, self._front_forms = visit, Counter({form: 0 for form in forms if forms[form] == 1})
            return None
        varying = self._front_forms.keys() & map(form_of, added)
        self._front_forms.update(varying)
        if self._front_visits >= _FRONT_VISITS or all(self._front_forms[one] < _VARYING for one in varying):
            return None
        self._front_visits += 1
        for form in varying:
            del self._front_forms[form]
        return self._front

    def due(self, url: Url, page: Fingerprint, added: set[Part], urgent: bool) -> Visit | None:
        """Note a page that adds only values. Ever more rarely, return the earliest like it."""
        form = min(map(form_of, added))
        if form not in self._suspicion and len(self._suspicion) >= _MOST_REMEMBERED:
            return None
        self._suspicion[form] += _WEIGHT_OF_FEW_VALUES if len(added) <= _FEW_VALUES else 1
        if form not in self._earliest:
            self._earliest[form] = Visit.of(url, page)
        enough = 4 * self._checked_at[form] or (0 if urgent else _FIRST_VISIT_AT)
        if self._suspicion[form] < enough:
            return None
        self._checked_at[form] = self._suspicion[form]
        return self._earliest.pop(form)


class ReadingPace:
    """Reading a page's text is slow. So where page after page is content, ever fewer of them are read."""

    def __init__(self) -> None:
        self._runs: dict[str, tuple[int, int]] = {}  # by area: pages to pass over, and how many are left

    def is_due(self, area: str) -> bool:
        length, left = self._runs.get(area, (0, 0))
        if left:
            self._runs[area] = length, left - 1
        return not left

    def note(self, area: str, is_content: bool) -> None:
        length = min(self._runs.get(area, (0, 0))[0] + 1, _LONGEST_UNREAD_RUN) if is_content else 0
        if area in self._runs or len(self._runs) < _MOST_REMEMBERED:
            self._runs[area] = length, max(0, length - 2)
