"""The URLs that passes have met: in a site's manifest, or for one run in a temporary file.

Each part of a site has its own rows. A `Ledger` reads those of several parts as one, and a `UrlTable` is one
part's, for a crawl to write.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

from sitecrawl.model.kinds import Kind
from sitecrawl.model.parts import IMPORTS
from sitecrawl.model.reasons import BY_CODE, SkipCategory, SkipReason
from sitecrawl.model.records import Selection, State, UrlRecord, end_of, redirect_chain
from sitecrawl.model.urls import Url
from sitecrawl.storage.database import Database, upsert

# The stored fields of a record, in the order of its constructor.
_RECORD = (
    *("url", "kind", "depth", "referrer", "written", "hops", "nesting", "state", "reason", "detail"),
    *("status", "redirect", "fragment", "counted", "charset", "change", "worth", "sampled", "hint"),
    *("spelling", "original", "words"),
)
_COLUMNS = ", ".join(_RECORD)
_KIND_COLUMN = _RECORD.index("kind")
_STATE_COLUMN = _RECORD.index("state")
_REASON_COLUMN = _RECORD.index("reason")
_PUT = upsert("urls", (*_RECORD, "part"), "url, part")
_values = attrgetter(*_RECORD)
# Looking a member up here is quicker than calling its enum.
_KINDS = {kind.value: kind for kind in Kind}
_STATES = {state.value: state for state in State}
_REMOVED = SkipReason.REMOVED
# Addresses whose fate is remembered while those that lead to them are read. It bounds memory.
_REMEMBERED_ENDS = 10_000

_LIMITS = tuple(reason.code for reason in SkipReason if reason.category is SkipCategory.LIMIT)
_IS_WAITING = f"(state IN ('queued', 'active') OR reason IN {_LIMITS})"
# Of a URL's rows in several parts, the one that says most comes first, and of those the latest.
_BEST_FIRST = f"""CASE
    WHEN part = {IMPORTS} THEN 4
    WHEN {_IS_WAITING} THEN 1
    WHEN reason IS NULL OR reason = 'not_found' THEN 0
    WHEN state = 'refused' THEN 3
    ELSE 2
