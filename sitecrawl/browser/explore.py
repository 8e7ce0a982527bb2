"""Doing to a page what a reader would, so that it asks for what it loads late.

No form is submitted, and nothing but GET goes out. Pages that share a template have the same controls and
many of the same links, and each of those is tried once on a site.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from time import monotonic

from playwright.async_api import Error

from sitecrawl.browser.tabs import Tab

MOST_CONTROLS, MOST_ROUTES = 40, 300  # on one page
_SCROLLS, _MOST_PARTS = 4, 200  # times to the end of a page that keeps growing; and when thorough
_LONGEST_GROWTH = 60.0  # seconds
_PATIENCE = 5  # half seconds
_BRIEFLY = 1.0  # seconds to wait for what one control sets off


class Explorer:
    """Explores the pages of one site."""

    def __init__(self, may_press: bool, thorough: bool = False) -> None:
        self._may_press = may_press  # not when signed in, as a button may then change something
        self._thorough = thorough
        self._tried: set[str] = set()

    async def scroll(self, tab: Tab) -> None:
        """Go down the page in steps, and back to its top. If thorough, load more until nothing new comes."""
        tab.traffic.exploring, height, sizes, deadline = True, 0, {0}, monotonic() + _LONGEST_GROWTH
        has_grown, waits = False, 0
        for _ in range(_MOST_PARTS if self._thorough else _SCROLLS):
            before, height = height, await tab.evaluate("sitecrawl.scroll()")
            size = await tab.evaluate("sitecrawl.more()") if self._thorough and self._may_press else 0
            is_still = height == before and size in sizes
            # A page that has grown may be at work on its next part, with its button off meanwhile.
            has_grown |= bool(size or (before and height > before))
            waits = waits + 1 if is_still else 0
            if waits > (_PATIENCE if self._thorough and has_grown else 0) or monotonic() > deadline:
                break
            if is_still:
                await asyncio.sleep(0.5)
            sizes.add(size)
            await tab.settle()
        if height:
            await tab.evaluate("sitecrawl.top()")

    async def hash_routes(self, tab: Tab) -> AsyncIterator[str]:
        """Go to each route after the "#" that the page leads to, and yield it while it shows."""
        routes = dict.fromkeys((await tab.evaluate("sitecrawl.survey(false)"))["routes"], False)
        while (route := next((r for r, seen in routes.items() if not seen), None)) and sum(
            routes.values()
        ) < MOST_ROUTES:
            routes[route] = True
            await tab.evaluate("route => void (location.hash = route)", route)
            await tab.settle()
            await self.scroll(tab)
            yield route
            routes = dict.fromkeys((await tab.evaluate("sitecrawl.survey(false)"))["routes"], False) | routes

    async def use_controls(self, tab: Tab) -> set[str]:
        """Hover over links, focus inputs, and open tabs and menus. Return the site's links that showed."""
        links: list[str] = []
        with suppress(Error, TimeoutError):  # a control may wreck the page, which has been read by now
            for _ in range(MOST_CONTROLS):
                found = await tab.evaluate("mayPress => sitecrawl.survey(mayPress)", self._may_press)
                links = found["links"]
                # A page may fetch a link that is only hovered over.
                if self._may_press and (new := [link for link in links if link not in self._tried]):
                    self._tried.update(new)
                    await tab.evaluate("links => sitecrawl.hover(links)", new)
                    await tab.settle(_BRIEFLY)
                if not (key := next((key for key in found["controls"] if key not in self._tried), None)):
                    break
                self._tried.add(key)
                await tab.evaluate("it => sitecrawl.use(it)", [key, self._may_press])
                await tab.settle(_BRIEFLY)
        return set(links)
