"""The guard against actions that no list of words knows, for a crawl that is signed in.

Of each new shape of address that may act, one request goes alone. If a page comes, the rest follow. If the
answer only sends the visitor back, or says no more than "OK", the rest are left out.
"""

from collections.abc import Iterable

from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.interfaces import CrawlStore
from sitecrawl.crawling.scope import Scope
from sitecrawl.evidence import actions, stand_ins
from sitecrawl.model import urls
from sitecrawl.model.messages import PERMANENT
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import NEVER_JUNK, State, UrlRecord
from sitecrawl.model.urls import Url


class ActionGuard:
    """Holds back the links of a shape until one of them has answered."""

    def __init__(self, scope: Scope, frontier: Frontier, store: CrawlStore | None) -> None:
        self._scope = scope
        self._frontier = frontier
        self._store = store
        self._harmless: set[str] = set()
        self._icons: set[Url] = set()  # the addresses of links that have no words
        self._trials: dict[Url, str] = {}  # the shape of each address that is out alone
        self._held: dict[str, list[Url]] = {}  # by the shape that has such an address out
        self.acting: dict[str, Url] = {}  # each shape that has acted, with the address that showed it

    def holds_back(self, record: UrlRecord) -> bool:
        """Return whether a link whose turn has come is left out, or waits for the first of its shape."""
        shape = self._shape_in_doubt(record)
        if not shape or record.url in self._trials:
            return False

        if shape in self.acting:
            detail = f"it is like {urls.target(self.acting[shape])}, which may have acted"
            self._frontier.leave_out(record, UrlSkipped(SkipReason.ACTION, detail), State.REFUSED)
            return True
        if shape in self._held:
            self._held[shape].append(record.url)
            return True

        self._trials[record.url] = shape
        self._held[shape] = []
        return False

    def _shape_in_doubt(self, record: UrlRecord) -> str | None:
        is_vouched_for = record.hint in NEVER_JUNK or record.depth == 0 or record.hops > 0
        if not self._scope.skips_actions or is_vouched_for:
            return None
        shape = actions.shape_that_may_act(record.url, is_an_icon=record.url in self._icons)
        if not shape or shape in self._harmless or (self._store and self._store.has_page(record.url)):
            return None
        return shape

    def check(self, fetched: FetchedDocument) -> None:
        """Judge the answer for an address that was out alone. Raise `UrlSkipped` if it has acted."""
        if self._scope.skips_actions and fetched.page:
            self._icons.update(map(self._scope.clean, actions.icons_on(fetched.page)))

        record = fetched.record
        shape = self._trials.get(record.url)
        response = fetched.response
        if not shape or not response or response.status >= 400:  # an error says nothing, so another is tried
            return

        sign = self._sign_of_an_action(fetched)
        if not sign:
            self._harmless.add(shape)
            return
        self.acting[shape] = record.url
        raise UrlSkipped(SkipReason.MAY_HAVE_ACTED, sign)

    def _sign_of_an_action(self, fetched: FetchedDocument) -> str | None:
        assert fetched.response
        page = fetched.page
        if fetched.onward and fetched.response.status not in PERMANENT:
            is_back = self._leads_back(fetched.record, fetched.onward.url, fetched.onward.fragment)
            return "it only sent the visitor back" if is_back else None
        if (
            page
            and page.forward
            and page.forward.url
            and self._leads_back(fetched.record, page.forward.url, "")
        ):
            return "it only sent the visitor back"
        if not fetched.onward and actions.is_a_bare_status(fetched.response):
            return "its answer was empty, or no more than a status"
        return None

    def _leads_back(self, record: UrlRecord, target: Url, fragment: str) -> bool:
        """A redirect to a longer form of its own address, or to a part of a page, is that of a permalink."""
        if not self._scope.is_site(target) or stand_ins.names_a_sign_in(target):
            return False
        own_path = record.url.partition("?")[0]
        path = target.partition("?")[0]
        if record.referrer and path == record.referrer.partition("?")[0] and path != own_path:
            return True
        if own_path.startswith(path.removesuffix("/") + "/") and path != own_path:
            return True

        is_a_permalink = bool(fragment) or (path.startswith(own_path) and path != own_path)
        known = self._frontier.get(self._scope.clean(target))
        return not is_a_permalink and known is not None and known is not record and known.status is not None

    def release(self, record: UrlRecord) -> None:
        """Note that a request is over. If it was out alone, those that have waited get their turn again."""
        if shape := self._trials.pop(record.url, None):
            self._requeue(self._held.pop(shape))

    def release_all(self) -> bool:
        """Queue what waits for an address that was never sent, as under a limit. Return whether any does."""
        held = [url for waiting in self._held.values() for url in waiting]
        self._trials.clear()
        self._held.clear()
        self._requeue(held)
        return bool(held)

    def _requeue(self, held: Iterable[Url]) -> None:
        for record in map(self._frontier.get, held):
            if record and record.state is State.QUEUED:
                self._frontier.requeue(record)
