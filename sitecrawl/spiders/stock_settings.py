"""What becomes of Scrapy's own settings in our spiders.

Each works, stands for an argument, or gets a warning.
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from scrapy.settings import BaseSettings, default_settings

from sitecrawl import settings as project
from sitecrawl.crawling import robots
from sitecrawl.model.errors import UsageError
from sitecrawl.spiders import wiring

# The priority of our settings: above Scrapy's defaults, and below anything that a user sets.
_OURS = 1
# Requests to a host that Scrapy may have under way. It is past any `concurrency`, so that only ours counts.
_NO_CEILING = 1000
# For each of these, 0 means no limit, as does leaving the argument out.
ARGUMENT_OF = {
    "DEPTH_LIMIT": "max_depth",
    "DOWNLOAD_TIMEOUT": "timeout",
    "DOWNLOAD_MAXSIZE": "max_size",
    "DOWNLOAD_DELAY": "delay",
    "CONCURRENT_REQUESTS_PER_DOMAIN": "concurrency",
}
# The settings that are stored with a save, for a refresh to repeat.
_REPEATED = re.compile(
    r"(?:ROBOTSTXT_)?USER_AGENT|ROBOTSTXT_OBEY|RETRY_(?:TIMES|ENABLED)|(?:COOKIES|REFERER)_ENABLED|AUTOTHROTTLE_\w+"
    r"|DOWNLOAD_(?:VERIFY_CERTIFICATES|TLS_M\w+)|SITECRAWL_(?:ALLOW_PRIVATE|DETECT_TRAPS|MAX_WAIT)"
)
# These are slow to import, so they are loaded only when their setting is on.
_OPTIONAL_EXTENSIONS = {
    "TELNETCONSOLE_ENABLED": "scrapy.extensions.telnet.TelnetConsole",
    "REMOTE_CONTROL_ENABLED": "scrapy.extensions.remote_control.RemoteControl",
    "MEMDEBUG_ENABLED": "scrapy.extensions.memdebug.MemoryDebugger",
}
# The settings that have no effect, as patterns with spaces between them, and what to tell the user.
# A row only gives the warning. What Scrapy must not do is left out of wiring.py, or undone by `take_over`.
_NOT_HONOURED = {
    "JOBDIR": "savesite resumes from its manifest, which also survives a kill",
    "HTTPCACHE_*": "a refresh asks the site what has changed",
    "REDIRECT_* METAREFRESH_*": "each redirect is crawled as a URL of its own",
    "REFERRER_POLIC*": "the Referer is sent as a browser sends it",
    "RETRY_HTTP_CODES RETRY_EXCEPTIONS RETRY_PRIORITY_* RETRY_GIVE_UP_*": "each passing fault is retried",
    "HTTPAUTH_*": "put user:password@ in the start",
    "HTTPERROR_*": "every status is recorded",
    "DEPTH_PRIORITY DUPEFILTER_*": "the frontier orders the URLs, and drops repeats",
    "URLLENGTH_LIMIT": "use `exclude=REGEX`",
    "CONCURRENT_ITEMS": "the items of one response pass the pipelines in order",
    "CONCURRENT_REQUESTS_PER_IP": "use `concurrency=N`",
    "DOWNLOAD_DELAY_JITTER RANDOMIZE_DOWNLOAD_DELAY": "the delay is the least time between requests",
    "DOWNLOAD_WARNSIZE DOWNLOAD_FAIL_ON_DATALOSS DOWNLOAD_BIND_ADDRESS DNS* TWISTED_DNS_RESOLVER "
    "DOWNLOADER_CLIENTCONTEXTFACTORY DOWNLOADER_CLIENT_TLS_METHOD DOWNLOADER_CLIENT_TLS_VERBOSE_LOGGING "
    "COOKIES_DEBUG FTP_* HTTP2_* HTTPX_*": "sitecrawl makes its own connections",
    "PLAYWRIGHT_*": "the setting SITECRAWL_CHROMIUM names the browser",
}


def wire(settings: BaseSettings, pipelines: dict[str, int]) -> None:
    """Add our components, and our other settings just above Scrapy's defaults, so that a user's stay."""
    settings.setmodule(project, _OURS)  # for a subclass that runs outside the project
    for name in filter(str.isupper, dir(wiring)):
        priority: str | int = "spider" if name.endswith("_BASE") else _OURS
        settings.set(name, getattr(wiring, name), priority)
    settings.set("ITEM_PIPELINES_BASE", pipelines, "spider")


def _is_users(settings: BaseSettings, name: str) -> bool:
    return (settings.getpriority(name) or 0) > _OURS


def as_arguments(settings: BaseSettings) -> dict[str, object]:
    """Return the arguments that the user's settings stand for."""
    found: dict[str, object] = {}
    for name, argument in ARGUMENT_OF.items():
        number = _number(settings, name) if _is_users(settings, name) else 0
        if number:
            found[argument] = number
    return found


