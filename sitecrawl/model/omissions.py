"""What a run left out. After an early stop that is the whole queue, so the list lies on disk."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import BY_CODE, SkipCategory, SkipReason
from sitecrawl.model.records import Hint, UrlRecord
from sitecrawl.model.scratch import Scratch

# An index of known software that is left out for such a reason is not reported.
_NO_GAP = (SkipCategory.ANSWER, SkipCategory.CHOICE)


@dataclass(frozen=True, slots=True)
class Omission:
    """A URL that was left out."""

    url: str
    reason: str  # a stable code, such as "robots" or "not_found"
    detail: str
    referrer: str | None

    @property
    def skip_reason(self) -> SkipReason:
        return BY_CODE[self.reason]


def among(records: Iterable[UrlRecord]) -> Iterator[Omission]:
    """Yield what was left out, apart from what was only tried on the chance that it is there."""
    for record in records:
        is_left_out = record.reason or record.pending
        if not is_left_out or record.kind is Kind.GUESS or record.reason is SkipReason.MISSED:
            continue

        # An index of known software is tried on a chance too: the site may have switched it off.
        reason = record.reason or SkipReason.NOT_YET
        is_switched_off = record.hint == Hint.INDEX and reason.category in _NO_GAP
        if not is_switched_off:
            yield Omission(record.address, reason.code, record.detail, record.referrer)


class Omissions:
    """The omissions of one run, in order, with their number for each reason."""

    def __init__(self, omissions: Iterable[Omission] = ()) -> None:
        # Tuples, because a dataclass takes many times as long to pickle.
        self._by_reason = Scratch[tuple[str, str, str, str | None]]()
        self._by_reason.add_all(
            (omission.reason, (omission.url, omission.reason, omission.detail, omission.referrer))
            for omission in omissions
        )
        self.counts = Counter({BY_CODE[code]: number for code, number in self._by_reason.counts().items()})

    def __iter__(self) -> Iterator[Omission]:
        return self.having(*self.counts)

    def having(self, *reasons: SkipReason) -> Iterator[Omission]:
        for fields in self._by_reason.values(*(reason.code for reason in reasons)):
            yield Omission(*fields)

    def count(self, category: SkipCategory) -> int:
        return sum(number for reason, number in self.counts.items() if reason.category is category)
