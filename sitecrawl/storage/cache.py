"""A cache that may grow with a site, while its memory does not."""

import pickle
from functools import cached_property
from typing import TypeVar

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
