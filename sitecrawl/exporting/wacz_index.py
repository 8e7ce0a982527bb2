"""The CDXJ index of a WACZ: where each URL's record lies, sorted by the key that pywb looks it up under."""

import json
import re
import sqlite3
from collections.abc import Iterator
from urllib.parse import quote_from_bytes, unquote_to_bytes

from sitecrawl.model import urls

_PLAIN = "".join(character for character in map(chr, range(0x21, 0x7F)) if character not in "#%")
_SESSION_IN_PATH = re.compile(r"(?<=/)\((?:[a-z]\([0-9a-z]{24}\))+\)/(?=[^?]+\.aspx)")
_SESSION_IN_QUERY = re.compile(
    r"(?:(?:jsessionid|phpsessid|sid)=[0-9a-z]{32}|aspsessionid[a-z]{8}=[a-z]{24}|cfid=[^&]+&cftoken=[^&]+)"
    r"(?:&|$)"
)


class Index:
    """Index lines in a temporary database, so that sorting them takes no memory."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE lines (url TEXT PRIMARY KEY, line TEXT)")

    def __contains__(self, url: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM lines WHERE url = ?", (url,)).fetchone())

    def add(self, url: str, timestamp: str, fields: dict[str, str]) -> None:
        line = f"{search_key(url)} {timestamp} {json.dumps({'url': url, **fields})}\n"
        self._db.execute("INSERT INTO lines VALUES (?, ?)", (url, line))

    def lines(self) -> Iterator[bytes]:
        return (line.encode() for (line,) in self._db.execute("SELECT line FROM lines ORDER BY line"))

    def close(self) -> None:
        self._db.close()


def search_key(url: str) -> str:
    """Return a URL's SURT, such as "org,example)/a?b=1" for https://www.example.org/A/?b=1."""
    name, port = urls.hostname(url), urls.host(url).removeprefix(urls.hostname(url))
    labels = re.sub(r"^www\d*\.", "", name).strip("[].").split(".")
    path, _, query = urls.target(url).partition("?")
    path = re.sub(r"/{2,}", "/", _SESSION_IN_PATH.sub("", _escaped_once(path))).removesuffix("/") or "/"
    pairs = _SESSION_IN_QUERY.sub("", _escaped_once(query)).split("&")
    query = "&".join(sorted(pairs, key=lambda pair: pair.split("=", 1)))
    return f"{','.join(reversed(labels))}{port}){path}{'?' * bool(query)}{query}"


def _escaped_once(text: str) -> str:
    data = text.encode()
    while (decoded := unquote_to_bytes(data)) != data:
        data = decoded
    return quote_from_bytes(data, _PLAIN).lower()
