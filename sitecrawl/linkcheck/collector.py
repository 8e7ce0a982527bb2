"""extlinks' crawl: it reads the site's pages, and lists the links on them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from sitecrawl.crawling.crawl import CrawlConfig, Walk
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.outcome import DONE, FAILED, FAULTS, Omission, Outcome
from sitecrawl.crawling.records import Outlink, State, UrlRecord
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


class LinkWalk(Walk):
    def __init__(self, config: CrawlConfig) -> None:
        super().__init__(config)
        self.scope.takes_foreign_assets = False  # they are listed, not fetched
        self.tally = LinkTally(config.arguments.unique, for_report=config.arguments.report is not None)
        self._checker = LinkChecker(self.frontier, self.scope.is_site) if config.arguments.check else None
        self._assets = config.arguments.assets == "all"
        # Links to the site's own URLs, until it is known whether those redirect off the site.
        self._watched: defaultdict[Url, list[LinkOccurrence]] = defaultdict(list)
        self._to_check: set[object] = set()
        self._rows: list[Link] = []
        self._left_out: list[Omission] | None = None  # by the crawl, once checks have begun
        self._pages = 0

    def follows(self, link: Outlink) -> bool:
        if (
            link.kind in PAGES
            or link.kind is Kind.LOGOUT
            or (self._assets and link.kind in _NAME_MORE_ASSETS)
        ):
            return self.scope.is_site(link.url)
        return link.kind is Kind.MALFORMED

    def needs_body(self, record: UrlRecord, media_type: str) -> bool:
        if record.kind is Kind.PROBE:
            return (
                media_type in media.PAGES and self._checker is not None and self._checker.needs_body(record)
            )
        return media_type in media.PAGES or record.kind in _NAME_MORE_ASSETS

    def read(self, fetched: FetchedDocument) -> None:
        super().read(fetched)
        if self._checker:
            self._checker.look(fetched)

    def items(self, fetched: FetchedDocument) -> Iterator[Item]:
        record, rows = fetched.record, list[Link]()
        if record.state is State.ACTIVE:
            self.frontier.mark(record, State.DONE)
        if fetched.document and record.kind is not Kind.PROBE:
            self._pages += fetched.document.media_type in media.PAGES
            rows += self._on_page(record, fetched.document)
        for occurrence in self._watched.pop(record.url, ()):
            rows += self._watch(occurrence)
        if self._checker:
            rows += self._checker.answered(record)
        return iter(rows)

    def _on_page(self, page: UrlRecord, document: Document) -> Iterator[Link]:
        every_source = self.tally.for_report or not self.arguments.unique
        for url, fragment, reference in occurrences.distinct(document, self.scope, self._assets):
            internal = self.scope.is_site(url)
            listed = self.arguments.internal or not internal
            listed = listed and (every_source or not self.tally.has(url + fragment, page.url))
            watched = internal and self._may_leave(url) and (every_source or url not in self._watched)
            if listed or watched:
                kind = "link" if reference.kind is Kind.LINK else "asset"
                occurrence = LinkOccurrence(
                    url, fragment, page.url, reference.label, kind, internal, page.depth
                )
                yield from self._list(occurrence) if listed else ()
                yield from self._watch(occurrence) if watched else ()

    def _may_leave(self, url: Url) -> bool:
        record = self.frontier.records.get(url)
        return record is not None and (record.status is None or record.redirect is not None)

    def _watch(self, occurrence: LinkOccurrence) -> Iterator[Link]:
        chain = self.frontier.chain(occurrence.url)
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

    def next_phase(self) -> bool:
        if not self._checker or self._left_out is not None:
            return False
        self._left_out = self.omissions()
        self._watched.clear()
        self._rows = self._checker.begin()
        return True

    def ready(self) -> Iterator[Item]:
        rows, self._rows = self._rows, []
        yield from rows
        yield from super().ready()

    def last_items(self) -> Iterator[Item]:
        if self._checker and not self.failed:
            name = urls.hostname(self.config.start)
            yield from self._checker.finish(site_has_a_name=name[-1].isalpha() and not urls.is_loopback(name))

    def passed(self, item: Item) -> None:
        self.tally.count(item)

    def omissions(self) -> list[Omission]:
        if self._left_out is not None:
            return self._left_out
        elsewhere = (SkipReason.OTHER_HOST, SkipReason.OTHER_HOST_ASSET)
        return [omission for omission in super().omissions() if omission.skip_reason not in elsewhere]

    def close(self) -> Outcome:
        outcome, tally = super().close(), self.tally
        if not self.has_start:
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
            self._describe_checks(outcome, self._checker)
        return outcome

    def _describe_checks(self, outcome: Outcome, checker: LinkChecker) -> None:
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
        elif any(record.reason is SkipReason.OFFLINE for record in self.frontier.records.values()):
            outcome.notes.append(
                "Some hosts were out of reach, so this machine's network may have been down."
            )
        if outcome.exit_code in (DONE, FAULTS):
            outcome.exit_code = FAILED if checker.offline else FAULTS if failing else outcome.exit_code
