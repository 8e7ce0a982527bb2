"""One URL's part in a crawl."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.urls import Url


class State(StrEnum):
    """How far a URL has come. The values are stored in manifests."""

    QUEUED = "queued"
    ACTIVE = "active"  # requested, and not yet through the pipelines
    DONE = "done"
    REDIRECT = "redirect"
    REFUSED = "refused"  # by our own rules, so never requested; another reference may yet let it in
    FAILED = "failed"


_PENDING = {State.QUEUED, State.ACTIVE}


class Selection(StrEnum):
    """Some of a crawl's records, as a condition in SQL. A crawl may give more than is selected."""

    ALL = "1"
    NOT_DONE = "state != 'done' OR reason IS NOT NULL"
    LEFT_OUT = "reason IS NOT NULL"
    WITH_CHANGE = "change IS NOT NULL"


class Hint(StrEnum):
    """What a link suggests about the worth of its target. The values are stored in manifests."""

    NOFOLLOW = "nofollow"
    PLUMBING = "plumbing"  # a <link> element for programs, such as a feed or an API
    SHORTLINK = "shortlink"  # another address of the page itself
    CANONICAL = "canonical"  # the page says that this is its real address
    ACTION = "action"  # its address holds a word such as "edit"
    VARIANT = "variant"  # it is a known address with one more parameter
    LISTED = "listed"  # by a sitemap or by the user, and so never junk
    INDEX = "index"  # its software's own list of pages, which may be switched off


NEVER_JUNK = frozenset({Hint.LISTED, Hint.INDEX})
LIKELY_JUNK = frozenset({Hint.NOFOLLOW, Hint.PLUMBING, Hint.SHORTLINK, Hint.ACTION, Hint.VARIANT})


@dataclass(slots=True, eq=False)
class UrlRecord:
    """What a crawl knows of one URL. Only `Crawl` and its frontier change it."""

    url: Url
    kind: Kind
    depth: int
    referrer: Url | None = None
    written: str | None = None  # the link, as the referrer wrote it
    hops: int = 0  # redirects in a row that led to it
    nesting: int = 0  # embeddings since the last click
    state: State = State.QUEUED
    reason: SkipReason | None = None
    detail: str = ""
    status: int | None = None
    redirect: Url | None = None
    fragment: str = ""  # that the redirect adds
    counted: bool = False  # against max_pages
    charset: str | None = None  # which its stylesheets and scripts inherit
    change: str | None = None
    # For traps.py.
    signature: str = ""
    streak: int = 0
    hint: str | None = None
    spelling: str | None = None  # as it is requested, if that is not `address`
    awaited: int | None = None  # its depth, while deeper pages wait for what it may reveal; never stored

    @property
    def pending(self) -> bool:
        return self.state in _PENDING

    @property
    def category(self) -> SkipCategory | None:
        return self.reason.category if self.reason else None

    @property
    def address(self) -> str:
        """The URL itself. A sitemap's record has a fragment, to tell it from a link to the same file."""
        return self.url.removesuffix("#sitemap")


def redirect_chain(url: Url, record_of: Callable[[Url], UrlRecord | None]) -> list[UrlRecord]:
    """Return the record of a URL and those that it redirects to, each once."""
    found: dict[Url, UrlRecord] = {}
    record = record_of(url)
    while record and record.url not in found:
        found[record.url] = record
        record = record_of(record.redirect) if record.redirect else None
    return list(found.values())


class Outlink(NamedTuple):
    """A document's references to one URL, as far as the crawl cares."""

    url: Url
    kind: Kind
    written: str
    hint: str | None = None


class Resumption(NamedTuple):
    """What a run takes over from an unfinished pass."""

    counts: Mapping[State, int]
    pages: int  # that count against max_pages
    queued: Iterable[UrlRecord]
    again: Iterable[Url]  # what was in flight, had failed, was set aside, or is not to be believed
