"""Storing one site's answers as captures with their own dates.

A URL's captures are ordered by when each was last seen, so an older one never replaces a newer. All rows are
committed together, and the folder is made from them afterwards, as after a save.
"""

import time
from collections import Counter
from dataclasses import asdict, dataclass, field
from datetime import datetime

from sitecrawl.arguments import Arguments
from sitecrawl.config import Invocation
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.evidence import actions, stand_ins
from sitecrawl.importing import responses
from sitecrawl.importing.responses import Responses
from sitecrawl.importing.spool import Answer, Spool
from sitecrawl.model import aliases, media, parts, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import UsageError
from sitecrawl.model.formatting import format_count
from sitecrawl.model.kinds import EMBEDDED, Kind
from sitecrawl.model.messages import Body, HttpResponse
from sitecrawl.model.outcome import GOOD, WARN, Standing
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import State, UrlRecord
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.saving import capturing
from sitecrawl.storage.site import Store
from sitecrawl.storage.skips import SkipList
from sitecrawl.storage.view import SiteView
from sitecrawl.views.archive import history
from sitecrawl.views.folder.writer import Folder

# Seconds with no capture after which the next belongs to another crawl, and so to another run.
_BETWEEN_CRAWLS = 24 * 3600
# Seconds by which an archive's date may differ from that of the save which wrote it.
_SAME_MOMENT = 60
# Links that are remembered to have a row. It bounds memory, and holds the menus that every page repeats.
_REMEMBERED_LINKS = 20_000
_REMOVED = "with what you have removed"
_STAND_IN = "with a sign-in form or an error in place of a page that the copy has"
_KIND_OF_TYPE = {media.CSS: Kind.STYLE, media.SCRIPT: Kind.SCRIPT}


@dataclass
class ImportedSite:
    """What an import has added to one site."""

    site: str  # the name of its folder
    runs: list[int] = field(default_factory=list)  # none if it added nothing
    first: datetime | None = None  # the dates of what it added
    last: datetime | None = None
    pages: int = 0  # versions of pages that it added
    other_files: int = 0
    older: int = 0  # of those, the ones that are only in the history, as the copy has a later version
    brought_back: int = 0  # of those, the ones at addresses that the copy's later saves did not get
    known: int = 0  # answers that the copy had already
    passed_over: dict[str, int] = field(
        default_factory=dict
    )  # answers that a copy does not keep, by the cause
    missing: int = 0  # addresses on the site, and files from anywhere, that its pages refer to in vain
    has_guessed_date: bool = False
    open: str | None = None  # the saved start page
    notes: list[str] = field(default_factory=list)


@dataclass
class _Run:
    number: int
    first: float
    last: float
    counts: Counter[str] = field(default_factory=Counter)


