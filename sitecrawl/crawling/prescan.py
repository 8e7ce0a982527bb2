"""Scanning a page in a worker, before the crawl gets its response."""

from typing import NamedTuple

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling.outlinks import OutlinkFinder
from sitecrawl.model import limits, media
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.messages import FetchOptions, HttpResponse
from sitecrawl.model.records import Outlink
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.parsing.document import Document

# Bytes of the smallest page that goes to a worker. Sending a smaller one costs about as much as scanning it.
_SMALLEST = 32_000
# Bytes of the largest page that goes to a worker. It is in the memory of both processes.
_LARGEST = 4 * limits.MIB


class ServedPage(NamedTuple):
    """All that the scan of an HTML page depends on."""

    body: bytes
    url: Url
    content_type: str


class PageScan(NamedTuple):
    """What a worker sends back: all that a crawl asks of nearly every page.

    The references are not among it, because they cost as much to send as to find again.
    """

    links: list[Outlink]
    traits: str
    title: str | None
    meta: dict[str, str]
    prefixes: dict[str, Url]
    targets: list[tuple[Url, Kind]]
    contacts: list[str]
    code: str
    linked_text: str | None  # only if it was asked for


def suits(config: CrawlConfig, options: FetchOptions, response: HttpResponse) -> bool:
    """Return whether a page is for a worker. A rendered one, or a member's, is needed whole here."""
    if response.rendering or config.has_session or options.in_memory:
        return False
    has_a_fit_size = response.body is not None and _SMALLEST <= response.body.size <= _LARGEST
    return response.status == 200 and options.kind in PAGES and has_a_fit_size


def scan(page: ServedPage, finder: OutlinkFinder, with_text: bool) -> tuple[Document, PageScan]:
    """Scan a page, in a worker."""
    document = Document(page.body, page.url, media.HTML, page.content_type)
    if document.bare:
        raise LookupError("its imports may need the import map of a page that is still on its way")

    return document, PageScan(
        links=finder.of_document(document),
        traits=traits.of(document),
        title=document.title,
        meta=document.meta,
        prefixes=document.prefixes,
        targets=document.targets,
        contacts=document.contacts,
        code=document.code,
        linked_text=document.linked_text if with_text else None,
    )


class PrescannedPage(Document):
    """A page that a worker has scanned. It is scanned here only if it is asked for more than that sent."""

    def __init__(self, served: ServedPage, found: PageScan) -> None:
        super().__init__(served.body, served.url, media.HTML, served.content_type, scan_later=True)
        self.page = served
        self.links = found.links
        self.traits = found.traits

        # These are cached properties of a `Document`, so a value that is set is never worked out.
        self.title = found.title
        self.meta = found.meta
        self.prefixes = found.prefixes
        self.targets = found.targets
        self.contacts = found.contacts
        self.code = found.code
        if found.linked_text is not None:
            self.linked_text = found.linked_text
