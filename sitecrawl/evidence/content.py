"""Whether a page is content: whether it has a part that no page before it had.

Every doubt counts for the page. One that is not read is content, and so is one whose parts were forgotten.
"""

from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from sitecrawl.evidence.fingerprint import Fingerprint, PartHash, form_of, part_of, words_of
from sitecrawl.model.urls import Url

# Bytes of a part, as it is stored.
_PART_SIZE = 8
_EMPTY = part_of("")

# The size of the Bloom filter, which is 4 MiB.
_BITS = 2**25
# Parts that it holds. Past this, too many would seem known, so all are forgotten.
_FULL = _BITS // 32
# 2**64 divided by the golden ratio. Multiplying by it spreads a hash over all the bits.
_MIXER = 0x9E3779B97F4A7C15

# Suspicion at which a second visit is first due: after 16 pages that add a few values, or 256 that add
# whole tables.
_FIRST_VISIT_AT = 256
# New values, at most, on a page that adds "a few", and the suspicion that such a page adds.
_FEW_VALUES = 10
_WEIGHT_OF_FEW_VALUES = 16
# Each further visit waits for this many times the suspicion of the last.
_BACK_OFF = 4
# Pages with another value in a line of the first page, after which that page is visited again.
_VARYING_PAGES = 4
# Such visits to the first page, at most.
_MOST_FRONT_VISITS = 3

# In a run of pages that are content, this many are read before any is passed over.
_ALWAYS_READ = 2
# A longer run counts as this many pages, so that some are always read.
_LONGEST_RUN = 32
# Forms, or areas of a site, that are kept track of. It bounds memory.
_MOST_REMEMBERED = 10_000


def pack(parts: Iterable[PartHash]) -> bytes:
    return b"".join(part.to_bytes(_PART_SIZE) for part in sorted(parts))


def unpack(packed: bytes) -> set[PartHash]:
    starts = range(0, len(packed), _PART_SIZE)
    return {int.from_bytes(packed[start : start + _PART_SIZE]) for start in starts}


def volatile_parts(parts: Collection[PartHash], volatile: Mapping[int, int]) -> set[PartHash]:
    """Return those of a page's parts that were seen to change between visits.

    `volatile` has their forms, and how many of each a page had. With more than that, they may be data.
    """
    if not volatile:
        return set()

    counts = Counter(form for form in map(form_of, parts) if form in volatile)
    changing = {form for form, count in counts.items() if count <= volatile[form]}
    if not changing:
        return set()
    return {part for part in parts if form_of(part) in changing}


class Visit(NamedTuple):
    """A page's parts, with and without its echo."""

    url: Url
    parts: set[PartHash]

    @classmethod
    def of(cls, url: Url, page: Fingerprint) -> "Visit":
        return cls(url, {*page.parts, *page.parts.values()})


