"""How a run ended. It is what the summary prints, what a job leaves behind, and what the API returns."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import NamedTuple

from sitecrawl.model.formatting import format_count
from sitecrawl.model.omissions import Omissions
from sitecrawl.model.reasons import SkipCategory, SkipReason, UrlSkipped
from sitecrawl.model.records import UrlRecord
from sitecrawl.model.unchecked import Unchecked

# Exit codes.
DONE = 0
FAILED = 1
BAD_USAGE = 2
FAULTS = 3
INTERRUPTED = 130

_STATES = {
    DONE: "done",
    FAILED: "failed",
    BAD_USAGE: "bad-usage",
    FAULTS: "faults",
    INTERRUPTED: "interrupted",
}


def news(counts: Mapping[str, int]) -> dict[str, int | None]:
    """Return what a reader finds new, edited and gone since the run before.

    The keys "added", "edited" and "lost" count that. Where a run lacks them, "new" and "gone", which count
    files, stand in.
    """
    return {
        "new": counts.get("added", counts.get("new")),
        "edited": counts.get("edited"),
        "gone": counts.get("lost", counts.get("gone")),
    }


class CrawlStop(NamedTuple):
    """Why a crawl ends before its queue does."""

    reason: str
    exit_code: int = DONE
    finish_reason: str = ""  # for Scrapy's stats, where the exit code does not tell it

    @classmethod
    def at_start(cls, record: UrlRecord, skipped: UrlSkipped, signed_in: bool) -> "CrawlStop":
        """Return the stop of a run that could not get its start page."""
        remedy = ""
        if record.status is None or skipped.reason is SkipReason.CHALLENGE:
            remedy = skipped.reason.remedy

        needs_a_login = not remedy and record.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
        if needs_a_login and signed_in:
            remedy = (
                "the site does not take this login here. If it is right, start at the page that asks for it"
            )
        elif needs_a_login:
            remedy = "sign in with user:password@ in the address, or `cookies=FILE`"

        problem = f"cannot get {record.url}: {skipped}"
        return cls(f"{problem}; {remedy}" if remedy else problem, FAILED)

    @classmethod
    def at_sign_in(cls, start: str, form: str, signed_in: bool) -> "CrawlStop":
        """Return the stop of a run whose start redirects to a sign-in form."""
        how = "Sign in with `login=`, and add `cookies=FILE`"
        if signed_in:
            how = "The site does not take this login: sign in again with `login=`, or export the cookies anew"
        return cls(f"{start} leads to a sign-in form, {form.partition('?')[0]}. {how}", FAULTS)

    @property
    def failed(self) -> bool:
        return self.exit_code in (FAILED, BAD_USAGE)


# The tones of a verdict.
GOOD = "good"
WARN = "warn"
BAD = "bad"


class Standing(NamedTuple):
    """The verdict on a run: whether its result is whole, and what to do next."""

    sentence: str  # it may hold `name=value` hints
    tone: str

    def __str__(self) -> str:
        return self.sentence[:1].upper() + self.sentence[1:]


class ComparedPage(NamedTuple):
    """How a page of the copy differs from the original, with a JPEG of each if a report needs them."""

    url: str
    differences: list[str]
    original: bytes = b""
    copy: bytes = b""


@dataclass
class Outcome:
    """The result of one run."""

    start: str
    exit_code: int
    stopped: str | None  # why it ended early, if it did
    seconds: float
    counts: dict[str, int] = field(default_factory=dict)
    left_out: Omissions = field(default_factory=Omissions)
    merged: Counter[str] = field(default_factory=Counter)  # addresses that stand for another, by evidence
    unchecked: list[Unchecked] = field(default_factory=list)  # what a refresh could not compare
    verdict: Standing | None = None  # once nothing can change it
    headline: list[str] = field(default_factory=list)  # what was done
    notes: list[str] = field(default_factory=list)
    open: str | None = None  # the saved start page
    doubts: list[str] = field(default_factory=list)  # what a reader would miss in a save
    lacks_start: bool = False  # the site has no start page, and other pages stood in for it
    is_scripted: bool = False  # its scripts may ask for more than could be read from them
    compared: list[ComparedPage] | None = None  # with `complete`
    lacking: list[ComparedPage] = field(default_factory=list)  # the pages besides those that lack files

    @classmethod
    def of(cls, start: str, stop: CrawlStop | None, left_out: Omissions, seconds: float) -> "Outcome":
        if stop and stop.exit_code != DONE:
            exit_code = stop.exit_code
        elif SkipReason.BUG in left_out.counts:
            exit_code = FAILED
        elif left_out.count(SkipCategory.FAULT):
            exit_code = FAULTS
        else:
            exit_code = DONE
        return cls(start, exit_code, stop.reason if stop else None, seconds, left_out=left_out)

    def add_comparison(self, pages: list[ComparedPage]) -> None:
        self.compared = pages
        alike = sum(not page.differences for page in pages)
        self.counts |= {"compared": len(pages), "alike": alike}
        if alike < len(pages) and self.exit_code == DONE:
            self.exit_code = FAULTS

    def spell_hints(self, spell: Callable[[str], str]) -> None:
        self.notes = [spell(note) for note in self.notes]
        if self.stopped:
            self.stopped = spell(self.stopped)
        if self.verdict:
            self.verdict = self.verdict._replace(sentence=spell(self.verdict.sentence))

    @property
    def counts_with_gaps(self) -> dict[str, int]:
        """Its counts, and those of the URLs that a limit or a fault kept from it, if there were any."""
        counts = dict(self.counts)
        if unreached := self.left_out.count(SkipCategory.LIMIT):
            counts["unreached"] = unreached
        if failed := self.left_out.count(SkipCategory.FAULT):
            counts["failed"] = failed
        return counts

    @property
    def state(self) -> str:
        """The exit code as a word."""
        return _STATES.get(self.exit_code, "running")

    @property
    def failure(self) -> str:
        """Why the job could not be done, if it could not."""
        if self.stopped:
            return self.stopped
        for omission in self.left_out.having(SkipReason.BUG):
            return f"a bug in sitecrawl cost {omission.url}: {omission.detail}"
        return " ".join(self.notes)

    def gaps(self, noun: str) -> str:
        """Say what a limit, a fault or a stop kept from the run, and what would mend that."""
        what = [f"it stopped early ({self.stopped})"] if self.stopped else []
        if cut := self.left_out.count(SkipCategory.LIMIT):
            what.append(f"{format_count(cut, noun)} went unfetched, as did any that they lead to")

        reasons = self.left_out.counts
        faults = [reason for reason in reasons if reason.category is SkipCategory.FAULT]
        if faults:
            failed = format_count(self.left_out.count(SkipCategory.FAULT), noun)
            what.append(f"{failed} could not be fetched ({'; '.join(reason.label for reason in faults)})")
        if not what:
            return ""

        limits = [reason for reason in reasons if reason.category is SkipCategory.LIMIT]
        remedies = [reason.remedy for reason in limits if reason.remedy]
        remedies.append("run it again")
        return f"{', and '.join(what)}; {' and '.join(remedies)}"
