"""The end of a run: plain lines for a person, and the outcome file for a program."""

import json
from collections import Counter, defaultdict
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
from sitecrawl.quirks import software
from sitecrawl.storage.disk import write_whole

# Lines that a summary tries to stay within, so that it fits on a screen.
_SCREEN_LINES = 23
# Lines of those that are kept for the verdict and the headings.
_RESERVED_LINES = 3
# Lines of the headline that count against the screen.
_HEADLINE_LINES = 3
# Example URLs for each reason of a category. The categories are listed in this order.
_MOST_EXAMPLES = {
    SkipCategory.FAULT: 5,
    SkipCategory.ANSWER: 3,
    SkipCategory.LIMIT: 1,
    SkipCategory.UNSEEN: 2,
    SkipCategory.CHOICE: 2,
}
# Lines that each give a ground for merging addresses, or for not asking for them.
_MOST_GROUNDS = 5
# Sorts of address that are named on such a line.
_MOST_SORTS = 2
# Entries that are shown of any other list.
_MOST_NAMED = 5

# Causes in the list of what to mend.
_MOST_CAUSES = 30
# Causes with one verdict, which leaves room for those with another.
_MOST_OF_A_VERDICT = 20
# Links that are shown for one cause.
_MOST_USES = 3

# Characters of a sort of address.
_LONGEST_SORT = 50
# Characters of a link as it is written.
_LONGEST_LINK = 100
# Characters of an entry in a list.
_LONGEST_ENTRY = 240
# Characters of the advice on a cause.
_LONGEST_ADVICE = 400

_SEE_THE_REPORT = "`report=FILE.html` shows them all"


# The summary of any run.


def lines(outcome: Outcome) -> list[str]:
    """Return the summary. Examples are left out until it fits on a screen, the least urgent first."""
    merged = _merged_lines(outcome.merged)
    headline = outcome.headline[:_HEADLINE_LINES]
    room = _SCREEN_LINES - _RESERVED_LINES - len(headline) - len(merged) - len(outcome.notes)

    summary = [*_opening_lines(outcome), *merged, *_left_out_lines(outcome.left_out, room), *outcome.notes]
    return [printable(line) for line in summary]


def _opening_lines(outcome: Outcome) -> Iterator[str]:
    """Yield the verdict, the pages that differ from the original, the counts, and why the run stopped."""
    has_failed = outcome.exit_code in (FAILED, BAD_USAGE)
    error = outcome.stopped if has_failed else None
    if outcome.verdict and not error:
        yield str(outcome.verdict)

    differing = [page for page in outcome.compared or () if page.differences] + outcome.lacking
    for page in differing[:_MOST_NAMED]:
        yield f"  {shortened(page.url)}: {'; '.join(page.differences)}"
    if len(differing) > _MOST_NAMED:
        yield f"  and {len(differing) - _MOST_NAMED:,} more; {_SEE_THE_REPORT}"

    yield from outcome.headline

    verdict_says_why = not outcome.headline and outcome.exit_code == FAULTS
    if error:
        yield f"Error: {error}"
    elif outcome.stopped and not verdict_says_why:
        yield f"Stopped: {outcome.stopped}"


def _merged_lines(by_evidence: Counter[str]) -> list[str]:
    if not by_evidence:
        return []

    heading = f"Merged, as each is the same as a saved address: {by_evidence.total():,}"
    return [heading, *(f"      {line}" for line in _by_ground(by_evidence, {}))]


def _left_out_lines(left_out: Omissions, room: int) -> Iterator[str]:
    """Yield a line for each reason, with as many examples as fit into `room` lines."""
    if not left_out.counts:
        return

    examples = {}
    for category in _MOST_EXAMPLES:
        for reason in SkipReason:
            if reason.category is category and left_out.counts[reason]:
                examples[reason] = _examples(left_out, reason)
    _drop_examples(examples, room - len(examples))

    yield "Left out:"
    for reason, shown in examples.items():
        yield f"  {left_out.counts[reason]:,} {reason.with_remedy}"
        for example in shown:
            yield f"      {example}"


def _drop_examples(examples: dict[SkipReason, list[str]], room: int) -> None:
    """Shorten the longest lists until all fit. A fault keeps one example, as does what was not asked for."""
    while sum(map(len, examples.values())) > room:
        dispensable = []
        for reason, shown in reversed(examples.items()):
            fewest = 1 if reason.category is SkipCategory.FAULT or reason in UNASKED else 0
            if len(shown) > fewest:
                dispensable.append(shown)

        if not dispensable:
            return
        max(dispensable, key=len).pop()


def _examples(left_out: Omissions, reason: SkipReason) -> list[str]:
    if reason in UNASKED:
        # A shape means little to a person, so its first address stands for it.
        details = Counter[str]()
        first_addresses: dict[str, str] = {}
        for omission in left_out.having(reason):
            details[omission.detail] += 1
            first_addresses.setdefault(omission.detail, f"such as {urls.target(omission.url)}")
        return _by_ground(details, first_addresses)

    examples = []
    for omission in islice(left_out.having(reason), _MOST_EXAMPLES[reason.category]):
        example = shortened(omission.url)
        if omission.detail:
            example += f" ({shortened(omission.detail)})"
        if reason.category is SkipCategory.ANSWER and omission.referrer:
            example += f", linked from {shortened(omission.referrer)}"
        examples.append(example)
    return examples


