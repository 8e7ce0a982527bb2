"""The frame of every HTML page that sitecrawl writes: one file, with its style inside, that needs no network.

A site's text is escaped wherever it goes. The page's own Content-Security-Policy admits no script but ours.
"""

import base64
import hashlib
from datetime import UTC, datetime
from html import escape
from importlib import resources

from sitecrawl.model import urls


def dated(sentence: str) -> str:
    return f"As of {datetime.now(UTC):%Y-%m-%d %H:%M} UTC, {sentence}"


def link(url: str, text: str = "") -> str:
    """Return a link to a web address, and plain text for anything else."""
    shown = escape(text or url)
    return (
        f'<a href="{escape(url)}" rel="noreferrer">{shown}</a>' if urls.is_web(url) else f"<bdi>{shown}</bdi>"
    )


def document(kind: str, subject: str, sentence: str, tone: str, body: str, script: str = "") -> str:
    """Return a page that says `sentence` first. `body` is markup, and `tone` is good, warn or bad."""
    style = (resources.files(__package__) / "report.css").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta name="referrer" content="no-referrer">
<meta http-equiv="Content-Security-Policy" content="{policy}; base-uri 'none'; form-action 'self'">
<title>{escape(kind)}: {escape(subject)}</title>
<style>{style}</style>
<main>
<header><p id="kind">{escape(kind)}</p><h1>{escape(subject)}</h1>
<p id="verdict" class="{tone}">{escape(sentence)}</p></header>
{body}
</main>
{f"<script>{script}</script>" if script else ""}
</html>
"""
