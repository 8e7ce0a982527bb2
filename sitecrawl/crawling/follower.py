"""From what a response leads to, to the records in the frontier: links, redirects and guesses."""

from collections.abc import Sequence

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling import sitemaps
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.frontier import Frontier, hop
from sitecrawl.crawling.guesses import Guesser
from sitecrawl.crawling.interfaces import CrawlPolicy, CrawlStore
from sitecrawl.crawling.outlinks import Onward
from sitecrawl.crawling.sampling import Sampler
from sitecrawl.crawling.scope import Scope
from sitecrawl.crawling.stored import StoredVersion
from sitecrawl.evidence import traps
from sitecrawl.evidence.junk import JunkFilter
from sitecrawl.model import media, urls
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import NEVER_JUNK, Hint, Outlink, State, UrlRecord
from sitecrawl.model.urls import Base, Url
from sitecrawl.parsing.document import Document
from sitecrawl.quirks import software

_GUESSED = {Kind.GUESS, Kind.CHUNK_PATTERN, Kind.CHUNK_ID}
_CLICKED = {Kind.LINK, Kind.LOGOUT}
_OPEN = (SkipReason.TRAP, SkipReason.MISSED)  # another reference may yet lead somewhere
_LOOKED_AT = 20  # pages in which to look for the signs of a site's software and of session ids


