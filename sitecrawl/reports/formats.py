"""Writing a run's report, in the format that the suffix of its name asks for."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from sitecrawl.arguments import Arguments
from sitecrawl.linkcheck import verdicts
from sitecrawl.linkcheck.findings import Findings
from sitecrawl.model.outcome import FAILED, Outcome
from sitecrawl.reports import ci
from sitecrawl.storage.disk import write_whole

if TYPE_CHECKING:
    from sitecrawl.crawling.crawl import Crawl

_FOR_CI = {".md": "markdown", ".xml": "junit", ".sarif": "sarif"}


def module_for(arguments: Arguments) -> str | None:
    """Return the name of the module that makes the report, if one is asked for."""
    if not arguments.report:
        return None
    return _FOR_CI.get(arguments.report.suffix.lower(), "html") if arguments.check else "html"


def write(
    path: Path,
    outcome: Outcome | None,
    crawl: "Crawl",
    findings: Findings | None,
    format_hints: Callable[[str], str],
) -> None:
    """Write the report.

    With no outcome it says "not finished", so that an earlier one is never taken for it.
    """
    name = module_for(crawl.config.arguments)
    if name == "html":
        from sitecrawl.reports import html

        write_whole(path, html.render(path, outcome, crawl, format_hints))
        return
    start = str(crawl.config.folder or crawl.config.start)
    findings = findings or Findings(start, None, 0, dict.fromkeys(verdicts.WORST_FIRST, 0), [], [])
    stopped = (
        (outcome.stopped or (outcome.exit_code == FAILED and outcome.failure))
        if outcome
        else "it has not finished"
    )
    findings.stopped = format_hints(stopped) if stopped else None
    write_whole(path, getattr(ci, str(name))(findings))