def _number(settings: BaseSettings, name: str) -> float:
    """Return a setting as a number, and as an `int` if it is whole."""
    with suppress(ValueError):
        number = settings.getfloat(name)
        if 0 <= number < math.inf:
            return int(number) if number.is_integer() else number
    raise UsageError(f"invalid setting {name}={settings[name]}: use a number, 0 or more")


def to_repeat(settings: BaseSettings) -> dict[str, str]:
    """Return the user's settings that a refresh repeats. None of them holds a secret or names code."""
    chosen = (name for name in settings if _is_users(settings, name) and not _is_projects(settings, name))
    return {name: str(settings[name]) for name in chosen if _REPEATED.fullmatch(name)}


def has_own_code(settings: BaseSettings) -> bool:
    """Return whether the user's code or headers may have decided what was saved."""
    components = map(settings.getdict, ("ITEM_PIPELINES", "SPIDER_MIDDLEWARES", "DOWNLOADER_MIDDLEWARES"))
    has_headers = settings.getdict("DEFAULT_REQUEST_HEADERS") != project.DEFAULT_REQUEST_HEADERS
    return bool(any(components) or settings["SITECRAWL_URL_FILTER"] or has_headers)


def _is_projects(settings: BaseSettings, name: str) -> bool:
    return hasattr(project, name) and bool(getattr(project, name) == settings[name])


def warnings(settings: BaseSettings) -> Iterator[str]:
    """Yield a line for each setting of `_NOT_HONOURED` that a user has changed from Scrapy's default."""
    for name in settings:
        if not _is_users(settings, name) or _is_default(settings, name):
            continue
        for patterns, advice in _NOT_HONOURED.items():
            if any(fnmatchcase(name, pattern) for pattern in patterns.split()):
                yield f"Warning: the setting {name} has no effect: {advice}."


def _is_default(settings: BaseSettings, name: str) -> bool:
    """Return whether a setting has Scrapy's default, even if it was typed as text on a command line."""
    default = getattr(default_settings, name, None)
    value = settings[name]
    if isinstance(default, bool):
        return str(value).lower() in (str(default).lower(), str(int(default)))
    are_both_empty = not value and not default
    return are_both_empty or value in (default, str(default))


def take_over(settings: BaseSettings) -> None:
    """Switch off in Scrapy what our own components do, once the user's values have been read.

    Also put our download handler in place, and add the optional extensions that are switched on.
    """
    agent = robots.token(settings["ROBOTSTXT_USER_AGENT"] or settings["USER_AGENT"])
    ours = {
        "JOBDIR": None,
        "DOWNLOAD_DELAY": 0,
        "CONCURRENT_REQUESTS_PER_DOMAIN": _NO_CEILING,
        "ROBOTSTXT_USER_AGENT": agent,
    }
    for name, value in ours.items():
        # Scrapy ignores a value whose priority is lower than that of the present one.
        settings.set(name, value, priority=settings.getpriority(name) or 0)
    for scheme, handler in wiring.DOWNLOAD_HANDLERS_BASE.items():
        # Without a reactor, Scrapy writes its own handlers into the base setting.
        settings["DOWNLOAD_HANDLERS"].set(scheme, handler, _OURS)
    for name, extension in _OPTIONAL_EXTENSIONS.items():
        if settings.getbool(name):
            settings["EXTENSIONS_BASE"].set(extension, 0, _OURS)
