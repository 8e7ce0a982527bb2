"""A crawl that emits an item for each URL of the site. savesite builds on it."""

from collections.abc import Iterator

from sitecrawl import media
from sitecrawl.items import PAGE_FIELDS, Item, Page
from sitecrawl.kinds import ASSETS
from sitecrawl.reasons import Refusal, Sort, Why
from sitecrawl.walk.base import Job, Walk
from sitecrawl.walk.entry import Entry, Outlink, State
from sitecrawl.walk.outcome import Outcome
from sitecrawl.walk.visit import Visit


class PageWalk(Walk):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.in_pipelines: dict[str, Visit] = {}

    def follows(self, link: Outlink) -> bool:
        return link.kind not in ASSETS and super().follows(link)

    def wants(self, entry: Entry, media_type: str) -> bool:
        return media_type in media.PAGES

    def items(self, visit: Visit) -> Iterator[Item]:
        entry = visit.entry
        if entry.state is State.ACTIVE:
            self.in_pipelines[entry.url] = visit
            yield self.page(visit)
        elif entry.change or (entry.why and entry.why.sort is not Sort.CHOICE):
            yield self.page(visit)  # only news: there is nothing to save or drop

    def page(self, visit: Visit) -> Page:
        entry, body, document = visit.entry, visit.body, visit.document
        page = Page(dict.fromkeys(PAGE_FIELDS), read_body=body.read if body else bytes)
        page.update(url=str(entry.url), status=entry.status, depth=entry.depth, meta={}, change=entry.change)
        page.update(referrer=entry.referrer, original_link=entry.written)
        if entry.why:
            page["error"] = entry.detail or entry.why.label
        elif entry.state is State.ACTIVE:
            page["media_type"] = visit.media_type
        if body:
            page.update(size=body.size, sha256=body.sha256)
        if document and document.media_type in media.PAGES:
            page.update(title=document.title, meta=dict(document.meta))
            page["text"] = document.text if self.arguments.text else None
        return page

    def passed(self, item: Item) -> None:
        if visit := self._leave(item):
            self.frontier.mark(visit.entry, State.DONE)

    def dropped(self, item: Item, reason: str) -> None:
        if visit := self._leave(item):
            visit.entry.change = None
            self.frontier.leave_out(visit.entry, Refusal(Why.DROPPED, reason))

    def _leave(self, item: Item) -> Visit | None:
        visit = self.in_pipelines.pop(item["url"], None)
        if visit:
            visit.discard()
        return visit if visit and visit.entry.state is State.ACTIVE else None

    def close(self) -> Outcome:
        outcome = super().close()
        outcome.counts["pages"] = self.frontier.tally[State.DONE]
        return outcome
