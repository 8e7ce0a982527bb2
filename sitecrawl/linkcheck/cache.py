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
        self._path, self._lifetime = out / STATE / "_links" / "cache.sqlite", lifetime
        with writing(self._path):
            self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._errors():
            self._db = sqlite3.connect(self._path, isolation_level=None)
            self._db.executescript(_SET_UP)
            failing = "SELECT address, failing_since FROM links WHERE fine IS NULL"
            self.failing_since: dict[str, str] = dict(self._db.execute(failing))

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise CrawlError(f"cannot use the cache {self._path} ({error}); it is safe to delete") from error

    def fine(self, address: str, accept: Container[int]) -> Verdict | None:
        """Return the verdict of a link that was fine recently enough."""
        query = "SELECT fine FROM links WHERE address = ? AND checked BETWEEN ? AND ? AND fine IS NOT NULL"
        with self._errors():
            row = self._db.execute(query, (address, time.time() - self._lifetime, time.time())).fetchone()
        verdict = Verdict(*json.loads(row[0])) if row else None
        return (
            verdict
            if verdict and verdict.status and (verdict.status < 300 or verdict.status in accept)
            else None
        )

    def note(self, address: str, verdict: Verdict, remember_fine: bool) -> None:
        fine = verdict.verdict in (OK, MOVED)
        if not fine:
            self.failing_since.setdefault(address, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"))
        elif not self.failing_since.pop(address, None) and not remember_fine:
            return
        values = address, time.time(), json.dumps(verdict) if fine else None, self.failing_since.get(address)
        with self._errors():
            self._db.execute("REPLACE INTO links VALUES (?, ?, ?, ?)", values)

    def close(self) -> None:
        self._db.close()
