"""extlinks' crawl: it reads the site's pages, and lists the links on them."""

from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.crawling.fetched import FetchedDocument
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
from sitecrawl.model.omissions import Omissions
from sitecrawl.model.outcome import FAILED, CrawlStop, Outcome
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.records import Hint, Outlink, UrlRecord
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.references import Reference
from sitecrawl.storage.scratch import WaitingLists

_NAME_MORE_ASSETS = {Kind.STYLE, Kind.MODULE, Kind.MANIFEST}
_BATCH = 2000  # rows from a folder, between which Scrapy gets its turn


class LinkCollector:
    """The policy and the sink of extlinks' crawl."""

    def __init__(self, config: CrawlConfig, scope: Scope, has_readers: bool = True) -> None:
        """Without `has_readers`, no feed or pipeline wants the rows, and they are only counted."""
        self.arguments, self.scope = config.arguments, scope
        lists_all = config.arguments.report_format == "html"
        self.tally = LinkTally(config.arguments.unique, for_report=lists_all)
        self.review = Review(config, self.tally) if config.arguments.check else None
        self._checker: LinkChecker | None = None
        self._assets, self._has_readers = config.arguments.assets == "all", has_readers
        self._folder: BuildFolder | None = None
        if config.folder:
            self._folder = BuildFolder(
                config.folder,
                config.start,
                self._assets,
                lambda url: bool(scope.barred(url)),
                config.page,
                exempts=config.arguments.check,
            )
        self._folder_rows = self._from_folder(fine=has_readers or lists_all)
        self._finished = False
        # Links to the site's own URLs, until it is known whether those redirect off the site.
        self._watched = WaitingLists[LinkOccurrence]()
        self._left_out: Omissions | None = None  # by the crawl, once it is over
        self._pages = 0

    @property
    def findings(self) -> Findings | None:
        """What a check found, once it has ended."""
        return self.review.findings if self.review else None

    def attach(self, crawl: Crawl) -> None:
        self._checker = LinkChecker(crawl, self.review.cache) if self.review else None

    def follows(self, link: Outlink) -> bool:
        if self.review and link.hint == Hint.LISTED and link.kind is Kind.LINK:
            self.review.in_sitemap[self.scope.clean(link.url)] = None
        if (
            link.kind in PAGES
            or link.kind is Kind.LOGOUT
            or (self._assets and link.kind in _NAME_MORE_ASSETS)
        ):
            return self.scope.is_site(link.url)
        return link.kind in (Kind.MALFORMED, Kind.SITEMAP)

    def needs_body(self, record: UrlRecord, media_type: str) -> bool:
        if record.kind is Kind.PROBE:
            return (
                media_type in media.PAGES and self._checker is not None and self._checker.needs_body(record)
            )
        return media_type in media.PAGES or record.kind in _NAME_MORE_ASSETS

    def items(self, crawl: Crawl, fetched: FetchedDocument) -> Iterator[Item]:
        record, rows = fetched.record, list[Link]()
        crawl.frontier.mark_done(record)
        if self._checker:
            self._checker.look(fetched)
        if fetched.document and record.kind is not Kind.PROBE:
            self._pages += fetched.document.media_type in media.PAGES
            rows += self._on_page(crawl, record, fetched.document)
        for occurrence in self._watched.pop(record.url):
            rows += self._watch(crawl, occurrence)
        if self._checker:
            rows += self._rows(self._checker.answered(record))
        return iter(rows)

    def _on_page(self, crawl: Crawl, page: UrlRecord, document: Document) -> Iterator[Link]:
        every_source = self.tally.for_report or not self.arguments.unique or self.review
        lines = occurrences.Lines(document)
        if self.review:
            self.review.exempt.update(map(self.scope.clean, occurrences.drop_exempt(document)))

        def occurrence(url: Url, fragment: str, reference: Reference, internal: bool) -> LinkOccurrence:
            kind = "link" if reference.kind is Kind.LINK else "asset"
            written = urls.without_credentials(reference.written)
            label, line = reference.label, lines.of(reference)
            return LinkOccurrence(url, fragment, page.url, label, kind, internal, page.depth, written, line)

        for url, fragment, (reference, *further) in occurrences.on_page(
            document, self.scope.clean, self._assets
        ):
            internal = self.scope.is_site(url)
            if self.review and internal and url != page.url:
                self.review.linked.add(url)
            listed = self.arguments.internal or not internal
            listed = listed and bool(every_source or not self.tally.has(url + fragment, page.url))
            watched = internal and self._may_leave(crawl, url) and (every_source or url not in self._watched)
            if listed or watched:
                found = occurrence(url, fragment, reference, internal)
                if further and every_source:
                    found = found._replace(further=lines.places(further))
                yield from self._list(found) if listed else ()
                yield from self._watch(crawl, found) if watched else ()
        for written, reason, reference in (
            occurrences.unfollowable(document, self._assets) if self.review else ()
        ):
            found = occurrence(Url(written), "", reference, internal=False)
            yield from self._list(found, Verdict(verdicts.BROKEN, None, None, reason))

    def _may_leave(self, crawl: Crawl, url: Url) -> bool:
        record = crawl.frontier.get(url)
        return record is not None and (record.status is None or record.redirect is not None)

    def _watch(self, crawl: Crawl, occurrence: LinkOccurrence) -> Iterator[Link]:
        chain = crawl.frontier.chain(occurrence.url)
        for last, record in pairwise(chain):
            if not self.scope.is_site(record.url):
                fragment = last.fragment or occurrence.fragment
                yield from self._list(
                    occurrence._replace(url=record.url, fragment=fragment, internal=False, via=occurrence.url)
                )
                return
        if chain[-1].status is None:
            self._watched.add(chain[-1].url, occurrence)

    def _list(self, occurrence: LinkOccurrence, verdict: Verdict | None = None) -> Iterator[Link]:
        if self.scope.barred(occurrence.url):
            return
        self.tally.note(occurrence)
        if self._checker:
            yield from self._rows([(occurrence, verdict)] if verdict else self._checker.add(occurrence))
        # The pipeline has the last word on repeats. This spares it those that are known already.
        elif not self.tally.has(occurrence.address, occurrence.source):
            yield occurrence.row()

    def _rows(self, judged: Iterable[Judged]) -> Iterator[Link]:
        assert self.review
        since = self.review.cache.failing_since if self.review.cache else {}
        for occurrence, verdict in judged:
            address = occurrence.address
            is_dead_outside = verdict.verdict == verdicts.BROKEN and not occurrence.internal
            if is_dead_outside and occurrences.is_its_own_canonical(occurrence):
                verdict = verdict._replace(verdict=verdicts.UNVERIFIED, reason=verdicts.NOT_PUBLISHED)
            if verdict.verdict != verdicts.OK:
                self.review.not_fine.append((occurrence, verdict))
            if not self._has_readers:
                if not self.tally.has_counted(address):
                    self.tally.count(occurrence.row(verdict, since.get(address)))
            elif not self.tally.has(address, occurrence.source):
                yield occurrence.row(verdict, since.get(address))

    def _from_folder(self, fine: bool) -> Iterator[Link]:
        for occurrence, verdict in self._folder.links(fine) if self._folder else ():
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
        if self._folder and not crawl.course.stop and (rows := list[Item](islice(self._folder_rows, _BATCH))):
            return rows
        if not self._checker or self._finished:
            return None
        if self._left_out is None and not crawl.course.stop:
            self._left_out = self._omissions(crawl)
            self._watched.clear()
            return [*self._rows(self._checker.end_crawl())]
        self._finished, name = True, urls.hostname(crawl.config.start)
        has_a_name = name[-1].isalpha() and not urls.is_loopback(name) and not self._folder
        return [*self._rows(self._checker.finish(has_a_name))]

    def finish(self, crawl: Crawl) -> Outcome:
        self._watched.clear()
        tally, folder = self.tally, self._folder
        pages = folder.pages if folder else self._pages
        if self.review and crawl.course.has_start and not pages and not crawl.course.stop:
            why = folder.why_empty() if folder else "the start is no HTML page"
            crawl.course.halt(
                CrawlStop(f"no page of {crawl.config.folder or crawl.config.start} was read: {why}", FAILED)
            )
        outcome = crawl.outcome(self._omissions(crawl) if self._left_out is None else self._left_out)
        if crawl.course.has_start and (pages or not crawl.course.failed):
            if folder and self.arguments.internal:
                tally.count_fine(folder.fine_urls)
            outcome.counts = {
                "pages": pages,
                "rows": tally.rows,
                "urls": tally.urls,
                "hosts": len(tally.hosts),
            }
            outcome.headline.append(
                f"Read {format_count(pages, 'page')} of {crawl.config.folder or outcome.start} in "
                f"{outcome.seconds:.1f} s: {format_count(tally.urls, 'link')}, to "
                f"{format_count(len(tally.hosts), 'other host')}."
            )
            if self.review and self._checker:
                self.review.conclude(crawl, self._checker, folder, outcome)
        if self.review and self.review.cache:
            self.review.cache.close()
        return outcome

    def _omissions(self, crawl: Crawl) -> Omissions:
        """Return what the crawl left out of the site. What is listed or only checked is no omission."""
        if self._folder:
            return Omissions(self._folder.unread)
        elsewhere = (SkipReason.OTHER_HOST, SkipReason.OTHER_HOST_ASSET)
        exempt = self.review.exempt - self.review.linked if self.review else set()
        return Omissions(
            omission
            for omission in crawl.omissions()
            if omission.skip_reason not in elsewhere
            and omission.url not in exempt
            and not ((record := crawl.frontier.get(Url(omission.url))) and record.kind is Kind.PROBE)
        )
