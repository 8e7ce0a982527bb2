"""Cookies as browsers keep them: RFC 6265, section 5, with the limits and name prefixes of its successor."""

import math
import re
import time
from calendar import timegm
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from sitecrawl.model import urls
from sitecrawl.model.messages import UNSENDABLE

if TYPE_CHECKING:
    from tldextract import TLDExtract

# Characters in a cookie's name and value together. Browsers ignore a longer one.
_LONGEST = 4096

# Cookies that are kept for one domain. The oldest makes room for a new one.
_MOST_PER_DOMAIN = 180

# A date before this year is none, by section 5.1.1.
_FIRST_YEAR = 1601

_BLANKS = " \t"
_MAX_AGE = re.compile(r"-?[0-9]{1,99}")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE_PARTS = {
    "time": r"(\d\d?):(\d\d?):(\d\d?)(?!\d)",
    "day": r"(\d\d?)(?!\d)",
    "month": f"({'|'.join(_MONTHS)})",
    "year": r"(\d{2,4})(?!\d)",
}


class Cookie(NamedTuple):
    """One cookie. Its value is kept out of `repr`, and so out of tracebacks."""

    name: str
    value: str
    domain: str
    subdomains: bool
    path: str
    secure: bool
    expires: float  # infinite for one that lasts the session

    def __repr__(self) -> str:
        return f"Cookie({self.name!r} of {self.domain})"

    def is_for(self, hostname: str) -> bool:
        return hostname == self.domain or (self.subdomains and hostname.endswith("." + self.domain))

    def covers(self, path: str) -> bool:
        return path == self.path or path.startswith(self.path.removesuffix("/") + "/")


def parse(header: str, url: str) -> Cookie | None:
    """Read one Set-Cookie header. Return None if a browser would ignore it."""
    pair, *rest = header.split(";")
    if "=" not in pair:
        pair = "=" + pair  # it is a value with no name
    name, value = _split_pair(pair)
    if not (name or value) or len(name + value) > _LONGEST or UNSENDABLE.search(header):
        return None

    attribute_list = [(key.lower(), text) for key, text in map(_split_pair, rest)]
    attributes = dict(attribute_list)

    hostname = urls.hostname(url)
    domain = attributes.get("domain", "").removeprefix(".").lower()
    if domain and domain != hostname and not _may_span(domain, hostname):
        return None

    secure = "secure" in attributes
    if secure and not _is_secure(url):
        return None

    stated_path = attributes.get("path", "")
    path = stated_path if stated_path.startswith("/") else _default_path(url)
    cookie = Cookie(name, value, domain or hostname, bool(domain), path, secure, _expiry(attribute_list))
    return cookie if _fits_its_prefix(cookie, stated_path) else None


def _split_pair(pair: str) -> tuple[str, str]:
    name, _, value = pair.partition("=")
    return name.strip(_BLANKS), value.strip(_BLANKS)


def _default_path(url: str) -> str:
    return urls.target(urls.folder(url)).rstrip("/") or "/"


def _fits_its_prefix(cookie: Cookie, stated_path: str) -> bool:
    """Return whether a cookie is all that a name beginning with __Secure- or __Host- promises."""
    first_word = (cookie.name or cookie.value).lower()
    if not first_word.startswith(("__secure-", "__host-")):
        return True
    if not cookie.secure or not cookie.name:
        return False
    if first_word.startswith("__host-"):
        return not cookie.subdomains and stated_path == "/"
    return True


def _expiry(attributes: list[tuple[str, str]]) -> float:
    """Return when a cookie expires: by its last valid Max-Age, or else by its last valid Expires."""
    for key, text in reversed(attributes):
        if key == "max-age" and _MAX_AGE.fullmatch(text):
            seconds = int(text)
            return time.time() + seconds if seconds > 0 else 0

    for key, text in reversed(attributes):
        date = _date(text) if key == "expires" else None
        if date is not None:
            return date
    return math.inf


def _date(text: str) -> float | None:
    """Read a date by section 5.1.1."""
    parts: dict[str, tuple[str, ...]] = {}
    for token in re.findall(r"[\w:]+", text.lower().replace("_", " "), re.ASCII):
        for name, pattern in _DATE_PARTS.items():
            match = re.match(pattern, token)
            if match and name not in parts:
                parts[name] = match.groups()
                break

    try:
        year = _full_year(int(parts["year"][0]))
        month = _MONTHS.index(parts["month"][0]) + 1
        day = int(parts["day"][0])
        hour, minute, second = map(int, parts["time"])
        moment = datetime(year, month, day, hour, minute, second)
    except (KeyError, ValueError):
        return None
    return timegm(moment.timetuple()) if year >= _FIRST_YEAR else None


def _full_year(year: int) -> int:
    """Read a year of two digits as one from 1970 to 2069."""
    if year < 70:
        return 2000 + year
    if year < 100:
        return 1900 + year
    return year


def _is_secure(url: str) -> bool:
    return url.startswith("https") or urls.is_loopback(urls.hostname(url))


def _may_span(domain: str, hostname: str) -> bool:
    """Return whether a host may set a cookie for a wider domain.

    That must be no public suffix, such as co.uk.
    """
    if not hostname.endswith("." + domain) or hostname[-1].isdigit():
        return False
    extract = _suffixes()
    return bool(extract(domain).domain)


@cache
def _suffixes() -> "TLDExtract":
    from tldextract import TLDExtract  # slow to import, and most crawls never need it

    # The bundled list: by default it would be downloaded.
    return TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)


class CookieJar:
    """The cookies of one visitor."""

    def __init__(self, cookies: Iterable[Cookie] = ()) -> None:
        self._by_domain: dict[str, dict[tuple[str, str, bool], Cookie]] = {}
        for cookie in cookies:
            self.add(cookie)

    def cookies(self) -> list[Cookie]:
        return [cookie for held in self._by_domain.values() for cookie in held.values()]

    def add(self, cookie: Cookie) -> None:
        held = self._by_domain.setdefault(cookie.domain, {})
        held[cookie.name, cookie.path, cookie.subdomains] = cookie
        if len(held) > _MOST_PER_DOMAIN:
            del held[next(iter(held))]

    def header(self, url: str) -> str:
        """Return the Cookie header for a request, or ""."""
        if not self._by_domain:
            return ""

        path = urls.target(url).partition("?")[0]
        now = time.time()
        sent = []
        for cookie in self._for_host(urls.hostname(url)):
            is_safe = not cookie.secure or _is_secure(url)
            if is_safe and cookie.expires > now and cookie.covers(path):
                sent.append(cookie)

        sent.sort(key=lambda cookie: -len(cookie.path))
        return "; ".join(f"{cookie.name}={cookie.value}" if cookie.name else cookie.value for cookie in sent)

    def _for_host(self, hostname: str) -> Iterator[Cookie]:
        """Yield a host's own cookies, and then those of each domain above it that apply to it."""
        labels = hostname.split(".")
        for first in range(len(labels)):
            domain = ".".join(labels[first:])
            for cookie in self._by_domain.get(domain, {}).values():
                if cookie.is_for(hostname):
                    yield cookie
