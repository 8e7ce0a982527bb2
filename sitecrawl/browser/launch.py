"""Finding Chromium, and running it with no network of its own."""

import asyncio
import os
import shutil
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

from sitecrawl.model.errors import CrawlError

if TYPE_CHECKING:
    from playwright.async_api import Browser, Playwright

_NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "microsoft-edge",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "C:/Program Files/Google/Chrome/Application/chrome.exe",
    "C:/Program Files (x86)/Microsoft/Edge/Application/msedge.exe",
)
# Seconds that closing the browser may take. Playwright ends whatever is left of it.
_LONGEST_CLOSING = 10.0
_NO_NETWORK = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Below its limit, Chromium starts a spare process whenever another profile navigates. Profiles share none.
_NO_SPARE = "--renderer-process-limit=1"
NO_SANDBOX = (
    "Chromium ran without its sandbox, which shields your computer from a site, as that cannot start here."
)


def sandbox_choices() -> list[bool]:
    """Return whether to use the sandbox, for each try at starting. For root, it never starts."""
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    return [False] if is_root else [True, False]


def find(chosen: str | None, purpose: str, otherwise: str = "") -> str:
    """Return Chromium's path, or say how to get what is missing. `purpose` is what needs it."""
    if not find_spec("playwright"):
        raise CrawlError(f"{purpose} needs Playwright: run pip install playwright{otherwise}")

    names = (chosen,) if chosen else _NAMES
    for name in names:
        if path := shutil.which(name):
            return path

    problem = f"{chosen} is no program" if chosen else "none is on PATH"
    advice = "install it (apt install chromium) or Google Chrome, or set SITECRAWL_CHROMIUM to its path"
    raise CrawlError(f"{purpose} needs Chromium, and {problem}: {advice}{otherwise}")


class Chromium:
    """One browser, which is launched when it is first needed, and again if it dies."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._launching = asyncio.Lock()
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self.lacks_sandbox = False

    async def running(self) -> "Browser":
        async with self._launching:
            if not self._browser or not self._browser.is_connected():
                self._browser = await self._launch()
            return self._browser

    async def _launch(self) -> "Browser":
        from playwright.async_api import Error, async_playwright

        if not self._playwright:
            self._playwright = await async_playwright().start()

        problem = ""
        for has_sandbox in sandbox_choices():
            try:
                browser = await self._playwright.chromium.launch(
                    executable_path=self._path,
                    args=[*_NO_NETWORK, _NO_SPARE],
                    chromium_sandbox=has_sandbox,
                    handle_sigint=False,
                )
            except Error as error:
                problem = error.message.splitlines()[0]
            else:
                self.lacks_sandbox = not has_sandbox
                return browser
        raise CrawlError(f"Chromium did not start: {problem}")

    async def close(self) -> None:
        if self._browser:
            with suppress(Exception):  # Ctrl-C may have ended it already
                await asyncio.wait_for(self._browser.close(), _LONGEST_CLOSING)
        if self._playwright:
            await self._playwright.stop()
