"""How a run ended. It is what the summary prints, what a job leaves behind, and what the API returns."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sitecrawl.crawling.config import CrawlConfig
from sitecrawl.crawling.records import UrlRecord
from sitecrawl.crawling.skips import SkipCategory, SkipReason, UrlSkipped

DONE, FAILED, BAD_USAGE, FAULTS, INTERRUPTED = 0, 1, 2, 3, 130  # exit codes


_STATES = {
    DONE: "done",
    FAILED: "failed",
    BAD_USAGE: "bad-usage",
    FAULTS: "faults",
    INTERRUPTED: "interrupted",
}


class CrawlStop(NamedTuple):
    """Why a crawl ends before its queue does."""

    reason: str
    exit_code: int = DONE
    finish_reason: str = ""  # for Scrapy's stats, where the exit code does not tell it

    @classmethod
    def at_start(cls, record: UrlRecord, skipped: UrlSkipped) -> "CrawlStop":
        """Return the stop of a run that could not get its start page."""
        remedy = skipped.reason.remedy * (record.status is None or skipped.reason is SkipReason.CHALLENGE)
        if record.status in (401, 403) and not remedy:
            remedy = "sign in with user:password@ in the start, or `cookies=FILE`"
        return cls(f"cannot get {record.url}: {skipped}" + (f"; {remedy}" if remedy else ""), FAILED)

    @property
    def failed(self) -> bool:
        return self.exit_code in (FAILED, BAD_USAGE)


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
    """The result of one run."""

    start: str
    exit_code: int
    stopped: str | None  # why it ended early, if it did
    seconds: float
    counts: dict[str, int] = field(default_factory=dict)
    left_out: list[Omission] = field(default_factory=list)
    headline: list[str] = field(default_factory=list)  # what was done
    notes: list[str] = field(default_factory=list)
    open: str | None = None  # the saved start page

    @classmethod
    def of(
        cls, config: CrawlConfig, stop: CrawlStop | None, left_out: list[Omission], seconds: float
    ) -> "Outcome":
        reasons = {omission.skip_reason for omission in left_out}
        faults = any(reason.category is SkipCategory.FAULT for reason in reasons)
        code = (stop and stop.exit_code) or (
            FAILED if SkipReason.BUG in reasons else FAULTS if faults else DONE
        )
        return cls(
            config.start,
            code,
            stop.reason if stop else None,
            seconds,
            left_out=left_out,
            notes=[*config.notes],
        )

    @property
    def state(self) -> str:
        """The exit code as a word."""
        return _STATES.get(self.exit_code, "running")

    @property
    def failure(self) -> str:
        """Why the job could not be done, if it could not."""
        bugs = (
            f"a bug in sitecrawl cost {o.url}: {o.detail}"
            for o in self.left_out
            if o.skip_reason is SkipReason.BUG
        )
        return self.stopped or next(bugs, " ".join(self.notes))
