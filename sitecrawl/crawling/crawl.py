"""The crawl that every spider shares: which URL to request next, and which items are due.

A page's links are followed as soon as it is judged, but its items wait until no slower page can reveal a
shorter way to it. So depths are exact, and a slow page holds up little.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import Protocol

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling import answers
from sitecrawl.crawling.course import Course, Stopped
from sitecrawl.crawling.fetched import FetchedDocument, StoredVersion
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.interfaces import CrawlPolicy, CrawlStore
from sitecrawl.crawling.judge import Judge
from sitecrawl.crawling.outbox import Outbox
from sitecrawl.crawling.outlinks import OutlinkFinder
from sitecrawl.crawling.prescan import PrescannedPage
from sitecrawl.crawling.probes import Download, Prober
from sitecrawl.crawling.scope import Scope
from sitecrawl.evidence import content
from sitecrawl.items import Item
from sitecrawl.model import media, omissions, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import HttpResponse
from sitecrawl.model.omissions import Omission, Omissions
from sitecrawl.model.outcome import FAILED, FAULTS, CrawlStop, Outcome
from sitecrawl.model.reasons import ON_THE_SKIP_LIST, SkipReason, UrlSkipped
from sitecrawl.model.records import Resumption, Selection, State, UrlRecord
from sitecrawl.model.urls import Url
from sitecrawl.storage.database import Database
from sitecrawl.storage.url_table import UrlTable

_NEVER_SENT = {SkipReason.ROBOTS, SkipReason.ROBOTS_DOWN, SkipReason.NOT_YET, *ON_THE_SKIP_LIST}
# The types that may turn out to be pages, once their first bytes are in.
_MAY_HAVE_LINKS = media.PAGES | {media.TEXT, media.SVG}
# Addresses with one text. So many suggest an error page or a login in place of the content.
_MANY_ALIKE = 20


class Sink(Protocol):
    """Turns what is fetched into items. It changes a record only through the frontier."""

    def items(self, crawl: "Crawl", fetched: FetchedDocument) -> Iterable[Item]:
        """Return the items of a URL whose request is over, and see that its record is marked done."""

    def item_left(self, crawl: "Crawl", item: Item, dropped: str | None) -> None:
        """Note that an item passed every pipeline, or else why it was dropped."""

    def next_phase(self, crawl: "Crawl") -> list[Item] | None:
        """Start further work once the queue is empty, and return its first items. None ends the crawl."""

    def finish(self, crawl: "Crawl") -> Outcome:
        """Complete the work, and describe it."""


class ResumableStore(CrawlStore, Protocol):
    """Keeps a crawl from one run to the next."""

    def open(self, crawl: "Crawl") -> tuple[UrlTable, Resumption | None]:
        """Take hold of the store. Return its records, and the unfinished pass that this run continues."""

    def checkpoint(self, crawl: "Crawl") -> None:
        """Store the records that have changed."""

    def close(self) -> None:
        """Let go of the store."""


class Crawl:
    """A spider takes requests from it, and gives it the responses."""

    def __init__(
        self,
        config: CrawlConfig,
        scope: Scope,
        download: Download,
        policy: CrawlPolicy,
        sink: Sink,
        store: ResumableStore | None = None,
    ) -> None:
        """`download` sends the probes. All other requests are the spider's to make."""
        arguments = config.arguments
        saves = store is not None
        self.config = config
        self.scope = scope
        self.sink = sink
        self._policy = policy
        self._store = store

        relocate = config.as_previewed if arguments.base_url else None
        self.finder = OutlinkFinder(scope.signed_in, arguments.internal, saves, relocate)
        rules = answers.Rules(scope, self.finder, saves, arguments.force)
        self.course = Course(config.start)
        self.frontier = Frontier(scope, arguments, self._follow_again)
        self.prober = Prober(download, self.course, rules)
        self._outbox = Outbox()
        self.judge = Judge(
            config, rules, self.course, self.frontier, self._outbox, self.prober, policy, store
        )

        self._temporary: Database | None = None  # for the records of a crawl that has no store
        self._stored: dict[Url, StoredVersion] = {}  # of the URLs in flight
        self._unrendered: list[Omission] = []  # pages that were taken as served
        self._has_responses = False
        self._began = monotonic()

    # The course of a run.

    def open(self) -> None:
        """Queue the start, or what an unfinished pass had left to do."""
        if self._store:
            table, resumed = self._store.open(self)
        else:
            self._temporary = Database(None, write=True)
            self._temporary.upgrade()
            table = UrlTable(self._temporary)
            resumed = None
        self.frontier.use(table, resumed)

        if self.config.folder:  # the sink reads it, with no request
            self.course.has_start = True
        elif resumed:
            self._resume(resumed)
        else:
            self.frontier.offer(UrlRecord(self.config.start, Kind.LINK, 0), exempt=True)

    def _resume(self, resumed: Resumption) -> None:
        for record in self.frontier.chain(self.config.start)[1:]:
            self.scope.follow_start(record.url)
            self.course.front = record.url
        self.course.has_start = True
        for added in resumed.added:
            self.judge.reader.novelty.restore(content.unpack(added))
        self.judge.sampler.restore()
        if self.scope.skips and self.scope.skips.was_ever_written:
            self.frontier.apply_skips()

        done = self.frontier.counts[State.DONE]
        self.config.notes.append(
            f"Went on from an unfinished run, which had {done:,} done. "
            "Those were not checked again; the next run refreshes them all."
        )

    def checkpoint(self) -> None:
        """Store the progress so far."""
        if self._store and self.course.has_start and not self.course.failed:
            self._store.checkpoint(self)

    def heed_new_skips(self) -> bool:
        """Apply any change to the site's list of skips. Return whether there was one."""
        skips = self.scope.skips
        if not skips or self.course.stop or not skips.reload():
            return False
        self.frontier.apply_skips()
        return True

    def next_phase(self) -> list[Item] | None:
        """Start further work once nothing is in flight, and return its first items. None ends the crawl."""
        if self.course.without_start and not self.course.has_start:  # and no other page has come
            self.course.halt(self.course.without_start)
        if self.course.failed:
            return None
        if not self.course.stop and (
            self.judge.guard.release_all() or self.judge.merger.undo_where_unsaved()
        ):
            return []
        return self.sink.next_phase(self)

    def finish_reason(self) -> str:
        """Return how the run has ended, in the words of Scrapy's stats."""
        course = self.course
        if course.failed or not (course.has_start or course.stop):
            return "failed"
        if course.stop:
            return course.stop.finish_reason or "stopped"
        return "closespider_pagecount" if self.frontier.hit_page_limit else "finished"

    def outcome(self, left_out: Omissions | None = None) -> Outcome:
        """Describe the run as it stands. `left_out` replaces the crawl's own list."""
        course = self.course
        if not course.has_start and not (course.stop and course.stop.exit_code):
            why = f": {course.stop.reason}" if course.stop else ""
            course.halt(CrawlStop(f"no answer from {self.config.start} before the crawl ended{why}", FAILED))

        if left_out is None:
            left_out = Omissions(self.omissions())
        outcome = Outcome.of(self.config.start, course.stop, left_out, monotonic() - self._began)

        self.judge.login.warn_if_ignored()
        outcome.notes += self.config.notes
        outcome.merged = self._merged()
        front = self.frontier.get(course.front)
        outcome.lacks_start = front is not None and front.reason is SkipReason.NOT_FOUND
        for acted in left_out.having(SkipReason.MAY_HAVE_ACTED):
            requested = f"{acted.url} was requested while signed in, and may have changed something"
            outcome.notes.append(
                f"Check on the site: {requested}, as {acted.detail}. None like it was requested."
            )
        alike, example = self.judge.reader.most_alike
        if alike >= _MANY_ALIKE:
            outcome.notes.append(f"{alike:,} addresses gave one and the same text, such as {example}")
        return outcome

    def omissions(self) -> Iterator[Omission]:
        if self.course.has_start:
            yield from omissions.among(self.frontier.records(Selection.NOT_DONE))
            yield from self._unrendered
            guesser = self.judge.follower.guesser
            for url in guesser.unfinished if guesser else ():
                yield Omission(url, SkipReason.UNGUESSED.code, "", None)

    def _merged(self) -> Counter[str]:
        """Count the addresses that stand for another, by what shows it."""
        merged = Counter[str]()
        if self.frontier.counts[State.SAME]:
            records = self.frontier.records(Selection.SAME)
            merged.update(record.detail for record in records if record.state is State.SAME)
        if with_values := self.judge.sessions.merged:
            merged["with a session id or a time stamp, which changed nothing in comparisons"] = with_values
        return merged

    def close(self) -> None:
        self.frontier.close()
        self.judge.sampler.close()
        if self._temporary:
            self._temporary.close()
        if self._store:
            self._store.close()

    # What a spider calls for each request.

    def take(self) -> tuple[UrlRecord, dict[str, str]] | None:
        """Return the next URL to request and its validators, if there is room for a request."""
        if self.course.stop:
            return None

        # A deeper page would only join the full outbox. Likely junk ranks past any depth, so it waits too.
        deepest = self.frontier.settled_depth if self._outbox.is_full else math.inf
        record = self.frontier.take(deepest, self._is_diverted)
        if not record:
            return None

        record.spelling = self.judge.expiry.spelling(record)
        stored = self._store.stored_version(record.url) if self._store else None
        if not stored:
            return record, {}

        self._stored[record.url] = stored
        # A page may repeat the parameter that says where its visitor came from, so that stays the same.
        if record.spelling and stored.spelling and self.scope.rules.is_ignored_by_software(stored.spelling):
            record.spelling = stored.spelling
        return record, dict(stored.validators)

    def _is_diverted(self, record: UrlRecord) -> bool:
        judge = self.judge
        return (
            judge.merger.merges_unasked(record)
            or judge.sampler.holds_back(record)
            or judge.guard.holds_back(record)
        )

    def adopt(self, url: Url) -> UrlRecord | None:
        """Take in a URL that another component requested. Return its record, unless it is dealt with."""
        record = self.enqueue(url, Kind.LINK, 1)
        return record if self.frontier.claim(record) else None

    def on_headers(self, record: UrlRecord, media_type: str, stated_name: str) -> bool:
        """Note that a response's headers are in, and return whether to read its body.

        Raise `UrlSkipped` if it is of a kind that is left out.
        """
        if record.kind is Kind.SITEMAP:
            return True
        if not self.scope.kinds.may_read(media_type, stated_name or media.file_name(record.url)):
            raise UrlSkipped(SkipReason.OTHER_KIND, media_type)
        if media_type not in _MAY_HAVE_LINKS:
            self.frontier.stop_waiting_for(record)  # so that a large download holds up no page
        return self._policy.needs_body(record, media_type)

    async def on_response(
        self, record: UrlRecord, response: HttpResponse, prescanned: PrescannedPage | None
    ) -> None:
        self._has_responses = True
        record.status = response.status
        fetched = FetchedDocument(record, response, self._stored.pop(record.url, None), prescanned=prescanned)
        try:
            await self.judge.judge(fetched)
        except Stopped:
            fetched.discard()
            self.frontier.requeue(record)
        finally:
            self.frontier.end_request(record)
            self.judge.guard.release(record)

        if fetched.render_failure and record.state is not State.QUEUED:
            detail = f"{fetched.render_failure}; it was taken as served"
            self._unrendered.append(
                Omission(record.url, SkipReason.NOT_RENDERED.code, detail, record.referrer)
            )

    def on_no_response(self, record: UrlRecord, skipped: UrlSkipped) -> None:
        self.frontier.end_request(record)
        self.judge.guard.release(record)
        if skipped.reason in _NEVER_SENT:
            self.frontier.refund(record)

        if skipped.reason is SkipReason.NOT_YET:
            self._keep_for_next_run(record)
        elif skipped.whole_host and self._is_on_a_site_that_answered(record):
            exit_code = FAULTS if self._has_responses else FAILED
            self.course.halt(CrawlStop(f"the site is not answering: {skipped}", exit_code))
            self._keep_for_next_run(record)
        else:
            self.fail(record, skipped)

    def _is_on_a_site_that_answered(self, record: UrlRecord) -> bool:
        is_the_starts_host = urls.origin(record.url) == urls.origin(self.course.front)
        return is_the_starts_host and self.course.has_start and not self.config.folder

    def _keep_for_next_run(self, record: UrlRecord) -> None:
        self.frontier.stop_waiting_for(record)
        self.frontier.mark(record, State.QUEUED)

    def fail(self, record: UrlRecord, skipped: UrlSkipped) -> None:
        """Leave out a URL that got no response, or whose response could not be read."""
        self.judge.leave_out(FetchedDocument(record, None, self._stored.pop(record.url, None)), skipped)

    def ready_items(self) -> Iterator[Item]:
        """Yield the items of the documents whose depth is now certain."""
        settled_depth = math.inf if self.course.stop else self.frontier.settled_depth
        for fetched in self._outbox.release(settled_depth):
            if not self.course.failed:
                yield from self.sink.items(self, fetched)

    def enqueue(self, url: Url, kind: Kind, depth: int) -> UrlRecord:
        """Queue a URL that no document led to, if the scope allows it."""
        return self.frontier.offer(UrlRecord(url, kind, depth))

    def _follow_again(self, record: UrlRecord) -> None:
        """Pass a page's new, smaller depth on to its links."""
        if fetched := self._outbox.get(record.url):
            follower = self.judge.follower
            follower.follow(record, fetched.links, follower.installation(fetched))
