"""One page in Chromium: loading it, and waiting until it is at rest.

The browser has no network of its own. A callback answers each of its requests: from the site, through the
crawl's own downloader, or from a saved copy.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import cache
from importlib import resources
from time import monotonic
from typing import Any

from playwright.async_api import Error, Page, Route

from sitecrawl.browser.launch import Chromium
from sitecrawl.download.messages import HttpRequest, HttpResponse

# It gets a request and its sort, in Playwright's words, such as "image" or "xhr". None refuses it.
Fetch = Callable[[HttpRequest, str], Awaitable[HttpResponse | None]]

_PASSED_ON = re.compile(r"accept|content-type|referer|x-.*|rsc|next-.*")
_NOT_FOR_THE_BROWSER = re.compile(
    r"content-(encoding|length|security-policy.*)|transfer-encoding|set-cookie|refresh|link"
)
_LONGEST_SETTLING = 5.0  # seconds, apart from waits for the network


class TabFailed(Exception):
    """The browser could not finish a page. The message says why."""


@cache
def script(name: str) -> str:
    return (resources.files(__package__) / name).read_text("utf-8")


class Tab:
    """One page, in a browser profile of its own."""

    def __init__(self, page: Page, fetch: Fetch, timeout: float) -> None:
        self.page, self._fetch, self._timeout = page, fetch, timeout
        self.exploring = False  # once it is, nothing but GET goes out
        self.errors: list[str] = []
        self.navigations: list[str] = []  # where scripts tried to go
        self._document: HttpResponse | None = None
        self._pending = self._requests = 0
        page.on(
            "pageerror",
            lambda error: self.errors.append(f"{error.name}: {error.message}".splitlines()[0][:300]),
        )

    async def load(self, url: str, document: HttpResponse) -> None:
        self._document = document
        await self.page.goto(url, wait_until="commit", timeout=self._timeout * 1000)
        await self.settle()

    async def evaluate(self, expression: str, argument: object = None) -> Any:
        return await asyncio.wait_for(
            self.page.evaluate(expression, argument), max(self._timeout, _LONGEST_SETTLING)
        )

    async def settle(self, longest: float = _LONGEST_SETTLING) -> None:
        """Wait until nothing is being loaded, changed or timed, within limits: some pages never rest."""
        deadline, busy = monotonic() + 4 * self._timeout, 0.0
        while busy < longest and monotonic() < deadline:
            began, requests, waiting = monotonic(), self._requests, self._pending
            if waiting:
                await asyncio.sleep(0.01)
            elif await self.evaluate("sitecrawl.rest()") and requests == self._requests:
                return
            busy += 0 if waiting else monotonic() - began

    async def route(self, route: Route) -> None:
        self._pending, self._requests = self._pending + 1, self._requests + 1
        try:
            with suppress(Error):  # the tab has closed
                await self._answer(route)
        finally:
            self._pending -= 1

    async def _answer(self, route: Route) -> None:
        request, response = route.request, None
        if request.is_navigation_request():
            response, self._document = self._document, None
            if not response:  # a frame is a page of its own, and a 204 keeps this page where it is
                if request.method == "GET" and request.frame == self.page.main_frame:
                    self.navigations.append(request.url)
                return await route.fulfill(status=204)
        elif request.method == "GET" or not self.exploring:
            headers = {name: value for name, value in request.headers.items() if _PASSED_ON.fullmatch(name)}
            outgoing = HttpRequest(request.url, headers, request.method, request.post_data_buffer or b"")
            response = await self._fetch(outgoing, request.resource_type)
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


@asynccontextmanager
async def open_tab(
    chromium: Chromium, fetch: Fetch, timeout: float, user_agent: str | None = None
) -> AsyncIterator[Tab]:
    """Open a tab for the length of a block. Whatever goes wrong in the browser is raised as `TabFailed`."""
    browser = await chromium.running()
    try:
        profile = await browser.new_context(
            user_agent=user_agent, service_workers="block", accept_downloads=False
        )
        async with profile:
            await profile.add_init_script(script("watch.js"))
            tab = Tab(await profile.new_page(), fetch, timeout)
            await profile.route("**/*", tab.route)
            yield tab
    except TimeoutError:
        raise TabFailed(f"its scripts kept the browser busy for {timeout:g} s") from None
    except Error as error:
        raise TabFailed(error.message.splitlines()[0]) from None
