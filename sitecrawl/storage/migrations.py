"""Creating a manifest, and bringing one of an earlier format up to date.

Format 1 kept the original of each rewritten file in `originals/`. Those are copied among the bodies first,
then the tables change in one transaction, and only then is the folder deleted. So a kill at any point
leaves a whole copy in one format or the other.
"""

import hashlib
import sqlite3
from importlib import resources
from pathlib import Path

VERSION = 2
APPLICATION_ID = int.from_bytes(b"SiCr")
_FORMAT_1_TABLES = ("facts", "urls", "files", "redirects")


def create(db: sqlite3.Connection) -> None:
    _change_format(db, _script("schema.sql"))


def upgrade_tables(db: sqlite3.Connection) -> None:
    """Turn the tables of format 1 into those of format 2."""
    rename = [f"ALTER TABLE {table} RENAME TO old_{table};" for table in _FORMAT_1_TABLES]
    drop = [f"DROP TABLE old_{table};" for table in _FORMAT_1_TABLES]
    _change_format(db, *rename, _script("schema.sql"), _script("from_format_1.sql"), *drop)


def format_1_originals(db: sqlite3.Connection, folder: Path) -> dict[str, list[Path]]:
    """Return where a manifest of format 1 keeps each body, by its hash."""
    found: dict[str, list[Path]] = {}
    for path, sha256 in db.execute("SELECT path, sha256 FROM files WHERE stored_sha256 != sha256"):
        name = hashlib.sha256(f"{path} {sha256}".encode()).hexdigest()[:32]
        found.setdefault(sha256, []).append(folder / name)
    return found


def _change_format(db: sqlite3.Connection, *statements: str) -> None:
    stamp = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION};"
    db.executescript("\n".join(["BEGIN;", *statements, stamp, "COMMIT;"]))


def _script(name: str) -> str:
    return (resources.files(__package__) / name).read_text("utf-8")
