"""Where to look for a file that a script names, and when to stop looking.

A relative name in a script starts from wherever the script's own logic says, so a few places are tried in
turn. Names of one sort earn further tries by being found, and lose them by missing.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from functools import partial

from sitecrawl.crawling.scope import Scope
from sitecrawl.model import urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.records import Outlink, State, UrlRecord
from sitecrawl.model.urls import Base, Url
from sitecrawl.parsing import file_names
from sitecrawl.quirks import webpack

MISSES_PER_DOCUMENT, MISSES_PER_SORT = 10, 30  # to begin with; each hit allows `_TRIES_PER_HIT` more
_ALLOWANCES, _TRIES_PER_HIT = (MISSES_PER_DOCUMENT, MISSES_PER_SORT), 3
MOST, MOST_PER_FILE = 3000, 20  # guesses in a run, and more for each file that was no guess
DEEPEST = 8  # files that name files that name files
_MissKey = tuple[str | None, ...]


class Guesser:
    """Chooses the URLs to try in one run, and keeps the score. Its `Crawl` owns it."""

    def __init__(self, scope: Scope, record: Callable[[Url], UrlRecord | None]) -> None:
        self._scope, self._record = scope, record
        self._bundles: dict[str, Url] = {}  # a script or stylesheet of the site, by each folder in its path
        self._patterns: dict[str, None] = {}
        self._chunk_ids: dict[str, None] = {}
        self._net_misses: Counter[_MissKey] = Counter()  # misses, less what hits have earned
        self._waiting: defaultdict[_MissKey, deque[tuple[Url, str]]] = defaultdict(
            partial(deque, maxlen=file_names.MOST)
        )
        self._open: dict[Url, tuple[_MissKey, _MissKey]] = {}  # the guesses that are not decided yet
        self._left = MOST
        self.unfinished: set[Url] = set()  # the documents whose names were met after the guesses had run out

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
        if source.nesting >= DEEPEST or any(known and _is_taken(known) for _, known in tries):
            return None
        for url, known in tries:
            kind = Kind.LINK if file_names.names_a_page(name) else Kind.GUESS
            if not (known and known.reason is SkipReason.MISSED) and not self._scope.refuses(url, kind):
                record = UrlRecord(
                    url, Kind.GUESS, source.depth, source.url, name, nesting=source.nesting + 1
                )
                return record if self._count_as_miss(record, source, name) and self._spend(source) else None
        return None

    def _count_as_miss(self, record: UrlRecord, source: UrlRecord, name: str) -> bool:
        """Count a guess as a miss until it is found. With no tries left, it waits for another's hit."""
        keys = _miss_keys(record)
        for key, allowance in zip(keys, _ALLOWANCES, strict=True):
            if self._net_misses[key] >= allowance:
                self._waiting[key].append((source.url, name))
                return False
        self._net_misses.update(keys)
        self._open[record.url] = keys
        return True

    def _spend(self, source: UrlRecord) -> bool:
        if self._left <= 0:
            self.unfinished.add(source.url)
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
            if url := Base(base).url_of(written):
                yield self._scope.clean(url)

    def settle(self, url: Url, found: bool) -> Iterator[tuple[Url, str]]:
        """Note whether a guess was there. Yield each waiting document and name that may now be tried."""
        keys = self._open.pop(url, None)
        if not keys or not found:
            return
        self._net_misses.subtract(dict.fromkeys(keys, 1 + _TRIES_PER_HIT))
        for key, allowance in zip(keys, _ALLOWANCES, strict=True):
            while self._waiting.get(key) and self._net_misses[key] < allowance:
                yield self._waiting[key].popleft()


def _is_taken(record: UrlRecord) -> bool:
    return record.state is not State.REFUSED or record.is_set_aside


def _miss_keys(record: UrlRecord) -> tuple[_MissKey, _MissKey]:
    """Return what a guess is scored under: its document and its extension, each with the form of its name."""
    name = (record.written or "").partition("?")[0]
    form = "whole" if "//" in name else "rooted" if name[:1] == "/" else "path" if "/" in name else "bare"
    # A bundle often names its own Markdown and HTML sources, whose misses must not cost it its pictures.
    extension = name.rpartition(".")[2]
    return (record.referrer, form, extension if extension in ("md", "html") else ""), (None, extension, form)
