"""A saved site as a set of addresses: what each one leads to, now or as of an earlier run.

The folder, `serve`, `verify` and every export ask here, so they agree.
"""

import re
from collections.abc import Iterator
from enum import Flag, auto
from functools import cached_property, lru_cache
from itertools import islice, permutations
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

from sitecrawl.model import limits, media, parts, urls
from sitecrawl.model.aliases import AliasRules
from sitecrawl.model.captures import Capture, by_date
from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.parsing.file_names import looks_like_a_file
from sitecrawl.quirks import session_names
from sitecrawl.storage.manifest import LATEST
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.skips import SkipList

# Addresses whose parsed parameters stay in memory.
_MOST_CACHED = 10_000
# Parameters whose every order is tried. Four have 24 orders, and five would have 120.
_MOST_REORDERED = 4
_INDEX_AT_THE_END = re.compile(r"/(index\.(html?|php))?$")


class Resolved(NamedTuple):
    """Where an address ends up."""

    url: Url
    fragment: str  # that a redirect adds
    answer: Capture | None  # a document or "not found"; None if the site was never asked


class Match(Flag):
    """How a document answers for an address. A caller of `SiteView.nearest` joins those it accepts with |."""

    RESOLVED = auto()  # it has the address, or redirects and aliases lead to it
    FILE_QUERY = auto()  # it is a static file, whose query is for its scripts or defeats a cache
    PAGE_QUERY = auto()  # it is a page that the copy has with no such query
    SPELLING = auto()  # a static host would take both for the same page
    ROUTE = auto()  # it is the shell that an app's server gives for any address

    ANY = RESOLVED | FILE_QUERY | PAGE_QUERY | SPELLING | ROUTE


class Found(NamedTuple):
    """The document for an address."""

    capture: Capture
    fragment: str = ""
    match: Match = Match.RESOLVED


