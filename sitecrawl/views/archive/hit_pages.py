"""Search results as a browser shows them: a page at a time, with the words marked."""

import re
from collections.abc import Iterable, Mapping
from itertools import groupby, islice
from typing import NamedTuple
from urllib.parse import quote

from sitecrawl.model.formatting import format_count
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.text_index import folded
from sitecrawl.views.archive.search import Hit, Search, Unread

HITS_A_PAGE = 50
# Words after the first marked one that a browser is given to find its place by.
_WORDS_OF_A_PLACE = 3
_TERM = re.compile(r"[^\W_]+")
# Before this, Unicode has the scripts that put spaces between their words.
_FIRST_UNSPACED = "\u0e00"


class Piece(NamedTuple):
    text: str
    is_marked: bool


class ShownHit(NamedTuple):
    hit: Hit
    title: list[Piece]
    context: list[Piece]
    fragment: str  # with which a browser opens the page at the words


class HitPage(NamedTuple):
    """One page of the results."""

    hits: list[ShownHit]
    has_more: bool
    unread: list[Unread]


class SearchQuery(NamedTuple):
    """What a search form has sent."""

    words: str
    every_version: bool
    page: int  # from 1

    @classmethod
    def of(cls, fields: Mapping[str, str]) -> "SearchQuery":
        return cls(fields.get("q", ""), bool(fields.get("all")), page_number(fields))

    @property
    def fields(self) -> dict[str, str]:
        return {"q": self.words, "all": "1"} if self.every_version else {"q": self.words}

    def sentence(self, found: HitPage) -> str:
        if not _TERM.search(self.words):
            return "Type the words to search for."
        count = (self.page - 1) * HITS_A_PAGE + len(found.hits)
        counted = format_count(count, "version" if self.every_version else "page")
        return f"More than {counted} found, the best first." if found.has_more else f"{counted} found."


def page_number(fields: Mapping[str, str]) -> int:
    """Return the page of a long list that a query asks for."""
    typed = fields.get("page", "")
    return int(typed) if re.fullmatch(r"[1-9][0-9]{0,6}", typed) else 1


def find(sites: Iterable[tuple[Layout, int | None]], query: SearchQuery) -> HitPage:
    if not _TERM.search(query.words):
        return HitPage([], False, [])

    first = (query.page - 1) * HITS_A_PAGE
    with Search(sites, query.every_version) as search:
        hits = list(islice(search.hits(query.words), first, first + HITS_A_PAGE + 1))
        unread = search.unread()
    shown = [_shown(hit, query.words) for hit in hits[:HITS_A_PAGE]]
    return HitPage(shown, len(hits) > HITS_A_PAGE, unread)


def _shown(hit: Hit, words: str) -> ShownHit:
    context = marked(hit.context, words)
    return ShownHit(hit, marked(hit.title or hit.url, words), context, fragment_for(context))


def marked(text: str, words: str) -> list[Piece]:
    """Split a text into what is one of the words, whatever its case and accents, and what is not."""
    plain_letters = [folded(letter) for letter in text]
    places = [index for index, plain in enumerate(plain_letters) for _ in plain]  # of each folded letter
    plain_text = "".join(plain_letters)

    is_marked = [False] * len(text)
    for term in _TERM.findall(folded(words)):
        pattern = re.escape(term) if max(term) >= _FIRST_UNSPACED else rf"(?<![^\W_]){term}(?![^\W_])"
        for found in re.finditer(pattern, plain_text):
            end = places[found.end()] if found.end() < len(places) else len(text)
            for index in range(places[found.start()], end):
                is_marked[index] = True

    runs = groupby(zip(text, is_marked, strict=True), key=lambda pair: pair[1])
    return [Piece("".join(letter for letter, _ in run), flag) for flag, run in runs]


def fragment_for(context: list[Piece]) -> str:
    """Return a text fragment for the first marked word with those after it, and else for that word alone."""
    for index, piece in enumerate(context):
        if piece.is_marked:
            rest = "".join(later.text for later in context[index:]).removesuffix("...")
            phrase = " ".join(rest.split()[: 1 + _WORDS_OF_A_PLACE])
            texts = dict.fromkeys([phrase, piece.text])
            return "#:~:" + "&".join("text=" + quote(text, safe="").replace("-", "%2D") for text in texts)
    return ""
