"""The command that each of the app's buttons stands for.

What a user has typed is only ever the value of an option, or an address that has been parsed. Every path is
one that the app has chosen.
"""

import shlex
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from sitecrawl import arguments
from sitecrawl.app import jobs
from sitecrawl.app.jobs import Job, Order
from sitecrawl.model import patterns
from sitecrawl.model.parts import Part
from sitecrawl.storage import about
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.skips import SkipList


class ExportFormat(NamedTuple):
    label: str
    about: str
    ending: str  # of the file or the folder that the command makes
    is_a_folder: bool = False
    needs: str = "sitecrawl"  # a module


EXPORT_FORMATS = {
    "wacz": ExportFormat("Web archive (WACZ)", "for archives; opens in ReplayWeb.page", ".wacz"),
    "folder": ExportFormat("Website", "a ZIP of a folder to put on any web server", "-website", True),
    "markdown": ExportFormat("Markdown", "a ZIP with a file for each page, for notes", "-markdown", True),
    "markdown-file": ExportFormat(
        "Markdown in one file", "for reading through, or for a language model", ".md"
    ),
    "bag": ExportFormat("Deposit (BagIt)", "the web archive with checksums, for a repository", "-bag", True),
    "zim": ExportFormat("ZIM file", "for the Kiwix reader, on a phone too", ".zim", needs="libzim"),
}


def export_formats() -> dict[str, ExportFormat]:
    return {name: known for name, known in EXPORT_FORMATS.items() if find_spec(known.needs)}


def save_words(layout: Layout, start: str, given: Mapping[str, object]) -> list[str]:
    return ["save", start, *arguments.as_options({**given, "out": layout.out})]


def shown(words: list[str]) -> str:
    """Return a command as a person would type it, without what only the app needs of it."""
    plain = []
    for word in words:
        option, equals, value = word.partition("=")
        if not word.startswith("--set=SITECRAWL_OUTCOME"):
            plain += [option, value] if word.startswith("--") and equals and value[:1] != "-" else [word]
    return shlex.join(["sitecrawl", *plain])


def _with_outcome(job: Job, words: list[str]) -> list[str]:
    return [*words, f"--set=SITECRAWL_OUTCOME={job.outcome_file}"]


def save(
    job: Job, start: str, given: Mapping[str, object], typed: dict[str, str], has_password: bool
) -> Order:
    """A start that has a password is left out, to be given in the environment."""
    words = save_words(job.layout, start, given)
    if has_password:
        words.remove(start)
    return Order(jobs.SAVE, _with_outcome(job, words), typed)


def save_again(job: Job, part: Part, added: Mapping[str, object], dropped: tuple[str, ...]) -> Order:
    """Return the save of a part as it was last made, but for some arguments."""
    invocation: dict[str, Any] = part.invocation or {}
    given = {name: value for name, value in invocation.get("arguments", {}).items() if name not in dropped}
    if invocation.get("usual_config"):
        given["config"] = invocation["usual_config"]

    settings = [f"--set={name}={value}" for name, value in invocation.get("settings", {}).items()]
    words = [*save_words(job.layout, part.start, {**given, **added}), *settings]
    return Order(jobs.SAVE, _with_outcome(job, words), {"address": part.start})


def refresh(layout: Layout, force: bool = False) -> Order:
    return Order(jobs.REFRESH, ["refresh", str(layout.root), *(["--force"] if force else [])])


def check(job: Job, part: Part) -> Order:
    """The check covers what the save did, less what is skipped, and is signed in if the save was."""
    saved_with = (part.invocation or {}).get("arguments", {})
    shared = ("scope", "hosts", "include", "exclude", "cookies", "delay", "max_rate")
    given = {name: value for name, value in saved_with.items() if name in shared}
    given |= {"out": job.layout.out, "report": job.folder / "links.html"}
    words = ["check", part.start, *arguments.as_options(given)]
    for skip in SkipList(job.layout).entries:
        if skip.pattern:
            words.append(f"--exclude={patterns.as_exclusion(skip.pattern)}")
    return Order(jobs.CHECK, _with_outcome(job, words), product="links.html")


def verify(layout: Layout) -> Order:
    return Order(jobs.VERIFY, ["verify", str(layout.root)])


def export(job: Job, format_name: str, typed: Mapping[str, str]) -> Order:
    chosen = EXPORT_FORMATS[format_name]
    name = job.layout.name + chosen.ending
    words = ["export", str(job.layout.root), str(job.folder / name)]
    words += (f"--{field}={typed[field]}" for field in about.FIELDS if field in typed)
    if chosen.is_a_folder:
        words.append(f"--format={format_name}")
        return Order(jobs.EXPORT, words, product=f"{name}.zip", packs=name)
    return Order(jobs.EXPORT, words, product=name)


def import_(job: Job, url: str, date: str) -> Order:
    given = [f"--{name}={value}" for name, value in (("url", url), ("date", date)) if value]
    sources = sorted(map(str, job.inputs.iterdir()))
    return Order(
        jobs.IMPORT, ["import", *sources, f"--out={job.layout.out}", *given], {"url": url, "date": date}
    )


def remove(layout: Layout, pattern: str) -> Order:
    """`pattern` is one that has been read, and so begins with a scheme or a *."""
    return Order(jobs.REMOVE, ["remove", pattern, str(layout.root), "--yes"])


def remove_runs(layout: Layout, runs: list[int]) -> Order:
    return Order(jobs.REMOVE, ["remove", str(layout.root), f"--runs={','.join(map(str, runs))}", "--yes"])


def login(start: str, file: Path, typed: dict[str, str]) -> Order:
    return Order(jobs.LOGIN, ["login", start, f"--output={file}"], typed)