class Follower:
    """The part of a `Crawl` that decides which URLs are worth a request."""

    def __init__(
        self,
        config: CrawlConfig,
        scope: Scope,
        frontier: Frontier,
        policy: CrawlPolicy,
        store: CrawlStore | None,
    ) -> None:
        self._config = config
        self._scope = scope
        self._frontier = frontier
        self._policy = policy
        self._store = store
        self.guesser = Guesser(scope, frontier.get) if store and config.arguments.guess else None
        self.junk = JunkFilter(frontier.get) if config.arguments.junk == "skip" else None
        self._sampler = Sampler(scope)
        self._software: software.Installation | None = None
        self._looks_left = _LOOKED_AT

    def objection(self, record: UrlRecord) -> UrlSkipped | None:
        """Return why a queued URL is not to be requested after all, if it is not."""
        if record.kind is Kind.LINK and self.junk and record.depth and not record.hops:
            shape = self.junk.objection(record)
            return UrlSkipped(SkipReason.JUNK, shape) if shape else None
        return None

    def learn(self, fetched: FetchedDocument, stored: StoredVersion | None) -> None:
        """Draw conclusions from a request that is over, before its links are followed."""
        record = fetched.record
        for url, name in self.guesser.settle(record.url, not record.reason) if self.guesser else ():
            if source := self._frontier.get(url):
                self._guess(source, name)
        if record.kind is not Kind.LINK:
            return
        if (
            fetched.links
            and fetched.response
            and (self._looks_left > 0 or "set-cookie" in fetched.response.headers)
        ):
            self._looks_left -= 1
            own = [
                link.url for link in fetched.links if link.kind is Kind.LINK and self._scope.is_site(link.url)
            ]
            self._scope.noise.learn(
                record.spelling or record.url, own, fetched.response.headers.get("set-cookie", "")
            )
            self._recognise(fetched, stored)
        for url in self.junk.observe(record, self._sampler.sample(fetched, stored)) if self.junk else ():
            self._take_up(url)

    def _recognise(self, fetched: FetchedDocument, stored: StoredVersion | None) -> None:
        page = fetched.served
        if not page and stored and stored.capture.media_type == media.HTML and not self._software:
            page = Document(stored.body(), fetched.record.url, media.HTML, stored.capture.content_type)
        if self._software or not page:
            return
        if not (
            found := software.recognise(page.source.text, page.url, (r.url or "" for r in page.references))
        ):
            return
        self._software = found
        if self.junk:
            self.junk.software = found
        if found.noise and self.junk and found.noise not in self._scope.noise.patterns:
            self._scope.noise.patterns.append(found.noise)
        if self._config.arguments.sitemap and self._config.arguments.max_depth != 0:
            self.follow(
                fetched.record,
                [link for link in found.indexes() if not self._scope.refuses(link.written, link.kind)],
            )

    def spot_check(self) -> bool:
        """Queue a last few samples of what was set aside as junk. Return whether there were any."""
        chosen = self.junk.spot_checks() if self.junk else []
        for url in chosen:
            self._take_up(url)
        return bool(chosen)

    def _take_up(self, url: Url) -> None:
        if (record := self._frontier.get(url)) and record.reason is SkipReason.JUNK:
            self._frontier.requeue(record)

    def follow_start(self, page: UrlRecord, robots_sitemaps: Sequence[str]) -> None:
        """Queue the sitemaps and the further starts, once the start page is in."""
        arguments = self._config.arguments
        if arguments.sitemap and arguments.max_depth != 0:
            names = robots_sitemaps if arguments.sitemap is True else [arguments.sitemap]
            self.follow(page, [sitemaps.outlink(page.url, name) for name in names])
        for url in self._config.further_starts:
            start = UrlRecord(self._scope.clean(url), Kind.LINK, 0, hint=Hint.LISTED)
            self._frontier.offer(start, exempt=self._scope.is_site(url) and not self._scope.logs_out(url))

    def follow(self, page: UrlRecord, links: Sequence[Outlink]) -> None:
        known, clean = self._frontier.get, self._scope.clean
        index = self._software if page.hint == Hint.INDEX and page.kind is Kind.LINK else None
        for link in links:
            url, kind, hint = clean(link.url), link.kind, link.hint
            if index and index.continues_index(url):
                hint = Hint.INDEX
            click = kind in _CLICKED
            depth, record = page.depth + click, known(url)
            met = record and record.kind is kind and record.depth <= depth and record.reason not in _OPEN
            if met and hint not in NEVER_JUNK:
                continue  # by far the most common case
            if kind in _GUESSED:
                self._follow_guess(page, link)
            elif self._policy.follows(link):
                way = UrlRecord(
                    url,
                    kind,
                    depth,
                    Url(page.address),
                    link.written,
                    nesting=0 if click else page.nesting + 1,
                    hint=hint,
                )
                self._offer(page, way, link, is_new=record is None)

    def _offer(self, page: UrlRecord, way: UrlRecord, link: Outlink, is_new: bool) -> None:
        on_site = self._scope.is_site(way.url)
        if self.guesser and is_new:
            self.guesser.learn(way.url, way.kind)
        if way.url != link.url or "%" in link.written:
            spelling = Base(page.spelling or page.address).spell(link.written)
            right = spelling and Base(spelling).resolve(spelling)[0] == link.url  # the page may have a <base>
            self._spell(way, spelling if spelling and right else link.url.removesuffix("#sitemap"))
        if (
            way.kind is Kind.LINK
            and not on_site
            and self._scope.takes_foreign_assets
            and media.is_download(way.url)
        ):
            way.kind, way.depth = Kind.ASSET, page.depth
        if self.junk and way.kind is Kind.LINK and on_site:
            way.hint = self.junk.hint(way.url, way.hint)
        elif way.hint not in NEVER_JUNK:
            way.hint = None
        trap = (
            traps.trap(page, way.url) if way.kind in PAGES and on_site and self._config.detect_traps else None
        )
        self._frontier.offer(way, UrlSkipped(SkipReason.TRAP, trap) if trap else None)

    def _spell(self, record: UrlRecord, spelling: str) -> None:
        spelling = self._scope.without_dropped(Url(spelling))
        record.spelling = spelling if spelling != record.address else None

    def way_onward(self, record: UrlRecord, onward: Onward) -> UrlRecord:
        """Return the way through a redirect."""
        url = onward.url if record.kind is Kind.PROBE else self._scope.clean(onward.url)
        way = hop(record, Url(url + "#sitemap") if record.kind is Kind.SITEMAP else url)
        # A site may insist on a parameter that `drop_params` names.
        way.spelling = onward.spelling if onward.spelling != way.address else None
        if way.spelling and way.url != record.url and record.kind is not Kind.PROBE:
            self._spell(way, way.spelling)
        # One of the site's own downloads may lie on another host. If that is a page, it is not saved.
        leaves = way.kind is Kind.LINK and self._scope.takes_foreign_assets and not self._scope.is_site(url)
        if (
            leaves
            and record.depth
            and not urls.target(url).partition("?")[0].endswith(("/", ".html", ".htm"))
        ):
            way.kind = Kind.ASSET
        return way

    def _follow_guess(self, source: UrlRecord, link: Outlink) -> None:
        if self.guesser:
            for name in [link.written] if link.kind is Kind.GUESS else self.guesser.chunks(link):
                self._guess(source, name)

    def _guess(self, source: UrlRecord, name: str) -> None:
        """Queue the next place to look for a file.

        One that missed before is tried again for a changed script.
        """
        assert self.guesser and self._store
        renewed = source.change == "changed" and source.kind not in PAGES
        while record := self.guesser.next_try(source, name):
            if renewed or not self._store.has_missed(record.url):
                self._frontier.offer(record)
                return
            if self._frontier.offer(record, UrlSkipped(SkipReason.MISSED)) is not record:
                return

    def miss(self, fetched: FetchedDocument, skipped: UrlSkipped) -> None:
        """Forget a guess that led nowhere, and look in the next place."""
        record = fetched.record
        self._frontier.leave_out(record, UrlSkipped(SkipReason.MISSED), State.REFUSED)
        if self._store and fetched.response and skipped.reason is not SkipReason.BUSY:
            self._store.note_response(fetched)
        source = self._frontier.get(record.referrer) if record.referrer else None
        if self.guesser and source and record.written and record.kind is Kind.GUESS:
            self._guess(source, record.written)
