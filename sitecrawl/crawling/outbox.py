"""The documents whose items wait until no slower page can reveal a shorter way to them."""

from collections.abc import Iterator

from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.model.kinds import PAGES
from sitecrawl.model.urls import Url

# Documents. Each holds its body in memory, so past this many, deeper pages are not requested.
_MOST_HELD = 64


class Outbox:
    """Holds each judged document until its depth is certain."""

    def __init__(self) -> None:
        self._held: dict[Url, FetchedDocument] = {}

    @property
    def is_full(self) -> bool:
        return len(self._held) >= _MOST_HELD

    def add(self, fetched: FetchedDocument) -> None:
        self._held[fetched.record.url] = fetched

    def get(self, url: Url) -> FetchedDocument | None:
        return self._held.get(url)

    def withdraw(self, url: Url) -> None:
        self._held.pop(url, None)

    def release(self, settled_depth: float) -> Iterator[FetchedDocument]:
        """Give up the pages down to a depth, and all other documents."""
        for url, fetched in list(self._held.items()):
            record = fetched.record
            is_due = record.depth <= settled_depth or record.kind not in PAGES
            if is_due and url in self._held:
                yield self._held.pop(url)
