"""What one response means for the crawl. `Judge.judge` reads from top to bottom.

Where a step needs another answer, it awaits a probe. The record counts as in flight meanwhile, so depths stay
exact and Scrapy is not idle. Other responses are judged in that time.
"""

from collections.abc import Sequence

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling import answers
from sitecrawl.crawling.action_guard import ActionGuard
from sitecrawl.crawling.course import Course
from sitecrawl.crawling.expiry import ExpiryWatch
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.follower import Follower
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.interfaces import CrawlPolicy, CrawlStore
from sitecrawl.crawling.login_watch import LoginWatch
from sitecrawl.crawling.merging import Merger
from sitecrawl.crawling.outbox import Outbox
from sitecrawl.crawling.probes import Prober
from sitecrawl.crawling.reading import Reader
from sitecrawl.crawling.redirects import Redirects
from sitecrawl.crawling.sampling import Sampler
from sitecrawl.crawling.session_watch import SessionWatch
from sitecrawl.crawling.sign_in import SignInWatch
from sitecrawl.crawling.soft_404 import Soft404Watch
from sitecrawl.crawling.start import Start
from sitecrawl.evidence import repeats
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import Hint, Outlink, State, UrlRecord, Worth
from sitecrawl.quirks.software import Installation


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

        self.sessions = SessionWatch(scope, frontier, prober, policy, store)
        self.expiry = ExpiryWatch(scope, frontier, prober, self.sessions)
        self.login = LoginWatch(course, prober, config.notes.append)
        self.reader = Reader(scope, frontier, prober)
        self.merger = Merger(frontier, self.reader.novelty, store)
        self.sampler = Sampler(config, frontier, store)
        self.guard = ActionGuard(scope, frontier, store)
        self.follower = Follower(config, scope, frontier, policy, store, self.merger)
        self._start = Start(config, course, frontier, self.follower)
        self._redirects = Redirects(config, scope, course, frontier, outbox)
        self._sign_in = SignInWatch(scope, prober, config.arguments.force)
        self._soft_404 = Soft404Watch(scope, prober)

    async def judge(self, fetched: FetchedDocument) -> None:
        """Act on a response. Raise `Stopped` if the run ends before that can be done."""
        record = fetched.record
        refusal = self._scan(fetched)
        try:
            if await self.expiry.has_expired(fetched):
                fetched.discard()
                self._frontier.requeue(record)
                return

            if self._config.has_session:
                await self.login.confirm(fetched)
            self.guard.check(fetched)
            if refusal:
                raise refusal
            if self._course.is_front(record):
                self._start.refuse_sign_in_form(fetched)

            self._compare_with_stored(fetched)
            if self._store and self._course.has_start:
                await self._sign_in.check(fetched)
            software = self.follower.installation(fetched)
            await self.sessions.settle(fetched)

            if fetched.onward:
                self._redirects.follow(record, fetched.onward)
                if record.state is State.QUEUED:  # it has redirected to itself
                    return
                self._compare_with_stored(fetched)
            elif self._store and record.url != self._course.front:
                await self._soft_404.check(fetched)
            answers.reject_error_page(fetched, self._rules.force)
        except UrlSkipped as skipped:
            self.leave_out(fetched, skipped)
            return

        links = self.follower.unmet(record, self.follower.with_indexes(fetched, software))
        page = await self.reader.read(fetched, links)
        if record.hint == Hint.GAP and fetched.added == b"" and not fetched.stored:
            self.leave_out(fetched, UrlSkipped(SkipReason.NOT_FOUND))
            return
        if page and any(link.hint in repeats.MARKS for link in links):
            self.merger.remember(record.url, page)
        self.merger.compare(fetched, page)
        self._follow(fetched, links, software)

    def _scan(self, fetched: FetchedDocument) -> UrlSkipped | None:
        """Scan a response. Return why it is not its URL's content, if that shows at once."""
        record = fetched.record
        referrer = self._frontier.get(record.referrer) if record.referrer else None
        try:
            answers.read(fetched, self._rules, referrer.charset if referrer else None)
            if record.kind is Kind.SITEMAP:
                fetched.links = [
                    link._replace(url=self._config.as_previewed(link.url)) for link in fetched.links
                ]
            if self._rules.scope.signed_in:
                fetched.links = [self._without_tokens(link) for link in fetched.links]
            if record.kind is Kind.GUESS and fetched.page:
                self._take_guessed_page(fetched)
        except UrlSkipped as skipped:
            return skipped
        return None

    def _without_tokens(self, link: Outlink) -> Outlink:
        """Keep the token of a link that is not requested out of the ledger, and all that is said."""
        shown = self._rules.scope.as_shown(link.url, link.kind, link.hint)
        return link if shown == link.url else link._replace(url=shown, written=shown)

    def _take_guessed_page(self, fetched: FetchedDocument) -> None:
        """Make a page that a script names one of the site's, unless it is only the front page again."""
        record = fetched.record
        if fetched.body and fetched.body.sha256 == self._start.sha256:
            raise UrlSkipped(SkipReason.NOT_FOUND)
        if objection := self._frontier.objection(UrlRecord(record.url, Kind.LINK, record.depth + 1)):
            raise objection

        record.kind = Kind.LINK
        record.depth += 1
        fetched.was_guessed = True

    def leave_out(self, fetched: FetchedDocument, skipped: UrlSkipped) -> None:
        """Leave out a URL that was requested. The links of its stored version may still count."""
        record = fetched.record
        fetched.discard()
        unread = FetchedDocument(record, fetched.response, fetched.stored)
        if fetched.was_guessed:
            record.kind = Kind.GUESS
        is_a_guess = record.kind is Kind.GUESS or record.hint == Hint.GAP
        if is_a_guess and not fetched.stored:
            self.follower.miss(unread, skipped)
            return

        self._frontier.leave_out(record, skipped)
        if self._course.is_front(record) and not self._start.goes_on_without(record, skipped):
            return

        self._compare_with_stored(unread)
        self.reader.recall(unread)
        self.merger.compare(unread, None)
        software = self.follower.installation(unread)
        links = self.follower.unmet(record, self.follower.with_indexes(unread, software))
        self._follow(unread, links, software)

    def _compare_with_stored(self, fetched: FetchedDocument) -> None:
        """Note how an answer differs from the copy. Where the stored version stands, so do its links."""
        record = fetched.record
        record.charset = fetched.document.source.served if fetched.document else None
        if fetched.stored and answers.stored_version_stands(fetched):
            fetched.links = fetched.stored.capture.outlinks()
            record.charset = fetched.stored.capture.charset
        if self._store:
            record.change = answers.change(fetched)

    def _follow(
        self, fetched: FetchedDocument, links: Sequence[Outlink], software: Installation | None
    ) -> None:
        """Follow an answer's new links, and hold it until its items are due."""
        record = fetched.record
        self._frontier.stop_waiting_for(record)
        if record.kind is Kind.SITEMAP:
            self.follower.follow_unmet(record, links, None)
            self._frontier.mark_done(record)
            return

        is_there = record.state is State.ACTIVE or answers.stored_version_stands(fetched)
        if is_there and not fetched.is_page:
            self._frontier.refund(record)
        if self._store and (record.reason or record.redirect or record.status == 304):
            self._store.note_response(fetched)

        self._weigh(fetched)
        self.follower.settle_guess(record)
        self.follower.follow_unmet(record, links, software)
        if record.state is State.ACTIVE and not self._course.has_start:
            self._start.begin(fetched, saves=self._store is not None)

        if record.state is State.SAME:
            fetched.discard()
        else:
            self._outbox.add(fetched)

    def _weigh(self, fetched: FetchedDocument) -> None:
        """Note whether one of the site's pages or downloads is content. That decides how its links fare."""
        record = fetched.record
        has_nothing_to_weigh = record.redirect or (record.reason and not fetched.links)
        if record.kind not in PAGES or not self._rules.scope.is_site(record.url) or has_nothing_to_weigh:
            return

        if fetched.added != b"":
            self._frontier.set_worth(record, Worth.CONTENT)
        elif record.worth is None:  # else an earlier run has followed its links
            self._frontier.set_worth(record, Worth.NOTHING)
        self.sampler.note(fetched)
