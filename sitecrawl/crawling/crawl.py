"""The crawl that every spider shares: what each response means for the frontier. It makes no request.

A page's links are followed as soon as it arrives, but its items wait until no slower page can reveal a
shorter way to it. So depths are exact, and a slow page holds up little.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from time import monotonic

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling import advice, answers, outlinks
from sitecrawl.crawling.controls import Controls
from sitecrawl.crawling.expiry import ExpiryWatch
from sitecrawl.crawling.fetched import FetchedDocument, StoredVersion
from sitecrawl.crawling.follower import Follower
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.interfaces import CrawlPolicy, CrawlStore, Sink
from sitecrawl.crawling.login_watch import LoginWatch
from sitecrawl.crawling.prescan import PrescannedPage
from sitecrawl.crawling.sampling import Sampler
from sitecrawl.crawling.scope import Scope
from sitecrawl.crawling.session_watch import SessionWatch
from sitecrawl.items import Item
from sitecrawl.model import limits, media, omissions, urls
from sitecrawl.model.kinds import CONTROLS, PAGES, SPECULATIVE, Kind
from sitecrawl.model.messages import HttpResponse
from sitecrawl.model.omissions import Omission, Omissions
from sitecrawl.model.outcome import FAILED, FAULTS, CrawlStop, Outcome
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import Selection, State, UrlRecord
from sitecrawl.model.urls import Url
from sitecrawl.storage.url_table import ScratchTable

_MOST_HELD = 64  # documents that wait for a slower page; past this, deeper pages are not requested
_READ_IN_A_ROW = 4  # pages, after which a worker finds the text of the next unasked
_NEVER_SENT = {SkipReason.ROBOTS, SkipReason.ROBOTS_DOWN, SkipReason.NOT_YET}
_RESPELLINGS = 3  # redirects of a URL to another spelling of itself


class Crawl:
    """A spider takes requests from it, and gives it the responses."""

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
        self.fetch_again, self.skip = frontier.requeue, frontier.leave_out
        self._scratch = ScratchTable()  # for a crawl that keeps no state
        self.front = config.start  # or where that has redirected to so far
        self.has_start = False  # the start page has arrived, in this run or in the one that it continues
        self._front_sha256: str | None = None
        self.stop: CrawlStop | None = None
        self.finder = outlinks.OutlinkFinder(
            scope.signed_in,
            config.arguments.internal,
            store is not None,
            config.as_previewed if config.arguments.base_url else None,
        )
        self._rules = answers.Rules(scope, self.finder, store is not None, config.arguments.force)
        self._controls = Controls(scope, frontier, self._act)
        self._sessions = SessionWatch(scope, frontier, self._controls, self._act)
        self._expiry = ExpiryWatch(scope, frontier, self._controls, self._sessions, self._leave_out)
        self.warn: Callable[[str], None] = config.notes.append
        self.login = LoginWatch(self._controls, self.halt, lambda warning: self.warn(warning))
        self._sampler = Sampler(config, scope, frontier, self._controls, store)
        self.volatile, self.pauses = self._sampler.novelty.volatile, self._sessions.pauses
        self._follower = Follower(config, scope, frontier, policy, store, self._sampler)
        self.visit_again, self.note_cookie = self._controls.visit_again, self._sessions.note_cookie
        self.robots_sitemaps: list[str] = []  # those that robots.txt names
        self._held: dict[Url, FetchedDocument] = {}
        self._stored: dict[Url, StoredVersion] = {}  # of the URLs in flight
        self._laps = Counter[Url]()  # how often a redirect has led back to each
        self._unrendered: list[Omission] = []  # pages that were taken as served
        self._sampled_at = 0.0  # the settled depth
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
            self._frontier.offer(UrlRecord(self.front, Kind.LINK, 0), exempt=True)
            return
        for record in self.chain(self.front)[1:]:
            self.scope.follow_start(record.url)
            self.front = record.url
        self._sampler.restore(resumed.added, self._earlier_answer)
        self._sampled_at = self._frontier.settled_depth
        if self.config.has_session and (front := self.record(self.front)):
            self.login.resume(front)
        self.has_start = True
        self.config.notes.append(
            f"Went on from an unfinished run, which had {self.counts[State.DONE]:,} done. "
            "Those were not checked again; the next run refreshes them all."
        )

    def _earlier_answer(self, record: UrlRecord) -> FetchedDocument:
        stored = (
            self._store.stored_version(record.url) if self._store and record.state is State.DONE else None
        )
        if not stored:
            return FetchedDocument(record)
        return FetchedDocument(
            record, None, stored, links=stored.capture.outlinks(), added=stored.capture.added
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
            why = f": {self.stop.reason}" if self.stop else ""
            self.halt(CrawlStop(f"no answer from {self.config.start} before the crawl ended{why}", FAILED))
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
        outcome.notes += advice.on_repeats(*self._sampler.most_alike)
        outcome.notes += advice.on_queue(outcome.left_out, self.counts[State.DONE], self.records)
        return outcome

    def omissions(self) -> Iterator[Omission]:
        if self.has_start:
            yield from omissions.among(self.records(Selection.NOT_DONE))
            yield from self._unrendered

    def next_phase(self) -> list[Item] | None:
        """Start further work once nothing is in flight, and return its first items. None ends the crawl."""
        if self.failed:
            return None
        return [] if not self.stop and self._sampler.decide() else self.sink.next_phase(self)

    def close(self) -> None:
        self._frontier.close()
        self._sampler.close()
        self._scratch.close()
        if self._store:
            self._store.close()

    # What a spider calls for each request.

    @property
    def reads_text(self) -> bool:
        """Whether the next page's text will most likely be read."""
        return self._sampler.pages_read_in_a_row >= _READ_IN_A_ROW

    def take(self) -> tuple[UrlRecord, dict[str, str]] | None:
        """Return the next URL to request and its validators, if there is room for a request."""
        deepest = self._frontier.settled_depth if len(self._held) >= _MOST_HELD else math.inf
        if self.stop or not (record := self._frontier.take(deepest, self._sampler.is_unpromising)):
            return None
        self._frontier.respell(record, self._expiry.spelling(record))
        if stored := self._store and self._store.stored_version(record.url):
            self._stored[record.url] = stored
            # A page may repeat the parameter that says where its visitor came from, so that stays the same.
            if (
                record.spelling
                and stored.spelling
                and self.scope.rules.is_ignored_by_software(stored.spelling)
            ):
                self._frontier.respell(record, stored.spelling)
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
            self._frontier.stop_waiting_for(record)  # so that a large download holds up no page
        return self._policy.needs_body(record, media_type)

    def on_response(
        self, record: UrlRecord, response: HttpResponse, prescanned: PrescannedPage | None
    ) -> None:
        self._frontier.mark_answered(record, response.status)
        self._responses += 1
        fetched = FetchedDocument(record, response, self._stored.pop(record.url, None), prescanned=prescanned)
        referrer = self.record(record.referrer) if record.referrer else None
        decision = answers.decide(fetched, self._rules, referrer.charset if referrer else None)
        if not decision and record.kind is Kind.GUESS and fetched.page:
            decision = self._take_guessed_page(fetched)
        if isinstance(decision, UrlSkipped):
            go_on = partial(self._leave_out, fetched, decision)
        else:
            fetched.onward, go_on = decision, partial(self._act, fetched)
        if not self._expiry.holds_back(fetched, accept := partial(self._accept, fetched, go_on)):
            accept()

    def _accept(self, fetched: FetchedDocument, go_on: Callable[[], None]) -> None:
        record = fetched.record
        if fetched.render_failure:
            detail = f"{fetched.render_failure}; it was taken as served"
            self._unrendered.append(
                Omission(record.url, SkipReason.NOT_RENDERED.code, detail, record.referrer)
            )
        if not (self.config.has_session and self.login.holds_back(fetched, self._is_front(record), go_on)):
            go_on()

    def on_no_response(self, record: UrlRecord, skipped: UrlSkipped) -> None:
        self._frontier.mark_answered(record)
        if skipped.reason in _NEVER_SENT:
            self._frontier.refund(record)
        on_site = not self.config.folder and urls.origin(record.url) == urls.origin(self.front)
        site_is_down = self.has_start and skipped.whole_host and on_site
        if site_is_down and skipped.reason is not SkipReason.NOT_YET:
            self.halt(
                CrawlStop(f"the site is not answering: {skipped}", FAULTS if self._responses else FAILED)
            )
        if site_is_down or skipped.reason is SkipReason.NOT_YET:
            self._frontier.mark(record, State.QUEUED)
        else:
            self.fail(record, skipped)

    def fail(self, record: UrlRecord, skipped: UrlSkipped) -> None:
        """Leave out a URL that got no response, or whose response could not be read."""
        self._leave_out(FetchedDocument(record, None, self._stored.pop(record.url, None)), skipped)

    def ready_items(self) -> Iterator[Item]:
        """Yield the items of the documents whose depth is now certain."""
        # The samples of one depth are drawn together, and before any deeper page counts as settled.
        if self._frontier.settled_depth != self._sampled_at or self._sampled_at == math.inf:
            self._sampler.draw()
            self._sampled_at = self._frontier.settled_depth
        settled = math.inf if self.stop else self._sampled_at
        for url in [
            u for u, f in self._held.items() if f.record.depth <= settled or f.record.kind not in PAGES
        ]:
            if (fetched := self._held.pop(url, None)) and not self.failed:
                yield from self.sink.items(self, fetched)

    # What a sink or a store may ask for.

    def enqueue(self, url: Url, kind: Kind, depth: int) -> UrlRecord:
        """Queue a URL that no document led to, if the scope allows it."""
        return self._frontier.offer(UrlRecord(url, kind, depth))

    def mark_done(self, record: UrlRecord) -> None:
        if record.state is State.ACTIVE:
            self._frontier.mark(record, State.DONE)

    # The steps of one response.

    def _is_front(self, record: UrlRecord) -> bool:
        return not self.has_start and record.url == self.front

    def _take_guessed_page(self, fetched: FetchedDocument) -> UrlSkipped | None:
        """Make a page that a script names one of the site's, unless it is only the front page again."""
        assert fetched.body
        way = UrlRecord(fetched.record.url, Kind.LINK, fetched.record.depth + 1)
        if fetched.body.sha256 == self._front_sha256:
            return UrlSkipped(SkipReason.NOT_FOUND)
        if not (objection := self._frontier.objection(way)):
            fetched.record.kind, fetched.record.depth, fetched.was_guessed = way.kind, way.depth, True
        return objection

    def _act(self, fetched: FetchedDocument) -> None:
        """Act on a document or a redirect, unless it must wait for a control."""
        record = fetched.record
        if record.kind in (Kind.REVISIT, Kind.ANONYMOUS):
            self._leave_out(fetched, UrlSkipped(SkipReason.MISSED))
            return
        self._follower.installation(fetched)  # what it ignores needs no second visit
        if self._sessions.waits_for_second_visit(fetched, at_start=not self.has_start):
            return
        if self._sessions.waits_for_comparison(fetched):
            return
        try:
            if fetched.onward:
                self._redirect(record, fetched.onward)
            elif self._store and record.url != self.front:
                self._frontier.mark_read(record, None, answers.change(fetched))
                if self._controls.waits_for_made_up(fetched):
                    return
        except UrlSkipped as skipped:
            record.kind = Kind.GUESS if fetched.was_guessed else record.kind
            self._leave_out(fetched, skipped)
            return
        if record.state is not State.QUEUED:  # else it is to be requested again
            self._receive(fetched)

    def _redirect(self, record: UrlRecord, onward: outlinks.Onward) -> None:
        """Take one hop, which is a URL of its own. Those of the start lead to where the site really is."""
        frontier, at_front = self._frontier, self._is_front(record)
        if at_front and not self.scope.follow_start(onward.url):
            frontier.mark(record, State.QUEUED)
            remedy = f"For that one, run: `run={onward.url}`"
            self.halt(CrawlStop(f"{self.config.start} redirects to another site. {remedy}", FAILED))
            return
        way = self._follower.way_onward(record, onward)
        if way.url == record.url and way.spelling != record.spelling and self._laps[way.url] < _RESPELLINGS:
            self._laps[way.url] += 1
            frontier.respell(record, way.spelling)
            frontier.requeue(record)
            return
        loops = any(further.url == record.url for further in self.chain(way.url))
        # Some sites send a browser round once to give it a cookie, so a loop gets a second lap.
        if loops and self._laps[way.url]:
            raise UrlSkipped(SkipReason.REDIRECT_LOOP, "redirect loop")
        frontier.mark_redirect(record, way.url, onward.fragment)
        if loops:
            self._laps[way.url] += 1
            frontier.requeue(self.chain(way.url)[0])
            self._held.pop(way.url, None)
        elif at_front and record.hops >= limits.HOPS:
            raise UrlSkipped(SkipReason.REDIRECT_LOOP, "redirects without end")
        frontier.offer(way, exempt=at_front)
        if at_front:
            self.front = way.url

    def _leave_out(self, fetched: FetchedDocument, skipped: UrlSkipped) -> None:
        """Leave out a URL that was requested. If it is the start, the run fails."""
        record, bare = fetched.record, FetchedDocument(fetched.record, fetched.response, fetched.stored)
        fetched.discard()
        if record.kind in SPECULATIVE and not fetched.stored:
            self._follower.miss(bare, skipped)
            if record.kind in CONTROLS:
                self._controls.answered(bare if record.kind is Kind.MADE_UP else fetched)
            return
        self._frontier.leave_out(record, skipped)
        if self._is_front(record):
            self.halt(CrawlStop.at_start(record, skipped, self.scope.signed_in))
        else:
            self._receive(bare)

    def _receive(self, fetched: FetchedDocument) -> None:
        """Follow what an answer leads to, and hold it until its items are due."""
        record, stored = fetched.record, fetched.stored
        if record.kind is Kind.SITEMAP:
            listed = [link._replace(url=self.config.as_previewed(link.url)) for link in fetched.links]
            self._follower.follow(record, listed)
            self.mark_done(record)
            return
        charset = fetched.document.source.served if fetched.document else None
        if stands := answers.stored_version_stands(fetched):
            assert stored
            fetched.links, charset = stored.capture.outlinks(), stored.capture.charset
        if (stands or record.state is State.ACTIVE) and not fetched.is_page:
            self._frontier.refund(record)
        self._frontier.mark_read(record, charset, answers.change(fetched) if self._store else None)
        if self._store and (record.state is not State.ACTIVE or record.status == 304):
            self._store.note_response(fetched)
        self._follower.follow_answer(fetched)
        if self._is_front(record) and record.state is State.ACTIVE:
            self.has_start = True
            served = fetched.served_response
            self._front_sha256 = served.body.sha256 if served and served.body else None
            self._follower.follow_start(record, self.robots_sitemaps)
            if (
                not self._store
                and not self._arguments.render
                and fetched.page
                and fetched.page.is_script_shell
            ):
                self.config.notes.append("The start page is empty until its scripts run: try `render=1`.")
        self._held[record.url] = fetched
        if record.kind is Kind.MADE_UP:
            self._controls.answered(fetched)

    def _follow_again(self, record: UrlRecord) -> None:
        """Pass a page's new, smaller depth on to its links."""
        if fetched := self._held.get(record.url):
            self._follower.follow(record, fetched.links, self._follower.installation(fetched))
