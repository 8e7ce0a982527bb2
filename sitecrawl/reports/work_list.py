"""The findings of a check, as lines for a terminal: what to mend, and where."""

from collections.abc import Iterator, Sequence

from sitecrawl.linkcheck.findings import Cause, Findings
from sitecrawl.linkcheck.verdicts import MOVED
from sitecrawl.model.formatting import format_count, shortened

_CAUSES, _OF_A_VERDICT, _USES, _NAMED = 30, 20, 3, 5
_ALL = "`report=FILE.html` shows them all"


def lines(findings: Findings) -> Iterator[str]:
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
    moved = [f"{c.uses[0].url} -> {c.uses[0].suggestion}" for c in findings.others if c.verdict == MOVED]
    yield from _named("Mended, so `update_baseline=1` takes them out of the baseline", findings.mended)
    yield from _named("Moved for good", moved)
    yield from _named("In the sitemap, but not there", findings.dead_in_sitemap)
    yield from _named("Pages that nothing links to", findings.orphans)


def _cause(cause: Cause, findings: Findings) -> Iterator[str]:
    uses, since = cause.new_uses, f"; failing since {cause.failing_since}" * bool(cause.failing_since)
    yield f"  {cause.verdict}: {shortened(findings.name(cause))} ({shortened(cause.reason)}{since})"
    pages = len({use.source for use in uses})
    if cause.in_template:
        yield f"    on {pages:,} of {findings.pages:,} pages, so most likely in a template; for instance"
    listed = uses[: 1 if cause.in_template else _USES]
    for use in listed:
        better = f"; use {shortened(findings.short(use.suggestion))}" if use.suggestion else ""
        yield f"    on {shortened(use.place)} as {shortened(use.written, 100)}{better}"
    if len(uses) > len(listed) and not cause.in_template:
        yield f"    and {len(uses) - len(listed):,} more, on {format_count(pages, 'page')} in all"


def _named(heading: str, names: Sequence[str]) -> Iterator[str]:
    if names:
        yield f"{heading} ({len(names):,}):"
        yield from (f"  {shortened(name, 240)}" for name in names[:_NAMED])
    if len(names) > _NAMED:
        yield f"  and {len(names) - _NAMED:,} more"
