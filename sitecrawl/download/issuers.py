"""Completing the chain of a host that omits its intermediate certificate, as browsers do (RFC 5280, 4.2.2.1).

What is fetched only links the host's certificate to a root that was trusted already. OpenSSL would take a
certificate that names itself as its issuer for a root, so none that may do so is ever added.
"""

import asyncio
import re
import socket
import ssl
from contextlib import closing, suppress

import aiohttp
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7
from cryptography.x509.oid import AuthorityInformationAccessOID
from yarl import URL

from sitecrawl.download.addresses import AddressGuard, Resolver

_LONGEST_CHAIN, _LARGEST = 3, 64 * 1024


async def complete_chain(
    url: URL, context: ssl.SSLContext, session: aiohttp.ClientSession, resolver: Resolver, guard: AddressGuard
) -> None:
    """Add a host's intermediate certificates to a context, as far as they can be had."""
    if context.verify_flags & ssl.VERIFY_X509_PARTIAL_CHAIN:
        return  # each would be trusted as it is
    with suppress(OSError, ValueError, LookupError, aiohttp.ClientError, x509.ExtensionNotFound):
        certificate = await _certificate_of(url, resolver, guard)
        for _ in range(_LONGEST_CHAIN):
            certificate = await _issuer_of(certificate, session)
            if _letters(certificate.subject) == _letters(certificate.issuer):
                return
            context.load_verify_locations(cadata=certificate.public_bytes(Encoding.DER))


async def _certificate_of(url: URL, resolver: Resolver, guard: AddressGuard) -> x509.Certificate:
    """Shake hands with a host, and send it nothing."""
    unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE
    for found in await resolver.resolve(str(url.raw_host), url.port or 443):
        address = found["host"], found["port"]
        with suppress(OSError), guard.socket((found["family"], socket.SOCK_STREAM, 0, "", address)) as plain:
            plain.setblocking(False)
            await asyncio.get_running_loop().sock_connect(plain, address)
            _, writer = await asyncio.open_connection(
                sock=plain.dup(), ssl=unverified, server_hostname=url.raw_host
            )
            with closing(writer):
                return x509.load_der_x509_certificate(writer.get_extra_info("ssl_object").getpeercert(True))
    raise ConnectionError


async def _issuer_of(certificate: x509.Certificate, session: aiohttp.ClientSession) -> x509.Certificate:
    ways = certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess).value
    named = (
        way.access_location.value
        for way in ways
        if way.access_method == AuthorityInformationAccessOID.CA_ISSUERS
    )
    addresses = [address for address in named if str(address).startswith("http://")]
    async with session.get(addresses[0], max_redirects=3, raise_for_status=True) as answer:
        data = b""
        while len(data) < _LARGEST and (piece := await answer.content.read(_LARGEST)):
            data += piece
    try:
        found = (
            x509.load_pem_x509_certificates(data)
            if b"-----BEGIN" in data
            else [x509.load_der_x509_certificate(data)]
        )
    except ValueError:
        found = pkcs7.load_der_pkcs7_certificates(data)
    issuers = [one for one in found if one.subject == certificate.issuer]
    return issuers[0]


def _letters(name: x509.Name) -> list[str]:
    """OpenSSL compares names loosely, and this more loosely still."""
    return sorted(
        re.findall(
            "[a-z0-9]", "".join(str(part.value) for part in name).encode("ascii", "ignore").decode().lower()
        )
    )
