"""Saving each site of a folder again, as it was last saved. Each save is a process of its own."""

import json
import os
import re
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
from sitecrawl.model.kinds import Kind
from sitecrawl.model.outcome import BAD_USAGE, DONE, FAILED, FAULTS, INTERRUPTED, news
from sitecrawl.model.reasons import NARROWING, SkipReason
from sitecrawl.model.records import State
from sitecrawl.model.unchecked import Unchecked
from sitecrawl.storage import layout
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import SavedSite
from sitecrawl.views.archive import changes

_AT_ONCE = 4
_WORST_LAST = (DONE, FAULTS, BAD_USAGE, FAILED, INTERRUPTED)
_LONGEST_EXCLUDE = 20_000  # characters; Windows allows 32,767 in a command
_RESUMED = "It went on with an unfinished save, so what that had fetched is checked by the next refresh."
_SAVE_AGAIN = "save it once more with its own command, and later refreshes will know that"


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
    return max((one.exit_code for one in results), key=_WORST_LAST.index, default=DONE)


def refresh_all(folder: Path, prune: bool) -> Generator[Refresh]:
    """Yield each site's result as it comes."""
    saves = [_Save(site, prune) for site in layout.sites(folder)]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            results = (done.result() for done in as_completed([pool.submit(save.run) for save in saves]))
            if not (first := next(filter(None, results), None)):
                raise UsageError(f"nothing has been saved in {folder} yet")
            yield first
            yield from filter(None, results)
        finally:
            for save in saves:
                save.stop()


class _Save:
    def __init__(self, site: Layout, prune: bool) -> None:
        self._site, self._prune, self._is_stopped = site, prune, False
        self._process: subprocess.Popen[bytes] | None = None

    def stop(self) -> None:
        self._is_stopped = True
        if self._process:
            with suppress(
                subprocess.TimeoutExpired
            ):  # Ctrl-C has reached it too, and a second would end it at once
                self._process.wait(0.5)
            self._process.terminate()

    def run(self) -> Refresh | None:
        """Return None for a site of which nothing was ever saved."""
        name = self._site.name
        try:
            with SavedSite(self._site, live=True) as site:
                if not site.start or self._is_stopped:
                    return None
                stored = site.manifest.fact("invocation")
                resumes = "start" in (site.manifest.fact("unfinished") or {})
                last = Invocation(**stored) if stored else _as_far_as_known(site)
                done = self._save(last, _start(last, site.start))
            unchecked = self._unchecked() if "unchecked" in done.counts else []
        except (SitecrawlError, OSError) as error:
            return Refresh(name, FAILED, format_hints(f"Not refreshed: {error}."))
        known = ", ".join(sorted(last.arguments)) or "only its start"
        note = f"An earlier release saved it, and kept no arguments. These were worked out: {known}."
        notes = ([_RESUMED] if resumes else []) + ([] if stored else [note])
        return replace(done, note=" ".join(notes), unchecked=unchecked)

    def _unchecked(self) -> list[Unchecked]:
        with SavedSite(self._site, live=True) as site:
            return list(changes.compare(site, None, None, lambda url: True).unchecked)

    def _save(self, last: Invocation, start: str) -> Refresh:
        config = last.arguments.get("config", "")
        folder = Path(last.usual_config).parent if last.usual_config else None
        if folder and not (folder / USUAL_CONFIG).is_file():
            raise CrawlError(f"its config file {last.usual_config} is gone")
        given = {"config": config, **last.arguments} if not folder else dict(last.arguments)
        given |= {
            "out": str(self._site.out.absolute()),
            "prune": self._prune,
            "force": False,
            "refetch": False,
        }
        has_password = "@" in urls.origin(start)
        words = [*([] if has_password or last.needs == Invocation.CONFIG else [start]), *_options(given)]
        here = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]))
        with tempfile.TemporaryDirectory() as scratch:
            settings = {**last.settings, "SITECRAWL_OUTCOME": (outcome := Path(scratch, "outcome.json"))}
            words += (f"--set={name}={value}" for name, value in settings.items())
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sitecrawl", "save", *words],
                cwd=folder,
                env={**os.environ, "PYTHONPATH": here, "SITECRAWL_START": start},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
            )
            said = self._process.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]
            ended = json.loads(outcome.read_bytes()) if outcome.exists() else {}
        if ended.get("exit_code") is None:
            raise CrawlError(f"the save ended with no result ({said or 'it was killed'})")
        verdict = ended["verdict"] or f"Not refreshed: {ended['stopped']}."
        return Refresh(self._site.name, ended["exit_code"], verdict, ended["counts"])


