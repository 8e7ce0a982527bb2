"""The scratch database: a place on disk for whatever grows with a site, so that memory does not."""

import json
import pickle
import sqlite3
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from sitecrawl.model.errors import CrawlError

V = TypeVar("V")


class Scratch(Generic[V]):
    """Values under keys. A key may have several, which stay in the order in which they were added.

    They lie in a temporary SQLite file. That is made when the first is added, and vanishes with the object or
    the process.
    """

    def __init__(self) -> None:
        self._db: sqlite3.Connection | None = None

    @property
    def is_unused(self) -> bool:
        return not self._db

    def __contains__(self, key: str) -> bool:
        return any(self._run("SELECT 1 FROM entries WHERE key = ? LIMIT 1", key))

    def add(self, key: str, value: V) -> None:
        self.add_all([(key, value)])

    def add_all(self, entries: Iterable[tuple[str, V]]) -> None:
        rows = ((key, pickle.dumps(value)) for key, value in entries)
        try:
            if not self._db:
                self._db = self._open()
            self._db.executemany("INSERT INTO entries VALUES (?, ?)", rows)
        except sqlite3.OperationalError as error:
            raise CrawlError(f"cannot write a temporary file in {tempfile.gettempdir()}: {error}") from error

    def values(self, *keys: str) -> Iterator[V]:
        """Yield the values of some keys, in the order in which they were added."""
        marks = ", ".join("?" * len(keys))
        for (pickled,) in self._run(
            f"SELECT value FROM entries WHERE key IN ({marks}) ORDER BY rowid", *keys
        ):
            yield pickle.loads(pickled)

    def items(self, keys: Sequence[str]) -> Iterator[tuple[str, V]]:
        """Yield those of some keys that have a value, each with it. Any number of keys takes one query."""
        query = (
            "SELECT entries.key, entries.value FROM json_each(?) wanted "
            "CROSS JOIN entries ON entries.key = wanted.value"
        )
        for key, pickled in self._run(query, json.dumps(keys)):
            yield key, pickle.loads(pickled)

    def counts(self) -> dict[str, int]:
        """Return the number of values of each key, in the order in which the keys first came."""
        return dict(self._run("SELECT key, count(*) FROM entries GROUP BY key ORDER BY min(rowid)"))

    def pop(self, key: str) -> list[V]:
        """Return the values of a key, and forget them."""
        values = list(self.values(key))
        if values:
            self._run("DELETE FROM entries WHERE key = ?", key)
        return values

    def clear(self) -> None:
        """Forget everything, and give the file back."""
        if self._db:
            self._db.close()
        self._db = None

    def _open(self) -> sqlite3.Connection:
        # A crawl that the API runs in a thread hands its omissions to the caller's thread.
        db = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, db.close)
        db.execute("CREATE TABLE entries (key TEXT, value BLOB)")
        db.execute("CREATE INDEX entries_by_key ON entries (key)")
        return db

    def _run(self, statement: str, *values: str) -> Iterable[tuple[Any, ...]]:
        return self._db.execute(statement, values) if self._db else []
