"""The HTML report: one file, with its style, script and data inside.

A site's text reaches the page only as JSON, which the script puts into text nodes. The page's own
Content-Security-Policy admits that one script, and no network.
"""

import base64
import hashlib
import json
from datetime import UTC, datetime
from importlib import resources
from pathlib import Path
from string import Template

from sitecrawl import __version__
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.crawling.outcome import Outcome
from sitecrawl.linkcheck.collector import LinkCollector
from sitecrawl.mirror.saver import SiteSaver
from sitecrawl.parsing import urls
from sitecrawl.reports import outcome_file, tables
from sitecrawl.reports.formatting import printable
from sitecrawl.storage.site import SavedSite


def write(path: Path, outcome: Outcome, crawl: Crawl, format_hints: tables.HintFormatter) -> None:
    stopped = [f"Stopped: {outcome.stopped}"] if outcome.stopped else []
    data = {
        "site": urls.host(outcome.start),
        "about": f"{outcome.start} · {datetime.now(UTC):%Y-%m-%d %H:%M} UTC · sitecrawl {__version__}",
        "summary": printable(outcome.headline[0]) if outcome.headline else "",
        "notes": [format_hints(note) for note in (*stopped, *outcome.notes)],
        **(_table(outcome, crawl, format_hints)),
    }
    outcome_file.write_whole(path, page(data))


def _table(outcome: Outcome, crawl: Crawl, format_hints: tables.HintFormatter) -> dict[str, object]:
    if isinstance(crawl.sink, LinkCollector):
        return tables.of_links(outcome, crawl.sink.tally, format_hints)
    assert isinstance(crawl.sink, SiteSaver)
    with SavedSite(crawl.sink.layout) as site:
        files = {
            str(f.url): (str(f.path), f.capture.media_type, f.capture.size) for f in site.manifest.files()
        }
    return tables.of_save(crawl.records(), files, format_hints)


def page(data: dict[str, object]) -> str:
    script = _part("report.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    inert = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return Template(_part("report.html")).substitute(
        style=_part("report.css"), script=script, digest=digest, data=inert
    )


def _part(name: str) -> str:
    return (resources.files(__package__) / name).read_text("utf-8")
