"""Knowing a page that the site keeps behind a login, so that no sign-in form is saved in its place."""

import asyncio
from urllib.parse import unquote

from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.probes import Prober
from sitecrawl.crawling.scope import Scope
from sitecrawl.evidence import shapes, stand_ins
from sitecrawl.model import urls
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import Hint, UrlRecord
from sitecrawl.model.urls import Url


class SignInWatch:
    """Looks at where a page redirects to, if that may be a sign-in form. Each such form is requested once."""

    def __init__(self, scope: Scope, prober: Prober, force: bool) -> None:
        """With `force`, a form may take the place of a saved page."""
        self._scope = scope
        self._prober = prober
        self._force = force
        self._forms: set[str] = set()  # by their shape, since each link to one has another way back
        self._asking = asyncio.Lock()

    async def check(self, fetched: FetchedDocument) -> None:
        """Raise `UrlSkipped` if an answer asks for a login in place of its page."""
        record = fetched.record
        if record.kind not in PAGES or stand_ins.names_a_sign_in(record.url):
            return

        if fetched.onward:
            if await self._leads_to_a_form(record, fetched.onward.url):
                raise _behind_a_login(fetched, f"it leads to {fetched.onward.url.partition('?')[0]}")
        elif self._has_become_a_form(fetched):
            raise _behind_a_login(fetched, "a sign-in form came in its place")

    def _has_become_a_form(self, fetched: FetchedDocument) -> bool:
        if self._force or not fetched.page or not fetched.stored or fetched.record.change != "changed":
            return False
        return stand_ins.has_become_a_sign_in(fetched.page, fetched.stored.page)

    async def _leads_to_a_form(self, record: UrlRecord, target: Url) -> bool:
        own_path = unquote(urls.target(record.url).partition("?")[0])
        has_way_back = own_path != "/" and own_path in unquote(target.partition("?")[2])
        if not has_way_back and not stand_ins.names_a_sign_in(target):
            return False
        if self._scope.refuses(target, Kind.LINK):
            return False

        form = shapes.with_parameters(target.partition("?")[0], map(shapes.masked, urls.parameters(target)))
        async with self._asking:
            if form not in self._forms:
                answer = await self._prober.probe(target)
                if answer.page and stand_ins.is_sign_in_form(answer.page):
                    self._forms.add(form)
        return form in self._forms


def _behind_a_login(fetched: FetchedDocument, how: str) -> UrlSkipped:
    """A link to reply or to edit asks for a login too, but no page is missing for that."""
    record = fetched.record
    is_a_tool = record.hint == Hint.TOOL_WORD or shapes.names_an_action(record.url)
    if is_a_tool and not fetched.stored:
        return UrlSkipped(SkipReason.JUNK, "that lead to a sign-in form")
    return UrlSkipped(SkipReason.SIGN_IN, how)
