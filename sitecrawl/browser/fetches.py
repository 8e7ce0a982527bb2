"""Answering what the scripts of a crawl's pages ask for, through the crawl's own downloader."""

import asyncio
import re
from collections import OrderedDict
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from sitecrawl.crawling import outlinks
from sitecrawl.crawling.scope import Scope
from sitecrawl.model import limits, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import HttpRequest, HttpResponse
from sitecrawl.model.reasons import UrlSkipped
from sitecrawl.model.urls import Url
from sitecrawl.parsing.secrets import BLANK, Secrets

Download = Callable[[HttpRequest, Kind], Coroutine[Any, Any, HttpResponse]]

# Bytes of responses that stay in memory.
_KEPT_BYTES = 64 * limits.MIB

# Bytes that each response counts for beyond its body, so that empty ones are bounded too.
_OVERHEAD = 4096

_GRAPHQL_QUERY = re.compile(rb'"query"\s*:\s*"(?:\s|\\n)*(?:query\b|\{|fragment\b)')


class BrowserFetchCache:
    """Answers the requests of the browser, and keeps recent responses in memory.

    A script may put a secret in an address. The crawl knows that address only without it.
    """

    def __init__(self, scope: Scope, download: Download, secrets: Secrets) -> None:
        self._scope = scope
        self._download = download
        self._secrets = secrets
        # The last used comes last.
        self._fetches: OrderedDict[str, asyncio.Task[HttpResponse]] = OrderedDict()
        self._sizes: dict[str, int] = {}  # of those that got a response
        self._keys: dict[str, str] = {}

    def _known_as(self, address: str) -> str:
        blanked = self._secrets.blanked_text(address)
        if BLANK not in blanked:
            return address
        return urls.without_parameters(Url(blanked), lambda parameter: BLANK in parameter)

    def key_for(self, url: str) -> str | None:
        """Return the Authorization header that a script has sent to a URL, if one has."""
        return self._keys.get(self._known_as(url))

    def kept(self, url: str) -> HttpResponse | None:
        """Return a response that the browser has loaded, so that the crawl need not request it again."""
        url = self._known_as(url)
        return self._fetches[url].result() if url in self._sizes else None

    async def fetch(self, request: HttpRequest, kind: Kind) -> HttpResponse | None:
        """Fetch a URL and follow its redirects. Return None if it is barred or cannot be had."""
        # The crawl meets the same URL among the page's outlinks, and reports a failure then.
        with suppress(UrlSkipped, ValueError):
            for _ in range(limits.HOPS):
                if self._is_barred(request, kind):
                    return None

                response = await self._load(request, kind)
                onward = outlinks.of_redirect(request.url, response)
                if not onward:
                    return response
                request = _redirected(request, onward.spelling, response.status)
        return None

    def _is_barred(self, request: HttpRequest, kind: Kind) -> bool:
        scope = self._scope
        if scope.skips_actions and scope.is_site(request.url) and not _only_reads(request):
            return True
        url = identity(request.url) or request.url
        return bool(scope.refuses(url, kind) or scope.logs_out(url))

    async def _load(self, request: HttpRequest, kind: Kind) -> HttpResponse:
        if request.method != "GET":
            return await self._download(request, kind)

        url = self._known_as(request.url)
        if key := request.headers.get("authorization"):
            self._keys[url] = key
        if url not in self._fetches:
            self._fetches[url] = asyncio.create_task(self._download(request, kind))
        self._fetches.move_to_end(url)
        task = self._fetches[url]
        response = await asyncio.shield(task)

        if self._fetches.get(url) is task:  # else it has been pushed out meanwhile
            body_size = response.body.size if response.body else 0
            self._sizes[url] = body_size + _OVERHEAD

        while sum(self._sizes.values()) > _KEPT_BYTES:
            oldest, _ = self._fetches.popitem(last=False)
            self._sizes.pop(oldest, None)
        return response


def _redirected(request: HttpRequest, url: str, status: int) -> HttpRequest:
    """Return the request that follows a redirect. As in a browser, a key stays with its origin."""
    headers = dict(request.headers)
    if urls.origin(url) != urls.origin(request.url):
        headers.pop("authorization", None)

    keeps_method = status > 303  # 307 and 308
    if keeps_method:
        return request._replace(url=url, headers=headers)
    return HttpRequest(url, {name: value for name, value in headers.items() if name == "authorization"})


def _only_reads(request: HttpRequest) -> bool:
    if request.method in ("GET", "HEAD"):
        return True
    return bool(_GRAPHQL_QUERY.search(request.data)) and b"mutation" not in request.data


def identity(address: str) -> Url | None:
    """Return the crawl's spelling of an address that the browser gives."""
    return urls.Base(address).url_of(address)
