"""The functions of the Python API that work on saved copies. They do without Scrapy."""

import re
from pathlib import Path

from sitecrawl.arguments import Arguments
from sitecrawl.hints import spelling_hints
from sitecrawl.saving.refreshing import Refresh, refresh_all
from sitecrawl.views.archive import search as searching
from sitecrawl.views.archive import versions as versions_of
from sitecrawl.views.archive.changes import Change, compare_in
from sitecrawl.views.archive.history import Run, RunName, runs_in
from sitecrawl.views.archive.ledger import Fate, fate_in
from sitecrawl.views.archive.search import Hit
from sitecrawl.views.archive.versions import Version
from sitecrawl.views.exports.export import Export, make_export

Patterns = str | re.Pattern[str] | list[str] | None
_OUT = Arguments().out


def _path(given: str | Path) -> Path:
    return Path(given).expanduser()


@spelling_hints()
def history(folder: str | Path = _OUT) -> list[Run]:
    """Return the runs of a saved site, or of each site in a folder, the oldest first."""
    return runs_in(_path(folder))


@spelling_hints()
def versions(url: str, folder: str | Path = _OUT) -> list[Version]:
    """Return the versions of one address, the oldest first."""
    return versions_of.in_folder(_path(folder), url)


@spelling_hints()
def fates(url: str, folder: str | Path = _OUT) -> list[Fate]:
    """Return what became of one address, in each saved site that has met it."""
    return fate_in(_path(folder), url)


@spelling_hints()
def show(url: str, folder: str | Path = _OUT, *, at: RunName | None = None) -> bytes:
    """Return one version of an address as it was served, by default its last."""
    _, body = versions_of.body(_path(folder), url, at)
    return body.read()


@spelling_hints()
def search(words: str, folder: str | Path = _OUT, *, at: RunName | None = None) -> list[Hit]:
    """Return the pages that have all the words, the best first. With `at="all"`, every version counts."""
    return list(searching.in_folder(_path(folder), words, at))


@spelling_hints()
def refresh(folder: str | Path = _OUT, *, prune: bool = False) -> list[Refresh]:
    """Save each site in a folder again, as it was last saved. One that fails has that in its result."""
    return sorted(refresh_all(_path(folder), prune), key=lambda result: result.site)


@spelling_hints()
def changes(
    folder: str | Path = _OUT,
    *,
    from_run: RunName | None = None,
    to_run: RunName | None = None,
    include: Patterns = None,
    exclude: Patterns = None,
) -> list[Change]:
    """Return the pages that are new, changed or gone between two runs, by default the last two."""
    comparisons = compare_in(_path(folder), from_run, to_run, include, exclude)
    return [change for compared in comparisons for change in compared.changes]


@spelling_hints()
def export(
    folder: str | Path,
    target: str | Path,
    *,
    at: RunName | None = None,
    base_url: str | None = None,
    include: Patterns = None,
    exclude: Patterns = None,
) -> Export:
    """Export a saved site as a folder to host, or as NAME.wacz or NAME.zim."""
    return make_export(_path(folder), _path(target), at, base_url, include, exclude)
