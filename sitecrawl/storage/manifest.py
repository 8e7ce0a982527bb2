"""The manifest: one SQLite file for each site, and the truth about its copy. docs/format.md describes it."""

import json
import time
from collections.abc import Iterator, Mapping
from operator import attrgetter
from typing import Any

from sitecrawl.model import media, urls
from sitecrawl.model.captures import Capture, Redirect, RunRow, SavedFile
from sitecrawl.model.urls import Url
from sitecrawl.storage.database import Database, insert, upsert
from sitecrawl.storage.url_table import UrlTable

# The stored fields of each class, in the order of its constructor. A field that is not here is not stored.
_CAPTURE = (
    *("url", "run", "fetched", "status", "headers", "location", "media_type"),
    *("content_type", "charset", "size", "sha256", "snapshot", "errors", "title", "meta"),
)
_FILE = (
    *("path", "kind", "depth", "etag", "last_modified", "warc"),
    *("links", "signature", "stored_size", "stored_sha256", "stored_mtime", "linked", "traits"),
)
_capture_values, _file_values = attrgetter(*_CAPTURE), attrgetter(*_FILE)
_CAPTURE_COLUMNS = ", ".join(f"captures.{column}" for column in (*_CAPTURE, "id"))
_SELECT_CAPTURES = f"SELECT {_CAPTURE_COLUMNS} FROM captures"
_FILE_COLUMNS = ", ".join((_CAPTURE_COLUMNS, "files.url", *_FILE))
_WITH_CAPTURE = "CROSS JOIN captures ON id = capture"  # CROSS fixes the order of the loops
_SELECT_FILES = f"SELECT {_FILE_COLUMNS} FROM files {_WITH_CAPTURE}"
_ADD_CAPTURE = insert("captures", _CAPTURE)
_PUT_FILE = upsert("files", ["url", "capture", "as_served", *_FILE])
_SELECT_NEXT_FILES = _SELECT_FILES.replace("FROM files", "FROM next_files AS files")
_PUT_NEXT_FILE = upsert("next_files", ["url", "capture", "as_served", *_FILE])
_SAME_ANSWER = attrgetter("status", "location", "sha256", "content_type", "snapshot")


