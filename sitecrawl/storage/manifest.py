"""The manifest: one SQLite file for each site, and the truth about its copy. docs/format.md describes it.

Whatever a run adds carries its number. So a run is refused by deleting those rows, and an earlier state is
read by leaving out the later ones.

A document here is any capture with a body, even an image. `media.DOCUMENTS` are the types that are parsed.
"""

import json
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from operator import attrgetter
from typing import Any

from sitecrawl.model import media, urls
from sitecrawl.model.aliases import AliasRule
from sitecrawl.model.captures import STALE, Capture, RunRow, SavedFile
from sitecrawl.model.unchecked import RESUMED, Unchecked
from sitecrawl.model.urls import Url
from sitecrawl.storage.database import insert, upsert
from sitecrawl.storage.url_table import UrlTable

LATEST = 2**62  # later than any run
# URLs that `with_queries` returns. It bounds the cost for a script that is called with thousands.
_MOST_WITH_QUERIES = 50

# The fields of a capture that a later run may change, though the answer is the same.
_RESCANNED = ("kind", "depth", "etag", "last_modified", "warc", "links", "added", "traits")
# The stored fields of `Capture` and `SavedFile`, in the order of their constructors.
_CAPTURE = (
    *("url", "run", "fetched", "status", "headers", "location", "media_type", "content_type", "charset"),
    *("size", "sha256", "snapshot", "errors", "title", "meta", "held", *_RESCANNED),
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
# The capture is its URL's latest accepted document, and the folder still has it.
_IS_CURRENT = (
    "sha256 != '' AND NOT held AND pruned IS NULL AND NOT EXISTS (SELECT 1 FROM captures later "
    "WHERE later.url = captures.url AND later.id > captures.id AND later.sha256 != '' AND NOT later.held)"
)
# Each URL's latest row as of a run. With max(), SQLite takes the other columns from that very row.
_UNCHECKED_AS_OF = "SELECT url, reason, detail, max(run) AS since FROM unchecked WHERE run <= ?1 GROUP BY url"


class Manifest(UrlTable):
    """Reads and writes the rows of one site. Changes are held until `commit`."""

    def commit(self) -> None:
        self._db.commit()

    # Runs.

    def runs(self) -> list[RunRow]:
        rows = self._db.rows("SELECT id, start, started, ended, state, counts FROM runs ORDER BY id")
        return [RunRow(*row) for row in rows]

    def begin_run(self, start: Url) -> int:
        added = self._db.run(
            "INSERT INTO runs (start, started, state) VALUES (?, ?, 'running')", start, time.time()
        )
        assert added.lastrowid
        return added.lastrowid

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

    def discard_runs_before(self, run: int) -> None:
        """Forget the earlier runs, and the captures that only they need."""
        self._db.run("DELETE FROM runs WHERE id < ?", run)
        # A document replaces any answer before it. A redirect replaces only those that have no body.
        is_replaced = """EXISTS (
            SELECT 1 FROM captures later
            WHERE later.url = captures.url AND later.id > captures.id AND later.run <= ?1
            AND (later.sha256 != '' OR (captures.sha256 = '' AND later.location NOT NULL))
        )"""
        has_no_file = "id NOT IN (SELECT capture FROM files)"
        self._db.run(f"DELETE FROM captures WHERE {has_no_file} AND (pruned <= ?1 OR {is_replaced})", run)

    # Facts: what runs have learnt of the site as a whole, as JSON under a name.

    def fact(self, name: str, until: int = LATEST) -> Any:
        """Return the value that a fact had as of a run, or None."""
        query = "SELECT value FROM facts WHERE name = ? AND run <= ? ORDER BY run DESC"
        return json.loads(self._db.value(query, name, until) or "null")

    def set_facts(self, run: int, **facts: object) -> None:
        for name, value in facts.items():
            if json.dumps(value) != json.dumps(self.fact(name)):
                self._db.run("REPLACE INTO facts VALUES (?, ?, ?)", name, run, json.dumps(value))

    # Captures.

    def _captures(self, where: str, *values: object) -> list[Capture]:
        rows = self._db.run(f"SELECT {_CAPTURE_COLUMNS} FROM captures WHERE {where}", *values).fetchall()
        return [Capture(*row) for row in rows]

    def captures(self, where: str = "1") -> Iterator[Capture]:
        return (Capture(*row) for row in self._db.pages("captures", _CAPTURE_COLUMNS, where=where))

    def answers(self, url: str, until: int = LATEST) -> list[Capture]:
        """Return a URL's accepted captures as of a run, the latest first, back to its latest document."""
        query = (
            f"SELECT {_CAPTURE_COLUMNS} FROM captures WHERE url = ?1 AND run <= ?2 AND NOT held "
            "AND (pruned IS NULL OR pruned > ?2) ORDER BY id DESC"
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
        return self._captures("url = ? AND NOT held ORDER BY id", url)

    def extent(self) -> list[Any]:
        """Return a few numbers that differ whenever the accepted captures do."""
        query = "SELECT count(*), total(run), max(fetched) FROM captures WHERE NOT held"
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

    def prune(self, url: str, run: int, but_the_latest: bool) -> None:
        """Take a URL's answers out of the folder's view. Earlier runs keep them."""
        spared = "AND id < (SELECT max(id) FROM captures WHERE url = ?1)" if but_the_latest else ""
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

    def added_in_this_pass(self) -> Iterator[bytes]:
        """Yield what each page that is done was the first to have."""
        query = (
            "SELECT added FROM captures CROSS JOIN urls USING (url) WHERE length(added) AND state = 'done'"
        )
        return (added for (added,) in self._db.rows(query))

    def has_added(self, packed_part: bytes) -> bool:
        """Return whether a document that the folder shows was the first to have a part."""
        return bool(
            self._db.value(f"SELECT 1 FROM captures WHERE instr(added, ?) AND {_IS_CURRENT}", packed_part)
        )

    # The ledger of the pass before.

    def begin_pass(self) -> None:
        """Empty the ledger. What it held is kept until the new pass is accepted."""
        self.forget_earlier_pass()
        self._db.run("INSERT INTO earlier_urls SELECT * FROM urls ORDER BY rowid")
        self._db.run("DELETE FROM urls")

    def restore_earlier_pass(self) -> None:
        if self._db.value("SELECT 1 FROM earlier_urls"):
            self._db.run("DELETE FROM urls")
            self._db.run("INSERT INTO urls SELECT * FROM earlier_urls ORDER BY rowid")
            self.forget_earlier_pass()

    def forget_earlier_pass(self) -> None:
        self._db.run("DELETE FROM earlier_urls")

    # What a run could not compare.

    def files_not_done(self) -> Iterator[Url]:
        """Yield the URLs that the folder has a file for, and that the latest pass got no document for."""
        query = "SELECT url FROM files LEFT JOIN urls USING (url) WHERE NOT retired AND state IS NOT 'done'"
        return (url for (url,) in self._db.run(query).fetchall())

    def unchecked(self, run: int) -> Iterator[Unchecked]:
        """Yield what a run could not compare with the site, by URL."""
        query = (
            f"SELECT url, reason, detail, since FROM ({_UNCHECKED_AS_OF}) WHERE reason NOT NULL ORDER BY url"
        )
        return (Unchecked(*row) for row in self._db.rows(query, run))

    def note_resumed(self, run: int, asked_again: Iterable[Url]) -> None:
        """Note that a run takes an earlier one's word for all that is done."""
        self._db.run(
            f"INSERT INTO unchecked SELECT url, ?1, '{RESUMED}', '' FROM urls WHERE state = 'done' "
            "AND url IN (SELECT url FROM files) "
            f"AND url NOT IN (SELECT url FROM ({_UNCHECKED_AS_OF}) WHERE reason = '{RESUMED}')",
            run,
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
