"""extlinks' crawl: it reads the site's pages, and lists the links on them."""

from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.outlinks import OutlinkFinder
from sitecrawl.crawling.scope import Scope
from sitecrawl.items import Item, Link
from sitecrawl.linkcheck import occurrences, verdicts
from sitecrawl.linkcheck.build_folder import BuildFolder
from sitecrawl.linkcheck.checker import Judged, LinkChecker
from sitecrawl.linkcheck.findings import Findings
from sitecrawl.linkcheck.occurrences import LinkOccurrence
from sitecrawl.linkcheck.review import Review
from sitecrawl.linkcheck.tally import LinkTally
from sitecrawl.linkcheck.verdicts import Verdict
from sitecrawl.model import media, urls
from sitecrawl.model.formatting import format_count
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.omissions import Omission, Omissions
from sitecrawl.model.outcome import FAILED, CrawlStop, Outcome
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.records import Hint, Outlink, UrlRecord
from sitecrawl.model.scratch import Scratch
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document

_NAME_MORE_ASSETS = {Kind.STYLE, Kind.MODULE, Kind.MANIFEST}
_ON_OTHER_HOSTS = (SkipReason.OTHER_HOST, SkipReason.OTHER_HOST_ASSET)

# Rows from a folder, between which Scrapy gets its turn.
_BATCH_SIZE = 2000


