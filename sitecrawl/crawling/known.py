"""The records of a crawl: the recently used ones in memory, and the rest in a table on disk.

Memory holds two generations. When the young one is full, it becomes the old one, and the old one is dropped.
A record that is used moves to the young one, so those in use never leave.
"""

from collections.abc import Callable, Iterable, Iterator

from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.records import Selection, UrlRecord
from sitecrawl.model.urls import Url
from sitecrawl.storage.url_table import UrlTable

# Records. Most sites fit in one generation, and two take a few megabytes.
GENERATION = 5000


class KnownUrls:
    """Gives one object for a URL for as long as that is in use. A small crawl never reads the table."""

    def __init__(self, on_load: Callable[[UrlRecord], None], must_stay: Callable[[UrlRecord], bool]) -> None:
        """`on_load` gets each record that is read from the table. One that `must_stay` is never dropped."""
        self._on_load = on_load
        self._must_stay = must_stay
        self._young: dict[Url, UrlRecord] = {}
        self._old: dict[Url, UrlRecord] = {}
        self._changed: dict[Url, UrlRecord] = {}  # since they were last stored
        self._table: UrlTable | None = None
        self._all_in_memory = True
        self._room = GENERATION  # of the young generation

    def use(self, table: UrlTable, has_records: bool) -> None:
        self._table = table
        self._all_in_memory = not has_records

    def get(self, url: Url) -> UrlRecord | None:
        record = self._young.get(url)
        if record or self._all_in_memory:
            return record

        record = self._old.get(url) or self._load(url)
        if record:
            self._remember(record)
        return record

    def _load(self, url: Url) -> UrlRecord | None:
        record = self._table.record(url) if self._table else None
        if record:
            self._on_load(record)
        return record

    def plain_links_on_disk(self, urls: Iterable[Url], deepest: int) -> set[Url]:
        """Ask the table for its `plain_links` among the URLs that are not in memory. That loads no record."""
        if self._all_in_memory or not self._table:
            return set()
        on_disk = [url for url in urls if url not in self._young and url not in self._old]
        return self._table.plain_links(on_disk, deepest) if on_disk else set()

    def put(self, record: UrlRecord, changed: bool = True) -> None:
        """Add a record, or note a change to one."""
        if self._young.get(record.url) is not record:
            self._remember(record)
        if changed:
            self._changed[record.url] = record

    def _remember(self, record: UrlRecord) -> None:
        if len(self._young) >= self._room and self._table:
            self._begin_generation()
        self._young[record.url] = record

    def _begin_generation(self) -> None:
        self.store()
        staying = {
            url: record
            for url, record in self._old.items()
            if url not in self._young and self._must_stay(record)
        }
        self._old = self._young
        self._young = staying
        self._room = GENERATION + len(staying)
        self._all_in_memory = False

    def store(self) -> None:
        """Write the records that have changed to the table."""
        if self._table and self._changed:
            changed = self._changed
            self._changed = {}
            self._table.put_records(changed.values())

    def records(self, selection: Selection = Selection.ALL) -> Iterator[UrlRecord]:
        """Yield at least the selected records, in the order in which they were found."""
        if self._all_in_memory or not self._table:
            yield from list(self._young.values())
            return

        self.store()
        for stored in self._table.records(selection):
            in_memory = self._young.get(stored.url) or self._old.get(stored.url)
            if not in_memory:
                self._on_load(stored)
            yield in_memory or stored

    def reasons(self) -> set[SkipReason]:
        """Return each reason for which some URL is left out."""
        if self._all_in_memory or not self._table:
            return {record.reason for record in self._young.values() if record.reason}
        self.store()
        return self._table.reasons()
