"""Cookies as browsers keep them: RFC 6265, section 5, with the limits and name prefixes of its successor."""

import re
import time
from calendar import timegm
from collections.abc import Iterable
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from sitecrawl.model import urls
from sitecrawl.model.messages import UNSENDABLE

if TYPE_CHECKING:
    from tldextract import TLDExtract

_LONGEST, _MOST_PER_DOMAIN = 4096, 180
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


def parse(header: str, url: str) -> Cookie | None:
    """Read one Set-Cookie header. Return None if a browser would ignore it."""
    pair, *rest = (part.strip(" \t") for part in header.split(";"))
    name, equals, value = (part.strip(" \t") for part in pair.partition("="))
    name, value = (name, value) if equals else ("", name)
    if not (name or value) or len(name + value) > _LONGEST or UNSENDABLE.search(header):
        return None
    hostname, path = urls.hostname(url), urls.target(urls.folder(url)).rstrip("/") or "/"
    attributes: dict[str, str] = {}
    dated, aged = float("inf"), None
    for key, _, text in (part.partition("=") for part in rest):
        key, text = key.strip(" \t").lower(), text.strip(" \t")
        attributes[key] = text
        if key == "expires" and (when := _date(text)) is not None:
            dated = when
        elif key == "max-age" and re.fullmatch(r"-?[0-9]{1,99}", text):
            aged = time.time() + int(text) if int(text) > 0 else 0
    domain, secure = attributes.get("domain", "").removeprefix(".").lower(), "secure" in attributes
    if domain and domain != hostname and not _may_span(domain, hostname):
        return None
    path = attributes["path"] if attributes.get("path", "").startswith("/") else path
    prefix = (name or value).lower()
    if (secure and not _is_secure(url)) or (
        prefix.startswith(("__secure-", "__host-")) and not (secure and name)
    ):
        return None
    if prefix.startswith("__host-") and (domain or attributes.get("path") != "/"):
        return None
    return Cookie(
        name, value, domain or hostname, bool(domain), path, secure, dated if aged is None else aged
    )


def _date(text: str) -> float | None:
    """Read a date by section 5.1.1."""
    found: dict[str, tuple[str, ...]] = {}
    for token in re.findall(r"[\w:]+", text.lower().replace("_", " "), re.ASCII):
        for part, pattern in _DATE_PARTS.items():
            if part not in found and (match := re.match(pattern, token)):
                found[part] = match.groups()
                break
    try:
        year = int(found["year"][0])
        year += 0 if year > 99 else 1900 if year >= 70 else 2000
        hour, minute, second = map(int, found["time"])
        moment = datetime(
            year, _MONTHS.index(found["month"][0]) + 1, int(found["day"][0]), hour, minute, second
        )
    except (KeyError, ValueError):
        return None
    return timegm(moment.timetuple()) if year >= 1601 else None


def _is_secure(url: str) -> bool:
    return url.startswith("https") or urls.is_loopback(urls.hostname(url))


def _may_span(domain: str, hostname: str) -> bool:
    """Return whether a host may set a cookie for a wider domain.

    That must be no public suffix, such as co.uk.
    """
    return hostname.endswith("." + domain) and not hostname[-1].isdigit() and bool(_suffixes()(domain).domain)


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
        hostname, path, now = urls.hostname(url), urls.target(url).partition("?")[0], time.time()
        domains = (hostname.split(".", n)[-1] for n in range(hostname.count(".") + 1))
        sent = [
            cookie
            for domain in domains
            for cookie in self._by_domain.get(domain, {}).values()
            if cookie.is_for(hostname) and cookie.expires > now and (not cookie.secure or _is_secure(url))
            if path == cookie.path or path.startswith(cookie.path.removesuffix("/") + "/")
        ]
        sent.sort(key=lambda cookie: -len(cookie.path))
        return "; ".join(f"{cookie.name}={cookie.value}" if cookie.name else cookie.value for cookie in sent)
