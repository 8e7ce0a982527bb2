"""The manifest's SQLite file: opening it safely, and turning SQLite's errors into plain ones."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sitecrawl.model.errors import CrawlError
from sitecrawl.storage import disk, migrations
from sitecrawl.storage.layout import Layout

# Rows that are read at a time. It bounds the memory of a walk through a table.
_PAGE = 200
# The low byte of an extended error code is the plain one.
_PLAIN_CODE = 0xFF
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_CANNOT_WRITE = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)


class DamagedManifest(CrawlError):
    """The manifest cannot be read. It is left as it is."""


class Database:
    """One connection, whose changes are held until `commit`.

    A manifest is always in WAL mode, so its readers and its one writer never wait for each other. A file
    that is damaged, or of a later format, is left alone. So is one of an earlier format that is opened for
    reading: the reader gets a migrated copy.
    """

    def __init__(self, path: Path | None, write: bool, check: bool = True) -> None:
        """Open the file, or with no path a temporary one. With `check`, read all of it, to find damage."""
        self.path = path or "in a temporary file"
        self._write = write
        with self._errors():
            self._db = _connect(path, write) if path else sqlite3.connect("")
        try:
            with self._errors():
                self.version = self._checked_version(check)
                if write:
                    self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        except CrawlError:
            self._db.close()
            raise

    def _checked_version(self, check: bool) -> int:
        """Return the format, or 0 for a file that has no tables yet."""
        version: int = self.value("PRAGMA user_version")
        if version > migrations.VERSION:
            raise CrawlError(f"{self.path} is from a newer sitecrawl (format {version}): upgrade to use it")
        if not self.value("SELECT count(*) FROM sqlite_master"):
            return 0
        is_ours = self.value("PRAGMA application_id") == migrations.APPLICATION_ID
        if not is_ours or (check and self.value("PRAGMA quick_check") != "ok"):
            raise self._damaged("it fails its own check")
        return version

    def old_files(self, layout: Layout) -> Iterator[migrations.OldFile]:
        """Yield the files of the folder, if the manifest is of a format that kept bodies there."""
        if self.version in (1, 2):
            with self._errors():
                yield from migrations.old_files(self._db, self.version, layout)

    def upgrade(self) -> None:
        """Bring the tables to the current format."""
        if self.version == migrations.VERSION:
            return
        with self._errors():
            if not self._write:
                original = self._db
                self._db = sqlite3.connect("")  # a temporary file
                original.backup(self._db)
                original.close()
            migrations.upgrade(self._db, self.version)
        self.version = migrations.VERSION

    def define(self, name: str, function: Callable[[Any], bool]) -> None:
        """Let statements call a function of one value."""
        self._db.create_function(name, 1, function)

    def compact(self) -> bool:
        """Write the file anew, with no free pages, and empty its log. Return False if a reader is in it."""
        self.run("VACUUM")
        is_busy, _, _ = self.run("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        return not is_busy

    def has_readers_behind(self) -> bool:
        """Return whether some reader still sees the manifest as it was before the last commit."""
        _, frames, copied = self.run("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        return bool(copied < frames)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise self._plain(error) from error

    def _plain(self, error: sqlite3.DatabaseError) -> CrawlError:
        code = getattr(error, "sqlite_errorcode", 0) & _PLAIN_CODE
        if code in _DAMAGE:
            return self._damaged(str(error))
        cause = "; the disk may be full" if code == sqlite3.SQLITE_IOERR else ""
        return CrawlError(f"cannot use the manifest {self.path}: {error}{cause}")

    def _damaged(self, how: str) -> DamagedManifest:
        advice = "It was left as it is. Restore it from a backup, or save into another folder"
        return DamagedManifest(f"the manifest {self.path} is damaged ({how}). {advice}")

    def run(self, statement: str, *values: object) -> sqlite3.Cursor:
        try:  # this is called too often to go through `_errors`
            return self._db.execute(statement, values)
        except sqlite3.DatabaseError as error:
            raise self._plain(error) from error

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        with self._errors():
            self._db.executemany(statement, rows)

    def rows(self, statement: str, *values: object) -> Iterator[Any]:
        with self._errors():
            yield from self._db.execute(statement, values)

    def pages(self, table: str, columns: str, join: str = "", where: str = "1") -> Iterator[Any]:
        """Yield a table's rows in order, a few at a time, so that the caller may commit meanwhile."""
        select = f"SELECT {table}.rowid, {columns} FROM {table} {join} WHERE {table}.rowid > ? AND ({where})"
        next_page = f"{select} ORDER BY {table}.rowid LIMIT {_PAGE}"
        last_rowid = 0
        while page := list(self.rows(next_page, last_rowid)):
            last_rowid = page[-1][0]
            yield from (row[1:] for row in page)

    def value(self, statement: str, *values: object) -> Any:
        """Return the first column of the first row, or None."""
        row = self.run(statement, *values).fetchone()
        return row[0] if row else None

    def commit(self) -> None:
        with self._errors():
            self._db.commit()

    def close(self) -> None:
        """Close the file, and drop whatever is not committed."""
        self._db.close()


def _connect(path: Path, write: bool) -> sqlite3.Connection:
    uri = disk.sqlite_uri(path.absolute())
    if write:
        return sqlite3.connect(f"{uri}?mode=rwc", uri=True)

    db = sqlite3.connect(f"{uri}?mode=rw", uri=True)  # so that it can recover the log of a killed run
    try:
        db.execute("PRAGMA user_version")
    except sqlite3.DatabaseError as error:
        db.close()
        if error.sqlite_errorcode & _PLAIN_CODE not in _CANNOT_WRITE:
            raise
        return _connect_on_read_only_media(uri, has_a_log=os.path.exists(f"{path}-wal"))
    return db


def _connect_on_read_only_media(uri: str, has_a_log: bool) -> sqlite3.Connection:
    """SQLite cannot make the files that WAL mode needs there. Nothing can change, so it needs no locks."""
    if not has_a_log:
        return sqlite3.connect(f"{uri}?immutable=1", uri=True)

    without_locks = "win32-none" if disk.WINDOWS else "unix-none"
    db = sqlite3.connect(f"{uri}?mode=ro&vfs={without_locks}", uri=True)
    db.execute("PRAGMA locking_mode = EXCLUSIVE")  # which keeps the log's index in memory
    return db


def insert(table: str, columns: Sequence[str]) -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"


def upsert(table: str, columns: Sequence[str], key: str) -> str:
    """Unlike REPLACE, this keeps a row's place, and with it the order in which the rows were added."""
    updates = ", ".join(f"{column} = excluded.{column}" for column in columns[1:])
    return f"{insert(table, columns)} ON CONFLICT ({key}) DO UPDATE SET {updates}"