END, rowid DESC"""


class Ledger:
    """Reads the records of some parts, with one for each URL."""

    def __init__(self, db: Database, parts: Iterable[int] | None = None) -> None:
        """With no `parts`, read those of the whole site."""
        self._db = db
        self._in_parts = "1" if parts is None else f"part IN ({', '.join(map(str, parts))})"

    @property
    def _is_best(self) -> str:
        """The condition that a row of `urls` is the one that stands for its URL."""
        rivals = f"FROM urls rival WHERE rival.url = urls.url AND {self._in_parts}"
        is_alone = f"NOT EXISTS (SELECT 1 {rivals} AND rival.rowid != urls.rowid)"  # which is quick to tell
        is_first = f"urls.rowid = (SELECT rowid {rivals} ORDER BY {_BEST_FIRST})"
        return f"{self._in_parts} AND ({is_alone} OR {is_first})"

    def record(self, url: str) -> UrlRecord | None:
        query = f"SELECT {_COLUMNS} FROM urls WHERE url = ? AND {self._in_parts} ORDER BY {_BEST_FIRST}"
        row = self._db.run(query, url).fetchone()
        return _record(row) if row else None

    def has_record(self, url: str) -> bool:
        return bool(self._db.value(f"SELECT 1 FROM urls WHERE url = ? AND {self._in_parts}", url))

    def chain(self, url: str) -> list[UrlRecord]:
        return redirect_chain(Url(url), self.record)

    def records(self, selection: Selection = Selection.ALL) -> Iterator[UrlRecord]:
        return map(_record, self._db.pages("urls", _COLUMNS, where=f"({selection}) AND {self._is_best}"))

    def reasons(self) -> set[SkipReason]:
        codes = self._db.rows(f"SELECT DISTINCT reason FROM urls WHERE reason NOT NULL AND {self._is_best}")
        return {BY_CODE[code] for (code,) in codes}

    def without_files(self) -> Iterator[tuple[Url, bool, str | None]]:
        """Yield each address that has no file, with whether it waits, and its reason's code.

        One that leads to another has the fate of that. With no reason and no wait, it is the same as a saved
        one. Sitemaps are not kept and a missed address was only a guess, so neither is among them.
        """
        has_file = "SELECT 1 FROM files WHERE files.url = urls.url AND NOT retired"
        leads_to = "iif(state = 'same', original, redirect)"
        query = (
            f"SELECT url, {_IS_WAITING}, reason, {leads_to} FROM urls WHERE kind != 'sitemap' "
            f"AND reason IS NOT 'missed' AND NOT EXISTS ({has_file}) AND {self._is_best}"
        )
        fate_at = lru_cache(_REMEMBERED_ENDS)(self._fate_at_the_end)
        for url, is_waiting, reason, onward in self._db.rows(query):
            yield (url, *fate_at(onward)) if onward else (url, is_waiting, reason)

    def skipped(self) -> Iterator[Url]:
        """Yield the addresses that a save has left out because they were on the skip list."""
        query = f"SELECT url FROM urls WHERE reason = ? AND {self._is_best}"
        return (url for (url,) in self._db.rows(query, SkipReason.SKIPPED.code))

    def _fate_at_the_end(self, url: Url) -> tuple[bool, str | None]:
        if self._db.value("SELECT 1 FROM files WHERE url = ? AND NOT retired", url):
            return False, None
        record = self.record(url)
        if not record:
            return False, _REMOVED.code

        end = end_of(record, self.record)
        reason = SkipReason.REDIRECT_LOOP if end.redirect else end.reason
        return end.pending or end.category is SkipCategory.LIMIT, reason and reason.code

    def files_not_done(self) -> Iterator[Url]:
        """Yield the URLs that the folder has a file for, and that none of these parts got a document for."""
        done = f"urls.url = files.url AND state = 'done' AND reason IS NULL AND {self._in_parts}"
        query = f"SELECT url FROM files WHERE NOT retired AND NOT EXISTS (SELECT 1 FROM urls WHERE {done})"
        return (url for (url,) in self._db.run(query).fetchall())


class UrlTable(Ledger):
    """Reads and writes the records of one part's pass."""

    def __init__(self, db: Database, part: int = 1) -> None:
        super().__init__(db, [part])
        self.part = part

    @property
    def _is_best(self) -> str:
        return self._in_parts

    def queued(self) -> Iterator[UrlRecord]:
        """Yield the queued records, with only what decides their place in the queue."""
        query = "SELECT url, kind, depth, hint FROM urls WHERE state = 'queued' AND part = ? ORDER BY rowid"
        for url, kind, depth, hint in self._db.rows(query, self.part):
            yield UrlRecord(url, _KINDS[kind], depth, hint=hint)

    def plain_links(self, urls: Sequence[Url], deepest: int) -> set[Url]:
        """Return those of some URLs that are links no deeper than given, and not left out or in doubt."""
        query = (
            "SELECT url FROM json_each(?) CROSS JOIN urls ON url = value AND part = ? "
            "WHERE kind = 'link' AND depth <= ? AND reason IS NULL AND NOT (state = 'queued' AND sampled)"
        )
        return {url for (url,) in self._db.run(query, json.dumps(urls), self.part, deepest)}

    def tally(self) -> tuple[dict[State, int], int]:
        """Return the number of records in each state, and of those that count against max_pages."""
        sums = ", ".join(f"total(state = '{state}')" for state in State)
        query = f"SELECT {sums}, total(counted) FROM urls WHERE part = ?"
        *counts, pages = map(int, self._db.run(query, self.part).fetchone())
        return dict(zip(State, counts, strict=True)), pages

    def cut_off(self) -> int:
        """Return the number of records that a limit has left out."""
        return int(
            self._db.value(f"SELECT count(*) FROM urls WHERE reason IN {_LIMITS} AND part = ?", self.part)
        )

    def spellings(self) -> dict[Url, str]:
        """Return how each URL was requested, where that was with a query of its own."""
        query = "SELECT url, spelling FROM urls WHERE spelling LIKE '%?%' AND state = 'done' AND part = ?"
        return dict(self._db.rows(query, self.part))

    def added(self) -> Iterator[bytes]:
        """Yield what each page that is done was the first to have."""
        query = (
            "SELECT added FROM captures CROSS JOIN urls USING (url) "
            "WHERE length(added) AND state = 'done' AND part = ?"
        )
        return (added for (added,) in self._db.rows(query, self.part))

    def put_records(self, records: Iterable[UrlRecord]) -> None:
        """Store records. An address that the user has removed gets no row, as that would name it.

        One that has answered is another address, which only turned out to have a removed body.
        """
        rows = []
        for record in records:
            if record.reason is _REMOVED and record.status is None:
                self.drop(record.url)
            else:
                rows.append((*_values(record), self.part))
        self._db.run_many(_PUT, rows)

    def begin_pass(self) -> None:
        """Empty the table. What it held is kept in `earlier_urls` until the new pass is accepted."""
        self._db.run("DELETE FROM earlier_urls WHERE part = ?", self.part)
        self._db.run("INSERT INTO earlier_urls SELECT * FROM urls WHERE part = ? ORDER BY rowid", self.part)
        self.clear()

    def drop(self, url: str) -> None:
        self._db.run("DELETE FROM urls WHERE url = ? AND part = ?", url, self.part)

    def clear(self) -> None:
        self._db.run("DELETE FROM urls WHERE part = ?", self.part)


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
