"""A network error, as a reason in plain words. No library's message is passed on: it could hold a header."""

import errno

import aiohttp

from sitecrawl.net.addresses import NoSuchHost, PrivateAddress
from sitecrawl.reasons import Refusal, Why, status_words


def refusal(error: Exception, timeout: float) -> Refusal:
    match error:
        case TimeoutError():
            return Refusal(Why.TIMEOUT, f"nothing came for {timeout:g} s")
        case aiohttp.ClientConnectorCertificateError():
            said = getattr(error.certificate_error, "verify_message", "") or "it could not be verified"
            return Refusal(Why.CERTIFICATE, f"bad certificate: {said}")
        case aiohttp.ClientSSLError():
            return Refusal(Why.CUT_OFF, "no secure connection could be agreed on")
        case aiohttp.ClientProxyConnectionError():
            return Refusal(Why.OFFLINE, "the proxy cannot be reached")
        case aiohttp.ClientHttpProxyError():
            return Refusal(Why.CUT_OFF, f"the proxy answered {status_words(error.status)}")
        case aiohttp.ClientConnectorDNSError() if isinstance(error.os_error, NoSuchHost):
            return Refusal(Why.NO_HOST, "no such host")
        case aiohttp.ClientConnectorDNSError():
            return Refusal(Why.OFFLINE, "no name server answered")
        case aiohttp.ClientConnectorError() | PrivateAddress():
            return _not_connected(error)
        case aiohttp.ClientPayloadError():
            return Refusal(Why.CUT_OFF, "the answer was cut off")
        case aiohttp.InvalidURL():
            return Refusal(Why.MALFORMED, "it cannot be requested")
        case aiohttp.ClientResponseError():
            return Refusal(Why.CUT_OFF, "the answer is not valid HTTP")
    return Refusal(Why.CUT_OFF, "the connection was closed with no answer")


def _not_connected(error: OSError) -> Refusal:
    # A host may have several addresses, and their errors then come merged into one text.
    text = str(error.strerror or getattr(error, "os_error", ""))
    if error.errno == errno.ECONNREFUSED or f"[Errno {errno.ECONNREFUSED}]" in text:
        return Refusal(Why.NO_CONNECTION, "connection refused")
    if "not a public address" in text:
        return Refusal(Why.PRIVATE, "its address is private, and the crawl began on a public one")
    if error.errno == errno.ECONNRESET:
        return Refusal(Why.CUT_OFF, "the connection was reset")
    return Refusal(Why.OFFLINE, "no route to the host")
