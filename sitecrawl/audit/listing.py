"""extlinks' crawl: it reads the site's pages, and lists the links on them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from sitecrawl import media, urls
from sitecrawl.audit import mentions, verdicts
from sitecrawl.audit.checker import Checker
from sitecrawl.audit.ledger import Ledger
from sitecrawl.audit.mentions import Mention
from sitecrawl.items import Item, Link
from sitecrawl.kinds import PAGES, Kind
from sitecrawl.reasons import Why
from sitecrawl.scan.document import Document
from sitecrawl.urls import Url
from sitecrawl.walk.base import Job, Walk
from sitecrawl.walk.entry import Entry, Outlink, State
from sitecrawl.walk.outcome import DONE, FAILED, FAULTS, Omission, Outcome
from sitecrawl.walk.visit import Visit
from sitecrawl.words import count_words, shortened

_NAME_MORE_ASSETS = {Kind.STYLE, Kind.MODULE, Kind.MANIFEST}
_SHOWN = 10  # failing links in the summary


class LinkWalk(Walk):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.scope.takes_foreign_assets = False  # they are listed, not fetched
        self.ledger = Ledger(job.arguments.unique, for_report=job.arguments.report is not None)
        self._checker = Checker(self.frontier, self.scope.is_site) if job.arguments.check else None
        self._assets = job.arguments.assets == "all"
        # Links to the site's own URLs, until it is known whether those redirect off the site.
        self._watched: defaultdict[Url, list[Mention]] = defaultdict(list)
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

    def wants(self, entry: Entry, media_type: str) -> bool:
        if entry.kind is Kind.PROBE:
            return media_type in media.PAGES and self._checker is not None and self._checker.needs_body(entry)
        return media_type in media.PAGES or entry.kind in _NAME_MORE_ASSETS

    def read(self, visit: Visit) -> None:
        super().read(visit)
        if self._checker:
            self._checker.look(visit)

    def items(self, visit: Visit) -> Iterator[Item]:
        entry, rows = visit.entry, list[Link]()
        if entry.state is State.ACTIVE:
            self.frontier.mark(entry, State.DONE)
        if visit.document and entry.kind is not Kind.PROBE:
            self._pages += visit.document.media_type in media.PAGES
            rows += self._on_page(entry, visit.document)
        for mention in self._watched.pop(entry.url, ()):
            rows += self._watch(mention)
        if self._checker:
            rows += self._checker.answered(entry)
        return iter(rows)

    def _on_page(self, page: Entry, document: Document) -> Iterator[Link]:
        every_source = self.ledger.for_report or not self.arguments.unique
        for url, fragment, reference in mentions.distinct(document, self.scope, self._assets):
            internal = self.scope.is_site(url)
            listed = self.arguments.internal or not internal
            listed = listed and (every_source or not self.ledger.has(url + fragment, page.url))
            watched = internal and self._may_leave(url) and (every_source or url not in self._watched)
            if listed or watched:
                kind = "link" if reference.kind is Kind.LINK else "asset"
                mention = Mention(url, fragment, page.url, reference.label, kind, internal, page.depth)
                yield from self._list(mention) if listed else ()
                yield from self._watch(mention) if watched else ()

    def _may_leave(self, url: Url) -> bool:
        entry = self.frontier.entries.get(url)
        return entry is not None and (entry.status is None or entry.redirect is not None)

    def _watch(self, mention: Mention) -> Iterator[Link]:
        chain = self.frontier.chain(mention.url)
        for last, entry in pairwise(chain):
            if not self.scope.is_site(entry.url):
                fragment = last.fragment or mention.fragment
                yield from self._list(
                    mention._replace(url=entry.url, fragment=fragment, internal=False, via=mention.url)
                )
                return
        if chain[-1].status is None:
            self._watched[chain[-1].url].append(mention)

    def _list(self, mention: Mention) -> Iterator[Link]:
        if self.scope.barred(mention.url):
            return
        self.ledger.note(mention)
        key = self.ledger.key(mention.address, mention.source)
        if not self._checker:
            # The pipeline has the last word on repeats. This spares it those that are known already.
            if not self.ledger.has(mention.address, mention.source):
                yield mention.row()
        elif key not in self._to_check:
            self._to_check.add(key)
            self._checker.add(mention)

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
            name = urls.hostname(self.job.start)
            yield from self._checker.finish(site_has_a_name=name[-1].isalpha() and not urls.is_loopback(name))

    def passed(self, item: Item) -> None:
        self.ledger.count(item)

    def omissions(self) -> list[Omission]:
        if self._left_out is not None:
            return self._left_out
        elsewhere = (Why.OTHER_HOST, Why.OTHER_HOST_ASSET)
        return [omission for omission in super().omissions() if omission.why not in elsewhere]

    def close(self) -> Outcome:
        outcome, ledger = super().close(), self.ledger
        if not self.has_start:
            return outcome
        outcome.counts = {
            "pages": self._pages,
            "rows": ledger.rows,
            "urls": ledger.urls,
            "hosts": len(ledger.hosts),
        }
        outcome.headline.append(
            f"Read {count_words(self._pages, 'page')} of {outcome.start} in {outcome.seconds:.1f} s: "
            f"{count_words(ledger.urls, 'link')}, to {count_words(len(ledger.hosts), 'other host')}."
        )
        if self._checker:
            self._describe_checks(outcome, self._checker)
        return outcome

    def _describe_checks(self, outcome: Outcome, checker: Checker) -> None:
        tally = {verdict: self.ledger.verdicts[verdict] for verdict in verdicts.WORST_FIRST}
        outcome.counts |= tally
        outcome.headline.append(f"Checked: {', '.join(f'{n:,} {verdict}' for verdict, n in tally.items())}.")
        failing = [
            row for verdict in verdicts.FAILING for row in self.ledger.kept if row["verdict"] == verdict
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
        elif any(entry.why is Why.OFFLINE for entry in self.frontier.entries.values()):
            outcome.notes.append(
                "Some hosts were out of reach, so this machine's network may have been down."
            )
        if outcome.exit_code in (DONE, FAULTS):
            outcome.exit_code = FAILED if checker.offline else FAULTS if failing else outcome.exit_code
