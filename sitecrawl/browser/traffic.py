"""Answering the requests of one page, over the DevTools protocol.

The browser has no network of its own. A callback answers each of its requests: from the site, through the
crawl's own downloader, or from a saved copy. Playwright's routes would do that too, but they turn off the
browser's cache, so that each page would ask for the site's scripts and styles and parse them again.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http.client import responses
from typing import Any

from playwright.async_api import CDPSession, Error

from sitecrawl.model.messages import HttpRequest, HttpResponse

# It gets a request and its sort, in the protocol's words, such as "image" or "xhr". None refuses it.
Fetch = Callable[[HttpRequest, str], Awaitable[HttpResponse | None]]
_Message = dict[str, Any]

_PASSED_ON = re.compile(r"accept|authorization|content-type|referer|x-.*|rsc|next-.*")
_NOT_FOR_THE_BROWSER = re.compile(
    r"content-(encoding|length|security-policy.*)|transfer-encoding|set-cookie|refresh|link"
    r"|cache-control|pragma|expires|age|date|etag"
)
DATA = ("xhr", "fetch")
_KEEPABLE = ("script", "stylesheet", "image", "font")
_KEEP_FOR_A_DAY = {"cache-control": "max-age=86400"}
_CORS_PREFLIGHT_PREFIX = "access-control-request-"


class Traffic:
    """The requests of one page. `kept` has the sort of each URL that the tab may have in its cache.

    Where `kept` is None, the browser is told to keep nothing.
    """

    def __init__(self, session: CDPSession, frame: str, fetch: Fetch, kept: dict[str, str] | None) -> None:
        self.session = session
        self._frame = frame
        self._fetch = fetch
        self.kept = kept

        self.document: HttpResponse | None = None  # the answer to the next navigation
        self.folder = ""  # a file: URL, below which the browser may read the disk
        self.exploring = False  # once the page is explored, nothing but GET goes out
        self.closed = False  # once the page is done with, nothing goes out

        self.navigations: list[str] = []  # where scripts tried to go
        self.asked: dict[str, None] = {}  # the URLs that the page has asked for with GET, in order
        self.answers: set[str] = set()  # a name for each thing that it got
        self.unanswered: dict[str, str] = {}  # the URLs that it streamed from or sent to in vain
        self.requests = 0
        self.pending = 0  # requests that have no answer yet

    async def answer(self, paused: _Message) -> None:
        """Answer a request that the browser has paused."""
        self.requests += 1
        self.pending += 1
        try:
            command, parameters = await self._command_for(paused)
            with suppress(Error):  # the page has gone
                await self.session.send(command, {"requestId": paused["requestId"], **parameters})
        finally:
            self.pending -= 1

    async def _command_for(self, paused: _Message) -> tuple[str, _Message]:
        request = paused["request"]
        if self.folder and request["url"].startswith(self.folder):
            return "Fetch.continueRequest", {}

        sort = paused["resourceType"].lower()
        if sort == "document":
            is_whole_page = request["method"] == "GET" and paused["frameId"] == self._frame
            return "Fetch.fulfillRequest", self._navigate(request["url"], is_whole_page)

        is_the_browsers_own = sort == "other" and request["url"].endswith("/favicon.ico")
        reply = None if self.closed or is_the_browsers_own else await self._reply(request, sort)
        if reply:
            return "Fetch.fulfillRequest", reply
        return "Fetch.failRequest", {"errorReason": "Failed"}

    async def _reply(self, request: _Message, sort: str) -> _Message | None:
        """Return the answer to a request for something that the page uses, unless it is refused."""
        method = request["method"]
        headers = {name.lower(): value for name, value in request["headers"].items()}
        if headers.get("accept") == "text/event-stream":  # the protocol reports these as "xhr"
            sort = "eventsource"

        added_headers = _cors_headers(headers)
        if method == "OPTIONS" and f"{_CORS_PREFLIGHT_PREFIX}method" in headers:
            return _message(204, added_headers)

        data = b"".join(b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ()))
        passed_on = {name: value for name, value in headers.items() if _PASSED_ON.fullmatch(name)}
        asked = HttpRequest(request["url"], passed_on, method, data)
        response = await self._fetch(asked, sort) if method == "GET" or not self.exploring else None
        self._note(asked, sort, response)
        if not response:
            return None

        if self.kept is not None and sort in _KEEPABLE and response.ok:
            self.kept[request["url"]] = sort
            added_headers |= _KEEP_FOR_A_DAY
        return _passing_on(response, added_headers)

    def _note(self, request: HttpRequest, sort: str, response: HttpResponse | None) -> None:
        if sort == "eventsource":
            self.unanswered[request.url] = "a stream"
        elif request.method == "GET":
            self.asked[request.url] = None
        elif not response and sort in DATA:
            self.unanswered[request.url] = f"a {request.method}"

        # Data is known by its bytes alone, as a page may ask for one empty list at ever new addresses.
        path = "" if sort in DATA else request.url.partition("?")[0]
        if response and response.ok and response.body:
            self.answers.add(path + response.body.sha256)
        elif sort == "media":  # the browser is given no film
            self.answers.add(path)

    def _navigate(self, url: str, is_whole_page: bool) -> _Message:
        if response := self.document:
            self.document = None
            return _passing_on(response, {})

        if is_whole_page:
            self.navigations.append(url)
        return _message(204, {})  # a frame is a page of its own, and a 204 keeps this page where it is


def _cors_headers(headers: dict[str, str]) -> dict[str, str]:
    """Return the headers that let a request cross origins. The crawl's scope decides what it may have."""
    if "origin" not in headers:
        return {}
    return {
        "access-control-allow-origin": headers["origin"],
        "access-control-allow-credentials": "true",
        "access-control-allow-methods": headers.get(f"{_CORS_PREFLIGHT_PREFIX}method", ""),
        "access-control-allow-headers": headers.get(f"{_CORS_PREFLIGHT_PREFIX}headers", ""),
    }


def _passing_on(response: HttpResponse, added_headers: dict[str, str]) -> _Message:
    headers = {"cache-control": "no-store"} | added_headers
    for name, value in response.headers.items():
        if not _NOT_FOR_THE_BROWSER.fullmatch(name):
            headers[name] = value

    body = response.body.read() if response.body else b""
    return _message(response.status, headers, body)


def _message(status: int, headers: dict[str, str], body: bytes = b"") -> _Message:
    return {
        "responseCode": status,
        "responsePhrase": responses.get(status, "Unknown"),
        "responseHeaders": [{"name": name, "value": value} for name, value in headers.items()],
        "body": b64encode(body).decode(),
    }
