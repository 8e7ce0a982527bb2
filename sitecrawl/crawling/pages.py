"""A crawl that emits an item for each URL of the site. savesite builds on it."""

from collections.abc import Iterator

from sitecrawl.crawling.crawl import CrawlConfig, Walk
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.outcome import Outcome
from sitecrawl.crawling.records import Outlink, State, UrlRecord
from sitecrawl.crawling.skips import SkipCategory, SkipReason, UrlSkipped
from sitecrawl.items import PAGE_FIELDS, Item, Page
from sitecrawl.parsing import media
from sitecrawl.parsing.kinds import ASSETS


class PageWalk(Walk):
    def __init__(self, config: CrawlConfig) -> None:
        super().__init__(config)
        self.in_pipelines: dict[str, FetchedDocument] = {}

    def follows(self, link: Outlink) -> bool:
        return link.kind not in ASSETS and super().follows(link)

    def needs_body(self, record: UrlRecord, media_type: str) -> bool:
        return media_type in media.PAGES

    def items(self, fetched: FetchedDocument) -> Iterator[Item]:
        record = fetched.record
        if record.state is State.ACTIVE:
            self.in_pipelines[record.url] = fetched
            yield self.page(fetched)
        elif record.change or (record.reason and record.reason.category is not SkipCategory.CHOICE):
            yield self.page(fetched)  # only news: there is nothing to save or drop

    def page(self, fetched: FetchedDocument) -> Page:
        record, body, document = fetched.record, fetched.body, fetched.document
        page = Page(dict.fromkeys(PAGE_FIELDS), read_body=body.read if body else bytes)
        page.update(
            url=str(record.url), status=record.status, depth=record.depth, meta={}, change=record.change
        )
        page.update(referrer=record.referrer, original_link=record.written)
        if record.reason:
            page["error"] = record.detail or record.reason.label
        elif record.state is State.ACTIVE:
            page["media_type"] = fetched.media_type
        if body:
            page.update(size=body.size, sha256=body.sha256)
        if document and document.media_type in media.PAGES:
            page.update(title=document.title, meta=dict(document.meta))
            page["text"] = document.text if self.arguments.text else None
        return page

    def passed(self, item: Item) -> None:
        if fetched := self._leave(item):
            self.frontier.mark(fetched.record, State.DONE)

    def dropped(self, item: Item, reason: str) -> None:
        if fetched := self._leave(item):
            fetched.record.change = None
            self.frontier.leave_out(fetched.record, UrlSkipped(SkipReason.DROPPED, reason))

    def _leave(self, item: Item) -> FetchedDocument | None:
        fetched = self.in_pipelines.pop(item["url"], None)
        if fetched:
            fetched.discard()
        return fetched if fetched and fetched.record.state is State.ACTIVE else None

    def close(self) -> Outcome:
        outcome = super().close()
        outcome.counts["pages"] = self.frontier.tally[State.DONE]
        return outcome
