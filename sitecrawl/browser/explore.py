"""Doing to a page what a reader would, so that it asks for what it loads late.

No form is submitted, and nothing but GET goes out. A live page is scrolled, its late timers are run, and its
hash routes are visited, for its snapshot. Its controls are used only after the snapshot, so they find links
and files but change nothing in it. Pages of the copy go through the same, so that the two can be compared.

Whatever a limit or caution leaves untried is noted in the tab's `unreached`.
"""

import asyncio
import logging
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from time import monotonic

from playwright.async_api import Error

from sitecrawl.browser.pressing import Presser
from sitecrawl.browser.tabs import Tab
from sitecrawl.model.errors import UsageError
from sitecrawl.model.reasons import SkipReason

logger = logging.getLogger(__name__)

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

# Requests for data that a page's late timers may make.
_MOST_LATE_REQUESTS = 30

# Of those, this many in a row may add no word. A page that polls its server would go on without end.
_MOST_LATE_REQUESTS_IN_VAIN = 3

# Seconds to wait for what a gesture sets off.
_WAIT_FOR_GESTURE = 1.0

# New files that a drag must ask for to show that there are tiles.
# One may be a cursor, unless it is named like a tile.
_FEWEST_TILES = 2
_ROW_AND_COLUMN = re.compile(r"/\d+[/_-]\d+(\.\w+)?$")

# Text boxes that are tried on one page.
_MOST_TEXT_BOXES = 10


class Explorer:
    """Explores the pages of one site. `click` is the user's selector of what else to press."""

    def __init__(self, may_press: bool, thorough: bool = False, click: str | None = None) -> None:
        self._may_press = may_press  # not when signed in, as a button may then change something
        self._thorough = thorough
        self._click = click
        self._presser = Presser(may_press, thorough, click)
        self._hovered: set[str] = set()  # links
        self._tried_text_boxes: list[str] = []  # by kind

    async def scroll(self, tab: Tab) -> None:
        """Go down the page in steps, and back to its top. If thorough, load more until nothing new comes."""
        tab.traffic.exploring = True
        deadline = monotonic() + _LONGEST_GROWTH
        most_scrolls = _MOST_THOROUGH_SCROLLS if self._thorough else _MOST_SCROLLS

        height = 0
        sizes_seen = {0}  # of the page before each press for more; 0 stands for no press
        has_grown = False
        waits = 0
        for scrolls in range(1, most_scrolls + 1):
            height_before = height
            height = await tab.call("scroll")
            size = await self._load_more(tab)

            is_still = height == height_before and size in sizes_seen
            sizes_seen.add(size)
            waits = waits + 1 if is_still else 0
            if size or 0 < height_before < height:
                has_grown = True

            # A page that has grown may be at work on its next part, with its button off meanwhile.
            most_waits = _MOST_WAITS if self._thorough and has_grown else 0
            if waits > most_waits:
                break
            if is_still:
                await asyncio.sleep(_WAIT_FOR_GROWTH)
            await tab.settle()

            if scrolls == most_scrolls or monotonic() > deadline:
                advice = "" if self._thorough else "; `complete=1` goes further"
                tab.unreached[SkipReason.SCROLL_LIMIT] = f"it was scrolled to its end {scrolls} times{advice}"
                break

        if height:
            await tab.call("top")

    async def _load_more(self, tab: Tab) -> int:
        """Press a button that loads more, if allowed. Return the page's size before that, or else 0."""
        if not self._thorough or not self._may_press:
            return 0
        size: int = await tab.call("more")
        return size

    async def hurry(self, tab: Tab) -> bool:
        """Run the timers that are not waited for. Return whether the page has gained by that."""
        if not await tab.call("hasLateTimers"):
            return False

        at_first = set(await tab.call("ownWords"))
        words = at_first
        in_vain = 0
        for _ in range(_MOST_LATE_REQUESTS):
            await tab.call("hurry")
            await tab.settle(_WAIT_FOR_GESTURE)

            words_before = words
            words = set(await tab.call("ownWords"))
            in_vain = 0 if words - words_before else in_vain + 1
            if in_vain == _MOST_LATE_REQUESTS_IN_VAIN or not await tab.call("hasLateTimers"):
                break
        else:
            tab.unreached[SkipReason.SCROLL_LIMIT] = "its timers went on adding to it"

        gained = words - at_first
        return bool(gained) and len(gained) >= len(at_first - words)

    async def hash_routes(self, tab: Tab) -> AsyncIterator[str]:
        """Go to each route after the "#" that the page leads to, and yield it while it shows."""
        visited: set[str] = set()
        waiting = await tab.call("routes")
        while waiting and len(visited) < MOST_ROUTES:
            route = waiting[0]
            visited.add(route)
            await tab.evaluate("route => void (location.hash = route)", route)
            await tab.settle()
            await self.scroll(tab)
            yield route

            # Those that this route leads to come first.
            known = dict.fromkeys([*await tab.call("routes"), *waiting])
            waiting = [other for other in known if other not in visited]

        if waiting:
            tab.unreached[SkipReason.NOT_PRESSED] = f"it has more than {MOST_ROUTES} routes after a #"

    async def use_inputs(self, tab: Tab) -> None:
        """Hover over links, and use text boxes. Each is tried once on a site."""
        with suppress(Error, TimeoutError):  # a gesture may wreck the page, which has been read by now
            tab.links.update(await tab.call("links"))
            if self._may_press:
                await self._hover(tab)

            for _ in range(_MOST_TEXT_BOXES):
                kind = await tab.call("useTextBox", self._tried_text_boxes)
                if kind is None:
                    break
                self._tried_text_boxes.append(kind)
                await tab.settle(_WAIT_FOR_GESTURE)
                tab.links.update(await tab.call("links"))

    async def _hover(self, tab: Tab) -> None:
        """A page may fetch a link that is only hovered over."""
        untried = tab.links - self._hovered
        if untried:
            self._hovered |= untried
            await tab.call("hover", sorted(untried))
            await tab.settle(_WAIT_FOR_GESTURE)

    async def use_controls(self, tab: Tab) -> None:
        """Drag what may be a map, and press the controls."""
        try:
            if self._click and not await tab.call("isSelector", self._click):
                raise UsageError(f"invalid click={self._click}: give a CSS selector, such as .tab or #more")

            await self._drag(tab)
            if await self._presser.press_all(tab):
                await self._drag(tab)  # a press may have opened one
                await self.hurry(tab)
        except (Error, TimeoutError):
            logger.debug("The controls of %s failed", tab.page.url, exc_info=True)
            if tab.page.is_closed():
                raise
            tab.unreached[SkipReason.NOT_PRESSED] = "the page broke down or hung while they were tried"

    async def _drag(self, tab: Tab) -> None:
        asked_before = len(tab.traffic.asked)
        if not await tab.call("drag"):
            return
        await tab.settle(_WAIT_FOR_GESTURE)

        tiles = list(tab.traffic.asked)[asked_before:]
        if len(tiles) >= _FEWEST_TILES or any(map(_ROW_AND_COLUMN.search, tiles)):
            tab.unreached[SkipReason.TILES] = f"such as {tiles[0].partition('?')[0]}"
