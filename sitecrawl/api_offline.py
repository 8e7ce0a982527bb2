"""The functions of the Python API that work on saved copies. They do without Scrapy."""

import re
import warnings
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from sitecrawl.arguments import Arguments
from sitecrawl.hints import spelling_hints
from sitecrawl.importing.importer import Import, import_all
from sitecrawl.model.errors import UnreadFileWarning
from sitecrawl.saving import removing, skipping
from sitecrawl.saving.refreshing import Refresh, refresh_all
from sitecrawl.saving.removal_plan import Removal
from sitecrawl.saving.skipping import Skipped
from sitecrawl.views.archive import search as searching
from sitecrawl.views.archive import status as statuses
from sitecrawl.views.archive import versions as versions_of
from sitecrawl.views.archive.changes import Change, compare_in
from sitecrawl.views.archive.history import Run, RunName, runs_in
from sitecrawl.views.archive.ledger import Fate, fate_in
from sitecrawl.views.archive.search import Hit
from sitecrawl.views.archive.status import Status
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
    with searching.in_folder(_path(folder), words, at) as opened:
        if unread := opened.unread():
            named = "; ".join(f"{file.url} ({file.why})" for file in unread)
            warnings.warn(f"Not searched, but for their names: {named}", UnreadFileWarning, stacklevel=3)
        return list(opened.hits(words))


@spelling_hints()
def status(folder: str | Path = _OUT) -> list[Status]:
    """Return how each saved site stands: its starts, its verdict and its sections. It works during a save."""
    return statuses.in_folder(_path(folder))


@spelling_hints()
def skip(pattern: str, folder: str | Path = _OUT, *, undo: bool = False) -> Skipped:
    """Have a site's saves, the running one too, request no more of some addresses. * stands for anything."""
    return skipping.skip(_path(folder), pattern, undo)


@spelling_hints()
def remove(pattern: str, folder: str | Path = _OUT, *, yes: bool = False) -> Removal:
    """Return what a pattern would take out of every run. With `yes`, take it out for good, and skip it."""
    return removing.addresses(_path(folder), pattern, yes)


@spelling_hints()
def remove_runs(runs: int | str | Iterable[int], folder: str | Path = _OUT, *, yes: bool = False) -> Removal:
    """Return which runs a number, some numbers or a text such as "1-3" names. With `yes`, take them out."""
    typed = str(runs) if isinstance(runs, int | str) else ",".join(map(str, runs))
    return removing.runs(_path(folder), typed, yes)


@spelling_hints()
def import_(
    *sources: str | Path, out: str | Path = _OUT, url: str | None = None, date: date | str | None = None
) -> Import:
    """Bring in WARC, ARC and WACZ files, and folders made by Wget or HTTrack."""
    return import_all([_path(source) for source in sources], _path(out), url, str(date) if date else None)


@spelling_hints()
def refresh(folder: str | Path = _OUT, *, prune: bool = False, force: bool = False) -> list[Refresh]:
    """Save each site in a folder again, as it was last saved. One that fails has that in its result."""
    return sorted(refresh_all(_path(folder), prune, force), key=lambda result: result.site)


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
    format: str | None = None,
    title: str | None = None,
    description: str | None = None,
    creator: str | None = None,
    rights: str | None = None,
    date_line: bool = True,
) -> Export:
    """Export a saved site as NAME.wacz, NAME.zim or NAME.md, or as a folder in one of three formats."""
    described = {"title": title, "description": description, "creator": creator, "rights": rights}
    return make_export(
        _path(folder),
        _path(target),
        at,
        base_url,
        include,
        exclude,
        format_name=format,
        described=described,
        shows_date=date_line,
    )
