"""Keeping a crawl from changing its own language or skin.

A crawl follows every link, also the one that a person clicks to see the site in German. If the site
remembered that, the rest of the copy would be German. It may remember it in a cookie, or in the
visitor's session.
"""

import re
from collections.abc import Iterable

from sitecrawl.download.cookies import Cookie, CookieJar
from sitecrawl.model import urls

_CHOICE = r"lang(?:uage)?|lng|locale|skin|theme|style|mobile|layout|currency"
_COOKIE_NAME = re.compile(_CHOICE, re.IGNORECASE)
_SWITCH = re.compile(
    rf"[?&]\w*?(?:{_CHOICE})=[^&]*|/(?:set|switch|change)?[-_]?(?:{_CHOICE})/[\w-]+/?(?=\?|$)", re.I
)
_SESSION_NAME = re.compile(r"sess|sid$", re.IGNORECASE)
_CONSENT = {"yes", "true", "ok", "on", "accept", "accepted", "agree", "agreed"}
_MOST_JARS = 200


class SiteCookies:
    """The cookies for the site itself. Addresses that switch something get a session of their own."""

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
                cookie for cookie in self._main.cookies() if not _SESSION_NAME.search(cookie.name)
            )
            return self._switched.setdefault(name, jar) if len(self._switched) < _MOST_JARS else jar
        return self._switched[name]

    def header(self, url: str, has_start: bool) -> str:
        return self._jar(url, has_start).header(url)

    def add(self, cookie: Cookie, url: str, has_start: bool) -> None:
        """Keep a cookie, unless it records a choice that was made after the start page."""
        jar, value = self._jar(url, has_start), cookie.value.lower()
        echoes = (
            value[:2].isalpha() and len(value) < 16 and value in re.split(r"[/?&=]", urls.target(url).lower())
        )
        chooses = (echoes and value not in _CONSENT) or (len(value) < 40 and _COOKIE_NAME.search(cookie.name))
        if not (chooses and has_start and jar is self._main):
            jar.add(cookie)
