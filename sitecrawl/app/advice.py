"""What the commands say, for someone with no terminal: the same facts, and a button for each option."""

import re
import shutil
from typing import NamedTuple

from sitecrawl.app import jobs
from sitecrawl.app.jobs import Job
from sitecrawl.model import limits
from sitecrawl.model.outcome import BAD, DONE, FAULTS, GOOD, INTERRUPTED, WARN, Standing

# Something to type: an option, a setting, a command, or a hint that has not been spelt.
_TO_TYPE = (
    r"(?<![\w/=-])(?:--[a-z]|-s [A-Z]|sitecrawl [a-z]+ |`\w+=|SITECRAWL_|run it again|the same command)"
)
_ADVICE_IN_BRACKETS = re.compile(rf" \([^()]*{_TO_TYPE}[^()]*\)")
_CLAUSE = re.compile(r"(?<=[.;]) ")
_PROGRESS_LINE = re.compile(r"[\d,]+ (done,|of )")


class Remedy(NamedTuple):
    """What would mend a copy: its save once more, with other arguments."""

    label: str
    sign: str  # the option by which a verdict advises it
    added: tuple[tuple[str, str], ...] = ()
    dropped: tuple[str, ...] = ()


_LIMITS = ("max_pages", "max_depth", "max_time", "max_total")
REMEDIES = {
    "limits": Remedy("Go on, without the limits", "--max-(pages|depth|time|total)", dropped=_LIMITS),
    "size": Remedy("Get the large files too", "--max-size", dropped=("max_size",)),
    "slower": Remedy("Try again, more slowly", "--delay|--timeout", (("delay", "2"), ("timeout", "120"))),
    "complete": Remedy("Get the rest with a browser", "--complete", (("complete", "1"),)),
    "assets": Remedy("Get the files on other hosts", "--complete|--assets", (("assets", "all"),)),
}


def without_advice(text: str) -> str:
    """Return a message without the clauses that say what to type."""
    clauses = _CLAUSE.split(_ADVICE_IN_BRACKETS.sub("", text.strip()))
    kept: list[str] = []
    for clause in clauses:
        if not kept or not re.search(_TO_TYPE, clause):
            kept.append(clause)
        elif clause.endswith("."):
            kept[-1] = kept[-1].rstrip(".;") + "."
    plain = " ".join(kept).rstrip(".;")
    return f"{plain[:1].upper()}{plain[1:]}."


def remedy_for(verdict: str, has_browser: bool) -> str | None:
    """Return the name of the first remedy that a verdict advises."""
    possible = (name for name in REMEDIES if has_browser or name != "complete")
    return next((name for name in possible if re.search(REMEDIES[name].sign, verdict)), None)


def needs_a_login(text: str) -> bool:
    return "--cookies" in text or "`cookies=" in text


def last_words(job: Job) -> str:
    """Return what an ended job has to say, as the command said it."""
    lines = [line for line in job.said() if line.strip() and not _PROGRESS_LINE.match(line)]
    errors = [line.removeprefix("Error: ") for line in lines if line.startswith("Error: ")]
    if errors:
        return errors[-1]
    if verdict := job.outcome.get("verdict"):
        return str(verdict)
    return lines[0].removeprefix(f"{job.layout.name}: ") if lines else ""


def progress_of(job: Job) -> str:
    """Return the latest of a job's lines of progress."""
    return next((line for line in reversed(job.said()) if _PROGRESS_LINE.match(line)), "")


def ending_of(job: Job) -> Standing:
    """Say how a job has ended."""
    exit_code = job.exit_code
    kind = job.order.kind
    if exit_code == INTERRUPTED:
        return Standing("It was stopped.", WARN)
    if exit_code == DONE and kind == jobs.REMOVE:
        return Standing("It has been removed.", GOOD)
    if exit_code == DONE and kind == jobs.LOGIN:
        return Standing("Your login is kept, and the save will use it.", GOOD)
    if exit_code == DONE and kind == jobs.EXPORT:
        return Standing("The export is ready to download.", GOOD)

    said = last_words(job)
    if exit_code in (DONE, FAULTS) and said:
        return Standing(without_advice(said), GOOD if exit_code == DONE else WARN)
    if shutil.disk_usage(job.folder).free < limits.MIB:
        return Standing("The disk is full. Make some room on it, and try again.", BAD)
    if exit_code is None or exit_code < 0 or not said:
        return Standing("It was cut off, as when the computer is shut down. Try again.", BAD)
    return Standing(without_advice(said), BAD)
