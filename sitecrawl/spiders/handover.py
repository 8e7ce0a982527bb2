"""Keeping track of the requests and items that a spider has yielded, since any component may drop them."""

from collections.abc import MutableMapping
from itertools import count
from typing import Any

from sitecrawl.items import Item
from sitecrawl.model.records import UrlRecord

# The field that ties an item, and any copy of it, to its document. It is taken out before the pipelines.
TICKET = "sitecrawl_ticket"


class Handover:
    """What Scrapy has been given and has not yet accounted for."""

    def __init__(self) -> None:
        self.requests: dict[str, UrlRecord] = {}  # by URL, until a callback or an errback has run
        self._items: dict[int, Item] = {}  # by ticket, until the pipelines
        self._tickets = count(1)

    def add_item(self, item: Item) -> Item:
        """Keep an item, and return the copy of it that components are free to edit."""
        ticket = next(self._tickets)
        self._items[ticket] = item
        copy = item.copy()
        copy[TICKET] = ticket
        return copy

    def take_original(self, arrived: Any) -> Item | None:
        """Take the ticket out of what has reached the pipelines. Return the item that it was given for."""
        if not isinstance(arrived, MutableMapping):
            return None
        return self._items.pop(arrived.pop(TICKET, None), None)

    def take_lost(self) -> tuple[list[UrlRecord], list[Item]]:
        """Return and forget what is unaccounted for. When Scrapy is idle, that is what was dropped."""
        lost = list(self.requests.values()), list(self._items.values())
        self.requests.clear()
        self._items.clear()
        return lost
