"""The table of the URLs that a pass has met: in a site's manifest, or for one run in a temporary file."""

import sqlite3
from collections.abc import Iterable, Iterator
from functools import cached_property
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
_COLUMNS, _PUT, _values = ", ".join(_RECORD), upsert("urls", _RECORD, "url"), attrgetter(*_RECORD)
_KINDS, _STATES = {kind.value: kind for kind in Kind}, {state.value: state for state in State}


class UrlTable:
    """Reads and writes the records of one pass."""

    _db: Database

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
        for url, kind, depth, hint in self._db.rows(
            "SELECT url, kind, depth, hint FROM urls WHERE state = 'queued' ORDER BY rowid"
        ):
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
        return dict(
            self._db.rows("SELECT url, spelling FROM urls WHERE spelling LIKE '%?%' AND state = 'done'")
        )

    def put_records(self, records: Iterable[UrlRecord]) -> None:
        self._db.run_many(_PUT, map(_values, records))


class ScratchTable(UrlTable):
    """Its file is made when first needed, and vanishes with the process."""

    @cached_property
    def _db(self) -> Database:  # type: ignore[override]
        db = Database(None, write=True)
        db.upgrade()
        return db

    def close(self) -> None:
        if "_db" in vars(self):
            self._db.close()


def _record(row: Any) -> UrlRecord:
    record = UrlRecord(*row)
    record.kind, record.state = _KINDS[row[1]], _STATES[row[7]]
    record.reason = row[8] and BY_CODE[row[8]]
    return record


sqlite3.register_adapter(SkipReason, lambda reason: reason.code)
sqlite3.register_adapter(Kind, str)
sqlite3.register_adapter(State, str)
