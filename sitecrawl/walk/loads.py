"""What a rendered page's scripts ask for: whether they may have it, and keeping it for the next page."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Coroutine
from typing import Any

from sitecrawl import limits, urls
from sitecrawl.kinds import Kind
from sitecrawl.net.exchange import Answer, Question
from sitecrawl.reasons import Refusal, Sort, Why
from sitecrawl.scope import Scope
from sitecrawl.walk import outlinks

_KEPT_BYTES, _OVERHEAD = 64 * limits.MIB, 4096
Download = Callable[[Question, Kind], Coroutine[Any, Any, Answer]]


class Loads:
    def __init__(self, scope: Scope, download: Download) -> None:
        self._scope, self._download = scope, download
        self._loads: OrderedDict[str, asyncio.Task[Answer]] = OrderedDict()  # the last used comes last
        self._sizes: dict[str, int] = {}  # of those that succeeded

    def kept(self, url: str) -> Answer | None:
        """So that the copy need not ask again for what the browser has loaded."""
        return self._loads[url].result() if url in self._sizes else None

    async def fetch(self, blocked: list[str], question: Question, kind: Kind) -> Answer | None:
        """Follows redirects, as the browser would without asking. What our rules bar goes into `blocked`."""
        url, scope = question.url, self._scope
        try:
            url = urls.Base(url).resolve(url)[0] or url
            for _ in range(limits.HOPS):
                if why := scope.refuses(url, kind) or (Why.LOGOUT if scope.logs_out(url) else None):
                    raise Refusal(why)
                answer = await self._load(question._replace(url=url), kind)
                if not (target := outlinks.of_redirect(url, answer)):
                    return answer
                url, question = target[0], question if answer.status > 303 else Question(url, {})
        except Refusal as refusal:
            if refusal.why.sort is Sort.CHOICE and refusal.why is not Why.LOGOUT and question.method == "GET":
                blocked.append(url)
        except ValueError:
            pass  # no URL
        return None

    async def _load(self, question: Question, kind: Kind) -> Answer:
        if question.method != "GET":
            return await self._download(question, kind)
        if (url := question.url) not in self._loads:
            self._loads[url] = asyncio.create_task(self._download(question, kind))
        self._loads.move_to_end(url)
        answer = await asyncio.shield(load := self._loads[url])
        if answer.status == 200 and answer.body and self._loads.get(url) is load:
            self._sizes[url] = answer.body.size + _OVERHEAD
        while sum(self._sizes.values()) > _KEPT_BYTES:
            self._sizes.pop(self._loads.popitem(last=False)[0], None)
        return answer
