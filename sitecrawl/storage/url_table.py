"""The table of the URLs that a pass has met: in a site's manifest, or for one run in a temporary file."""

import sqlite3
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Any

from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import BY_CODE, SkipReason
from sitecrawl.model.records import Selection, State, UrlRecord, redirect_chain
from sitecrawl.model.urls import Url
from sitecrawl.storage.database import Database, upsert

# The stored fields of a record, in the order of its constructor.
_RECORD = (
    *("url", "kind", "depth", "referrer", "written", "hops", "nesting", "state", "reason", "detail"),
    *("status", "redirect", "fragment", "counted", "charset", "change", "worth", "sampled", "hint"),
    *("spelling", "original"),
)
_COLUMNS = ", ".join(_RECORD)
_KIND_COLUMN = _RECORD.index("kind")
_STATE_COLUMN = _RECORD.index("state")
_REASON_COLUMN = _RECORD.index("reason")
_PUT = upsert("urls", _RECORD, "url")
_values = attrgetter(*_RECORD)
# Looking a member up here is quicker than calling its enum.
_KINDS = {kind.value: kind for kind in Kind}
_STATES = {state.value: state for state in State}


class UrlTable:
    """Reads and writes the records of one pass."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def record(self, url: str) -> UrlRecord | None:
        row = self._db.run(f"SELECT {_COLUMNS} FROM urls WHERE url = ?", url).fetchone()
        return _record(row) if row else None

    def has_record(self, url: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM urls WHERE url = ?", url))

    def chain(self, url: str) -> list[UrlRecord]:
        return redirect_chain(Url(url), self.record)

    def records(self, selection: Selection = Selection.ALL) -> Iterator[UrlRecord]:
        return map(_record, self._db.pages("urls", _COLUMNS, where=selection))

    def reasons(self) -> set[SkipReason]:
        codes = self._db.rows("SELECT DISTINCT reason FROM urls WHERE reason IS NOT NULL")
        return {BY_CODE[code] for (code,) in codes}

    def queued(self) -> Iterator[UrlRecord]:
        """Yield the queued records, with only what decides their place in the queue."""
        query = "SELECT url, kind, depth, hint FROM urls WHERE state = 'queued' ORDER BY rowid"
        for url, kind, depth, hint in self._db.rows(query):
            yield UrlRecord(url, _KINDS[kind], depth, hint=hint)

    def tally(self) -> tuple[dict[State, int], int]:
        """Return the number of records in each state, and of those that count against max_pages."""
        sums = ", ".join(f"total(state = '{state}')" for state in State)
        *counts, pages = map(int, self._db.run(f"SELECT {sums}, total(counted) FROM urls").fetchone())
        return dict(zip(State, counts, strict=True)), pages

    def unsettled(self) -> Iterator[UrlRecord]:
        """Yield the records that are neither queued nor plainly done."""
        return map(_record, self._db.pages("urls", _COLUMNS, where="state NOT IN ('queued', 'done')"))

    def spellings(self) -> dict[Url, str]:
        """Return how each URL was requested, where that was with a query of its own."""
        query = "SELECT url, spelling FROM urls WHERE spelling LIKE '%?%' AND state = 'done'"
        return dict(self._db.rows(query))

    def put_records(self, records: Iterable[UrlRecord]) -> None:
        self._db.run_many(_PUT, map(_values, records))


def _record(row: Any) -> UrlRecord:
    record = UrlRecord(*row)
    record.kind = _KINDS[row[_KIND_COLUMN]]
    record.state = _STATES[row[_STATE_COLUMN]]
    if code := row[_REASON_COLUMN]:
        record.reason = BY_CODE[code]
    return record


sqlite3.register_adapter(SkipReason, lambda reason: reason.code)
sqlite3.register_adapter(Kind, str)
sqlite3.register_adapter(State, str)
