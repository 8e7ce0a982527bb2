"""Finding saved pages by their words, across sites."""

import heapq
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from pathlib import Path

from sitecrawl.model import media
from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import UsageError
from sitecrawl.parsing import charsets, page_text, xml
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.text_index import IndexedPage, TextIndex, folded
from sitecrawl.storage.view import SiteView
from sitecrawl.views.archive import history
from sitecrawl.views.archive.history import RunName

ALL = "all"
_BEFORE, _CONTEXT = 60, 200  # characters


@dataclass(frozen=True)
class Hit:
    """A version of a page that has the words."""

    site: str  # the name of its folder
    url: str
    title: str | None
    run: int  # that got this version
    fetched: datetime
    context: str


def in_folder(folder: Path, words: str, at: RunName | None) -> Generator[Hit]:
    """Yield the hits in each site's latest run, in another, or with "all" in every version."""
    if not re.search(r"[^\W_]", words):
        raise UsageError("give a word to search for")
    every_version = str(at).strip().lower() == ALL
    with ExitStack() as opened:
        views = []
        for layout, run in history.sites_at(folder, None if every_version else at):
            site = opened.enter_context(SavedSite(layout, live=True))
            views.append(SiteView(site, run or site.manifest.runs()[-1].id))
        yield from find(views, words, every_version)


def find(views: Iterable[SiteView], words: str, every_version: bool = False) -> Iterator[Hit]:
    """Yield the pages that have every word in their text or title, the best first."""
    with ExitStack() as opened:
        ranked = []
        for view in views:
            index = opened.enter_context(closing(TextIndex(view.site, partial(_text, view.site))))
            ranked.append(_hits(view, index, words, every_version))
        yield from (hit for _, hit in heapq.merge(*ranked, key=lambda one: one[0]))


def _hits(view: SiteView, index: TextIndex, words: str, every_version: bool) -> Iterator[tuple[float, Hit]]:
    first_run, seen = view.site.manifest.runs()[0].id, set[tuple[str, int]]()
    view_of = cache(partial(SiteView, view.site))

    def is_shown(page: IndexedPage) -> bool:
        found = (view_of(max(first_run, page.run)) if every_version else view).find(page.url)
        return bool(found and found.capture.id == page.capture)

    for page in index.find(words):
        if (page.url, page.text) not in seen and is_shown(page):
            seen.add((page.url, page.text))
            title, text = index.text(page)
            when = max(first_run, page.run), history.local(page.fetched)
            yield page.rank, Hit(view.site.layout.name, page.url, title or None, *when, _context(text, words))


def _text(site: SavedSite, page: Capture) -> str | None:
    if not (body := site.bodies.get(page.snapshot) if page.snapshot else site.body(page)):
        return None
    markup = charsets.to_text(body.read(), "charset=utf-8" if page.snapshot else f"charset={page.charset}")
    return page_text.visible_text(xml.as_html(markup) if page.media_type == media.XHTML else markup)


def _context(text: str, words: str) -> str:
    """Return the words around a hit, from the line that has most of them. A menu's lines are the shortest."""
    lines = zip(text.split("\n"), folded(text).split("\n"), strict=False)
    typed, terms = folded(words).split(), re.findall(r"[^\W_]+", folded(words))
    as_typed = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, typed))})(?!\w)")

    def worth(pair: tuple[str, str]) -> tuple[int, int, bool, int]:
        whole, pieces = len(set(as_typed.findall(pair[1]))), sum(term in pair[1] for term in terms)
        return whole, pieces, "://" not in pair[0], min(len(pair[0]), _BEFORE)

    line, plain = max(lines, key=worth)
    place = min((at for term in terms if (at := plain.find(term)) >= 0), default=0)
    place = found.start() if (found := as_typed.search(plain)) else place
    start = max(0, place * len(line) // (len(plain) or 1) - _BEFORE)
    start = start and (line.find(" ", start, start + _BEFORE // 2) + 1 or start)
    shown = line[start : start + _CONTEXT]
    return f"{'...' if start else ''}{shown}{'...' if start + _CONTEXT < len(line) else ''}"
