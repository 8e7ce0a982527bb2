"""savesite's side of a crawl: what to follow, what the copy has already, and saving what is fetched."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling import prescan
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.crawling.fetched import FetchedDocument, StoredVersion
from sitecrawl.crawling.pages import PageSink
from sitecrawl.crawling.prescan import PrescannedPage
from sitecrawl.crawling.scope import Scope
from sitecrawl.evidence import content
from sitecrawl.evidence.fingerprint import PartHash
from sitecrawl.hints import skip_hint
from sitecrawl.items import Item, Page, attach_body
from sitecrawl.model import limits, media, urls
from sitecrawl.model.captures import Capture, pack_links
from sitecrawl.model.errors import CrawlError, UsageError
from sitecrawl.model.kinds import NEVER_FETCHED, Kind
from sitecrawl.model.messages import Body, FetchOptions, HttpResponse
from sitecrawl.model.outcome import FAILED, CrawlStop, Outcome
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import Outlink, Resumption, State, UrlRecord
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.parsing.document import Document
from sitecrawl.saving import capturing, finishing, passes, refusing
from sitecrawl.saving.gaps import GapFinder
from sitecrawl.saving.last_requests import LastRequests
from sitecrawl.saving.run import SaveRun
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import Store
from sitecrawl.storage.url_table import UrlTable
from sitecrawl.storage.view import SiteView
from sitecrawl.views import names
from sitecrawl.views.folder.relink import FileMaker

if TYPE_CHECKING:
    from sitecrawl.saving.warc import WarcFile

# Seconds until an address that was guessed in vain is tried again. So daily refreshes cause few 404s.
_MISS_STANDS = 30 * 24 * 3600
# Characters of a link's words that are kept. A link may be wrapped around a whole article.
_LONGEST_WORDS = 200


class SavePolicy:
    """The policy of savesite: everything that a page needs or links to, but no other host's pages."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def follows(self, link: Outlink) -> bool:
        return link.kind not in NEVER_FETCHED

    def needs_body(self, record: UrlRecord, media_type: str) -> bool:
        if media_type not in media.PAGES or self._scope.is_site(record.url):
            return True
        # Another host has answered with a page. That is of use in a frame, but not in place of an asset.
        return record.kind not in (Kind.ASSET, Kind.LOADED)