class SiteView:
    """With a run, it has what the site answered then, or with `LATEST` last. With none, what the folder has.

    The folder keeps a document until it is pruned, even if the site has since lost it or put a log-in
    page in front of it.
    """

    def __init__(self, site: SavedSite, run: int | None = None) -> None:
        self.site = site
        self.run = run
        self._manifest = site.manifest
        self._until = run or LATEST

        runs = by_date(site.manifest.runs())
        self.last_run = next((row for row in runs if row.id == run), runs[-1])
        # An import shows the site as it was then, though a save before it may have later versions.
        self._horizon = self.last_run.ended if run == self.last_run.id and self.last_run.source else None
        self.parts = site.manifest.parts(self._until)
        self.start = parts.main(self.parts).start if self.parts else self.last_run.start
        self.rules = AliasRules(site.manifest.alias_rules(self._until))

    def __reduce__(self) -> tuple[object, ...]:
        return SiteView, (self.site, self.run)

    @cached_property
    def _skips(self) -> SkipList:
        return SkipList(self.site.layout)

    def fact(self, name: str) -> Any:
        return self._manifest.fact(name, self._until)

    @property
    def is_a_members(self) -> bool:
        """Whether some of it was saved while signed in, by a save or by the maker of an import."""
        return bool(self.fact("signed_in") or self.fact("imported_login"))

    def front_page(self) -> Found | None:
        """Return the start page, after any redirects. Else the first page stands in, or the first file."""
        _, fragment, answer = self.resolve(self.start)
        if answer and answer.sha256:
            return Found(answer, fragment)
        if not answer and self._has_start_page():  # this view leaves it out
            return None

        for sort in (f"media_type = '{media.HTML}' AND kind = '{Kind.LINK}'", "sha256 != ''"):
            for capture in self._manifest.captures(sort):
                if found := self.find(capture.url):
                    return found
        return None

    def _has_start_page(self) -> bool:
        _, _, answer = SiteView.resolve(self, self.start)
        return answer is not None

    @property
    def front(self) -> Url:
        """The address of that page."""
        found = self.front_page()
        return found.capture.url if found else self.start

    def answers(self, url: Url) -> list[Capture]:
        """Return a URL's own answers, the latest first, back to its latest document."""
        return self._manifest.answers(url, self._until, self._horizon)

    def document(self, url: Url) -> Capture | None:
        """Return a URL's own latest document, whatever it has answered since."""
        return next((answer for answer in self.answers(url) if answer.sha256), None)

    def alias(self, url: Url, own: Capture | None) -> Url | None:
        """Return the address that a URL stands for, unless their answers have come to differ.

        `own` is the URL's own answer, if it has one.
        """
        target = self._manifest.alias(url, self._until)
        if not target:
            return None
        if not own:
            return target

        theirs = self.answers(target)  # the first is the latest, and only the last can be a document
        have_same_body = own.sha256 and theirs and theirs[-1].sha256 == own.sha256
        if not have_same_body:
            return None

        target_is_lost = not theirs[0].sha256
        if target_is_lost and any(latest.sha256 for latest in self.answers(url)[:1]):
            return None
        return target

    def repeats_another(self, capture: Capture) -> bool:
        """Return whether a version is only that of another address, as /index.html often is."""
        original = self._manifest.alias(capture.url)
        versions = self._manifest.versions(original) if original else []
        return any(version.sha256 == capture.sha256 for version in versions)

    def resolve(self, url: Url) -> Resolved:
        """Follow redirects and aliases to their end.

        In the folder's view, a document that has since become a permanent redirect is still the result,
        unless the way ends at a document that replaces it.
        """
        fragment = ""
        moved = None  # the first document on the way that has since moved, maybe to nothing

        for _ in range(limits.HOPS + 1):
            answer, document = self._effective_answer(url)
            if document and not moved and answer is not document:
                moved = Resolved(url, fragment, document)

            if answer and answer.location:
                target, mark, added = answer.location.partition("#")
                url = Url(target)
                if mark:
                    fragment = mark + added
                continue

            if alias := self.alias(url, answer):
                url = alias
                continue

            stripped = url if answer else self._stripped(url)
            if stripped != url:
                url = stripped
                continue

            if moved and not _replaces(answer, moved.answer):
                return moved
            return Resolved(url, fragment, answer)

        return moved or Resolved(url, fragment, None)

    def is_unknown(self, url: Url) -> bool:
        """Return quickly whether an address plainly leads to no answer."""
        return not self.rules.may_apply_to(url) and not self._manifest.has_address(url)

    def _stripped(self, url: Url) -> Url:
        """Apply the alias rules, unless the latest pass took the address for one of its own."""
        stripped = self.rules.strip(url)
        return url if stripped != url and self._manifest.record(url) else stripped

    def _effective_answer(self, url: Url) -> tuple[Capture | None, Capture | None]:
        """Return the answer that counts for a URL, and the document that the folder has for it."""
        answers = self.answers(url)
        if not answers:
            return None, None
        if self.run:
            return answers[0], None

        document = answers[-1] if answers[-1].sha256 else None
        redirect = next((answer for answer in answers if answer.location), None)
        if redirect and (redirect.is_permanent_redirect or not document):
            return redirect, document
        return document or answers[0], document

    def find(self, url: Url) -> Found | None:
        """Return the document that an address leads to."""
        _, fragment, answer = self.resolve(url)
        return Found(answer, fragment) if answer and answer.sha256 else None

    def nearest(self, url: Url, accepted: Match) -> Found | None:
        """Return what `find` does, or for an address that was never asked for, the likeliest document.

        If its match is not among the `accepted`, there is none: a less likely document never stands in.
        """
        found = self._likeliest(url)
        return found if found and found.match in accepted else None

    def _likeliest(self, url: Url) -> Found | None:
        _, fragment, answer = self.resolve(url)
        if answer:
            return Found(answer, fragment) if answer.sha256 else None

        # A download that was linked and not got, such as another version, is not its neighbour.
        record = self._manifest.record(url) if media.is_download(url) else None
        if record and record.kind is Kind.LINK:
            return None

        for other, match in self._neighbours(self.rules.strip(url)):
            if found := self.find(other):
                return found._replace(match=match)
        return None

    def _neighbours(self, url: Url) -> Iterator[tuple[Url, Match]]:
        """Yield the addresses whose document may answer for a URL, the likeliest first."""
        yield from self._with_another_query(url)

        spellings = list(self.spellings(url))
        known = self._manifest.known_among(spellings)
        for spelling in spellings:
            if spelling in known:
                yield spelling, Match.SPELLING

        shell = self.fact("shell")
        if shell and url.startswith(urls.folder(shell)) and not looks_like_a_file(url):
            yield shell, Match.ROUTE

    def spellings(self, url: Url) -> Iterator[Url]:
        """Yield the addresses that a server would take for the same page, the likeliest first."""
        address, mark, query = url.partition("?")
        if urls.host(url) in urls.twins(self.start):
            address = urls.origin(self.front) + urls.target(address)
        bare = _INDEX_AT_THE_END.sub("", address)
        endings = ("/", "", "/index.html", "/index.php") if query else ("/", "", "/index.html")

        for reordered in _in_other_orders(query):
            for ending in endings:
                yield Url(bare + ending + mark + reordered)

    def _with_another_query(self, url: Url) -> Iterator[tuple[Url, Match]]:
        address, _, query = url.partition("?")
        parameters = _parameters(url)
        saved_with_queries = self._manifest.with_queries(address)
        for other in saved_with_queries:
            if _parameters(other) == parameters:
                yield other, Match.FILE_QUERY

        if not query:
            return

        # A site that has this address with queries may choose by them.
        saved_names = {name for other in saved_with_queries for name, _ in _parameters(other)}
        has_only_other_names = saved_names.isdisjoint(name for name, _ in parameters)
        is_html = address.endswith((".html", ".htm"))

        if not parameters or (is_html and has_only_other_names):
            yield Url(address), Match.FILE_QUERY
        elif looks_like_a_file(address):
            if not saved_names:
                yield Url(address), Match.FILE_QUERY
        elif not saved_with_queries:
            found = self.find(Url(address))
            if found and found.capture.is_page:
                yield Url(address), Match.PAGE_QUERY

    def why_missing(self, url: Url) -> SkipReason | None:
        """Return why an address leads to no document, if that is known."""
        end, _, answer = self.resolve(url)
        if answer or self._manifest.missed(end):
            return SkipReason.NOT_FOUND

        if skipped := self._skips.reason(end):
            return skipped

        # Only the latest run's reasons are kept.
        if self.run not in (None, LATEST, self._manifest.runs()[-1].id):
            return None

        chain = self._manifest.chain(url) or self._manifest.chain(end)
        if not chain:
            return None

        last = chain[-1]
        if last.redirect:
            return SkipReason.REDIRECT_LOOP
        return None if last.reason is SkipReason.MISSED else last.reason