def _by_ground(details: Counter[str], examples: Mapping[str, str]) -> list[str]:
    """Return a line for each of the commonest grounds not to save addresses, with the sorts that it covers.

    A detail is "shape: why" or "Software: sort". The ground is the why, or the software.
    `examples` has the words to show in place of a detail's shape.
    """
    grounds = defaultdict[str, Counter[str]](Counter)
    for detail, count in details.items():
        subject, _, rest = detail.rpartition(": ")
        if subject in software.NAMES:
            grounds[f"known from {subject}"][rest] += count
        else:
            grounds[rest][examples.get(detail, subject)] += count

    largest_first = sorted(grounds, key=lambda ground: -grounds[ground].total())
    return [_ground_line(ground, grounds[ground]) for ground in largest_first[:_MOST_GROUNDS]]


def _ground_line(ground: str, sorts: Counter[str]) -> str:
    line = f"{sorts.total():,} {ground}"
    named = [shortened(sort, _LONGEST_SORT) for sort, _ in sorts.most_common(_MOST_SORTS) if sort]
    if not named:
        return line

    if len(sorts) > _MOST_SORTS:
        named.append(f"and {len(sorts) - _MOST_SORTS:,} more")
    return f"{line}: {'; '.join(named)}"


# What a check of links leaves to do.


def work_list(findings: Findings) -> Iterator[str]:
    yield from _to_mend_lines(findings)

    if known := sum(use.known for cause in findings.failures for use in cause.uses):
        yield f"In the baseline, and so not failing: {format_count(known, 'link')}."

    moved = [_describe_move(cause) for cause in findings.others if cause.verdict == MOVED]
    yield from _list_lines("Mended, so `update_baseline=1` takes them out of the baseline", findings.mended)
    yield from _list_lines("Moved for good", moved)
    yield from _list_lines("In the sitemap, but not there", findings.dead_in_sitemap)
    yield from _list_lines("Pages that nothing links to", findings.orphans)
    yield from _list_lines("Left to mend by hand", findings.unfixed)

    if findings.fixed:
        yield "Changed in the files; build and check again:"
        for line in findings.fixed:
            yield f"  {line}"
    elif findings.fixed is not None:
        yield "No file was changed."


def _to_mend_lines(findings: Findings) -> Iterator[str]:
    causes = [cause for cause in findings.failures if cause.new_uses]
    if not causes:
        return

    links = sum(len(cause.new_uses) for cause in causes)
    yield f"To mend: {format_count(len(causes), 'cause')}, in {format_count(links, 'link')}."

    shown = Counter[str]()  # by verdict
    for cause in causes:
        if shown.total() < _MOST_CAUSES and shown[cause.verdict] < _MOST_OF_A_VERDICT:
            shown[cause.verdict] += 1
            yield from _cause_lines(cause, findings)

    if len(causes) > shown.total():
        yield f"  and {len(causes) - shown.total():,} more; {_SEE_THE_REPORT}"


def _cause_lines(cause: Cause, findings: Findings) -> Iterator[str]:
    since = f"; failing since {cause.failing_since}" if cause.failing_since else ""
    yield f"  {cause.verdict}: {shortened(findings.name(cause))} ({shortened(cause.reason)}{since})"

    uses = cause.new_uses
    pages = len({use.source for use in uses})
    if cause.in_template:
        yield f"    on {pages:,} of {findings.pages:,} pages, so most likely in a template; for instance"

    distinct = list({(use.place, use.written): use for use in uses}.values())
    shown = distinct[:1] if cause.in_template else distinct[:_MOST_USES]
    for use in shown:
        advice = f"; use {shortened(findings.short(use.suggestion))}" if use.suggestion else ""
        yield f"    on {shortened(use.place)} as {shortened(use.written, _LONGEST_LINK)}{advice}"
    if len(uses) > len(shown) and not cause.in_template:
        yield f"    and {len(uses) - len(shown):,} more, on {format_count(pages, 'page')} in all"

    if uses[0].lead:
        yield f"    {shortened(uses[0].lead, _LONGEST_ADVICE)}"


def _describe_move(cause: Cause) -> str:
    use = cause.uses[0]
    if use.suggestion:
        move = f"{use.url} -> {use.suggestion}"
    else:
        move = f"{use.url} ({cause.reason}, a front page or a sign-in)"
    return f"{use.place}: {move}" if use.line else move


def _list_lines(heading: str, entries: Sequence[str]) -> Iterator[str]:
    if not entries:
        return

    yield f"{heading} ({len(entries):,}):"
    for entry in entries[:_MOST_NAMED]:
        yield f"  {shortened(entry, _LONGEST_ENTRY)}"
    if len(entries) > _MOST_NAMED:
        yield f"  and {len(entries) - _MOST_NAMED:,} more"


# The outcome file.


def outcome_fields(spider: str, outcome: Outcome | None) -> dict[str, object]:
    """Return the file's fields. With no outcome, they say "running", which stays if the run dies."""
    known = outcome or Outcome("", -1, None, 0.0)  # -1 is no exit code, so its state is "running"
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
