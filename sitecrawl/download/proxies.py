"""Which proxy a URL goes through, by the variables that curl reads.

A scheme's own variable wins over all_proxy, and lower case over upper. With no variable at all, the
system's settings count on Windows and macOS.
"""

import re
import urllib.request
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from sitecrawl.model import urls

SOCKS = ("socks", "socks4", "socks4a", "socks5", "socks5h")


class ProxyChoice:
    """The proxies of one run. The proxy middleware owns it."""

    def __init__(self, named: Mapping[str, str], is_direct: Callable[[str], bool]) -> None:
        self._by_scheme = {scheme: named.get(scheme) or named.get("all") for scheme in ("http", "https")}
        self._is_direct = lru_cache(1024)(is_direct)

    @classmethod
    def of_this_machine(cls) -> "ProxyChoice":
        if named := urllib.request.getproxies_environment():
            return cls(named, partial(is_exempt, no_proxy=named.get("no", "")))
        return cls(urllib.request.getproxies(), urllib.request.proxy_bypass)

    def for_url(self, url: str) -> str | None:
        """Return the proxy's URL, if there is one. Raise `ValueError` if it cannot be used."""
        proxy = self._by_scheme.get(url.partition(":")[0])
        return _checked(proxy) if proxy and not self._is_direct(urls.hostname(url)) else None


def is_exempt(host: str, no_proxy: str) -> bool:
    """Return whether no_proxy holds a host: as "*", by its name or a domain above it, or in a range."""
    host = host.strip("[].").lower()
    entries = re.findall(r"[^\s,]+", re.sub(r"[\[\]]", "", no_proxy.lower()))
    if "*" in entries:
        return True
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
    scheme, _, rest = proxy.strip().partition("://") if "://" in proxy else ("http", "", proxy.strip())
    if scheme.lower() not in ("http", "https", *SOCKS):
        raise ValueError("the proxy variable has an unknown scheme: use http, https, socks5 or socks5h")
    with suppress(ValueError):
        place = urlsplit("//" + rest.rpartition("@")[2])
        if place.hostname and place.port != 0:
            return f"{scheme.lower()}://{rest}"
    raise ValueError("the proxy variable is no valid address: use one such as http://HOST:PORT")


def is_socks(proxy: str | None) -> bool:
    return proxy is not None and proxy.partition(":")[0] in SOCKS
