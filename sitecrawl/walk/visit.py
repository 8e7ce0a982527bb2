"""An answered request on its way to becoming items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sitecrawl import media
from sitecrawl.kinds import Kind
from sitecrawl.net.body import Body
from sitecrawl.net.exchange import Answer
from sitecrawl.net.reading import check_document
from sitecrawl.scan.document import Document
from sitecrawl.urls import Url
from sitecrawl.walk import outlinks, traps
from sitecrawl.walk.entry import Entry, Outlink


@dataclass(eq=False)
class Visit:
    entry: Entry
    answer: Answer | None = None
    document: Document | None = None
    links: Sequence[Outlink] = ()
    unchanged: bool = False  # the copy has this very version

    @property
    def body(self) -> Body | None:
        """None unless it was a success, and was read."""
        return self.answer.body if self.answer and not (self.entry.why or self.entry.redirect) else None

    @property
    def content_type(self) -> str:
        return self.answer.content_type if self.answer else ""

    @cached_property
    def media_type(self) -> str:
        opening = self.body.opening() if self.body else b""
        return media.identify(self.content_type, self.entry.url, self.entry.kind, opening)

    def scan(
        self, entries: Mapping[Url, Entry], prefixes: dict[str, Url], signed_in: bool, own_anchors: bool
    ) -> None:
        """Parse the body, if it is a document, and find what it leads to."""
        entry = self.entry
        if not self.answer or not self.body or self.media_type not in media.DOCUMENTS:
            return
        check_document(self.body.size)
        referrer = entries.get(entry.referrer) if entry.referrer and entry.kind is not Kind.MODULE else None
        inherited = referrer.charset if referrer else None
        document = Document(
            self.body.read(), entry.url, self.media_type, self.content_type, inherited, own_anchors
        )
        self.document, entry.charset = document, document.source.served
        if entry.kind is Kind.PROBE:
            return
        prefixes.update(document.prefixes)
        blocked = [Outlink(Url(url), Kind.ASSET, url) for url in self.answer.blocked]
        self.links = outlinks.of_document(document, prefixes, signed_in) + blocked
        if self.media_type in media.PAGES:
            entry.signature = traps.signature(entry, self.links, lambda: document.text)

    def discard(self) -> None:
        if self.answer and self.answer.body:
            self.answer.body.discard()
