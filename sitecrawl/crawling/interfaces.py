"""What the parts of a crawl ask of the job that it does: what to follow, and what is known already."""

from typing import Protocol

from sitecrawl.crawling.fetched import FetchedDocument, StoredVersion
from sitecrawl.evidence.fingerprint import PartHash
from sitecrawl.model.records import Outlink, UrlRecord
from sitecrawl.model.urls import Url


class CrawlPolicy(Protocol):
    """Decides what is fetched, within the scope."""

    def follows(self, link: Outlink) -> bool:
        """Return whether a reference is worth a request."""

    def needs_body(self, record: UrlRecord, media_type: str) -> bool:
        """Return whether a body is worth reading, now that its headers are in."""


class CrawlStore(Protocol):
    """Says what earlier runs know, and notes what this one learns besides its documents."""

    def stored_version(self, url: Url) -> StoredVersion | None:
        """Return what is saved of a URL."""

    def has(self, url: Url) -> bool:
        """Return whether the copy has a document or a redirect for a URL."""

    def has_page(self, url: Url) -> bool:
        """Return whether the copy has a page for a URL."""

    def has_part(self, part: PartHash) -> bool:
        """Return whether a document of the copy was the first to have a part. This is slow."""

    def was_unasked(self, url: Url) -> bool:
        """Return whether the last finished pass left a URL out as junk, or for want of tries."""

    def add_alias(self, url: Url, original: Url, evidence: str) -> None:
        """Make the links to a URL that is not requested lead to the page that it repeats."""

    def original_of(self, url: Url) -> Url | None:
        """Return the page that an earlier pass found a URL to repeat."""

    def has_missed(self, url: Url) -> bool:
        """Return whether a recent run guessed this URL in vain."""

    def note_response(self, fetched: FetchedDocument) -> None:
        """Note a response that has no body to save, such as a redirect or a missed guess."""
