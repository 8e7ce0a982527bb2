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
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_NOT_IN_A_PHRASE = re.compile(r'["\x00\ud800-\udfff]')
# Seconds to wait for another search that is building the index.
_WAIT = 600
# A word in a page's title counts as much as this many in its text.
_TITLE_WEIGHT = 8


class IndexedPage(NamedTuple):
    """A version of a page that has the words."""

    rank: float  # the lowest is the best
    capture: int
    url: Url
    run: int
    fetched: float
    text: int


def folded(text: str) -> str:
    """Return a text without case and accents."""
    if text.isascii():
        return text.lower()
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_PLAINER)


def _spaced(text: str) -> str:
    """Return a text as SQLite gets it."""
    return _UNSPACED.sub(r" \g<0> ", folded(text))


def _quoted(word: str) -> str:
    """Return a typed word as a phrase of SQLite's query language."""
    phrase = _NOT_IN_A_PHRASE.sub(" ", _spaced(word))
    return f'"{phrase}"'


def _without_surrogates(text: str) -> str:
    return text.encode(errors="replace").decode()


def _drop_unused_texts(db: sqlite3.Connection) -> None:
    unused = "FROM texts WHERE id NOT IN (SELECT text FROM pages)"
    # The table of words keeps no content, so it must be told what to forget.
    for text_id, title, text in db.execute(f"SELECT id, title, text {unused}").fetchall():
        row = text_id, _spaced(title), _spaced(text)
        db.execute("INSERT INTO words (words, rowid, title, text) VALUES ('delete', ?, ?, ?)", row)
    db.execute(f"DELETE {unused}")


class TextIndex:
    """The index, brought up to date as it is opened. `read` gives a page's text, unless its body is lost."""

    def __init__(self, site: SavedSite, read: Callable[[Capture], str | None]) -> None:
        self._site = site
        self._read = read

        path = site.layout.state / "search.sqlite"
        try:
            self._db = self._open(str(path))
        except sqlite3.DatabaseError:
            with suppress(OSError):  # if it is damaged, the next search makes it anew
                path.unlink()
            try:
                self._db = self._open("")  # a temporary file, as on a read-only disk
            except sqlite3.DatabaseError as error:
                raise CrawlError(f"cannot make the search index {path}: {error}") from None

    def _open(self, path: str) -> sqlite3.Connection:
        """Open the index, and update it unless it was made from the very captures that the site has."""
        db = sqlite3.connect(path, timeout=_WAIT)
        db.executescript(_SET_UP)
        extent = json.dumps(self._site.manifest.extent())
        if db.execute("SELECT value FROM extent").fetchone() != (extent,):
            with db:
                db.execute("DELETE FROM extent")
                has_every_page = self._list_pages(db)
                _drop_unused_texts(db)
                if has_every_page:
                    db.execute("INSERT INTO extent VALUES (?)", (extent,))
        return db

    def _list_pages(self, db: sqlite3.Connection) -> bool:
        """Fill the table of pages anew, reading only new bodies. Return whether every page could be read."""
        text_of_body = dict(db.execute("SELECT body, text FROM pages"))
        db.execute("DELETE FROM pages")

        has_every_page = True
        for page in self._site.manifest.captures(_PAGES):
            body = page.snapshot or page.sha256
            text_id = text_of_body.get(body) or self._add_text(db, page)
            if not text_id:
                has_every_page = False
                continue
            text_of_body[body] = text_id
            row = page.id, body, page.url, page.run, page.fetched, text_id
            db.execute("INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?)", row)
        return has_every_page

    def _add_text(self, db: sqlite3.Connection, page: Capture) -> int | None:
        """Index a page's text, unless another page has the same. Return its id, or None if it is lost."""
        text = self._read(page)
        if text is None:
            return None
        text = _without_surrogates(text)
        title = _without_surrogates(page.title or "")

        digest = hashlib.sha256(f"{title}\n{text}".encode()).hexdigest()
        if known := db.execute("SELECT id FROM texts WHERE digest = ?", (digest,)).fetchone():
            return int(known[0])

        text_id = db.execute("INSERT INTO texts VALUES (NULL, ?, ?, ?)", (digest, title, text)).lastrowid
        row = text_id, _spaced(title), _spaced(text)
        db.execute("INSERT INTO words (rowid, title, text) VALUES (?, ?, ?)", row)
        return text_id

    def find(self, words: str) -> Iterator[IndexedPage]:
        """Yield the pages that have every word, the best first. Nothing in `words` is syntax."""
        phrases = [_quoted(word) for word in words.split() if _LETTER_OR_DIGIT.search(word)]
        if not phrases:
            return
        rows = self._db.execute(
            f"SELECT bm25(words, {_TITLE_WEIGHT}, 1) AS score, capture, url, run, fetched, pages.text "
            "FROM words JOIN pages ON pages.text = words.rowid WHERE words MATCH ? "
            "ORDER BY score, url, capture DESC",
            (" ".join(phrases),),
        )
        yield from map(IndexedPage._make, rows)

    def text(self, page: IndexedPage) -> tuple[str, str]:
        """Return a page's title and text."""
        title, text = self._db.execute("SELECT title, text FROM texts WHERE id = ?", (page.text,)).fetchone()
        return title, text

    def close(self) -> None:
        self._db.close()
