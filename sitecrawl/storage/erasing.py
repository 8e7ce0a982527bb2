"""Taking addresses and runs out of a manifest for good.

Addresses go in two steps. `hide` takes them out of every view in one commit, by marking their captures as
pruned before the first run. Once their files have left the folder, `erase_hidden` deletes those rows.
"""

import json
import re
from collections.abc import Callable, Collection

from sitecrawl.model import urls
from sitecrawl.storage.database import Database
from sitecrawl.storage.manifest import IS_LATER, LATEST, Manifest

HIDDEN = "pruned = 0"
_ADDRESS = re.compile(r"""https?://[^\s"]+""")
# What may follow an address in a sentence.
_PUNCTUATION = ".,;:)"


class Eraser:
    """Deletes rows of one manifest. Nothing is committed here."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._manifest = Manifest(db)

    def hide(self, is_gone: Callable[[str], bool]) -> None:
        """Hide the captures of some addresses, and delete or blank every other row that names one."""

        def names_one(text: str | None) -> bool:
            found = _ADDRESS.findall(text or "")
            return any(is_gone(url) or is_gone(url.rstrip(_PUNCTUATION)) for url in found)

        db = self._db
        db.define("is_gone", lambda url: bool(url) and is_gone(url.partition("#")[0]))
        db.define("names_one", names_one)

        db.run("UPDATE captures SET pruned = 0, held = 0 WHERE is_gone(url) OR is_gone(location)")
        db.run("DELETE FROM aliases WHERE is_gone(url) OR is_gone(target)")
        db.run("DELETE FROM alias_rules WHERE names_one(pattern) OR names_one(evidence)")
        for table in ("misses", "unasked", "unchecked"):
            db.run(f"DELETE FROM {table} WHERE is_gone(url)")
        db.run("UPDATE unchecked SET detail = '' WHERE names_one(detail)")

        for table in ("urls", "earlier_urls"):
            db.run(f"DELETE FROM {table} WHERE is_gone(url)")
            db.run(
                f"UPDATE {table} SET referrer = NULL, written = NULL, words = NULL WHERE is_gone(referrer)"
            )
            db.run(
                f"UPDATE {table} SET written = NULL, detail = '' "
                "WHERE names_one(written) OR names_one(detail)"
            )
            db.run(
                f"UPDATE {table} SET state = 'refused', reason = 'removed', redirect = NULL, original = NULL "
                "WHERE is_gone(redirect) OR (state = 'same' AND is_gone(original))"
            )
            db.run(f"UPDATE {table} SET original = NULL WHERE is_gone(original)")

        self._hide_in_runs(is_gone)
        self._hide_in_parts(is_gone, names_one)
        # What is known of counters has words of the pages. The next refresh learns it again.
        db.run("DELETE FROM facts WHERE name = 'counters' OR (name != 'parts' AND names_one(value))")

    def _hide_in_runs(self, is_gone: Callable[[str], bool]) -> None:
        for run in self._manifest.runs():
            if is_gone(run.start):
                self._db.run("UPDATE runs SET start = ? WHERE id = ?", urls.origin(run.start) + "/", run.id)

    def _hide_in_parts(self, is_gone: Callable[[str], bool], names_one: Callable[[str], bool]) -> None:
        """Drop each part whose start goes, as of every run."""
        for part in self._manifest.parts():
            if is_gone(part.start):
                self._manifest.table(part.id).clear()
                self._db.run("DELETE FROM earlier_urls WHERE part = ?", part.id)

        for run, value in list(self._db.rows("SELECT run, value FROM facts WHERE name = 'parts'")):
            kept = [part for part in json.loads(value) if not is_gone(part["start"])]
            for part in kept:
                if names_one(str(part["member"])):
                    part["member"] = True
                if names_one(json.dumps(part["result"])):
                    part["result"] = None
            self._db.run("UPDATE facts SET value = ? WHERE name = 'parts' AND run = ?", json.dumps(kept), run)

    def erase_hidden(self) -> None:
        self._db.run(f"DELETE FROM captures WHERE {HIDDEN}")

    def discard_runs(self, numbers: Collection[int]) -> None:
        """Forget some runs, never the last, and the captures that only they show.

        A capture that another run shows too then belongs to the next run that is left.
        """
        self._db.run(f"DELETE FROM runs WHERE id IN ({', '.join(map(str, numbers))})")

        # Each run that is left, and the present. An import shows nothing later than its own captures.
        views = f"SELECT id, iif(source IS NULL, {LATEST}, ended) AS horizon FROM runs"
        views += f" UNION ALL SELECT {LATEST}, {LATEST}"
        # A document replaces any answer before it. A redirect replaces only those that have no body.
        is_replaced = f"""EXISTS (
            SELECT 1 FROM captures later
            WHERE {IS_LATER} AND later.run <= view.id AND later.fetched <= view.horizon AND NOT later.held
            AND (later.sha256 != '' OR (captures.sha256 = '' AND later.location NOT NULL))
        )"""
        is_shown = f"""EXISTS (
            SELECT 1 FROM ({views}) view
            WHERE captures.run <= view.id AND captures.fetched <= view.horizon
            AND (pruned IS NULL OR pruned > view.id) AND NOT {is_replaced}
        )"""
        is_an_import = "EXISTS (SELECT 1 FROM runs WHERE runs.id = captures.run AND source NOT NULL)"
        has_file = "id IN (SELECT capture FROM files)"
        self._db.run(f"DELETE FROM captures WHERE NOT (held OR {is_an_import} OR {has_file} OR {is_shown})")

        next_run = "SELECT min(id) FROM runs WHERE id > captures.run"
        self._db.run(f"UPDATE captures SET run = ({next_run}) WHERE run NOT IN (SELECT id FROM runs)")
