"""Scanning a page in a worker, before the crawl gets its response."""

from typing import Any, NamedTuple

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling.outlinks import OutlinkFinder
from sitecrawl.model import limits, media
from sitecrawl.model.kinds import PAGES
from sitecrawl.model.messages import FetchOptions, HttpResponse
from sitecrawl.model.records import Outlink
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.parsing.charsets import DecodedText
from sitecrawl.parsing.document import Document

# What a crawl asks of nearly every page. Its references cost as much to send as to find again.
_PASSED_ON = ("title", "meta", "prefixes", "targets", "contacts", "code")
_LARGEST = 4 * limits.MIB  # a page is in the memory of both processes


class Page(NamedTuple):
    """All that the scan of an HTML page depends on."""

    body: bytes
    url: Url
    content_type: str


class Findings(NamedTuple):
    """What a worker sends back."""

    attributes: dict[str, Any]  # of the document
    links: list[Outlink]
    traits: str


def suits(config: CrawlConfig, options: FetchOptions, response: HttpResponse) -> bool:
    """Return whether a page is for a worker. The browser and the watch on a login need all of it here."""
    if config.arguments.render or config.arguments.complete or config.has_session or options.in_memory:
        return False
    is_small = response.body is not None and response.body.size <= _LARGEST
    return response.status == 200 and options.kind in PAGES and is_small


def scan(page: Page, finder: OutlinkFinder, with_text: bool) -> tuple[Document, Findings]:
    document = Document(page.body, page.url, media.HTML, page.content_type)
    if document.bare:
        raise LookupError("its imports may need the import map of a page that is still on its way")
    names = (*_PASSED_ON, "linked_text") if with_text else _PASSED_ON
    attributes = {name: getattr(document, name) for name in names}
    return document, Findings(attributes, finder.of_document(document), traits.of(document))


class PrescannedPage(Document):
    """A page that a worker has scanned. Asking for anything that it did not pass on scans the page here."""

    def __init__(self, page: Page, found: Findings) -> None:
        self.page, self.links, self.traits = page, found.links, found.traits
        self.body, self.url, self.media_type = page.body, page.url, media.HTML
        self.source = DecodedText(page.body, media.HTML, page.content_type, page.url, None)
        vars(self).update(found.attributes)

    def __getattr__(self, name: str) -> Any:
        super().__init__(self.body, self.url, media.HTML, self.page.content_type)
        return object.__getattribute__(self, name)
