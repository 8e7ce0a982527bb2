"""Rendering a live page: what its scripts build, and what they fetch."""

import html
import re

from sitecrawl.browser.explore import Explorer
from sitecrawl.browser.fetch_cache import BrowserFetchCache
from sitecrawl.browser.pool import TabFailed, TabPool
from sitecrawl.browser.rendering import Rendering
from sitecrawl.browser.tab import Tab, script
from sitecrawl.model import limits
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import HttpRequest, HttpResponse

_TABS = 4
_DATA = ("xhr", "fetch")
_KINDS = {"stylesheet": Kind.STYLE, "script": Kind.SCRIPT, "image": Kind.ASSET, "font": Kind.ASSET}
_BUILDS_NO_PAGE = ("ping", "eventsource", "websocket", "cspviolationreport")


class Renderer:
    """Renders the pages of one crawl, a few at a time."""

    def __init__(
        self, chromium: str, fetches: BrowserFetchCache, signed_in: bool, user_agent: str, timeout: float
    ) -> None:
        self._fetches, self._explorer = fetches, Explorer(not signed_in)
        self._tabs = TabPool(chromium, _TABS, timeout, caching=True, user_agent=user_agent)
        self.close = self._tabs.close

    async def render(self, url: str, served: HttpResponse) -> tuple[Rendering, str]:
        """Return what the browser saw, and the page's snapshot unless the browser failed."""
        rendering, snapshot = Rendering(served), ""

        async def fetch(request: HttpRequest, sort: str) -> HttpResponse | None:
            if sort in _BUILDS_NO_PAGE:
                return None
            if request.method == "GET":
                rendering.loads.setdefault(request.url, _KINDS.get(sort, Kind.LOADED))
            # A film is left to the crawl, which streams it to disk.
            response = (
                None if sort == "media" else await self._fetches.fetch(request, _KINDS.get(sort, Kind.LOADED))
            )
            if response and response.body and sort in _DATA:
                rendering.data.append(response.body.read()[: limits.MIB].decode(errors="replace"))
            return response

        try:
            async with self._tabs.tab(fetch) as tab:
                await tab.load(url, served)
                snapshot = await self._snapshot(tab)
                rendering.errors = sorted(set(tab.errors))
                await _note_cached(tab, rendering)
                rendering.links = await self._explorer.use_controls(tab)
                await _note_cached(tab, rendering)
        except TabFailed as failure:
            rendering.failure = "" if snapshot else str(failure)
        return rendering, snapshot

    async def _snapshot(self, tab: Tab) -> str:
        onward = tab.traffic.navigations[-1:]
        await self._explorer.scroll(tab)
        markup: str = await tab.evaluate(script("snapshot.js"), [])
        routes = [
            (route, await tab.evaluate(script("snapshot.js"), []))
            async for route in self._explorer.hash_routes(tab)
        ]
        if routes:
            markup = await tab.evaluate(script("snapshot.js"), [("", markup), *routes])
        if onward and not re.search(r"http-equiv=.refresh", markup, re.IGNORECASE):
            markup += f'<meta http-equiv="refresh" content="0;url={html.escape(onward[0])}">'
        return markup


async def _note_cached(tab: Tab, rendering: Rendering) -> None:
    """Add what the page took from the tab's cache to what it loaded."""
    kept = tab.traffic.kept or {}
    for url in await tab.evaluate("sitecrawl.loaded()"):
        if url in kept:
            rendering.loads.setdefault(url, _KINDS[kept[url]])
