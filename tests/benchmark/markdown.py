"""python -m tests.benchmark.markdown MIRROR CONTENT [--menus SELECTOR]

How much of a saved site's own text its Markdown keeps, and how much of its menus it drops, beside
trafilatura's. CONTENT is a CSS selector for what is a page's own. Needs: pip install trafilatura
"""

import argparse
import json
import re
import tempfile
import time
from collections import Counter
from pathlib import Path

import trafilatura
import turbohtml
from markdown_it import MarkdownIt

from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import SiteView
from sitecrawl.views import contents
from sitecrawl.views.archive import history
from tests.benchmark.reading import command

RENDERER = MarkdownIt("commonmark").enable("table")


def words(element):
    """Letters and digits, in runs. A tag may or may not part two words, so each run of markup does."""
    return Counter(
        re.findall(r"[^\W_]+", turbohtml.parse(re.sub("<", " <", element.serialize())).text.casefold())
    )


def parts_of(markup, options):
    """The words of a page's own content, and those of all else."""
    body = turbohtml.parse(markup).select_one("body")
    if not body:
        return Counter(), Counter()
    body.remove("script, style, template, noscript, svg")
    everything = words(body)
    if options.menus:
        body.remove(options.menus)
    own = sum(map(words, body.parent.select(options.content)), Counter()) & everything
    return own, everything - own


def as_read(markdown):
    return turbohtml.parse(RENDERER.render(markdown)).select_one("body")


class Score:
    """The words that one tool has kept."""

    def __init__(self):
        self.own = self.own_kept = self.menus = self.menus_kept = 0

    def add(self, own, menus, markdown):
        body = as_read(markdown)
        kept = words(body)
        joined = "".join(re.findall(r"[^\W_]+", body.text.casefold()))
        # Markup may cut a word into pieces that Markdown writes as one.
        lost = sum(count for word, count in (own - kept).items() if word in kept or word not in joined)
        self.own += own.total()
        self.own_kept += own.total() - lost
        self.menus += menus.total()
        self.menus_kept += ((kept - own) & menus).total()

    def __str__(self):
        kept = self.own_kept / self.own
        return f"{kept:.2%} of own words kept, {1 - self.menus_kept / self.menus:.1%} of menus dropped"


def main(options):
    with tempfile.TemporaryDirectory() as scratch:
        folder = command("export", options.mirror, Path(scratch, "folder"))
        markdown = command("export", options.mirror, Path(scratch, "notes"), "--format", "markdown")
        exported = {}
        for file in Path(scratch, "notes").rglob("*.md"):
            if found := re.match(r"---\ntitle: .*\nurl: (.*)\n.*\n---\n", text := file.read_text()):
                exported[json.loads(found[1])] = text[found.end() :]

    ours, theirs, their_seconds = Score(), Score(), 0
    [layout] = history.saved_sites(options.mirror)
    with SavedSite(layout) as site:
        view = SiteView(site, None)
        for url, text in exported.items():
            markup = contents.markup(view, view.find(url).capture)
            own, menus = parts_of(markup, options)
            ours.add(own, menus, text)

            began = time.monotonic()
            extracted = trafilatura.extract(markup, output_format="markdown", favor_recall=True)
            their_seconds += time.monotonic() - began
            theirs.add(own, menus, extracted or "")

    print(f"{len(exported):,} pages; the folder export takes {folder.seconds:.1f} s")
    print(f"  sitecrawl    {ours}, {markdown.seconds:.1f} s")
    print(f"  trafilatura  {theirs}, {their_seconds:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mirror", type=Path)
    parser.add_argument("content")
    parser.add_argument("--menus", help="what is a menu inside the content")
    main(parser.parse_args())
