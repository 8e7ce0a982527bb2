"""How a run ended. It is what the summary prints, what a job leaves behind, and what the API returns."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sitecrawl.crawling.records import UrlRecord
from sitecrawl.crawling.skips import SkipReason

DONE, FAILED, FAULTS, INTERRUPTED = 0, 1, 3, 130


class Stop(NamedTuple):
    """Why a crawl ends before its queue does."""

    reason: str
    exit_code: int = DONE


@dataclass(frozen=True, slots=True)
class Omission:
    """A URL that was left out."""

    url: str
    reason: str  # a stable code, such as "robots" or "not_found"
    detail: str
    referrer: str | None

    @classmethod
    def of(cls, record: UrlRecord) -> "Omission":
        reason = record.reason or SkipReason.NOT_YET
        return cls(record.address, reason.name.lower(), record.detail, record.referrer)

    @property
    def skip_reason(self) -> SkipReason:
        return SkipReason[self.reason.upper()]


@dataclass
class Outcome:
    start: str
    exit_code: int
    stopped: str | None  # why it ended early, if it did
    seconds: float
    counts: dict[str, int] = field(default_factory=dict)
    left_out: list[Omission] = field(default_factory=list)
    headline: list[str] = field(default_factory=list)  # what was done
    notes: list[str] = field(default_factory=list)
    open: str | None = None  # the saved start page

    @property
    def failure(self) -> str:
        """Why the job could not be done, if it could not."""
        bugs = (
            f"a bug in sitecrawl cost {o.url}: {o.detail}"
            for o in self.left_out
            if o.skip_reason is SkipReason.BUG
        )
        return self.stopped or next(bugs, " ".join(self.notes))
