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

# Sockets of one run, at most. select(), which Windows has, fails above 512.
_MOST_SOCKETS = 500

# Sockets of one run, however low the limit on open files is.
_FEWEST_SOCKETS = 4

# File handles that are set aside for other uses.
_OTHER_FILES = 32

# The share of the remaining handles that may be sockets.
_SHARE_FOR_SOCKETS = 0.75

# Header lines in one response.
_MOST_HEADERS = 1000

# Seconds for which a name's addresses are remembered.
_DNS_LIFETIME = 60

# OpenSSL's X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY.
_NO_ISSUER = 20

_Opened = tuple[aiohttp.ClientResponse, HttpResponse]


def socket_allowance() -> int:
    """Return the number of sockets, busy and idle together."""
    if sys.platform == "win32":
        return _MOST_SOCKETS

    import resource

    file_limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if file_limit < 0:  # there is none
        return _MOST_SOCKETS
    affordable = int((file_limit - _OTHER_FILES) * _SHARE_FOR_SOCKETS)
    return max(_FEWEST_SOCKETS, min(_MOST_SOCKETS, affordable))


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
    """The connection pools of one run. `Connections` owns it."""

    def __init__(self, resolver: Resolver, guard: AddressGuard, timeout: float) -> None:
        self._resolver = resolver
        self._guard = guard
        self._timeout = timeout
        self._open: dict[object, aiohttp.ClientSession] = {}

    def of(self, request: HttpRequest, keeps_alive: bool) -> aiohttp.ClientSession:
        """Return the session for a request."""
        key = (_route(request), keeps_alive)
        if key not in self._open:
            connector = self._connector(request, keeps_alive)
            compat.filter_responses(connector, header_repair.HeaderRepair)
            self._open[key] = aiohttp.ClientSession(
                connector=connector,
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
                timeout=aiohttp.ClientTimeout(total=None, sock_read=self._timeout),
                max_line_size=limits.HEAD_SIZE,
                max_field_size=limits.HEAD_SIZE,
                max_headers=_MOST_HEADERS,
            )
        return self._open[key]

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
            ttl_dns_cache=_DNS_LIFETIME,
            force_close=not keeps_alive,
            # A proxy is the user's own choice, and may well be on a private address.
            socket_factory=None if request.proxy else self._guard.socket,
        )

    async def close(self) -> None:
        for session in self._open.values():
            await session.close()


def _route(request: HttpRequest) -> object:
    """Return what the requests of one pool share. aiohttp keeps HTTP proxies apart, but not SOCKS ones."""
    if proxies.is_socks(request.proxy):
        return request.proxy, request.proxy_login
    return "proxy" if request.proxy else "direct"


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
        self._timeout = arguments.timeout
        self._settings = settings
        self._is_site = is_site

        self._guard = AddressGuard(settings.allow_private)
        self._resolver = Resolver()
        self._sessions = Sessions(self._resolver, self._guard, self._timeout)
        self._proxy_judge = ProxyJudge(self._resolver, self._guard, self._timeout)
        self._chains: dict[str, asyncio.Task[None]] = {}  # the completing of certificates, by origin
        self.password = Password(arguments.start) if arguments.start and arguments.start.login else None

        # Half of the sockets may be busy. The other half may idle, for the first few hosts.
        half = socket_allowance() // 2
        self.places = asyncio.Semaphore(half)  # each exchange holds one, whatever its host
        self._most_kept_alive = max(1, half // arguments.concurrency)
        self._kept_alive: set[str] = set()  # origins

    async def send(self, request: HttpRequest, options: FetchOptions) -> _Opened:
        """Send a request, and return its response as far as the end of the headers."""
        if request.proxy:
            return await self._open_through_proxy(request, options)
        return await self._open_directly(request)

    async def _open_through_proxy(self, request: HttpRequest, options: FetchOptions) -> _Opened:
        async with asyncio.timeout(self._timeout):
            await self._proxy_judge.admit(request.url)

        try:
            wire, response = await self._open(request)
        except (aiohttp.ClientError, OSError) as error:
            if out_of_handles(error):
                raise
            raise self._proxy_judge.of_error(request, error) from None

        for_robots = options.kind is Kind.ROBOTS
        if failure := self._proxy_judge.of_response(request, response, for_robots):
            wire.close()
            raise failure
        return wire, response

    async def _open_directly(self, request: HttpRequest) -> _Opened:
        """If the issuer of the host's certificate is unknown, fetch that and try once more."""
        try:
            return await self._open(request)
        except aiohttp.ClientConnectorCertificateError as error:
            if getattr(error.certificate_error, "verify_code", None) != _NO_ISSUER:
                raise

        origin = urls.origin(request.url)
        if origin not in self._chains:
            self._chains[origin] = asyncio.create_task(self._complete_chain(request))
        await asyncio.shield(self._chains[origin])
        return await self._open(request)

    async def _complete_chain(self, request: HttpRequest) -> None:
        from sitecrawl.download import issuers  # few runs need it

        url = URL(request.url)
        session = self._sessions.of(request, keeps_alive=False)
        with suppress(TimeoutError):
            async with asyncio.timeout(self._timeout):
                await issuers.complete_chain(url, self._tls, session, self._resolver, self._guard)

    async def _open(self, request: HttpRequest) -> _Opened:
        is_secure = request.url.startswith("https")
        http_proxy = None if proxies.is_socks(request.proxy) else request.proxy
        needs_tls = is_secure or (http_proxy and http_proxy.startswith("https"))

        # A site's ETag or cookie may hold what cannot be sent back.
        headers = {name: value for name, value in request.headers.items() if not UNSENDABLE.search(value)}

        # Through a tunnel, the request's own headers are for the site's eyes.
        for_proxy = {"Proxy-Authorization": request.proxy_login} if http_proxy and request.proxy_login else {}
        if not is_secure:
            headers |= for_proxy

        middlewares = (self.password,) if self.password and self._is_site(request.url) else None
        sent = monotonic()
        session = self._sessions.of(request, self._keeps_alive(request.url))
        async with asyncio.timeout(self._timeout):
            wire = await session.request(
                request.method,
                _verbatim(request.url),
                headers=headers,
                data=request.data or None,
                allow_redirects=False,
                middlewares=middlewares,
                proxy=http_proxy,
                proxy_headers=for_proxy if is_secure else None,
                ssl=self._tls if needs_tls else True,
            )
        return wire, HttpResponse(wire.status, wire.raw_headers, None, latency=monotonic() - sent)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return self._settings.tls()  # loading the certificates is slow, and a crawl over http needs none

    def _keeps_alive(self, url: str) -> bool:
        origin = urls.origin(url)
        if len(self._kept_alive) < self._most_kept_alive:
            self._kept_alive.add(origin)
        return origin in self._kept_alive or self._is_site(url)

    async def close(self) -> None:
        for task in self._chains.values():
            task.cancel()
        await self._sessions.close()
        await self._resolver.close()


def _verbatim(url: str) -> URL:
    """Return a URL that is sent as it stands. yarl would drop the "?" of an empty query."""
    parsed = URL(url, encoded=True)
    if url.endswith("?") and not parsed.raw_query_string:
        return parsed.with_path(parsed.raw_path + "?", encoded=True)
    return parsed
