"""The three parts that a `Crawl` is given: what to follow, what to do with it, and what is known of it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Protocol

from sitecrawl.crawling.fetched import FetchedDocument, StoredVersion
from sitecrawl.items import Item
from sitecrawl.model.outcome import Outcome
from sitecrawl.model.records import Outlink, Resumption, UrlRecord
from sitecrawl.model.urls import Url
from sitecrawl.storage.url_table import UrlTable

if TYPE_CHECKING:
    from sitecrawl.crawling.crawl import Crawl


class CrawlPolicy(Protocol):
    """Decides what is fetched, within the scope."""

    def follows(self, link: Outlink) -> bool:
        """Return whether a reference is worth a request."""

    def needs_body(self, record: UrlRecord, media_type: str) -> bool:
        """Return whether a body is worth reading, now that its headers are in."""


class Sink(Protocol):
    """Turns what is fetched into items. It changes a record only through the methods of `Crawl`."""

    def items(self, crawl: "Crawl", fetched: FetchedDocument) -> Iterable[Item]:
        """Return the items of a URL whose request is over, and see that its record is marked done."""

    def item_left(self, crawl: "Crawl", item: Item, dropped: str | None) -> None:
        """Note that an item passed every pipeline, or else why it was dropped."""

    def next_phase(self, crawl: "Crawl") -> list[Item] | None:
        """Start further work once the queue is empty, and return its first items. None ends the crawl."""

    def finish(self, crawl: "Crawl") -> Outcome:
        """Complete the work, and describe it."""


class CrawlStore(Protocol):
    """Keeps a crawl from one run to the next."""

    def open(self, crawl: "Crawl") -> tuple[UrlTable, Resumption | None]:
        """Take hold of the store. Return its records, and the unfinished pass that this run continues."""

    def stored_version(self, url: Url) -> StoredVersion | None:
        """Return what is saved of a URL."""

    def has(self, url: Url) -> bool:
        """Return whether the copy has a document or a redirect for a URL."""

    def has_page(self, url: Url) -> bool:
        """Return whether the copy has a page for a URL."""

    def was_unasked(self, url: Url) -> bool:
        """Return whether the last finished pass left a URL out as junk or as a trap."""

    def add_alias(self, url: Url, original: Url, evidence: str) -> None:
        """Make the links to a URL that is not requested lead to the page that it repeats."""

    def original_of(self, url: Url) -> Url | None:
        """Return the page that an earlier pass found a URL to repeat."""

    def has_missed(self, url: Url) -> bool:
        """Return whether a recent run guessed this URL in vain."""

    def note_response(self, fetched: FetchedDocument) -> None:
        """Note a response that has no body to save, such as a redirect or a missed guess."""

    def checkpoint(self, crawl: "Crawl") -> None:
        """Store the records that have changed."""

    def close(self) -> None:
        """Let go of the store."""