class SiteImport:
    """The import into one site, whose lock is held."""

    def __init__(self, store: Store, spool: Spool, start: Url, source: str) -> None:
        """`source` names the files that were read."""
        self._store = store
        self._manifest = store.manifest
        self._spool = spool
        self._start = start
        self._source = source
        self._responses = Responses(spool, store)
        self._skips = SkipList(store.layout)
        self._ledger = store.manifest.table(parts.IMPORTS)
        self._last_save = max((run.started for run in store.manifest.runs() if not run.source), default=0.0)
        self._has_row: set[Url] = set()

        self._runs: list[_Run] = []
        self._file_with_start: str | None = None  # the last that had the start page
        self._begins_a_crawl = False
        self._passed_over = Counter[str]()
        self._has_a_login = spool.has_a_login
        self._has_pages_elsewhere = False  # than in the start's folder
        self.result = ImportedSite(store.layout.name)

    def add(self, answer: Answer) -> None:
        # The start page in a further file is the beginning of a further crawl.
        if answer.url == self._start and answer.source != self._file_with_start:
            self._begins_a_crawl = self._file_with_start is not None
            self._file_with_start = answer.source

        if why := self._why_passed_over(answer):
            self._passed_over[why] += 1
            return

        url = self._responses.address(answer.url)
        referring = self._ledger.record(url)
        kind = referring.kind if referring else self._likely_kind(answer)
        try:
            fetched = self._responses.fetched(answer, kind, referring.charset if referring else None)
        except UrlSkipped as skipped:
            self._spool.damage.append(f"{answer.origin}: {url}: {skipped}")
            return

        try:
            capture = capturing.capture_of(fetched, run=0, warc_id=None)
            capture.fetched = answer.date
            capture.seen = answer.date
            if capture.sha256 in self._skips.removed_bodies:
                self._passed_over[_REMOVED] += 1
            elif self._stands_in_for_a_page(fetched, capture):
                self._passed_over[_STAND_IN] += 1
            elif self._is_news(capture, answer):
                self._store_capture(capture, fetched.body, answer)
        finally:
            fetched.discard()

    def _why_passed_over(self, answer: Answer) -> str | None:
        if SkipReason.REMOVED in map(self._skips.reason, [answer.url, *answer.may_be]):
            return _REMOVED
        if self._spool.was_sent(answer):
            return "to forms and the like"
        return None if responses.is_kept(answer) else "with an error, or with only a part"

    def _likely_kind(self, answer: Answer) -> Kind:
        """Return the kind of an address that nothing so far refers to. `prune` spares a link."""
        if urls.host(answer.url) not in urls.twins(self._start):
            return Kind.OUTSIDE if answer.is_page else Kind.ASSET
        content_type = HttpResponse(answer.status, answer.headers, None).content_type
        return _KIND_OF_TYPE.get(media.stated(content_type), Kind.LINK)

    # One capture.

    def _stands_in_for_a_page(self, fetched: FetchedDocument, capture: Capture) -> bool:
        """Return whether a capture would replace a good page with what a save would not accept either."""
        page = fetched.page
        if not page:
            return False

        def current() -> Document | None:
            answers = self._manifest.answers(capture.url)
            is_replaced = answers and answers[-1].is_page and answers[-1].seen <= capture.seen
            return self._store.document(answers[-1], snapshot=True) if is_replaced else None

        return stand_ins.has_become_a_sign_in(page, current) or stand_ins.has_become_an_error(page, current)

    def _is_news(self, capture: Capture, answer: Answer) -> bool:
        """Return whether a capture needs a row. If the one before is the same, that was only seen again."""
        versions = self._manifest.versions(capture.url)
        by_then = [version for version in versions if version.fetched <= capture.fetched]
        before = max(by_then, key=lambda version: (version.fetched, version.id), default=None)

        for version in versions:
            is_at_the_moment = abs(version.fetched - capture.fetched) < _SAME_MOMENT
            if (version is before or is_at_the_moment) and _shows_the_same(version, capture):
                self._manifest.note_seen(version, capture.seen)
                self.result.known += 1
                return False

        if versions and versions[-1] is before:
            self._manifest.note_seen(before, self._last_confirmed(before))
            if not answer.is_dated and before.sha256 and before.seen <= capture.seen:
                raise _no_date(answer)
        return True

    def _last_confirmed(self, capture: Capture) -> float:
        """Return when a save last found a URL's latest version unchanged, which leaves no row of its own."""
        runs = {run.id: run for run in self._manifest.runs() if not run.source}
        confirmed = 0.0
        for part in self._manifest.parts():
            record = self._manifest.table(part.id).record(capture.url)
            was_answered = record and not record.pending and record.state is not State.REFUSED
            if record and was_answered and record.reason in (None, SkipReason.NOT_FOUND) and part.run in runs:
                confirmed = max(confirmed, runs[part.run].started)
        return confirmed

    def _store_capture(self, capture: Capture, body: Body | None, answer: Answer) -> None:
        run = self._run_for(capture.fetched)
        capture.run = run.number
        answers = self._manifest.answers(capture.url)
        document = answers[-1] if answers and answers[-1].sha256 else None
        self._store.add_bodies(capture, body, None, document)
        self._manifest.add_capture(capture)
        self._store.tick()
        if not capture.sha256:
            return

        self.result.has_guessed_date |= not answer.is_dated
        run.counts["pages" if capture.is_page else "other_files"] += 1
        run.counts["bytes"] += capture.size
        if document and document.seen > capture.seen:
            self.result.older += 1
        else:
            self._note_other_addresses(capture, answer)
            if not answers and capture.fetched < self._last_save:
                self.result.brought_back += 1
        self._note_links(capture)

        is_sites_page = capture.is_page and urls.host(capture.url) in urls.twins(self._start)
        if is_sites_page and not urls.target(capture.url).startswith(urls.target(urls.folder(self._start))):
            self._has_pages_elsewhere = True

    def _run_for(self, date: float) -> _Run:
        if not self._runs or self._begins_a_crawl or date - self._runs[-1].last > _BETWEEN_CRAWLS:
            self._begins_a_crawl = False
            self._runs.append(_Run(self._manifest.begin_run(self._start), date, date))
            self._manifest.end_import(self._runs[-1].number, self._source, date, date)
        self._runs[-1].last = date
        return self._runs[-1]

    def _note_other_addresses(self, capture: Capture, answer: Answer) -> None:
        if answer.other_address and not self._manifest.has_address(answer.other_address):
            self._manifest.add_alias(answer.other_address, capture.url, "it names the same file", capture.run)

        for twin in urls.index_twins(capture.url):
            if any(other.sha256 == capture.sha256 for other in self._manifest.answers(twin)[:1]):
                self._manifest.add_alias(capture.url, twin, "it gave the same bytes", capture.run)

    def _note_links(self, capture: Capture) -> None:
        """Give each address that a document refers to a row in the ledger, as missing until it is in."""
        if len(self._has_row) > _REMEMBERED_LINKS:
            self._has_row.clear()

        records = []
        for link in capture.outlinks():
            is_followed = link.kind in EMBEDDED or link.kind is Kind.LINK
            if link.url in self._has_row or not is_followed:
                continue
            self._has_row.add(link.url)
            self._has_a_login |= link.kind is Kind.LINK and self._logs_out(link.url)
            if self._ledger.has_record(link.url):
                continue

            is_elsewhere = link.kind is Kind.LINK and urls.host(link.url) not in urls.twins(self._start)
            reason = SkipReason.OTHER_HOST if is_elsewhere else SkipReason.NOT_IMPORTED
            if self._skips.reason(link.url) is SkipReason.REMOVED:
                continue
            record = UrlRecord(
                link.url, link.kind, 1, capture.url, link.written, state=State.REFUSED, reason=reason
            )
            record.charset = capture.charset  # for a stylesheet or a script to inherit
            records.append(record)
        self._ledger.put_records(records)

    def _logs_out(self, url: Url) -> bool:
        return actions.logs_out(url) and urls.host(url) in urls.twins(self._start)

    # The end.

    def finish(self, is_damaged: bool) -> ImportedSite:
        """Commit the captures, and make the folder show them."""
        result = self.result
        result.passed_over = dict(self._passed_over)
        if self._runs:
            self._end_runs(is_damaged)
            self._store.sync()  # no row is committed before its body is on the disk
        self._manifest.commit()
        if not self._manifest.runs():
            return result

        # Even if nothing was added, since a kill may have come between the commit and the folder.
        folder = Folder(self._store)
        folder.update()
        self._store.sync()
        result.notes += folder.notes()
        self._spool.damage += folder.installer.unwritten.values()
        if front := folder.front_place():
            result.open = str((self._store.layout.root / front.path).absolute())
        return result

    def _end_runs(self, is_damaged: bool) -> None:
        manifest = self._manifest
        first_run = self._runs[0].number
        if manifest.fact("rewrite") is None:
            manifest.set_facts(first_run, rewrite=True)
            manifest.add_alias_rules(aliases.dropped(Arguments().drop_params), first_run)
        if not manifest.parts():
            manifest.put_part(first_run, self._part())

        result = self.result
        if self._has_a_login:
            manifest.set_facts(first_run, imported_login=True)
            result.notes.append("It seems to have been saved while signed in, so its pages may be private.")

        result.missing = self._settle_ledger()
        verdict = _verdict(result.missing, is_damaged)
        for run in self._runs:
            counts = {"pages": 0, "other_files": 0, "bytes": 0, **run.counts}
            manifest.end_run(run.number, "faults" if is_damaged else "done", counts)
            manifest.end_import(run.number, self._source, run.first, run.last)
            manifest.set_facts(run.number, verdict=[run.number, *verdict])
            result.pages += run.counts["pages"]
            result.other_files += run.counts["other_files"]

        result.runs = [run.number for run in self._runs]
        result.first = history.local(self._runs[0].first)
        result.last = history.local(self._runs[-1].last)

    def _part(self) -> parts.Part:
        """Return the save that a refresh is to make of a site which has only been imported."""
        part = parts.with_start([], self._start)
        keeps_to_a_folder = not self._has_pages_elsewhere and urls.target(urls.folder(self._start)) != "/"
        part.invocation = asdict(Invocation({"scope": "path"} if keeps_to_a_folder else {}))
        part.is_whole_site = not keeps_to_a_folder
        part.member = False
        return part

    def _settle_ledger(self) -> int:
        """Drop the rows of what the copy has. Return the number of addresses that it lacks."""
        view = SiteView(self._store)
        missing = 0
        for record in self._ledger.records():
            _, _, answer = view.resolve(record.url)
            if answer and answer.sha256:
                self._ledger.drop(record.url)
            elif answer:
                record.reason = SkipReason.NOT_FOUND
                self._ledger.put_records([record])
            elif record.reason is SkipReason.NOT_IMPORTED:
                missing += 1
        return missing


def _shows_the_same(stored: Capture, new: Capture) -> bool:
    """An archive has no snapshots, and a mirror no headers, so only the answer and the bytes count."""
    return (stored.status, stored.location, stored.sha256) == (new.status, new.location, new.sha256)


def _no_date(answer: Answer) -> UsageError:
    guessed = time.strftime("%Y-%m-%d", time.localtime(answer.date))
    return UsageError(
        f"the folder does not say when it was made, and its {answer.url} differs from the copy's. "
        f"Its newest file is of {guessed}, but that may be when it was copied. "
        f"Give its date, as in --date {guessed}"
    )


def _verdict(missing: int, is_damaged: bool) -> Standing:
    lacks = []
    if is_damaged:
        lacks.append("some of what was imported could not be read")
    if missing:
        lacks.append(f"its pages refer to {format_count(missing, 'address')} that the import lacks")
    if lacks:
        return Standing(f"the copy may not be whole: {', and '.join(lacks)}.", WARN)
    return Standing("the import has all that its pages refer to on the site.", GOOD)
