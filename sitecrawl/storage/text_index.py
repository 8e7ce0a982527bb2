"""The full-text index of one site. It is made from the captures, so it is always safe to delete.

A URL has one entry, however many versions it has: each line that any of them had, once, and for each version
the numbers of its lines. So the index grows with a site's text, and not with its runs. SQLite finds the URLs
that ever had the words, and then each version is tried by itself.

Case and accents are taken out of a text before SQLite sees it. Each character of a script without spaces is
a word of its own, so a word in such a script is found as a phrase.
"""

import json
import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from itertools import groupby
from typing import NamedTuple

from sitecrawl.download.decoding import zstd
from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.urls import Url
from sitecrawl.storage import disk
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import SavedSite

# An index of another version is made anew.
_VERSION = 3
_WORDS = "fts5(title, text, content='', tokenize=\"unicode61 remove_diacritics 0 categories 'L* N* M*'\")"
_SET_UP = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS extent (value TEXT);
CREATE TABLE IF NOT EXISTS entries
    (id INTEGER PRIMARY KEY, url TEXT UNIQUE, problems TEXT, keys TEXT, texts BLOB);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING {_WORDS};
"""
_ACCENT = re.compile("[\u00ad\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]"
)
# Unicode gives these no plainer form.
_PLAINER = str.maketrans("øłđħı", "oldhi") | str.maketrans({"œ": "oe", "æ": "ae"})
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_NOT_IN_A_PHRASE = re.compile(r'["\x00\ud800-\udfff]')
# Seconds to wait for another search that is building the index.
_WAIT = 600
# A word in a page's title counts as much as this many in its text.
_TITLE_WEIGHT = 8
# Hexadecimal digits of a body's hash that tell the versions of one URL apart.
_KEY_LENGTH = 12


class Text(NamedTuple):
    """What can be searched of one version."""

    title: str  # or the name of a file
    text: str
    problem: str = ""  # why its text could not be read, if it has one


class Candidate(NamedTuple):
    """A URL of which some version may have the words."""

    rank: float  # the lowest is the best
    url: Url
    versions: "Versions"


def key_of(capture: Capture) -> str:
    return (capture.snapshot or capture.sha256)[:_KEY_LENGTH]


class Versions:
    """The texts of one URL, by the `key_of` each version."""

    def __init__(self, packed: bytes | None = None) -> None:
        self._lines: list[str] = []
        self._versions: dict[str, tuple[str, str, list[int]]] = {}  # a title, a problem, and its lines
        if packed:
            self._lines, self._versions = json.loads(zstd.decompress(packed))
        self._numbers: dict[str, int] | None = None  # of the lines, once one is added

    def __len__(self) -> int:
        return len(self._versions)

    def get(self, key: str) -> Text | None:
        if key not in self._versions:
            return None
        title, problem, numbers = self._versions[key]
        return Text(title, "\n".join(self._lines[number] for number in numbers), problem)

    def add(self, key: str, text: Text) -> None:
        if self._numbers is None:
            self._numbers = {line: number for number, line in enumerate(self._lines)}

        numbers = []
        for line in _without_surrogates(text.text).split("\n"):
            if line not in self._numbers:
                self._numbers[line] = len(self._lines)
                self._lines.append(line)
            numbers.append(self._numbers[line])
        self._versions[key] = _without_surrogates(text.title), text.problem, numbers

    def keys(self) -> str:
        return " ".join(sorted(self._versions))

    def problems(self) -> dict[str, str]:
        return {key: problem for key, (_, problem, _) in self._versions.items() if problem}

    def all_words(self) -> tuple[str, str]:
        """Return the titles and the lines of all versions, as SQLite gets them."""
        titles = dict.fromkeys(title for title, _, _ in self._versions.values())
        return _spaced("\n".join(titles)), _spaced("\n".join(self._lines))

    def packed(self) -> bytes:
        return zstd.compress(json.dumps([self._lines, self._versions], ensure_ascii=False).encode())


def folded(text: str) -> str:
    """Return a text without case and accents."""
    if text.isascii():
        return text.lower()
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_PLAINER)


def _spaced(text: str) -> str:
    """Return a text as SQLite gets it."""
    return _UNSPACED.sub(r" \g<0> ", folded(text))


def _query(words: str) -> str:
    """Return typed words in SQLite's query language, each as a phrase."""
    phrases = (_spaced(word) for word in words.split() if _LETTER_OR_DIGIT.search(word))
    return " ".join(f'"{_NOT_IN_A_PHRASE.sub(" ", phrase)}"' for phrase in phrases)


def _without_surrogates(text: str) -> str:
    return text.encode(errors="replace").decode()


def delete(layout: Layout) -> None:
    for ending in ("", "-wal", "-shm", "-journal"):
        disk.remove(f"{layout.search_index}{ending}")


