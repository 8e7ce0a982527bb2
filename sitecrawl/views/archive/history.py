"""The runs of a saved site, and which of them a user means by a number or a date.

A run keeps its number for good, so the numbers have gaps where `keep` has discarded runs. A date means the
last run that had begun by the end of that day, in local time unless it names a zone.
"""

import json
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from pathlib import Path
from typing import TypeVar

from sitecrawl.hints import format_hints
from sitecrawl.model.captures import RunRow
from sitecrawl.model.errors import DamagedSiteWarning, PassedOverWarning, SitecrawlError, UsageError
from sitecrawl.model.outcome import GOOD, Standing
from sitecrawl.storage import layout
from sitecrawl.storage.database import DamagedManifest
from sitecrawl.storage.site import SavedSite

T = TypeVar("T")
RunName = int | str | date


class NoSuchRun(UsageError):
    """A site has no run of that number, or none so early."""


@dataclass(frozen=True)
class Run:
    """One save of a site that can still be read."""

    site: str  # the name of its folder
    number: int
    start: str
    started: datetime
    ended: datetime | None  # None while it runs, and for good if it was killed
    state: str
    counts: dict[str, int]
    verdict: str | None = None  # as the run gave it; earlier releases stored none
    whole: bool | None = None

    def __str__(self) -> str:
        return f"run {self.number} ({self.started:%Y-%m-%d %H:%M})"


def saved_sites(folder: Path) -> list[layout.Layout]:
    """Return the sites in a folder that have anything in them, or that are damaged."""

    def is_empty(one: layout.Layout) -> bool:
        with suppress(DamagedManifest), SavedSite(one, live=True) as site:
            return not site.start
        return False

    if not (found := [one for one in layout.sites(folder) if not is_empty(one)]):
        raise UsageError(f"nothing has been saved in {folder} yet")
    return found


def runs(site: SavedSite) -> list[Run]:
    """Return a site's runs, the oldest first."""
    return [_run(site, row) for row in site.manifest.runs()]


def runs_in(folder: Path) -> list[Run]:
    """Return the runs of every site in a folder, site by site."""
    return [run for found in of_each(folder, runs) for run in found]


def parse_run(name: RunName) -> int | datetime:
    """Return the number or the moment that a user's name for a run stands for."""
    if isinstance(name, int):
        return name
    text = str(name).strip()
    with suppress(ValueError, OverflowError, OSError):
        if text.isdecimal():
            return int(text)
        if ":" not in text:
            return datetime.combine(date.fromisoformat(text), time.max).astimezone()
        moment = datetime.fromisoformat(text)
        # Runs are listed to the minute, so a listed time has to cover its whole minute to find its run.
        has_seconds = text[text.index(":") + 3 :].startswith(":")
        moment = moment.replace(second=moment.second if has_seconds else 59)
        return moment.replace(microsecond=moment.microsecond or 999_999).astimezone()
    raise UsageError(
        f"invalid run {text!r}: give its number, or a date such as 2026-03-31 or 2026-03-31T18:00"
    )


def find_run(site: SavedSite, name: RunName) -> Run:
    """Return the run that a number or a date names. Raise `NoSuchRun` if the site has none."""
    wanted, known = parse_run(name), runs(site)
    for run in reversed(known):
        if run.number == wanted if isinstance(wanted, int) else run.started <= wanted:
            return run
    missing = f"run {wanted}" if isinstance(wanted, int) else f"run as early as {name}"
    has = " to ".join(dict.fromkeys(map(str, known[:1] + known[-1:]))) or "none"
    raise NoSuchRun(f"{site.layout.name} has no {missing}: it has {has}")


def of_each(folder: Path, read: Callable[[SavedSite], T], live: bool = False) -> list[T]:
    """Read each site in a folder. Warn of each that is damaged or lacks the run asked for, unless all do."""
    found, refusals = [], list[SitecrawlError]()
    for one in saved_sites(folder):
        try:
            with SavedSite(one, live) as site:
                found.append(read(site))
        except (NoSuchRun, DamagedManifest) as refusal:
            refusals.append(refusal)
    if not found:
        raise type(refusals[0])("; ".join(map(str, refusals)))
    for error in refusals:
        sort = DamagedSiteWarning if isinstance(error, DamagedManifest) else PassedOverWarning
        warnings.warn(f"Passed over, as {error}.", sort, stacklevel=2)
    return found


def sites_at(folder: Path, at: RunName | None) -> list[tuple[layout.Layout, int | None]]:
    """Return the sites in a folder that have a run, each with its number if one is named."""
    return of_each(
        folder, lambda site: (site.layout, None if at is None else find_run(site, at).number), True
    )


def _run(site: SavedSite, row: RunRow) -> Run:
    ended = None if row.ended is None else local(row.ended)
    run = Run(
        site.layout.name, row.id, row.start, local(row.started), ended, row.state, json.loads(row.counts)
    )
    number, *said = site.manifest.fact("verdict", row.id) or [None]
    if number != row.id:
        return run if row.state == "done" else replace(run, whole=False)
    verdict = Standing(*said)
    return replace(run, verdict=format_hints(str(verdict)), whole=verdict.tone == GOOD)


def local(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds).astimezone()
