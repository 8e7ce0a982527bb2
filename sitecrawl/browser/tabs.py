"""The tabs of one browser: lending them, loading a page, and waiting until it is at rest.

A new profile and its process cost several times what a page does. So a tab is used again, once it has
been emptied of what the last page stored. A tab in which anything went wrong is closed.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib import resources
from time import monotonic
from typing import Any

from playwright.async_api import CDPSession, Error, Page

from sitecrawl.browser.launch import Chromium
from sitecrawl.browser.traffic import Fetch, Traffic
from sitecrawl.model import urls
from sitecrawl.model.messages import HttpResponse, Look

# Seconds that a page may take to come to rest, apart from waits for the network and for WebAssembly to start.
_LONGEST_SETTLING = 5.0

# Timeouts that it may take with those waits.
_SETTLING_TIMEOUTS = 4

# Seconds between two looks at whether a page's requests have been answered.
_POLL_INTERVAL = 0.01

# Times that a page on disk may forward or load itself again.
_MOST_RELOADS = 5

# Seconds that the next page is then given to appear.
_PAUSE_AFTER_RELOAD = 0.1

# Characters of a script's error that are kept.
_LONGEST_ERROR = 300

# JPEG quality of a screenshot, out of 100.
_SCREENSHOT_QUALITY = 50

# Pages after which a profile is closed, as a browser process grows with each.
_PAGES_A_PROFILE = 200

# Seconds that emptying a tab may take. One that takes longer is closed.
_LONGEST_EMPTYING = 5.0

_STORES = "cookies,local_storage,indexeddb,cache_storage,file_systems"


@cache
def script(name: str) -> str:
    return (resources.files(__package__) / name).read_text("utf-8")


class Tab:
    """A tab for as long as it shows one page."""

    def __init__(self, page: Page, traffic: Traffic, timeout: float) -> None:
        self.page = page
        self.traffic = traffic
        self.errors: list[str] = []
        self._timeout = timeout

    def note_error(self, error: Error) -> None:
        first_line = f"{error.name}: {error.message}".splitlines()[0]
        self.errors.append(first_line[:_LONGEST_ERROR])

    async def load(self, url: str, document: HttpResponse) -> None:
        self.traffic.document = document
        await self._go_to(url)
        await self.settle()

    async def open_file(self, url: str) -> None:
        """Open a page from disk, where it may forward or load itself again."""
        await self._go_to(url)
        for _ in range(_MOST_RELOADS):
            try:
                await self.settle()
                return
            except Error:
                await asyncio.sleep(_PAUSE_AFTER_RELOAD)

    async def _go_to(self, url: str) -> None:
        await self.page.goto(url, wait_until="commit", timeout=self._timeout * 1000)

    async def evaluate(self, expression: str, argument: object = None) -> Any:
        timeout = max(self._timeout, _LONGEST_SETTLING)
        return await asyncio.wait_for(self.page.evaluate(expression, argument), timeout)

    async def look(self, with_screenshot: bool) -> Look:
        words, pictures = await self.evaluate("sitecrawl.look()")
        screenshot = b""
        if with_screenshot:
            screenshot = await self.page.screenshot(type="jpeg", quality=_SCREENSHOT_QUALITY)
        return Look(frozenset(words), pictures, screenshot)

    async def settle(self, longest: float = _LONGEST_SETTLING) -> None:
        """Wait until nothing is being loaded, changed or timed, within limits: some pages never rest."""
        deadline = monotonic() + _SETTLING_TIMEOUTS * self._timeout
        seconds_busy = 0.0
        while seconds_busy < longest and monotonic() < deadline:
            if self.traffic.pending:
                await asyncio.sleep(_POLL_INTERVAL)
                continue

            began = monotonic()
            requests_before = self.traffic.requests
            is_at_rest = await self.evaluate("sitecrawl.rest()")
            if is_at_rest is None:  # WebAssembly is starting
                continue
            if is_at_rest and self.traffic.requests == requests_before:
                return
            seconds_busy += monotonic() - began


class TabFailed(Exception):
    """The browser could not finish a page. The message says why."""


@dataclass
class _Profile:
    """A browser profile with one tab, whose events go to the page that it showed last."""

    page: Page
    session: CDPSession
    frame: str
    kept: dict[str, str] | None
    pages: int = 0
    tab: Tab | None = None  # until it is first lent

    async def on_request(self, paused: dict[str, Any]) -> None:
        if self.tab:
            await self.tab.traffic.answer(paused)

    def on_error(self, error: Error) -> None:
        if self.tab:
            self.tab.note_error(error)

    async def empty(self) -> None:
        """Leave the page for a blank one of its origin, as about:blank would take a new process."""
        assert self.tab
        for popup in self.page.context.pages[1:]:
            await popup.close()

        if not urls.is_web(self.page.url):
            await self.page.evaluate("sessionStorage.clear()")
            await self.page.goto("about:blank")
            return

        origin = urls.origin(self.page.url)
        self.tab.traffic.document = HttpResponse(200, [(b"content-type", b"text/html")], None)
        await self.page.goto(f"{origin}/.sitecrawl-blank", wait_until="commit")
        await self.session.send("Storage.clearDataForOrigin", {"origin": origin, "storageTypes": _STORES})


class TabPool:
    """Lends at most `size` tabs at a time. With `caching`, they keep scripts, styles, pictures and fonts."""

    def __init__(
        self, chromium: str, size: int, timeout: float, caching: bool = False, user_agent: str | None = None
    ) -> None:
        self._chromium = Chromium(chromium)
        self._places = asyncio.Semaphore(size)
        self._timeout = timeout
        self._caching = caching
        self._user_agent = user_agent
        self._idle: list[_Profile] = []

    async def close(self) -> None:
        await self._chromium.close()

    @asynccontextmanager
    async def tab(self, fetch: Fetch) -> AsyncIterator[Tab]:
        """Lend a tab for a block. Whatever goes wrong in the browser is raised as `TabFailed`."""
        async with self._places:
            profile = None
            finished = False
            try:
                profile = await self._take()
                traffic = Traffic(profile.session, profile.frame, fetch, profile.kept)
                profile.tab = Tab(profile.page, traffic, self._timeout)
                yield profile.tab
                finished = True
            except TimeoutError:
                raise TabFailed(f"its scripts kept the browser busy for {self._timeout:g} s") from None
            except Error as error:
                raise TabFailed(error.message.splitlines()[0]) from None
            finally:
                if profile:
                    await self._take_back(profile, finished)

    async def _take(self) -> _Profile:
        self._idle = [profile for profile in self._idle if not profile.page.is_closed()]
        if self._idle:
            return self._idle.pop()
        return await self._new_profile()

    async def _new_profile(self) -> _Profile:
        browser = await self._chromium.running()
        context = await browser.new_context(
            user_agent=self._user_agent, service_workers="block", accept_downloads=False
        )
        await context.add_init_script(script("watch.js"))

        page = await context.new_page()
        session = await context.new_cdp_session(page)
        frames = await session.send("Page.getFrameTree")
        main_frame = frames["frameTree"]["frame"]["id"]
        profile = _Profile(page, session, main_frame, kept={} if self._caching else None)

        page.on("pageerror", profile.on_error)
        session.on("Fetch.requestPaused", profile.on_request)
        await session.send("Fetch.enable")
        return profile

    async def _take_back(self, profile: _Profile, finished: bool) -> None:
        assert profile.tab
        profile.tab.traffic.closed = True
        profile.pages += 1

        if finished and profile.pages < _PAGES_A_PROFILE:
            with suppress(Error, TimeoutError):
                await asyncio.wait_for(profile.empty(), _LONGEST_EMPTYING)
                self._idle.append(profile)
                return

        with suppress(Error):  # the browser has died
            await profile.page.context.close()
