"""The cookies for the site itself: those that the user gives, and those that it sets."""

import re
import time
from collections.abc import Iterable

from sitecrawl.download.cookies import Cookie, CookieJar
from sitecrawl.quirks import session_names

# Addresses that choose a language, a skin or a mobile version.
_CHOICE = r"lang(?:uage)?|lng|locale|skin|theme"
_CHOICE_IN_QUERY = rf"[?&]\w*?(?:{_CHOICE})=(?!(?:ok|yes|true)\b)[^&]*"
_CHOICE_IN_PATH = rf"/(?:set|switch|change)?[-_]?(?:{_CHOICE})/[\w-]+/?(?=\?|$)"
_MOBILE_IN_QUERY = r"[?&](?:\w*mobile\w*=[^&]*|\w+=(?:\w+_)?mobile(?=&|$))"
_MOBILE_IN_PATH = r"/(?:set|switch|change)[-_/]?(?:to[-_])?mobile\b"
_SWITCH = re.compile(
    f"{_CHOICE_IN_QUERY}|{_CHOICE_IN_PATH}|{_MOBILE_IN_QUERY}|{_MOBILE_IN_PATH}", re.IGNORECASE
)

# Choices whose sessions are kept. Any further one gets a new session with each request.
_MOST_JARS = 200


def _is_session(cookie: Cookie) -> bool:
    return bool(session_names.SESSION_COOKIE.search(cookie.name))


class SiteCookies:
    """The cookies for the site itself.

    A site may keep the choice of a language or skin in the visitor's session. So an address that makes such
    a choice gets a session of its own, with every other cookie.
    """

    def __init__(self, given: Iterable[Cookie], signed_in: bool) -> None:
        self._signed_in = signed_in
        self._main = CookieJar(given)
        self._by_choice: dict[str, CookieJar] = {}

    def _jar(self, url: str, has_start: bool) -> CookieJar:
        """Return the jar for an address.

        `has_start` says that the crawl's first page has arrived. A choice made before that uses the main jar.
        """
        switch = _SWITCH.search(url)
        if not switch or self._signed_in:
            return self._main

        choice = switch[0][1:]
        if not has_start:  # it is the user's own choice
            self._by_choice[choice] = self._main
        if choice in self._by_choice:
            return self._by_choice[choice]

        jar = CookieJar(cookie for cookie in self._main.cookies() if not _is_session(cookie))
        if len(self._by_choice) < _MOST_JARS:
            self._by_choice[choice] = jar
        return jar

    def header(self, url: str, has_start: bool) -> str:
        return self._jar(url, has_start).header(url)

    def add(self, cookie: Cookie, url: str, has_start: bool, is_a_choice: bool) -> None:
        """Keep a cookie. A session stays with its own addresses, and a choice with those that made it.

        `is_a_choice` says that the cookie changes the site's language or skin. It never enters the main jar.
        """
        own_jar = self._jar(url, has_start)
        if is_a_choice:
            if own_jar is not self._main:
                own_jar.add(cookie)
        elif _is_session(cookie):
            own_jar.add(cookie)
        else:
            for jar in {self._main, own_jar, *self._by_choice.values()}:
                jar.add(cookie)

    def is_news(self, cookie: Cookie, url: str) -> bool:
        """Return whether a cookie would change what the site is sent for its ordinary addresses."""
        is_sent = f"{cookie.name}={cookie.value}" in self._main.header(url).split("; ")
        return not is_sent and cookie.expires > time.time() and not _is_session(cookie)
