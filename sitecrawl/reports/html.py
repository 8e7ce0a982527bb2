"""The HTML report: one file, with its style, script and data inside.

A site's text reaches the page only as JSON, which the script puts into text nodes. The page's own
Content-Security-Policy admits that one script, and no network.
"""

import base64
import hashlib
import json
from contextlib import closing
from datetime import UTC, datetime
from importlib import resources
from pathlib import Path
from string import Template

from sitecrawl import __version__
from sitecrawl.crawling.crawl import Walk
from sitecrawl.crawling.outcome import Outcome
from sitecrawl.linkcheck.collector import LinkWalk
from sitecrawl.mirror.saver import SavingWalk
from sitecrawl.parsing import urls
from sitecrawl.reports import outcome_file, tables
from sitecrawl.reports.formatting import printable
from sitecrawl.storage.manifest import Manifest


def write(path: Path, outcome: Outcome, walk: Walk, format_hints: tables.HintFormatter) -> None:
    stopped = [f"Stopped: {outcome.stopped}"] if outcome.stopped else []
    data = {
        "site": urls.host(outcome.start),
        "about": f"{outcome.start} · {datetime.now(UTC):%Y-%m-%d %H:%M} UTC · sitecrawl {__version__}",
        "summary": printable(outcome.headline[0]) if outcome.headline else "",
        "notes": [format_hints(note) for note in (*stopped, *outcome.notes)],
        **(_table(outcome, walk, format_hints)),
    }
    outcome_file.write_whole(path, page(data))


def _table(outcome: Outcome, walk: Walk, format_hints: tables.HintFormatter) -> dict[str, object]:
    if isinstance(walk, LinkWalk):
        return tables.of_links(outcome, walk.tally, format_hints)
    assert isinstance(walk, SavingWalk)
    with closing(Manifest(walk.layout.manifest)) as manifest:
        files = {str(file.url): (str(file.path), file.media_type, file.size) for file in manifest.files()}
    return tables.of_save(walk.frontier.records.values(), files, format_hints)


def page(data: dict[str, object]) -> str:
    script = _part("report.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    inert = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return Template(_part("report.html")).substitute(
        style=_part("report.css"), script=script, digest=digest, data=inert
    )


def _part(name: str) -> str:
    return (resources.files(__package__) / name).read_text("utf-8")
