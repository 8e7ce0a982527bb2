"""Between Scrapy's requests and responses and our own plain ones."""

from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Headers, HtmlResponse, Response, TextResponse
from scrapy.http.request import NO_CALLBACK
from scrapy.responsetypes import responsetypes
from scrapy.settings import BaseSettings

from sitecrawl.model import media, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import Body, FetchOptions, HttpResponse
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import UrlRecord

# Keys of a request's meta.
OPTIONS = "sitecrawl_options"  # its `FetchOptions`
RENDERING = "sitecrawl_rendering"  # what the browser made of its page
PRESCANNED = "sitecrawl_prescanned"  # what a worker found in its page
_SPOOLED = "sitecrawl_spooled"  # its body, if that lies on disk
# The flag of a response whose body was not downloaded.
_UNREAD = "unread"
# The first bytes of a body, from which its type is told.
_OPENING = 512


class RequestSkipped(UrlSkipped, IgnoreRequest):
    """What our middlewares raise, so that Scrapy takes it for a request that was dropped on purpose."""


def request(url: str, options: FetchOptions, meta: dict[str, Any] | None = None, **more: Any) -> Request:
    # The URL is already what a browser would send, and Scrapy would spell it another way.
    all_meta = {OPTIONS: options, "verbatim_url": True, **(meta or {})}
    return Request(url, meta=all_meta, dont_filter=True, **more)


async def download(
    crawler: Crawler, url: str, kind: Kind, meta: dict[str, Any] | None = None, **more: Any
) -> HttpResponse:
    """Send a request through the downloader middlewares only. Raise `UrlSkipped` if it fails."""
    sent = request(url, FetchOptions(kind, in_memory=True), meta, callback=NO_CALLBACK, **more)
    try:
        response = await crawler.engine.download_async(sent)
    except UrlSkipped:
        raise
    except IgnoreRequest as error:  # from a user's middleware
        raise UrlSkipped(SkipReason.FILTERED, str(error)) from None
    return from_scrapy(response.request or sent, response)


def options(request: Request) -> FetchOptions:
    """Return how to treat a request. One that a user's component made is taken for a link."""
    found: FetchOptions = request.meta.get(OPTIONS) or FetchOptions(Kind.LINK, in_memory=True)
    return found


def to_scrapy(request: Request, response: HttpResponse) -> Response:
    """Return a response of the class that its type calls for. A body on disk stays there."""
    body = response.body
    data = b""
    request.meta[_SPOOLED] = None
    if body and body.path:
        request.meta[_SPOOLED] = body
    elif body:
        data = body.read()

    media_type = media.identify(response.content_type, request.url, options(request).kind, data[:_OPENING])
    response_class = HtmlResponse if media_type in media.PAGES else responsetypes.from_mimetype(media_type)
    if response_class is Response and not body:
        response_class = TextResponse  # so that a middleware may read `text`, which is empty

    return response_class(
        request.url,
        status=response.status,
        headers=Headers(response.raw_headers),
        body=data,
        flags=None if body else [_UNREAD],
        request=request,
    )


def from_scrapy(request: Request, response: Response) -> HttpResponse:
    """Return a response as the middlewares have left it."""
    headers = [(name, value) for name, values in response.headers.items() for value in values]
    return HttpResponse(response.status, headers, _body(request, response), request.meta.get(RENDERING))


def _body(request: Request, response: Response) -> Body | None:
    if response.body:
        return Body(response.body)
    if _UNREAD in response.flags:
        return None
    return request.meta.get(_SPOOLED) or Body(b"")


class BrowserHeaders:
    """Makes Referer and Accept."""

    def __init__(self, settings: BaseSettings) -> None:
        chosen = settings.getdict("DEFAULT_REQUEST_HEADERS").get("Accept")  # by the user, for every request
        self._sends_accept = chosen in (None, media.ACCEPT_PAGE)
        self._sends_referer = settings.getbool("REFERER_ENABLED")

    def of(self, record: UrlRecord) -> dict[str, str]:
        headers: dict[str, str] = {}
        if record.referrer and record.kind is not Kind.PROBE and self._sends_referer:
            # As in a browser, another origin is told only which origin the link was on.
            origin = urls.origin(record.referrer)
            headers["Referer"] = record.referrer if origin == urls.origin(record.url) else f"{origin}/"

        accept = media.accept(record.url, record.kind)
        if accept and self._sends_accept:
            headers["Accept"] = accept
        return headers
