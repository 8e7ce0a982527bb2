"""Doing to a page what a reader would, so that it asks for what it loads late.

No form is submitted, and nothing but GET goes out. Pages that share a template have the same controls and
many of the same links, and each of those is tried once on a site.

A live page is scrolled, and its hash routes are visited, for its snapshot. Its controls are used only after
the snapshot, so they find links and files but change nothing in it. Pages of the copy are scrolled in the
same way, so that the two can be compared.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from time import monotonic

from playwright.async_api import Error

from sitecrawl.browser.tabs import Tab

# Controls that are tried on one page.
MOST_CONTROLS = 40

# Hash routes that are visited on one page.
MOST_ROUTES = 300

# Times that a page which keeps growing is scrolled to its end.
_MOST_SCROLLS = 4

# The same, when exploring thoroughly.
_MOST_THOROUGH_SCROLLS = 200

# Seconds for which a page may keep growing.
_LONGEST_GROWTH = 60.0

# Times in a row that a thorough scroll waits for a page that has grown to grow again.
_MOST_WAITS = 5

# Seconds of each such wait.
_WAIT_FOR_GROWTH = 0.5

# Seconds to wait for what one control sets off.
_WAIT_FOR_CONTROL = 1.0


class Explorer:
    """Explores the pages of one site."""

    def __init__(self, may_press: bool, thorough: bool = False) -> None:
        self._may_press = may_press  # not when signed in, as a button may then change something
        self._thorough = thorough
        self._tried: set[str] = set()  # links, and the keys of controls

    async def scroll(self, tab: Tab) -> None:
        """Go down the page in steps, and back to its top. If thorough, load more until nothing new comes."""
        tab.traffic.exploring = True
        deadline = monotonic() + _LONGEST_GROWTH
        most_scrolls = _MOST_THOROUGH_SCROLLS if self._thorough else _MOST_SCROLLS

        height = 0
        sizes_seen = {0}  # of the page before each press for more; 0 stands for no press
        has_grown = False
        waits = 0
        for _ in range(most_scrolls):
            height_before = height
            height = await tab.evaluate("sitecrawl.scroll()")
            size = await self._load_more(tab)

            is_still = height == height_before and size in sizes_seen
            sizes_seen.add(size)
            waits = waits + 1 if is_still else 0
            if size or 0 < height_before < height:
                has_grown = True

            # A page that has grown may be at work on its next part, with its button off meanwhile.
            most_waits = _MOST_WAITS if self._thorough and has_grown else 0
            if waits > most_waits or monotonic() > deadline:
                break
            if is_still:
                await asyncio.sleep(_WAIT_FOR_GROWTH)
            await tab.settle()

        if height:
            await tab.evaluate("sitecrawl.top()")

    async def _load_more(self, tab: Tab) -> int:
        """Press a button that loads more, if allowed. Return the page's size before that, or else 0."""
        if not self._thorough or not self._may_press:
            return 0
        size: int = await tab.evaluate("sitecrawl.more()")
        return size

    async def hash_routes(self, tab: Tab) -> AsyncIterator[str]:
        """Go to each route after the "#" that the page leads to, and yield it while it shows."""
        visited: set[str] = set()
        waiting = await _routes_in_sight(tab)
        while waiting and len(visited) < MOST_ROUTES:
            route = waiting[0]
            visited.add(route)
            await tab.evaluate("route => void (location.hash = route)", route)
            await tab.settle()
            await self.scroll(tab)
            yield route

            # Those that this route leads to come first.
            known = dict.fromkeys([*await _routes_in_sight(tab), *waiting])
            waiting = [other for other in known if other not in visited]

    async def use_controls(self, tab: Tab) -> set[str]:
        """Hover over links, focus inputs, and open tabs and menus. Return the site's links that showed."""
        links: list[str] = []
        with suppress(Error, TimeoutError):  # a control may wreck the page, which has been read by now
            for _ in range(MOST_CONTROLS):
                survey = await tab.evaluate("mayPress => sitecrawl.survey(mayPress)", self._may_press)
                links = survey["links"]
                if self._may_press:
                    await self._hover(tab, links)

                untried = [key for key in survey["controls"] if key not in self._tried]
                if not untried:
                    break
                key = untried[0]
                self._tried.add(key)
                await tab.evaluate(
                    "([key, mayPress]) => sitecrawl.use(key, mayPress)", [key, self._may_press]
                )
                await tab.settle(_WAIT_FOR_CONTROL)
        return set(links)

    async def _hover(self, tab: Tab, links: list[str]) -> None:
        """A page may fetch a link that is only hovered over."""
        untried = [link for link in links if link not in self._tried]
        if untried:
            self._tried.update(untried)
            await tab.evaluate("links => sitecrawl.hover(links)", untried)
            await tab.settle(_WAIT_FOR_CONTROL)


async def _routes_in_sight(tab: Tab) -> list[str]:
    survey = await tab.evaluate("sitecrawl.survey(false)")
    return list(survey["routes"])
