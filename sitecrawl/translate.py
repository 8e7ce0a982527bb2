"""Between Scrapy's requests and responses and our own plain ones."""

from typing import Any

from scrapy import Request
from scrapy.http import Response

from sitecrawl.kinds import Kind
from sitecrawl.net.body import Body
from sitecrawl.net.exchange import Answer, Order

ORDER, _SPOOLED, BLOCKED = "sitecrawl_order", "sitecrawl_spooled", "sitecrawl_blocked"
_UNREAD = "unread"


def request(url: str, order: Order, meta: dict[str, Any] | None = None, **options: Any) -> Request:
    # verbatim_url: it is already what a browser would send, and Scrapy would spell it another way.
    return Request(
        url, meta={ORDER: order, "verbatim_url": True, **(meta or {})}, dont_filter=True, **options
    )


def order(request: Request) -> Order:
    """A request that a user's component made is taken for a link."""
    found: Order = request.meta.get(ORDER) or Order(Kind.LINK)
    return found


def response(request: Request, answer: Answer) -> Response:
    """A body on disk stays there, and the response's own is empty."""
    body = answer.body
    request.meta[_SPOOLED] = body if body and body.path else None
    data = body.read() if body and not body.path else b""
    flags = None if body else [_UNREAD]
    return Response(request.url, answer.status, answer.raw_headers, data, flags, request)


def answer(request: Request, response: Response) -> Answer:
    headers = [(name, values[-1]) for name, values in response.headers.items() if values]
    body = None if _UNREAD in response.flags else request.meta.get(_SPOOLED) or Body(response.body)
    return Answer(response.status, headers, body, request.meta.get(BLOCKED, ()))
