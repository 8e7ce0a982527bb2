"""Names and addresses: looking them up, and keeping a crawl of a public site off private networks."""

import asyncio
import errno
import socket
from concurrent.futures import ThreadPoolExecutor
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from aiohttp import AddrInfoType
from aiohttp.abc import AbstractResolver, ResolveResult

from sitecrawl.model import urls

_NAT64 = ip_network("64:ff9b::/96")

# Names that are looked up at once. asyncio's own pool is so small that a few slow ones would fill it.
_LOOK_UP_THREADS = 64


def is_public(address: str) -> bool:
    ip = ip_address(address.partition("%")[0])
    if isinstance(ip, IPv6Address):
        if wrapped := _wrapped_ipv4(ip):
            ip = wrapped
        elif ip.is_site_local or ip.is_reserved:
            return False
    return ip.is_global and not ip.is_multicast


def _wrapped_ipv4(ip: IPv6Address) -> IPv4Address | None:
    """Return the IPv4 address that an IPv6 one stands for, if it does."""
    if ip in _NAT64:
        return IPv4Address(ip.packed[-4:])
    return ip.ipv4_mapped or ip.sixtofour


class PrivateAddress(OSError):
    """A connection that the address guard has refused."""

    def __init__(self, address: str) -> None:
        super().__init__(errno.EACCES, f"{address} is not a public address")


class AddressGuard:
    """Keeps a crawl on public addresses if its first one, which is its start's, is public."""

    def __init__(self, allow_private: bool) -> None:
        self._strict = False if allow_private else None  # None until the first address decides it

    def judge(self, address: str | None) -> None:
        """Raise if an address is not allowed. None stands for a name that only a proxy can look up."""
        public = address is None or is_public(address)
        if self._strict is None:
            self._strict = public
        if self._strict and not public:
            raise PrivateAddress(str(address))

    def socket(self, address_info: AddrInfoType) -> socket.socket:
        """Make the socket of a connection. Judging here means that a name cannot pass as another address."""
        family, kind, protocol, _, address = address_info
        self.judge(str(address[0]))
        return socket.socket(family, kind, protocol)


class NoSuchHost(OSError):
    """A name does not exist. Any other failed look-up may be this machine's own trouble."""


class Resolver(AbstractResolver):
    """Looks names up, and tells a name that does not exist from a failure of this machine."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_LOOK_UP_THREADS)
        self._known_host: str | None = None  # the last name that was found

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._look_up, host, port)

    def _look_up(self, host: str, port: int) -> list[ResolveResult]:
        try:
            address_infos = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (socket.gaierror, UnicodeError) as error:
            is_unsure = getattr(error, "errno", None) == socket.EAI_AGAIN
            if is_unsure and not host.endswith(".invalid"):  # RFC 6761: no such name ever exists
                raise
            if self._known_host:
                # Offline, some systems say "no such host" of every name. This one exists.
                socket.getaddrinfo(self._known_host, port, type=socket.SOCK_STREAM)
            raise NoSuchHost from None

        if not urls.is_loopback(host):
            self._known_host = host

        flags = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV
        return [
            ResolveResult(
                hostname=host, host=str(address[0]), port=port, family=family, proto=protocol, flags=flags
            )
            for family, _, protocol, _, address in address_infos
        ]

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