class LinkCollector:
    """The policy and the sink of extlinks' crawl."""

    def __init__(self, config: CrawlConfig, scope: Scope, has_readers: bool = True) -> None:
        """Without `has_readers`, no feed or pipeline wants the rows, and they are only counted."""
        arguments = config.arguments
        self.arguments = arguments
        self.scope = scope
        self._has_readers = has_readers
        self._assets = arguments.assets == "all"

        report_lists_all = arguments.report_format == "html"
        self.tally = LinkTally(arguments.unique, for_report=report_lists_all)
        self.review = Review(config, self.tally) if arguments.check else None
        self._checker: LinkChecker | None = None
        self._needs_every_source = report_lists_all or not arguments.unique or arguments.check

        self._folder: BuildFolder | None = None
        if config.folder:
            self._folder = BuildFolder(
                config.folder,
                config.start,
                self._assets,
                skips=lambda url: bool(scope.barred(url)),
                only=config.page,
                exempts=arguments.check,
            )
        self._folder_rows = self._from_folder(fine=has_readers or report_lists_all)

        # Links to the site's own URLs, until it is known whether those redirect off the site.
        self._watched = Scratch[LinkOccurrence]()
        self._left_out: Omissions | None = None  # by the crawl, once it is over
        self._pages = 0
        self._finished = False

    @property
    def findings(self) -> Findings | None:
        """What a check found, once it has ended."""
        return self.review.findings if self.review else None

    def attach(self, crawl: Crawl) -> None:
        self._checker = LinkChecker(crawl, self.review.cache) if self.review else None

    def follows(self, link: Outlink) -> bool:
        if self.review and link.hint == Hint.LISTED and link.kind is Kind.LINK:
            self.review.in_sitemap[self.scope.clean(link.url)] = None

        may_name_assets = self._assets and link.kind in _NAME_MORE_ASSETS
        if link.kind in PAGES or link.kind is Kind.LOGOUT or may_name_assets:
            return self.scope.is_site(link.url)
        return link.kind in (Kind.MALFORMED, Kind.SITEMAP)

    def needs_body(self, record: UrlRecord, media_type: str) -> bool:
        is_page = media_type in media.PAGES
        if record.kind is Kind.PROBE:
            return is_page and self._checker is not None and self._checker.needs_body(record)
        return is_page or record.kind in _NAME_MORE_ASSETS

    def items(self, crawl: Crawl, fetched: FetchedDocument) -> Iterator[Item]:
        record = fetched.record
        crawl.frontier.mark_done(record)
        if self._checker:
            self._checker.look(fetched)

        rows: list[Link] = []
        if fetched.document and record.kind is not Kind.PROBE:
            rows += self._on_page(crawl, record, fetched.document)
        for occurrence in self._watched.pop(record.url):
            rows += self._watch(crawl, occurrence)
        if self._checker:
            rows += self._rows(self._checker.answered(record))
        return iter(rows)

    def _on_page(self, crawl: Crawl, page: UrlRecord, document: Document) -> Iterator[Link]:
        if document.media_type in media.PAGES:
            self._pages += 1
        if self.review:
            self.review.exempt.update(map(self.scope.clean, occurrences.drop_exempt(document)))

        refused = self._refused_with_tokens(document)
        lines = occurrences.Lines(document)
        for url, fragment, references in occurrences.on_page(document, self.scope.clean, self._assets):
            internal = self.scope.is_site(url)
            if url in refused:
                url = refused[url]
                for reference in references:
                    reference.written = url
            if self.review and internal and url != page.url:
                self.review.linked.add(url)

            # Finding a link's line and words is slow, so only those that are needed get them.
            is_listed = self._should_list(url + fragment, page.url, internal)
            is_watched = internal and self._should_watch(crawl, url)
            if not is_listed and not is_watched:
                continue

            occurrence = LinkOccurrence.of(
                references[0],
                lines,
                url=url,
                fragment=fragment,
                source=page.url,
                internal=internal,
                depth=page.depth,
                further=references[1:] if self._needs_every_source else (),
            )
            if is_listed:
                yield from self._list(occurrence)
            if is_watched:
                yield from self._watch(crawl, occurrence)

        if self.review:
            yield from self._unfollowable(page, document, lines)

    def _refused_with_tokens(self, document: Document) -> dict[Url, Url]:
        """Return the links that a signed-in crawl never requests, each as it may be shown."""
        if not self.scope.signed_in:
            return {}
        finder = OutlinkFinder(signed_in=True, own_anchors=False, guesses=False)
        shown = {
            link.url: self.scope.as_shown(link.url, link.kind, link.hint)
            for link in finder.of_document(document)
        }
        return {url: blanked for url, blanked in shown.items() if blanked != url}

    def _unfollowable(self, page: UrlRecord, document: Document, lines: occurrences.Lines) -> Iterator[Link]:
        for written, reason, reference in occurrences.unfollowable(document, self._assets):
            occurrence = LinkOccurrence.of(
                reference,
                lines,
                url=Url(written),
                fragment="",
                source=page.url,
                internal=False,
                depth=page.depth,
            )
            yield from self._list(occurrence, Verdict(verdicts.BROKEN, None, None, reason))

    def _should_list(self, address: str, source: Url, internal: bool) -> bool:
        if internal and not self.arguments.internal:
            return False
        return self._needs_every_source or not self.tally.has(address, source)

    def _should_watch(self, crawl: Crawl, url: Url) -> bool:
        """Return whether a link to one of the site's URLs may turn out to be a new link off the site."""
        record = crawl.frontier.get(url)
        may_leave = record is not None and (record.status is None or record.redirect is not None)
        return may_leave and (self._needs_every_source or url not in self._watched)

    def _watch(self, crawl: Crawl, occurrence: LinkOccurrence) -> Iterator[Link]:
        """List a link if its redirects leave the site, or keep it until their end has answered."""
        chain = crawl.frontier.chain(occurrence.url)
        for previous, record in pairwise(chain):
            if not self.scope.is_site(record.url):
                fragment = previous.fragment or occurrence.fragment
                outside = occurrence._replace(
                    url=record.url, fragment=fragment, internal=False, via=occurrence.url
                )
                yield from self._list(outside)
                return

        if chain[-1].status is None:
            self._watched.add(chain[-1].url, occurrence)

    def _list(self, occurrence: LinkOccurrence, verdict: Verdict | None = None) -> Iterator[Link]:
        if self.scope.barred(occurrence.url):
            return

        self.tally.note(occurrence)
        if self._checker:
            judged = [(occurrence, verdict)] if verdict else self._checker.add(occurrence)
            yield from self._rows(judged)
        elif not self.tally.has(occurrence.address, occurrence.source):
            # The pipeline has the last word on repeats. This spares it those that are known already.
            yield occurrence.row()

    def _rows(self, judged: Iterable[Judged]) -> Iterator[Link]:
        """Give judged links to the review, and yield the rows that are wanted."""
        assert self.review
        failing_since = self.review.failing_since
        for occurrence, verdict in judged:
            is_dead_outside = verdict.verdict == verdicts.BROKEN and not occurrence.internal
            if is_dead_outside and occurrences.is_its_own_canonical(occurrence):
                verdict = verdict._replace(verdict=verdicts.UNVERIFIED, reason=verdicts.NOT_PUBLISHED)
            if verdict.verdict != verdicts.OK:
                self.review.not_fine.append((occurrence, verdict))

            address = occurrence.address
            if self._has_readers:
                if not self.tally.has(address, occurrence.source):
                    yield occurrence.row(verdict, failing_since.get(address))
            elif not self.tally.has_counted(address):
                self.tally.count(occurrence.row(verdict, failing_since.get(address)))

    def _from_folder(self, fine: bool) -> Iterator[Link]:
        if not self._folder:
            return

        for occurrence, verdict in self._folder.links(fine):
            if occurrence.internal and not self.arguments.internal:
                continue
            if verdict and self.review and self.review.cache:
                self.review.cache.note(occurrence.address, verdict, remember_fine=False)
            yield from self._list(occurrence, verdict)

    def item_left(self, crawl: Crawl, item: Item, dropped: str | None) -> None:
        if dropped is None:
            self.tally.count(item)

    def next_phase(self, crawl: Crawl) -> list[Item] | None:
        """Read the folder if there is one, then check the site's own URLs, then give the last rows."""
        if self._folder and not crawl.course.stop:
            rows: list[Item] = list(islice(self._folder_rows, _BATCH_SIZE))
            if rows:
                return rows
        if not self._checker or self._finished:
            return None

        if self._left_out is None and not crawl.course.stop:
            self._left_out = self._omissions(crawl)
            self._watched.clear()
            return list(self._rows(self._checker.end_crawl()))

        self._finished = True
        hostname = urls.hostname(crawl.config.start)
        is_a_name = hostname[-1].isalpha()  # rather than an IP address
        site_has_a_name = is_a_name and not urls.is_loopback(hostname) and not self._folder
        return list(self._rows(self._checker.finish(site_has_a_name)))

    def finish(self, crawl: Crawl) -> Outcome:
        self._watched.clear()
        course = crawl.course
        pages = self._folder.pages if self._folder else self._pages

        if self.review and course.has_start and not pages and not course.stop:
            start = crawl.config.folder or crawl.config.start
            why = self._folder.why_empty() if self._folder else "that address is no HTML page"
            course.halt(CrawlStop(f"no page of {start} was read: {why}", FAILED))

        left_out = self._omissions(crawl) if self._left_out is None else self._left_out
        outcome = crawl.outcome(left_out)
        if course.has_start and (pages or not course.failed):
            self._add_results(crawl, outcome, pages)

        if self.review and self.review.cache:
            self.review.cache.close()
        return outcome

    def _add_results(self, crawl: Crawl, outcome: Outcome, pages: int) -> None:
        tally = self.tally
        if self._folder and self.arguments.internal:
            tally.count_fine(self._folder.fine_urls)

        outcome.counts = {"pages": pages, "rows": tally.rows, "urls": tally.urls, "hosts": len(tally.hosts)}
        outcome.headline.append(
            f"Read {format_count(pages, 'page')} of {crawl.config.folder or outcome.start} in "
            f"{outcome.seconds:.1f} s: {format_count(tally.urls, 'link')}, to "
            f"{format_count(len(tally.hosts), 'other host')}."
        )

        if self.review and self._checker:
            self.review.conclude(crawl, self._checker, self._folder, outcome)

    def _omissions(self, crawl: Crawl) -> Omissions:
        """Return what the crawl left out of the site. What is listed or only checked is no omission."""
        if self._folder:
            return Omissions(self._folder.unread)

        exempt = self.review.exempt - self.review.linked if self.review else set()

        def is_of_the_site(omission: Omission) -> bool:
            if omission.skip_reason in _ON_OTHER_HOSTS or omission.url in exempt:
                return False
            record = crawl.frontier.get(Url(omission.url))
            return not record or record.kind is not Kind.PROBE

        return Omissions(filter(is_of_the_site, crawl.omissions()))
