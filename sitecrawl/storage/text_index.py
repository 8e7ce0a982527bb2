"""The full-text index of one site's pages. It is made from the captures, so it is always safe to delete.

Case and accents are taken out of a text before SQLite sees it. Each character of a script without spaces is
a word of its own, so a word in such a script is found as a phrase.
"""

import hashlib
import json
import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from sitecrawl.model import media
from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.urls import Url
from sitecrawl.storage.site import SavedSite

_SET_UP = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS extent (value TEXT);
CREATE TABLE IF NOT EXISTS texts (id INTEGER PRIMARY KEY, digest TEXT UNIQUE, title TEXT, text TEXT);
CREATE TABLE IF NOT EXISTS pages
    (capture INTEGER, body TEXT, url TEXT, run INTEGER, fetched REAL, text INTEGER);
CREATE INDEX IF NOT EXISTS pages_by_text ON pages (text);
CREATE VIRTUAL TABLE IF NOT EXISTS words
    USING fts5(title, text, content='', tokenize="unicode61 remove_diacritics 0 categories 'L* N* M*'");
"""
_ACCENT = re.compile("[\u00ad\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]"
)
# Unicode gives these no plainer form.
_PLAINER = str.maketrans("øłđħı", "oldhi") | str.maketrans({"œ": "oe", "æ": "ae"})
_PAGES = f"NOT held AND sha256 != '' AND media_type IN {tuple(sorted(media.PAGES))}"
_WAIT = 600  # seconds, for another search that is building the index


class IndexedPage(NamedTuple):
    """A version of a page that has the words."""

    rank: float  # the lowest is the best
    capture: int
    url: Url
    run: int
    fetched: float
    text: int


def folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_PLAINER)


def _spaced(text: str) -> str:
    return _UNSPACED.sub(r" \g<0> ", folded(text))


class TextIndex:
    """The index, brought up to date as it is opened. `read` gives a page's text, unless its body is lost."""

    def __init__(self, site: SavedSite, read: Callable[[Capture], str | None]) -> None:
        self._site, self._read = site, read
        path = site.layout.state / "search.sqlite"
        try:
            self._open(str(path))
        except sqlite3.DatabaseError:
            with suppress(OSError):  # if it is damaged, the next search makes it anew
                path.unlink()
            try:
                self._open("")  # a temporary file, as on a read-only disk
            except sqlite3.DatabaseError as error:
                raise CrawlError(f"cannot make the search index {path}: {error}") from None

    def _open(self, path: str) -> None:
        self._db = sqlite3.connect(path, timeout=_WAIT)
        self._db.executescript(_SET_UP)
        extent = json.dumps(self._site.manifest.extent())
        if self._db.execute("SELECT value FROM extent").fetchone() != (extent,):
            with self._db:
                self._db.execute("DELETE FROM extent")
                if self._update():
                    self._db.execute("INSERT INTO extent VALUES (?)", (extent,))

    def _update(self) -> bool:
        """Return whether every page could be read."""
        db, is_whole = self._db, True
        known = dict(db.execute("SELECT body, text FROM pages"))
        db.execute("DELETE FROM pages")
        for page in self._site.manifest.captures(_PAGES):
            body = page.snapshot or page.sha256
            if text := known.get(body) or self._add(page):
                known[body], row = text, (page.id, body, page.url, page.run, page.fetched, text)
                db.execute("INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?)", row)
            is_whole &= bool(text)
        unused = "FROM texts WHERE id NOT IN (SELECT text FROM pages)"
        for number, title, text in db.execute(f"SELECT id, title, text {unused}").fetchall():
            gone = number, _spaced(title), _spaced(text)
            db.execute("INSERT INTO words (words, rowid, title, text) VALUES ('delete', ?, ?, ?)", gone)
        db.execute(f"DELETE {unused}")
        return is_whole

    def _add(self, page: Capture) -> int | None:
        if (text := self._read(page)) is None:
            return None
        title, text = (one.encode(errors="replace").decode() for one in (page.title or "", text))
        digest = hashlib.sha256(f"{title}\n{text}".encode()).hexdigest()
        if found := self._db.execute("SELECT id FROM texts WHERE digest = ?", (digest,)).fetchone():
            return int(found[0])
        number = self._db.execute("INSERT INTO texts VALUES (NULL, ?, ?, ?)", (digest, title, text)).lastrowid
        row = number, _spaced(title), _spaced(text)
        self._db.execute("INSERT INTO words (rowid, title, text) VALUES (?, ?, ?)", row)
        return number

    def find(self, words: str) -> Iterator[IndexedPage]:
        """Yield the pages that have every word, the best first. Nothing in `words` is syntax."""
        typed = (_spaced(word) for word in words.split() if re.search(r"[^\W_]", word))
        phrases = (re.sub(r'["\x00\ud800-\udfff]', " ", word) for word in typed)
        if query := " ".join(f'"{phrase}"' for phrase in phrases):
            rows = self._db.execute(
                "SELECT bm25(words, 8, 1) AS score, capture, url, run, fetched, pages.text "
                "FROM words JOIN pages ON pages.text = words.rowid WHERE words MATCH ? "
                "ORDER BY score, url, capture DESC",
                (query,),
            )
            yield from map(IndexedPage._make, rows)

    def text(self, page: IndexedPage) -> tuple[str, str]:
        """Return a page's title and text."""
        title, text = self._db.execute("SELECT title, text FROM texts WHERE id = ?", (page.text,)).fetchone()
        return title, text

    def close(self) -> None:
        self._db.close()
