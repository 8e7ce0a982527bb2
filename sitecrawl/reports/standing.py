"""Whether a run's result is whole, and what to do next: the first thing that a report says."""

from typing import NamedTuple

from sitecrawl.linkcheck.findings import Findings
from sitecrawl.linkcheck.verdicts import UNVERIFIED
from sitecrawl.model.formatting import format_count
from sitecrawl.model.outcome import BAD_USAGE, FAILED, Outcome
from sitecrawl.model.reasons import NARROWING, SkipReason


class Standing(NamedTuple):
    """A sentence, which may hold `name=value` hints, and its tone: good, warn or bad."""

    sentence: str
    tone: str


NO_RESULT = Standing("this run was stopped before it had any result; run it again.", "warn")
UNFINISHED = Standing(
    "this run has not finished; if it is no longer going, run the same command again.", "warn"
)


def failure(outcome: Outcome) -> Standing | None:
    if outcome.exit_code in (FAILED, BAD_USAGE):
        return Standing(f"this run failed: {outcome.failure.rstrip('.')}.", "bad")
    return None


def of_save(outcome: Outcome) -> Standing:
    if missing := outcome.gaps("URL"):
        return Standing(f"the copy is not whole: {missing}.", "warn")
    reasons = outcome.left_out.counts
    if (
        barred := reasons[SkipReason.ROBOTS]
        + reasons[SkipReason.DENIED]
        + reasons[SkipReason.MAX_SIZE]
        + reasons[SkipReason.TRAP]
    ):
        kept_out = f"{format_count(barred, 'URL')} that were refused, too large or in a trap"
        return Standing(
            f"the copy has all that could be had, which leaves out {kept_out}; see whether you need them.",
            "warn",
        )
    if assets := reasons[SkipReason.OTHER_HOST_ASSET]:
        needed = format_count(assets, "file")
        return Standing(
            (
                f"the site is saved whole, but its pages need {needed} from "
                "other hosts; `assets=all` saves those."
            ),
            "warn",
        )
    dead = reasons[SkipReason.NOT_FOUND]
    own = f", though the site itself lacks {format_count(dead, 'URL')} that it links to" if dead else ""
    narrowed = " of what you asked for" if any(reason in NARROWING for reason in reasons) else ""
    return Standing(f"the copy{narrowed} is whole{own}; there is nothing more to do.", "good")


def of_links(outcome: Outcome, findings: Findings | None) -> Standing:
    new = [cause for cause in findings.failures if cause.new_uses] if findings else []
    failing = (
        f"{format_count(sum(len(cause.new_uses) for cause in new), 'failing link')}, "
        f"from {format_count(len(new), 'cause')}"
    )
    pages = format_count(outcome.counts.get("pages", 0), "page")
    if missing := outcome.gaps("page"):
        so_far = f", with {failing} so far" if new else ""
        return Standing(
            f"only part of the site was read ({pages}{so_far}): {missing}.", "bad" if new else "warn"
        )
    if not findings:
        return Standing(
            f"the links of {pages} are listed, and none was checked; `check=1` does that.", "good"
        )
    if new:
        return Standing(
            f"the check of {pages} is complete, and found {failing}; mend them from the top.", "bad"
        )
    known = sum(len(cause.uses) for cause in findings.failures)
    doubts = [f"{known:,} in the baseline still fail"] if known else []
    if unverified := findings.counts[UNVERIFIED]:
        doubts.append(f"{unverified:,} could not be verified")
    if doubts:
        return Standing(
            (
                f"the check of {pages} is complete, and no link newly fails, "
                f"but {' and '.join(doubts)}; look at those."
            ),
            "warn",
        )
    return Standing(f"the check of {pages} is complete, and no link fails; there is nothing to do.", "good")