class Manifest(UrlTable):
    """Reads and writes the rows of one site. Changes are held until `commit`."""

    def __init__(self, db: Database) -> None:
        self._db, self.commit = db, db.commit

    def fact(self, name: str) -> Any:
        return json.loads(self._db.value("SELECT value FROM facts WHERE name = ?", name) or "null")

    def set_facts(self, **facts: object) -> None:
        for name, value in facts.items():
            self._db.run("REPLACE INTO facts VALUES (?, ?)", name, json.dumps(value))

    def facts(self) -> dict[str, Any]:
        return {name: json.loads(value) for name, value in self._db.rows("SELECT name, value FROM facts")}

    def runs(self) -> list[RunRow]:
        rows = self._db.rows("SELECT id, start, started, ended, state, counts FROM runs ORDER BY id")
        return [RunRow(*row) for row in rows]

    def visits(self) -> list[tuple[float, float | None]]:
        """Return when each run began and ended."""
        return [(run.started, run.ended) for run in self.runs()]

    def begin_run(self, start: Url) -> int:
        added = self._db.run(
            "INSERT INTO runs (start, started, state) VALUES (?, ?, 'running')", start, time.time()
        )
        assert added.lastrowid
        return added.lastrowid

    def end_run(self, run: int, state: str, counts: Mapping[str, int]) -> None:
        update = "UPDATE runs SET ended = ?, state = ?, counts = ? WHERE id = ?"
        self._db.run(update, time.time(), state, json.dumps(counts), run)

    def discard_run(self, run: int) -> None:
        """Forget a run, and those of its captures that no file is made from."""
        self._db.run("DELETE FROM captures WHERE run = ? AND id NOT IN (SELECT capture FROM files)", run)
        self._db.run("DELETE FROM runs WHERE id = ?", run)

    def discard_runs_before(self, run: int) -> None:
        """Forget the earlier runs, and the captures that only they need."""
        self._db.run("DELETE FROM runs WHERE id < ?", run)
        self._db.run(
            "DELETE FROM captures WHERE id NOT IN (SELECT capture FROM files) AND EXISTS (SELECT 1 FROM "
            "captures later WHERE later.url = captures.url AND later.id > captures.id AND later.run <= ? "
            "AND later.location IS NULL)",
            run,
        )

    def addresses(self) -> Iterator[Url]:
        """Yield each URL that has ever had an answer, or leads to one, in order."""
        query = "SELECT url FROM captures UNION SELECT url FROM redirects ORDER BY url"
        return (url for (url,) in self._db.rows(query))

    def urls_captured(self, after: int, until: int) -> Iterator[Url]:
        """Yield the URLs that got a new answer in the runs after one, up to another."""
        query = "SELECT DISTINCT url FROM captures WHERE run > ? AND run <= ? ORDER BY url"
        return (url for (url,) in self._db.rows(query, after, until))

    def body_hashes(self, since: float = 0) -> Iterator[str]:
        """Yield the hash of each body and snapshot that was captured since a time, once and in order."""
        both = (
            f"SELECT {of} FROM captures WHERE fetched >= ?1 AND {of} > ''" for of in ("sha256", "snapshot")
        )
        return (sha256 for (sha256,) in self._db.rows(" UNION ".join(both) + " ORDER BY 1", since))

    def latest_capture(self, url: str) -> Capture | None:
        row = self._db.run(f"{_SELECT_CAPTURES} WHERE url = ? ORDER BY id DESC", url).fetchone()
        return Capture(*row) if row else None

    def captures_of(self, url: str, until: int) -> list[Capture]:
        """Return a URL's captures up to a run, the latest first."""
        rows = self._db.rows(f"{_SELECT_CAPTURES} WHERE url = ? AND run <= ? ORDER BY id DESC", url, until)
        return [Capture(*row) for row in rows]

    def captures(self) -> Iterator[Capture]:
        return (Capture(*row) for row in self._db.rows(f"{_SELECT_CAPTURES} ORDER BY id"))

    def add_capture(self, capture: Capture) -> Capture:
        """Record an answer, unless it repeats the URL's latest. Return the capture that stands for it."""
        latest = self.latest_capture(capture.url)
        if latest and _SAME_ANSWER(latest) == _SAME_ANSWER(capture):
            return latest
        capture.id = self._db.run(_ADD_CAPTURE, *_capture_values(capture)).lastrowid or 0
        return capture

    def file(self, url: str) -> SavedFile | None:
        row = self._db.run(f"{_SELECT_FILES} WHERE files.url = ?", url).fetchone()
        return _file(row) if row else None

    def file_at(self, path: str) -> SavedFile | None:
        row = self._db.run(f"{_SELECT_FILES} WHERE lower(path) = lower(?1) AND path = ?1", path).fetchone()
        return _file(row) if row else None

    def files(self) -> Iterator[SavedFile]:
        return map(_file, self._db.pages("files", _FILE_COLUMNS, _WITH_CAPTURE))

    def file_mark(self) -> int:
        """Return a mark by which `file_urls` tells the files that are added from now on.

        0 if there are none.
        """
        return int(self._db.value("SELECT max(rowid) FROM files") or 0)

    def earlier_files(self, run: int) -> Iterator[tuple[Url, str]]:
        """Yield the URL and media type of each file that was captured before a run, and is not retired."""
        earlier = f"run < {run:d} AND NOT instr(files.url, '#')"
        return self._db.pages("files", "files.url, media_type", _WITH_CAPTURE, earlier)

    def latest_files(self) -> Iterator[SavedFile]:
        """Yield the files that were written last, which are all that can still be staged."""
        latest = "SELECT rowid FROM files ORDER BY stored_mtime DESC LIMIT 20000"
        return map(_file, self._db.rows(f"{_SELECT_FILES} WHERE files.rowid IN ({latest})"))

    def path(self, url: str) -> str | None:
        found: str | None = self._db.value("SELECT path FROM files WHERE url = ?", url)
        return found

    def file_urls(self, since: int = 0) -> Iterator[Url]:
        return (url for (url,) in self._db.pages("files", "url", where=f"rowid > {since:d}"))

    def scripts(self) -> Iterator[SavedFile]:
        return map(_file, self._db.rows(f"{_SELECT_FILES} WHERE media_type = ?", media.SCRIPT))

    def paths_beyond_ascii(self) -> Iterator[str]:
        return (path for (path,) in self._db.rows("SELECT path FROM files WHERE path GLOB '*[^ -~]*'"))

    def has_path(self, lower: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM files WHERE lower(path) = ?", lower))

    def folder_spelling(self, lower: str) -> str | None:
        """Return a folder as the paths in it spell it, if there are any."""
        inside = "SELECT path FROM files WHERE lower(path) > ?1 || '/' AND lower(path) < ?1 || '0' LIMIT 1"
        found: str | None = self._db.value(inside, lower)
        return found and found[: len(lower)]

    def files_holding(self, sha256: str) -> list[SavedFile]:
        """Return the files that are this body, as it was served."""
        return [*map(_file, self._db.rows(f"{_SELECT_FILES} WHERE as_served AND stored_sha256 = ?", sha256))]

    def put_file(self, file: SavedFile) -> None:
        self._db.run(_PUT_FILE, file.url, file.capture.id, file.as_served, *_file_values(file))

    def drop_file(self, url: str) -> None:
        self._db.run("DELETE FROM files WHERE url = ?", url)

    def next_files(self) -> Iterator[SavedFile]:
        columns = _FILE_COLUMNS.replace("files.url", "next_files.url")
        return map(_file, self._db.pages("next_files", columns, _WITH_CAPTURE))

    def next_file(self, url: str) -> SavedFile | None:
        row = self._db.run(f"{_SELECT_NEXT_FILES} WHERE files.url = ?", url).fetchone()
        return _file(row) if row else None

    def put_next_file(self, file: SavedFile) -> None:
        self._db.run(_PUT_NEXT_FILE, file.url, file.capture.id, file.as_served, *_file_values(file))

    def drop_next_file(self, url: str) -> None:
        self._db.run("DELETE FROM next_files WHERE url = ?", url)

    def clear_next_files(self) -> None:
        self._db.run("DELETE FROM next_files")

    def redirects(self) -> dict[Url, Redirect]:
        rows = self._db.rows("SELECT url, target, fragment, permanent FROM redirects")
        return {url: Redirect(target, fragment, bool(permanent)) for url, target, fragment, permanent in rows}

    def set_redirect(self, url: str, redirect: Redirect | None) -> None:
        if redirect:
            self._db.run("REPLACE INTO redirects VALUES (?, ?, ?, ?)", url, *redirect)
        else:
            self._db.run("DELETE FROM redirects WHERE url = ?", url)

    def redirect(self, url: str) -> Redirect | None:
        row = self._db.run("SELECT target, fragment, permanent FROM redirects WHERE url = ?", url).fetchone()
        return Redirect(row[0], row[1], bool(row[2])) if row else None

    def missed(self, url: str) -> float:
        """Return when a URL was last guessed in vain, or 0."""
        return float(self._db.value("SELECT tried FROM misses WHERE url = ?", url) or 0)

    def add_miss(self, url: str) -> None:
        self._db.run("REPLACE INTO misses VALUES (?, ?)", url, time.time())

    def with_queries(self, address: str) -> list[Url]:
        """Return some of the known URLs that are this address with a query."""
        between = "WHERE url > ?1 || '?' AND url < ?1 || '@'"
        found = self._db.rows(
            f"SELECT url FROM captures {between} UNION ALL SELECT url FROM urls {between} LIMIT 50", address
        )
        return [url for (url,) in found]

    def origins(self) -> list[str]:
        """Return each origin that something was captured from."""
        found: list[str] = []
        # "0" follows "/", so each step skips to the first URL of the next origin.
        while url := self._db.value(
            "SELECT min(url) FROM captures WHERE url >= ?", found[-1] + "0" if found else ""
        ):
            found.append(urls.origin(url))
        return found


def _file(row: Any) -> SavedFile:
    split = len(_CAPTURE) + 1
    return SavedFile(row[split], Capture(*row[:split]), *row[split + 1 :])
