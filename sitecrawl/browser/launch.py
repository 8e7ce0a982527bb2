"""Finding what render=1 needs, before any request is made."""

import shutil
from importlib.util import find_spec

from sitecrawl.errors import CrawlError

_NAMES = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "C:/Program Files/Google/Chrome/Application/chrome.exe",
)


def find(chosen: str | None) -> str:
    if not find_spec("playwright"):
        raise CrawlError("`render=1` needs the extra sitecrawl[render]: run pip install playwright")
    for name in [chosen] if chosen else _NAMES:
        if found := shutil.which(name):
            return found
    where = f"{chosen} is no program" if chosen else "none is on PATH"
    advice = "install it (apt install chromium), or name it with -s SITECRAWL_CHROMIUM=PATH"
    raise CrawlError(f"`render=1` needs Chromium, and {where}: {advice}")
