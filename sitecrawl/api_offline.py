"""The functions of the Python API that read a saved copy. They do without Scrapy."""

import re
from pathlib import Path

from sitecrawl.arguments import Arguments
from sitecrawl.views.changes import Change, compare_in
from sitecrawl.views.export import Export, make_export
from sitecrawl.views.history import Run, RunName, runs_in

Patterns = str | re.Pattern[str] | list[str] | None
_OUT = Arguments().out


def history(folder: str | Path = _OUT) -> list[Run]:
    """Return the runs of a saved site, or of each site in a folder, the oldest first."""
    return runs_in(Path(folder))


def changes(
    folder: str | Path = _OUT, *, from_run: RunName | None = None, to_run: RunName | None = None
) -> list[Change]:
    """Return the pages that are new, changed or gone between two runs, by default the last two."""
    return [change for compared in compare_in(Path(folder), from_run, to_run) for change in compared.changes]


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
    return make_export(Path(folder), Path(target), at, base_url, include, exclude)
