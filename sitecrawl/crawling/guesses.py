"""Where to look for a file that a script names, and when to stop looking.

A relative name in a script starts from wherever the script's own logic says, so a few places are tried in
turn. Names of one sort earn further tries by being found, and lose them by missing.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.scope import Scope
from sitecrawl.model import urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.records import Outlink, State, UrlRecord
from sitecrawl.model.urls import Base, Url
from sitecrawl.parsing import file_names
from sitecrawl.quirks import webpack

# Misses that are allowed to begin with, for the names of one form in one document and in the whole site.
MISSES_PER_DOCUMENT = 10
MISSES_PER_SORT = 30
# Further misses that each hit allows. A name is looked for in up to four places.
_TRIES_PER_HIT = 3
# Guesses in a run, and more for each file that was no guess, so that they stay in proportion to the site.
MOST = 3000
MOST_PER_FILE = 20
# Files that name files that name files. Bundlers go two or three deep.
DEEPEST = 8


class _Account(NamedTuple):
    """Guesses that are scored together."""

    allowance: int  # of misses
    document: str | None
    form: str  # of their names
    extension: str


class Guesser:
    """Chooses the URLs to try in one run, and keeps the score."""

    def __init__(self, scope: Scope, frontier: Frontier) -> None:
        self._scope = scope
        self._frontier = frontier
        self._bundles: dict[str, Url] = {}  # a script or stylesheet of the site, by each folder in its path
        self._patterns: list[str] = []
        self._chunk_ids: dict[str, None] = {}
        self._net_misses = Counter[_Account]()  # misses, less what hits have earned
        # The documents and names that wait for a hit.
        self._waiting = defaultdict[_Account, deque[tuple[Url, str]]](lambda: deque(maxlen=file_names.MOST))
        self._undecided: dict[Url, list[_Account]] = {}
        self._guesses_left = MOST
        self.unfinished: set[Url] = set()  # the documents whose names were met after the guesses had run out

    def learn(self, url: Url, kind: Kind) -> None:
        """Note a URL that a document really refers to."""
        self._guesses_left += MOST_PER_FILE
        if kind in (Kind.SCRIPT, Kind.MODULE, Kind.STYLE) and self._scope.is_site(url):
            for folder in urls.target(urls.folder(url)).split("/"):
                self._bundles.setdefault(folder, url)

    def chunks(self, link: Outlink) -> list[str]:
        """Note a chunk pattern or a chunk's id, and return the addresses that it completes."""
        name = link.written
        if link.kind is Kind.CHUNK_PATTERN and name not in self._patterns:
            self._patterns.append(name)
            return [name.replace(webpack.ANY_ID, chunk) for chunk in self._chunk_ids]
        if link.kind is Kind.CHUNK_ID and name not in self._chunk_ids:
            self._chunk_ids[name] = None
            return [pattern.replace(webpack.ANY_ID, name) for pattern in self._patterns]
        return []

    def next_try(self, source: UrlRecord, name: str) -> UrlRecord | None:
        """Return a record for the next place to look, unless the file is known or the places have run out."""
        places = {url: self._frontier.get(url) for url in self._places(source, name)}
        is_known = any(known and _is_taken(known) for known in places.values())
        if is_known or source.nesting >= DEEPEST:
            return None

        kind = Kind.LINK if file_names.names_a_page(name) else Kind.GUESS
        for url, known in places.items():
            has_missed = known is not None and known.reason is SkipReason.MISSED
            if has_missed or self._scope.refuses(url, kind):
                continue
            if not self._count_as_miss(url, source, name) or not self._spend(source):
                return None
            return UrlRecord(url, Kind.GUESS, source.depth, source.url, name, nesting=source.nesting + 1)
        return None

    def _count_as_miss(self, url: Url, source: UrlRecord, name: str) -> bool:
        """Count a guess as a miss until it is found. With no tries left, it waits for another's hit."""
        accounts = _accounts(source, name)
        for account in accounts:
            if self._net_misses[account] >= account.allowance:
                self._waiting[account].append((source.url, name))
                return False
        self._net_misses.update(accounts)
        self._undecided[url] = accounts
        return True

    def _spend(self, source: UrlRecord) -> bool:
        if self._guesses_left <= 0:
            self.unfinished.add(source.url)
            return False
        self._guesses_left -= 1
        return True

    def _places(self, source: UrlRecord, name: str) -> Iterator[Url]:
        for base, written in self._readings(source, name):
            if url := Base(base).url_of(written):
                yield self._scope.clean(url)

    def _readings(self, source: UrlRecord, name: str) -> Iterator[tuple[str, str]]:
        """Yield each base that a script may resolve a name against, and the name, the likeliest first."""
        home = urls.folder(self._scope.start)
        if name.startswith(("http:", "https:", "/")):
            yield source.url, name
            if name.startswith("/") and not name.startswith("//"):  # the site's own folder may go before it
                yield home, "." + name
            return

        is_in_a_file = source.kind is not Kind.LINK
        beside_its_script = urls.overlay(source.url, name) if is_in_a_file else None
        beside_a_bundle = urls.overlay(self._bundles.get(name.partition("/")[0], ""), name)
        yield source.url, beside_its_script or beside_a_bundle or name
        yield source.url, name
        if is_in_a_file and source.referrer:
            yield source.referrer, name
        if "/" in name and not name.startswith("."):
            yield home, name
            yield source.url, "/" + name

    def settle(self, url: Url, found: bool) -> Iterator[tuple[Url, str]]:
        """Note whether a guess was there. Yield each waiting document and name that may now be tried."""
        accounts = self._undecided.pop(url, [])
        if not found:
            return
        for account in accounts:
            self._net_misses[account] -= 1 + _TRIES_PER_HIT
        for account in accounts:
            while self._waiting.get(account) and self._net_misses[account] < account.allowance:
                yield self._waiting[account].popleft()


def _is_taken(record: UrlRecord) -> bool:
    return record.state is not State.REFUSED or record.is_set_aside


def _accounts(source: UrlRecord, name: str) -> list[_Account]:
    """Return what a guess is scored under: its document and its extension, each with the form of its name."""
    path = name.partition("?")[0]
    form = _form(path)
    extension = path.rpartition(".")[2]
    # A bundle often names its own Markdown and HTML sources, whose misses must not cost it its pictures.
    sources = extension if extension in ("md", "html") else ""
    return [
        _Account(MISSES_PER_DOCUMENT, source.url, form, sources),
        _Account(MISSES_PER_SORT, None, form, extension),
    ]


def _form(path: str) -> str:
    if "//" in path:
        return "whole"
    if path.startswith("/"):
        return "rooted"
    return "path" if "/" in path else "bare"
