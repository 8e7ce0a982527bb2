"""Grouping the links that are not fine by what must be mended."""

from collections.abc import Iterable, Mapping

from sitecrawl.linkcheck import verdicts
from sitecrawl.linkcheck.baseline import Baseline
from sitecrawl.linkcheck.checker import Judged
from sitecrawl.linkcheck.findings import Cause, Use
from sitecrawl.linkcheck.occurrences import LinkOccurrence
from sitecrawl.linkcheck.verdicts import Verdict
from sitecrawl.model import urls

_TEMPLATE_PAGES = 5  # at least, and half of all


def group(
    judged: Iterable[Judged], pages: int, baseline: Baseline | None, failing_since: Mapping[str, str]
) -> list[Cause]:
    """Return the causes, those with new uses first, then the worst, then the most widespread."""
    causes: dict[tuple[str, str, str], Cause] = {}
    for link, verdict in judged:
        sort, target = of(link, verdict)
        since = failing_since.get(link.address)
        cause = causes.setdefault(
            (verdict.verdict, sort, target),
            Cause(verdict.verdict, sort, target, verdict.reason, verdict.status, since),
        )
        cause.failing_since = min(filter(None, (since, cause.failing_since)), default=None)
        known = bool(baseline and verdict.verdict in verdicts.FAILING and baseline.excuses(link))
        if baseline and verdict.verdict == verdicts.UNVERIFIED:
            baseline.note_unverified(link)
        text = link.label.text
        cause.uses.append(
            Use(
                link.address, link.source, link.file, link.line, link.written, text, verdict.suggestion, known
            )
        )
    spread = {}
    for cause in causes.values():
        cause.uses.sort(key=lambda use: (use.known, use.file or use.source, use.line or 0, use.url))
        spread[id(cause)] = len({use.source for use in cause.uses})
        cause.in_template = spread[id(cause)] >= max(_TEMPLATE_PAGES, pages / 2)
    worst = verdicts.WORST_FIRST.index
    return sorted(causes.values(), key=lambda c: (not c.new_uses, worst(c.verdict), -spread[id(c)], c.target))


def of(link: LinkOccurrence, verdict: Verdict) -> tuple[str, str]:
    """Return the sort and the target of a link's cause."""
    if not urls.is_web(link.url) or verdict.reason == verdicts.INVALID:
        return "malformed", "file:" if link.url.lower().startswith("file:") else link.url
    if verdict.verdict == verdicts.MISSING_ANCHOR:
        return "anchor", link.address
    if verdict.status is None and not link.internal and "after a redirect" not in verdict.reason:
        return "host", urls.origin(link.url)
    return "page", link.url
