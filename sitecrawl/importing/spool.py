"""Where answers wait between the reading of their files and their storing.

A revisit may come before the record that it repeats, a cookie after the page that shows it, and an older
capture after a newer. So all is read first. It lies in two files that have no name, and so vanish even with
a kill.
"""

import pickle
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sitecrawl.model import limits, urls
from sitecrawl.model.errors import CrawlError, writing
from sitecrawl.model.urls import Url
from sitecrawl.parsing.secrets import Secrets

_TABLES = """
CREATE TABLE answers (
    id INTEGER PRIMARY KEY, url TEXT, host TEXT, date REAL, is_page INTEGER, digest TEXT, answer BLOB
);
CREATE INDEX answers_by_url ON answers (url);
CREATE INDEX answers_by_digest ON answers (digest);
CREATE TABLE sent (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE belongs (site TEXT, url TEXT, PRIMARY KEY (site, url)) WITHOUT ROWID;
CREATE TABLE referred (url TEXT PRIMARY KEY) WITHOUT ROWID;
"""


class Span(NamedTuple):
    """Where some bytes lie in the spool."""

    offset: int
    size: int


class Revisit(NamedTuple):
    """What a record that has no body of its own says of the one that it repeats."""

    url: Url | None
    date: float | None
    is_by_digest: bool  # else the server said that the URL was unchanged


@dataclass
class Answer:
    """What a site answered for one URL, as a file records it."""

    url: Url
    date: float
    status: int
    headers: list[tuple[bytes, bytes]]
    payload: Span | None  # with any content coding still on it
    source: str  # the file that it was read from
    place: str = ""  # in that file
    is_page: bool = False
    digest: str | None = None  # of the payload, as its record gives it
    revisit: Revisit | None = None
    record_ids: list[str] = field(default_factory=list)  # its own, and that of its request
    other_address: Url | None = None  # that stands for it
    may_be: list[str] = field(default_factory=list)  # addresses that it may really be of
    is_dated: bool = True  # else its date is a guess

    @property
    def origin(self) -> str:
        """Where it was read, for a message."""
        return ", ".join(filter(None, [self.source, self.place]))


class Spool:
    """The answers of one import, and what could not be read."""

    def __init__(self, folder: Path) -> None:
        """The payloads go on the disk of `folder`, which must have room for them anyway."""
        self._folder = folder
        with writing(folder):
            self._payloads = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._end = 0
        self._db = sqlite3.connect("")
        self._db.executescript(_TABLES)

        self.secrets = Secrets()
        self.has_a_login = False  # a request gave a password or the like
        self.damage: list[str] = []
        self.front_pages: list[Url] = []  # that a package names

    def close(self) -> None:
        self._payloads.close()
        self._db.close()

    def _run(self, statement: str, *values: object) -> sqlite3.Cursor:
        try:
            return self._db.execute(statement, values)
        except sqlite3.OperationalError as error:
            raise CrawlError(f"cannot write a temporary file in {tempfile.gettempdir()}: {error}") from error

    # Payloads.

    def write(self, pieces: Iterable[bytes]) -> Span:
        """Store a payload. If reading it fails, the next one takes its place."""
        size = 0
        for piece in pieces:
            with writing(self._folder):
                self._payloads.seek(self._end + size)
                self._payloads.write(piece)
            size += len(piece)
        span = Span(self._end, size)
        self._end += size
        return span

    def pieces(self, span: Span) -> Iterator[bytes]:
        for first in range(0, span.size, limits.MIB):
            with writing(self._folder):  # a seek writes what is buffered
                self._payloads.seek(span.offset + first)
                piece = self._payloads.read(min(limits.MIB, span.size - first))
            yield piece

    # Answers.

    def add(self, answer: Answer) -> None:
        digest = answer.digest if answer.payload else None
        row = answer.url, urls.host(answer.url), answer.date, answer.is_page, digest
        self._run("INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, ?, ?)", *row, pickle.dumps(answer))

    def note_sent(self, record_ids: Iterable[str]) -> None:
        """Note the records of a request that sent something. Its answer is not what its address shows."""
        for record_id in record_ids:
            self._run("INSERT OR IGNORE INTO sent VALUES (?)", record_id)

    def was_sent(self, answer: Answer) -> bool:
        return any(self._run("SELECT 1 FROM sent WHERE id = ?", own).fetchone() for own in answer.record_ids)

    def _answers(self, where: str, *values: object) -> Iterator[Answer]:
        rows = self._run(f"SELECT answer FROM answers WHERE {where}", *values)
        return (pickle.loads(pickled) for (pickled,) in rows)

    def in_order(self) -> Iterator[Answer]:
        """Yield all answers as they were read."""
        return self._answers("1 ORDER BY id")

    def of_url(self, url: str) -> Iterator[Answer]:
        """Yield a URL's answers, the latest first."""
        return self._answers("url = ? ORDER BY date DESC", url)

    def with_digest(self, digest: str) -> Answer | None:
        return next(self._answers("digest = ? LIMIT 1", digest), None)

    def has(self, url: str) -> bool:
        return bool(self._run("SELECT 1 FROM answers WHERE url = ?", url).fetchone())

    def hosts(self, with_pages: bool) -> list[str]:
        """Return the hosts of all answers, or of the pages, in the order in which they were read."""
        query = "SELECT host FROM answers WHERE is_page >= ? GROUP BY host ORDER BY min(id)"
        return [host for (host,) in self._run(query, with_pages)]

    # Which sites an answer belongs to. A site is named by its host.

    def give(self, site: str, url: str) -> bool:
        """Let an address belong to a site. Return whether that is news."""
        return self._run("INSERT OR IGNORE INTO belongs VALUES (?, ?)", site, url).rowcount > 0

    def give_all(self, site: str) -> None:
        self._run("INSERT OR IGNORE INTO belongs SELECT ?, url FROM answers", site)

    def is_given(self, url: str, sites: Iterable[str]) -> bool:
        query = "SELECT 1 FROM belongs WHERE site = ? AND url = ?"
        return any(self._run(query, site, url).fetchone() for site in sites)

    def note_referred(self, url: str) -> None:
        """Note that another host's document refers to an address."""
        self._run("INSERT OR IGNORE INTO referred VALUES (?)", url)

    def hosts_with_own_pages(self) -> list[str]:
        """Return the hosts that have a page to which no other host refers."""
        is_own = "is_page AND url NOT IN (SELECT url FROM referred)"
        return [
            host
            for (host,) in self._run(
                f"SELECT host FROM answers WHERE {is_own} GROUP BY host ORDER BY min(id)"
            )
        ]

    def count(self, site: str) -> int:
        query = "SELECT count(*) FROM answers WHERE url IN (SELECT url FROM belongs WHERE site = ?)"
        return int(self._run(query, site).fetchone()[0])

    def of_site(self, site: str) -> Iterator[Answer]:
        """Yield a site's answers, the earliest first. They are sorted by their ids, as they may be many."""
        query = (
            "SELECT id FROM answers WHERE url IN (SELECT url FROM belongs WHERE site = ?) ORDER BY date, id"
        )
        for (answer_id,) in self._run(query, site):
            yield from self._answers("id = ?", answer_id)
