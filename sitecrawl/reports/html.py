"""The HTML report of a save or a check: one file, with its style, script and data inside.

A site's text reaches the table only as JSON, which the script puts into text nodes.
"""

import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from sitecrawl import __version__
from sitecrawl.config import CrawlConfig
from sitecrawl.hints import HintFormatter
from sitecrawl.linkcheck.findings import Findings
from sitecrawl.linkcheck.tally import LinkTally
from sitecrawl.model import urls
from sitecrawl.model.formatting import printable
from sitecrawl.model.outcome import FAILED, ComparedPage, Outcome
from sitecrawl.reports import standing, tables
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import SavedSite
from sitecrawl.views import page


class _SavedCopy(NamedTuple):
    """What a save's report says of the copy, above its table."""

    folder: str
    front_page: str | None  # the link to it from the report
    compared: list[ComparedPage]  # with their originals, those that differ first


def of_save(config: CrawlConfig, outcome: Outcome | None, layout: Layout, format_hints: HintFormatter) -> str:
    """Return a save's report. With no outcome, it says that the run has not finished."""
    report = config.arguments.report
    if not report or not outcome or not outcome.headline or outcome.exit_code == FAILED:
        return _render("Saved copy", config, outcome, format_hints)

    copy = _SavedCopy(
        folder=str(layout.root.absolute()),
        front_page=_link_from(report, Path(outcome.open)) if outcome.open else None,
        compared=sorted(outcome.compared or [], key=lambda compared: not compared.differences),
    )

    with SavedSite(layout) as site:
        data = tables.save_table(site, outcome, format_hints)
    data["copy"] = _link_from(report, layout.root) + "/"

    return _render("Saved copy", config, outcome, format_hints, data, copy)


def of_links(
    config: CrawlConfig,
    outcome: Outcome | None,
    tally: LinkTally,
    findings: Findings | None,
    format_hints: HintFormatter,
) -> str:
    """Return the report of a list or a check of links."""
    kind = "Link check" if config.arguments.check else "Links"
    if not outcome or not outcome.counts:
        return _render(kind, config, outcome, format_hints)

    data = tables.link_table(outcome, tally, findings, format_hints)
    return _render(kind, config, outcome, format_hints, data)


def _render(
    kind: str,
    config: CrawlConfig,
    outcome: Outcome | None,
    format_hints: HintFormatter,
    data: dict[str, object] | None = None,
    copy: _SavedCopy | None = None,
) -> str:
    verdict = standing.UNFINISHED
    headline = None
    notes = []
    if outcome:
        verdict = outcome.verdict or verdict
        headline = outcome.headline[0] if outcome.headline else ""
        notes = [format_hints(note) for note in outcome.notes]

    site = str(config.folder or urls.host(config.start))
    return page.render(
        "reports/run.html",
        kind=kind,
        subject=printable(site),
        sentence=page.dated(format_hints(verdict.sentence)),
        tone=verdict.tone,
        copy=copy,
        headline=headline,
        notes=notes,
        data=data | {"site": site} if data else None,
        start=str(config.folder or config.start),
        version=__version__,
    )


def _link_from(report: Path, target: Path) -> str:
    """Return a link from the report. It is relative where it can be, so that both can move together."""
    try:
        relative = os.path.relpath(target, report.parent)
        return "./" + quote(os.fsencode(relative.replace(os.sep, "/")))
    except ValueError:  # another drive
        return target.absolute().as_uri()
