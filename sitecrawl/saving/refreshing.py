"""Saving each part of each site again, as it was last saved. Each save is a process of its own."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from sitecrawl import arguments, children
from sitecrawl.config import JOINS_RUN, KEEP, LEAVES_RUN_OPEN, USUAL_CONFIG, Invocation
from sitecrawl.hints import format_hints
from sitecrawl.model import parts, urls
from sitecrawl.model.errors import CrawlError, SitecrawlError, UsageError
from sitecrawl.model.formatting import format_count
from sitecrawl.model.outcome import BAD_USAGE, DONE, FAILED, FAULTS, INTERRUPTED, news
from sitecrawl.model.parts import Part
from sitecrawl.model.unchecked import Unchecked
from sitecrawl.saving import earlier_arguments, trouble
from sitecrawl.storage import layout
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.skips import SkipList

# Sites that are refreshed at the same time. Each mostly waits for its own server.
_AT_ONCE = 4
# Seconds for a save to end by itself. Ctrl-C has reached it too, and a second signal would end it at once.
_GRACE = 0.5
_WORST_LAST = (DONE, FAULTS, BAD_USAGE, FAILED, INTERRUPTED)
_RESUMED = "It went on with an unfinished save, so what that had fetched is checked by the next refresh."


@dataclass(frozen=True)
class Refresh:
    """How the refresh of one site ended."""

    site: str  # the name of its folder
    exit_code: int
    verdict: str
    counts: dict[str, int] = field(default_factory=dict)
    note: str = ""
    unchecked: list[Unchecked] = field(default_factory=list, repr=False)  # what it could not compare
    trouble: list[Unchecked] = field(default_factory=list, repr=False)  # the URLs that need a person

    def __str__(self) -> str:
        named = [f"{count:,} {name}" for name, count in news(self.counts).items() if count is not None]
        if self.unchecked:
            named.append(f"{len(self.unchecked):,} not compared")
        counted = f"{', '.join(named)}." if named else ""
        return " ".join(filter(None, [f"{self.site}:", counted, self.verdict, self.note]))


class _PartResult(NamedTuple):
    """How the save of one part ended."""

    part: Part
    exit_code: int
    verdict: str
    is_whole: bool
    counts: dict[str, int]  # empty if it saved nothing


def worst(exit_codes: Iterable[int]) -> int:
    """Return the exit code for several refreshes."""
    return max(exit_codes, key=_WORST_LAST.index, default=DONE)


def refresh_all(folder: Path, prune: bool, force: bool) -> Generator[Refresh]:
    """Yield each site's result as it comes."""
    refreshes = [_SiteRefresh(site, prune, force) for site in layout.sites(folder)]
    has_results = False
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            for future in as_completed([pool.submit(refresh.run) for refresh in refreshes]):
                if result := future.result():
                    has_results = True
                    yield result
        finally:
            for refresh in refreshes:
                refresh.stop()
    if not has_results:
        raise UsageError(f"nothing has been saved in {folder} yet")


