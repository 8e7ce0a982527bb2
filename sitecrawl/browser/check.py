"""`verify --browser`: opening the served copy in Chromium, to see what its pages lack."""

import asyncio
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from sitecrawl.browser.explore import Explorer
from sitecrawl.browser.tabs import TabFailed, TabPool
from sitecrawl.model import limits, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import Body, HttpRequest, HttpResponse
from sitecrawl.model.urls import Url
from sitecrawl.storage.layout import WantedList
from sitecrawl.storage.view import SiteView
from sitecrawl.views.replay import Replay

_ORIGIN = "http://localhost:8000"  # the pages take this for their server, though no port is opened
_TABS, _TIMEOUT = 2, 30.0
_INLINE_SCRIPT = re.compile(rb"<script\b[^>]*>(.*?)</script", re.DOTALL | re.IGNORECASE)
_DATA_IN_CODE = re.compile(rb""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^A-Za-z]""")
_SEEN_LIVE = "script errors that the live page had too"
_NOTHING_MISSING = "script errors with no file missing, so most likely the site's own"


class Problem(NamedTuple):
    """One thing that went wrong on a page."""

    cause: str
    what: str  # a URL, or an error's message
    is_fault: bool  # of the copy, rather than of the site


@dataclass
class TriedPage:
    """One page as the browser found it."""

    url: Url
    problems: list[Problem] = field(default_factory=list)
    picture: bytes = b""  # JPEG


def sample(view: SiteView, every_page: bool) -> tuple[list[Capture], int]:
    """Return the pages to try, and how many there are.

    A sample has the first and the last of each template.
    """
    templates: dict[object, list[Capture]] = {}
    pages = 0
    for file in view.site.manifest.files():
        if (page := file.capture).is_page and not file.retired:
            group = templates.setdefault(page.url if every_page else _template(view, page), [])
            group[1:], pages = [page], pages + 1
    return [page for group in templates.values() for page in group], pages


def _template(view: SiteView, page: Capture) -> object:
    """Return what pages of one template share: scripts, styles, and the words of inline code."""
    files = [link.url for link in page.outlinks() if link.kind in (Kind.SCRIPT, Kind.MODULE, Kind.STYLE)]
    inline = _INLINE_SCRIPT.findall(view.site.read(page) or b"")
    return frozenset(files), frozenset(_DATA_IN_CODE.sub(b"", code)[:60] for code in inline)


class CopyCheck:
    """Tries pages of one copy, and notes what they lack for the next save."""

    def __init__(self, view: SiteView, chromium: str, pictures: bool) -> None:
        self._replay, self._wanted = Replay(view), WantedList(view.site.layout)
        self._tabs, self._pictures = TabPool(chromium, _TABS, _TIMEOUT), pictures
        # A save fetches what is found here, so nothing is pressed that a signed-in save would not press.
        self._explorer = Explorer(may_press=not view.fact("signed_in"))

    async def run(self, pages: list[Capture], progress: Callable[[int, int], None]) -> list[TriedPage]:
        done = count(1)

        async def one(capture: Capture) -> TriedPage:
            tried = await self._try(capture)
            progress(next(done), len(pages))
            return tried

        try:
            return await asyncio.gather(*map(one, pages))
        finally:
            await self._tabs.close()

    async def _try(self, capture: Capture) -> TriedPage:
        tried, errors = TriedPage(capture.url), []

        async def fetch(request: HttpRequest, sort: str) -> HttpResponse | None:
            return None if sort == "ping" else self._answer(request, sort, tried)

        address = f"{_ORIGIN}{self._replay.addresses.target(capture.url)}"
        try:
            async with self._tabs.tab(fetch) as tab:
                if not (page := self._answer(HttpRequest(address, {}), "document", tried)):
                    return tried
                await tab.load(address, page)
                await self._explorer.scroll(tab)
                if self._pictures:
                    tried.picture = await tab.page.screenshot(type="jpeg", quality=50)
                async for _ in self._explorer.hash_routes(tab):
                    pass
                errors = sorted(set(tab.errors))
                await self._explorer.use_controls(tab)
        except TabFailed as failure:
            tried.problems.append(Problem("pages that the browser could not finish", str(failure), True))
        lacks = any(problem.is_fault for problem in tried.problems)
        tried.problems = [
            *dict.fromkeys(tried.problems),
            *(_judge(error, capture, lacks) for error in errors),
        ]
        return tried

    def _answer(self, request: HttpRequest, sort: str, tried: TriedPage) -> HttpResponse | None:
        own, missing = urls.origin(request.url) == _ORIGIN, None
        if request.method != "GET":
            sent = self._replay.addresses.urls(urls.target(request.url))[:1] if own else [request.url]
            tried.problems += [
                Problem("data sent to a server, which a copy does not have", one, False) for one in sent
            ]
            return None
        target = urls.target(request.url)
        for _ in range(limits.HOPS if own else 0):
            reply = self._replay.reply(target.partition("#")[0], _ORIGIN, navigation=sort == "document")
            if reply.status != 302:
                missing = reply.missing
                break
            target = reply.headers["Location"]
        if url := missing if own else urls.Base(request.url).url_of(request.url):
            why, live_too = self._replay.why_missing(url)
            tried.problems.append(
                Problem(
                    f"missing on the live site too: {why}" if live_too else f"missing: {why}",
                    url,
                    not live_too,
                )
            )
            self._wanted.add(url, Kind.LOADED)
        if not own or sort == "media":
            return None
        body = b"".join(reply.body.pieces(0, min(reply.body.size, limits.DOCUMENT_SIZE)))
        return HttpResponse(
            reply.status, [(k.encode(), v.encode()) for k, v in reply.headers.items()], Body(body)
        )


def _judge(error: str, capture: Capture, lacks_files: bool) -> Problem:
    """Say whose fault a script error is. Only a rendered save has seen the live page's errors."""
    if capture.errors is not None and _shape(error) in map(_shape, json.loads(capture.errors)):
        return Problem(_SEEN_LIVE, error, False)
    if capture.errors is None and not lacks_files:
        return Problem(_NOTHING_MISSING, error, False)
    return Problem("script errors", error, True)


def _shape(error: str) -> str:
    """Return an error without what differs between a live page and its copy."""
    return re.sub(r"https?://\S+|\d+", "", error) if not error.startswith("SyntaxError") else "SyntaxError"
