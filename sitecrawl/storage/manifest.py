"""The manifest: one SQLite file for each site, and the truth about its copy. docs/format.md describes it.

Whatever a run adds carries its number. So a run is refused by deleting those rows, and an earlier state is
read by leaving out the later ones.

A document here is any capture with a body, even an image. `media.DOCUMENTS` are the types that are parsed.
"""

import json
import time
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from operator import attrgetter
from typing import Any

from sitecrawl.model import media, urls
from sitecrawl.model.aliases import AliasRule
from sitecrawl.model.captures import STALE, Capture, RunRow, SavedFile
from sitecrawl.model.parts import IMPORTS, Part
from sitecrawl.model.unchecked import RESUMED, Unchecked
from sitecrawl.model.urls import Url
from sitecrawl.storage.database import insert, upsert
from sitecrawl.storage.url_table import Ledger, UrlTable

LATEST = 2**62  # later than any run
# URLs that `with_queries` returns. It bounds the cost for a script that is called with thousands.
_MOST_WITH_QUERIES = 50

# The fields of a capture that a later run may change, though the answer is the same.
_RESCANNED = ("kind", "depth", "etag", "last_modified", "warc", "links", "added", "traits")
# The stored fields of `Capture` and `SavedFile`, in the order of their constructors.
_CAPTURE = (
    *("url", "run", "fetched", "status", "headers", "location", "media_type", "content_type", "charset"),
    *("size", "sha256", "snapshot", "errors", "title", "meta", "held", *_RESCANNED, "seen"),
)
_FILE = ("path", "linked", "size", "sha256", "mtime", "replacing", "retired")
_capture_values = attrgetter(*_CAPTURE)
_file_values = attrgetter(*_FILE)
_CAPTURE_COLUMNS = ", ".join(f"captures.{column}" for column in (*_CAPTURE, "id"))
_FILE_COLUMNS = ", ".join((_CAPTURE_COLUMNS, *(f"files.{column}" for column in _FILE)))
_WITH_CAPTURE = "CROSS JOIN captures ON id = capture"  # CROSS fixes the order of the loops
_ADD_CAPTURE = insert("captures", _CAPTURE)
_PUT_FILE = upsert("files", [*_FILE, "url", "capture"], "lower(path)")
# The tables whose rows carry the number of the run that added them.
_OF_A_RUN = ("captures", "facts", "aliases", "alias_rules", "unchecked")
# A URL's latest capture is the one that was seen last. An import may add an earlier one.
_LATEST_FIRST = "seen DESC, id DESC"
IS_LATER = "later.url = captures.url AND (later.seen, later.id) > (captures.seen, captures.id)"
# It is accepted, and no removal has hidden it.
_IS_READABLE = "NOT held AND pruned IS NOT 0"
# The capture is its URL's latest accepted document, and the folder still has it.
_IS_CURRENT = (
    "sha256 != '' AND NOT held AND pruned IS NULL AND NOT EXISTS (SELECT 1 FROM captures later "
    f"WHERE {IS_LATER} AND later.sha256 != '' AND NOT later.held)"
)
# Each URL's latest row as of a run. With max(), SQLite takes the other columns from that very row.
_UNCHECKED_AS_OF = "SELECT url, reason, detail, max(run) AS since FROM unchecked WHERE run <= ?1 GROUP BY url"


