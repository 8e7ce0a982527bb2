"""The tabs of one browser: lending them, loading a page, and waiting until it is at rest.

A new profile and its process cost several times what a page does. So a tab is used again, once it has
been emptied of what the last page stored. A tab in which anything went wrong is closed.
"""

import asyncio
import json
import re
from base64 import b64decode
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib import resources
from time import monotonic
from typing import Any, TypeVar

from playwright.async_api import Browser, CDPSession, Error, Page

from sitecrawl.browser.launch import Chromium
from sitecrawl.browser.traffic import Fetch, Traffic
from sitecrawl.model import looks, urls
from sitecrawl.model.looks import Look, Screen
from sitecrawl.model.messages import HttpResponse
from sitecrawl.model.reasons import SkipReason

T = TypeVar("T")

# Seconds that a page may take to come to rest, apart from waits for the network and for it to show itself.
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

# Seconds that opening a profile may take, on a busy machine.
_LONGEST_OPENING = 60.0

# Seconds that emptying a tab may take, or closing it. One that takes longer is given up.
_LONGEST_EMPTYING = 5.0

# The scripts that run in each page before its own.
HELPERS = ("watch.js", "timers.js", "reading.js", "gestures.js", "controls.js", "pressing.js")
_FILL_STORAGE = "Object.entries(%s[location.origin] ?? {}).forEach(pair => localStorage.setItem(...pair))"

_STORES = "cookies,local_storage,indexeddb,cache_storage,file_systems"


@cache
def script(name: str) -> str:
    return (resources.files(__package__) / "scripts" / name).read_text("utf-8")


def _helpers() -> str:
    return "(() => {\n" + "\n".join(map(script, HELPERS)) + "})()"


class Tab:
    """A tab for as long as it shows one page."""

    def __init__(self, page: Page, traffic: Traffic, timeout: float) -> None:
        self.page = page
        self.traffic = traffic
        self.errors: list[str] = []
        self.links: set[str] = set()  # to its own origin, that have shown while it was explored
        self.unreached: dict[SkipReason, str] = {}  # what was left untried, with a detail of each
        self._loaded: tuple[str, HttpResponse] | None = None
        self._timeout = timeout
        self._patience = max(timeout, _LONGEST_SETTLING)  # seconds, for one call of the browser

    def note_error(self, error: Error) -> None:
        first_line = f"{error.name}: {error.message}".splitlines()[0]
        self.errors.append(first_line[:_LONGEST_ERROR])

    async def load(self, url: str, document: HttpResponse) -> None:
        self._loaded = url, document
        self.traffic.document = document
        await self._go_to(url)
        await self.settle()

    async def load_again(self) -> None:
        assert self._loaded
        self.traffic.exploring = False
        await self.load(*self._loaded)
        self.traffic.exploring = True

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
        return await asyncio.wait_for(self.page.evaluate(expression, argument), self._patience)

    async def call(self, command: str, argument: object = None) -> Any:
        """Call one of the commands of the `HELPERS`."""
        return await self.evaluate(f"argument => sitecrawl.{command}(argument)", argument)

    async def read(self) -> Look:
        """Return the words and pictures that the page shows."""
        words, pictures = await self.call("look")
        return Look(frozenset(words), pictures)

    async def look(self, with_screenshot: bool) -> Look:
        """Return what `read` does, and the first screen."""
        look = await self.read()
        words_on_screen = await self.call("pose")
        jpeg = {"format": "jpeg", "quality": _SCREENSHOT_QUALITY}
        taken = await asyncio.wait_for(
            self.traffic.session.send("Page.captureScreenshot", jpeg), self._patience
        )
        cells = await self.call("develop", [taken["data"], looks.COLUMNS, looks.ROWS])

        screenshot = b64decode(taken["data"]) if with_screenshot else b""
        return look._replace(screen=Screen(b64decode(cells), words_on_screen), screenshot=screenshot)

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
            is_at_rest = await self.call("rest")
            if is_at_rest is None:  # it has yet to show itself
                continue
            if is_at_rest and self.traffic.requests == requests_before:
                return
            seconds_busy += monotonic() - began