def _start(last: Invocation, start: str) -> str:
    """Return the start to give, or raise if the site needs what is never remembered."""
    if last.needs == Invocation.CODE:
        raise CrawlError(
            "it was saved with a filter, steps, components or headers of your own; run that again"
        )
    if last.needs != Invocation.PASSWORD:
        return start
    with suppress(ValueError):
        if (
            given := urls.parse_start(typed := os.environ.get("SITECRAWL_START", ""))
        ).url == start and given.login:
            return typed if "//" in typed else start.partition("//")[0] + "//" + typed
    example = start.replace("//", "//USER:PASSWORD@", 1)
    raise CrawlError(f"it needs a password, which is never remembered. Set SITECRAWL_START={example}")


def _options(given: dict[str, Any]) -> Iterator[str]:
    declared = arguments.declared(arguments.SAVE)
    for name, value in given.items():
        option = name.replace("_", "-")
        if name in declared and declared[name].parse is arguments.yes_no:
            yield f"--{option}" if arguments.yes_no(str(value)) else f"--no-{option}"
        else:
            yield from (f"--{option}={one}" for one in (value if isinstance(value, list) else [value]))


def _as_far_as_known(site: SavedSite) -> Invocation:
    """Work out the arguments of a save by an earlier release, from what it fetched and left out."""
    manifest, start = site.manifest, site.start or ""
    if manifest.fact("signed_in"):
        raise CrawlError(f"an earlier release saved it while signed in; {_SAVE_AGAIN}")
    given: dict[str, Any] = {}
    if "start" in (unfinished := manifest.fact("unfinished") or {}):
        usual, declared = arguments.Arguments(), arguments.declared(arguments.SAVE)
        for name, value in unfinished.items():
            is_usual = json.dumps(value) == json.dumps(getattr(usual, name, None), default=str)
            if name in declared and name not in ("start", "urls", "warc") and not is_usual:
                given[name] = value or ""
        return Invocation(given)
    hosts, barred, depth = set(), [], 0
    for record in manifest.records():
        if record.reason in NARROWING - {SkipReason.OUTSIDE_PATH}:
            barred.append(re.escape(record.url))
        elif record.state is State.DONE:
            depth = max(depth, record.depth)
            if urls.host(record.url) not in urls.twins(start) and record.kind is Kind.LINK:
                hosts.add(urls.host(record.url))
            elif urls.host(record.url) not in urls.twins(start) and record.kind is not Kind.SITEMAP:
                given["assets"] = "all"
    if sum(map(len, barred)) > _LONGEST_EXCLUDE:
        raise CrawlError(f"an earlier release saved it with include or exclude; {_SAVE_AGAIN}")
    reasons = manifest.reasons()
    found = {
        "hosts": sorted(hosts),
        "exclude": barred and f"^(?:{'|'.join(barred)})$",
        "scope": SkipReason.OUTSIDE_PATH in reasons and "path",
        "max_depth": SkipReason.MAX_DEPTH in reasons and str(depth),
        "max_pages": SkipReason.MAX_PAGES in reasons and manifest.tally()[1],
        "max_size": SkipReason.MAX_SIZE in reasons and max(one.size for one in manifest.documents()),
        "render": any(manifest.captures("snapshot IS NOT NULL")),
        "rewrite": manifest.fact("rewrite") is False and "0",
    }
    return Invocation(given | {name: value for name, value in found.items() if value})