class SiteSaver:
    """The store and the sink of savesite's crawl. Nothing on disk is touched until the crawl opens it."""

    def __init__(self, config: CrawlConfig) -> None:
        self._config = config
        self._arguments = config.arguments
        self.layout = Layout(config.arguments.out, names.site_folder(config.start))
        self._pages = PageSink()
        self._gaps = GapFinder(self)
        self._resources = ExitStack()

        # `open` makes these.
        self.warc: WarcFile | None = None
        self._run: SaveRun | None = None
        self._last_requests: LastRequests | None = None

    @property
    def run(self) -> SaveRun:
        assert self._run, "the saver is not open"
        return self._run

    @property
    def last_requests(self) -> LastRequests:
        assert self._last_requests, "the saver is not open"
        return self._last_requests

    @property
    def view(self) -> SiteView:
        return self.run.view

    # As the store.

    def open(self, crawl: Crawl) -> tuple[UrlTable, Resumption | None]:
        if reason := crawl.scope.skipped(self._config.start):
            command = skip_hint(self._config.start, self.layout.root)
            undo = f"{command} --undo, with the pattern that you gave then,"
            raise UsageError(f"that is among the addresses {reason.label}. {undo} lets it in again")

        store = self._resources.enter_context(Store(self.layout))
        if not self._arguments.force and not self._config.joins_run:
            self._config.notes.extend(refusing.refuse_bad_killed_runs(store))
        if self._arguments.warc:
            from sitecrawl.saving.warc import WarcFile  # most runs need none

            self.warc = WarcFile(self._arguments.warc, self._config.secret_headers)
            self._resources.callback(self.warc.close)

        self._run = SaveRun(store, crawl, self.warc.id if self.warc else None)
        self._last_requests = LastRequests(self._run, crawl, self._gaps)
        return self._run.table, self._run.take_up_pass()

    def checkpoint(self, crawl: Crawl) -> None:
        self.run.checkpoint()

    def close(self) -> None:
        self._resources.close()

    def stored_version(self, url: Url) -> StoredVersion | None:
        run = self.run
        capture = run.view.document(url)
        if not capture:
            return None

        # A large body is checked in the last phase, when reading it holds up no download.
        is_intact = url not in run.damaged and (capture.is_large or run.store.mend(capture))
        if not is_intact:
            run.damaged[url] = capture
        elif capture.traits is None:
            self._rescan(capture)

        validators = {}
        if is_intact and self._may_ask_if_changed(capture):
            validators = passes.validators(capture)
        read_page = partial(self._stored_page, capture)
        return StoredVersion(capture, is_intact, validators, read_page, run.spellings.pop(url, None))

    def _may_ask_if_changed(self, capture: Capture) -> bool:
        """Return whether the server's word that a document is unchanged would be enough."""
        if capture.is_page and (self._arguments.render or self._arguments.complete):
            return False  # a script can build another page from the same source
        if self._config.has_session and capture.depth == 0:
            return False  # the start page tells whether the login still holds
        if self.run.warc_id not in (None, capture.warc):
            return False  # a WARC file needs each body once
        return self.run.trusts_validators

    def _stored_page(self, capture: Capture) -> Document | None:
        return self.run.store.document(capture, snapshot=True) if capture.is_page else None

    def _rescan(self, capture: Capture) -> None:
        """Read a body that an earlier release saved for what this one finds in it, with no request."""
        finder = self.run.crawl.finder
        document = self.run.store.document(capture)
        capture.traits = ""
        capture.links = None
        if document:
            capture.traits = traits.of(document)
            capture.links = pack_links(finder.of_document(document))
            self.run.manifest.mark_stale(capture.url)
        elif capture.size <= limits.DATA_SIZE and capture.kind != Kind.LINK:
            links = finder.of_data(capture.url, capture.media_type, partial(self._read, capture))
            capture.links = pack_links(links) if links else None
        self.run.manifest.update_capture(capture)

    def _read(self, capture: Capture) -> bytes:
        return self.run.store.read(capture) or b""

    def has(self, url: Url) -> bool:
        return not self.run.is_first and any(answer.status < 400 for answer in self.view.answers(url))

    def has_page(self, url: Url) -> bool:
        capture = self.view.document(url)
        return capture is not None and capture.is_page

    def has_part(self, part: PartHash) -> bool:
        return self.run.manifest.has_added(content.pack([part]))

    def was_unasked(self, url: Url) -> bool:
        return not self.run.is_first and self.run.manifest.was_unasked(url)

    def add_alias(self, url: Url, original: Url, evidence: str) -> None:
        self.run.manifest.add_alias(url, original, evidence, self.run.number)

    def original_of(self, url: Url) -> Url | None:
        return None if self.run.is_first else self.run.manifest.alias(url)

    def has_missed(self, url: Url) -> bool:
        missed_lately = time.time() - self.run.manifest.missed(url) < _MISS_STANDS
        return missed_lately and not self.view.document(url)

    def note_response(self, fetched: FetchedDocument) -> None:
        run = self.run
        record = fetched.record
        if run.belongs_to_a_member(record.url):
            return
        run.manifest.drop_held(record.url)
        if record.reason is SkipReason.MISSED:
            run.manifest.add_miss(record.url)
        if fetched.response and (record.redirect or record.reason is SkipReason.NOT_FOUND):
            run.store.add(capturing.capture_of(fetched, run.number, run.warc_id))
        run.folder.links.forget(record.url)

    # As the sink.

    def items(self, crawl: Crawl, fetched: FetchedDocument) -> Iterator[Page]:
        for page in self._pages.items(crawl, fetched):
            if not fetched.body:
                self._describe_saved_version(page, fetched.record.url)
            yield page

    def _describe_saved_version(self, page: Page, url: Url) -> None:
        """Fill in the item of a response that had no body, such as a 304."""
        capture = self.view.document(url)
        if not capture:
            return
        attach_body(page, partial(self._read, capture))
        page.update(media_type=capture.media_type, size=capture.size, sha256=capture.sha256)
        page.update(path=self._item_path(capture), title=capture.title, meta=capture.meta_fields)
        if self._arguments.text and capture.is_page:
            document = self._stored_page(capture)
            page["text"] = document.text if document else None

    def _item_path(self, capture: Capture) -> str:
        return f"{self.layout.name}/{self.run.folder.path_for(capture)}"

    def item_left(self, crawl: Crawl, item: Item, dropped: str | None) -> None:
        self._pages.item_left(crawl, item, dropped)

    def next_phase(self, crawl: Crawl) -> list[Item] | None:
        if not crawl.course.stop and self.last_requests.queue_next():
            return []
        return None

    def finish(self, crawl: Crawl) -> Outcome:
        if crawl.course.has_start and not crawl.course.failed:
            try:
                self.run.checkpoint()
                return finishing.finish(self.run, crawl, self.last_requests)
            except CrawlError as error:
                crawl.course.halt(CrawlStop(str(error), FAILED))
        return self._pages.finish(crawl)

    # For the spider's components.

    async def prescan(
        self, crawl: Crawl, url: Url, options: FetchOptions, response: HttpResponse
    ) -> PrescannedPage | None:
        """Have a worker scan a page, if one can."""
        if not response.body or not prescan.suits(self._config, options, response):
            return None
        page = prescan.ServedPage(response.body.read(), url, response.content_type)
        call = partial(
            FileMaker.scan, page=page, finder=crawl.finder, with_text=crawl.judge.reader.reads_text
        )
        scan = await self.run.folder.pool.offer(call, len(page.body))
        return PrescannedPage(page, scan) if scan else None

    async def save(self, crawl: Crawl, item: Item) -> str | None:
        """Save the document of an item, together with its record. Return the value for its `path`."""
        fetched = self._pages.document(item)
        if not fetched or not fetched.served_response or fetched.record.state is not State.ACTIVE:
            return None
        if self._was_removed(crawl, fetched):
            crawl.frontier.leave_out(fetched.record, UrlSkipped(SkipReason.REMOVED))
            return None
        if self._arguments.only and fetched.page:
            _note_link_words(crawl, fetched.record, fetched.page)
        if fetched.body and not _is_of_a_kept_kind(crawl, fetched, fetched.body):
            crawl.frontier.mark_only_read(fetched.record)
            return None

        crawl.frontier.mark_done(fetched.record)
        self.run.store_progress()

        url = fetched.record.url
        if self.run.belongs_to_a_member(url) and (members := self.view.document(url)):
            return self._item_path(members)

        saved = self.view.document(url) if fetched.unchanged else None
        if saved:
            capture = self._confirm(saved, fetched)
        elif fetched.body:
            capture = await self._add(fetched)
        else:
            return None
        return self._item_path(capture)

    def _was_removed(self, crawl: Crawl, fetched: FetchedDocument) -> bool:
        """Return whether an address has brought the very body of something that the user has removed."""
        removed = crawl.scope.skips.removed_bodies if crawl.scope.skips else ()
        served = fetched.served_response
        return bool(removed and served and served.body and served.body.sha256 in removed)

    def _confirm(self, saved: Capture, fetched: FetchedDocument) -> Capture:
        """Store an unchanged document's answer, in case the one before was a 404 or a redirect."""
        capture = replace(saved, run=self.run.number, fetched=time.time(), added=fetched.added)
        if fetched.body:
            capturing.note_validators(capture, fetched, self.run.warc_id)
            capturing.note_exploration(capture, fetched)
        return self.run.store.add(capture)

    async def _add(self, fetched: FetchedDocument) -> Capture:
        """Store a new document. Write its file now if the URL has none, as that replaces nothing."""
        assert fetched.served_response and fetched.body
        run = self.run
        capture = capturing.capture_of(fetched, run.number, run.warc_id)
        snapshot = fetched.body if fetched.rendering else None
        run.store.add(capture, fetched.served_response.body, snapshot)
        if capture.held or run.manifest.path(capture.url):
            return capture

        if twin := self._twin_of(capture):
            self.add_alias(capture.url, twin, "it gave the same bytes")
            run.folder.links.forget(capture.url)
            return capture

        at_hand: Document | bytes | None = (
            fetched.document if capture.has(traits.SNAPSHOT) else fetched.served
        )
        if at_hand is None and not capture.is_large:
            at_hand = fetched.body.read()
        await run.folder.add(capture, at_hand, fetched.links)
        return capture

    def _twin_of(self, capture: Capture) -> Url | None:
        """Return a folder's other address, such as / for /index.html, if its file has the same bytes."""
        manifest = self.run.manifest
        for other in filter(manifest.path, urls.index_twins(capture.url)):
            newest = manifest.held(other) or self.view.document(other)
            if newest and newest.sha256 == capture.sha256:
                return other
        return None

    def add_snapshot(self, capture: Capture, markup: str) -> None:
        """Give a page that has no snapshot one that was taken in the copy."""
        snapshot = Body(markup.encode("utf-8", "replace"))
        self.run.store.add_bodies(capture, None, snapshot, None)
        self.run.store.sync()
        capture.snapshot = snapshot.sha256
        self.run.manifest.set_snapshot(capture)

    def show_snapshots(self, captures: Iterable[Capture], shown: bool = True) -> None:
        """Put some pages' snapshots in their places in the folder, or take that back."""
        marks = [traits.SNAPSHOT, traits.MENDED]
        for capture in captures:
            others = [trait for trait in (capture.traits or "").split() if trait not in marks]
            capture.traits = " ".join(others + marks if shown else others)
            self.run.manifest.update_capture(capture)
            self.run.manifest.mark_stale(capture.url)
        self.run.folder.update(relink=False)

    def record(self, outcome: Outcome) -> None:
        """Put the final outcome in the history, if the run was accepted.

        `finish` has ended the run already, but that comes before a browser's comparison and the verdict.
        """
        was_accepted = bool(outcome.headline)
        if was_accepted:
            finishing.record(self.run, outcome)


def _is_of_a_kept_kind(crawl: Crawl, fetched: FetchedDocument, body: Body) -> bool:
    record = fetched.record
    media_type = fetched.media_type
    if media_type == media.BINARY and crawl.scope.kinds.only:  # its first bytes may say more
        media_type = media.sniffed(body.opening()) or media_type
    return crawl.scope.kinds.keeps(media_type, fetched.stated_name or media.file_name(record.url))


def _note_link_words(crawl: Crawl, page: UrlRecord, document: Document) -> None:
    """Give each address that a page was the first to lead to the words of its link."""
    for reference in document.references:
        assert reference.url
        for record in crawl.frontier.chain(crawl.scope.clean(reference.url)):
            if record.referrer == page.url and not record.words:
                crawl.frontier.set_words(record, reference.label.text[:_LONGEST_WORDS])