class _SiteRefresh:
    """The refresh of one site. It runs in a thread, and is stopped from another."""

    def __init__(self, site: Layout, prune: bool, force: bool) -> None:
        self._site = site
        self._prune = prune
        self._force = force
        self._keep = "all"
        self._began = time.time()
        self._notes: list[str] = []
        self._is_stopped = False
        self._process: subprocess.Popen[bytes] | None = None

    def stop(self) -> None:
        self._is_stopped = True
        if self._process:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_GRACE)
            self._process.terminate()

    def run(self) -> Refresh | None:
        """Return None for a site of which nothing was ever saved."""
        try:
            with SavedSite(self._site, live=True) as site:
                if not site.start or self._is_stopped:
                    return None
                to_save = _parts_to_save(site)
            self._began = time.time()
            return self._summed_up(self._save_parts(to_save))
        except (SitecrawlError, OSError) as error:
            return Refresh(self._site.name, FAILED, format_hints(f"Not refreshed: {error}."))

    def _save_parts(self, to_save: list[Part]) -> list[_PartResult]:
        """Save the parts one after another, as one run. The last judges and prunes for all."""
        if len(to_save) > 1:
            self._keep = _most_runs_kept(to_save)

        results: list[_PartResult] = []
        for part in to_save:
            results.append(self._save(part, results, is_last=part is to_save[-1]))
            if self._is_stopped or results[-1].exit_code == INTERRUPTED:
                return results

        # If the last has failed, one that has not is started again. It has nothing left to fetch.
        saved = [result for result in results if result.counts]
        if saved and self._has_open_run():
            results.remove(saved[-1])
            results.append(self._save(saved[-1].part, results, is_last=True))
        return results

    def _has_open_run(self) -> bool:
        with SavedSite(self._site, live=True) as site:
            last = site.manifest.runs()[-1]
            return last.ended is None and last.started >= self._began

    def _save(self, part: Part, earlier: list[_PartResult], is_last: bool) -> _PartResult:
        given: dict[str, object] = {"force": self._force}
        given["prune"] = self._prune and is_last and all(result.counts for result in earlier)
        settings: dict[str, object] = {}
        if earlier or not is_last:
            settings = {JOINS_RUN: self._has_open_run(), LEAVES_RUN_OPEN: not is_last, KEEP: self._keep}

        try:
            outcome = self._run_save(self._invocation(part), part.start, given, settings)
        except (SitecrawlError, OSError) as error:
            return _PartResult(part, FAILED, format_hints(f"Not refreshed: {error}."), False, {})
        verdict = outcome["verdict"] or f"Not refreshed: {outcome['stopped']}."
        counts = outcome["counts"] if "bytes" in outcome["counts"] else {}  # only a copy has a size
        return _PartResult(part, outcome["exit_code"], verdict, outcome["whole"], counts)

    def _invocation(self, part: Part) -> Invocation:
        """Return how a part was last saved, and note what the user should know of repeating that."""
        if part.can_resume:
            self._notes.append(_RESUMED)
        if part.invocation:
            return Invocation(**part.invocation)

        with SavedSite(self._site, live=True) as site:
            worked_out = earlier_arguments.work_out(site, part)
        names = ", ".join(sorted(worked_out)) or "only its start"
        self._notes.append(
            f"An earlier release saved it, and kept no arguments. These were worked out: {names}."
        )
        return Invocation(worked_out)

    def _run_save(
        self, last: Invocation, start: str, given: dict[str, object], settings: dict[str, object]
    ) -> dict[str, Any]:
        """Run `sitecrawl save`, with some arguments and settings added. Return its outcome file's fields."""
        start = _start(last, start)
        working_folder = _working_folder(last)

        with tempfile.TemporaryDirectory() as scratch:
            outcome_file = Path(scratch, "outcome.json")
            words = self._words(last, start, given, {**settings, "SITECRAWL_OUTCOME": outcome_file})
            self._process = subprocess.Popen(
                children.command("save", *words),
                cwd=working_folder,
                env=children.environment(SITECRAWL_START=start),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
            )
            _, errors = self._process.communicate()
            outcome: dict[str, Any] = json.loads(outcome_file.read_bytes()) if outcome_file.exists() else {}

        if outcome.get("exit_code") is None:
            last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
            raise CrawlError(f"the save ended with no result ({last_line or 'it was killed'})")
        return outcome

    def _words(
        self, last: Invocation, start: str, added: dict[str, object], settings: dict[str, object]
    ) -> Iterator[str]:
        """Yield the words of the command after `save`."""
        # Other users can read a command, so a start with a password goes only in the environment.
        has_password = "@" in urls.origin(start)
        if not has_password and last.needs != Invocation.CONFIG:
            yield start

        given = dict(last.arguments)
        if not last.usual_config:
            given.setdefault("config", "")  # so that none is read from wherever this command runs
        given.update(added, out=str(self._site.out.absolute()), refetch=False)
        yield from arguments.as_options(given)

        for name, value in {**last.settings, **settings}.items():
            yield f"--set={name}={value}"

    def _summed_up(self, results: list[_PartResult]) -> Refresh:
        """Make one result of those of the parts. The last has counted for the whole site."""
        last = results[-1]
        lacking = [result for result in results if not result.is_whole]
        verdict = last.verdict
        if lacking and len(results) > 1:
            verdict = " ".join(f"From {result.part.start}: {result.verdict}" for result in lacking)

        if discarded := last.counts.get("discarded"):
            runs = format_count(discarded, "earlier run")
            self._notes.append(f"It discarded {runs}, as the site was saved with --keep.")

        if self._prune and last.counts and "pruned" not in last.counts:
            self._notes.append("Nothing was pruned, as the run had faults or was cut short.")

        exit_code = worst(result.exit_code for result in results)
        refresh = Refresh(
            self._site.name, exit_code, verdict, last.counts, " ".join(dict.fromkeys(self._notes))
        )
        if not last.counts:
            return refresh

        with SavedSite(self._site, live=True) as site:
            run = site.manifest.runs()[-1].id
            unchecked = list(site.manifest.unchecked(run)) if "unchecked" in last.counts else []
            return replace(refresh, unchecked=unchecked, trouble=trouble.find(site, unchecked))


def _parts_to_save(site: SavedSite) -> list[Part]:
    """Return the parts that a refresh repeats, in order."""
    skips = SkipList(site.layout)
    wanted = [part for part in site.manifest.parts() if not skips.reason(part.start)]
    if not wanted:
        raise CrawlError("each of its starts is skipped or removed. Save it once from another start")

    # Only the last can compare the copy with the original in a browser.
    to_save = [part for part in wanted if not parts.covering(part, wanted)]
    return sorted(to_save, key=lambda part: "complete" in _arguments_of(part))


def _arguments_of(part: Part) -> dict[str, Any]:
    return Invocation(**part.invocation).arguments if part.invocation else {}


def _most_runs_kept(to_save: list[Part]) -> str:
    """Return the `keep` of the part that keeps most, as the parts share their runs."""
    numbers = [str(_arguments_of(part).get("keep", "all")) for part in to_save]
    return max(numbers, key=int) if all(map(str.isdecimal, numbers)) else "all"


def _working_folder(last: Invocation) -> Path | None:
    """Return the folder in which the last save found a config file unasked, if it did."""
    if not last.usual_config:
        return None
    folder = Path(last.usual_config).parent
    if not (folder / USUAL_CONFIG).is_file():
        raise CrawlError(f"its config file {last.usual_config} is gone")
    return folder


def _start(last: Invocation, start: str) -> str:
    """Return the start to give, or raise if the site needs what is never remembered."""
    if last.needs == Invocation.CODE:
        raise CrawlError(
            "it was saved with a filter, steps, components or headers of your own; run that again"
        )
    if last.needs != Invocation.PASSWORD:
        return start

    typed = os.environ.get("SITECRAWL_START", "")
    with suppress(ValueError):
        given = urls.parse_start(typed)
        if given.url == start and given.login:
            scheme = start.partition("//")[0]
            return typed if "//" in typed else f"{scheme}//{typed}"

    example = start.replace("//", "//USER:PASSWORD@", 1)
    raise CrawlError(f"it needs a password, which is never remembered. Set SITECRAWL_START={example}")
