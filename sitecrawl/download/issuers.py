"""Completing the chain of a host that omits its intermediate certificate, as browsers do (RFC 5280, 4.2.2.1).

What is fetched only links the host's certificate to a root that was trusted already. OpenSSL would take a
certificate that names itself as its issuer for a root, so none that may do so is ever added.
"""

import asyncio
import re
import socket
import ssl
from contextlib import ExitStack, closing, suppress

import aiohttp
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7
from cryptography.x509.oid import AuthorityInformationAccessOID
from yarl import URL

from sitecrawl.download.addresses import AddressGuard, Resolver

# Certificates that are fetched for one host.
_LONGEST_CHAIN = 3

# Bytes after which the reading of an issuer's file stops.
_LARGEST_FILE = 64 * 1024

# Redirects that are followed to an issuer's file.
_MOST_REDIRECTS = 3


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
    unverified.check_hostname = False
    unverified.verify_mode = ssl.CERT_NONE

    for result in await resolver.resolve(str(url.raw_host), url.port or 443):
        address = (result["host"], result["port"])
        address_info = (result["family"], socket.SOCK_STREAM, 0, "", address)
        with suppress(OSError), ExitStack() as until_connected:
            plain = until_connected.enter_context(guard.socket(address_info))
            plain.setblocking(False)
            await asyncio.get_running_loop().sock_connect(plain, address)
            until_connected.pop_all()  # the connection closes it from here on

            _, writer = await asyncio.open_connection(
                sock=plain, ssl=unverified, server_hostname=url.raw_host
            )
            with closing(writer):
                encoded = writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
                return x509.load_der_x509_certificate(encoded)
    raise ConnectionError


async def _issuer_of(certificate: x509.Certificate, session: aiohttp.ClientSession) -> x509.Certificate:
    address = _issuer_address(certificate)
    data = b""
    async with session.get(address, max_redirects=_MOST_REDIRECTS, raise_for_status=True) as response:
        while len(data) < _LARGEST_FILE:
            piece = await response.content.read(_LARGEST_FILE)
            if not piece:
                break
            data += piece

    for candidate in _certificates_in(data):
        if candidate.subject == certificate.issuer:
            return candidate
    raise LookupError("the file does not hold the issuer")


def _issuer_address(certificate: x509.Certificate) -> str:
    extension = certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess)
    for access in extension.value:
        address = str(access.access_location.value)
        if access.access_method == AuthorityInformationAccessOID.CA_ISSUERS and address.startswith("http://"):
            return address
    raise LookupError("the certificate gives no address of its issuer")


def _certificates_in(data: bytes) -> list[x509.Certificate]:
    """Read a file in PEM, DER or PKCS #7."""
    try:
        if b"-----BEGIN" in data:
            return x509.load_pem_x509_certificates(data)
        return [x509.load_der_x509_certificate(data)]
    except ValueError:
        return pkcs7.load_der_pkcs7_certificates(data)


def _letters(name: x509.Name) -> list[str]:
    """OpenSSL compares names loosely, and this more loosely still."""
    text = "".join(str(part.value) for part in name)
    in_ascii = text.encode("ascii", "ignore").decode()
    return sorted(re.findall("[a-z0-9]", in_ascii.lower()))
