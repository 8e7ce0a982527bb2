"""The crawl that every spider shares: what each response means for the frontier. It makes no request.

A page's links are followed as soon as it arrives, but its items wait until no slower page can reveal a
shorter way to it. So depths are exact, and a slow page holds up little.
"""

import math
from collections.abc import Iterator
from time import monotonic

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling import outlinks, screening, sitemaps
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.follower import Follower
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.interfaces import CrawlPolicy, CrawlStore, Sink
from sitecrawl.crawling.reading import ResponseReader
from sitecrawl.crawling.redirects import Redirects, StartLeavesSite
from sitecrawl.crawling.scope import Scope
from sitecrawl.crawling.stored import StoredVersion
from sitecrawl.evidence import shapes, traps
from sitecrawl.items import Item
from sitecrawl.model import media, omissions, urls
from sitecrawl.model.kinds import PAGES, SPECULATIVE, Kind
from sitecrawl.model.messages import HttpResponse
from sitecrawl.model.omissions import Omission, Omissions
from sitecrawl.model.outcome import FAILED, FAULTS, CrawlStop, Outcome
from sitecrawl.model.reasons import SkipReason, UrlSkipped, reason_for_status, status_text
from sitecrawl.model.records import Selection, State, UrlRecord
from sitecrawl.model.urls import Url
from sitecrawl.storage.url_table import ScratchTable

_MOST_HELD = 64  # documents that wait for a slower page; past this, deeper pages are not requested
_NEVER_SENT = {SkipReason.ROBOTS, SkipReason.ROBOTS_DOWN, SkipReason.NOT_YET}


