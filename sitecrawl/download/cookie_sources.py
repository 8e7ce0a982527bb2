"""The cookies for the site itself: those in a browser's cookies.txt, and those that it sets."""

import re
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from sitecrawl.download.cookies import Cookie, CookieJar
from sitecrawl.model import urls
from sitecrawl.model.errors import UsageError
from sitecrawl.parsing import charsets
from sitecrawl.quirks import session_names


def read_cookies(path: Path, hosts: Collection[str]) -> list[Cookie]:
    """Return the unexpired cookies in a file of Netscape's format.

    A browser exports those of every site, so an odd line is passed over unless it is for one of `hosts`.
    """
    try:
        text = charsets.to_text(path.read_bytes())
    except OSError as error:
        raise UsageError(f"invalid cookies={path}: {error.strerror}") from None
    if text.lstrip().startswith(("[", "{", "SQLite")):
        raise UsageError(f"invalid cookies={path}: export the cookies in Netscape format (cookies.txt)")
    cookies, odd = [], {}
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        line = line.strip().removeprefix("#HttpOnly_")
        try:
            cookies += [_cookie(line)] if line and not line.startswith("#") else []
        except (ValueError, OverflowError):
            odd[number] = "." + line.split()[0].lower().lstrip(".")
    for number, domain in odd.items():
        if not cookies or any(f".{host}".endswith(domain) for host in hosts):
            seven = "domain, subdomains, path, secure, expiry, name and value"
            raise UsageError(f"invalid cookies={path}: line {number} does not give {seven}")
    return [cookie for cookie in cookies if cookie.expires > time.time()]


def _cookie(line: str) -> Cookie:
    # An editor may have turned the tabs into spaces, and an empty value has lost its tab by now.
    fields = [field.strip() for field in line.split("\t" if "\t" in line else None, 6)]
    domain, subdomains, path, secure, expires, name, value = fields if len(fields) == 7 else [*fields, ""]
    if not {subdomains.upper(), secure.upper()} <= {"TRUE", "FALSE"} or not (name + value).isprintable():
        raise ValueError
    bare = urls.hostname("//" + domain.lower().lstrip("."))
    wide = (subdomains.upper() == "TRUE" or domain.startswith(".")) and not bare[-1:].isdigit()
    until = max(0, int(float(expires or 0))) or float("inf")
    return Cookie(name, value, bare, wide, path or "/", secure.upper() == "TRUE", until)


_CHOICE = r"lang(?:uage)?|lng|locale|skin|theme"
_MOBILE = (
    r"[?&](?:\w*mobile\w*=[^&]*|\w+=(?:\w+_)?mobile(?=&|$))|/(?:set|switch|change)[-_/]?(?:to[-_])?mobile\b"
)
_SWITCH = re.compile(
    rf"[?&]\w*?(?:{_CHOICE})=(?!(?:ok|yes|true)\b)[^&]*|/(?:set|switch|change)?[-_]?(?:{_CHOICE})/[\w-]+/?(?=\?|$)"
    rf"|{_MOBILE}",
    re.I,
)
_MOST_JARS = 200


class SiteCookies:
    """The cookies for the site itself.

    A site may keep the choice of a language or skin in the visitor's session. So an address that makes such
    a choice gets a session of its own, with every other cookie.
    """

    def __init__(self, given: Iterable[Cookie], signed_in: bool) -> None:
        self._main, self._signed_in = CookieJar(given), signed_in
        self._switched: dict[str, CookieJar] = {}

    def _jar(self, url: str, has_start: bool) -> CookieJar:
        if not (switch := _SWITCH.search(url)) or self._signed_in:
            return self._main
        name = switch[0][1:]
        if not has_start:  # it is the user's own choice
            self._switched[name] = self._main
        if name not in self._switched:
            jar = CookieJar(
                cookie
                for cookie in self._main.cookies()
                if not session_names.SESSION_COOKIE.search(cookie.name)
            )
            return self._switched.setdefault(name, jar) if len(self._switched) < _MOST_JARS else jar
        return self._switched[name]

    def header(self, url: str, has_start: bool) -> str:
        return self._jar(url, has_start).header(url)

    def add(self, cookie: Cookie, url: str, has_start: bool, is_a_choice: bool) -> None:
        """Keep a cookie. A session stays with its own addresses, and a choice with those that made it."""
        jar = self._jar(url, has_start)
        if not is_a_choice and not session_names.SESSION_COOKIE.search(cookie.name):
            for other in {self._main, jar, *self._switched.values()}:
                other.add(cookie)
        elif not is_a_choice or jar is not self._main:
            jar.add(cookie)

    def is_news(self, cookie: Cookie, url: str) -> bool:
        """Return whether a cookie would change what the site is sent for its ordinary addresses."""
        is_sent = f"{cookie.name}={cookie.value}" in self._main.header(url).split("; ")
        return (
            not is_sent
            and cookie.expires > time.time()
            and not session_names.SESSION_COOKIE.search(cookie.name)
        )
