"""A check's findings as Markdown that fits a pull-request comment.

Whatever a site wrote goes in a code span, where it makes no markup, mention or link. A list that is cut
short says how much is missing.
"""

import re
from collections.abc import Sequence

from sitecrawl.linkcheck.findings import Cause, Findings
from sitecrawl.model.formatting import format_count, printable, shortened
from sitecrawl.reports import ci_words

# In bytes. One list of failures and six others, with the opening, stay below GitHub's 65,536 characters.
_ROOM_FOR_FAILURES, _ROOM_FOR_A_LIST = 36_000, 3_000
_USES_SHOWN = 5


def render(findings: Findings) -> str:
    new = [cause for cause in findings.failures if cause.new_uses]
    known = [cause for cause in findings.failures if not cause.new_uses]
    blocks = [f"## Link check: {_result(findings, len(new), len(known))}"]
    if findings.stopped:
        blocks.append(f"**The check stopped early:** {_code(findings.stopped)}")
    if findings.unread:
        blocks.append(f"**{ci_words.unread(findings)}**")
        blocks.append(_fit([f"- {_code(ci_words.omission(one))}" for one in findings.unread]))
    blocks.append(f"{_code(findings.start)}: {ci_words.tally(findings)}")
    if new:
        blocks += ["### To mend", _failures(new)]
    lists = {
        "Known failures, in the baseline": [_cause(cause, 0) for cause in known],
        "Mended, and can leave the baseline": [f"- {_code(entry)}" for entry in findings.mended],
        "Unverified or moved": [_cause(cause, 1) for cause in findings.others],
        "Dead in the sitemap": [f"- {_code(url)}" for url in findings.dead_in_sitemap],
        "Pages that nothing links to": [f"- {_code(page)}" for page in findings.orphans],
    }
    for title, entries in lists.items():
        if entries:
            blocks += [f"<details><summary>{title} ({len(entries):,})</summary>", _fit(entries), "</details>"]
    return "\n\n".join(blocks) + "\n"


def _result(findings: Findings, new: int, known: int) -> str:
    noun = "new failure" if any(use.known for cause in findings.failures for use in cause.uses) else "failure"
    found = format_count(new, noun) if new else f"no {noun}s"
    found += f", {known:,} known" if known else ""
    return f"incomplete, with {found} so far" if findings.stopped or findings.unread else found


def _failures(causes: list[Cause]) -> str:
    """List the causes, with fewer links each where that lets more of them be named."""
    entries = [_cause(cause, _USES_SHOWN) for cause in causes]
    if sum(len(entry.encode()) + 1 for entry in entries) > _ROOM_FOR_FAILURES:
        entries = [_cause(cause, 1) for cause in causes]
    return _fit(entries, _ROOM_FOR_FAILURES)


def _cause(cause: Cause, shown: int) -> str:
    lines = [f"- **{cause.verdict}** {_code(cause.target)}: {_code(cause.reason)}, {ci_words.reach(cause)}"]
    uses = cause.new_uses
    for use in uses[:shown]:
        advice = f", use {_code(use.suggestion)}" if use.suggestion else ""
        lines.append(f"  - {_code(use.place)}: {_code(use.written)}{advice}")
    if 0 < shown < len(uses):
        lines.append(f"  - and {len(uses) - shown:,} more")
    return "\n".join(lines)


def _fit(entries: Sequence[str], room: int = _ROOM_FOR_A_LIST) -> str:
    for number, entry in enumerate(entries):
        room -= len(entry.encode()) + 1
        if room < 0:
            return "\n".join([*entries[:number], f"- and {len(entries) - number:,} more, not shown here"])
    return "\n".join(entries)


def _code(text: str) -> str:
    text = shortened(printable(text), 240).strip() or '""'
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
