"""aiohttp's sessions: one for each way of connecting."""

import aiohttp

from sitecrawl import compat
from sitecrawl.download import header_repair, proxies
from sitecrawl.download.addresses import AddressGuard, Resolver
from sitecrawl.model import limits
from sitecrawl.model.messages import HttpRequest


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
