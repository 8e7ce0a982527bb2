"""What a run left out. After an early stop that is the whole queue, so the list lies in a temporary table."""

import sqlite3
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import BY_CODE, SkipCategory, SkipReason
from sitecrawl.model.records import Hint, UrlRecord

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
        if (
            not (record.reason or record.pending)
            or record.kind is Kind.GUESS
            or record.reason is SkipReason.MISSED
        ):
            continue
        reason = record.reason or SkipReason.NOT_YET
        is_switched_off = record.hint == Hint.INDEX and reason.category in _NO_GAP
        if not is_switched_off:
            yield Omission(record.address, reason.code, record.detail, record.referrer)


class Omissions:
    """The omissions of one run, in order, with their number for each reason."""

    def __init__(self, omissions: Iterable[Omission] = ()) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.execute("CREATE TABLE omissions (url, reason, detail, referrer)")
        rows = ((one.url, one.reason, one.detail, one.referrer) for one in omissions)
        self._db.executemany("INSERT INTO omissions VALUES (?, ?, ?, ?)", rows)
        counted = self._db.execute(
            "SELECT reason, count(*) FROM omissions GROUP BY reason ORDER BY min(rowid)"
        )
        self.counts = Counter({BY_CODE[code]: number for code, number in counted})

    def __iter__(self) -> Iterator[Omission]:
        return self.having(*self.counts)

    def having(self, *reasons: SkipReason) -> Iterator[Omission]:
        query = f"SELECT * FROM omissions WHERE reason IN ({', '.join('?' * len(reasons))}) ORDER BY rowid"
        for row in self._db.execute(query, [reason.code for reason in reasons]):
            yield Omission(*row)

    def count(self, category: SkipCategory) -> int:
        return sum(number for reason, number in self.counts.items() if reason.category is category)
