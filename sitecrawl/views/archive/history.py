"""The runs of a saved site, and which of them a user means by a number or a date.

A run keeps its number for good, so the numbers have gaps where runs were discarded. An import has the
next number, but stands among the others by the date of its captures. A date means the last run that had
begun by the end of that day, in local time unless it names a zone.
"""

import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from sitecrawl.hints import format_hints
from sitecrawl.model.captures import RunRow, by_date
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
    source: str | None = None  # what was imported; its times are then those of its first and last capture

    def __str__(self) -> str:
        return f"run {self.number} ({self.started:%Y-%m-%d %H:%M})"


def saved_sites(folder: Path) -> list[layout.Layout]:
    """Return the sites in a folder that have anything in them, or that are damaged."""
    sites = [site_layout for site_layout in layout.sites(folder) if not _is_empty(site_layout)]
    if not sites:
        raise UsageError(f"nothing has been saved in {folder} yet")
    return sites


def _is_empty(site_layout: layout.Layout) -> bool:
    try:
        with SavedSite(site_layout, live=True) as site:
            return not site.start
    except DamagedManifest:
        return False


def runs(site: SavedSite) -> list[Run]:
    """Return a site's runs, the oldest first."""
    return [_run(site, row) for row in by_date(site.manifest.runs())]


def run_before(site: SavedSite, number: int) -> Run | None:
    """Return the run to compare one with: the last before it that ended, or else the last before it.

    A killed run has reported nothing, so the pages that it added are still news.
    """
    earlier = list(takewhile(lambda run: run.number != number, runs(site)))
    candidates = [run for run in earlier if run.ended] or earlier
    return candidates[-1] if candidates else None


def runs_in(folder: Path) -> list[Run]:
    """Return the runs of every site in a folder, site by site."""
    return [run for site_runs in of_each(folder, runs) for run in site_runs]


def parse_run(name: RunName) -> int | datetime:
    """Return the number or the moment that a user's name for a run stands for."""
    if isinstance(name, int):
        return name

    text = str(name).strip()
    try:
        return int(text) if text.isdecimal() else _last_moment_of(text)
    except (ValueError, OverflowError, OSError):
        advice = "give its number, or a date such as 2026-03-31 or 2026-03-31T18:00"
        raise UsageError(f"invalid run {text!r}: {advice}") from None


def _last_moment_of(text: str) -> datetime:
    """Return the end of the day, minute or second that a text names.

    Runs are listed to the minute, so a listed time has to cover its whole minute to find its run.
    """
    if ":" not in text:
        return datetime.combine(date.fromisoformat(text), time.max).astimezone()

    moment = datetime.fromisoformat(text)
    after_minutes = text[text.index(":") + len(":00") :]
    if not after_minutes.startswith(":"):
        moment = moment.replace(second=time.max.second)
    if not moment.microsecond:
        moment = moment.replace(microsecond=time.max.microsecond)
    return moment.astimezone()


def find_run(site: SavedSite, name: RunName) -> Run:
    """Return the run that a number or a date names. Raise `NoSuchRun` if the site has none."""
    wanted = parse_run(name)
    known = runs(site)
    if isinstance(wanted, int):
        matching = [run for run in known if run.number == wanted]
        missing = f"run {wanted}"
    else:
        matching = [run for run in known if run.started <= wanted]
        missing = f"run as early as {name}"

    if not matching:
        raise NoSuchRun(f"{site.layout.name} has no {missing}: it has {_describe_range(known)}")
    return matching[-1]


def _describe_range(known: list[Run]) -> str:
    if not known:
        return "none"
    return str(known[0]) if len(known) == 1 else f"{known[0]} to {known[-1]}"


def of_each(folder: Path, read: Callable[[SavedSite], T], live: bool = False, check: bool = True) -> list[T]:
    """Read each site in a folder. Warn of each that is damaged or lacks the run asked for, unless all do."""
    results = []
    refusals: list[SitecrawlError] = []
    for site_layout in saved_sites(folder):
        try:
            with SavedSite(site_layout, live, check) as site:
                results.append(read(site))
        except (NoSuchRun, DamagedManifest) as refusal:
            refusals.append(refusal)

    if not results:
        error_class = type(refusals[0])
        raise error_class("; ".join(map(str, refusals)))

    for error in refusals:
        category = DamagedSiteWarning if isinstance(error, DamagedManifest) else PassedOverWarning
        warnings.warn(f"Passed over, as {error}.", category, stacklevel=2)
    return results


def sites_at(folder: Path, at: RunName | None) -> list[tuple[layout.Layout, int | None]]:
    """Return the sites in a folder that have a run, each with its number if one is named."""

    def with_run(site: SavedSite) -> tuple[layout.Layout, int | None]:
        return site.layout, None if at is None else find_run(site, at).number

    return of_each(folder, with_run, live=True)


def _run(site: SavedSite, row: RunRow) -> Run:
    run = Run(
        site=site.layout.name,
        number=row.id,
        start=row.start,
        started=local(row.started),
        ended=None if row.ended is None else local(row.ended),
        state=row.state,
        counts=json.loads(row.counts),
        source=row.source,
    )

    # A fact holds until it is replaced, so this may be the verdict of an earlier run.
    judged_run, *fields = site.manifest.fact("verdict", row.id) or [None]
    if judged_run != row.id:
        return run if row.state == "done" else replace(run, whole=False)

    verdict = Standing(*fields)
    return replace(run, verdict=format_hints(str(verdict)), whole=verdict.tone == GOOD)


def local(seconds: float) -> datetime:
    """Return a Unix time in the local time zone."""
    return datetime.fromtimestamp(seconds).astimezone()
