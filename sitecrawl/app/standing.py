"""How a site stands for the app: what is saved of it, what is being done to it, and what went wrong last."""

from dataclasses import dataclass
from pathlib import Path

from sitecrawl.app import advice, jobs
from sitecrawl.app.jobs import Job
from sitecrawl.model.outcome import BAD, DONE, GOOD, INTERRUPTED, WARN, Standing
from sitecrawl.model.parts import Part
from sitecrawl.storage import layout as layouts
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import is_locked
from sitecrawl.views.archive import catalogue
from sitecrawl.views.archive.catalogue import Entry

_UNFINISHED = "Its last save did not finish."


@dataclass(frozen=True)
class SiteStanding:
    """One site, of which nothing may be saved yet."""

    layout: Layout
    entry: Entry | None
    jobs: list[Job]
    saving: Job | None  # the job that saves it, or waits to
    is_running: bool  # a save is, whoever started it
    failed: Job | None  # its latest save, if that left no run

    @property
    def name(self) -> str:
        return self.layout.name

    @property
    def title(self) -> str:
        return self.entry.title if self.entry else self.name

    @property
    def is_busy(self) -> bool:
        return self.is_running or self.saving is not None

    @property
    def advice(self) -> str:
        """Its verdict, as a terminal shows it."""
        if self.failed:
            return advice.last_words(self.failed)
        return (self.entry.problem or self.entry.verdict or "") if self.entry else ""

    @property
    def verdict(self) -> Standing:
        if self.failed:
            return advice.ending_of(self.failed)._replace(tone=BAD)
        if not self.entry:
            return Standing("Nothing was saved.", WARN)
        if self.entry.problem:
            return Standing(advice.without_advice(self.entry.problem), BAD)
        if self.entry.is_whole:
            return Standing(advice.without_advice(self.entry.verdict or "It is saved."), GOOD)
        return Standing(advice.without_advice(self.entry.verdict or _UNFINISHED), WARN)

    @property
    def badge(self) -> Standing:
        if self.is_busy:
            is_waiting = self.saving and self.saving.is_waiting and not self.is_running
            return Standing("Waiting" if is_waiting else "Saving", "info")
        tone = self.verdict.tone
        return Standing("In order" if tone == GOOD else "Needs attention", tone)

    @property
    def lacking_part(self) -> Part | None:
        """The part that its verdict is of, if that is not whole."""
        parts = sorted(self.entry.parts, key=lambda part: part.id) if self.entry else []
        lacking = (part for part in parts if part.unfinished or (part.result and part.result["tone"] != GOOD))
        return next(lacking, None)


def of_site(layout: Layout) -> SiteStanding:
    entry = catalogue.entry(layout)
    own_jobs = jobs.of_site(layout)
    saves = [job for job in own_jobs if job.order.kind in jobs.SAVING]
    saving = next((job for job in saves if job.is_active), None)
    is_running = layout.progress.exists() and is_locked(layout)

    failed = None
    if saves and not saving and not is_running:
        has_a_run = entry and entry.last_saved and entry.last_saved.started.timestamp() > saves[-1].made
        was_called_off = entry and saves[-1].exit_code in (DONE, INTERRUPTED)
        has_no_result = entry and entry.last_saved and not entry.last_saved.ended
        if (not has_a_run or has_no_result) and not was_called_off:
            failed = saves[-1]
    return SiteStanding(layout, entry, own_jobs, saving, is_running, failed)


def of_library(out: Path) -> list[SiteStanding]:
    """Return the sites that are saved or were to be: first those that are being saved, then by title."""
    names = {layout.name for layout in layouts.under(out)} | {job.layout.name for job in jobs.of_library(out)}
    sites = [of_site(Layout(out, name)) for name in names - {jobs.NO_SITE}]
    listed = [site for site in sites if site.entry or site.is_busy or site.failed]
    return sorted(listed, key=lambda site: (not site.is_busy, site.title.casefold(), site.name))
