"""The HTML report of a save or a check: one file, with its style, script and data inside.

A site's text reaches the table only as JSON, which the script puts into text nodes.
"""

import json
import os
from html import escape
from importlib import resources
from pathlib import Path
from urllib.parse import quote

from sitecrawl import __version__
from sitecrawl.config import CrawlConfig
from sitecrawl.hints import HintFormatter
from sitecrawl.linkcheck.findings import Findings
from sitecrawl.linkcheck.tally import LinkTally
from sitecrawl.model import urls
from sitecrawl.model.formatting import printable
from sitecrawl.model.outcome import FAILED, Outcome
from sitecrawl.reports import browser_check, standing, tables
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import SavedSite
from sitecrawl.views import page


def of_save(config: CrawlConfig, outcome: Outcome | None, layout: Layout, format_hints: HintFormatter) -> str:
    """Return a save's report. With no outcome, it says that the run has not finished."""
    lead, data, path = "", None, config.arguments.report
    if outcome and outcome.headline and path and outcome.exit_code != FAILED:
        lead = _where(path, outcome, layout.root) + browser_check.side_by_side(outcome.compared or [])
        with SavedSite(layout) as site:
            data = tables.save_table(site, outcome, format_hints)
        data["copy"] = _address(path, layout.root) + "/"
    return _render("Saved copy", config, outcome, lead, data, format_hints)


def of_links(
    config: CrawlConfig,
    outcome: Outcome | None,
    tally: LinkTally,
    findings: Findings | None,
    format_hints: HintFormatter,
) -> str:
    data = tables.link_table(outcome, tally, findings, format_hints) if outcome and outcome.counts else None
    return _render(
        "Link check" if config.arguments.check else "Links", config, outcome, "", data, format_hints
    )


def _render(
    kind: str,
    config: CrawlConfig,
    outcome: Outcome | None,
    lead: str,
    data: dict[str, object] | None,
    format_hints: HintFormatter,
) -> str:
    said = (outcome and outcome.verdict) or standing.UNFINISHED
    if outcome:
        lead += f'<p id="summary">{escape(printable("".join(outcome.headline[:1])))}</p>'
        if notes := "".join(f"<li>{escape(format_hints(note))}" for note in outcome.notes):
            lead += f'<ul id="notes">{notes}</ul>'
    subject = str(config.folder or urls.host(config.start))
    if data:
        inert = json.dumps(data | {"site": subject}, separators=(",", ":")).replace("<", "\\u003c")
        lead += f'{_resource("table.html")}<script type="application/json" id="data">{inert}</script>'
    lead += (
        f"<footer>{escape(printable(str(config.folder or config.start)))} · sitecrawl {__version__}</footer>"
    )
    script = _resource("report.js") if data else ""
    return page.document(
        kind, printable(subject), page.dated(format_hints(said.sentence)), said.tone, lead, script
    )


def _where(report: Path, outcome: Outcome, root: Path) -> str:
    opener = f' <a href="{escape(_address(report, Path(outcome.open)))}">Open it</a>' if outcome.open else ""
    return f'<p id="where">The copy is in <code>{escape(printable(str(root.absolute())))}</code>.{opener}</p>'


def _address(report: Path, target: Path) -> str:
    """Return a link from the report. It is relative where it can be, so that both can move together."""
    try:
        return "./" + quote(os.fsencode(os.path.relpath(target, report.parent).replace(os.sep, "/")))
    except ValueError:  # another drive
        return target.absolute().as_uri()


def _resource(name: str) -> str:
    return (resources.files(__package__) / name).read_text("utf-8")
