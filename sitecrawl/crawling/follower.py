"""From what a response leads to, to the records in the frontier: links, redirects and guesses."""

from collections.abc import Iterable, Sequence

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling import sitemaps
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.guesses import Guesser
from sitecrawl.crawling.interfaces import CrawlPolicy, CrawlStore
from sitecrawl.crawling.merging import Merger
from sitecrawl.crawling.scope import Scope
from sitecrawl.evidence import repeats, shapes
from sitecrawl.model import aliases, media
from sitecrawl.model.aliases import AliasRule
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.reasons import UNASKED, SkipReason, UrlSkipped
from sitecrawl.model.records import LIKELY_JUNK, MAY_ACT, NEVER_JUNK, Hint, Outlink, State, UrlRecord
from sitecrawl.model.urls import Base, Url
from sitecrawl.parsing.file_names import names_a_page
from sitecrawl.quirks.software import Installation, recognise

_GUESSED = {Kind.GUESS, Kind.CHUNK_PATTERN, Kind.CHUNK_ID}
_CLICKED = {Kind.LINK, Kind.LOGOUT}
_SIGNS = {Kind.STYLE, Kind.SCRIPT}
# With one of these, another reference may yet lead somewhere.
_OPEN = UNASKED | {SkipReason.MISSED, SkipReason.ACTION}
# With one of these, so may a page's link to a download that only a sitemap has named.
_NARROWED_OUT = {SkipReason.OUTSIDE_PATH, SkipReason.NOT_INCLUDED}