def _replaces(answer: Capture | None, moved: Capture | None) -> bool:
    """Return whether a document has moved to another, and not to nothing, an error page or the front page."""
    if not answer or not answer.sha256 or not moved:
        return False
    if answer.title and answer.title == moved.title:
        return True

    is_an_error = answer.has(traits.ERROR_PAGE) and not moved.has(traits.ERROR_PAGE)
    is_the_front = urls.target(answer.url) == "/" and urls.target(moved.url) != "/" and moved.depth > 0
    return not (is_an_error or is_the_front)


def _in_other_orders(query: str) -> Iterator[str]:
    """Yield a query, and then the same in the other orders that mean the same."""
    yield query
    parameters = query.split("&")
    names = {parameter.partition("=")[0] for parameter in parameters}
    if len(names) < len(parameters):  # the order of one name's values may count
        return
    if len(parameters) <= _MOST_REORDERED:
        yield from map("&".join, islice(permutations(parameters), 1, None))
    else:
        yield "&".join(sorted(parameters))


@lru_cache(maxsize=_MOST_CACHED)
def _parameters(url: str) -> list[tuple[str, str]]:
    """Return a URL's parameters, decoded, less those that only defeat a cache."""
    is_file = looks_like_a_file(url)
    kept = []
    for parameter in urls.parameters(url):
        name, _, value = map(unquote_plus, parameter.partition("="))
        may_be_a_cache_buster = is_file or name.startswith("_")
        if not (may_be_a_cache_buster and session_names.ADDED_BY_SCRIPTS.fullmatch(name)):
            kept.append((name, value))
    return kept
