"""The crawl that both spiders share: what each answer means for the frontier. It does no I/O.

A page's links are followed as soon as it arrives, but its item waits until no slower page can reveal a
shorter way to it. So depths are exact, and a slow page holds up little.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from time import monotonic

from sitecrawl import limits
from sitecrawl.arguments import Arguments
from sitecrawl.crawling import outlinks, sitemaps, traps
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.frontier import Frontier, hop
from sitecrawl.crawling.outcome import DONE, FAILED, FAULTS, Omission, Outcome, Stop
from sitecrawl.crawling.records import Outlink, State, UrlRecord
from sitecrawl.crawling.scope import Scope, UrlFilter
from sitecrawl.crawling.skips import SkipCategory, SkipReason, UrlSkipped, reason_for_status, status_text
from sitecrawl.download.messages import HttpResponse
from sitecrawl.items import Item
from sitecrawl.parsing import media, urls
from sitecrawl.parsing.kinds import NEVER_FETCHED, PAGES, Kind
from sitecrawl.parsing.urls import Url

_MOST_HELD = 64  # visits that wait for a slower page; past this, deeper pages are not requested
_NEVER_SENT = {SkipReason.ROBOTS, SkipReason.ROBOTS_DOWN, SkipReason.NOT_YET}


@dataclass(frozen=True)
class CrawlConfig:
    """All that defines a crawl."""

    start: Url
    arguments: Arguments
    url_filter: UrlFilter | None = None
    detect_traps: bool = True
    rules: str = ""  # names the settings that decide what may be fetched
    notes: list[str] = field(default_factory=list)  # for the summary


class Walk:
    """Subclasses say what to read, and what becomes of it."""

    def __init__(self, config: CrawlConfig) -> None:
        self.config, self.arguments = config, config.arguments
        self.scope = Scope(config.start, config.arguments, config.url_filter)
        self.frontier = Frontier(self.scope, config.arguments, self._shortened)
        self.front: UrlRecord | None = None  # the start, or where it has redirected to so far
        self.has_start = False
        self.stop: Stop | None = None
        self.prefixes: dict[str, Url] = {}  # from the site's import maps
        self.named_sitemaps: list[str] = []  # by robots.txt
        self._held: dict[UrlRecord, FetchedDocument] = {}
        self._lapped: set[UrlRecord] = set()
        self._answers, self._began = 0, monotonic()

    # What subclasses decide.

    def begin(self) -> None:
        self.front = self.frontier.offer(UrlRecord(self.config.start, Kind.LINK, 0), exempt=True)

    def headers(self, record: UrlRecord) -> dict[str, str]:
        return {}

    def needs_body(self, record: UrlRecord, media_type: str) -> bool:
        """Whether a body is worth reading. Asked as soon as the headers are in."""
        return True

    def follows(self, link: Outlink) -> bool:
        return link.kind not in NEVER_FETCHED

    def read(self, fetched: FetchedDocument) -> None:
        """Fill in a visit's links. Its entry may have failed or redirected."""
        fetched.scan(self.frontier.records, self.prefixes, self.scope.signed_in, self.arguments.internal)

    def items(self, fetched: FetchedDocument) -> Iterator[Item]:
        raise NotImplementedError

    def passed(self, item: Item) -> None:
        """It has been through every pipeline."""

    def dropped(self, item: Item, reason: str) -> None:
        """A pipeline dropped it."""

    def next_phase(self) -> bool:
        """Nothing is in flight. True if that gave more to do."""
        return False

    def last_items(self) -> Iterator[Item]:
        return iter(())

    def checkpoint(self) -> None:
        """Called a few times a second."""
        self.frontier.changed.clear()

    # What the spider calls.

    @property
    def failed(self) -> bool:
        return self.stop is not None and self.stop.exit_code == FAILED

    @property
    def holds_items(self) -> bool:
        return bool(self._held)

    def take(self) -> UrlRecord | None:
        if self.stop:
            return None
        return self.frontier.take(self.frontier.settled_depth if len(self._held) >= _MOST_HELD else math.inf)

    def on_headers(self, record: UrlRecord, media_type: str) -> bool:
        if record.kind is Kind.SITEMAP:
            return True
        if media_type not in media.PAGES and media_type not in (media.TEXT, media.SVG):
            self.frontier.reveals_nothing(record)  # so that a large download holds up no page
        return self.needs_body(record, media_type)

    def answered(self, record: UrlRecord, response: HttpResponse) -> None:
        self.frontier.mark_answered(record)
        self._answers += 1
        record.status, fetched = response.status, FetchedDocument(record, response)
        try:
            if target := outlinks.of_redirect(record.address, response):
                self._redirect(record, *target)
            elif not response.ok and not (response.status == 304 and self.headers(record)):
                raise UrlSkipped(reason_for_status(response.status), status_text(response.status))
            elif record.kind is Kind.SITEMAP and response.body:
                self._follow(record, sitemaps.read(record.address, response.body))
                self.frontier.mark(record, State.DONE)
            self._visit(fetched)
        except UrlSkipped as skipped:
            fetched.discard()
            self.fail(record, skipped, response)

    def refused(self, record: UrlRecord, skipped: UrlSkipped) -> None:
        self.frontier.mark_answered(record)
        if skipped.reason in _NEVER_SENT:
            self.frontier.refund(record)
        lost = skipped.whole_host and self.front and urls.origin(record.url) == urls.origin(self.front.url)
        if lost and self.has_start and skipped.reason is not SkipReason.NOT_YET:
            self.halt(Stop(f"the site is not answering: {skipped}", FAULTS if self._answers else FAILED))
        if skipped.reason is SkipReason.NOT_YET or (lost and self.has_start):
            self.frontier.mark(record, State.QUEUED)
        else:
            self.fail(record, skipped)

    def fail(self, record: UrlRecord, skipped: UrlSkipped, response: HttpResponse | None = None) -> None:
        self.frontier.leave_out(record, skipped)
        if record is self.front and not self.has_start:
            remedy = "sign in with user:password@ in the start, or `cookies=FILE`"
            remedy = (
                remedy if record.status in (401, 403) else skipped.reason.remedy * (record.status is None)
            )
            self.halt(Stop(f"cannot get {record.url}: {skipped}" + (f"; {remedy}" if remedy else ""), FAILED))
        else:
            self._visit(FetchedDocument(record, response))

    def ready(self) -> Iterator[Item]:
        """The items of visits whose depth is now certain."""
        settled_depth = math.inf if self.stop else self.frontier.settled_depth
        for record in [e for e in self._held if e.depth <= settled_depth or e.kind not in PAGES]:
            if (fetched := self._held.pop(record, None)) and not self.failed:
                yield from self.items(fetched)

    def halt(self, stop: Stop) -> None:
        if self.stop is None or (stop.exit_code == FAILED and not self.failed):
            self.stop = stop

    def close(self) -> Outcome:
        if not self.has_start and not (self.stop and self.stop.exit_code):
            self.halt(Stop(f"no answer from {self.config.start} before the crawl ended", FAILED))
        missing = self.omissions() if self.has_start else []
        reasons = {omission.skip_reason for omission in missing}
        code = (
            FAILED
            if SkipReason.BUG in reasons
            else FAULTS
            if any(w.category is SkipCategory.FAULT for w in reasons)
            else DONE
        )
        return Outcome(
            start=self.config.start,
            exit_code=(self.stop and self.stop.exit_code) or code,
            stopped=self.stop.reason if self.stop else None,
            seconds=monotonic() - self._began,
            left_out=missing,
            notes=list(self.config.notes),
        )

    def omissions(self) -> list[Omission]:
        return [
            Omission.of(record)
            for record in self.frontier.records.values()
            if record.reason or record.pending
        ]

    # Its own steps.

    def _visit(self, fetched: FetchedDocument) -> None:
        record = fetched.record
        if record.kind is Kind.SITEMAP or record.state is State.QUEUED:  # it is to be asked for again
            return
        self.read(fetched)
        record.streak = traps.streak(record, self._referrer(record)) if record.signature else 0
        self._follow(record, fetched.links)
        if record is self.front and record.state is State.ACTIVE and not self.has_start:
            self._started(fetched)
        self._held[record] = fetched

    def _started(self, fetched: FetchedDocument) -> None:
        self.has_start, chosen = True, self.arguments.sitemap
        if chosen and self.arguments.max_depth != 0:
            names = self.named_sitemaps if chosen is True else [chosen]
            self._follow(fetched.record, [sitemaps.outlink(fetched.record.url, name) for name in names])
        if fetched.document and not self.arguments.render and fetched.document.is_script_shell:
            self.config.notes.append("The start page is empty until its scripts run: try `render=1`.")

    def _referrer(self, record: UrlRecord) -> UrlRecord | None:
        return self.frontier.records.get(record.referrer) if record.referrer else None

    def _shortened(self, record: UrlRecord) -> None:
        if fetched := self._held.get(record):
            self._follow(record, fetched.links)

    def _follow(self, page: UrlRecord, links: Sequence[Outlink]) -> None:
        known, clean = self.frontier.records, self.scope.clean
        for link in links:
            url, kind = clean(link.url), link.kind
            click = kind is Kind.LINK or kind is Kind.LOGOUT
            depth, record = page.depth + click, known.get(url)
            if (
                record
                and record.kind is kind
                and record.depth <= depth
                and record.reason is not SkipReason.TRAP
            ):
                continue  # by far the most common case
            if not self.follows(link):
                continue
            judged = kind in PAGES and self.config.detect_traps and self.scope.is_site(url)
            trap = traps.trap(page, url) if judged else None
            way = UrlRecord(
                url, kind, depth, Url(page.address), link.written, nesting=0 if click else page.nesting + 1
            )
            self.frontier.offer(way, UrlSkipped(SkipReason.TRAP, trap) if trap else None)

    def _redirect(self, record: UrlRecord, url: Url, fragment: str) -> None:
        at_front = record is self.front and not self.has_start
        if at_front and not self.scope.move_start(url):
            self.halt(
                Stop(f"{self.config.start} redirects to another site. For that one, run: `run={url}`", FAILED)
            )
            self.frontier.mark(record, State.QUEUED)
            return
        if record.kind is Kind.SITEMAP:
            url = Url(url + "#sitemap")
        elif record.kind is not Kind.PROBE and self.scope.clean(url) != record.url:
            url = self.scope.clean(url)
        chain = self.frontier.chain(url)
        # Some sites send a browser round once to give it a cookie, so a loop gets a second lap.
        if record in chain and chain[0] in self._lapped:
            raise UrlSkipped(SkipReason.REDIRECT_LOOP, "redirect loop")
        record.redirect, record.fragment = url, fragment
        self.frontier.mark(record, State.REDIRECT)
        if record in chain:
            self._lapped.add(chain[0])
            self._held.pop(chain[0], None)
            self.frontier.requeue(chain[0])
        elif at_front and record.hops >= limits.HOPS:
            raise UrlSkipped(SkipReason.REDIRECT_LOOP, "redirects without end")
        following = self.frontier.offer(hop(record, url), exempt=at_front)
        if at_front:
            self.front = following
