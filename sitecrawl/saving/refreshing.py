"""Saving each site of a folder again, as it was last saved. Each save is a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sitecrawl import arguments
from sitecrawl.config import USUAL_CONFIG, Invocation
from sitecrawl.hints import format_hints
from sitecrawl.model import urls
from sitecrawl.model.errors import CrawlError, SitecrawlError, UsageError
from sitecrawl.model.outcome import BAD_USAGE, DONE, FAILED, FAULTS, INTERRUPTED, news
from sitecrawl.model.unchecked import Unchecked
from sitecrawl.saving import earlier_arguments
from sitecrawl.storage import layout
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import SavedSite
from sitecrawl.views.archive import changes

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

    def __str__(self) -> str:
        named = [f"{count:,} {name}" for name, count in news(self.counts).items() if count is not None]
        if self.unchecked:
            named.append(f"{len(self.unchecked):,} not compared")
        counted = f"{', '.join(named)}." if named else ""
        return " ".join(filter(None, [f"{self.site}:", counted, self.verdict, self.note]))


def worst(results: list[Refresh]) -> int:
    """Return the exit code for several refreshes."""
    return max((result.exit_code for result in results), key=_WORST_LAST.index, default=DONE)


def refresh_all(folder: Path, prune: bool) -> Generator[Refresh]:
    """Yield each site's result as it comes."""
    saves = [_Save(site, prune) for site in layout.sites(folder)]
    has_results = False
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            for future in as_completed([pool.submit(save.run) for save in saves]):
                if result := future.result():
                    has_results = True
                    yield result
        finally:
            for save in saves:
                save.stop()
    if not has_results:
        raise UsageError(f"nothing has been saved in {folder} yet")


class _Save:
    """The refresh of one site. It runs in a thread, and is stopped from another."""

    def __init__(self, site: Layout, prune: bool) -> None:
        self._site = site
        self._prune = prune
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
                last, notes = _last_invocation(site)
                result = self._save(last, _start(last, site.start))
            unchecked = self._unchecked() if "unchecked" in result.counts else []
        except (SitecrawlError, OSError) as error:
            return Refresh(self._site.name, FAILED, format_hints(f"Not refreshed: {error}."))
        return replace(result, note=" ".join(notes), unchecked=unchecked)

    def _unchecked(self) -> list[Unchecked]:
        with SavedSite(self._site, live=True) as site:
            return list(changes.compare(site, None, None, lambda url: True).unchecked)

    def _save(self, last: Invocation, start: str) -> Refresh:
        """Run `sitecrawl save`, and read its outcome file."""
        working_folder = _working_folder(last)
        package_parent = str(Path(__file__).parents[2])
        python_path = os.pathsep.join(filter(None, [package_parent, os.environ.get("PYTHONPATH")]))

        with tempfile.TemporaryDirectory() as scratch:
            outcome_file = Path(scratch, "outcome.json")
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sitecrawl", "save", *self._words(last, start, outcome_file)],
                cwd=working_folder,
                env={**os.environ, "PYTHONPATH": python_path, "SITECRAWL_START": start},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
            )
            _, errors = self._process.communicate()
            outcome = json.loads(outcome_file.read_bytes()) if outcome_file.exists() else {}

        if outcome.get("exit_code") is None:
            last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
            raise CrawlError(f"the save ended with no result ({last_line or 'it was killed'})")
        verdict = outcome["verdict"] or f"Not refreshed: {outcome['stopped']}."
        return Refresh(self._site.name, outcome["exit_code"], verdict, outcome["counts"])

    def _words(self, last: Invocation, start: str, outcome_file: Path) -> Iterator[str]:
        """Yield the words of the command after `save`."""
        # Other users can read a command, so a start with a password goes only in the environment.
        has_password = "@" in urls.origin(start)
        if not has_password and last.needs != Invocation.CONFIG:
            yield start

        given = dict(last.arguments)
        if not last.usual_config:
            given.setdefault("config", "")  # so that none is read from wherever this command runs
        given.update(out=str(self._site.out.absolute()), prune=self._prune, force=False, refetch=False)
        yield from _options(given)

        for name, value in {**last.settings, "SITECRAWL_OUTCOME": outcome_file}.items():
            yield f"--set={name}={value}"


def _last_invocation(site: SavedSite) -> tuple[Invocation, list[str]]:
    """Return how a site was last saved, and what the user should know of repeating that."""
    notes = []
    if "start" in (site.manifest.fact("unfinished") or {}):
        notes.append(_RESUMED)
    if stored := site.manifest.fact("invocation"):
        return Invocation(**stored), notes

    worked_out = earlier_arguments.work_out(site)
    names = ", ".join(sorted(worked_out)) or "only its start"
    notes.append(f"An earlier release saved it, and kept no arguments. These were worked out: {names}.")
    return Invocation(worked_out), notes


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


def _options(given: dict[str, Any]) -> Iterator[str]:
    """Yield arguments as the options of a command."""
    declared = arguments.declared(arguments.SAVE)
    for name, value in given.items():
        option = name.replace("_", "-")
        is_switch = name in declared and declared[name].parse is arguments.yes_no
        if is_switch:
            yield f"--{option}" if arguments.yes_no(str(value)) else f"--no-{option}"
        elif isinstance(value, list):
            yield from (f"--{option}={element}" for element in value)
        else:
            yield f"--{option}={value}"
