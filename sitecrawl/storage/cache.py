"""A cache that forgets nothing, and yet takes little memory."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from sitecrawl.model.scratch import Scratch

V = TypeVar("V")

# Entries that stay in memory, which is a few megabytes. Most sites have fewer files.
_MOST_IN_MEMORY = 10_000


class SpillingCache(Generic[V]):
    """Has the latest entries in `recent`, where callers read and add them, and the older ones on disk.

    A value is never changed, only discarded.
    """

    def __init__(self) -> None:
        self.recent: dict[str, V] = {}
        self._older = Scratch[V]()
        self._in_both: set[str] = set()

    def recall(self, keys: Iterable[str]) -> None:
        """Bring the older entries of some keys back into `recent`. One call for many is cheapest."""
        if self._older.is_unused:
            return
        for key, value in self._older.items([key for key in keys if key not in self.recent]):
            self.recent[key] = value
            self._in_both.add(key)

    def discard(self, key: str) -> None:
        """Forget one entry. Only this makes room in memory, so `recent` keeps all else until it is called."""
        if len(self.recent) >= _MOST_IN_MEMORY:
            self._spill()
        self.recent.pop(key, None)
        self._in_both.discard(key)
        self._older.pop(key)

    def _spill(self) -> None:
        self._older.add_all((key, value) for key, value in self.recent.items() if key not in self._in_both)
        self.recent.clear()
        self._in_both.clear()

    def clear(self) -> None:
        self.recent.clear()
        self._in_both.clear()
        self._older.clear()
