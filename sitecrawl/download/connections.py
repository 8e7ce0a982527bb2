"""The connections of a run: to allowed addresses, directly or through a proxy."""

import asyncio
import errno
import os
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from time import monotonic

import aiohttp
from yarl import URL

from sitecrawl import compat
from sitecrawl.arguments import Arguments
from sitecrawl.download import header_repair, proxies
from sitecrawl.download.addresses import AddressGuard, Resolver
from sitecrawl.download.auth import Password
from sitecrawl.download.proxies import ProxyJudge
from sitecrawl.model import limits, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import UNSENDABLE, FetchOptions, HttpRequest, HttpResponse

_MOST_SOCKETS = 500  # select(), which Windows has, fails above 512
_OTHER_FILES = 32


def socket_allowance() -> int:
    """Return the number of sockets, busy and idle together."""
    if sys.platform == "win32":
        return _MOST_SOCKETS
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _MOST_SOCKETS if limit < 0 else max(4, min(_MOST_SOCKETS, (limit - _OTHER_FILES) * 3 // 4))


def out_of_handles(error: Exception) -> bool:
    """Return whether an error says that no file handle is left."""
    return getattr(error, "errno", None) in (errno.EMFILE, errno.ENFILE)


def with_roots(context: ssl.SSLContext) -> ssl.SSLContext:
    """Give a verifying context roots if it found none, as happens with python.org's build for macOS."""
    if context.verify_mode != ssl.CERT_NONE and not context.cert_store_stats()["x509"] and not _has_folder():
        import certifi

        context.load_verify_locations(certifi.where())
    return context


def _has_folder() -> bool:
    """Return whether there is a folder of certificates, which OpenSSL reads only as it needs them."""
    paths = ssl.get_default_verify_paths()
    for folder in os.environ.get(paths.openssl_capath_env, paths.openssl_capath).split(os.pathsep):
        with suppress(OSError):
            if os.listdir(folder):
                return True
    return False


class Sessions:
    """The connection pools of one run. The `HttpClient` owns it."""

    def __init__(self, resolver: Resolver, guard: AddressGuard, timeout: float) -> None:
        self._resolver, self._guard, self._timeout = resolver, guard, timeout
        self._open: dict[object, aiohttp.ClientSession] = {}

    def of(self, request: HttpRequest, keeps_alive: bool) -> aiohttp.ClientSession:
        """Return the session for a request. aiohttp itself keeps HTTP proxies apart, but not SOCKS ones."""
        route = (request.proxy, request.proxy_login) if proxies.is_socks(request.proxy) else not request.proxy
        if (route, keeps_alive) not in self._open:
            connector = self._connector(request, keeps_alive)
            compat.filter_responses(connector, header_repair.HeaderRepair)
            self._open[route, keeps_alive] = aiohttp.ClientSession(
                connector=connector,
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
                timeout=aiohttp.ClientTimeout(total=None, sock_read=self._timeout),
                max_line_size=limits.HEAD_SIZE,
                max_field_size=limits.HEAD_SIZE,
                max_headers=1000,
            )
        return self._open[route, keeps_alive]

    def _connector(self, request: HttpRequest, keeps_alive: bool) -> aiohttp.TCPConnector:
        if request.proxy and proxies.is_socks(request.proxy):
            from sitecrawl.download.socks import SocksProxy  # few runs need its library

            proxy = SocksProxy(request.proxy, request.proxy_login, self._resolver, self._guard, self._timeout)
            return compat.TunnelConnector(
                proxy.connect, limit=0, resolver=self._resolver, force_close=not keeps_alive
            )
        return aiohttp.TCPConnector(
            limit=0,
            resolver=self._resolver,
            ttl_dns_cache=60,
            force_close=not keeps_alive,
            # A proxy is the user's own choice, and may well be on a private address.
            socket_factory=None if request.proxy else self._guard.socket,
        )

    async def close(self) -> None:
        for session in self._open.values():
            await session.close()


_Opened = tuple[aiohttp.ClientResponse, HttpResponse]
_NO_ISSUER = 20  # OpenSSL's X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY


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
        half = socket_allowance() // 2
        self.places, self._most_kept = asyncio.Semaphore(half), max(1, half // arguments.concurrency)
        self._kept_alive: set[str] = set()
        self._guard, self._chains = guard, dict[str, asyncio.Task[None]]()  # by origin
        self.password = Password(arguments.start) if arguments.start and arguments.start.login else None

    async def send(self, request: HttpRequest, options: FetchOptions) -> _Opened:
        """Send a request, and return its response as far as the end of the headers."""
        if not request.proxy:
            return await self._open_directly(request)
        async with asyncio.timeout(self._timeout):
            await self._proxy_judge.admit(request.url)
        try:
            wire, response = await self._open(request)
        except (aiohttp.ClientError, OSError) as error:
            if out_of_handles(error):
                raise
            raise self._proxy_judge.of_error(request, error) from None
        if failure := self._proxy_judge.of_response(request, response, options.kind is Kind.ROBOTS):
            wire.close()
            raise failure
        return wire, response

    async def _open_directly(self, request: HttpRequest) -> _Opened:
        try:
            return await self._open(request)
        except aiohttp.ClientConnectorCertificateError as error:
            if getattr(error.certificate_error, "verify_code", None) != _NO_ISSUER:
                raise
        if (origin := urls.origin(request.url)) not in self._chains:
            self._chains[origin] = asyncio.create_task(self._complete_chain(request))
        await asyncio.shield(self._chains[origin])
        return await self._open(request)

    async def _complete_chain(self, request: HttpRequest) -> None:
        from sitecrawl.download import issuers  # few runs need it

        with suppress(TimeoutError):
            async with asyncio.timeout(self._timeout):
                session = self._sessions.of(request, keeps_alive=False)
                await issuers.complete_chain(
                    URL(request.url), self._tls, session, self._resolver, self._guard
                )

    async def _open(self, request: HttpRequest) -> _Opened:
        secure = request.url.startswith("https")
        proxy = None if proxies.is_socks(request.proxy) else request.proxy
        # Through a tunnel, the request's own headers are for the site's eyes.
        for_proxy = {"Proxy-Authorization": request.proxy_login} if proxy and request.proxy_login else {}
        # A site's ETag or cookie may hold what cannot be sent back.
        headers = {name: value for name, value in request.headers.items() if not UNSENDABLE.search(value)}
        sent = monotonic()
        async with asyncio.timeout(self._timeout):
            wire = await self._sessions.of(request, self._keeps_alive(request.url)).request(
                request.method,
                _verbatim(request.url),
                headers=headers if secure else headers | for_proxy,
                data=request.data or None,
                allow_redirects=False,
                middlewares=(self.password,) if self.password and self._is_site(request.url) else None,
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
        for task in self._chains.values():
            task.cancel()
        await self._sessions.close()
        await self._resolver.close()


def _verbatim(url: str) -> URL:
    """Return a URL that is sent as it stands. yarl would drop the "?" of an empty query."""
    parsed = URL(url, encoded=True)
    bare_mark = url.endswith("?") and not parsed.raw_query_string
    return parsed.with_path(parsed.raw_path + "?", encoded=True) if bare_mark else parsed
