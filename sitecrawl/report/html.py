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

from sitecrawl import __version__, urls
from sitecrawl.audit.listing import LinkWalk
from sitecrawl.mirror.manifest import Manifest
from sitecrawl.mirror.saving import SavingWalk
from sitecrawl.report import record, tables
from sitecrawl.walk.base import Walk
from sitecrawl.walk.outcome import Outcome
from sitecrawl.words import printable


def write(path: Path, outcome: Outcome, walk: Walk, spelt: tables.Spelt) -> None:
    stopped = [f"Stopped: {outcome.stopped}"] if outcome.stopped else []
    data = {
        "site": urls.host(outcome.start),
        "about": f"{outcome.start} · {datetime.now(UTC):%Y-%m-%d %H:%M} UTC · sitecrawl {__version__}",
        "summary": printable(outcome.headline[0]) if outcome.headline else "",
        "notes": [spelt(note) for note in (*stopped, *outcome.notes)],
        **(_table(outcome, walk, spelt)),
    }
    record.write_whole(path, page(data))


def _table(outcome: Outcome, walk: Walk, spelt: tables.Spelt) -> dict[str, object]:
    if isinstance(walk, LinkWalk):
        return tables.of_links(outcome, walk.ledger, spelt)
    assert isinstance(walk, SavingWalk)
    with closing(Manifest(walk.layout.manifest)) as manifest:
        files = {str(file.url): (str(file.path), file.media_type, file.size) for file in manifest.files()}
    return tables.of_save(walk.frontier.entries.values(), files, spelt)


def page(data: dict[str, object]) -> str:
    script = _part("report.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    inert = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return Template(_part("report.html")).substitute(
        style=_part("report.css"), script=script, digest=digest, data=inert
    )


def _part(name: str) -> str:
    return (resources.files(__package__) / name).read_text("utf-8")
