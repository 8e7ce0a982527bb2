"""What `cache` keeps between checks: when outside links were fine, and since when others fail."""

import json
import sqlite3
import time
from collections.abc import Container, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from sitecrawl.linkcheck.verdicts import MOVED, OK, Verdict
from sitecrawl.model.errors import CrawlError, writing
from sitecrawl.storage.layout import STATE

_SET_UP = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS links (address TEXT PRIMARY KEY, checked REAL, fine TEXT, failing_since TEXT);
"""


class VerdictCache:
    """One SQLite file under `out`. Each verdict is committed as it is reached, so a kill loses none."""

    def __init__(self, out: Path, lifetime: float) -> None:
        self._path = out / STATE / "_links" / "cache.sqlite"
        self._lifetime = lifetime

        with writing(self._path):
            self._path.parent.mkdir(parents=True, exist_ok=True)

        with self._errors():
            self._db = sqlite3.connect(self._path, isolation_level=None)
            self._db.executescript(_SET_UP)
            failing = self._db.execute("SELECT address, failing_since FROM links WHERE fine IS NULL")
            self.failing_since: dict[str, str] = dict(failing)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise CrawlError(f"cannot use the cache {self._path} ({error}); it is safe to delete") from error

    def fine(self, address: str, accept: Container[int]) -> Verdict | None:
        """Return the verdict of a link that was fine recently enough."""
        now = time.time()
        query = "SELECT fine FROM links WHERE address = ? AND checked BETWEEN ? AND ? AND fine IS NOT NULL"
        with self._errors():
            row = self._db.execute(query, (address, now - self._lifetime, now)).fetchone()
        if not row:
            return None

        # An earlier check may have accepted a status that this one does not.
        verdict = Verdict(*json.loads(row[0]))
        if verdict.status and (verdict.status < 300 or verdict.status in accept):
            return verdict
        return None

    def note(self, address: str, verdict: Verdict, remember_fine: bool) -> None:
        """Store a verdict. Without `remember_fine`, a fine one is stored only to end a failure."""
        if verdict.verdict in (OK, MOVED):
            was_failing = self.failing_since.pop(address, None)
            if was_failing or remember_fine:
                self._store(address, fine=json.dumps(verdict))
        else:
            now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            self.failing_since.setdefault(address, now)
            self._store(address, fine=None)

    def _store(self, address: str, fine: str | None) -> None:
        row = (address, time.time(), fine, self.failing_since.get(address))
        with self._errors():
            self._db.execute("REPLACE INTO links VALUES (?, ?, ?, ?)", row)

    def close(self) -> None:
        self._db.close()
