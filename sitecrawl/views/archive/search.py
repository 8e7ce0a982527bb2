"""Finding saved pages and files by their words, across sites, for the terminal, the API and `serve`."""

import heapq
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, Self

from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import UsageError
from sitecrawl.model.urls import Url
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.manifest import LATEST
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.text_index import TextIndex, folded, key_of
from sitecrawl.storage.view import SiteView
from sitecrawl.views.archive import history, texts
from sitecrawl.views.archive.history import RunName

ALL = "all"

# Characters that are shown around a hit.
_CONTEXT_LENGTH = 200
# Characters of those that come before it.
_LEAD_LENGTH = 60

_TERM = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class Hit:
    """A version of a page or a file that has the words."""

    site: str  # the name of its folder
    url: str
    title: str | None  # or the name of a file
    run: int  # that got this version
    fetched: datetime
    context: str


class Unread(NamedTuple):
    """A file that is found only by its name, or not at all."""

    url: str
    why: str


class Search:
    """Some sites, each in the state that it had when this was made, whatever a save does meanwhile."""

    def __init__(self, sites: Iterable[tuple[Layout, int | None]], every_version: bool = False) -> None:
        """Each site comes with the run to search, or with None for what the site answered last."""
        self._every_version = every_version
        self._indexes: dict[SiteView, TextIndex] = {}
        with ExitStack() as opened:
            for layout, run in sites:
                site = opened.enter_context(SavedSite(layout, check=False))
                with closing(texts.TextReader(site)) as reader:
                    index = opened.enter_context(closing(TextIndex(site, texts.is_searched, reader.read)))
                self._indexes[SiteView(site, run or LATEST)] = index
            self._resources = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def hits(self, words: str) -> Iterator[Hit]:
        """Yield the versions that have every word in their text, title or name, the best first."""
        ranked = [self._hits(view, index, words) for view, index in self._indexes.items()]
        for _, hit in heapq.merge(*ranked, key=itemgetter(0)):
            yield hit

    def _hits(self, view: SiteView, index: TextIndex, words: str) -> Iterator[tuple[float, Hit]]:
        """Yield one site's hits, each after its rank. A page's versions with the same text count once."""
        for rank, url, versions in index.candidates(words):
            seen = set()
            for capture in self._searched(view, url):
                text = versions.get(key_of(capture))
                if not text or text in seen:
                    continue
                seen.add(text)
                if len(versions) > 1 and not index.has_words(text, words):
                    continue

                hit = Hit(
                    site=view.site.layout.name,
                    url=url,
                    title=text.title or None,
                    run=capture.run,
                    fetched=history.local(capture.fetched),
                    context=_context(text.text, words),
                )
                yield rank, hit

    def _searched(self, view: SiteView, url: Url) -> list[Capture]:
        """Return the versions of a URL that count, the latest first. A repeat of another URL does not."""
        if self._every_version:
            documents = [capture for capture in view.site.manifest.versions(url) if capture.sha256]
            return [capture for capture in reversed(documents) if not view.repeats_another(capture)]
        found = view.find(url)
        return [found.capture] if found and found.capture.url == url else []

    def unread(self) -> list[Unread]:
        """Return the files among those searched whose text could not be read."""
        found: list[Unread] = []
        for view, index in self._indexes.items():
            for url, problems in index.problems():
                keys = map(key_of, self._searched(view, url))
                found += (Unread(url, problems[key]) for key in keys if key in problems)
            for capture in index.lost:
                if capture in self._searched(view, capture.url):
                    found.append(Unread(capture.url, "its stored content is lost"))
        return list(dict.fromkeys(found))


def in_folder(folder: Path, words: str, at: RunName | None) -> Search:
    """Open a search of what each site answered last, of a run, or with "all" of every version."""
    if not _TERM.search(words):
        raise UsageError("give a word to search for")

    every_version = str(at).strip().lower() == ALL
    return Search(history.sites_at(folder, None if every_version else at), every_version)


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