class Crawl:
    """Owns every change to a URL's record. A spider takes requests from it, and gives it the responses."""

    def __init__(
        self,
        config: CrawlConfig,
        scope: Scope,
        policy: CrawlPolicy,
        sink: Sink,
        store: CrawlStore | None = None,
    ) -> None:
        self.config, self.scope, self.sink = config, scope, sink
        self._policy, self._store, self._arguments = policy, store, config.arguments
        self._frontier = frontier = Frontier(scope, config.arguments, self._follow_again)
        self.record, self.records, self.chain = frontier.get, frontier.records, frontier.chain
        self.counts, self.store_records = frontier.counts, frontier.store
        self.faults, self.reasons = frontier.faults, frontier.reasons
        self._scratch = ScratchTable()  # for a crawl that keeps no state
        self.has_start = False  # the start page has arrived, in this run or in the one that it continues
        self.stop: CrawlStop | None = None
        self.finder = outlinks.OutlinkFinder(
            scope.signed_in, config.arguments.internal, guesses=store is not None
        )
        self._follower = Follower(config, scope, frontier, policy, store)
        self.junk = self._follower.junk
        self._soft_404 = screening.SoftNotFound(lambda url: self.enqueue(url, Kind.MADE_UP, 0))
        self._reader = ResponseReader(config.arguments, scope, frontier, self.finder, saves=store is not None)
        self.robots_sitemaps: list[str] = []  # those that robots.txt names
        self._redirects = Redirects(config.start, scope, frontier, self._follower)
        self._held: dict[Url, FetchedDocument] = {}
        self._stored: dict[Url, StoredVersion] = {}  # of the URLs in flight
        self._responses, self._began = 0, monotonic()

    # The course of a run.

    def open(self) -> None:
        """Queue the start, or what an unfinished pass had left to do."""
        table, resumed = self._store.open(self) if self._store else (self._scratch, None)
        self._frontier.use(table, resumed)
        if self.config.folder:  # the sink reads it, with no request
            self.has_start = True
            return
        if not resumed:
            self._frontier.offer(UrlRecord(self._redirects.front, Kind.LINK, 0), exempt=True)
            return
        self._redirects.retrace()
        self.has_start = True
        self.config.notes.append(
            f"Went on from an unfinished run, which had {self.counts[State.DONE]:,} done. "
            "Those were not checked again; the next run refreshes them all."
        )

    def checkpoint(self) -> None:
        """Store the progress so far."""
        if self._store and self.has_start and not self.failed:
            self._store.checkpoint(self)

    def halt(self, stop: CrawlStop) -> None:
        """Hand out no more requests. The first stop counts, unless a failure follows it."""
        if self.stop is None or (stop.failed and not self.failed):
            self.stop = stop

    @property
    def failed(self) -> bool:
        return self.stop is not None and self.stop.failed

    def finish_reason(self) -> str:
        """Return how the run has ended, in the words of Scrapy's stats."""
        if self.failed or not (self.has_start or self.stop):
            return "failed"
        if self.stop:
            return self.stop.finish_reason or "stopped"
        return "closespider_pagecount" if self._frontier.hit_page_limit else "finished"

    def outcome(self, left_out: Omissions | None = None) -> Outcome:
        """Describe the run as it stands. `left_out` replaces the crawl's own list."""
        if not self.has_start and not (self.stop and self.stop.exit_code):
            self.halt(CrawlStop(f"no answer from {self.config.start} before the crawl ended", FAILED))
        outcome = Outcome.of(
            self.config.start,
            self.stop,
            Omissions(self.omissions()) if left_out is None else left_out,
            monotonic() - self._began,
        )
        outcome.notes += self.config.notes
        if self._follower.guesser and self._follower.guesser.ran_out:
            outcome.notes.append(
                "The site's scripts name more files than are guessed at, so some are missing."
            )
        outcome.notes += shapes.advice(outcome.left_out, self.counts[State.DONE])
        return outcome

    def omissions(self) -> Iterator[Omission]:
        if self.has_start:
            yield from omissions.among(self.records(Selection.NOT_DONE))
            yield from self._reader.unrendered

    def next_phase(self) -> list[Item] | None:
        """Start further work once nothing is in flight, and return its first items. None ends the crawl."""
        if self.failed:
            return None
        return [] if not self.stop and self._follower.spot_check() else self.sink.next_phase(self)

    def close(self) -> None:
        self._frontier.close()
        self._scratch.close()
        if self._store:
            self._store.close()

    # What a spider calls for each request.

    def take(self) -> tuple[UrlRecord, dict[str, str]] | None:
        """Return the next URL to request and its validators, if there is room for a request."""
        deepest = self._frontier.settled_depth if len(self._held) >= _MOST_HELD else math.inf
        if self.stop or not (record := self._frontier.take(deepest, self._follower.objection)):
            return None
        if stored := self._store and self._store.stored_version(record.url):
            self._stored[record.url] = stored
            # A page may repeat the parameter that says where its visitor came from, so that stays the same.
            if (
                record.spelling
                and stored.spelling
                and self.scope.noise.is_ignored_by_software(stored.spelling)
            ):
                record.spelling = stored.spelling
        return record, dict(stored.validators) if stored else {}

    def adopt(self, url: Url) -> UrlRecord | None:
        """Take in a URL that another component requested. Return its record, unless it is dealt with."""
        record = self.enqueue(url, Kind.LINK, 1)
        return record if self._frontier.claim(record) else None

    def on_headers(self, record: UrlRecord, media_type: str) -> bool:
        """Note that a response's headers are in, and return whether to read its body."""
        if record.kind is Kind.SITEMAP:
            return True
        if media_type not in media.PAGES and media_type not in (media.TEXT, media.SVG):
            self._frontier.reveals_nothing(record)  # so that a large download holds up no page
        return self._policy.needs_body(record, media_type)

    def on_response(self, record: UrlRecord, response: HttpResponse) -> None:
        self._frontier.mark_answered(record)
        self._responses += 1
        record.status, fetched = response.status, FetchedDocument(record, response)
        stored = self._stored.get(record.url)
        try:
            screening.reject_challenge(fetched)
            if target := outlinks.of_redirect(record.spelling or record.address, response):
                at_front = not self.has_start and record.url == self._redirects.front
                if again := self._redirects.follow(record, target, at_front):
                    self._held.pop(again, None)
            elif not response.ok and not (response.status == 304 and stored and stored.validators):
                raise UrlSkipped(reason_for_status(response.status), status_text(response.status))
            elif record.kind is Kind.SITEMAP and response.body:
                self._follower.follow(record, sitemaps.read(record.address, response.body))
                self.mark_done(record)
            self._receive(fetched)
        except UrlSkipped as skipped:
            fetched.discard()
            self.fail(record, skipped, response)
        except StartLeavesSite as onward:
            advice = f"For that one, run: `run={onward}`"
            self.halt(CrawlStop(f"{self.config.start} redirects to another site. {advice}", FAILED))

    def on_no_response(self, record: UrlRecord, skipped: UrlSkipped) -> None:
        self._frontier.mark_answered(record)
        if skipped.reason in _NEVER_SENT:
            self._frontier.refund(record)
        on_site = not self.config.folder and urls.origin(record.url) == urls.origin(self._redirects.front)
        site_is_down = self.has_start and skipped.whole_host and on_site
        if site_is_down and skipped.reason is not SkipReason.NOT_YET:
            self.halt(
                CrawlStop(f"the site is not answering: {skipped}", FAULTS if self._responses else FAILED)
            )
        if site_is_down or skipped.reason is SkipReason.NOT_YET:
            self._frontier.mark(record, State.QUEUED)
        else:
            self.fail(record, skipped)

    def fail(self, record: UrlRecord, skipped: UrlSkipped, response: HttpResponse | None = None) -> None:
        """Leave out a URL that was requested. If it is the start, the run fails."""
        if record.kind in SPECULATIVE and record.url not in self._stored:
            self._follower.miss(FetchedDocument(record, response), skipped)
            self._release(FetchedDocument(record))
            return
        record.kind = Kind.ASSET if record.kind is Kind.GUESS else record.kind  # it was there before
        self._frontier.leave_out(record, skipped)
        if self.has_start or record.url != self._redirects.front:
            self._receive(FetchedDocument(record, response))
            return
        self.halt(CrawlStop.at_start(record, skipped))

    def ready_items(self) -> Iterator[Item]:
        """Yield the items of the documents whose depth is now certain."""
        settled = math.inf if self.stop else self._frontier.settled_depth
        for url in [
            u for u, f in self._held.items() if f.record.depth <= settled or f.record.kind not in PAGES
        ]:
            if (fetched := self._held.pop(url, None)) and not self.failed:
                yield from self.sink.items(self, fetched)

    # What a sink or a store may ask for.

    def enqueue(self, url: Url, kind: Kind, depth: int) -> UrlRecord:
        """Queue a URL that no document led to, if the scope allows it."""
        return self._frontier.offer(UrlRecord(url, kind, depth))

    def fetch_again(self, record: UrlRecord, kind: Kind | None = None) -> None:
        record.kind = kind or record.kind
        self._frontier.requeue(record)

    def mark_done(self, record: UrlRecord) -> None:
        if record.state is State.ACTIVE:
            self._frontier.mark(record, State.DONE)

    def skip(self, record: UrlRecord, skipped: UrlSkipped) -> None:
        """Leave out a URL whose request is over."""
        record.change = None
        self._frontier.leave_out(record, skipped)

    # The steps of one response.

    def _receive(self, fetched: FetchedDocument) -> None:
        record = fetched.record
        if record.kind is Kind.SITEMAP or record.state is State.QUEUED:  # it is to be requested again
            return
        if record.state is State.ACTIVE and record.status != 304:
            if not fetched.document:  # it has one if it was held back
                self._reader.read(fetched, self._stored.get(record.url), self._referrer(record))
            if (
                self._store
                and self.has_start
                and record.url != self._redirects.front
                and self._soft_404.holds_back(fetched)
            ):
                return
        elif self._store:
            self._store.note_response(fetched)
            self._reader.recall(fetched, self._stored.get(record.url))
        self._follower.learn(fetched, self._stored.pop(record.url, None))
        record.streak = traps.streak(record, self._referrer(record)) if record.signature else 0
        self._follower.follow(record, fetched.links)
        if not self.has_start and record.url == self._redirects.front and record.state is State.ACTIVE:
            self.has_start = True
            self._follower.follow_start(record, self.robots_sitemaps)
            if (
                not self._store
                and fetched.document
                and not self._arguments.render
                and fetched.document.is_script_shell
            ):
                self.config.notes.append("The start page is empty until its scripts run: try `render=1`.")
        self._held[record.url] = fetched
        self._release(fetched)

    def _release(self, answer: FetchedDocument) -> None:
        """Go on with the pages that waited to be compared with a made-up address."""
        for fetched in self._soft_404.release(answer) if answer.record.kind is Kind.MADE_UP else ():
            try:
                self._receive(fetched)
            except UrlSkipped as skipped:
                self.fail(fetched.record, skipped, fetched.response)

    def _referrer(self, record: UrlRecord) -> UrlRecord | None:
        return self.record(record.referrer) if record.referrer else None

    def _follow_again(self, record: UrlRecord) -> None:
        """Pass a page's new, smaller depth on to its links."""
        if fetched := self._held.get(record.url):
            self._follower.follow(record, fetched.links)