class BloomFilter:
    """A set of 64-bit hashes in memory that does not grow. It errs on under 1 in 1,000 that it lacks."""

    def __init__(self) -> None:
        self._count = 0

    @cached_property
    def _words(self) -> "array[int]":
        """The bits. They are made on first use, since many a crawl leaves a filter unused."""
        return array("Q", bytes(_BITS // 8))

    def _place(self, value: int) -> tuple[int, int]:
        """Return the index of a 64-bit word, and the four bits in it that stand for a value."""
        mixed = (value * _MIXER) >> 40
        # Each six of its lowest bits choose a bit, and the rest the word. A loop would be slower.
        bits = 1 << (mixed & 63) | 1 << (mixed >> 6 & 63) | 1 << (mixed >> 12 & 63) | 1 << (mixed >> 18 & 63)
        return (mixed >> 24) % len(self._words), bits

    def __contains__(self, value: int) -> bool:
        word, bits = self._place(value)
        return self._words[word] & bits == bits

    def add(self, value: int) -> bool:
        """Add a hash, and return whether it is new."""
        if self._count > _FULL:
            del self._words  # the next use makes them anew
            self._count = 0

        word, bits = self._place(value)
        if self._words[word] & bits == bits:
            return False
        self._words[word] |= bits
        self._count += 1
        return True


class Novelty:
    """The parts that the pages of one pass have had."""

    def __init__(self) -> None:
        self._seen = BloomFilter()
        self._seen.add(_EMPTY)
        self.volatile: dict[int, int] = {}

    def restore(self, parts: Iterable[PartHash]) -> None:
        """Note parts as seen, and the form of each that is new. One filter holds both."""
        for part in parts:
            if self._seen.add(part):
                self._seen.add(form_of(part))

    def is_new(self, text: str) -> bool:
        """Note a text that stands for a whole answer, such as its hash. Return whether it is new."""
        return self._seen.add(part_of(f"whole {text}"))

    def add(self, parts: Iterable[PartHash]) -> set[PartHash]:
        """Note the parts of a file, and return those that are new."""
        return set(filter(self._seen.add, parts))

    def read(self, page: Fingerprint) -> tuple[set[PartHash], bool]:
        """Note a page. Return the parts that it adds, and whether only their values are new."""
        seen = self._seen
        # Each part that has not been seen as it stands, and what it is without the echo of the address.
        plain_of = {exact: page.plain(exact) for exact in page.exact_parts if exact not in seen}
        new = self.stable_parts([exact for exact, plain in plain_of.items() if plain not in seen])
        added = self.stable_parts({plain_of[exact] for exact in new})

        only_values = all(
            form_of(exact) in seen or form_of(plain_of[exact]) in seen
            for exact in new
            if plain_of[exact] in added
        )
        self.restore({*plain_of, *plain_of.values()})

        if added and page.is_filtered_list:
            added -= {plain_of[exact] for exact in self._counts_and_timings(page, new)}
        return added, only_values

    def _counts_and_timings(self, page: Fingerprint, new: Collection[PartHash]) -> Iterator[PartHash]:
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

    def stable_parts(self, parts: Collection[PartHash]) -> set[PartHash]:
        """Return some of a page's parts, less those that would be different on another visit."""
        return set(parts) - volatile_parts(parts, self.volatile)

    def compare_visits(self, first: Collection[PartHash], second: Collection[PartHash]) -> None:
        """Note the forms of the parts that had another value on a second visit to one page."""
        gone = set(first).difference(second)
        come = set(second).difference(first)
        forms_come = set(map(form_of, come))
        replaced = Counter(form for form in map(form_of, gone) if form in forms_come)
        for form, count in replaced.items():
            self.volatile[form] = max(count, self.volatile.get(form, 0))


class SecondVisits:
    """Chooses pages to visit again. New values in a known line may be data, or a clock on every page."""

    def __init__(self) -> None:
        # These three go by form.
        self._suspicion = Counter[int]()
        self._checked_at = Counter[int]()  # the suspicion at the last visit
        self._earliest: dict[int, Visit] = {}

        self._front: Visit | None = None
        self._front_forms = Counter[int]()  # how many pages have had another value in each
        self._front_visits = 0

    def first_page_if_due(self, url: Url, page: Fingerprint, added: set[PartHash]) -> Visit | None:
        """Note any page. Return the first, once several have had other values in one of its lines."""
        if not self._front:
            self._front = Visit.of(url, page)
            forms = Counter(map(form_of, self._front.parts))
            self._front_forms = Counter({form: 0 for form, count in forms.items() if count == 1})
            return None

        varying = self._front_forms.keys() & map(form_of, added)
        self._front_forms.update(varying)
        is_due = any(self._front_forms[form] >= _VARYING_PAGES for form in varying)
        if not is_due or self._front_visits >= _MOST_FRONT_VISITS:
            return None

        self._front_visits += 1
        for form in varying:
            del self._front_forms[form]
        return self._front

    def due(self, url: Url, page: Fingerprint, added: set[PartHash], urgent: bool) -> Visit | None:
        """Note a page that adds only values. Ever more rarely, return the earliest like it.

        With `urgent`, the first visit for a form is due at once.
        """
        form = min(map(form_of, added))
        if form not in self._suspicion and len(self._suspicion) >= _MOST_REMEMBERED:
            return None

        self._suspicion[form] += _WEIGHT_OF_FEW_VALUES if len(added) <= _FEW_VALUES else 1
        if form not in self._earliest:
            self._earliest[form] = Visit.of(url, page)

        if self._checked_at[form]:
            enough = _BACK_OFF * self._checked_at[form]
        else:
            enough = 0 if urgent else _FIRST_VISIT_AT
        if self._suspicion[form] < enough:
            return None

        self._checked_at[form] = self._suspicion[form]
        return self._earliest.pop(form)


class ReadingPace:
    """Reading a page's text is slow. So where page after page is content, ever fewer of them are read."""

    def __init__(self) -> None:
        # These two go by area.
        self._run_length: dict[str, int] = {}  # pages in a row that were read and were content
        self._to_pass_over: dict[str, int] = {}

    def is_due(self, area: str) -> bool:
        if not self._to_pass_over.get(area):
            return True
        self._to_pass_over[area] -= 1
        return False

    def note(self, area: str, is_content: bool) -> None:
        if area not in self._run_length and len(self._run_length) >= _MOST_REMEMBERED:
            return

        length = min(self._run_length.get(area, 0) + 1, _LONGEST_RUN) if is_content else 0
        self._run_length[area] = length
        self._to_pass_over[area] = max(0, length - _ALWAYS_READ)
