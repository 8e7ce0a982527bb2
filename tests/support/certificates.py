"""Certificate authorities of the tests' own."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import AuthorityInformationAccessOID

PEM = serialization.Encoding.PEM


class Authority:
    """A key and its certificate, which `issuer` signs, or else the key itself."""

    def __init__(self, name, issuer=None, extensions=None):
        self.key, self.name = (
            ec.generate_private_key(ec.SECP256R1()),
            x509.Name.from_rfc4514_string(f"CN={name}"),
        )
        signer, now = issuer or self, datetime.now(UTC)
        days = now - timedelta(1), now + timedelta(1)
        builder = x509.CertificateBuilder(signer.name, self.name, self.key.public_key(), 1, *days)
        for extension in extensions or [x509.BasicConstraints(True, None)]:
            builder = builder.add_extension(extension, False)
        certificate = builder.sign(signer.key, hashes.SHA256())
        self.pem, self.der = (
            certificate.public_bytes(PEM),
            certificate.public_bytes(serialization.Encoding.DER),
        )

    def server(self, folder, own_address):
        """The context of a server on 127.0.0.1 that sends only its own certificate."""
        access = x509.AccessDescription(
            AuthorityInformationAccessOID.CA_ISSUERS, x509.UniformResourceIdentifier(own_address)
        )
        return server(folder, self, x509.AuthorityInformationAccess([access]))


def server(folder, issuer=None, *extensions):
    """A server's context for 127.0.0.1, whose certificate and key are in the file `context.path`."""
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    leaf, context = (
        Authority("loopback", issuer, [names, *extensions]),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
    )
    private = leaf.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    context.path = folder / "loopback.pem"
    context.path.write_bytes(leaf.pem + private)
    context.load_cert_chain(context.path)
    return context
