"""A `Page` item for each URL of a site."""

from collections.abc import Iterator

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.items import PAGE_FIELDS, Item, Page
from sitecrawl.model import media
from sitecrawl.model.kinds import ASSETS, NEVER_FETCHED
from sitecrawl.model.outcome import Outcome
from sitecrawl.model.reasons import SkipCategory, SkipReason, UrlSkipped
from sitecrawl.model.records import Outlink, State, UrlRecord


class PagesOnly:
    """The policy of a crawl that reads pages, and fetches no assets."""

    def follows(self, link: Outlink) -> bool:
        return link.kind not in ASSETS and link.kind not in NEVER_FETCHED

    def needs_body(self, record: UrlRecord, media_type: str) -> bool:
        return media_type in media.PAGES


class PageSink:
    """Emits the items, and holds each one's document until the item has left the pipelines."""

    def __init__(self) -> None:
        # By the identity of the item, since a URL that is requested again has a second one.
        self._documents: dict[int, FetchedDocument] = {}

    def items(self, crawl: Crawl, fetched: FetchedDocument) -> Iterator[Page]:
        record = fetched.record
        if record.state is State.ACTIVE:
            page = _page(fetched, crawl.config.arguments.text)
            self._documents[id(page)] = fetched
            yield page
        elif record.change or record.category not in (None, SkipCategory.CHOICE):
            yield _page(fetched, with_text=False)  # only news: there is nothing to save or drop

    def document(self, item: Item) -> FetchedDocument | None:
        """Return the document of an item that is in the pipelines, given the item as it was made."""
        return self._documents.get(id(item))

    def item_left(self, crawl: Crawl, item: Item, dropped: str | None) -> None:
        fetched = self._documents.pop(id(item), None)
        if not fetched:
            return
        fetched.discard()
        if dropped is not None and fetched.record.state is State.ACTIVE:
            crawl.frontier.leave_out(fetched.record, UrlSkipped(SkipReason.DROPPED, dropped))
        crawl.frontier.mark_done(fetched.record)

    def next_phase(self, crawl: Crawl) -> None:
        return None

    def finish(self, crawl: Crawl) -> Outcome:
        outcome = crawl.outcome()
        outcome.counts["pages"] = crawl.frontier.counts[State.DONE]
        return outcome


def _page(fetched: FetchedDocument, with_text: bool) -> Page:
    record = fetched.record
    body = fetched.body
    page = Page(dict.fromkeys(PAGE_FIELDS), read_body=body.read if body else bytes)
    page.update(url=str(record.url), status=record.status, depth=record.depth, meta={}, change=record.change)
    page.update(referrer=record.referrer, original_link=record.written)

    if record.reason:
        page["error"] = record.detail or record.reason.label
    elif record.state is State.ACTIVE:
        page["media_type"] = fetched.media_type
    if body:
        page.update(size=body.size, sha256=body.sha256)

    document = fetched.document
    if document and document.media_type in media.PAGES:
        page.update(title=document.title, meta=dict(document.meta))
        if with_text:
            page["text"] = document.text
    return page
