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

from sitecrawl.browser import snapshots
from sitecrawl.browser.explore import Explorer
from sitecrawl.browser.fetches import identity
from sitecrawl.browser.tabs import Tab, TabFailed, TabPool
from sitecrawl.browser.templates import template
from sitecrawl.model import limits, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.kinds import Kind
from sitecrawl.model.looks import Look
from sitecrawl.model.messages import Body, HttpRequest, HttpResponse
from sitecrawl.model.urls import Url
from sitecrawl.quirks.trackers import is_tracker
from sitecrawl.storage.layout import WantedList
from sitecrawl.storage.view import SiteView
from sitecrawl.views import lacking
from sitecrawl.views.serving.replay import Replay

# The pages take this for their server, though no port is opened.
_ORIGIN = "http://localhost:8000"

# Pages that are open at once.
_TABS = 2

# Seconds that a page's scripts may keep the browser busy.
_TIMEOUT = 30.0

# Times that a page which shows too little is looked at again.
_MOST_LOOKS = 8

# The same from disk, for a page whose snapshot can take its place.
_MOST_LOOKS_BEFORE_SNAPSHOT = 2

# Seconds between those looks.
_PAUSE_BETWEEN_LOOKS = 0.5

_SEEN_LIVE = "script errors that the live page had too"
_NOTHING_MISSING = "script errors with no file missing, so most likely the site's own"
_DATA_SENT = "data sent to a server, which a copy does not have"
_NOT_FINISHED = "pages that the browser could not finish"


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
    was_opened: bool = True  # else its markup shows what it lacks


def sample(view: SiteView, every_page: bool) -> tuple[list[Capture], int]:
    """Return the pages to try, and how many there are.

    A sample has the first and the last of each template.
    """
    groups: dict[object, list[Capture]] = {}
    total = 0
    for file in view.site.manifest.files():
        page = file.capture
        if not page.is_page or file.retired:
            continue

        total += 1
        key = page.url if every_page else template(page.url, view.site.read(page) or b"")
        if key in groups:
            first = groups[key][0]
            groups[key] = [first, page]
        else:
            groups[key] = [page]
    return [page for group in groups.values() for page in group], total


def lacking_besides(view: SiteView, opened: Iterable[TriedPage]) -> list[TriedPage]:
    """Return the other pages whose markup names a file that the copy lacks."""
    known = {page.url for page in opened}
    pages = []
    for url, files in lacking.by_page(view):
        if url not in known:
            problems = [Problem(f"missing: {why.with_remedy}", file, True) for file, why in files.items()]
            pages.append(TriedPage(url, problems, set(files), was_opened=False))
    return pages


class CopyCheck:
    """Tries pages of one copy, and notes what they lack for the next save."""

    def __init__(self, view: SiteView, chromium: str, pictures: bool, thorough: bool = False) -> None:
        self._view = view
        self._pictures = pictures
        self._wanted = WantedList(view.site.layout)
        self._tabs = TabPool(chromium, _TABS, _TIMEOUT)
        # A save fetches what is found here, so nothing is pressed that a signed-in save would not press.
        self._explorer = Explorer(may_press=not view.is_a_members, thorough=thorough)
        self.expected: dict[Url, Look] = {}  # what some pages showed live

    @property
    def lacks_sandbox(self) -> bool:
        return self._tabs.chromium.lacks_sandbox

    async def close(self) -> None:
        await self._tabs.close()

    async def run(self, pages: list[Capture], progress: Callable[[int, int], None]) -> list[TriedPage]:
        """Try pages as they are served, and then close the browser."""
        done = count(1)
        try:
            return await self.served(pages, lambda: progress(next(done), len(pages)))
        finally:
            await self.close()

    async def served(
        self, pages: Iterable[Capture], on_tried: Callable[[], None] | None = None
    ) -> list[TriedPage]:
        replay = Replay(self._view)  # anew each time, as a save may have added hosts meanwhile

        async def try_and_tell(capture: Capture) -> TriedPage:
            tried = await self._try_served(capture, replay)
            if on_tried:
                on_tried()
            return tried

        return await asyncio.gather(*map(try_and_tell, pages))

    async def from_disk(self, pages: Iterable[Capture]) -> list[TriedPage]:
        return await asyncio.gather(*map(self._try_from_disk, pages))

    async def _try_served(self, capture: Capture, replay: Replay) -> TriedPage:
        tried = TriedPage(capture.url)
        server = _CopyServer(replay, self._wanted, tried)
        address = f"{_ORIGIN}{replay.addresses.target(capture.url)}"

        async def explore(tab: Tab) -> None:
            page = await server.fetch(HttpRequest(address, {}), "document")
            if not page:
                return

            await tab.load(address, page)
            tried.look = await self._look(tab, capture, _MOST_LOOKS)
            await self._explorer.hurry(tab)
            async for _ in self._explorer.hash_routes(tab):
                pass
            tried.errors = sorted(set(tab.errors))

            if capture.url not in self.expected:  # else the same was done to the live page
                await self._explorer.use_inputs(tab)
                await self._explorer.use_controls(tab)

        try:
            await self._tabs.run(server.fetch, explore)
        except TabFailed as failure:
            tried.problems.append(Problem(_NOT_FINISHED, str(failure), is_fault=True))

        lacks_files = any(problem.is_fault for problem in tried.problems)
        tried.problems = list(dict.fromkeys(tried.problems))
        tried.problems += [_judge(error, capture, lacks_files) for error in tried.errors]
        return tried

    async def _try_from_disk(self, capture: Capture) -> TriedPage:
        tried = TriedPage(capture.url)
        site = self._view.site
        root = site.layout.root.absolute().as_uri() + "/"

        async def look(tab: Tab) -> Look | None:
            tab.traffic.folder = root
            await tab.open_file(root + quote(site.manifest.path(capture.url) or ""))
            has_a_stand_in = capture.snapshot and not capture.shows_snapshot
            return await self._look(
                tab, capture, _MOST_LOOKS_BEFORE_SNAPSHOT if has_a_stand_in else _MOST_LOOKS
            )

        with suppress(TabFailed):
            tried.look = await self._tabs.run(_refuse, look)
        return tried

    async def _look(self, tab: Tab, capture: Capture, most_looks: int) -> Look | None:
        """Scroll a page, and return what it shows if that is of use.

        One that shows too little has its late timers run, and then gets a few more seconds, as it may be at
        work with no sign of it.
        """
        await self._explorer.scroll(tab)
        expected = self.expected.get(capture.url)
        if not expected and not self._pictures:
            return None

        look = await tab.look(self._pictures)
        for looks in range(most_looks):
            if not expected or not expected.lost_in(look):
                break
            if looks == 0 and await self._explorer.hurry(tab):
                await self._explorer.scroll(tab)
            else:
                await asyncio.sleep(_PAUSE_BETWEEN_LOOKS)
            look = await tab.look(self._pictures)
        return look

    async def snapshot(self, capture: Capture) -> str | None:
        """Return a page's snapshot. It is opened at its own address, and the copy answers its requests."""

        async def fetch(request: HttpRequest, sort: str) -> HttpResponse | None:
            url = identity(request.url)
            found = self._view.find(url) if url and request.method == "GET" and sort != "media" else None
            return self._as_served(found.capture) if found else None

        async def take(tab: Tab) -> str:
            await tab.load(capture.url, self._as_served(capture))
            markup, _ = await snapshots.take(tab, self._explorer)
            return markup

        try:
            return await self._tabs.run(fetch, take)
        except TabFailed:
            return None

    def _as_served(self, capture: Capture) -> HttpResponse:
        return HttpResponse(capture.status, capture.raw_headers, Body(self._view.site.read(capture) or b""))