class Follower:
    """Offers the frontier a way to each URL that is worth a request."""

    def __init__(
        self,
        config: CrawlConfig,
        scope: Scope,
        frontier: Frontier,
        policy: CrawlPolicy,
        store: CrawlStore | None,
        merger: Merger,
    ) -> None:
        self._config = config
        self._scope = scope
        self._frontier = frontier
        self._policy = policy
        self._store = store
        self._merger = merger
        self._skips_junk = config.arguments.junk == "skip"
        self.guesser = Guesser(scope, frontier) if store and config.arguments.guess else None
        is_one_page = config.arguments.max_depth == 0 or config.arguments.scope == "page"
        self._reads_indexes = bool(config.arguments.sitemap) and not is_one_page
        self._installations: dict[tuple[str, str], Installation] = {}  # by product and folder

    def installation(self, fetched: FetchedDocument) -> Installation | None:
        """Return the known software that made a page. When that is first met, its indexes are queued."""
        record = fetched.record
        if record.kind not in PAGES or not fetched.links or not fetched.is_page:
            return None
        assets = (link.url for link in fetched.links if link.kind in _SIGNS)
        found = recognise(record.url, assets, fetched.title, fetched.meta)
        if not found:
            return None

        product, root = found
        if known := self._installations.get((product.name, root)):
            return known

        installation = Installation(product, root, _markup(fetched))
        self._installations[product.name, root] = installation
        if product.ignored:
            self._scope.rules.add(AliasRule(aliases.RuleKind.ADDRESS, product.ignored, aliases.SOFTWARE))
        if product.shuffled:
            self._scope.rules.add(AliasRule(aliases.RuleKind.ORDER, product.shuffled, aliases.SOFTWARE))
        self._follow_indexes(record, installation.indexes())
        return installation

    def _follow_indexes(self, page: UrlRecord, indexes: Iterable[Outlink]) -> None:
        if self._reads_indexes:
            self.follow(page, [link for link in indexes if not self._scope.refuses(link.written, link.kind)])

    def with_indexes(self, fetched: FetchedDocument, software: Installation | None) -> Sequence[Outlink]:
        """Return an answer's links. Of its software's index, queue and mark the further pages."""
        if not software or fetched.record.hint != Hint.INDEX:
            return fetched.links
        self._follow_indexes(fetched.record, software.further_indexes(_markup(fetched)))
        return [
            link._replace(hint=Hint.INDEX) if software.continues_index(link.url) else link
            for link in fetched.links
        ]

    def settle_guess(self, record: UrlRecord) -> None:
        """Note whether a guessed file was there, and try the names that have waited for that."""
        if not self.guesser:
            return
        for url, name in self.guesser.settle(record.url, found=not record.reason):
            if source := self._frontier.get(url):
                self._guess(source, name)

    def follow_start(self, page: UrlRecord, robots_sitemaps: Sequence[str]) -> None:
        """Queue the sitemaps and the further starts, once the start page has answered."""
        arguments = self._config.arguments
        if self._reads_indexes:
            names = robots_sitemaps if arguments.sitemap is True else [str(arguments.sitemap)]
            named = [sitemaps.outlink(page.url, self._config.as_previewed(Url(name))) for name in names]
            self.follow(page, named)
            for link in named:
                if self._scope.offsite(link.url, link.kind) is SkipReason.OTHER_HOST:
                    unread = "robots.txt names a sitemap on another host, which was not read"
                    self._config.notes.append(f"{unread}: `sitemap={link.written}` reads it.")

        for url in self._config.further_starts:
            start = UrlRecord(self._scope.clean(url), Kind.LINK, 0, hint=Hint.LISTED)
            start.spelling = self._scope.spelling(start.url, url)
            self._frontier.offer(start, exempt=self._scope.is_site(url) and not self._scope.logs_out(url))

    def unmet(self, page: UrlRecord, links: Sequence[Outlink]) -> list[Outlink]:
        """Return the links that may tell the frontier something. Most of a page's do not."""
        # In a large site most records are on disk, where one query for all costs far less than loading each.
        urls = (self._scope.clean(link.url) for link in links)
        plain = self._frontier.plain_links_on_disk(urls, page.depth + 1)
        return [link for link in links if self._may_be_news(page, link, plain)]

    def _may_be_news(self, page: UrlRecord, link: Outlink, plain: set[Url]) -> bool:
        url = self._scope.clean(link.url)
        if url in plain and link.kind is Kind.LINK and not link.hint:
            return False

        known = self._frontier.get(url)
        if not known or known.kind is not link.kind or known.reason in _OPEN or link.hint in NEVER_JUNK:
            return True
        if known.reason in _NARROWED_OUT and known.hint in NEVER_JUNK:
            return True
        if known.depth > page.depth + (link.kind in _CLICKED):
            return True
        # The page may vouch for an address that waits, or know it for a repeat.
        return known.state is State.QUEUED and (known.sampled or link.hint in repeats.SAYS_IT_IS_THE_PAGE)

    def follow(self, page: UrlRecord, links: Sequence[Outlink], software: Installation | None = None) -> None:
        self.follow_unmet(page, self.unmet(page, links), software)

    def follow_unmet(self, page: UrlRecord, links: Sequence[Outlink], software: Installation | None) -> None:
        for link in links:
            if link.kind in _GUESSED:
                self._follow_guess(page, link)
            elif self._policy.follows(link) and not (page.kind is Kind.OUTSIDE and link.kind in PAGES):
                self._offer(page, link, software)

    def _offer(self, page: UrlRecord, link: Outlink, software: Installation | None) -> None:
        """Give the address that a link leads to its first fate."""
        record = self._record_for(page, link)
        known = self._frontier.get(record.url)
        if self.guesser and not known:
            self.guesser.learn(record.url, record.kind)

        on_site = self._scope.is_site(record.url)
        if link.hint in MAY_ACT and on_site and self._scope.skips_actions:
            self._frontier.offer(record, self._frontier.objection(record) or UrlSkipped(SkipReason.ACTION))
            return

        is_sites_page = on_site and record.kind is Kind.LINK
        if is_sites_page and self._is_a_download_outside(page, record):
            record.hint = Hint.DOWNLOAD
            self._frontier.offer(record)
            return
        if not is_sites_page or record.hint or self._frontier.objection(record):
            self._frontier.offer(record)
            return

        # The rest is for a page of the site that may be junk, and that nothing forbids.
        record.sampled = page.adds_nothing
        self._mark(page, record, link.hint)
        if known and known.state is not State.REFUSED:  # it is requested anyway
            self._frontier.offer(record)
            return
        if self._skips_junk and software and self._offer_as_software_says(page, record, software):
            return
        if known and known.is_set_aside and known.sampled and record.sampled:  # it still waits for a try
            self._frontier.offer(record, UrlSkipped(SkipReason.NOT_YET))
            return
        self._frontier.offer(record)

    def _is_a_download_outside(self, page: UrlRecord, record: UrlRecord) -> bool:
        """Return whether a page of a narrowed save links to what may be a document elsewhere on the site."""
        if not self._store or page.kind not in PAGES or not self._scope.narrowed_out(record.url):
            return False
        return media.may_be_a_download(record.url)

    def _record_for(self, page: UrlRecord, link: Outlink) -> UrlRecord:
        record = UrlRecord(
            self._scope.clean(link.url), link.kind, page.depth, Url(page.address), link.written
        )
        if link.kind in _CLICKED:
            record.depth += 1
        else:
            record.nesting = page.nesting + 1
        if link.hint in NEVER_JUNK or link.hint == Hint.ARTICLE:
            record.hint = link.hint
        if record.url != link.url or "%" in link.written:
            record.spelling = self._scope.spelling(record.address, _as_a_browser_sends(page, link))

        if link.kind is Kind.LINK and not self._scope.is_site(record.url):
            if self._scope.takes_foreign_assets and media.is_download(record.url):
                record.kind = Kind.ASSET
                record.depth = page.depth
            elif self._config.arguments.outside and self._scope.is_site(page.url):
                record.kind = Kind.OUTSIDE
                record.depth = page.depth
        return record

    def _offer_as_software_says(self, page: UrlRecord, record: UrlRecord, software: Installation) -> bool:
        """Leave out a tool, or merge a repeat with its original. Return False if it is neither."""
        if self._store and self._store.has(record.url):  # what the copy has is always kept up to date
            return False

        if tool := software.tool(record.url, page.url):
            record.hint = Hint.TOOL
            self._frontier.offer(record, UrlSkipped(SkipReason.JUNK, f"{software.name}: {tool}"))
            return True

        original = software.original(Url(record.requested), page.url)
        if not original:
            return False
        self._offer(page, Outlink(original, Kind.LINK, original), software)
        repeat = self._frontier.offer(record, UrlSkipped(SkipReason.NOT_YET))
        self._merger.merge(repeat, self._scope.clean(original), f"{software.name}: repeats of a page")
        return True

    def _mark(self, page: UrlRecord, record: UrlRecord, given: str | None) -> None:
        """Note what a link or its address suggests. That orders the requests and the comparisons, no more."""
        if media.is_download(record.url):
            record.hint = Hint.PLUMBING if shapes.is_export_of(record.url, page.url) else None
            return
        record.hint = given if given in LIKELY_JUNK else None
        if not self._skips_junk or given == Hint.CANONICAL:
            return

        if given in repeats.SAYS_IT_IS_THE_PAGE:
            record.original = page.original if page.state is State.SAME else page.url
        elif given == Hint.NOFOLLOW:
            record.original = self._varied_page(record.url)
        elif not record.hint and shapes.names_an_action(record.url):
            record.hint = Hint.TOOL_WORD
        elif not record.hint and not shapes.has_only_an_id(record.url) and self._varied_page(record.url):
            record.hint = Hint.VARIANT

        # In a refresh, the link that showed it to be a repeat may come second.
        if not record.original and "?" in record.url and self._store:
            record.original = self._store.original_of(record.url)

    def _varied_page(self, url: Url) -> Url | None:
        """Return the known address to which this one only adds parameters, if there is one."""
        for address in shapes.with_fewer_parameters(url):
            known = self._frontier.get(address)
            if known and known.kind is Kind.LINK and not known.reason:
                return address
        return None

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
        if names_a_page(name) and self._config.arguments.max_pages:  # the count could not stay exact
            return
        while record := self.guesser.next_try(source, name):
            if self._store.has_page(record.url):  # a guess that gets a page has missed, but this is not gone
                return
            if renewed or not self._store.has_missed(record.url):
                self._frontier.offer(record)
                return
            if self._frontier.offer(record, UrlSkipped(SkipReason.MISSED)) is not record:
                return

    def miss(self, fetched: FetchedDocument, skipped: UrlSkipped) -> None:
        """Forget a guess that led nowhere, and look in the next place."""
        record = fetched.record
        self._frontier.leave_out(record, UrlSkipped(SkipReason.MISSED), State.REFUSED)
        is_final = fetched.response and fetched.response.status < 500
        if self._store and is_final and skipped.reason not in (SkipReason.BUSY, SkipReason.MISSED):
            self._store.note_response(fetched)
        source = self._frontier.get(record.referrer) if record.referrer else None
        if self.guesser and source and record.written and record.kind is Kind.GUESS:
            self._guess(source, record.written)


def _as_a_browser_sends(page: UrlRecord, link: Outlink) -> str:
    """Return a link's address with its escapes as they are written."""
    spelling = Base(page.requested).spell(link.written)
    if spelling and Base(spelling).url_of(spelling) == link.url:  # else the page has a <base>
        return spelling
    return link.url.removesuffix("#sitemap")


def _markup(fetched: FetchedDocument) -> str:
    page = fetched.served or (fetched.stored and fetched.stored.page())
    return page.source.text if page else ""
