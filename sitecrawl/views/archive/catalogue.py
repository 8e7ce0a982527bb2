"""The sites of a folder in brief, for a list of them. A site is read again only when it has changed."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from sitecrawl.model.errors import SitecrawlError
from sitecrawl.model.parts import Part
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import SiteView
from sitecrawl.views import listing
from sitecrawl.views.archive import history, status
from sitecrawl.views.archive.history import Run

# Entries that stay in memory. It holds a large library, with room for the entries that saves outdate.
_REMEMBERED = 5000

# The size and time of each of a site's files that say how it stands.
Stamp = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Entry:
    """One site. If it cannot be read, it has only a name and a problem."""

    name: str  # of its folder
    title: str
    problem: str = ""
    start: str = ""
    run: Run | None = None  # the latest, or the one that was asked for
    last_saved: Run | None = None  # the latest that was no import
    verdict: str | None = None
    is_whole: bool = False
    files: int = 0
    size: int = 0  # bytes
    parts: list[Part] = field(default_factory=list)


def stamp(layout: Layout) -> Stamp:
    """Return what differs whenever a site's manifest or its skips have been written to."""
    found = []
    for path in (layout.manifest, f"{layout.manifest}-wal", layout.skips):
        with suppress(OSError):
            file = os.stat(path)
            if file.st_size:  # a reader makes an empty log itself
                found.append((file.st_size, file.st_mtime_ns))
    return tuple(found)


def entries(layouts: Iterable[Layout]) -> list[Entry]:
    return [found for found in map(entry, layouts) if found]


def is_readable(layout: Layout) -> bool:
    found = entry(layout)
    return found is not None and not found.problem


def entry(layout: Layout, run: int | None = None) -> Entry | None:
    """Return None for a site that is not there, or that no save has got a page of."""
    return _read(layout.out, layout.name, run, stamp(layout)) if layout.manifest.exists() else None


@lru_cache(_REMEMBERED)
def _read(out: Path, name: str, run: int | None, _: Stamp) -> Entry | None:
    try:
        with SavedSite(Layout(out, name), check=False) as site:
            return _entry_of(site, run) if site.start else None
    except (SitecrawlError, OSError) as error:
        return Entry(name, name, problem=str(error))


def _entry_of(site: SavedSite, number: int | None) -> Entry:
    view = SiteView(site, number)
    runs = history.runs(site)
    run = next(run for run in runs if run.number == view.last_run.id)
    saves = [run for run in runs if not run.source]
    verdict, is_whole = (run.verdict, run.whole is not False) if number else status.verdict_of(site)

    front = None if listing.is_needed(view) else view.front_page()
    files, size = site.manifest.totals()
    return Entry(
        name=site.layout.name,
        title=(front and front.capture.title) or site.layout.name,
        start=view.start,
        run=run,
        last_saved=saves[-1] if saves else None,
        verdict=verdict,
        is_whole=is_whole,
        files=files,
        size=size,
        parts=view.parts,
    )
