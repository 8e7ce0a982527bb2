"""Connections through a SOCKS proxy. python-socks speaks the protocol."""

import base64
import socket

from python_socks import ProxyConnectionError, ProxyError, ProxyType
from python_socks.async_.asyncio import Proxy
from yarl import URL

from sitecrawl.download.addresses import AddressGuard, NoSuchHost, Resolver
from sitecrawl.download.failures import NO_PROXY, HostNotReached, ProxyFailure
from sitecrawl.model.reasons import SkipReason

_DEFAULT_PORT = 1080
_LOOKS_UP_NAMES = ("socks4a", "socks5h")

# The codes of a proxy's reply: RFC 1928, section 6.
_NOT_ALLOWED = 2
_REFUSED = 5
_NOT_REACHED = (1, 3, 4, 6)


class SocksProxy:
    """One SOCKS proxy, which opens the sockets of one session."""

    def __init__(
        self, url: str, login: str | None, resolver: Resolver, guard: AddressGuard, timeout: float
    ) -> None:
        """`login` is a Proxy-Authorization value, which is how Scrapy carries a proxy's password."""
        self._url = URL(url)
        self._resolver = resolver
        self._guard = guard
        self._timeout = timeout

        encoded = (login or "").rpartition(" ")[2]
        plain = base64.b64decode(encoded).decode(errors="replace")
        self._user, _, self._password = plain.partition(":")

    async def connect(self, host: str, port: int) -> socket.socket:
        """Return a socket that leads to a host."""
        if self._url.scheme not in _LOOKS_UP_NAMES:
            host = await self._look_up(host)
            self._guard.judge(host)

        proxy = Proxy(
            ProxyType.SOCKS5 if self._url.scheme.startswith("socks5") else ProxyType.SOCKS4,
            host=self._url.raw_host or "",
            port=self._url.port or _DEFAULT_PORT,
            username=self._user or None,
            password=self._password or None,
            rdns=True,
        )
        try:
            return await proxy.connect(host, port, self._timeout)
        except ProxyConnectionError:
            raise ProxyFailure(SkipReason.OFFLINE, NO_PROXY) from None
        except ProxyError as error:
            raise _refusal(error.error_code) from None
        except ValueError:
            raise ProxyFailure(SkipReason.OFFLINE, "this request cannot be put to a SOCKS proxy") from None

    async def _look_up(self, host: str) -> str:
        """Return a host's address, in IPv4 if it has one."""
        try:
            results = await self._resolver.resolve(host)
        except NoSuchHost:
            raise ProxyFailure(SkipReason.NO_HOST, "no such host") from None
        except OSError:
            advice = "no name server answered; with socks5h:// the proxy looks names up"
            raise ProxyFailure(SkipReason.OFFLINE, advice) from None

        in_ipv4 = [result for result in results if result["family"] == socket.AF_INET]
        return (in_ipv4 or results)[0]["host"]


def _refusal(code: int | None) -> ProxyFailure:
    if code is None:
        return ProxyFailure(SkipReason.OFFLINE, "the proxy refused the login, or does not speak SOCKS")
    if code == _REFUSED:
        return ProxyFailure(SkipReason.NO_CONNECTION, "connection refused, says the proxy")
    if code in _NOT_REACHED:
        return HostNotReached(SkipReason.OFFLINE, "the proxy could not reach the host")
    if code == _NOT_ALLOWED:
        return ProxyFailure(SkipReason.OFFLINE, "the proxy does not allow this connection")
    return ProxyFailure(SkipReason.OFFLINE, "the proxy could not make this connection")
