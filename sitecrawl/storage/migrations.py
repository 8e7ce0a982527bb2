"""Creating a manifest, and bringing one of an earlier format up to date.

Formats 1 and 2 kept some bodies outside `bodies/`: format 1 in `originals/`, and both in the folder itself.
The store takes those in first, then the tables change in one transaction, and only then is `originals/`
deleted. So a kill at any point leaves a whole copy in one format or the other.
"""

import hashlib
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from importlib import resources
from typing import Any, NamedTuple

from sitecrawl.arguments import Arguments
from sitecrawl.model import aliases, urls
from sitecrawl.model.aliases import AliasRule, RuleKind
from sitecrawl.model.parts import ABANDONED, Part
from sitecrawl.storage.layout import Layout

VERSION = 5
APPLICATION_ID = int.from_bytes(b"SiCr")
# Seconds by which a time in an address could be off, for format 2 to take it for a stamp.
_CLOCK_SKEW = 120
_FORMAT_2_TABLES = ("facts", "runs", "captures", "files", "next_files", "redirects", "misses", "urls")
_FORMAT_2_INDEXES = ("captures_by_url", "files_by_path")


class OldFile(NamedTuple):
    """A file in the folder of an earlier format."""

    path: str
    sha256: str
    staged: str  # where it lies if the run that wrote it was killed
    body: str  # the hash of what it was made from
    size: int  # of that
    media_type: str
    body_places: list[str]  # where that may lie, other than in `bodies/`


def upgrade(db: sqlite3.Connection, version: int) -> None:
    """Bring the tables from a format to the current one. Format 0 has none."""
    has_old_tables = version in (1, 2)
    steps = []
    if version == 1:
        steps.append(_script("from_format_1.sql"))
    if has_old_tables:
        steps += [f"DROP INDEX IF EXISTS {index};" for index in _FORMAT_2_INDEXES]
        steps += [f"ALTER TABLE {table} RENAME TO old_{table};" for table in _FORMAT_2_TABLES]
    if version < 3:
        steps.append(_script("schema.sql"))
    if has_old_tables:
        steps.append(_script("from_format_2.sql"))
        steps += [f"DROP TABLE old_{table};" for table in _FORMAT_2_TABLES]
    if version < 4:
        steps.append(_script("from_format_3.sql"))
    steps.append(_script("from_format_4.sql"))

    stamp = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION};"
    db.executescript("\n".join(["BEGIN;", *steps, stamp]))
    if has_old_tables:
        _store_implied_rules(db)
    _store_parts(db)
    db.commit()


def _store_parts(db: sqlite3.Connection) -> None:
    """Make a part of each start. Formats 1 to 4 had facts for the last one only, as of each run."""
    runs = db.execute("SELECT id, start, state FROM runs ORDER BY id DESC").fetchall()
    parts: dict[str, Part] = {}
    for run, start, state in runs:
        query = "SELECT name, value, max(run) FROM facts WHERE run <= ? GROUP BY name"
        facts = {name: json.loads(value) for name, value, _ in db.execute(query, [run])}
        is_latest = not parts
        if urls.target(start) in parts or not (is_latest or facts.get("invocation")):
            continue

        part = Part(len(parts) + 1, start, run, facts.get("invocation"))
        if facts.get("unfinished"):
            part.unfinished = facts["unfinished"] if is_latest else ABANDONED
        part.login = facts.get("login") or ""
        part.signed_in = bool(facts.get("signed_in"))
        part.member = facts.get("member")
        judged_run, *verdict = facts.get("verdict") or [None]
        if judged_run == run and verdict:
            part.result = {"sentence": verdict[0], "tone": verdict[1], "state": state, "gaps": {}}
        parts[urls.target(start)] = part

    db.execute("DELETE FROM facts WHERE name IN ('invocation', 'unfinished', 'login', 'member')")
    if parts:
        value = json.dumps([asdict(part) for part in reversed(parts.values())])
        db.execute("INSERT INTO facts VALUES ('parts', ?, ?)", [runs[0][0], value])


