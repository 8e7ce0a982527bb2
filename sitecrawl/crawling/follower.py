"""From what a response leads to, to the records in the frontier: links, redirects and guesses."""

from collections.abc import Iterable, Sequence

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling import sitemaps
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.guesses import Guesser
from sitecrawl.crawling.interfaces import CrawlPolicy, CrawlStore
from sitecrawl.crawling.sampling import Sampler
from sitecrawl.crawling.scope import Scope
from sitecrawl.evidence import shapes
from sitecrawl.model import aliases, media
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import NEVER_JUNK, Hint, Outlink, State, UrlRecord
from sitecrawl.model.urls import Base, Url
from sitecrawl.parsing.file_names import names_a_page
from sitecrawl.quirks import software
from sitecrawl.quirks.software import Installation

_GUESSED = {Kind.GUESS, Kind.CHUNK_PATTERN, Kind.CHUNK_ID}
_CLICKED = {Kind.LINK, Kind.LOGOUT}
_SIGNS = {Kind.STYLE, Kind.SCRIPT}
# With one of these, another reference may yet lead somewhere.
_OPEN = {SkipReason.NOT_YET, SkipReason.JUNK, SkipReason.TRAP, SkipReason.MISSED, SkipReason.ACTION}


class Follower:
    """Offers the frontier a way to each URL that is worth a request."""

    def __init__(
        self,
        config: CrawlConfig,
        scope: Scope,
        frontier: Frontier,
        policy: CrawlPolicy,
        store: CrawlStore | None,
        sampler: Sampler,
    ) -> None:
        self._config, self._scope, self._frontier = config, scope, frontier
        self._policy, self._store, self._sampler = policy, store, sampler
        self.guesser = Guesser(scope, frontier.get) if store and config.arguments.guess else None
        self._reads_indexes = bool(config.arguments.sitemap) and config.arguments.max_depth != 0
        self._installations: dict[tuple[str, str], Installation] = {}  # by product and folder

    def installation(self, fetched: FetchedDocument) -> Installation | None:
        """Return the known software that made a page. When that is first met, its indexes are queued."""
        record = fetched.record
        if record.kind not in PAGES or not fetched.links or not fetched.is_page:
            return None
        assets = (link.url for link in fetched.links if link.kind in _SIGNS)
        if not (found := software.recognise(record.url, assets, fetched.title, fetched.meta)):
            return None
        product, root = found
        if (product.name, root) not in self._installations:
            self._installations[product.name, root] = Installation(product, root, _markup(fetched))
            rules = ((aliases.Part.ADDRESS, product.ignored), (aliases.Part.ORDER, product.shuffled))
            self._scope.rules.add(*(aliases.AliasRule(*rule, aliases.SOFTWARE) for rule in rules if rule[1]))
            self._follow_indexes(record, self._installations[product.name, root].indexes())
        return self._installations[product.name, root]

    def _follow_indexes(self, page: UrlRecord, indexes: Iterable[Outlink]) -> None:
        if self._reads_indexes:
            self.follow(page, [link for link in indexes if not self._scope.refuses(link.written, link.kind)])

    def follow_answer(self, fetched: FetchedDocument) -> None:
        """Draw conclusions from a request that is over, and follow what it leads to."""
        record, links, made_by = fetched.record, fetched.links, self.installation(fetched)
        for url, name in self.guesser.settle(record.url, not record.reason) if self.guesser else ():
            if source := self._frontier.get(url):
                self._guess(source, name)
        if made_by and record.hint == Hint.INDEX:
            self._follow_indexes(record, made_by.further_indexes(_markup(fetched)))
            links = [
                one._replace(hint=Hint.INDEX) if made_by.continues_index(one.url) else one for one in links
            ]
        links, known = self._unmet(record, links), self._frontier.size
        self._sampler.judge(fetched, links)
        self._follow(record, links, made_by)
        self._sampler.conclude(fetched, leads_on=self._frontier.size > known)

    def follow_start(self, page: UrlRecord, robots_sitemaps: Sequence[str]) -> None:
        """Queue the sitemaps and the further starts, once the start page is in."""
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
            self._frontier.offer(start, exempt=self._scope.is_site(url) and not self._scope.logs_out(url))

    def follow(self, page: UrlRecord, links: Sequence[Outlink], made_by: Installation | None = None) -> None:
        self._follow(page, self._unmet(page, links), made_by)

    def _unmet(self, page: UrlRecord, links: Sequence[Outlink]) -> list[Outlink]:
        """Return the links that may tell the frontier something. Most of a page's do not."""
        known, clean, unmet = self._frontier.get, self._scope.clean, []
        for link in links:
            kind, record = link.kind, known(clean(link.url))
            is_met = record and record.kind is kind and record.depth <= page.depth + (kind in _CLICKED)
            if not (record and is_met) or record.reason in _OPEN or link.hint in NEVER_JUNK:
                unmet.append(link)
        return unmet

    def _follow(self, page: UrlRecord, links: Sequence[Outlink], made_by: Installation | None) -> None:
        for link in links:
            if link.kind in _GUESSED:
                self._follow_guess(page, link)
            elif self._policy.follows(link) and not (page.kind is Kind.OUTSIDE and link.kind in PAGES):
                click = link.kind in _CLICKED
                way = UrlRecord(self._scope.clean(link.url), link.kind, page.depth + click, Url(page.address))
                way.written, way.nesting = link.written, 0 if click else page.nesting + 1
                way.hint = link.hint if link.hint in NEVER_JUNK else None
                self._offer(page, way, link, made_by)

    def _offer(self, page: UrlRecord, way: UrlRecord, link: Outlink, made_by: Installation | None) -> None:
        on_site, known = self._scope.is_site(way.url), self._frontier.get(way.url)
        if self.guesser and not known:
            self.guesser.learn(way.url, way.kind)
        if way.url != link.url or "%" in link.written:
            spelling = Base(page.spelling or page.address).spell(link.written)
            right = spelling and Base(spelling).resolve(spelling)[0] == link.url  # the page may have a <base>
            written = spelling if spelling and right else link.url.removesuffix("#sitemap")
            way.spelling = self._scope.spelling(way.address, written)
        is_link = way.kind is Kind.LINK
        if is_link and not on_site and self._scope.takes_foreign_assets and media.is_download(way.url):
            way.kind, way.depth = Kind.ASSET, page.depth
        elif is_link and not on_site and self._config.arguments.outside and self._scope.is_site(page.url):
            way.kind, way.depth = Kind.OUTSIDE, page.depth
        if link.hint == Hint.ACTION and on_site and self._scope.skips_actions:
            self._frontier.offer(way, self._frontier.objection(way) or UrlSkipped(SkipReason.ACTION))
            return
        is_undecided = (
            not known or known.is_set_aside or known.reason in (SkipReason.MAX_DEPTH, SkipReason.MISSED)
        )
        if not (is_link and on_site and is_undecided) or self._frontier.objection(way):
            self._frontier.offer(way)
            return
        way.sampled, way.hint = page.adds_nothing, self._sampler.hint(way.url, link.hint)
        asks_software = made_by and self._sampler.skips_junk and way.hint not in NEVER_JUNK
        if tool := self._tool(way.url, page.url, made_by) if made_by and asks_software else None:
            way.hint = Hint.TOOL
        self._sampler.admit(way, known, tool)

    def _tool(self, url: Url, page: Url, made_by: Installation) -> UrlSkipped | None:
        """Return what a page's software says against one of its links."""
        if not made_by.covers(url, page):
            return None
        repeating = list(filter(made_by.is_repeat, shapes.pairs(url)))
        if not (sort := made_by.tool(url, page) or ("repeats of a page" if repeating else None)):
            return None
        detail = f"{made_by.software.name}: {sort}"
        if repeating and self._store and not made_by.tool(url, page):
            self._store.add_alias(url, shapes.without(url, repeating), detail)
        return UrlSkipped(SkipReason.JUNK, detail)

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


def _markup(fetched: FetchedDocument) -> str:
    page = fetched.served or (fetched.stored and fetched.stored.page())
    return page.source.text if page else ""
