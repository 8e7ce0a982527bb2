"""Where to look for a file that a script names, and when to stop looking.

A relative name in a script starts from wherever the script's own logic says, so a few places are tried in
turn. Names of one sort earn further tries by being found, and lose them by missing.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress

from sitecrawl.crawling.records import Outlink, State, UrlRecord
from sitecrawl.crawling.scope import Scope
from sitecrawl.crawling.skips import SkipReason
from sitecrawl.parsing import file_names, urls, webpack
from sitecrawl.parsing.kinds import Kind
from sitecrawl.parsing.urls import Base, Url

MISSES_PER_DOCUMENT, MISSES_PER_SORT = 10, 30  # to begin with; each hit allows `_EARNED` more
_EARNED = 3
MOST, MOST_PER_FILE = 3000, 20  # guesses in a run, and more for each file that was no guess
DEEPEST = 8  # files that name files that name files
_FILE = re.compile(rf"\.(?:{file_names.EXTENSIONS}|pagefind|pf_\w+)(?:\?|$)")


def looks_like_a_file(url: str) -> bool:
    return bool(_FILE.search(urls.target(url)))


class Guesser:
    """Chooses the URLs to try in one run, and keeps the score. Its `Crawl` owns it."""

    def __init__(self, scope: Scope, record: Callable[[Url], UrlRecord | None]) -> None:
        self._scope, self._record = scope, record
        self._bundles: dict[str, Url] = {}  # a script or stylesheet of the site, by each folder in its path
        self._patterns: dict[str, None] = {}
        self._chunk_ids: dict[str, None] = {}
        self._debt: Counter[tuple[str | None, ...]] = Counter()  # misses, less what hits have earned
        self._left = MOST
        self.ran_out = False

    def learn(self, url: Url, kind: Kind) -> None:
        """Note a URL that a document really refers to."""
        self._left += MOST_PER_FILE
        if kind in (Kind.SCRIPT, Kind.MODULE, Kind.STYLE) and self._scope.is_site(url):
            for folder in urls.target(urls.folder(url)).split("/"):
                self._bundles.setdefault(folder, url)

    def chunks(self, link: Outlink) -> list[str]:
        """Note a chunk pattern or a chunk's id, and return the addresses that it completes."""
        is_pattern = link.kind is Kind.CHUNK_PATTERN
        known = self._patterns if is_pattern else self._chunk_ids
        if link.written in known:
            return []
        known[link.written] = None
        patterns, ids = ([link.written], self._chunk_ids) if is_pattern else (self._patterns, [link.written])
        return [pattern.replace(webpack.ANY_ID, chunk) for pattern in patterns for chunk in ids]

    def next_try(self, source: UrlRecord, name: str) -> UrlRecord | None:
        """Return a record for the next place to look, unless the file is known or the places have run out."""
        tries = [(url, self._record(url)) for url in dict.fromkeys(self._places(source, name))]
        if source.nesting >= DEEPEST or any(known and known.state is not State.REFUSED for _, known in tries):
            return None
        for url, known in tries:
            if not (known and known.reason is SkipReason.MISSED) and not self._scope.refuses(url, Kind.GUESS):
                record = UrlRecord(
                    url, Kind.GUESS, source.depth, source.url, name, nesting=source.nesting + 1
                )
                return record if self.is_worth_trying(record) and self._spend() else None
        return None

    def _spend(self) -> bool:
        self.ran_out |= self._left <= 0
        self._left = max(-1, self._left - 1)
        return self._left >= 0

    def _places(self, source: UrlRecord, name: str) -> Iterator[Url]:
        home = urls.folder(self._scope.start)
        if name.startswith(("http:", "https:", "//")):
            places = [(str(source.url), name)]
        elif name.startswith("/"):  # a script may put the site's own folder before it
            places = [(source.url, name), (home, "." + name)]
        else:
            bundle = self._bundles.get(name.partition("/")[0], "")
            overlaid = urls.overlay(source.url, name) if source.kind is not Kind.LINK else None
            places = [(source.url, overlaid or urls.overlay(bundle, name) or name), (source.url, name)]
            if source.kind is not Kind.LINK and source.referrer:
                places.append((source.referrer, name))
            if "/" in name and not name.startswith("."):
                places += [(home, name), (source.url, "/" + name)]
        for base, written in places:
            with suppress(ValueError):
                if url := Base(base).resolve(written)[0]:
                    yield self._scope.clean(url)

    def is_worth_trying(self, record: UrlRecord) -> bool:
        of_document, of_sort = _accounts(record)
        return self._debt[of_document] < MISSES_PER_DOCUMENT and self._debt[of_sort] < MISSES_PER_SORT

    def score(self, record: UrlRecord, hit: bool) -> None:
        for account in _accounts(record):
            self._debt[account] += -_EARNED if hit else 1


def _accounts(record: UrlRecord) -> tuple[tuple[str | None, ...], tuple[str | None, ...]]:
    """Return what a guess is scored under: its document and its extension, each with the form of its name."""
    name = (record.written or "").partition("?")[0]
    form = "whole" if "//" in name else "rooted" if name[:1] == "/" else "path" if "/" in name else "bare"
    return (record.referrer, form), (None, name.rpartition(".")[2], form)
