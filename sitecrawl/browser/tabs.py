"""The tabs of one browser: lending them, loading a page, and waiting until it is at rest.

A new profile and its process cost several times what a page does. So a tab is used again, once it has
been emptied of what the last page stored. A tab in which anything went wrong is closed.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from time import monotonic
from typing import Any

from playwright.async_api import CDPSession, Error, Page

from sitecrawl.browser.launch import Chromium
from sitecrawl.browser.traffic import Fetch, Traffic
from sitecrawl.model import urls
from sitecrawl.model.messages import HttpResponse, Look

_LONGEST_SETTLING = 5.0  # seconds, apart from waits for the network and for WebAssembly to start
_RELOADS = 5


@cache
def script(name: str) -> str:
    return (resources.files(__package__) / name).read_text("utf-8")


class Tab:
    """A tab for as long as it shows one page."""

    def __init__(self, page: Page, traffic: Traffic, timeout: float) -> None:
        self.page, self.traffic, self._timeout = page, traffic, timeout
        self.errors: list[str] = []

    def note_error(self, error: Error) -> None:
        self.errors.append(f"{error.name}: {error.message}".splitlines()[0][:300])

    async def load(self, url: str, document: HttpResponse) -> None:
        self.traffic.document = document
        await self.page.goto(url, wait_until="commit", timeout=self._timeout * 1000)
        await self.settle()

    async def evaluate(self, expression: str, argument: object = None) -> Any:
        return await asyncio.wait_for(
            self.page.evaluate(expression, argument), max(self._timeout, _LONGEST_SETTLING)
        )

    async def open_file(self, url: str) -> None:
        """Open a page from disk, where it may forward or load itself again."""
        await self.page.goto(url, wait_until="commit", timeout=self._timeout * 1000)
        for _ in range(_RELOADS):
            with suppress(Error):
                await self.settle()
                return
            await asyncio.sleep(0.1)

    async def look(self, with_screenshot: bool) -> Look:
        words, pictures = await self.evaluate("sitecrawl.look()")
        screenshot = await self.page.screenshot(type="jpeg", quality=50) if with_screenshot else b""
        return Look(frozenset(words), pictures, screenshot)

    async def settle(self, longest: float = _LONGEST_SETTLING) -> None:
        """Wait until nothing is being loaded, changed or timed, within limits: some pages never rest."""
        deadline, busy = monotonic() + 4 * self._timeout, 0.0
        while busy < longest and monotonic() < deadline:
            began, requests = monotonic(), self.traffic.requests
            if self.traffic.pending:
                await asyncio.sleep(0.01)
            elif (is_at_rest := await self.evaluate("sitecrawl.rest()")) is not None:
                if is_at_rest and requests == self.traffic.requests:
                    return
                busy += monotonic() - began


_PAGES_A_PROFILE = 200  # a browser process grows with each page
_EMPTYING = 5.0  # seconds
_STORES = "cookies,local_storage,indexeddb,cache_storage,file_systems"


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
    tab: Tab = field(init=False)

    async def on_request(self, paused: dict[str, Any]) -> None:
        await self.tab.traffic.answer(paused)

    def on_error(self, error: Error) -> None:
        self.tab.note_error(error)

    async def empty(self) -> None:
        """Leave the page for a blank one of its origin, as about:blank would take a new process."""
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
        self._chromium, self._places = Chromium(chromium), asyncio.Semaphore(size)
        self._timeout, self._caching, self._user_agent = timeout, caching, user_agent
        self._idle: list[_Profile] = []
        self.close = self._chromium.close

    @asynccontextmanager
    async def tab(self, fetch: Fetch) -> AsyncIterator[Tab]:
        """Lend a tab for a block. Whatever goes wrong in the browser is raised as `TabFailed`."""
        async with self._places:
            profile, finished = None, False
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
        browser = await self._chromium.running()
        context = await browser.new_context(
            user_agent=self._user_agent, service_workers="block", accept_downloads=False
        )
        await context.add_init_script(script("watch.js"))
        page = await context.new_page()
        session = await context.new_cdp_session(page)
        frame = (await session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        profile = _Profile(page, session, frame, {} if self._caching else None)
        page.on("pageerror", profile.on_error)
        session.on("Fetch.requestPaused", profile.on_request)
        await session.send("Fetch.enable")
        return profile

    async def _take_back(self, profile: _Profile, finished: bool) -> None:
        profile.tab.traffic.closed = True
        profile.pages += 1
        with suppress(Error, TimeoutError):
            if finished and profile.pages < _PAGES_A_PROFILE:
                await asyncio.wait_for(profile.empty(), _EMPTYING)
                self._idle.append(profile)
                return
        with suppress(Error):  # the browser has died
            await profile.page.context.close()
