"""Sending a request to an allowed address, directly or through a proxy."""

import asyncio
import re
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from time import monotonic

import aiohttp
from yarl import URL

from sitecrawl.arguments import Arguments
from sitecrawl.download import proxies, sockets
from sitecrawl.download.addresses import AddressGuard, Resolver
from sitecrawl.download.proxy_faults import ProxyJudge
from sitecrawl.download.sessions import Sessions
from sitecrawl.model import urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import FetchOptions, HttpRequest, HttpResponse

_Opened = tuple[aiohttp.ClientResponse, HttpResponse]
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


@dataclass(frozen=True)
class ClientSettings:
    """The part of the client's set-up that comes from Scrapy's settings."""

    max_wait: float
    allow_private: bool
    tls: Callable[[], ssl.SSLContext]


class Connections:
    """The connections of one run. The `HttpClient` owns it."""

    def __init__(
        self, arguments: Arguments, settings: ClientSettings, is_site: Callable[[str], bool]
    ) -> None:
        self._timeout, self._settings, self._is_site = arguments.timeout, settings, is_site
        guard, self._resolver = AddressGuard(settings.allow_private), Resolver()
        self._sessions = Sessions(self._resolver, guard, self._timeout)
        self._proxy_judge = ProxyJudge(self._resolver, guard, self._timeout)
        # Half of the sockets may be busy. The other half may idle, for the first few hosts.
        half = sockets.allowance() // 2
        self.places, self._most_kept = asyncio.Semaphore(half), max(1, half // arguments.concurrency)
        self._kept_alive: set[str] = set()

    async def send(self, request: HttpRequest, options: FetchOptions) -> _Opened:
        """Send a request, and return its response as far as the end of the headers."""
        if not request.proxy:
            return await self._open(request)
        async with asyncio.timeout(self._timeout):
            await self._proxy_judge.admit(request.url)
        try:
            wire, response = await self._open(request)
        except (aiohttp.ClientError, OSError) as error:
            if sockets.ran_out(error):
                raise
            raise self._proxy_judge.of_error(request, error) from None
        if failure := self._proxy_judge.of_response(request, response, options.kind is Kind.ROBOTS):
            wire.close()
            raise failure
        return wire, response

    async def _open(self, request: HttpRequest) -> _Opened:
        secure = request.url.startswith("https")
        proxy = None if proxies.is_socks(request.proxy) else request.proxy
        # Through a tunnel, the request's own headers are for the site's eyes.
        for_proxy = {"Proxy-Authorization": request.proxy_login} if proxy and request.proxy_login else {}
        # A site's ETag or cookie may hold what cannot be sent back.
        headers = {name: value for name, value in request.headers.items() if not _CONTROL.search(value)}
        sent = monotonic()
        async with asyncio.timeout(self._timeout):
            wire = await self._sessions.of(request, self._keeps_alive(request.url)).request(
                request.method,
                _verbatim(request.url),
                headers=headers if secure else headers | for_proxy,
                data=request.data or None,
                allow_redirects=False,
                proxy=proxy,
                proxy_headers=for_proxy if secure else None,
                ssl=self._tls if secure or (proxy and proxy.startswith("https")) else True,
            )
        return wire, HttpResponse(wire.status, wire.raw_headers, None, latency=monotonic() - sent)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return self._settings.tls()  # loading the certificates is slow, and a crawl over http needs none

    def _keeps_alive(self, url: str) -> bool:
        if len(self._kept_alive) < self._most_kept:
            self._kept_alive.add(urls.origin(url))
        return urls.origin(url) in self._kept_alive or self._is_site(url)

    async def close(self) -> None:
        await self._sessions.close()
        await self._resolver.close()


def _verbatim(url: str) -> URL:
    """Return a URL that is sent as it stands. yarl would drop the "?" of an empty query."""
    parsed = URL(url, encoded=True)
    bare_mark = url.endswith("?") and not parsed.raw_query_string
    return parsed.with_path(parsed.raw_path + "?", encoded=True) if bare_mark else parsed
