"""The crawl that both spiders share: what each answer means for the frontier. It does no I/O.

A page's links are followed as soon as it arrives, but its item waits until no slower page can reveal a
shorter way to it. So depths are exact, and a slow page holds up little.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from time import monotonic

from sitecrawl import limits, media, urls
from sitecrawl.arguments import Arguments
from sitecrawl.items import Item
from sitecrawl.kinds import NEVER_FETCHED, PAGES, Kind
from sitecrawl.net.exchange import Answer
from sitecrawl.reasons import Refusal, Sort, Why, status_words, why_for_status
from sitecrawl.scope import Scope, UrlFilter
from sitecrawl.urls import Url
from sitecrawl.walk import outlinks, sitemaps, traps
from sitecrawl.walk.entry import Entry, Outlink, State
from sitecrawl.walk.frontier import Frontier, hop
from sitecrawl.walk.outcome import DONE, FAILED, FAULTS, Omission, Outcome, Stop
from sitecrawl.walk.visit import Visit

_MOST_HELD = 64  # visits that wait for a slower page; past this, deeper pages are not requested
_NEVER_SENT = {Why.ROBOTS, Why.ROBOTS_DOWN, Why.NOT_YET}


@dataclass(frozen=True)
class Job:
    """All that defines a crawl."""

    start: Url
    arguments: Arguments
    url_filter: UrlFilter | None = None
    detect_traps: bool = True
    rules: str = ""  # names the settings that decide what may be fetched
    notes: list[str] = field(default_factory=list)  # for the summary


class Walk:
    """Subclasses say what to read, and what becomes of it."""

    def __init__(self, job: Job) -> None:
        self.job, self.arguments = job, job.arguments
        self.scope = Scope(job.start, job.arguments, job.url_filter)
        self.frontier = Frontier(self.scope, job.arguments, self._shortened)
        self.front: Entry | None = None  # the start, or where it has redirected to so far
        self.has_start = False
        self.stop: Stop | None = None
        self.prefixes: dict[str, Url] = {}  # from the site's import maps
        self.named_sitemaps: list[str] = []  # by robots.txt
        self._held: dict[Entry, Visit] = {}
        self._lapped: set[Entry] = set()
        self._answers, self._began = 0, monotonic()

    # What subclasses decide.

    def begin(self) -> None:
        self.front = self.frontier.offer(Entry(self.job.start, Kind.LINK, 0), exempt=True)

    def headers(self, entry: Entry) -> dict[str, str]:
        return {}

    def wants(self, entry: Entry, media_type: str) -> bool:
        """Whether a body is worth reading. Asked as soon as the headers are in."""
        return True

    def follows(self, link: Outlink) -> bool:
        return link.kind not in NEVER_FETCHED

    def read(self, visit: Visit) -> None:
        """Fill in a visit's links. Its entry may have failed or redirected."""
        visit.scan(self.frontier.entries, self.prefixes, self.scope.signed_in, self.arguments.internal)

    def items(self, visit: Visit) -> Iterator[Item]:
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

    def take(self) -> Entry | None:
        if self.stop:
            return None
        return self.frontier.take(self.frontier.floor if len(self._held) >= _MOST_HELD else math.inf)

    def reads(self, entry: Entry, media_type: str) -> bool:
        if entry.kind is Kind.SITEMAP:
            return True
        if media_type not in media.PAGES and media_type not in (media.TEXT, media.SVG):
            self.frontier.reveals_nothing(entry)  # so that a large download holds up no page
        return self.wants(entry, media_type)

    def answered(self, entry: Entry, answer: Answer) -> None:
        self.frontier.landed(entry)
        self._answers += 1
        entry.status, visit = answer.status, Visit(entry, answer)
        try:
            if target := outlinks.of_redirect(entry.address, answer):
                self._redirect(entry, *target)
            elif not answer.ok and not (answer.status == 304 and self.headers(entry)):
                raise Refusal(why_for_status(answer.status), status_words(answer.status))
            elif entry.kind is Kind.SITEMAP and answer.body:
                self._follow(entry, sitemaps.read(entry.address, answer.body))
                self.frontier.mark(entry, State.DONE)
            self._visit(visit)
        except Refusal as refusal:
            visit.discard()
            self.fail(entry, refusal, answer)

    def refused(self, entry: Entry, refusal: Refusal) -> None:
        self.frontier.landed(entry)
        if refusal.why in _NEVER_SENT:
            self.frontier.refund(entry)
        lost = refusal.whole_host and self.front and urls.origin(entry.url) == urls.origin(self.front.url)
        if lost and self.has_start and refusal.why is not Why.NOT_YET:
            self.halt(Stop(f"the site is not answering: {refusal}", FAULTS if self._answers else FAILED))
        if refusal.why is Why.NOT_YET or (lost and self.has_start):
            self.frontier.mark(entry, State.QUEUED)
        else:
            self.fail(entry, refusal)

    def fail(self, entry: Entry, refusal: Refusal, answer: Answer | None = None) -> None:
        self.frontier.leave_out(entry, refusal)
        if entry is self.front and not self.has_start:
            remedy = "sign in with user:password@ in the start, or `cookies=FILE`"
            remedy = remedy if entry.status in (401, 403) else refusal.why.remedy * (entry.status is None)
            self.halt(Stop(f"cannot get {entry.url}: {refusal}" + (f"; {remedy}" if remedy else ""), FAILED))
        else:
            self._visit(Visit(entry, answer))

    def ready(self) -> Iterator[Item]:
        """The items of visits whose depth is now certain."""
        floor = math.inf if self.stop else self.frontier.floor
        for entry in [e for e in self._held if e.depth <= floor or e.kind not in PAGES]:
            if (visit := self._held.pop(entry, None)) and not self.failed:
                yield from self.items(visit)

    def halt(self, stop: Stop) -> None:
        if self.stop is None or (stop.exit_code == FAILED and not self.failed):
            self.stop = stop

    def close(self) -> Outcome:
        if not self.has_start and not (self.stop and self.stop.exit_code):
            self.halt(Stop(f"no answer from {self.job.start} before the crawl ended", FAILED))
        missing = self.omissions() if self.has_start else []
        whys = {omission.why for omission in missing}
        code = FAILED if Why.BUG in whys else FAULTS if any(w.sort is Sort.FAULT for w in whys) else DONE
        return Outcome(
            start=self.job.start,
            exit_code=(self.stop and self.stop.exit_code) or code,
            stopped=self.stop.reason if self.stop else None,
            seconds=monotonic() - self._began,
            left_out=missing,
            notes=list(self.job.notes),
        )

    def omissions(self) -> list[Omission]:
        return [Omission.of(entry) for entry in self.frontier.entries.values() if entry.why or entry.pending]

    # Its own steps.

    def _visit(self, visit: Visit) -> None:
        entry = visit.entry
        if entry.kind is Kind.SITEMAP or entry.state is State.QUEUED:  # it is to be asked for again
            return
        self.read(visit)
        entry.streak = traps.streak(entry, self._referrer(entry)) if entry.signature else 0
        self._follow(entry, visit.links)
        if entry is self.front and entry.state is State.ACTIVE and not self.has_start:
            self._started(visit)
        self._held[entry] = visit

    def _started(self, visit: Visit) -> None:
        self.has_start, chosen = True, self.arguments.sitemap
        if chosen and self.arguments.max_depth != 0:
            names = self.named_sitemaps if chosen is True else [chosen]
            self._follow(visit.entry, [sitemaps.outlink(visit.entry.url, name) for name in names])
        if visit.document and not self.arguments.render and visit.document.is_script_shell:
            self.job.notes.append("The start page is empty until its scripts run: try `render=1`.")

    def _referrer(self, entry: Entry) -> Entry | None:
        return self.frontier.entries.get(entry.referrer) if entry.referrer else None

    def _shortened(self, entry: Entry) -> None:
        if visit := self._held.get(entry):
            self._follow(entry, visit.links)

    def _follow(self, page: Entry, links: Sequence[Outlink]) -> None:
        known, clean = self.frontier.entries, self.scope.clean
        for link in links:
            url, kind = clean(link.url), link.kind
            click = kind is Kind.LINK or kind is Kind.LOGOUT
            depth, entry = page.depth + click, known.get(url)
            if entry and entry.kind is kind and entry.depth <= depth and entry.why is not Why.TRAP:
                continue  # by far the most common case
            if not self.follows(link):
                continue
            judged = kind in PAGES and self.job.detect_traps and self.scope.is_site(url)
            trap = traps.trap(page, url) if judged else None
            way = Entry(
                url, kind, depth, Url(page.address), link.written, nesting=0 if click else page.nesting + 1
            )
            self.frontier.offer(way, Refusal(Why.TRAP, trap) if trap else None)

    def _redirect(self, entry: Entry, url: Url, fragment: str) -> None:
        at_front = entry is self.front and not self.has_start
        if at_front and not self.scope.move_start(url):
            self.halt(
                Stop(f"{self.job.start} redirects to another site. For that one, run: `run={url}`", FAILED)
            )
            self.frontier.mark(entry, State.QUEUED)
            return
        if entry.kind is Kind.SITEMAP:
            url = Url(url + "#sitemap")
        elif entry.kind is not Kind.PROBE and self.scope.clean(url) != entry.url:
            url = self.scope.clean(url)
        chain = self.frontier.chain(url)
        # Some sites send a browser round once to give it a cookie, so a loop gets a second lap.
        if entry in chain and chain[0] in self._lapped:
            raise Refusal(Why.REDIRECT_LOOP, "redirect loop")
        entry.redirect, entry.fragment = url, fragment
        self.frontier.mark(entry, State.REDIRECT)
        if entry in chain:
            self._lapped.add(chain[0])
            self._held.pop(chain[0], None)
            self.frontier.requeue(chain[0])
        elif at_front and entry.hops >= limits.HOPS:
            raise Refusal(Why.REDIRECT_LOOP, "redirects without end")
        following = self.frontier.offer(hop(entry, url), exempt=at_front)
        if at_front:
            self.front = following
