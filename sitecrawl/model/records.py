"""One URL's part in a crawl."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import UNASKED, SkipCategory, SkipReason
from sitecrawl.model.urls import Url


class State(StrEnum):
    """How far a URL has come. The values are stored in manifests."""

    QUEUED = "queued"
    ACTIVE = "active"  # requested, and not yet through the pipelines
    DONE = "done"
    REDIRECT = "redirect"
    SAME = "same"  # as its `original`, so it has no file of its own
    REFUSED = "refused"  # by our own rules, so never requested; another reference may yet let it in
    FAILED = "failed"


_PENDING = {State.QUEUED, State.ACTIVE}


class Selection(StrEnum):
    """Some of a crawl's records, as a condition in SQL. Records in memory may come unfiltered."""

    ALL = "1"
    ANSWERED = "state IN ('done', 'redirect')"
    NOT_DONE = "state != 'done' OR reason IS NOT NULL"
    UNSETTLED = "state NOT IN ('queued', 'done')"
    WITH_CHANGE = "change IS NOT NULL"
    SAMPLED = "sampled"
    SAME = "state = 'same'"


class Hint(StrEnum):
    """What a link suggests about the worth of its target. The values are stored in manifests."""

    NOFOLLOW = "nofollow"
    PLUMBING = "plumbing"  # a <link> element for programs, such as a feed or an API
    SHORTLINK = "shortlink"  # the page says that this is another address of its own
    ANCHOR = "anchor"  # its query names a part of the page itself, as ?p=7#p7 does
    CANONICAL = "canonical"  # the page says that this is its real address
    TOOL_WORD = "tool-word"  # its address holds a word such as "edit"
    ACTION = "action"  # for a visitor who is signed in, it may change something
    ARTICLE = "article"  # its address has a word that may act, but its link reads like a title
    CHOICE = "choice"  # it is an option in a menu that drops down
    VARIANT = "variant"  # it is a known address with further parameters
    TOOL = "tool"  # the software that made the page is known to have no content there
    LATE = "late"  # addresses like it have brought nothing so far
    LISTED = "listed"  # by a sitemap or by the user, and so never junk
    INDEX = "index"  # its software's own list of pages, which may be switched off
    DOWNLOAD = (
        "download"  # it lies outside a narrowed save, but may be a document that a page inside links to
    )
    GAP = "gap"  # nothing links to it, but a numbered series lacks it


NEVER_JUNK = frozenset({Hint.LISTED, Hint.INDEX})
LIKELY_JUNK = (
    frozenset(Hint) - NEVER_JUNK - {Hint.CANONICAL, Hint.CHOICE, Hint.GAP, Hint.DOWNLOAD, Hint.ARTICLE}
)
MAY_ACT = frozenset({Hint.ACTION, Hint.CHOICE})  # not requested while signed in


class Worth(StrEnum):
    """What an answer added to all that came before it. The values are stored in manifests."""

    CONTENT = "content"
    NOTHING = "nothing"


@dataclass(slots=True, eq=False)
class UrlRecord:
    """What a crawl knows of one URL. Only the frontier changes its state and its depth."""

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
    change: str | None = None  # against the stored answer: "new", "changed", "unchanged" or "gone"
    worth: str | None = None
    sampled: bool = False  # only pages that add nothing link to it
    hint: str | None = None
    spelling: str | None = None  # as it is requested, if that is not `address`
    original: Url | None = None  # the page that it may repeat, or in the state SAME does
    words: str | None = None  # of the referrer's link; only kept for the list that `only` makes
    awaited: int | None = None  # its depth, while deeper pages wait for what it may reveal; never stored

    @property
    def pending(self) -> bool:
        return self.state in _PENDING

    @property
    def adds_nothing(self) -> bool:
        return self.worth is not None and self.worth != Worth.CONTENT

    @property
    def is_only_read(self) -> bool:
        """Whether it gave its links, and is of a kind that is not kept."""
        return self.state is State.DONE and self.reason is SkipReason.OTHER_KIND

    @property
    def is_set_aside(self) -> bool:
        """Whether it is unrequested for what other addresses have brought, or as a known tool."""
        return self.state is State.REFUSED and self.reason in UNASKED

    @property
    def category(self) -> SkipCategory | None:
        return self.reason.category if self.reason else None

    @property
    def address(self) -> str:
        """The URL itself. A sitemap has a fragment, to tell its record from a link's."""
        return self.url.removesuffix("#sitemap")

    @property
    def requested(self) -> str:
        """The address that is sent to the site."""
        return self.spelling or self.address


def redirect_chain(url: Url, record_of: Callable[[Url], UrlRecord | None]) -> list[UrlRecord]:
    """Return the record of a URL and those that it redirects to, each once."""
    found: dict[Url, UrlRecord] = {}
    record = record_of(url)
    while record and record.url not in found:
        found[record.url] = record
        record = record_of(record.redirect) if record.redirect else None
    return list(found.values())


def end_of(record: UrlRecord, record_of: Callable[[Url], UrlRecord | None]) -> UrlRecord:
    """Return the record that decides a URL's fate: the last that it redirects to, or is the same as."""
    passed = set()
    while record.url not in passed:
        passed.add(record.url)
        onward = record.original if record.state is State.SAME else record.redirect
        following = record_of(onward) if onward else None
        if not following:
            break
        record = following
    return record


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
    added: Iterable[bytes]  # by the pages that are done
    again: Iterable[Url]  # what was in flight, had failed, or is not to be believed
    cut_off: int = 0  # records that a limit has left out