class TabFailed(Exception):
    """The browser could not finish a page. The message says why."""


class BrowserDied(TabFailed):
    """The browser ended while it had the page, which may be no fault of the page's."""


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
    """Lends at most `size` tabs at a time.

    With `caching`, they keep scripts, styles, pictures and fonts. `storage` is the local storage that each
    page of an origin begins with.
    """

    def __init__(
        self,
        chromium: str,
        size: int,
        timeout: float,
        caching: bool = False,
        user_agent: str | None = None,
        storage: Mapping[str, Mapping[str, str]] | None = None,
    ) -> None:
        self.chromium = Chromium(chromium)
        self._places = asyncio.Semaphore(size)
        self._timeout = timeout
        self._caching = caching
        self._user_agent = user_agent
        self._storage = storage
        self._idle: list[_Profile] = []

    async def close(self) -> None:
        await self.chromium.close()

    async def run(self, fetch: Fetch, work: Callable[[Tab], Awaitable[T]]) -> T:
        """Do some work in a tab. Whatever goes wrong in the browser is raised as `TabFailed`.

        If the browser dies meanwhile, the work is begun once more in a new one.
        """
        async with self._places:
            try:
                return await self._run_once(fetch, work)
            except BrowserDied:
                return await self._run_once(fetch, work)

    async def _run_once(self, fetch: Fetch, work: Callable[[Tab], Awaitable[T]]) -> T:
        browser = await self.chromium.running()
        try:
            async with _while_alive(browser), self._lend(browser, fetch) as tab:
                return await work(tab)
        except (Error, TimeoutError) as error:
            if not browser.is_connected() or _is_of_a_lost_process(error):
                raise BrowserDied("the browser crashed") from None
            if isinstance(error, Error):
                raise TabFailed(error.message.splitlines()[0]) from None
            raise TabFailed(f"its scripts kept the browser busy for {self._timeout:g} s") from None

    @asynccontextmanager
    async def _lend(self, browser: Browser, fetch: Fetch) -> AsyncIterator[Tab]:
        profile = await asyncio.wait_for(self._take(browser), _LONGEST_OPENING)
        traffic = Traffic(profile.session, profile.frame, fetch, profile.kept)
        profile.tab = Tab(profile.page, traffic, self._timeout)
        finished = False
        try:
            yield profile.tab
            finished = True
        finally:
            await self._take_back(profile, finished)

    async def _take(self, browser: Browser) -> _Profile:
        self._idle = [profile for profile in self._idle if not profile.page.is_closed()]
        if self._idle:
            return self._idle.pop()
        return await self._new_profile(browser)

    async def _new_profile(self, browser: Browser) -> _Profile:
        context = await browser.new_context(
            user_agent=self._user_agent, service_workers="block", accept_downloads=False
        )
        await context.add_init_script(_helpers())
        if self._storage:
            await context.add_init_script(_FILL_STORAGE % json.dumps(self._storage))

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

        if not profile.page.is_closed():
            with suppress(Error, TimeoutError):
                await asyncio.wait_for(profile.page.context.close(), _LONGEST_EMPTYING)


@asynccontextmanager
async def _while_alive(browser: Browser) -> AsyncIterator[None]:
    """Raise `TimeoutError` in a block as soon as a browser dies. Some calls to a dead one never return."""
    async with asyncio.timeout(None) as deadline:

        def end_now(_: Browser) -> None:
            deadline.reschedule(0)

        browser.on("disconnected", end_now)
        try:
            yield
        finally:
            browser.remove_listener("disconnected", end_now)


def _is_of_a_lost_process(error: Exception) -> bool:
    """Playwright may report that before it knows that the browser has gone, and has no class for it."""
    return isinstance(error, Error) and bool(re.search("crashed|has been closed", error.message))
