"""The search of a hosted folder, which Pagefind builds.

Pagefind reads only UTF-8, and only pages with every tag in place. So it is given a plain stand-in for each
page, at the page's own path.
"""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing
from functools import partial
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import turbohtml

from sitecrawl import workers
from sitecrawl.model import urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.formatting import format_count
from sitecrawl.model.urls import Url
from sitecrawl.parsing import page_parts, page_text
from sitecrawl.storage import disk
from sitecrawl.storage.view import SiteView
from sitecrawl.views import contents

GET_PAGEFIND = "pip install 'pagefind[extended]'"

# Characters of text in one index. Pagefind holds them all at once, in some 50 bytes of memory each.
MOST_TEXT = 40_000_000

_ASCII = bytes(range(128))
_HAN_OR_KANA = re.compile("[\u3040-\u30ff\u4e00-\u9fff]{4}")
_KANA = re.compile("[\u3040-\u30ff]{2}")
_STAND_IN = (
    '<html><head><meta charset="utf-8"><title data-pagefind-meta="title">{title}</title></head>'
    "<body data-pagefind-body>{content}</body></html>"
)


def is_available() -> bool:
    return bool(find_spec("pagefind"))


class _Page(NamedTuple):
    url: Url
    path: str
    shares_its_title: bool
    longest: int | None = None  # characters of its text that are indexed


class _Written(NamedTuple):
    path: str
    length: int  # of the page's whole text
    unspaced_language: str | None


class _StandInWriter:
    """Writes one stand-in at a time."""

    def __init__(self, view: SiteView, folder: Path) -> None:
        self._view = view
        self._folder = folder

    def __call__(self, page: _Page) -> _Written:
        found = self._view.find(page.url)
        assert found
        tree = turbohtml.parse(contents.markup(self._view, found.capture))
        tree.remove("script, style, template, noscript, a.headerlink")
        content = page_parts.main_of(tree) or tree.select_one("body")
        heading = content.select_one("h1, h2, h3") if content else None

        title = _title(found.capture, heading.text if heading else "", page.shares_its_title)
        inner = content.inner_html if content else ""
        if page.longest is not None:
            inner = escape(page_text.visible_text(inner)[: page.longest])
            disk.remove(str(self._folder / page.path))

        encoded = _STAND_IN.format(title=escape(title), content=inner).encode(errors="replace")
        with disk.created(self._folder, page.path) as file:
            file.write(encoded)
        length = len(page_text.collapse(content.text)) if content else 0
        return _Written(page.path, length, _unspaced_language(encoded))


def _title(page: Capture, heading: str, is_shared: bool) -> str:
    """Return a title that tells a page from the others."""
    if page.title and not is_shared:
        return page.title
    heading = " ".join(heading.split())
    name = heading if heading and heading not in (page.title or "") else page.title
    return f"{name or ''} ({unquote(urls.target(page.url))})".strip()


def _unspaced_language(markup: bytes) -> str | None:
    """Return "ja" or "zh" for a page that has Japanese or Chinese in it."""
    # Deleting ASCII as bytes is fast, and leaves little to search.
    beyond_ascii = markup.translate(None, _ASCII).decode()
    if not _HAN_OR_KANA.search(beyond_ascii):
        return None
    return "ja" if _KANA.search(beyond_ascii) else "zh"


def write(view: SiteView, pages: Mapping[str, Capture], index: Path) -> list[str]:
    """Index some pages, which come by their paths, into a folder. Return what the user should know."""
    titles = Counter(page.title for page in pages.values())

    def write_stand_ins(folder: str, paths: Iterable[str], longest: int | None) -> list[_Written]:
        chosen = ((path, pages[path]) for path in paths)
        tasks = ((_Page(page.url, path, titles[page.title] > 1, longest), page.size) for path, page in chosen)
        with closing(workers.each(partial(_StandInWriter, view, Path(folder)), tasks)) as results:
            return list(results)

    with tempfile.TemporaryDirectory(dir=index.parent) as stand_ins:
        written = write_stand_ins(stand_ins, pages, None)
        longest = longest_that_fits([page.length for page in written], MOST_TEXT)
        too_long = [page.path for page in written if page.length > longest]
        write_stand_ins(stand_ins, too_long, longest)

        unspaced = Counter(page.unspaced_language for page in written if page.unspaced_language)
        _run_pagefind(stand_ins, index, _language(view, unspaced))

    notes = []
    if too_long:
        shortened = f"only the first {longest:,} characters of {format_count(len(too_long), 'page')}"
        notes.append(f"The site has more text than its search can hold, so that has {shortened}.")
    if unspaced and not find_spec("pagefind_bin_extended"):
        notes.append(f"To find Chinese and Japanese words, export again after: {GET_PAGEFIND}")
    return notes


def longest_that_fits(lengths: list[int], room: int) -> int:
    """Return the length to which the longest texts must be cut, so that all fit in some room."""
    for done, length in enumerate(sorted(lengths)):
        share = room // (len(lengths) - done)
        if length > share:
            return share
        room -= length
    return max(lengths, default=0)


def _run_pagefind(site: str, index: Path, language: str) -> None:
    options = ["--site", site, "--glob", "**/*.{html,htm,xhtml}", "--output-path", str(index)]
    process = subprocess.run(
        [sys.executable, "-P", "-m", "pagefind", *options, "--force-language", language],
        cwd=index.parent,  # it takes further options from its working folder
        capture_output=True,
        check=False,
    )
    if process.returncode:
        last_line = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise CrawlError(f"Pagefind could not index the site: {last_line}")


def _language(view: SiteView, unspaced: Counter[str]) -> str:
    front = view.front_page()
    page = view.site.document(front.capture) if front else None
    stated = re.match("[a-z]+", page.language.lower()) if page else None
    language = stated[0] if stated else "en"

    # Pagefind finds the words of an unspaced script only in an index of that language.
    if unspaced and language not in ("ja", "zh"):
        language, _ = unspaced.most_common(1)[0]
    return language