def _store_implied_rules(db: sqlite3.Connection) -> None:
    """Store the alias rules that formats 1 and 2 applied without writing them down."""
    facts = {name: json.loads(value) for name, value in db.execute("SELECT name, value FROM facts")}
    unfinished = facts.get("unfinished") or {}
    dropped_names = unfinished.get("drop_params", Arguments().drop_params)
    visits = db.execute("SELECT started, coalesce(ended, started) FROM runs").fetchall()

    rules = [*aliases.dropped(dropped_names), *_format_2_rules(facts.get("noise") or {}, visits)]
    db.executemany("INSERT OR IGNORE INTO alias_rules VALUES (?, ?, ?, 0)", rules)


def old_files(db: sqlite3.Connection, version: int, layout: Layout) -> Iterator[OldFile]:
    """Yield the files of a manifest in format 1 or 2."""
    tables = "files" if version == 1 else "files JOIN captures ON id = capture"
    rows = db.execute(f"SELECT path, stored_sha256, sha256, size, media_type FROM {tables}")
    for path, sha256, body, size, media_type in rows:
        final = layout.at(path)
        staged = str(layout.staging / _hidden_name(path, sha256))
        original = str(layout.originals / _hidden_name(path, body))
        is_as_served = sha256 == body
        places = [staged, final] if is_as_served else [original]
        yield OldFile(final, sha256, staged, body, size, media_type, places)


def _hidden_name(path: str, sha256: str) -> str:
    """Return the name that formats 1 and 2 gave a file outside the site's folder."""
    return hashlib.sha256(f"{path} {sha256}".encode()).hexdigest()[:32]


def _format_2_rules(noise: dict[str, Any], visits: Iterable[tuple[float, float]]) -> Iterator[AliasRule]:
    """Yield what format 2 took out of a site's addresses, so that its pages' links still find their files."""
    session = "phpsessid|jsessionid|aspsessionid\\w*|oscsid|zenid|cfid|cftoken|dokuwiki"
    token = "(?:[A-Za-z0-9]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
    stamp = _time_stamp_pattern(visits)
    parameters = [
        f"(?i:(?:{session})=.*)",
        "(?i:(?:_|no_?cache|cache_?bust(?:er)?|cb|rand|rnd|random)=[\\d.a-f-]+)",
        f"(?i:(?:t|ts|v|ver|time|timestamp|stamp|r|_t)=)?{stamp}",
        *(f"{re.escape(name)}={token}" for name in noise.get("parameters", ())),
    ]
    addresses = [
        *noise.get("patterns", ()),
        f"(?i:;(?:{session}|sid)=[^/?;]*)|/\\((?:[A-Z]\\([\\w-]+\\))+\\)(?=/)",
        f"/(?:v|version)?{stamp}(?=/)",
        *(f"^((?:[^/?]*/){{{n + 2}}}){token}/" for n in noise.get("segments", ())),
    ]
    yield from (AliasRule(RuleKind.PARAMETER, pattern, aliases.FORMAT_2) for pattern in parameters)
    yield from (AliasRule(RuleKind.ADDRESS, pattern, aliases.FORMAT_2) for pattern in addresses)


def _time_stamp_pattern(visits: Iterable[tuple[float, float]]) -> str:
    """Return a pattern for the Unix times, in seconds or milliseconds, around some visits."""
    # The first five digits of a Unix time stand for about a day.
    days: set[int] = set()
    for began, ended in visits:
        first = int(began - _CLOCK_SKEW) // 10**5
        last = int(ended + _CLOCK_SKEW) // 10**5
        days.update(range(first, last + 1))
    any_day = "|".join(map(str, sorted(days)))
    return rf"(?:{any_day})\d{{5}}(?:\d{{3}}|\.\d+)?"


def _script(name: str) -> str:
    return (resources.files(__package__) / name).read_text("utf-8")