async def _refuse(request: HttpRequest, sort: str) -> None:
    """Answer no request, as for a page on a disk with no network."""


class _CopyServer:
    """Answers one page's requests as `serve` would, and notes those that the copy cannot answer."""

    def __init__(self, replay: Replay, wanted: WantedList, tried: TriedPage) -> None:
        self._replay = replay
        self._wanted = wanted
        self._tried = tried

    async def fetch(self, request: HttpRequest, sort: str) -> HttpResponse | None:
        if sort == "ping":
            return None

        is_for_the_copy = urls.origin(request.url) == _ORIGIN
        if request.method != "GET":
            self._note_data_sent(request.url, is_for_the_copy)
            return None
        if not is_for_the_copy:
            self._note_missing(identity(request.url))
            return None

        target = urls.target(request.url)
        for _ in range(limits.HOPS):
            reply = self._replay.reply(target.partition("#")[0], _ORIGIN, navigation=sort == "document")
            if reply.status != 302:
                self._note_missing(reply.missing)
                break
            target = reply.headers["Location"]
        if sort == "media":
            return None

        headers = [(name.encode(), value.encode()) for name, value in reply.headers.items()]
        size = min(reply.body.size, limits.DOCUMENT_SIZE)
        body = b"".join(reply.body.pieces(0, size))
        return HttpResponse(reply.status, headers, Body(body))

    def _note_data_sent(self, url: str, is_for_the_copy: bool) -> None:
        if is_for_the_copy:
            live_urls = self._replay.addresses.urls(urls.target(url))
            if not live_urls:
                return
            url = live_urls[0]
        self._tried.problems.append(Problem(_DATA_SENT, url, is_fault=False))

    def _note_missing(self, url: Url | None) -> None:
        if not url:
            return

        why, is_missing_live = self._replay.why_missing(url)
        cause = f"missing on the live site too: {why}" if is_missing_live else f"missing: {why}"
        is_fault = not is_missing_live and not is_tracker(url)

        self._tried.problems.append(Problem(cause, url, is_fault))
        self._wanted.add(url, Kind.LOADED)
        if is_fault:
            self._tried.lacks.add(url)


def _judge(error: str, capture: Capture, lacks_files: bool) -> Problem:
    """Say whose fault a script error is. Only a rendered save has seen the live page's errors."""
    if capture.errors is not None:
        seen_live = map(shape_of_error, json.loads(capture.errors))
        if shape_of_error(error) in seen_live:
            return Problem(_SEEN_LIVE, error, is_fault=False)
    elif not lacks_files:
        return Problem(_NOTHING_MISSING, error, is_fault=False)
    return Problem("script errors", error, is_fault=True)


def shape_of_error(error: str) -> str:
    """Return an error without what differs between a live page and its copy."""
    if error.startswith("SyntaxError"):
        return "SyntaxError"
    return re.sub(r"https?://\S+|\d+", "", error)
