"""`verify --browser`: opening the served copy in Chromium, to see what its pages lack."""

import asyncio
import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple
from urllib.parse import quote

from sitecrawl.browser.explore import Explorer
from sitecrawl.browser.tabs import Tab, TabFailed, TabPool
from sitecrawl.browser.templates import template
from sitecrawl.model import limits, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import Body, HttpRequest, HttpResponse, Look
from sitecrawl.model.urls import Url
from sitecrawl.quirks.trackers import is_tracker
from sitecrawl.storage.layout import WantedList
from sitecrawl.storage.view import SiteView
from sitecrawl.views.serving.replay import Replay

_ORIGIN = "http://localhost:8000"  # the pages take this for their server, though no port is opened
_TABS, _TIMEOUT, _PATIENCE = 2, 30.0, 8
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
    lacks: set[Url] = field(default_factory=set)  # the files that it asked for in vain
    errors: list[str] = field(default_factory=list)
    look: Look | None = None


def sample(view: SiteView, every_page: bool) -> tuple[list[Capture], int]:
    """Return the pages to try, and how many there are.

    A sample has the first and the last of each template.
    """
    templates: dict[object, list[Capture]] = {}
    pages = 0
    for file in view.site.manifest.files():
        if (page := file.capture).is_page and not file.retired:
            sort = page.url if every_page else template(page.url, view.site.read(page) or b"")
            group = templates.setdefault(sort, [])
            group[1:], pages = [page], pages + 1
    return [page for group in templates.values() for page in group], pages


class CopyCheck:
    """Tries pages of one copy, and notes what they lack for the next save."""

    def __init__(self, view: SiteView, chromium: str, pictures: bool, thorough: bool = False) -> None:
        self._view, self._wanted = view, WantedList(view.site.layout)
        self._tabs, self._pictures = TabPool(chromium, _TABS, _TIMEOUT), pictures
        # A save fetches what is found here, so nothing is pressed that a signed-in save would not press.
        self._explorer = Explorer(not view.fact("signed_in"), thorough)
        self.close = self._tabs.close
        self.expected: dict[Url, Look] = {}  # what some pages showed live

    async def run(self, pages: list[Capture], progress: Callable[[int, int], None]) -> list[TriedPage]:
        done = count(1)
        try:
            return await self.served(pages, lambda: progress(next(done), len(pages)))
        finally:
            await self.close()

    async def served(
        self, pages: Iterable[Capture], tick: Callable[[], None] = lambda: None
    ) -> list[TriedPage]:
        self._replay = Replay(self._view)  # a save may have added hosts meanwhile

        async def one(capture: Capture) -> TriedPage:
            tried = await self._try(capture)
            tick()
            return tried

        return await asyncio.gather(*map(one, pages))

    async def from_disk(self, pages: Iterable[Capture]) -> list[TriedPage]:
        return await asyncio.gather(*map(self._try_from_disk, pages))

    async def _try_from_disk(self, capture: Capture) -> TriedPage:
        async def refuse(request: HttpRequest, sort: str) -> None:
            return None

        tried, site = TriedPage(capture.url), self._view.site
        root = site.layout.root.absolute().as_uri() + "/"
        with suppress(TabFailed):
            async with self._tabs.tab(refuse) as tab:
                tab.traffic.folder = root
                await tab.open_file(root + quote(site.manifest.path(capture.url) or ""))
                await self._explorer.scroll(tab)
                tried.look = await self._look(tab, capture)
        return tried

    async def _look(self, tab: Tab, capture: Capture) -> Look:
        """A page may be at work with no sign of it, so one that shows too little gets a few more seconds."""
        expected = self.expected.get(capture.url)
        for _ in range(_PATIENCE if expected else 0):
            if expected and not expected.lost_in(await tab.look(with_screenshot=False)):
                break
            await asyncio.sleep(0.5)
        return await tab.look(self._pictures)

    async def _try(self, capture: Capture) -> TriedPage:
        tried = TriedPage(capture.url)

        async def fetch(request: HttpRequest, sort: str) -> HttpResponse | None:
            return None if sort == "ping" else self._answer(request, sort, tried)

        address = f"{_ORIGIN}{self._replay.addresses.target(capture.url)}"
        try:
            async with self._tabs.tab(fetch) as tab:
                if not (page := self._answer(HttpRequest(address, {}), "document", tried)):
                    return tried
                await tab.load(address, page)
                await self._explorer.scroll(tab)
                tried.look = await self._look(tab, capture)
                async for _ in self._explorer.hash_routes(tab):
                    pass
                tried.errors = sorted(set(tab.errors))
                await self._explorer.use_controls(tab)
        except TabFailed as failure:
            tried.problems.append(Problem("pages that the browser could not finish", str(failure), True))
        lacks = any(problem.is_fault for problem in tried.problems)
        tried.problems = [
            *dict.fromkeys(tried.problems),
            *(_judge(error, capture, lacks) for error in tried.errors),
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
                    not live_too and not is_tracker(url),
                )
            )
            self._wanted.add(url, Kind.LOADED)
            if not live_too and not is_tracker(url):
                tried.lacks.add(url)
        if not own or sort == "media":
            return None
        body = b"".join(reply.body.pieces(0, min(reply.body.size, limits.DOCUMENT_SIZE)))
        return HttpResponse(
            reply.status, [(k.encode(), v.encode()) for k, v in reply.headers.items()], Body(body)
        )


def _judge(error: str, capture: Capture, lacks_files: bool) -> Problem:
    """Say whose fault a script error is. Only a rendered save has seen the live page's errors."""
    if capture.errors is not None and shape_of_error(error) in map(
        shape_of_error, json.loads(capture.errors)
    ):
        return Problem(_SEEN_LIVE, error, False)
    if capture.errors is None and not lacks_files:
        return Problem(_NOTHING_MISSING, error, False)
    return Problem("script errors", error, True)


def shape_of_error(error: str) -> str:
    """Return an error without what differs between a live page and its copy."""
    return re.sub(r"https?://\S+|\d+", "", error) if not error.startswith("SyntaxError") else "SyntaxError"
