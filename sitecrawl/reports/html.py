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
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.hints import HintFormatter
from sitecrawl.linkcheck.collector import LinkCollector
from sitecrawl.mirror.saver import SiteSaver
from sitecrawl.model import urls
from sitecrawl.model.formatting import printable
from sitecrawl.model.outcome import Outcome
from sitecrawl.reports import standing, tables
from sitecrawl.storage.site import SavedSite
from sitecrawl.views import page


def render(path: Path, outcome: Outcome | None, crawl: Crawl, format_hints: HintFormatter) -> str:
    """Return the report that is to lie at `path`. With no outcome, it says that the run has not finished."""
    sink, config = crawl.sink, crawl.config
    kind = (
        "Saved copy" if isinstance(sink, SiteSaver) else "Link check" if config.arguments.check else "Links"
    )
    said = standing.failure(outcome) if outcome else standing.UNFINISHED
    lead, data = "", None
    if outcome and outcome.counts and isinstance(sink, LinkCollector):
        findings = sink.review.findings if sink.review else None
        said = said or standing.of_links(outcome, findings)
        data = tables.link_table(outcome, sink.tally, findings, format_hints)
    elif outcome and outcome.counts and isinstance(sink, SiteSaver):
        said, lead = said or standing.of_save(outcome), _where(path, outcome, sink.layout.root)
        with SavedSite(sink.layout) as site:
            data = tables.save_table(crawl, site, outcome, format_hints) | {
                "copy": _address(path, sink.layout.root) + "/"
            }
    said = said or standing.Standing("this run was stopped before it had any result; run it again.", "warn")
    if outcome:
        notes = "".join(f"<li>{escape(format_hints(note))}" for note in outcome.notes)
        lead += (
            f'<p id="summary">{escape(printable("".join(outcome.headline[:1])))}</p>'
            + f'<ul id="notes">{notes}</ul>' * bool(notes)
        )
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
