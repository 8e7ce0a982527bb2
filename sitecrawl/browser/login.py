"""`login`: a browser window in which the user signs in, and the file that then holds that login."""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from playwright.sync_api import BrowserContext, Error, Playwright, sync_playwright

from sitecrawl.browser import launch
from sitecrawl.model import urls
from sitecrawl.model.errors import CrawlError, UsageError
from sitecrawl.model.urls import Url
from sitecrawl.storage import disk, layout

# Seconds between two readings of the login. Quitting the browser takes it away, so it is read all along.
_READ_EVERY = 0.3
# Some sites refuse to sign anyone in to a browser that says that a program runs it.
_AS_A_PERSONS = ["--disable-blink-features=AutomationControlled"]
_READ_STORAGE = "[location.origin, Object.entries(localStorage)]"
_OWNER_ONLY = 0o600


class Login:
    """What a browser has of one site, in the form of Playwright's storage state."""

    def __init__(self, site: Url) -> None:
        self._hosts = urls.twins(site)
        self.cookies: list[Any] = []
        self.storage: dict[str, list[list[str]]] = {}  # names and values, by origin
        self.lacks_sandbox = False

    def read(self, context: BrowserContext) -> None:
        self.cookies = [cookie for cookie in context.cookies() if self._is_for_the_site(cookie["domain"])]
        for page in context.pages:
            if urls.host(page.url) not in self._hosts:
                continue
            with suppress(Error):  # it is on its way to another page, or has closed
                origin, entries = page.wait_for_function(
                    _READ_STORAGE, timeout=_READ_EVERY * 1000
                ).json_value()
                if urls.host(origin) in self._hosts:
                    self.storage[origin] = entries

    def _is_for_the_site(self, domain: str) -> bool:
        hostnames = [urls.hostname(f"//{host}") for host in self._hosts]
        if domain.startswith("."):
            return any(f".{hostname}".endswith(domain) for hostname in hostnames)
        return domain in hostnames

    @property
    def stored_values(self) -> int:
        return sum(map(len, self.storage.values()))

    def as_json(self) -> str:
        origins = [
            {"origin": origin, "localStorage": [{"name": name, "value": value} for name, value in entries]}
            for origin, entries in self.storage.items()
            if entries
        ]
        return json.dumps({"cookies": self.cookies, "origins": origins}, indent=1) + "\n"


def check(file: Path) -> None:
    """Raise if there is no screen or the file may not be written, before the user signs in for nothing."""
    if layout.is_in_a_copy(file):
        raise UsageError(f"{file} would lie in a copy, and so go to whoever gets that. Name a file elsewhere")
    if file.is_dir() or not disk.may_create_in(file.absolute().parent):
        raise UsageError(f"cannot write {file}: name a file in a folder of your own")

    needs_a_display = sys.platform not in ("win32", "darwin")
    if needs_a_display and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise CrawlError(
            "there is no screen here to show a browser on. Sign in with your own browser instead, and export "
            "its cookies to a file. Give that as `cookies=FILE`, or the file that sitecrawl login writes on "
            "a computer with a screen"
        )


def sign_in(url: Url, file: Path, chromium: str) -> Login:
    """Show a site until the user closes the browser, and write the login that it then had."""
    login = Login(url)
    with sync_playwright() as playwright:
        context = _open(playwright, chromium, login)
        with suppress(Error):  # the window says what went wrong, and the user can try again there
            context.new_page().goto(url, wait_until="commit")

        with suppress(Error):  # the user has quit the browser
            while context.pages:
                login.read(context)
                time.sleep(_READ_EVERY)
            login.read(context)

    if not login.cookies and not login.stored_values:
        raise CrawlError(
            f"{urls.host(url)} gave the browser no cookie, so it was not signed in. No file was written"
        )
    disk.write_whole(file, login.as_json(), _OWNER_ONLY)
    return login


def _open(playwright: Playwright, chromium: str, login: Login) -> BrowserContext:
    problem = ""
    for has_sandbox in launch.sandbox_choices():
        try:
            browser = playwright.chromium.launch(
                executable_path=chromium,
                headless=False,
                chromium_sandbox=has_sandbox,
                args=_AS_A_PERSONS,
                ignore_default_args=["--enable-automation"],
            )
        except Error as error:
            problem = error.message.splitlines()[0]
        else:
            login.lacks_sandbox = not has_sandbox
            return browser.new_context(no_viewport=True)
    raise CrawlError(f"Chromium did not start: {problem}")
