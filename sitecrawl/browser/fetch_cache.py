"""What a rendered page's scripts ask for: whether they may have it, and keeping it for the next page."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Coroutine
from typing import Any

from sitecrawl.crawling import outlinks
from sitecrawl.crawling.scope import Scope
from sitecrawl.model import limits, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import HttpRequest, HttpResponse
from sitecrawl.model.reasons import SkipReason, UrlSkipped

_KEPT_BYTES, _OVERHEAD = 64 * limits.MIB, 4096
Download = Callable[[HttpRequest, Kind], Coroutine[Any, Any, HttpResponse]]


class BrowserFetchCache:
    """Answers the requests of the browser, and keeps recent responses in memory."""

    def __init__(self, scope: Scope, download: Download) -> None:
        self._scope, self._download = scope, download
        # The last used comes last.
        self._fetches: OrderedDict[str, asyncio.Task[HttpResponse]] = OrderedDict()
        self._sizes: dict[str, int] = {}  # of those that got a response

    def kept(self, url: str) -> HttpResponse | None:
        """Return a response that the browser has loaded, so that the crawl need not request it again."""
        return self._fetches[url].result() if url in self._sizes else None

    async def fetch(self, request: HttpRequest, kind: Kind) -> HttpResponse | None:
        """Fetch a URL and follow its redirects. Return None if it is barred or cannot be had."""
        url, scope = request.url, self._scope
        try:
            for _ in range(limits.HOPS):
                identity = urls.Base(url).url_of(url) or url
                if reason := scope.refuses(identity, kind) or (
                    SkipReason.LOGOUT if scope.logs_out(identity) else None
                ):
                    raise UrlSkipped(reason)
                response = await self._load(request._replace(url=url), kind)
                if not (onward := outlinks.of_redirect(url, response)):
                    return response
                url, request = onward.spelling, request if response.status > 303 else HttpRequest(url, {})
        except (UrlSkipped, ValueError):
            pass  # the crawl meets the same URL among the page's outlinks, and reports it then
        return None

    async def _load(self, request: HttpRequest, kind: Kind) -> HttpResponse:
        if request.method != "GET":
            return await self._download(request, kind)
        if (url := request.url) not in self._fetches:
            self._fetches[url] = asyncio.create_task(self._download(request, kind))
        self._fetches.move_to_end(url)
        response = await asyncio.shield(load := self._fetches[url])
        if self._fetches.get(url) is load:
            self._sizes[url] = (response.body.size if response.body else 0) + _OVERHEAD
        while sum(self._sizes.values()) > _KEPT_BYTES:
            self._sizes.pop(self._fetches.popitem(last=False)[0], None)
        return response
