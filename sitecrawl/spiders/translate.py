"""Between Scrapy's requests and responses and our own plain ones."""

from typing import Any

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Headers, HtmlResponse, Response, TextResponse
from scrapy.responsetypes import responsetypes
from scrapy.settings import BaseSettings

from sitecrawl.model import media, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import Body, FetchOptions, HttpResponse
from sitecrawl.model.reasons import UrlSkipped
from sitecrawl.model.records import UrlRecord

OPTIONS, RENDERING, _SPOOLED = "sitecrawl_options", "sitecrawl_rendering", "sitecrawl_spooled"  # meta keys
PRESCANNED = "sitecrawl_prescanned"
_UNREAD = "unread"  # the flag of a response whose body was not downloaded


class RequestSkipped(UrlSkipped, IgnoreRequest):
    """What our middlewares raise, so that Scrapy takes it for a request that was dropped on purpose."""


def request(url: str, options: FetchOptions, meta: dict[str, Any] | None = None, **more: Any) -> Request:
    # verbatim_url: it is already what a browser would send, and Scrapy would spell it another way.
    return Request(
        url, meta={OPTIONS: options, "verbatim_url": True, **(meta or {})}, dont_filter=True, **more
    )


def options(request: Request) -> FetchOptions:
    """Return how to treat a request. One that a user's component made is taken for a link."""
    found: FetchOptions = request.meta.get(OPTIONS) or FetchOptions(Kind.LINK, in_memory=True)
    return found


def to_scrapy(request: Request, response: HttpResponse) -> Response:
    """Return a response of the class that its type calls for. A body on disk stays there."""
    body, headers = response.body, Headers(response.raw_headers)
    request.meta[_SPOOLED] = body if body and body.path else None
    data = body.read() if body and not body.path else b""
    media_type = media.identify(response.content_type, request.url, options(request).kind, data[:512])
    typed = HtmlResponse if media_type in media.PAGES else responsetypes.from_mimetype(media_type)
    typed = TextResponse if typed is Response and not body else typed
    flags = None if body else [_UNREAD]
    return typed(
        request.url, status=response.status, headers=headers, body=data, flags=flags, request=request
    )


def from_scrapy(request: Request, response: Response) -> HttpResponse:
    """Return a response as the middlewares have left it."""
    headers = [(name, value) for name, values in response.headers.items() for value in values]
    body: Body | None = Body(response.body)
    if not response.body:
        body = None if _UNREAD in response.flags else request.meta.get(_SPOOLED) or body
    return HttpResponse(response.status, headers, body, request.meta.get(RENDERING))


class BrowserHeaders:
    """Makes Referer and Accept."""

    def __init__(self, settings: BaseSettings) -> None:
        chosen = settings.getdict("DEFAULT_REQUEST_HEADERS").get("Accept")  # by the user, for every request
        self._sends_accept = chosen in (None, media.ACCEPT_PAGE)
        self._sends_referer = settings.getbool("REFERER_ENABLED")

    def of(self, record: UrlRecord) -> dict[str, str]:
        headers: dict[str, str] = {}
        if record.referrer and record.kind is not Kind.PROBE and self._sends_referer:
            same = urls.origin(record.referrer) == urls.origin(record.url)
            headers["Referer"] = record.referrer if same else urls.origin(record.referrer) + "/"
        if self._sends_accept and (accept := media.accept(record.url, record.kind)):
            headers["Accept"] = accept
        return headers
