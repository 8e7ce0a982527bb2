"""The end of a run: plain lines for a person, and the outcome file for a program."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from sitecrawl.linkcheck.findings import Cause, Findings
from sitecrawl.linkcheck.verdicts import MOVED
from sitecrawl.model import urls
from sitecrawl.model.formatting import format_count, printable, shortened
from sitecrawl.model.omissions import Omissions
from sitecrawl.model.outcome import BAD_USAGE, FAILED, FAULTS, GOOD, Outcome
from sitecrawl.model.reasons import UNASKED, SkipCategory, SkipReason
from sitecrawl.storage.disk import write_whole

# The most URLs for each reason, in this order.
_SHOWN = {
    SkipCategory.FAULT: 5,
    SkipCategory.ANSWER: 3,
    SkipCategory.LIMIT: 1,
    SkipCategory.UNSEEN: 2,
    SkipCategory.CHOICE: 2,
}
_SCREEN, _MOST_SHAPES = 23, 5  # lines


def lines(outcome: Outcome) -> list[str]:
    """Return the summary. Examples are left out until it fits on a screen, the least urgent first."""
    has_failed = outcome.exit_code in (FAILED, BAD_USAGE)
    found = [str(outcome.verdict)] if outcome.verdict and not (has_failed and outcome.stopped) else []
    differing = [page for page in outcome.compared or () if page.differences]
    found += (f"  {shortened(page.url)}: {'; '.join(page.differences)}" for page in differing[:_NAMED])
    if len(differing) > _NAMED:
        found.append(f"  and {len(differing) - _NAMED:,} more; {_ALL}")
    found += outcome.headline
    if outcome.stopped and (has_failed or outcome.headline or outcome.exit_code != FAULTS):
        found.append(f"{'Error' if has_failed else 'Stopped'}: {outcome.stopped}")
    merged = _merged(outcome.merged)
    found += merged
    left_out = outcome.left_out
    if left_out.counts:
        found.append("Left out:")
    in_order = [reason for category in _SHOWN for reason in SkipReason if reason.category is category]
    examples = {reason: _examples(left_out, reason) for reason in in_order if left_out.counts[reason]}
    room = _SCREEN - len(outcome.headline[:3]) - 3 - len(examples) - len(outcome.notes) - len(merged)
    while sum(map(len, examples.values())) > room and (longest := _most_dispensable(examples)):
        longest.pop()
    for reason, shown in examples.items():
        found += [f"  {left_out.counts[reason]:,} {reason.with_remedy}", *(f"      {line}" for line in shown)]
    return [printable(line) for line in (*found, *outcome.notes)]


def _merged(by_evidence: Counter[str]) -> list[str]:
    if not by_evidence:
        return []
    heading = f"Merged, as each is the same as a saved address: {by_evidence.total():,}"
    return [heading, *(f"      {line}" for line in _by_ground(by_evidence, {}))]


def _most_dispensable(examples: dict[SkipReason, list[str]]) -> list[str] | None:
    """A fault keeps one example, and so does what was never asked for."""
    spare = [
        shown
        for reason, shown in reversed(examples.items())
        if len(shown) > (reason.category is SkipCategory.FAULT or reason in UNASKED)
    ]
    return max(spare, key=len, default=None)


def _examples(left_out: Omissions, reason: SkipReason) -> list[str]:
    if reason in UNASKED:
        # A shape means little to a person, so its first address stands for it.
        details = Counter[str]()
        examples: dict[str, str] = {}
        for omission in left_out.having(reason):
            details[omission.detail] += 1
            examples.setdefault(omission.detail, f"such as {urls.target(omission.url)}")
        return _by_ground(details, examples)
    shown = []
    for omission in islice(left_out.having(reason), _SHOWN[reason.category]):
        detail = f" ({shortened(omission.detail)})" if omission.detail else ""
        blamed = reason.category is SkipCategory.ANSWER and omission.referrer
        source = f", linked from {shortened(omission.referrer or '')}" if blamed else ""
        shown.append(f"{shortened(omission.url)}{detail}{source}")
    return shown


def _by_ground(details: Counter[str], examples: Mapping[str, str]) -> list[str]:
    """Return a line for each ground not to save addresses. A detail is "shape: why" or "Software: sort"."""
    groups: dict[str, Counter[str]] = {}
    for detail, count in details.items():
        what, _, why = detail.rpartition(": ")
        is_software = what[:1].isupper()
        witness, sort = (f"known from {what}", why) if is_software else (why, examples.get(detail, what))
        groups.setdefault(witness, Counter())[sort] += count
    shown = []
    for witness, sorts in sorted(groups.items(), key=lambda group: -group[1].total())[:_MOST_SHAPES]:
        named = "; ".join(shortened(sort, 50) for sort, _ in sorts.most_common(2) if sort)
        more = f"; and {len(sorts) - 2:,} more" if len(sorts) > 2 else ""
        shown.append(f"{sorts.total():,} {witness}" + (f": {named}{more}" if named else ""))
    return shown


_CAUSES, _OF_A_VERDICT, _USES, _NAMED = 30, 20, 3, 5
_ALL = "`report=FILE.html` shows them all"


def work_list(findings: Findings) -> Iterator[str]:
    new = [cause for cause in findings.failures if cause.new_uses]
    if new:
        links = format_count(sum(len(cause.new_uses) for cause in new), "link")
        yield f"To mend: {format_count(len(new), 'cause')}, in {links}."
    shown: list[Cause] = []
    for cause in new:
        if len(shown) < _CAUSES and sum(other.verdict == cause.verdict for other in shown) < _OF_A_VERDICT:
            shown.append(cause)
            yield from _cause(cause, findings)
    if len(new) > len(shown):
        yield f"  and {len(new) - len(shown):,} more; {_ALL}"
    if known := sum(use.known for cause in findings.failures for use in cause.uses):
        yield f"In the baseline, and so not failing: {format_count(known, 'link')}."
    moved = [_moved(cause) for cause in findings.others if cause.verdict == MOVED]
    yield from _named("Mended, so `update_baseline=1` takes them out of the baseline", findings.mended)
    yield from _named("Moved for good", moved)
    yield from _named("In the sitemap, but not there", findings.dead_in_sitemap)
    yield from _named("Pages that nothing links to", findings.orphans)
    yield from _named("Left to mend by hand", findings.unfixed)
    if findings.fixed is not None:
        yield "Changed in the files; build and check again:" if findings.fixed else "No file was changed."
        yield from (f"  {line}" for line in findings.fixed)


def _moved(cause: Cause) -> str:
    use = cause.uses[0]
    said = (
        f"{use.url} -> {use.suggestion}"
        if use.suggestion
        else f"{use.url} ({cause.reason}, a front page or a sign-in)"
    )
    return f"{use.place}: {said}" if use.line else said


def _cause(cause: Cause, findings: Findings) -> Iterator[str]:
    uses, since = cause.new_uses, f"; failing since {cause.failing_since}" if cause.failing_since else ""
    yield f"  {cause.verdict}: {shortened(findings.name(cause))} ({shortened(cause.reason)}{since})"
    pages = len({use.source for use in uses})
    if cause.in_template:
        yield f"    on {pages:,} of {findings.pages:,} pages, so most likely in a template; for instance"
    listed = [*{(use.place, use.written): use for use in uses}.values()][: 1 if cause.in_template else _USES]
    for use in listed:
        better = f"; use {shortened(findings.short(use.suggestion))}" if use.suggestion else ""
        yield f"    on {shortened(use.place)} as {shortened(use.written, 100)}{better}"
    if len(uses) > len(listed) and not cause.in_template:
        yield f"    and {len(uses) - len(listed):,} more, on {format_count(pages, 'page')} in all"
    if uses[0].lead:
        yield f"    {shortened(uses[0].lead, 400)}"


def _named(heading: str, names: Sequence[str]) -> Iterator[str]:
    if names:
        yield f"{heading} ({len(names):,}):"
        yield from (f"  {shortened(name, 240)}" for name in names[:_NAMED])
    if len(names) > _NAMED:
        yield f"  and {len(names) - _NAMED:,} more"


def outcome_fields(spider: str, outcome: Outcome | None) -> dict[str, object]:
    """Return the file's fields. With no outcome, they say "running", which stays if the run dies."""
    known = outcome or Outcome("", -1, None, 0.0)
    return {
        "spider": spider,
        "state": known.state,
        "exit_code": outcome and outcome.exit_code,
        "verdict": str(known.verdict) if known.verdict else None,
        "whole": bool(known.verdict and known.verdict.tone == GOOD),
        "start": known.start or None,
        "stopped": known.stopped,
        "seconds": round(known.seconds, 3),
        "open": known.open,
        "counts": known.counts,
        "left_out": {reason.code: number for reason, number in known.left_out.counts.items()},
    }


def write_outcome(path: Path, record: dict[str, object]) -> None:
    write_whole(path, json.dumps(record, indent=2) + "\n")
