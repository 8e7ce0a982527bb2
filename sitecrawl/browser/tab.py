"""One page in Chromium: loading it, and waiting until it is at rest."""

import asyncio
from functools import cache
from importlib import resources
from time import monotonic
from typing import Any

from playwright.async_api import Error, Page

from sitecrawl.browser.traffic import Traffic
from sitecrawl.model.messages import HttpResponse

_LONGEST_SETTLING = 5.0  # seconds, apart from waits for the network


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

    async def settle(self, longest: float = _LONGEST_SETTLING) -> None:
        """Wait until nothing is being loaded, changed or timed, within limits: some pages never rest."""
        deadline, busy = monotonic() + 4 * self._timeout, 0.0
        while busy < longest and monotonic() < deadline:
            began, requests, waiting = monotonic(), self.traffic.requests, self.traffic.pending
            if waiting:
                await asyncio.sleep(0.01)
            elif await self.evaluate("sitecrawl.rest()") and requests == self.traffic.requests:
                return
            busy += 0 if waiting else monotonic() - began
