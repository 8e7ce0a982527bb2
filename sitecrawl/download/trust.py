"""The certificates that a crawl trusts: the system's, or certifi's where the system has none."""

import os
import ssl
from contextlib import suppress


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
