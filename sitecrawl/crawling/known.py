"""The records of a crawl: the recently used ones in memory, and the rest in a table on disk."""

from collections.abc import Callable, Iterator

from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.records import Selection, UrlRecord
from sitecrawl.model.urls import Url
from sitecrawl.storage.url_table import UrlTable

GENERATION = 5000  # records; two generations stay in memory


class KnownUrls:
    """Gives one object for a URL for as long as that is in use. A small crawl never reads the table."""

    def __init__(self, on_load: Callable[[UrlRecord], None], must_stay: Callable[[UrlRecord], bool]) -> None:
        self._on_load, self._must_stay = on_load, must_stay
        self._young: dict[Url, UrlRecord] = {}
        self._old: dict[Url, UrlRecord] = {}
        self._changed: dict[Url, UrlRecord] = {}  # since they were last stored
        self._table: UrlTable | None = None
        self._all_in_memory, self._room = True, GENERATION

    def use(self, table: UrlTable, has_records: bool) -> None:
        self._table, self._all_in_memory = table, not has_records

    def get(self, url: Url) -> UrlRecord | None:
        if record := self._young.get(url):
            return record
        if self._all_in_memory:
            return None
        record = self._old.get(url)
        if not record and self._table and (record := self._table.record(url)):
            self._on_load(record)
        if record:
            self._remember(record)
        return record

    def put(self, record: UrlRecord, changed: bool = True) -> None:
        """Add a record, or note a change to one."""
        if self._young.get(record.url) is not record:
            self._remember(record)
        if changed:
            self._changed[record.url] = record

    def _remember(self, record: UrlRecord) -> None:
        if len(self._young) >= self._room and self._table:
            self.store()
            staying = {u: r for u, r in self._old.items() if u not in self._young and self._must_stay(r)}
            self._old, self._young, self._all_in_memory = self._young, staying, False
            self._room = GENERATION + len(staying)
        self._young[record.url] = record

    def store(self) -> None:
        """Write the records that have changed to the table."""
        if self._table and self._changed:
            changed, self._changed = self._changed, {}
            self._table.put_records(changed.values())

    def records(self, selection: Selection = Selection.ALL) -> Iterator[UrlRecord]:
        """Yield at least the selected records, in the order in which they were found."""
        if self._all_in_memory or not self._table:
            yield from list(self._young.values())
            return
        self.store()
        for stored in self._table.records(selection):
            if not (record := self._young.get(stored.url) or self._old.get(stored.url)):
                self._on_load(record := stored)
            yield record

    def reasons(self) -> set[SkipReason]:
        """Return each reason for which some URL is left out."""
        if self._all_in_memory or not self._table:
            return {record.reason for record in self._young.values() if record.reason}
        self.store()
        return self._table.reasons()
