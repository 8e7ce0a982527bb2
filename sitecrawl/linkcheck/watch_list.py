"""Links to the site's own URLs, held until it is known whether those redirect off the site.

There is one for each queued URL at least, so past a few thousand they lie in a temporary file.
"""

import pickle
from collections import defaultdict

from sitecrawl.linkcheck.occurrences import LinkOccurrence
from sitecrawl.model.urls import Url
from sitecrawl.storage.database import Database

IN_MEMORY = 4000  # links


class WatchList:
    """The waiting links, by the URL that they wait for. The `LinkCollector` owns it."""

    def __init__(self) -> None:
        self._recent: defaultdict[Url, list[LinkOccurrence]] = defaultdict(list)
        self._count = 0  # of the recent ones
        self._db: Database | None = None

    def __contains__(self, url: Url) -> bool:
        return url in self._recent or bool(
            self._db and self._db.value("SELECT 1 FROM links WHERE url = ?", url)
        )

    def add(self, url: Url, link: LinkOccurrence) -> None:
        self._recent[url].append(link)
        self._count += 1
        if self._count >= IN_MEMORY:
            self._write_out()

    def _write_out(self) -> None:
        if not self._db:
            self._db = Database(None, write=True)
            self._db.run("CREATE TABLE links (url TEXT, pickled BLOB)")
            self._db.run("CREATE INDEX links_by_url ON links (url)")
        rows = ((url, pickle.dumps(links)) for url, links in self._recent.items())
        self._db.run_many("INSERT INTO links VALUES (?, ?)", rows)
        self._db.commit()
        self._recent.clear()
        self._count = 0

    def pop(self, url: Url) -> list[LinkOccurrence]:
        """Return and forget the links that wait for a URL, in the order in which they were added."""
        links = self._recent.pop(url, [])
        self._count -= len(links)
        if not self._db:
            return links
        rows = [*self._db.rows("SELECT pickled FROM links WHERE url = ? ORDER BY rowid", url)]
        self._db.run("DELETE FROM links WHERE url = ?", url)
        return [*(link for (pickled,) in rows for link in pickle.loads(pickled)), *links]

    def clear(self) -> None:
        if self._db:
            self._db.close()
        self._recent.clear()
        self._count, self._db = 0, None
