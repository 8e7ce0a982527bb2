"""The manifest: one SQLite file per site, and the truth about its copy. docs/format.md describes it."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import Any

from sitecrawl.crawling.records import State, UrlRecord
from sitecrawl.crawling.skips import SkipReason
from sitecrawl.errors import CrawlError
from sitecrawl.parsing.kinds import Kind
from sitecrawl.parsing.urls import Url
from sitecrawl.storage.rows import File, Redirect

VERSION = 1
_APPLICATION = int.from_bytes(b"SiCr")
_SCHEMA = f"""
BEGIN;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE urls (
    url TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, depth INTEGER NOT NULL, referrer TEXT, written TEXT,
    hops INTEGER, nesting INTEGER, state TEXT NOT NULL, why TEXT, detail TEXT, status INTEGER, redirect TEXT,
    fragment TEXT, counted INTEGER, charset TEXT, change TEXT, signature TEXT, streak INTEGER);
CREATE TABLE files (
    url TEXT NOT NULL UNIQUE, path TEXT NOT NULL, kind TEXT, depth INTEGER, media_type TEXT,
    content_type TEXT, size INTEGER, sha256 TEXT, etag TEXT, last_modified TEXT, fetched REAL, warc TEXT,
    charset TEXT, title TEXT, meta TEXT, links BLOB, signature TEXT, stored_size INTEGER,
    stored_sha256 TEXT, stored_mtime INTEGER, linked TEXT);
CREATE TABLE redirects (url TEXT PRIMARY KEY, target TEXT NOT NULL, fragment TEXT, permanent INTEGER);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
COMMIT;
"""


class DamagedManifest(CrawlError):
    pass


class _Table:
    def __init__(self, name: str, record: type[UrlRecord] | type[File]) -> None:
        columns = [field.name for field in fields(record)]
        self.values = attrgetter(*columns)
        self.select = f"SELECT {', '.join(columns)} FROM {name}"
        # An upsert keeps the row's place, and with it the order in which URLs were found.
        self.put = (
            f"INSERT INTO {name} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))}) "
            f"ON CONFLICT (url) DO UPDATE SET {', '.join(f'{c} = excluded.{c}' for c in columns[1:])}"
        )


_URLS, _FILES = _Table("urls", UrlRecord), _Table("files", File)
sqlite3.register_adapter(SkipReason, lambda reason: reason.name.lower())
sqlite3.register_adapter(Kind, str)
sqlite3.register_adapter(State, str)


class Manifest:
    """Changes are held until `commit`. A file that is damaged, or from a later version, is left alone."""

    def __init__(self, path: Path, *, write: bool = False) -> None:
        self.path, self._write = path, write
        with self._errors():
            # Even a reader opens it for writing where it may, to recover the log of a run that was killed.
            self._db = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode={'rwc' if write else 'rw'}", uri=True
            )
        try:
            with self._errors():
                self._check()
        except CrawlError:
            self._db.close()
            raise

    def _check(self) -> None:
        application, version, tables = (
            self._db.execute(query).fetchone()[0]
            for query in (
                "PRAGMA application_id",
                "PRAGMA user_version",
                "SELECT count(*) FROM sqlite_master",
            )
        )
        if version > VERSION:
            raise CrawlError(f"{self.path} is from a newer sitecrawl (format {version}): upgrade to use it")
        if tables and (
            application != _APPLICATION or self._db.execute("PRAGMA quick_check").fetchone()[0] != "ok"
        ):
            raise sqlite3.DatabaseError("it fails its own check")
        if self._write:
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        elif not tables:
            self._db.close()
            self._db = sqlite3.connect(":memory:")
        if not tables:
            self._db.executescript(_SCHEMA)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                raise CrawlError(f"cannot use the manifest {self.path}: {error}") from error
            advice = "It was left as it is. Restore it from a backup, or save into another folder"
            raise DamagedManifest(f"the manifest {self.path} is damaged ({error}). {advice}") from error

    def _run(self, statement: str, *values: object) -> sqlite3.Cursor:
        with self._errors():
            return self._db.execute(statement, values)

    def _rows(self, statement: str) -> Iterator[Any]:
        with self._errors():
            yield from self._db.execute(statement)

    def fact(self, name: str) -> Any:
        row = self._run("SELECT value FROM facts WHERE name = ?", name).fetchone()
        return json.loads(row[0]) if row else None

    def set_facts(self, **facts: object) -> None:
        for name, value in facts.items():
            self._run("REPLACE INTO facts VALUES (?, ?)", name, json.dumps(value))

    def records(self) -> Iterator[UrlRecord]:
        for row in self._rows(_URLS.select + " ORDER BY rowid"):
            record = UrlRecord(*row)
            record.kind, record.state = Kind(record.kind), State(record.state)
            record.reason = SkipReason[str(record.reason).upper()] if record.reason else None
            yield record

    def put_entries(self, records: Iterable[UrlRecord]) -> None:
        with self._errors():
            self._db.executemany(_URLS.put, map(_URLS.values, records))

    def clear_entries(self) -> None:
        self._run("DELETE FROM urls")

    def file(self, url: str) -> File | None:
        row = self._run(_FILES.select + " WHERE url = ?", url).fetchone()
        return File(*row) if row else None

    def files(self) -> Iterator[File]:
        return (File(*row) for row in self._rows(_FILES.select + " ORDER BY rowid"))

    def put_file(self, file: File) -> None:
        self._run(_FILES.put, *_FILES.values(file))

    def drop_file(self, url: str) -> None:
        self._run("DELETE FROM files WHERE url = ?", url)

    def redirects(self) -> dict[Url, Redirect]:
        rows = self._rows("SELECT url, target, fragment, permanent FROM redirects")
        return {url: Redirect(target, fragment, bool(permanent)) for url, target, fragment, permanent in rows}

    def set_move(self, url: str, redirect: Redirect | None) -> None:
        if redirect:
            self._run("REPLACE INTO redirects VALUES (?, ?, ?, ?)", url, *redirect)
        else:
            self._run("DELETE FROM redirects WHERE url = ?", url)

    def commit(self) -> None:
        with self._errors():
            self._db.commit()

    def close(self) -> None:
        """Whatever is not committed is dropped."""
        # Back to a single file, which opens on read-only media too. A reader or a full disk may prevent it.
        with suppress(sqlite3.OperationalError):
            self._db.rollback()
            if self._write:
                self._db.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")
        self._db.close()
