"""Rendering a page in Chromium.

The browser has no network of its own. Each of its requests is answered by a callback, which goes through
the crawl's own downloader, and so obeys scope, robots.txt, the pace and the address guard.
"""

import asyncio
import html
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib import resources
from time import monotonic

from playwright.async_api import Browser, Error, Page, Playwright, Route, async_playwright

from sitecrawl.crawling.skips import SkipReason, UrlSkipped
from sitecrawl.download.messages import HttpRequest, HttpResponse
from sitecrawl.errors import CrawlError
from sitecrawl.parsing.kinds import Kind

Fetch = Callable[[HttpRequest, Kind], Awaitable[HttpResponse | None]]

_NO_NETWORK = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    *("--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
_KINDS = {"stylesheet": Kind.STYLE, "script": Kind.SCRIPT} | dict.fromkeys(
    ("image", "font", "xhr", "fetch"), Kind.ASSET
)
_PASSED_ON = re.compile(r"accept|content-type|referer|x-.*")
_NOT_FOR_THE_BROWSER = re.compile(r"content-(encoding|length)|transfer-encoding|set-cookie|refresh|link")
_TABS = 4
_QUIET, _LONGEST_SETTLING = 0.5, 5.0  # seconds; the latter apart from waits for the network
_WATCH = """window.sitecrawlChanges = 0;
new MutationObserver(() => window.sitecrawlChanges++).observe(document, {childList: true, subtree: true})"""


class Renderer:
    """One Chromium, which is launched for the first page and again if it dies."""

    def __init__(self, chromium: str, user_agent: str, timeout: float) -> None:
        self._chromium = chromium
        self._playwright: Playwright | None = None
        self._user_agent, self._timeout = user_agent, timeout
        self._browser: Browser | None = None
        self._launching, self._tabs = asyncio.Lock(), asyncio.Semaphore(_TABS)
        self._snapshot = (resources.files(__package__) / "snapshot.js").read_text("utf-8")

    async def _running(self) -> Browser:
        async with self._launching:
            if not self._browser or not self._browser.is_connected():
                try:
                    self._playwright = self._playwright or await async_playwright().start()
                    self._browser = await self._playwright.chromium.launch(
                        executable_path=self._chromium, args=_NO_NETWORK, handle_sigint=False
                    )
                except Error as error:
                    raise CrawlError(f"Chromium did not start: {error.message.splitlines()[0]}") from None
        assert self._browser
        return self._browser

    async def render(self, url: str, response: HttpResponse, fetch: Fetch) -> str:
        """Return the page's final DOM, with its scripts switched off."""
        async with self._tabs:
            browser = await self._running()
            try:
                options = {
                    "user_agent": self._user_agent,
                    "service_workers": "block",
                    "accept_downloads": False,
                }
                async with await browser.new_context(**options) as context:  # type: ignore[arg-type]
                    tab = _Tab(await context.new_page(), response, fetch, self._timeout)
                    await context.route("**/*", tab.route)
                    return await tab.load(url, self._snapshot)
            except TimeoutError:
                raise UrlSkipped(
                    SkipReason.NOT_RENDERED, f"its scripts kept the browser busy for {self._timeout:g} s"
                ) from None
            except Error as error:
                raise UrlSkipped(SkipReason.NOT_RENDERED, error.message.splitlines()[0]) from None

    async def close(self) -> None:
        if self._browser:
            with suppress(Error):
                await self._browser.close()
        if self._playwright:
            await self._playwright.stop()


class _Tab:
    def __init__(self, page: Page, response: HttpResponse, fetch: Fetch, timeout: float) -> None:
        self._page, self._fetch, self._timeout = page, fetch, timeout
        self._first: HttpResponse | None = response
        self._pending = self._requests = 0
        self._onward: str | None = None  # where a script tried to go

    async def load(self, url: str, snapshot: str) -> str:
        await self._page.add_init_script(_WATCH)
        await self._page.goto(url, wait_until="commit", timeout=self._timeout * 1000)
        await self._settle()
        # What loads only once it is scrolled to.
        if await self._evaluate("scrollTo(0, document.documentElement.scrollHeight), scrollY"):
            await self._settle()
        markup = str(await self._evaluate(snapshot))
        if self._onward and not re.search(r"http-equiv=.refresh", markup, re.IGNORECASE):
            markup += f'<meta http-equiv="refresh" content="0;url={html.escape(self._onward)}">'
        return markup

    async def _evaluate(self, script: str) -> object:
        return await asyncio.wait_for(self._page.evaluate(script), max(self._timeout, _LONGEST_SETTLING))

    async def _settle(self) -> None:
        """Wait until nothing has been requested or changed for a while, within limits: some pages never
        rest.
        """
        seen, quiet_since, busy, began = None, monotonic(), 0.0, monotonic()
        while (
            monotonic() - quiet_since < _QUIET
            and busy < _LONGEST_SETTLING
            and monotonic() - began < 4 * self._timeout
        ):
            await asyncio.sleep(0.05)
            changes = await self._evaluate(
                "document.readyState == 'complete' ? window.sitecrawlChanges : null"
            )
            if self._pending or changes is None or (changes, self._requests) != seen:
                seen, quiet_since = (changes, self._requests), monotonic()
            busy += 0 if self._pending else 0.05

    async def route(self, route: Route) -> None:
        self._pending, self._requests = self._pending + 1, self._requests + 1
        try:
            with suppress(Error):  # the tab has closed
                await self._serve(route)
        finally:
            self._pending -= 1

    async def _serve(self, route: Route) -> None:
        request = route.request
        if request.is_navigation_request():
            response, self._first = self._first, None
            if not response:  # a frame is crawled as a page of its own, and a 204 keeps this page where it is
                if request.method == "GET" and request.frame == self._page.main_frame:
                    self._onward = request.url
                return await route.fulfill(status=204)
        elif request.resource_type in _KINDS:
            headers = {name: value for name, value in request.headers.items() if _PASSED_ON.fullmatch(name)}
            outgoing = HttpRequest(request.url, headers, request.method, request.post_data_buffer or b"")
            response = await self._fetch(outgoing, _KINDS[request.resource_type])
        else:
            response = None  # beacons, media and event streams build no page
        if not response:
            return await route.abort()
        headers = {
            name: value
            for name, value in response.headers.items()
            if not _NOT_FOR_THE_BROWSER.fullmatch(name)
        }
        return await route.fulfill(
            status=response.status, headers=headers, body=response.body.read() if response.body else b""
        )
