"""The parts of a URL that change from one visit to the next, and name nothing: session ids and time stamps.

They are no part of a URL's identity. It is still requested as it was first written, since the site may
insist on them.
"""

import math
import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from sitecrawl.model import media, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.urls import Url

_SESSION = r"phpsessid|jsessionid|aspsessionid\w*|oscsid|zenid|cfid|cftoken|dokuwiki"
_SESSION_PARAMETER = re.compile(rf"(?:{_SESSION})=", re.IGNORECASE)
_SESSION_IN_PATH = re.compile(rf";(?:{_SESSION}|sid)=[^/?;]*|/\((?:[A-Z]\([\w-]+\))+\)(?=/)", re.IGNORECASE)
_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[A-Za-z0-9]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ALWAYS_A_STAMP = re.compile(
    r"(?:_|nocache|no_cache|cache_?bust(?:er)?|cb|rand|rnd|random)=[\d.a-f-]+", re.IGNORECASE
)
_MAYBE_A_STAMP = re.compile(
    r"(?:(?:t|ts|v|ver|time|timestamp|stamp|r|_t)=)?(\d{10})(?:\d{3}|\.\d+)?", re.IGNORECASE
)
_STAMP_IN_PATH = re.compile(r"/(?:v|version)?(\d{10})(?:\d{3})?(?=/)")
_TEN_DIGITS = re.compile(r"[/nv][0-9]{10}").search
_HOLDS_A_TOKEN = re.compile(r"[/=][A-Za-z0-9-]{16}").search
_CLOCK_ERROR = 120  # seconds
_MOST_LINKS, _FEWEST_LINKS = 0.8, 3  # of a page, that must carry a token for it to be a session's


class UrlNoise:
    """What one site puts into its URLs. It is learnt during a crawl, and kept for the next."""

    def __init__(self) -> None:
        self._parameters: set[str] = set()  # that hold a session id
        self._segments: set[int] = set()  # the places in the path that do
        self.patterns: list[str] = []  # what the table of server software says is noise
        # A number from one of these spans is the time of a request.
        self._visits: list[tuple[float, float]] = []

    def state(self) -> dict[str, Any]:
        return {
            "parameters": sorted(self._parameters),
            "segments": sorted(self._segments),
            "patterns": [*self.patterns],
        }

    def restore(self, state: dict[str, Any] | None, visits: Iterable[tuple[float, float | None]]) -> None:
        """Take over what earlier runs learnt. `visits` are the times at which they began and ended."""
        self._parameters.update(state["parameters"] if state else ())
        self._segments.update(state["segments"] if state else ())
        self.patterns += state["patterns"] if state else ()
        self._visits += [
            (began - _CLOCK_ERROR, (ended or math.inf) + _CLOCK_ERROR) for began, ended in visits
        ]

    def may_be_in(self, url: str) -> bool:
        return bool(self._segments or "?" in url or ";" in url or "(" in url or _TEN_DIGITS(url))

    def is_ignored_by_software(self, url: str) -> bool:
        """Return whether a URL has a part that the site's software is known to ignore."""
        return any(re.search(pattern, url) for pattern in self.patterns)

    def strip(self, url: Url) -> Url:
        for pattern in self.patterns:
            url = Url(re.sub(pattern, "", url))
        origin = urls.origin(url)
        path, mark, query = url[len(origin) :].partition("?")
        path = _SESSION_IN_PATH.sub("", path)
        # A picture or a document may well lie in a folder that is named for the time of its upload.
        is_upload = media.guess(url, Kind.LINK) not in media.DOCUMENTS
        path = _STAMP_IN_PATH.sub(
            lambda stamp: "" if self._is_now(stamp) and not is_upload else stamp[0], path
        )
        if self._segments:
            parts = enumerate(path.split("/"))
            path = (
                "/".join(part for n, part in parts if n not in self._segments or not _TOKEN.fullmatch(part))
                or "/"
            )
        pairs = query.split("&")
        kept = [pair for pair in pairs if not self._is_noise(pair)]
        return Url(origin + path + (mark + "&".join(kept) if kept else ""))

    def _is_noise(self, pair: str) -> bool:
        name, _, value = pair.partition("=")
        if _SESSION_PARAMETER.match(pair) or _ALWAYS_A_STAMP.fullmatch(pair):
            return True
        if name in self._parameters:
            return bool(_TOKEN.fullmatch(value))
        return bool((stamp := _MAYBE_A_STAMP.fullmatch(pair)) and self._is_now(stamp))

    def _is_now(self, stamp: re.Match[str]) -> bool:
        number = int(stamp[1])
        return any(began <= number <= min(ended, time.time() + _CLOCK_ERROR) for began, ended in self._visits)

    def learn(self, page: str, links: Sequence[str], cookies: str) -> None:
        """Look for a session id in a page's links to its site. `cookies` is what came with the page.

        That is a token that a cookie holds too, or one that is on nearly every link and not in the
        page's own address.
        """
        tokens = Counter(token for link in links for token in _tokens(link))
        for (place, token), count in tokens.items():
            everywhere = count >= max(_FEWEST_LINKS, _MOST_LINKS * len(links)) and token not in page
            if isinstance(place, str) and (everywhere or token in cookies):
                self._parameters.add(place)
            elif isinstance(place, int) and (
                token in cookies or (everywhere and _links_to_itself(page, links, token))
            ):
                self._segments.add(place)


def _tokens(url: str) -> set[tuple[str | int, str]]:
    """Return each token in a URL, with the name of its parameter or its place in the path."""
    if not _HOLDS_A_TOKEN(url):
        return set()
    path, _, query = urls.target(url).partition("?")
    parts: list[tuple[str | int, str]] = [*enumerate(path.split("/")[:-1])]
    parts += (pair.partition("=")[::2] for pair in query.split("&"))
    return {(place, value) for place, value in parts if _TOKEN.fullmatch(value)}


def _links_to_itself(page: str, links: Sequence[str], token: str) -> bool:
    """Return whether one of the links is to the page itself, but for their tokens."""
    for place, own in _tokens(page):
        page = page.replace(f"/{own}/", "/") if isinstance(place, int) else page
    return any(link.replace(f"/{token}/", "/") == page for link in links)
