"""The one exception to "every link of a content page is requested". It takes two witnesses.

They are samples that all added nothing, and the site's own word: `nofollow`, `noindex`, a canonical or short
link, or a fragment that the page without the parameter has. It never covers a numbered series, nor a repeat
whose original cannot be told without asking.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sitecrawl.evidence import shapes
from sitecrawl.evidence.endless import in_order, spread
from sitecrawl.evidence.fingerprint import Part
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import Hint, UrlRecord
from sitecrawl.model.urls import Url

FEWEST_SAMPLES = 6  # of a shape; one with over 36 addresses gets the square root of their number
_MOST_KEPT = 200  # samples
_WORD_VALUE = re.compile(r"[^=]+=(?:[A-Za-z_-]{1,20}|\d)")
_OF_THE_LINK: dict[str | None, str] = {
    Hint.NOFOLLOW: "marks as nofollow",
    Hint.SHORTLINK: "calls short links",
    Hint.ANCHOR: "points at parts of a saved page",
}
SUSPECT = {*_OF_THE_LINK, Hint.TOOL_WORD, Hint.VARIANT}


class Sample(NamedTuple):
    """What an address brought. An error such as 404 brings nothing."""

    added: Collection[Part] = ()
    parts: Mapping[Part, Part] = {}  # as in a `Fingerprint`
    lacks: Collection[Part] | None = None  # of its original's parts; None if it has no original
    disowned: str = ""  # what its page says against itself
    is_error: bool = False
    is_news: bool = False  # it adds something that no earlier pass had seen


@dataclass(slots=True, eq=False)
class _Shape:
    name: str
    word: str  # what the site's links say against it
    is_self_evident: bool  # each link says which page it repeats
    is_numbered: bool
    waiting: dict[Url, None] = field(default_factory=dict)
    settled: set[Url] = field(default_factory=set)  # those that an earlier pass left unasked
    samples: list[Sample] = field(default_factory=list)
    original_by_value: dict[str, Url | None] = field(default_factory=dict)
    size: int = 0
    asked: int = 0
    is_open: bool = False  # the exception does not cover it


class Decision(NamedTuple):
    """What becomes of an address that has waited."""

    url: Url
    is_sample: bool = False
    junk: UrlSkipped | None = None  # with neither, the exception does not cover it
    original: Url | None = None  # the page that it would only have shown again


class JunkShapes:
    """The suspect addresses of one pass, by shape."""

    def __init__(self, is_known: Callable[[Url], object], lasting: Callable[[Collection[Part]], set[Part]]):
        self._is_known, self._lasting = is_known, lasting
        self._shapes: dict[tuple[str, str], _Shape] = {}
        self._due: dict[_Shape, None] = {}
        self._members: dict[Url, tuple[_Shape, Url | None]] = {}  # with their originals, until they answer

    def hint(self, url: Url) -> Hint | None:
        """Return what makes an address suspect, although its link says nothing against it."""
        if shapes.names_an_action(url):
            return Hint.TOOL_WORD
        original, varying = self._original(url)
        # A lone number names a page, as in /product?id=7.
        is_id = (
            len(shapes.pairs(url)) == 1 and re.search(r"=\d+$", url) and not shapes.area(url).endswith("*")
        )
        return Hint.VARIANT if original and varying and not is_id else None

    def _original(self, url: Url) -> tuple[Url | None, list[str]]:
        known = (found for found in shapes.originals(url) if self._is_known(found[0]))
        return next(known, (None, []))

    def add(self, record: UrlRecord, was_unasked: bool = False) -> bool:
        """Take in a suspect address. Return whether it waits for samples."""
        url, (original, varying) = record.url, self._original(record.url)
        if record.hint == Hint.SHORTLINK:
            original = record.referrer
        if varying:
            parameters = [pair if _WORD_VALUE.fullmatch(pair) else shapes.masked(pair) for pair in varying]
        else:
            parameters = list(map(shapes.masked, shapes.pairs(url)))
        name, word = shapes.with_parameters(shapes.area(url), parameters), _OF_THE_LINK.get(record.hint, "")
        if not (shape := self._shapes.get((name, word))):
            if record.sampled:  # pages without content could open new shapes without end
                return False
            is_self_evident = record.hint in (Hint.SHORTLINK, Hint.ANCHOR)
            shape = self._shapes[name, word] = _Shape(name, word, is_self_evident, _is_numbered(url, varying))
        if not shape.is_self_evident and not shape.is_open and _is_a_series(shape, url, original, varying):
            self._open(shape)
        if shape.is_open:
            return False
        self._members[url], shape.waiting[url], self._due[shape] = (shape, original), None, None
        shape.size += 1
        if was_unasked:
            shape.settled.add(url)
        return True

    def count_as_asked(self, url: Url) -> None:
        """Note that an address which waits is requested anyway, and so is a sample."""
        shape, _ = self._members[url]
        del shape.waiting[url]
        shape.asked += 1

    def remove(self, url: Url) -> None:
        if member := self._members.pop(url, None):
            member[0].waiting.pop(url, None)
            member[0].size -= 1

    def __contains__(self, url: Url) -> bool:
        return url in self._members and not self._members[url][0].is_open

    def original_of(self, url: Url) -> Url | None:
        return self._members[url][1]

    def note(self, url: Url, sample: Sample | None) -> None:
        """Note what an address brought. None stands for a file, a redirect elsewhere, or a fault."""
        shape, _ = self._members.pop(url)
        shape.waiting.pop(url, None)
        self._due[shape] = None
        if sample is None:
            self._open(shape)
        elif len(shape.samples) < _MOST_KEPT or sample.added:
            shape.samples.append(sample)

    def _open(self, shape: _Shape) -> None:
        shape.is_open, shape.samples, shape.original_by_value, self._due[shape] = True, [], {}, None

    def decide(self) -> Iterator[Decision]:
        """Draw further samples of each shape, or say what becomes of it. All samples must have answered."""
        due, self._due = [shape for shape in self._due if shape.waiting], {}
        for shape in due:
            wanted = max(FEWEST_SAMPLES, math.isqrt(shape.size)) - shape.asked
            fresh = in_order(shape.waiting.keys() - shape.settled)
            if wanted > 0 and fresh and not shape.is_open:
                self._due[shape] = None
                for url in spread(fresh, wanted):
                    self.count_as_asked(url)
                    yield Decision(url, is_sample=True)
            elif not shape.is_open and (witness := self._witness(shape) or _earlier_witness(shape)):
                junk = UrlSkipped(
                    SkipReason.JUNK, f"{shape.name}: that the site {witness}, and whose samples added nothing"
                )
                repeats = self._repeats(shape)
                for url in list(shape.waiting):
                    yield Decision(url, junk=junk, original=self.original_of(url) if repeats else None)
            else:
                self._open(shape)
                for url in list(shape.waiting):
                    self.remove(url)
                    yield Decision(url)

    def _witness(self, shape: _Shape) -> str:
        """Return the site's word against a shape, if the exception covers it."""
        pages = [sample for sample in shape.samples if not sample.is_error]
        counts = Counter(part for page in pages for part in {*page.parts, *page.parts.values()})
        # The first page of a shape brings its template, such as the labels of a form.
        template = {part for part, count in counts.items() if count == len(pages) > 1}
        own = [self._own(page, template) for page in pages]
        if any(not parts.isdisjoint(page.added) for page, parts in zip(pages, own, strict=True)):
            return ""
        if shape.is_self_evident or shape.is_numbered:
            return shape.word if self._repeats(shape) else ""
        if any(own) and any(page.lacks is None for page in pages):
            return ""
        disowned = {page.disowned for page in pages}
        return shape.word or (disowned.pop() if len(disowned) == 1 else "")

    def _own(self, page: Sample, template: set[Part]) -> set[Part]:
        lasting = self._lasting([exact for exact in page.parts if exact not in template])
        return self._lasting({page.parts[exact] for exact in lasting} - template)

    def _repeats(self, shape: _Shape) -> bool:
        """Return whether each sample showed its original again."""
        return bool(shape.samples) and all(
            sample.lacks is not None and not self._lasting(sample.lacks) for sample in shape.samples
        )


def _earlier_witness(shape: _Shape) -> str:
    """Let the last pass's verdict stand while no sample has news, or each refresh would go further."""
    stands = shape.waiting.keys() <= shape.settled and not any(sample.is_news for sample in shape.samples)
    return (shape.word or "disowned in the last pass") if stands else ""


def _is_numbered(url: str, varying: list[str]) -> bool:
    """Return whether a number is all that tells an address from others of its shape, or from its original."""
    if varying:
        return any(re.fullmatch(r"[^=]*=?\d\d+", pair) for pair in varying)
    return not shapes.names_an_action(url) and bool(re.search(r"[/=]\d+(?:[/&]|\.\w+|$)", url))


def _is_a_series(shape: _Shape, url: Url, original: Url | None, varying: list[str]) -> bool:
    """A series has a name such as `page`, or its numbers come again under another page, as ids do not."""
    if not varying:
        return any(map(shapes.is_paging, shapes.pairs(url))) and not shapes.names_an_action(url)
    value = "&".join(varying)
    return shape.is_numbered and shape.original_by_value.setdefault(value, original) != original
