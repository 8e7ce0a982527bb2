"""A network error, as a reason in plain words. No library's message is passed on: it could hold a header."""

import errno

import aiohttp

from sitecrawl.download.addresses import NoSuchHost, PrivateAddress
from sitecrawl.model.reasons import SkipReason, UrlSkipped

NO_PROXY = "the proxy cannot be reached"


class NotConnected(UrlSkipped):
    """The request failed on its way to the host, so what was asked for is not to blame."""


class ProxyFailure(OSError):
    """A request through a proxy has failed, for a known reason."""

    def __init__(self, reason: SkipReason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail


class HostNotReached(ProxyFailure):
    """The proxy works, and could not reach the host. It did not say why."""


def explain(error: Exception, timeout: float) -> UrlSkipped:
    match error:
        case ProxyFailure():
            return NotConnected(error.reason, error.detail)
        case TimeoutError():
            return UrlSkipped(SkipReason.TIMEOUT, f"nothing came for {timeout:g} s")
        case aiohttp.ClientConnectorCertificateError():
            said = getattr(error.certificate_error, "verify_message", "") or "it could not be verified"
            return UrlSkipped(SkipReason.CERTIFICATE, f"bad certificate: {said}")
        case aiohttp.ClientSSLError():
            return NotConnected(SkipReason.CUT_OFF, "no secure connection could be agreed on")
        case aiohttp.ClientConnectorDNSError() if isinstance(error.os_error, NoSuchHost):
            return UrlSkipped(SkipReason.NO_HOST, "no such host")
        case aiohttp.ClientConnectorDNSError():
            return UrlSkipped(SkipReason.OFFLINE, "no name server answered")
        case aiohttp.ClientConnectorError() | PrivateAddress():
            return _not_connected(error)
        case aiohttp.ClientPayloadError():
            return UrlSkipped(SkipReason.CUT_OFF, "the answer was cut off")
        case aiohttp.InvalidURL():
            return UrlSkipped(SkipReason.MALFORMED, "it cannot be requested")
        case aiohttp.ClientResponseError():
            return UrlSkipped(SkipReason.CUT_OFF, "the answer is not valid HTTP")
    return UrlSkipped(SkipReason.CUT_OFF, "the connection was closed with no answer")


def _not_connected(error: OSError) -> UrlSkipped:
    cause = getattr(error, "os_error", "")
    # A host may have several addresses, and their errors then come merged into one text.
    text = str(error.strerror or cause)

    is_refused = (
        isinstance(cause, ConnectionRefusedError)  # Windows has two numbers for it
        or error.errno == errno.ECONNREFUSED
        or f"[Errno {errno.ECONNREFUSED}]" in text
    )
    if is_refused:
        return UrlSkipped(SkipReason.NO_CONNECTION, "connection refused")
    if "not a public address" in text:
        return UrlSkipped(SkipReason.PRIVATE, "its address is private, and the crawl began on a public one")
    if error.errno == errno.ECONNRESET or isinstance(cause, ConnectionResetError):
        return NotConnected(SkipReason.CUT_OFF, "the connection was reset")
    return UrlSkipped(SkipReason.OFFLINE, "no route to the host")
