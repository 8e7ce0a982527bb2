"""extlinks' crawl: it reads the site's pages, and lists the links on them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from sitecrawl.crawling.config import CrawlConfig
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.outcome import DONE, FAILED, FAULTS, Omission, Outcome
from sitecrawl.crawling.records import Outlink, UrlRecord
from sitecrawl.crawling.scope import Scope
from sitecrawl.crawling.skips import SkipReason
from sitecrawl.items import Item, Link
from sitecrawl.linkcheck import occurrences, verdicts
from sitecrawl.linkcheck.checker import LinkChecker
from sitecrawl.linkcheck.occurrences import LinkOccurrence
from sitecrawl.linkcheck.tally import LinkTally
from sitecrawl.parsing import media, urls
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.kinds import PAGES, Kind
from sitecrawl.parsing.urls import Url
from sitecrawl.reports.formatting import format_count, shortened

_NAME_MORE_ASSETS = {Kind.STYLE, Kind.MODULE, Kind.MANIFEST}
_SHOWN = 10  # failing links in the summary


class LinkCollector:
    """The policy and the sink of extlinks' crawl."""

    def __init__(self, config: CrawlConfig, scope: Scope) -> None:
        self.arguments, self.scope = config.arguments, scope
        self.tally = LinkTally(config.arguments.unique, for_report=config.arguments.report is not None)
        self._checker = LinkChecker() if config.arguments.check else None
        self._assets = config.arguments.assets == "all"
        self._finished = False
        # Links to the site's own URLs, until it is known whether those redirect off the site.
        self._watched: defaultdict[Url, list[LinkOccurrence]] = defaultdict(list)
        self._to_check: set[object] = set()
        self._left_out: list[Omission] | None = None  # by the crawl, once checks have begun
        self._pages = 0

    def follows(self, link: Outlink) -> bool:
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
        crawl.mark_done(record)
        if self._checker:
            self._checker.look(fetched)
        if fetched.document and record.kind is not Kind.PROBE:
            self._pages += fetched.document.media_type in media.PAGES
            rows += self._on_page(crawl, record, fetched.document)
        for occurrence in self._watched.pop(record.url, ()):
            rows += self._watch(crawl, occurrence)
        if self._checker:
            rows += self._checker.answered(crawl, record)
        return iter(rows)

    def _on_page(self, crawl: Crawl, page: UrlRecord, document: Document) -> Iterator[Link]:
        every_source = self.tally.for_report or not self.arguments.unique
        for url, fragment, reference in occurrences.on_page(document, self.scope.clean, self._assets):
            internal = self.scope.is_site(url)
            listed = self.arguments.internal or not internal
            listed = listed and (every_source or not self.tally.has(url + fragment, page.url))
            watched = internal and self._may_leave(crawl, url) and (every_source or url not in self._watched)
            if listed or watched:
                kind = "link" if reference.kind is Kind.LINK else "asset"
                occurrence = LinkOccurrence(
                    url, fragment, page.url, reference.label, kind, internal, page.depth, reference.written
                )
                yield from self._list(occurrence) if listed else ()
                yield from self._watch(crawl, occurrence) if watched else ()

    def _may_leave(self, crawl: Crawl, url: Url) -> bool:
        record = crawl.record(url)
        return record is not None and (record.status is None or record.redirect is not None)

    def _watch(self, crawl: Crawl, occurrence: LinkOccurrence) -> Iterator[Link]:
        chain = crawl.chain(occurrence.url)
        for last, record in pairwise(chain):
            if not self.scope.is_site(record.url):
                fragment = last.fragment or occurrence.fragment
                yield from self._list(
                    occurrence._replace(url=record.url, fragment=fragment, internal=False, via=occurrence.url)
                )
                return
        if chain[-1].status is None:
            self._watched[chain[-1].url].append(occurrence)

    def _list(self, occurrence: LinkOccurrence) -> Iterator[Link]:
        if self.scope.barred(occurrence.url):
            return
        self.tally.note(occurrence)
        key = self.tally.key(occurrence.address, occurrence.source)
        if not self._checker:
            # The pipeline has the last word on repeats. This spares it those that are known already.
            if not self.tally.has(occurrence.address, occurrence.source):
                yield occurrence.row()
        elif key not in self._to_check:
            self._to_check.add(key)
            self._checker.add(occurrence)

    def item_left(self, crawl: Crawl, item: Item, dropped: str | None) -> None:
        if dropped is None:
            self.tally.count(item)

    def next_phase(self, crawl: Crawl) -> list[Item] | None:
        """Start the checks once the site is read. After those, give the rows that are still waiting."""
        if not self._checker or self._finished:
            return None
        if self._left_out is None and not crawl.stop:
            self._left_out = _omissions(crawl)
            self._watched.clear()
            return [*self._checker.begin(crawl)]
        self._finished, name = True, urls.hostname(crawl.config.start)
        return [
            *self._checker.finish(crawl, site_has_a_name=name[-1].isalpha() and not urls.is_loopback(name))
        ]

    def finish(self, crawl: Crawl) -> Outcome:
        outcome, tally = (
            crawl.outcome(_omissions(crawl) if self._left_out is None else self._left_out),
            self.tally,
        )
        if not crawl.has_start:
            return outcome
        outcome.counts = {
            "pages": self._pages,
            "rows": tally.rows,
            "urls": tally.urls,
            "hosts": len(tally.hosts),
        }
        outcome.headline.append(
            f"Read {format_count(self._pages, 'page')} of {outcome.start} in {outcome.seconds:.1f} s: "
            f"{format_count(tally.urls, 'link')}, to {format_count(len(tally.hosts), 'other host')}."
        )
        if self._checker:
            self._describe_checks(crawl, outcome, self._checker)
        return outcome

    def _describe_checks(self, crawl: Crawl, outcome: Outcome, checker: LinkChecker) -> None:
        tally = {verdict: self.tally.verdicts[verdict] for verdict in verdicts.WORST_FIRST}
        outcome.counts |= tally
        outcome.headline.append(f"Checked: {', '.join(f'{n:,} {verdict}' for verdict, n in tally.items())}.")
        failing = [
            row for verdict in verdicts.FAILING for row in self.tally.kept if row["verdict"] == verdict
        ]
        for row in failing[:_SHOWN]:
            outcome.headline.append(
                f"  {row['verdict']}: {shortened(row['url'])} ({shortened(row['reason'])})"
            )
            outcome.headline.append(f"    on {shortened(row['source'])}")
        if len(failing) > _SHOWN:
            outcome.headline.append(
                f"  and {len(failing) - _SHOWN:,} more; `report=FILE.html` shows them all"
            )
        if checker.offline:
            outcome.notes.append("No other host could be reached: this machine's network seems to be down.")
        elif any(record.reason is SkipReason.OFFLINE for record in crawl.records()):
            outcome.notes.append(
                "Some hosts were out of reach, so this machine's network may have been down."
            )
        if outcome.exit_code in (DONE, FAULTS):
            outcome.exit_code = FAILED if checker.offline else FAULTS if failing else outcome.exit_code


def _omissions(crawl: Crawl) -> list[Omission]:
    """Return what the crawl left out of the site. Other hosts are listed, so those are no omission."""
    elsewhere = (SkipReason.OTHER_HOST, SkipReason.OTHER_HOST_ASSET)
    return [omission for omission in crawl.omissions() if omission.skip_reason not in elsewhere]
