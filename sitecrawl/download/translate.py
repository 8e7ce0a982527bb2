"""Between Scrapy's requests and responses and our own plain ones."""

from typing import Any

from scrapy import Request
from scrapy.http import Response

from sitecrawl.download.body import Body
from sitecrawl.download.messages import FetchOptions, HttpResponse
from sitecrawl.parsing.kinds import Kind

ORDER, _SPOOLED, BLOCKED = "sitecrawl_order", "sitecrawl_spooled", "sitecrawl_blocked"
_UNREAD = "unread"


def request(url: str, options: FetchOptions, meta: dict[str, Any] | None = None, **more: Any) -> Request:
    # verbatim_url: it is already what a browser would send, and Scrapy would spell it another way.
    return Request(url, meta={ORDER: options, "verbatim_url": True, **(meta or {})}, dont_filter=True, **more)


def options(request: Request) -> FetchOptions:
    """A request that a user's component made is taken for a link."""
    found: FetchOptions = request.meta.get(ORDER) or FetchOptions(Kind.LINK)
    return found


def response(request: Request, answer: HttpResponse) -> Response:
    """A body on disk stays there, and the response's own is empty."""
    body = answer.body
    request.meta[_SPOOLED] = body if body and body.path else None
    data = body.read() if body and not body.path else b""
    flags = None if body else [_UNREAD]
    return Response(request.url, answer.status, answer.raw_headers, data, flags, request)


def answer(request: Request, response: Response) -> HttpResponse:
    headers = [(name, values[-1]) for name, values in response.headers.items() if values]
    body = None if _UNREAD in response.flags else request.meta.get(_SPOOLED) or Body(response.body)
    return HttpResponse(response.status, headers, body, request.meta.get(BLOCKED, ()))