class Manifest(Ledger):
    """Reads and writes the rows of one site. Changes are held until `commit`."""

    def commit(self) -> None:
        self._db.commit()

    # Runs.

    def runs(self) -> list[RunRow]:
        rows = self._db.rows("SELECT id, start, started, ended, state, counts, source FROM runs ORDER BY id")
        return [RunRow(*row) for row in rows]

    def begin_run(self, start: Url) -> int:
        added = self._db.run(
            "INSERT INTO runs (start, started, state) VALUES (?, ?, 'running')", start, time.time()
        )
        assert added.lastrowid
        return added.lastrowid

    def end_import(self, run: int, source: str, first: float, last: float) -> None:
        """Make a run an import, whose times are those of its first and its last capture."""
        self._db.run(
            "UPDATE runs SET source = ?, started = ?, ended = ? WHERE id = ?", source, first, last, run
        )

    def accept_run(self, run: int) -> None:
        """Let all that is held take effect, as part of this run. Until it ends, it counts as interrupted."""
        # Only the latest version of a document needs its links stored.
        self._db.run(
            "UPDATE captures SET links = NULL WHERE links IS NOT NULL AND NOT held "
            "AND url IN (SELECT url FROM captures WHERE held AND sha256 != '')"
        )
        self._db.run("UPDATE captures SET held = 0, run = ? WHERE held", run)
        self.end_run(run, "interrupted", {})

    def end_run(self, run: int, state: str, counts: Mapping[str, int]) -> None:
        update = "UPDATE runs SET ended = ?, state = ?, counts = ? WHERE id = ?"
        self._db.run(update, time.time(), state, json.dumps(counts), run)

    def discard_runs_from(self, run: int) -> None:
        """Forget a run and any after it. No file may show one of their captures."""
        self.drop_held()
        for table in _OF_A_RUN:
            self._db.run(f"DELETE FROM {table} WHERE run >= ?", run)
        self._db.run("DELETE FROM runs WHERE id >= ?", run)

    # Facts: what runs have learnt of the site as a whole, as JSON under a name.

    def fact(self, name: str, until: int = LATEST) -> Any:
        """Return the value that a fact had as of a run, or None."""
        query = "SELECT value FROM facts WHERE name = ? AND run <= ? ORDER BY run DESC"
        return json.loads(self._db.value(query, name, until) or "null")

    def set_facts(self, run: int, **facts: object) -> None:
        for name, value in facts.items():
            if json.dumps(value) != json.dumps(self.fact(name)):
                self._db.run("REPLACE INTO facts VALUES (?, ?, ?)", name, run, json.dumps(value))

    # Parts. They are one fact, so a refused run takes back what it did to them.

    def parts(self, until: int = LATEST) -> list[Part]:
        """Return the site's parts as of a run. The one that was saved last comes last."""
        return [Part(**fields) for fields in self.fact("parts", until) or ()]

    def set_parts(self, run: int, parts: Iterable[Part]) -> None:
        self.set_facts(run, parts=[asdict(part) for part in parts])

    def put_part(self, run: int, part: Part) -> None:
        others = [other for other in self.parts() if other.id != part.id]
        self.set_parts(run, [*others, part])

    def is_unfinished(self) -> bool:
        """Return whether some part has not been saved to its end."""
        return any(part.unfinished for part in self.parts())

    def table(self, part: int) -> UrlTable:
        return UrlTable(self._db, part)

    def ledger_of(self, parts: Iterable[Part]) -> Ledger:
        return Ledger(self._db, [part.id for part in parts])

    # Captures.

    def _captures(self, where: str, *values: object) -> list[Capture]:
        rows = self._db.run(f"SELECT {_CAPTURE_COLUMNS} FROM captures WHERE {where}", *values).fetchall()
        return [Capture(*row) for row in rows]

    def captures(self, where: str = "1") -> Iterator[Capture]:
        return (Capture(*row) for row in self._db.pages("captures", _CAPTURE_COLUMNS, where=where))

    def answers(self, url: str, until: int = LATEST, horizon: float | None = None) -> list[Capture]:
        """Return a URL's accepted captures as of a run, the latest first, back to its latest document.

        With a `horizon`, only those count that had been fetched by then.
        """
        order = f"ORDER BY {_LATEST_FIRST}"
        if horizon is not None:
            order = f"AND fetched <= {horizon!r} ORDER BY fetched DESC, id DESC"
        query = (
            f"SELECT {_CAPTURE_COLUMNS} FROM captures WHERE url = ?1 AND run <= ?2 AND NOT held "
            f"AND (pruned IS NULL OR pruned > ?2) {order}"
        )
        found = []
        with closing(self._db.run(query, url, until)) as rows:
            for row in rows:
                found.append(Capture(*row))
                if found[-1].sha256:
                    break
        return found

    def versions(self, url: str) -> list[Capture]:
        """Return all of a URL's accepted captures, the oldest first."""
        return self._captures(f"url = ? AND {_IS_READABLE} ORDER BY seen, id", url)

    def all_captures(self, url: str) -> list[Capture]:
        """Return a URL's captures, even those that are held, or that a removal has hidden."""
        return self._captures("url = ?", url)

    def documents_by_url(self) -> Iterator[Capture]:
        """Yield every accepted version of every document, with those of each URL together."""
        query = f"SELECT {_CAPTURE_COLUMNS} FROM captures WHERE sha256 != '' AND {_IS_READABLE} ORDER BY url"
        return (Capture(*row) for row in self._db.rows(query))

    def titles(self, but: Container[str]) -> Iterator[str]:
        """Yield each title that each page has had, but for some URLs."""
        rows = self._db.rows("SELECT DISTINCT url, title FROM captures WHERE title NOT NULL")
        return (title for url, title in rows if url not in but)

    def forwardings(self) -> Iterator[tuple[Url, str]]:
        """Yield each address that has ever redirected to another or stood for it, with that other."""
        query = (
            "SELECT url, location FROM captures WHERE location NOT NULL UNION SELECT url, target FROM aliases"
        )
        return self._db.rows(query)

    def extent(self) -> list[Any]:
        """Return a few numbers that differ whenever the accepted captures do."""
        query = f"SELECT count(*), total(run), max(fetched) FROM captures WHERE {_IS_READABLE}"
        return list(self._db.run(query).fetchone())

    def documents(self, before: int = LATEST) -> Iterator[Capture]:
        """Yield the version of each document that the folder is to show, if it was captured before a run."""
        return self.captures(f"run < {before:d} AND {_IS_CURRENT}")

    def documents_not_shown(self) -> Iterator[Capture]:
        """Yield those of `documents` that no file is made from."""
        shown = "SELECT 1 FROM files WHERE files.url = captures.url AND capture = captures.id"
        return self.captures(f"NOT EXISTS ({shown}) AND {_IS_CURRENT}")

    def held_documents(self) -> Iterator[Capture]:
        return self.captures("held AND sha256 != ''")

    def held(self, url: str) -> Capture | None:
        """Return a URL's latest answer that waits for its run to be accepted."""
        held = self._captures("url = ? AND held ORDER BY id DESC", url)
        return held[0] if held else None

    def drop_held(self, url: str | None = None) -> None:
        """Forget what is held for one URL, or for all."""
        if url:
            self._db.run("DELETE FROM captures WHERE url = ? AND held", url)
        else:
            self._db.run("DELETE FROM captures WHERE held")

    def add_capture(self, capture: Capture) -> None:
        capture.id = self._db.run(_ADD_CAPTURE, *_capture_values(capture)).lastrowid or 0

    def update_capture(self, capture: Capture) -> None:
        """Store what a later run has learnt of the same answer."""
        columns = ", ".join(f"{column} = ?" for column in _RESCANNED)
        self._db.run(f"UPDATE captures SET {columns} WHERE id = ?", *attrgetter(*_RESCANNED, "id")(capture))

    def set_snapshot(self, capture: Capture) -> None:
        self._db.run("UPDATE captures SET snapshot = ? WHERE id = ?", capture.snapshot, capture.id)

    def note_seen(self, capture: Capture, seen: float) -> None:
        """Store that the site still gave an answer at a later time."""
        capture.seen = max(capture.seen, seen)
        self._db.run("UPDATE captures SET seen = ? WHERE id = ?", capture.seen, capture.id)

    def prune(self, url: str, run: int, but_the_latest: bool) -> None:
        """Take a URL's answers out of the folder's view. Earlier runs keep them."""
        latest = f"SELECT id FROM captures WHERE url = ?1 ORDER BY {_LATEST_FIRST}"
        spared = f"AND id != ({latest})" if but_the_latest else ""
        self._db.run(f"UPDATE captures SET pruned = ?2 WHERE url = ?1 AND pruned IS NULL {spared}", url, run)

    def prune_retired(self, run: int) -> None:
        retired = "SELECT capture FROM files WHERE retired"
        self._db.run(f"UPDATE captures SET pruned = ? WHERE pruned IS NULL AND id IN ({retired})", run)

    def addresses(self) -> Iterator[Url]:
        """Yield each URL that has ever had an answer, or stands for one that has, in order."""
        query = "SELECT url FROM captures UNION SELECT url FROM aliases ORDER BY url"
        return (url for (url,) in self._db.rows(query))

    def has_address(self, url: str) -> bool:
        query = "SELECT 1 FROM captures WHERE url = ?1 UNION ALL SELECT 1 FROM aliases WHERE url = ?1"
        return bool(self._db.value(query, url))

    def known_among(self, addresses: Sequence[Url]) -> list[Url]:
        """Return those of some addresses that `has_address` holds for."""
        listed = "url IN (SELECT value FROM json_each(?1))"
        query = f"SELECT url FROM captures WHERE {listed} UNION SELECT url FROM aliases WHERE {listed}"
        return [url for (url,) in self._db.rows(query, json.dumps(addresses))]

    def urls_captured(self, after: int, until: int) -> Iterator[Url]:
        """Yield the URLs that got a new answer in the runs after one, up to another."""
        query = "SELECT DISTINCT url FROM captures WHERE run > ? AND run <= ? ORDER BY url"
        return (url for (url,) in self._db.rows(query, after, until))

    def body_hashes(self) -> Iterator[str]:
        """Yield the hash of each body and snapshot, once and in order."""
        query = (
            "SELECT sha256 FROM captures WHERE sha256 > '' "
            "UNION SELECT snapshot FROM captures WHERE snapshot > '' ORDER BY 1"
        )
        return (sha256 for (sha256,) in self._db.rows(query))

    def with_queries(self, address: str) -> list[Url]:
        """Return some of the known URLs that are this address with a query."""
        between = "WHERE url > ?1 || '?' AND url < ?1 || '@'"  # "@" follows "?"
        query = f"SELECT url FROM captures {between} UNION ALL SELECT url FROM urls {between} LIMIT ?2"
        return [url for (url,) in self._db.rows(query, address, _MOST_WITH_QUERIES)]

    def origins(self) -> list[str]:
        """Return each origin that something was captured from."""
        origins = []
        lowest = ""
        while url := self._db.value("SELECT min(url) FROM captures WHERE url >= ?", lowest):
            origins.append(urls.origin(url))
            lowest = origins[-1] + "0"  # "0" follows "/", so this skips the rest of the origin's URLs
        return origins

    def has_met_host(self, host: str) -> bool:
        """Return whether any address on a host has an answer, or a row in a ledger."""
        on_the_host = "WHERE url >= ?1 || '/' AND url < ?1 || '0'"  # "0" follows "/"
        query = f"SELECT 1 FROM captures {on_the_host} UNION ALL SELECT 1 FROM urls {on_the_host}"
        origins = (f"{scheme}://{name}" for scheme in ("http", "https") for name in (host, urls.twin(host)))
        return any(self._db.value(query, origin) for origin in origins)

    def has_router(self) -> bool:
        """Return whether any of the site's scripts may take over the clicks on links."""
        query = "SELECT 1 FROM captures WHERE media_type = ? AND instr(traits, 'router')"
        return bool(self._db.value(query, media.SCRIPT))

    def missed(self, url: str) -> float:
        """Return when a URL was last guessed in vain, or 0."""
        return float(self._db.value("SELECT tried FROM misses WHERE url = ?", url) or 0)

    def add_miss(self, url: str) -> None:
        self._db.run("REPLACE INTO misses VALUES (?, ?)", url, time.time())

    # What sampling goes by.

    def was_unasked(self, url: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM unasked WHERE url = ?", url))

    def remember_unasked(self) -> None:
        self._db.run("DELETE FROM unasked")
        self._db.run(
            "INSERT INTO unasked SELECT url FROM urls WHERE reason IN ('junk', 'trap', 'combinations')"
        )

    def has_added(self, packed_part: bytes) -> bool:
        """Return whether a document that the folder shows was the first to have a part."""
        return bool(
            self._db.value(f"SELECT 1 FROM captures WHERE instr(added, ?) AND {_IS_CURRENT}", packed_part)
        )

    # The ledgers of the passes before.

    def restore_earlier_passes(self) -> None:
        """Give each part that has begun a pass its earlier ledger back, and drop those of undone parts."""
        known = ", ".join(map(str, [IMPORTS, *(part.id for part in self.parts())]))
        self._db.run(
            f"DELETE FROM urls WHERE part IN (SELECT part FROM earlier_urls) OR part NOT IN ({known})"
        )
        self._db.run("INSERT INTO urls SELECT * FROM earlier_urls ORDER BY rowid")
        self.forget_earlier_passes()

    def forget_earlier_passes(self) -> None:
        self._db.run("DELETE FROM earlier_urls")

    # What a run could not compare.

    def unchecked(self, run: int) -> Iterator[Unchecked]:
        """Yield what a run could not compare with the site, by URL."""
        query = (
            f"SELECT url, reason, detail, since FROM ({_UNCHECKED_AS_OF}) WHERE reason NOT NULL ORDER BY url"
        )
        return (Unchecked(*row) for row in self._db.rows(query, run))

    def note_resumed(self, run: int, part: Part, asked_again: Iterable[Url]) -> None:
        """Note that a run takes an earlier one's word for all that is done of a part."""
        self._db.run(
            f"INSERT OR IGNORE INTO unchecked SELECT url, ?1, '{RESUMED}', '' FROM urls WHERE state = 'done' "
            "AND part = ?2 AND url IN (SELECT url FROM files) "
            f"AND url NOT IN (SELECT url FROM ({_UNCHECKED_AS_OF}) WHERE reason = '{RESUMED}')",
            run,
            part.id,
        )
        self._db.run_many(
            "UPDATE unchecked SET reason = NULL WHERE url = ? AND run = ?",
            ((url, run) for url in asked_again),
        )

    def set_unchecked(self, run: int, found: Iterable[Unchecked], resumed: bool) -> None:
        """Store what a run could not compare. A row is written only for a URL of which that is news.

        If the run is `resumed`, what `note_resumed` has stored stands, though it is not among the `found`.
        """
        before = {}
        for entry in self.unchecked(run):
            still_holds = resumed and entry.reason == RESUMED
            if not still_holds:
                before[entry.url] = entry.reason, entry.detail

        rows: list[tuple[str, int, str | None, str]] = []
        for entry in found:
            if before.pop(entry.url, None) != (entry.reason, entry.detail):
                rows.append((entry.url, run, entry.reason, entry.detail))
        # A row with no reason says that a URL was compared again.
        rows += ((url, run, None, "") for url in before)
        self._db.run_many("REPLACE INTO unchecked VALUES (?, ?, ?, ?)", rows)

    # Aliases.

    def alias(self, url: str, until: int = LATEST) -> Url | None:
        query = "SELECT target FROM aliases WHERE url = ? AND run <= ? ORDER BY run DESC"
        target: Url | None = self._db.value(query, url, until)
        return target

    def add_alias(self, url: Url, target: Url, evidence: str, run: int) -> None:
        if self.alias(url) != target and self.alias(target) != url:
            self._db.run("REPLACE INTO aliases VALUES (?, ?, ?, ?)", url, run, target, evidence)

    def alias_rules(self, until: int = LATEST) -> list[AliasRule]:
        query = "SELECT part, pattern, evidence FROM alias_rules WHERE run <= ? ORDER BY rowid"
        return [AliasRule(*row) for row in self._db.rows(query, until)]

    def add_alias_rules(self, rules: Iterable[AliasRule], run: int) -> None:
        rows = ((*rule, run) for rule in rules)
        self._db.run_many("INSERT OR IGNORE INTO alias_rules VALUES (?, ?, ?, ?)", rows)

    # The folder. A file is retired when its URL has become another sort of file, and stays until it is
    # pruned. Its own `size` and `sha256` are of what was written, and its capture's of what was served.

    def _file(self, where: str, value: str) -> SavedFile | None:
        query = f"SELECT {_FILE_COLUMNS} FROM files {_WITH_CAPTURE} WHERE {where}"
        row = self._db.run(query, value).fetchone()
        return _file(row) if row else None

    def file(self, url: str) -> SavedFile | None:
        return self._file("files.url = ? AND NOT retired", url)

    def file_at(self, path: str) -> SavedFile | None:
        """Return the file that has exactly this path, even if it is retired."""
        # The index is of the paths in lower case.
        return self._file("lower(path) = lower(?1) AND path = ?1", path)

    def path(self, url: str) -> str | None:
        found: str | None = self._db.value("SELECT path FROM files WHERE url = ? AND NOT retired", url)
        return found

    def files(self, where: str = "1") -> Iterator[SavedFile]:
        """Yield the files that meet an SQL condition on them and their captures, retired ones too."""
        return map(_file, self._db.pages("files", _FILE_COLUMNS, _WITH_CAPTURE, where))

    def file_sizes(self) -> Iterator[tuple[Url, int]]:
        """Yield the URL and the size of each file that is in use. This is quicker than `files`."""
        return self._db.rows("SELECT url, size FROM files WHERE NOT retired")

    def totals(self) -> tuple[int, int]:
        """Return the number of the files that are in use, and their bytes."""
        files, size = self._db.run("SELECT count(*), total(size) FROM files WHERE NOT retired").fetchone()
        return files, int(size)

    def pruned_files(self) -> Iterator[SavedFile]:
        return self.files("pruned IS NOT NULL")

    def files_since(self, run: int) -> Iterator[SavedFile]:
        return self.files(f"run >= {run:d}")

    def paths_beyond_ascii(self) -> Iterator[str]:
        return (path for (path,) in self._db.rows("SELECT path FROM files WHERE path GLOB '*[^ -~]*'"))

    def has_path(self, lower: str) -> bool:
        """Return whether a file has this path, given in lower case, in any spelling."""
        return bool(self._db.value("SELECT 1 FROM files WHERE lower(path) = ?", lower))

    def folder_spelling(self, lower: str) -> str | None:
        """Return a folder as the paths in it spell it, if there are any."""
        inside = "SELECT path FROM files WHERE lower(path) > ?1 || '/' AND lower(path) < ?1 || '0' LIMIT 1"
        found: str | None = self._db.value(inside, lower)
        return found and found[: len(lower)]

    def put_file(self, file: SavedFile) -> None:
        self._db.run(_PUT_FILE, *_file_values(file), file.capture.url, file.capture.id)

    def mark_stale(self, url: str) -> None:
        """Have a URL's file made again."""
        self._db.run("UPDATE files SET linked = ? WHERE url = ? AND NOT retired", STALE, url)

    def drop_file(self, file: SavedFile) -> None:
        self._db.run("DELETE FROM files WHERE lower(path) = lower(?)", file.path)


def _file(row: Any) -> SavedFile:
    split = len(_CAPTURE) + 1  # the capture's columns and its id
    return SavedFile(Capture(*row[:split]), *row[split:])
