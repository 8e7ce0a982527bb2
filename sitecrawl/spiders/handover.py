"""Keeping track of the requests and items that a spider has yielded, since any component may drop them."""

from collections.abc import Mapping
from typing import Any

from sitecrawl.items import Item
from sitecrawl.model.records import UrlRecord


class Handover:
    """What Scrapy has been given and has not yet accounted for."""

    def __init__(self) -> None:
        self.requests: dict[str, UrlRecord] = {}  # by URL, until a callback or an errback has run
        self._items: dict[int, tuple[Item, Item]] = {}  # each copy and its original, until the pipelines

    def add_item(self, item: Item) -> Item:
        """Keep an item, and return the copy of it that components are free to edit."""
        copy = item.copy()
        self._items[id(copy)] = copy, item
        return copy

    def original(self, arrived: Any) -> Item | None:
        """Return our item that has reached the pipelines, itself or as a spider middleware's copy of it."""
        if id(arrived) in self._items:
            return self._items.pop(id(arrived))[1]
        if not isinstance(arrived, Mapping):
            return None

        def likeness(key: int) -> float:
            item = self._items[key][1]
            same = [name for name, value in item.items() if name in arrived and arrived[name] == value]
            return ("url" in same) + len(same) / len(item)

        best = max(self._items, key=likeness, default=None)
        return self._items.pop(best)[1] if best is not None and likeness(best) > 0.7 else None

    def lost(self) -> tuple[list[UrlRecord], list[Item]]:
        """Return and forget what is unaccounted for. When Scrapy is idle, that is what was dropped."""
        lost = [*self.requests.values()], [item for _, item in self._items.values()]
        self.requests, self._items = {}, {}
        return lost
