"""Requests that are made only to judge other answers by: a made-up address, and a second visit to a page."""

from collections import defaultdict
from collections.abc import Callable

from sitecrawl.crawling import outlinks
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.scope import Scope
from sitecrawl.evidence import stand_ins
from sitecrawl.model import urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import UrlRecord
from sitecrawl.model.urls import Url

Listener = Callable[[FetchedDocument], None]
_MOST_CONTROLS = 20


class Controls:
    """Asks for each control once, and holds back the pages that cannot be judged without it."""

    def __init__(self, scope: Scope, frontier: Frontier, go_on: Listener) -> None:
        """`go_on` gets each page that was held back, once its control has answered."""
        self._scope, self._frontier, self._go_on = scope, frontier, go_on
        self._listeners: defaultdict[Url, list[Listener]] = defaultdict(list)
        self._made_up: dict[Url, stand_ins.PageWords | None] = {}
        self._error_pages: dict[Url, Url] = {}  # where each made-up address redirects to

    def answered(self, control: FetchedDocument) -> None:
        if control.record.kind is Kind.MADE_UP:
            self._made_up[control.record.url] = stand_ins.PageWords.of(control.page) if control.page else None
            if onward := control.response and outlinks.of_redirect(control.record.url, control.response):
                self._error_pages[control.record.url] = onward.url
        for listener in self._listeners.pop(control.record.url, ()):
            listener(control)

    def visit_again(self, page: UrlRecord, listener: Listener, kind: Kind = Kind.REVISIT) -> Url:
        again = UrlRecord(Url(f"{page.url}#{kind}"), kind, page.depth, spelling=page.spelling)
        self._listeners[again.url].append(listener)
        self._request(again)
        return again.url

    def _request(self, control: UrlRecord) -> None:
        if not (record := self._frontier.offer(control, exempt=True)).pending:
            self._frontier.respell(record, control.spelling)
            self._frontier.requeue(record)  # it has answered before, perhaps in an earlier run of this pass

    def waits_for_made_up(self, fetched: FetchedDocument) -> bool:
        """Hold back a page that says "not found". Raise if a made-up address gives the same page."""
        record, page = fetched.record, fetched.page
        if record.kind is not Kind.LINK or not page:
            return False
        if fetched.says_not_found and record.hops:
            # Beside the page, a made-up address may only redirect to the page's proper title.
            top = stand_ins.made_up_like(Url(urls.origin(record.url) + "/"))
            if self._waits_for(top, fetched):
                return True
            if self._error_pages.get(top) == record.url:
                raise UrlSkipped(SkipReason.NOT_FOUND, "a made-up address redirects to it too")
        is_suspect = fetched.says_not_found and not stand_ins.is_named_not_found(page)
        if not is_suspect and fetched.stored and record.change == "changed":
            is_suspect = stand_ins.has_become_a_notice(page, fetched.stored.page)
        if not is_suspect:
            return False
        if self._waits_for(url := stand_ins.made_up_like(record.url), fetched):
            return True
        if (answer := self._made_up.get(url)) and stand_ins.PageWords.of(page).repeats(answer):
            raise UrlSkipped(SkipReason.NOT_FOUND, "it says so, as the site does for a made-up address")
        return False

    def _waits_for(self, made_up: Url, fetched: FetchedDocument) -> bool:
        """Hold back a page until a made-up address has answered, unless it has or may not be asked for."""
        if made_up in self._made_up:
            return False
        if made_up not in self._listeners:
            if len(self._made_up) + len(self._listeners) >= _MOST_CONTROLS or self._scope.barred(made_up):
                return False
            self._request(UrlRecord(made_up, Kind.MADE_UP, 0))
        self._listeners[made_up].append(lambda _: self._go_on(fetched))
        return True
