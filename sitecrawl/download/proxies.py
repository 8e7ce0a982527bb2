"""Proxies: which one a URL goes through, and telling its trouble from that of the host behind it.

A scheme's own variable wins over all_proxy, and lower case over upper. With no variable at all, the
system's settings count on Windows and macOS.

A host is called dead if the proxy says why it failed, answers 502 for it, or fails while the name does not
exist here either. Some networks leave all outside names to the proxy, and there a failed look-up proves
nothing.
"""

import re
import urllib.request
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

import aiohttp
from yarl import URL

from sitecrawl.download import failures
from sitecrawl.download.addresses import AddressGuard, NoSuchHost, PrivateAddress, Resolver, is_public
from sitecrawl.download.failures import HostNotReached, ProxyFailure
from sitecrawl.model import urls
from sitecrawl.model.messages import HttpRequest, HttpResponse
from sitecrawl.model.reasons import BAD_GATEWAY, SkipReason, status_text

SOCKS = ("socks", "socks4", "socks4a", "socks5", "socks5h")

# Hosts for which it is remembered whether they go past the proxy.
_MOST_REMEMBERED = 1024


class ProxyChoice:
    """The proxies of one run. The proxy middleware owns it."""

    def __init__(self, named: Mapping[str, str], is_direct: Callable[[str], bool]) -> None:
        self._by_scheme = {scheme: named.get(scheme) or named.get("all") for scheme in ("http", "https")}
        self._is_direct = lru_cache(_MOST_REMEMBERED)(is_direct)

    @classmethod
    def of_this_machine(cls) -> "ProxyChoice":
        if named := urllib.request.getproxies_environment():
            return cls(named, partial(is_exempt, no_proxy=named.get("no", "")))
        return cls(urllib.request.getproxies(), urllib.request.proxy_bypass)

    def for_url(self, url: str) -> str | None:
        """Return the proxy's URL, if there is one. Raise `ValueError` if it cannot be used."""
        proxy = self._by_scheme.get(url.partition(":")[0])
        if not proxy or self._is_direct(urls.hostname(url)):
            return None
        return _checked(proxy)


def is_exempt(host: str, no_proxy: str) -> bool:
    """Return whether no_proxy holds a host: as "*", by its name or a domain above it, or in a range."""
    without_brackets = re.sub(r"[\[\]]", "", no_proxy.lower())
    entries = re.findall(r"[^\s,]+", without_brackets)
    if "*" in entries:
        return True

    host = host.strip("[].").lower()
    try:
        address = ip_address(host)
    except ValueError:
        return any(f".{host}".endswith("." + entry.strip(".")) for entry in entries)

    for entry in entries:
        with suppress(ValueError):
            if address in ip_network(entry, strict=False):
                return True
    return False


def _checked(proxy: str) -> str:
    """Return a proxy's URL with its scheme. No error quotes it, as it may hold a password."""
    proxy = proxy.strip()
    if "://" not in proxy:
        proxy = "http://" + proxy

    scheme, _, rest = proxy.partition("://")
    scheme = scheme.lower()
    if scheme not in ("http", "https", *SOCKS):
        raise ValueError("the proxy variable has an unknown scheme: use http, https, socks5 or socks5h")

    with suppress(ValueError):
        address = urlsplit("//" + rest.rpartition("@")[2])
        if address.hostname and address.port != 0:
            return f"{scheme}://{rest}"
    raise ValueError("the proxy variable is no valid address: use one such as http://HOST:PORT")


def is_socks(proxy: str | None) -> bool:
    return proxy is not None and proxy.partition(":")[0] in SOCKS


# Proxy-Status is RFC 9209. Squid adds the system's error number: Linux, BSD and Windows each have their own.
_STATED = (
    (re.compile(r"error=dns_error|ERR_DNS_FAIL"), SkipReason.NO_HOST, "no such host, says the proxy"),
    (
        re.compile(r"error=connection_refused|ERR_CONNECT_FAIL (111|61|10061)\b"),
        SkipReason.NO_CONNECTION,
        "connection refused, says the proxy",
    ),
    (
        re.compile(r"error=(dns_|destination_|connection_timeout)|ERR_CONNECT_FAIL"),
        SkipReason.OFFLINE,
        "the proxy could not reach the host",
    ),
)