class TextIndex:
    """The index of one state of a site. It is brought up to date as it is opened, and then stays so."""

    def __init__(
        self, site: SavedSite, is_searched: Callable[[Capture], bool], read: Callable[[Capture], Text | None]
    ) -> None:
        """`read` gives a version's text, or None if its body is lost."""
        self._site = site
        self._is_searched = is_searched
        self._read = read
        self.lost: list[Capture] = []

        path = site.layout.search_index
        try:
            self._db = self._open(str(path))
        except sqlite3.DatabaseError:
            with suppress(OSError):  # if it is damaged, the next search makes it anew
                delete(site.layout)
            try:
                self._db = self._open("")  # a temporary file, as on a read-only disk
            except sqlite3.DatabaseError as error:
                raise CrawlError(f"cannot make the search index {path}: {error}") from None

        # One version at a time is put here, so that SQLite judges it as it does the index.
        self._single = sqlite3.connect(":memory:")
        self._single.execute(f"CREATE VIRTUAL TABLE words USING {_WORDS}")

    def _open(self, path: str) -> sqlite3.Connection:
        """Return the index within a transaction, in which it has the very captures that the site has."""
        db = sqlite3.connect(path, timeout=_WAIT, isolation_level=None)
        try:
            _set_up(db)
            extent = json.dumps(self._site.manifest.extent())
            has_updated = False
            while True:  # another search, of another state, may come between an update and the reading
                db.execute("BEGIN")
                found = db.execute("SELECT value FROM extent").fetchone()
                if found == (extent,) or (has_updated and found == (f"{extent} but for lost bodies",)):
                    return db
                db.execute("ROLLBACK")
                self._update(db, extent)
                has_updated = True
        except BaseException:
            db.close()
            raise

    def _update(self, db: sqlite3.Connection, extent: str) -> None:
        """Make the entries match the captures. Only new bodies are read."""
        self.lost.clear()
        db.execute("BEGIN IMMEDIATE")
        stale = {entry_id for (entry_id,) in db.execute("SELECT id FROM entries")}
        has_replaced = False

        searched = filter(self._is_searched, self._site.manifest.documents_by_url())
        for url, captures in groupby(searched, lambda capture: capture.url):
            by_key = {key_of(capture): capture for capture in captures}
            entry_id, keys = db.execute("SELECT id, keys FROM entries WHERE url = ?", [url]).fetchone() or (
                0,
                "",
            )
            stale.discard(entry_id)
            if keys != " ".join(sorted(by_key)):
                known = _take_out(db, entry_id) if entry_id else Versions()
                has_replaced |= bool(entry_id)
                _put_in(db, url, self._versions(by_key, known))

        for entry_id in stale:
            _take_out(db, entry_id)
        if has_replaced or stale:  # the table of words only notes what to forget, until it is merged
            db.execute("INSERT INTO words (words) VALUES ('optimize')")

        db.execute("DELETE FROM extent")
        db.execute(
            "INSERT INTO extent VALUES (?)", [f"{extent} but for lost bodies" if self.lost else extent]
        )
        db.execute("COMMIT")
        if has_replaced or stale:
            db.execute("VACUUM")

    def _versions(self, by_key: dict[str, Capture], known: Versions) -> Versions:
        versions = Versions()
        for key, capture in by_key.items():
            if text := known.get(key) or self._read(capture):
                versions.add(key, text)
            else:
                self.lost.append(capture)
        return versions

    def candidates(self, words: str) -> Iterator[Candidate]:
        """Yield the URLs whose versions have every word among them, the best first. No word is syntax."""
        query = _query(words)
        if not query:
            return
        rows = self._db.execute(
            f"SELECT bm25(words, {_TITLE_WEIGHT}, 1) AS score, url, id FROM words "
            "JOIN entries ON id = words.rowid WHERE words MATCH ? ORDER BY score, url",
            [query],
        )
        for rank, url, entry_id in rows:
            yield Candidate(rank, url, _versions_of(self._db, entry_id))

    def has_words(self, text: Text, words: str) -> bool:
        with closing(self._single.cursor()) as cursor:
            cursor.execute("INSERT INTO words VALUES (?, ?)", [_spaced(text.title), _spaced(text.text)])
            found = cursor.execute("SELECT 1 FROM words WHERE words MATCH ?", [_query(words)]).fetchone()
        self._single.rollback()
        return found is not None

    def problems(self) -> Iterable[tuple[Url, dict[str, str]]]:
        """Return the URLs of which a version could not be read, each with the cause for each such key."""
        rows = self._db.execute("SELECT url, problems FROM entries WHERE problems NOT NULL ORDER BY url")
        return ((url, json.loads(problems)) for url, problems in rows)

    def close(self) -> None:
        self._db.close()
        self._single.close()


def _set_up(db: sqlite3.Connection) -> None:
    [(version,)] = db.execute("PRAGMA user_version")
    if version != _VERSION:
        dropping = "".join(
            f"DROP TABLE IF EXISTS {table};" for table in ("extent", "texts", "pages", "words")
        )
        db.executescript(f"{dropping} VACUUM; {_SET_UP} PRAGMA user_version = {_VERSION};")


def _versions_of(db: sqlite3.Connection, entry_id: int) -> Versions:
    [(packed,)] = db.execute("SELECT texts FROM entries WHERE id = ?", [entry_id])
    return Versions(packed)


def _take_out(db: sqlite3.Connection, entry_id: int) -> Versions:
    """Delete an entry, and return its texts. The table of words keeps no content, so it is told what goes."""
    versions = _versions_of(db, entry_id)
    forget = "INSERT INTO words (words, rowid, title, text) VALUES ('delete', ?, ?, ?)"
    db.execute(forget, [entry_id, *versions.all_words()])
    db.execute("DELETE FROM entries WHERE id = ?", [entry_id])
    return versions


def _put_in(db: sqlite3.Connection, url: Url, versions: Versions) -> None:
    problems = versions.problems()
    row = url, json.dumps(problems) if problems else None, versions.keys(), versions.packed()
    entry_id = db.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
    db.execute("INSERT INTO words (rowid, title, text) VALUES (?, ?, ?)", [entry_id, *versions.all_words()])
