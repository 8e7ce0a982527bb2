"""Collections that may grow with a site while memory does not, as they lie in temporary tables."""

import pickle
from functools import cached_property
from typing import Generic, TypeVar

from sitecrawl.storage.database import Database

V = TypeVar("V")
_IN_MEMORY = 10_000  # entries


class SpillingCache(dict[str, V]):
    """A dictionary of the latest entries. The older ones lie in a temporary table. None is ever changed."""

    def __init__(self) -> None:
        self._has_spilled = False
        self._recalled: set[str] = set()  # the keys in memory that the table has too

    @cached_property
    def _db(self) -> Database:
        db = Database(None, write=True)
        db.run("CREATE TABLE entries (key TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID")
        return db

    def recall(self, key: str) -> bool:
        """Bring an older entry back into memory. Return whether there is one."""
        if pickled := self._has_spilled and self._db.value("SELECT value FROM entries WHERE key = ?", key):
            self[key] = pickle.loads(pickled)
            self._recalled.add(key)
        return bool(pickled)

    def discard(self, key: str) -> None:
        """Forget one entry, and make room in memory."""
        if len(self) >= _IN_MEMORY:
            rows = ((one, pickle.dumps(value)) for one, value in self.items() if one not in self._recalled)
            self._db.run_many("REPLACE INTO entries VALUES (?, ?)", rows)
            self._has_spilled = True
            super().clear()
            self._recalled.clear()
        self.pop(key, None)
        self._recalled.discard(key)
        if self._has_spilled:
            self._db.run("DELETE FROM entries WHERE key = ?", key)

    def clear(self) -> None:
        super().clear()
        self._recalled.clear()
        if self._has_spilled:
            self._db.close()
            del self._db
            self._has_spilled = False


class WaitingLists(Generic[V]):
    """For each URL, what waits for it."""

    def __init__(self) -> None:
        self._db: Database | None = None  # until something waits

    def __contains__(self, url: str) -> bool:
        return bool(self._db and self._db.value("SELECT 1 FROM waiting WHERE url = ?", url))

    def add(self, url: str, thing: V) -> None:
        if not self._db:
            self._db = Database(None, write=True)
            self._db.run("CREATE TABLE waiting (url TEXT, pickled BLOB)")
            self._db.run("CREATE INDEX waiting_by_url ON waiting (url)")
        self._db.run("INSERT INTO waiting VALUES (?, ?)", url, pickle.dumps(thing))

    def pop(self, url: str) -> list[V]:
        """Return and forget what waits for a URL, in the order in which it was added."""
        if not self._db:
            return []
        rows = self._db.run("SELECT pickled FROM waiting WHERE url = ? ORDER BY rowid", url).fetchall()
        self._db.run("DELETE FROM waiting WHERE url = ?", url)
        return [pickle.loads(pickled) for (pickled,) in rows]

    def clear(self) -> None:
        if self._db:
            self._db.close()
        self._db = None
