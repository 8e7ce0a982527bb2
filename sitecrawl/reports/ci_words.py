"""The sentences that the Markdown, JUnit and SARIF reports share. Each report escapes them in its own way."""

from sitecrawl.linkcheck.findings import Cause, Findings, Use
from sitecrawl.model.formatting import format_count
from sitecrawl.model.omissions import Omission


def tally(findings: Findings) -> str:
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in findings.counts.items() if count)
    return f"{format_count(findings.pages, 'page')} read. URLs: {counts or 'none'}."


def unread(findings: Findings) -> str:
    return f"{format_count(len(findings.unread), 'page')} could not be read, so some links were not checked."


def omission(one: Omission) -> str:
    return f"{one.url} ({one.detail or one.reason})"


def reach(cause: Cause) -> str:
    """Say how many links have a fault, and since when."""
    pages, known = len({use.source for use in cause.uses}), len(cause.uses) - len(cause.new_uses)
    parts = [f"{format_count(len(cause.uses), 'link')} on {format_count(pages, 'page')}"]
    if cause.in_template:
        parts.append("probably from a template")
    if known:
        parts.append(f"{known:,} in the baseline")
    if cause.failing_since:
        parts.append(f"failing since {cause.failing_since[:10]}")
    return ", ".join(parts)


def link(use: Use) -> str:
    return use.written + (f" (use {use.suggestion})" if use.suggestion else "")
