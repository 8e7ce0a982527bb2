"""Keeping track of the requests and items that a spider has yielded, since any component may drop them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sitecrawl.items import Item
from sitecrawl.model.records import UrlRecord


class _Handed(NamedTuple):
    item: Item
    copy: Item
    # The copy's key "url", which is a string object of its own. A middleware that copies the item carries
    # it along, whatever it does to the values.
    ticket: str


class Handover:
    """What Scrapy has been given and has not yet accounted for."""

    def __init__(self) -> None:
        self.requests: dict[str, UrlRecord] = {}  # by URL, until a callback or an errback has run
        self._items: dict[int, _Handed] = {}  # by the identity of the ticket, until the pipelines
        self._tickets: dict[int, int] = {}  # by the identity of the copy

    def add_item(self, item: Item) -> Item:
        """Keep an item, and return the copy of it that components are free to edit."""
        copy, ticket = item.copy(), "".join(("u", "rl"))
        copy.clear()
        copy[ticket] = None
        copy.update(item)
        self._items[id(ticket)], self._tickets[id(copy)] = _Handed(item, copy, ticket), id(ticket)
        return copy

    def original(self, arrived: Any) -> Item | None:
        """Return our item that has reached the pipelines, itself or as a spider middleware's copy of it."""
        ticket = self._tickets.get(id(arrived))
        if ticket is None and isinstance(arrived, Mapping):
            ticket = next(filter(self._items.__contains__, map(id, arrived)), None)
        if ticket is None:
            return None
        handed = self._items.pop(ticket)
        del self._tickets[id(handed.copy)]
        return handed.item

    def lost(self) -> tuple[list[UrlRecord], list[Item]]:
        """Return and forget what is unaccounted for. When Scrapy is idle, that is what was dropped."""
        lost = [*self.requests.values()], [handed.item for handed in self._items.values()]
        self.requests, self._items, self._tickets = {}, {}, {}
        return lost
