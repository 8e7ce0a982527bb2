"""What one response means for the crawl. `Judge.judge` reads from top to bottom.

Where a step needs another answer, it awaits a probe. The record counts as in flight meanwhile, so depths stay
exact and Scrapy is not idle. Other responses are judged in that time.
"""

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling import answers
from sitecrawl.crawling.course import Course
from sitecrawl.crawling.expiry import ExpiryWatch
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.follower import Follower
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.interfaces import CrawlPolicy, CrawlStore
from sitecrawl.crawling.login_watch import LoginWatch
from sitecrawl.crawling.outbox import Outbox
from sitecrawl.crawling.probes import Prober
from sitecrawl.crawling.redirects import Redirects
from sitecrawl.crawling.sampling import Sampler
from sitecrawl.crawling.session_watch import SessionWatch
from sitecrawl.crawling.soft_404 import Soft404Watch
from sitecrawl.model.kinds import Kind
from sitecrawl.model.outcome import CrawlStop
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import State, UrlRecord


class Judge:
    """Gives each requested URL its fate, and offers the frontier what its response leads to."""

    def __init__(
        self,
        config: CrawlConfig,
        rules: answers.Rules,
        course: Course,
        frontier: Frontier,
        outbox: Outbox,
        prober: Prober,
        policy: CrawlPolicy,
        store: CrawlStore | None,
    ) -> None:
        scope = rules.scope
        self._config = config
        self._rules = rules
        self._course = course
        self._frontier = frontier
        self._outbox = outbox
        self._store = store
        self._front_sha256: str | None = None

        self.sessions = SessionWatch(scope, frontier, prober)
        self.expiry = ExpiryWatch(scope, frontier, prober, self.sessions)
        self.login = LoginWatch(course, prober, config.notes.append)
        self.sampler = Sampler(config, scope, frontier, prober, store)
        self.follower = Follower(config, scope, frontier, policy, store, self.sampler)
        self._redirects = Redirects(config, scope, course, frontier, outbox)
        self._soft_404 = Soft404Watch(scope, prober)

    async def judge(self, fetched: FetchedDocument) -> None:
        """Act on a response. Raise `Stopped` if the run ends before that can be done."""
        record = fetched.record
        refusal = self._read(fetched)
        try:
            if await self.expiry.has_expired(fetched):
                fetched.discard()
                self._frontier.requeue(record)
                return

            if self._config.has_session:
                await self.login.confirm(fetched)
            if refusal:
                raise refusal

            self.follower.installation(fetched)  # what known software ignores is no session id
            await self.sessions.settle(fetched, at_start=not self._course.has_start)

            if fetched.onward:
                self._redirects.follow(record, fetched.onward)
            elif self._store and record.url != self._course.front:
                self._frontier.mark_read(record, None, answers.change(fetched))
                await self._soft_404.check(fetched)
        except UrlSkipped as skipped:
            self.leave_out(fetched, skipped)
            return

        if record.state is not State.QUEUED:  # else it has redirected to itself, and is requested again
            self._receive(fetched)
            await self.sampler.learn_what_varies()

    def _read(self, fetched: FetchedDocument) -> UrlSkipped | None:
        """Scan a response. Return why it is not its URL's content, if that shows at once."""
        record = fetched.record
        referrer = self._frontier.get(record.referrer) if record.referrer else None
        try:
            answers.read(fetched, self._rules, referrer.charset if referrer else None)
            if record.kind is Kind.GUESS and fetched.page:
                self._take_guessed_page(fetched)
        except UrlSkipped as skipped:
            return skipped
        return None

    def _take_guessed_page(self, fetched: FetchedDocument) -> None:
        """Make a page that a script names one of the site's, unless it is only the front page again."""
        record = fetched.record
        if fetched.body and fetched.body.sha256 == self._front_sha256:
            raise UrlSkipped(SkipReason.NOT_FOUND)
        if objection := self._frontier.objection(UrlRecord(record.url, Kind.LINK, record.depth + 1)):
            raise objection

        record.kind = Kind.LINK
        record.depth += 1
        fetched.was_guessed = True

    def leave_out(self, fetched: FetchedDocument, skipped: UrlSkipped) -> None:
        """Leave out a URL that was requested. If it is the start, the run fails."""
        record = fetched.record
        fetched.discard()
        unread = FetchedDocument(record, fetched.response, fetched.stored)
        if fetched.was_guessed:
            record.kind = Kind.GUESS
        if record.kind is Kind.GUESS and not fetched.stored:
            self.follower.miss(unread, skipped)
            return

        self._frontier.leave_out(record, skipped)
        if self._course.is_front(record):
            self._course.halt(CrawlStop.at_start(record, skipped, self._config.signed_in))
        else:
            self._receive(unread)

    def _receive(self, fetched: FetchedDocument) -> None:
        """Follow what an answer leads to, and hold it until its items are due."""
        record, stored = fetched.record, fetched.stored
        self._frontier.stop_waiting_for(record)
        if record.kind is Kind.SITEMAP:
            listed = [link._replace(url=self._config.as_previewed(link.url)) for link in fetched.links]
            self.follower.follow(record, listed)
            self._frontier.mark_done(record)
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
        self.follower.follow_answer(fetched)
        if self._course.is_front(record) and record.state is State.ACTIVE:
            self._begin(fetched)
        self._outbox.add(fetched)

    def _begin(self, start: FetchedDocument) -> None:
        """Note that the start page is in, and queue the sitemaps and the further starts."""
        self._course.has_start = True
        served = start.served_response
        if served and served.body:
            self._front_sha256 = served.body.sha256
        self.follower.follow_start(start.record, self._course.robots_sitemaps)

        only_lists_links = not self._store and not self._config.arguments.render
        if only_lists_links and start.page and start.page.is_script_shell:
            self._config.notes.append("The start page is empty until its scripts run: try `render=1`.")
