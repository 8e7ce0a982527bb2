"""Knowing a page that says "not found" with status 200, by what the site answers for a made-up address."""

import asyncio
from typing import NamedTuple

from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.probes import Prober
from sitecrawl.crawling.scope import Scope
from sitecrawl.evidence import stand_ins
from sitecrawl.model import urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.urls import Url

# Answers that stay in memory. A folder whose answer was forgotten is only asked again.
_MOST_REMEMBERED = 200


class _MadeUpAnswer(NamedTuple):
    """What the site gave for an address that it cannot have."""

    words: stand_ins.PageWords | None = None
    redirect: Url | None = None


class Soft404Watch:
    """Compares each page that looks like an error page with the answer for a made-up address beside it."""

    def __init__(self, scope: Scope, prober: Prober) -> None:
        self._scope = scope
        self._prober = prober
        self._answers: dict[Url, _MadeUpAnswer] = {}
        self._asking = asyncio.Lock()

    async def check(self, fetched: FetchedDocument) -> None:
        """Raise `UrlSkipped` if a page is the site's way of saying that there is none."""
        record = fetched.record
        page = fetched.page
        if record.kind is not Kind.LINK or not page:
            return

        if fetched.says_not_found and record.hops:
            # Beside the page, a made-up address may only redirect to the page's proper title.
            at_the_top = await self._made_up_like(Url(urls.origin(record.url) + "/"))
            if at_the_top.redirect == record.url:
                raise UrlSkipped(SkipReason.NOT_FOUND, "a made-up address redirects to it too")

        is_suspect = fetched.says_not_found and not stand_ins.is_named_not_found(page)
        if not is_suspect and fetched.stored and record.change == "changed":
            is_suspect = stand_ins.has_become_a_notice(page, fetched.stored.page)
        if not is_suspect:
            return

        beside_it = await self._made_up_like(record.url)
        if beside_it.words and stand_ins.PageWords.of(page).repeats(beside_it.words):
            raise UrlSkipped(SkipReason.NOT_FOUND, "it says so, as the site does for a made-up address")

    async def _made_up_like(self, url: Url) -> _MadeUpAnswer:
        made_up = stand_ins.made_up_like(url)
        if self._scope.barred(made_up):
            return _MadeUpAnswer()

        async with self._asking:
            if made_up not in self._answers:
                if len(self._answers) >= _MOST_REMEMBERED:
                    self._answers.clear()
                self._answers[made_up] = await self._ask(made_up)
            return self._answers[made_up]

    async def _ask(self, made_up: Url) -> _MadeUpAnswer:
        answer = await self._prober.probe(made_up, Kind.MADE_UP)
        if answer.onward:
            return _MadeUpAnswer(redirect=answer.onward.url)
        if answer.page:
            return _MadeUpAnswer(words=stand_ins.PageWords.of(answer.page))
        return _MadeUpAnswer()
