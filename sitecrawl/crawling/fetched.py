"""A finished request on its way to becoming items."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sitecrawl.crawling import outlinks, traps
from sitecrawl.crawling.records import Outlink, UrlRecord
from sitecrawl.download.body import Body
from sitecrawl.download.messages import HttpResponse
from sitecrawl.download.reader import check_document
from sitecrawl.parsing import media
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.kinds import Kind
from sitecrawl.parsing.urls import Url


@dataclass(eq=False)
class FetchedDocument:
    """One URL with its response, if it got one, and what was read from that."""

    record: UrlRecord
    response: HttpResponse | None = None
    document: Document | None = None
    links: Sequence[Outlink] = ()
    unchanged: bool = False  # the copy has this very version

    @property
    def body(self) -> Body | None:
        """None unless it was a success, and was read."""
        return (
            self.response.body if self.response and not (self.record.reason or self.record.redirect) else None
        )

    @property
    def content_type(self) -> str:
        return self.response.content_type if self.response else ""

    @cached_property
    def media_type(self) -> str:
        opening = self.body.opening() if self.body else b""
        return media.identify(self.content_type, self.record.url, self.record.kind, opening)

    def scan(
        self, referrer: UrlRecord | None, prefixes: dict[str, Url], signed_in: bool, own_anchors: bool
    ) -> None:
        """Parse the body, if it is a document, and find what it leads to."""
        record = self.record
        if not self.response or not self.body or self.media_type not in media.DOCUMENTS:
            return
        check_document(self.body.size)
        inherited = referrer.charset if referrer and record.kind is not Kind.MODULE else None
        self.document = document = Document(
            self.body.read(), record.url, self.media_type, self.content_type, inherited, own_anchors
        )
        if record.kind is not Kind.PROBE:
            prefixes.update(document.prefixes)
            blocked = [Outlink(Url(url), Kind.ASSET, url) for url in self.response.blocked]
            self.links = outlinks.of_document(document, prefixes, signed_in) + blocked

    def signature(self) -> str:
        """Return what the trap rules compare a crawled page by, and "" for anything else."""
        page = self.document
        if not page or self.media_type not in media.PAGES or self.record.kind is Kind.PROBE:
            return ""
        return traps.signature(self.record, self.links, lambda: page.text)

    def discard(self) -> None:
        if self.response and self.response.body:
            self.response.body.discard()
