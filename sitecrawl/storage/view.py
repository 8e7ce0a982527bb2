"""A saved site as a set of addresses: what each one leads to, now or as of an earlier run.

The folder, `serve`, `verify` and every export ask here, so they agree.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

from sitecrawl.model import limits, media, urls
from sitecrawl.model.aliases import AliasRules
from sitecrawl.model.captures import Capture
from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.parsing.file_names import looks_like_a_file
from sitecrawl.quirks import session_names
from sitecrawl.storage.manifest import LATEST
from sitecrawl.storage.site import SavedSite


class Resolved(NamedTuple):
    """Where an address ends up."""

    url: Url
    fragment: str  # that a redirect adds
    answer: Capture | None  # a document or "not found"; None if the site was never asked


class Match(Enum):
    """How a document answers for an address."""

    RESOLVED = auto()  # it has the address, or redirects and aliases lead to it
    FILE_QUERY = auto()  # it is a static file, whose query is for its scripts or defeats a cache
    PAGE_QUERY = auto()  # it is a page that the copy has with no such query
    SPELLING = auto()  # a static host would take both for the same page
    ROUTE = auto()  # it is the shell that an app's server gives for any address


class Found(NamedTuple):
    """The document for an address."""

    capture: Capture
    fragment: str = ""
    match: Match = Match.RESOLVED


class SiteView:
    """With a run, it has what the site answered then. With none, it has what the folder has.

    The folder keeps a document until it is pruned, even if the site has since lost it or put a log-in
    page in front of it.
    """

    def __init__(self, site: SavedSite, run: int | None = None) -> None:
        self.site, self.run, self._manifest = site, run, site.manifest
        self._until, runs = run or LATEST, site.manifest.runs()
        self.last_run = next((row for row in runs if row.id == run), runs[-1])
        self.start = self.last_run.start
        self.rules = AliasRules(site.manifest.alias_rules(self._until))

    def __reduce__(self) -> tuple[object, ...]:
        return SiteView, (self.site, self.run)

    def fact(self, name: str) -> Any:
        return self._manifest.fact(name, self._until)

    def front_page(self) -> Found | None:
        """Return the start page, after any redirects. Where the site lacks it, the first page stands in."""
        _, fragment, answer = self.resolve(self.start)
        if not answer or answer.sha256:
            return Found(answer, fragment) if answer else None
        pages = self._manifest.captures(f"media_type = '{media.HTML}' AND kind = '{Kind.LINK}'")
        return next(filter(None, (self.find(page.url) for page in pages)), None)

    @property
    def front(self) -> Url:
        """The address of that page."""
        found = self.front_page()
        return found.capture.url if found else self.start

    def answers(self, url: Url) -> list[Capture]:
        """Return a URL's own answers, the latest first, back to its latest document."""
        return self._manifest.answers(url, self._until)

    def document(self, url: Url) -> Capture | None:
        """Return a URL's own latest document, whatever it has answered since."""
        return next((answer for answer in self.answers(url) if answer.sha256), None)

    def alias(self, url: Url, own: Capture | None) -> Url | None:
        """Return the address that a URL stands for, unless their answers have come to differ."""
        if not (target := self._manifest.alias(url, self._until)):
            return None
        if not own:
            return target
        theirs = self.answers(target)
        if not own.sha256 or not theirs or theirs[-1].sha256 != own.sha256:
            return None
        has_outlived_it = not theirs[0].sha256 and any(latest.sha256 for latest in self.answers(url)[:1])
        return None if has_outlived_it else target

    def resolve(self, url: Url) -> Resolved:
        """Follow redirects and aliases to their end."""
        fragment, kept = "", None  # `kept` is a document that has since moved, maybe to nothing
        for _ in range(limits.HOPS + 1):
            answer, document = self._effective_answer(url)
            if document and not kept and answer is not document:
                kept = Resolved(url, fragment, document)
            if answer and answer.location:
                target, mark, added = answer.location.partition("#")
                url, fragment = Url(target), mark + added or fragment
            elif alias := self.alias(url, answer):
                url = alias
            elif not answer and (stripped := self._stripped(url)) != url:
                url = stripped
            else:
                return (
                    kept if kept and not _replaces(answer, kept.answer) else Resolved(url, fragment, answer)
                )
        return kept or Resolved(url, fragment, None)

    def is_unknown(self, url: Url) -> bool:
        """Return quickly whether an address plainly leads to no answer."""
        return not self.rules.may_apply_to(url) and not self._manifest.has_address(url)

    def _stripped(self, url: Url) -> Url:
        """Apply the alias rules, unless the latest pass took the address for one of its own."""
        stripped = self.rules.strip(url)
        return url if stripped != url and self._manifest.record(url) else stripped

    def _effective_answer(self, url: Url) -> tuple[Capture | None, Capture | None]:
        """Return the answer that counts for a URL, and the document that the folder has for it."""
        if not (answers := self.answers(url)):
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

    def nearest(self, url: Url) -> Found | None:
        """Return that, or the document that would most likely answer an address that was never asked for."""
        _, fragment, answer = self.resolve(url)
        if answer:
            return Found(answer, fragment) if answer.sha256 else None
        # A download that was linked and not got, such as another version, is not its neighbour.
        if media.is_download(url) and (record := self._manifest.record(url)) and record.kind is Kind.LINK:
            return None
        for other, match in self._others(self.rules.strip(url)):
            if found := self.find(other):
                return found._replace(match=match)
        return None

    def _others(self, url: Url) -> Iterator[tuple[Url, Match]]:
        address, mark, query = url.partition("?")
        known, own = self._manifest.with_queries(address), _parameters(url)
        yield from ((other, Match.FILE_QUERY) for other in known if _parameters(other) == own)
        # A site that has this address with queries may choose by them.
        their_names = {name for other in known for name, _ in _parameters(other)}
        is_html = address.endswith((".html", ".htm"))
        if query and (not own or (is_html and their_names.isdisjoint(name for name, _ in own))):
            yield Url(address), Match.FILE_QUERY
        elif query and looks_like_a_file(address):
            if not their_names:
                yield Url(address), Match.FILE_QUERY
        elif query and not known and (found := self.find(Url(address))) and found.capture.is_page:
            yield Url(address), Match.PAGE_QUERY
        if urls.host(url) in urls.twins(self.start):
            address = urls.origin(self.front) + urls.target(address)
        bare = re.sub(r"/(index\.(html?|php))?$", "", address)
        for end in ("/", "", "/index.html"):
            yield Url(bare + end + mark + query), Match.SPELLING
        shell = self.fact("shell")
        if shell and url.startswith(urls.folder(shell)) and not looks_like_a_file(url):
            yield shell, Match.ROUTE

    def why_missing(self, url: Url) -> SkipReason | None:
        """Return why an address leads to no document, if that is known."""
        end, _, answer = self.resolve(url)
        if answer or self._manifest.missed(end):
            return SkipReason.NOT_FOUND
        is_latest = self.run in (None, self._manifest.runs()[-1].id)  # only its reasons are kept
        chain = (self._manifest.chain(url) or self._manifest.chain(end)) if is_latest else []
        if chain and chain[-1].redirect:
            return SkipReason.REDIRECT_LOOP
        return chain[-1].reason if chain and chain[-1].reason is not SkipReason.MISSED else None


def _replaces(answer: Capture | None, moved: Capture | None) -> bool:
    """Return whether a document has moved to another, and not to nothing, an error page or the front page."""
    if not answer or not answer.sha256 or not moved:
        return False
    is_an_error = answer.has(traits.ERROR_PAGE) and not moved.has(traits.ERROR_PAGE)
    is_the_front = urls.target(answer.url) == "/" and urls.target(moved.url) != "/" and moved.depth > 0
    return not (is_an_error or is_the_front) or (bool(answer.title) and answer.title == moved.title)


@lru_cache(10_000)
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
