"""Finding saved pages by their words, across sites."""

import heapq
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from operator import itemgetter
from pathlib import Path

from sitecrawl.model import media
from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import UsageError
from sitecrawl.parsing import charsets, page_text, xml
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.text_index import TextIndex, folded
from sitecrawl.storage.view import SiteView
from sitecrawl.views.archive import history
from sitecrawl.views.archive.history import RunName

ALL = "all"

# Characters that are shown around a hit.
_CONTEXT_LENGTH = 200
# Characters of those that come before it.
_LEAD_LENGTH = 60

_TERM = re.compile(r"[^\W_]+")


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
    if not _TERM.search(words):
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

        for _, hit in heapq.merge(*ranked, key=itemgetter(0)):
            yield hit


def _hits(view: SiteView, index: TextIndex, words: str, every_version: bool) -> Iterator[tuple[float, Hit]]:
    """Yield one site's hits, each after its rank. Versions of a page that have the same text count once."""
    first_run = view.site.manifest.runs()[0].id
    view_of_run = cache(partial(SiteView, view.site))
    seen: set[tuple[str, int]] = set()  # each URL with the id of its text

    for page in index.find(words):
        if (page.url, page.text) in seen:
            continue

        run = max(first_run, page.run)  # `keep` may have discarded the run that got it
        searched_view = view_of_run(run) if every_version else view
        shown = searched_view.find(page.url)
        if not shown or shown.capture.id != page.capture:
            continue

        seen.add((page.url, page.text))
        title, text = index.text(page)
        hit = Hit(
            site=view.site.layout.name,
            url=page.url,
            title=title or None,
            run=run,
            fetched=history.local(page.fetched),
            context=_context(text, words),
        )
        yield page.rank, hit


def _text(site: SavedSite, page: Capture) -> str | None:
    """Return what a reader sees of a page, unless its body is lost."""
    body = site.bodies.get(page.snapshot) if page.snapshot else site.body(page)
    if not body:
        return None

    charset = "utf-8" if page.snapshot else page.charset
    markup = charsets.to_text(body.read(), f"charset={charset}")
    if page.media_type == media.XHTML:
        markup = xml.as_html(markup)
    return page_text.visible_text(markup)


def _context(text: str, words: str) -> str:
    """Return the words around a hit, from the line that has most of them. A menu's lines are the shortest."""
    terms = _TERM.findall(folded(words))
    typed = "|".join(map(re.escape, folded(words).split()))
    as_typed = re.compile(rf"(?<!\w)(?:{typed})(?!\w)")

    def worth(lines: tuple[str, str]) -> tuple[int, int, bool, int]:
        line, folded_line = lines
        whole_words = len(set(as_typed.findall(folded_line)))
        parts_of_words = sum(term in folded_line for term in terms)
        is_prose = "://" not in line
        return whole_words, parts_of_words, is_prose, min(len(line), _LEAD_LENGTH)

    line, folded_line = max(zip(text.split("\n"), folded(text).split("\n"), strict=False), key=worth)
    if match := as_typed.search(folded_line):
        position = match.start()
    else:
        position = min((folded_line.find(term) for term in terms if term in folded_line), default=0)

    # Folding may change a line's length, so the position is scaled back.
    return _excerpt(line, position * len(line) // (len(folded_line) or 1))


def _excerpt(line: str, position: int) -> str:
    """Return the part of a line around a position. It begins with a whole word if one is near."""
    start = max(0, position - _LEAD_LENGTH)
    space = line.find(" ", start, start + _LEAD_LENGTH // 2)
    if start > 0 and space >= 0:
        start = space + 1
    end = start + _CONTEXT_LENGTH

    before = "..." if start > 0 else ""
    after = "..." if end < len(line) else ""
    return before + line[start:end] + after
