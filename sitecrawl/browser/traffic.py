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

_PASSED_ON = re.compile(r"accept|content-type|referer|x-.*|rsc|next-.*")
_NOT_FOR_THE_BROWSER = re.compile(
    r"content-(encoding|length|security-policy.*)|transfer-encoding|set-cookie|refresh|link"
    r"|cache-control|pragma|expires|age|date|etag"
)
_KEEPABLE = ("script", "stylesheet", "image", "font")
_CORS_PREFLIGHT_PREFIX = "access-control-request-"


class Traffic:
    """The requests of one page. `kept` has the sort of each URL that the tab may have in its cache.

    Where `kept` is None, the browser is told to keep nothing.
    """

    def __init__(self, session: CDPSession, frame: str, fetch: Fetch, kept: dict[str, str] | None) -> None:
        self._session, self._frame, self._fetch, self.kept = session, frame, fetch, kept
        self.document: HttpResponse | None = None  # the answer to the next navigation
        self.folder = ""  # a file: URL, below which the browser may read the disk
        self.exploring = False  # once the page is explored, nothing but GET goes out
        self.closed = False  # once the page is done with, nothing goes out
        self.navigations: list[str] = []  # where scripts tried to go
        self.pending = self.requests = 0

    async def answer(self, paused: _Message) -> None:
        """Answer a request that the browser has paused."""
        self.pending, self.requests = self.pending + 1, self.requests + 1
        try:
            if self.folder and paused["request"]["url"].startswith(self.folder):
                command, reply = "Fetch.continueRequest", {}
            elif answer := await self._reply(paused):
                command, reply = "Fetch.fulfillRequest", answer
            else:
                command, reply = "Fetch.failRequest", {"errorReason": "Failed"}
            with suppress(Error):  # the page has gone
                await self._session.send(command, {"requestId": paused["requestId"], **reply})
        finally:
            self.pending -= 1

    async def _reply(self, paused: _Message) -> _Message | None:
        request, sort = paused["request"], paused["resourceType"].lower()
        url, method = request["url"], request["method"]
        if sort == "document":
            return self._navigate(url, method == "GET" and paused["frameId"] == self._frame)
        if self.closed or (sort == "other" and url.endswith("/favicon.ico")):  # the browser's own request
            return None
        headers = {name.lower(): value for name, value in request["headers"].items()}
        if headers.get("accept") == "text/event-stream":  # the protocol reports these as "xhr"
            sort = "eventsource"
        if method == "OPTIONS" and f"{_CORS_PREFLIGHT_PREFIX}method" in headers:
            return _message(204, _cors_headers(headers))
        if method != "GET" and self.exploring:
            return None
        data = b"".join(b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ()))
        passed = {name: value for name, value in headers.items() if _PASSED_ON.fullmatch(name)}
        if not (response := await self._fetch(HttpRequest(url, passed, method, data), sort)):
            return None
        if self.kept is None or sort not in _KEEPABLE or not response.ok:
            return _passing_on(response, _cors_headers(headers))
        self.kept[url] = sort
        return _passing_on(response, _cors_headers(headers) | {"cache-control": "max-age=86400"})

    def _navigate(self, url: str, whole_page: bool) -> _Message:
        response, self.document = self.document, None
        if response:
            return _passing_on(response, {})
        if whole_page:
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


def _passing_on(response: HttpResponse, more: dict[str, str]) -> _Message:
    own = {
        name: value for name, value in response.headers.items() if not _NOT_FOR_THE_BROWSER.fullmatch(name)
    }
    body = response.body.read() if response.body else b""
    return _message(response.status, {"cache-control": "no-store"} | more | own, body)


def _message(status: int, headers: dict[str, str], body: bytes = b"") -> _Message:
    return {
        "responseCode": status,
        "responsePhrase": responses.get(status, "Unknown"),
        "responseHeaders": [{"name": name, "value": value} for name, value in headers.items()],
        "body": b64encode(body).decode(),
    }