class ProxyJudge:
    """Judges the requests that go through a proxy, and what comes of them. `Connections` owns it."""

    def __init__(self, resolver: Resolver, guard: AddressGuard, timeout: float) -> None:
        self._resolver = resolver
        self._guard = guard
        self._timeout = timeout

        self._unknown_here: set[str] = set()  # names that this machine says do not exist
        self._knows_public_names = False  # this machine has looked one up
        self._only_proxy_resolves = False  # the proxy has reached a name that is unknown here

    async def admit(self, url: str) -> None:
        """Look the name up here too, which is all that the guard can do when a proxy makes the connection."""
        host = _raw_host(url)
        addresses = []
        try:
            addresses = [result["host"] for result in await self._resolver.resolve(host)]
        except NoSuchHost:
            self._unknown_here.add(host)
        except OSError:
            pass

        if not addresses:
            self._guard.judge(None)
        for address in addresses:
            self._guard.judge(address)
            if address != host and is_public(address):
                self._knows_public_names = True

    def of_error(self, request: HttpRequest, error: Exception) -> ProxyFailure:
        """Return the cause of a request that got no response."""
        if isinstance(error.__cause__, ProxyFailure | PrivateAddress):  # aiohttp wraps a connector's errors
            error = error.__cause__

        failure = self._cause(request, error)
        if isinstance(failure, HostNotReached) and self._is_unknown(request.url):
            return _no_host()
        return failure

    def of_response(
        self, request: HttpRequest, response: HttpResponse, for_robots: bool
    ) -> ProxyFailure | None:
        """Return the failure that a response stands for, if it is the proxy's own.

        In answer to the request for robots.txt, a 502 or 504 says that the host was not reached.
        """
        status = response.status
        host = _raw_host(request.url)
        is_tunnelled = request.url.startswith("https") or is_socks(request.proxy)
        if is_tunnelled or status < 400:
            if host in self._unknown_here:
                self._only_proxy_resolves = True
            return None

        if status == 407:
            return _answered(status)
        stated = _stated(response.headers) if status >= 500 else None
        if stated:
            return stated

        # A live site may answer 503 or 504 itself, so those count only if local DNS knows public names.
        trusts_look_up = self._knows_public_names or host.endswith(".invalid")
        is_from_gateway = status == 502 or (status in (503, 504) and trusts_look_up)
        if is_from_gateway and self._is_unknown(request.url):
            return _no_host()
        if for_robots and status in (502, 504):
            return _answered(status)
        return None

    def _is_unknown(self, url: str) -> bool:
        """Return whether a URL's name does not exist, as far as this machine can tell."""
        host = _raw_host(url)
        if host not in self._unknown_here:
            return False
        return host.endswith(".invalid") or not self._only_proxy_resolves

    def _cause(self, request: HttpRequest, error: Exception) -> ProxyFailure:
        proxy = URL(request.proxy or "")
        explained = failures.explain(error, self._timeout)

        match error:
            case ProxyFailure():
                return error
            case aiohttp.ClientHttpProxyError():
                headers = {name.lower(): value for name, value in (error.headers or {}).items()}
                return _stated(headers) or _answered(error.status)
            case aiohttp.ClientConnectorDNSError():
                return ProxyFailure(SkipReason.OFFLINE, "the proxy's own name cannot be looked up")
            case aiohttp.ClientSSLError() if (error.host, error.port) == (proxy.raw_host, proxy.port):
                return ProxyFailure(SkipReason.OFFLINE, f"the proxy cannot be used over https: {explained}")
            case aiohttp.ClientProxyConnectionError():
                return ProxyFailure(SkipReason.OFFLINE, failures.NO_PROXY)
        return ProxyFailure(explained.reason, f"{explained}, through the proxy")


def _raw_host(url: str) -> str:
    return URL(url).raw_host or ""


def _no_host() -> ProxyFailure:
    return ProxyFailure(SkipReason.NO_HOST, "no such host, and the proxy could not reach it either")


def _stated(headers: Mapping[str, str]) -> ProxyFailure | None:
    """Return the failure that a proxy names in its headers, if it does."""
    said = f"{headers.get('proxy-status', '')} {headers.get('x-squid-error', '')}"
    for sign, reason, detail in _STATED:
        if sign.search(said):
            return ProxyFailure(reason, detail)
    return None


def _answered(status: int) -> ProxyFailure:
    """Return the failure that a proxy's status stands for."""
    if status == 502:
        return HostNotReached(SkipReason.OFFLINE, BAD_GATEWAY)
    if status in (500, 503, 504):
        detail = f"the proxy could not reach the host ({status_text(status)})"
        return HostNotReached(SkipReason.OFFLINE, detail)

    advice = ": check user:password@ in the proxy variable" if status == 407 else ""
    return ProxyFailure(SkipReason.OFFLINE, f"the proxy answered {status_text(status)}{advice}")
