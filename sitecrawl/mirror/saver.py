"""savesite's work: storing what is fetched, resuming an unfinished pass, and refreshing a finished one.

A pass is one walk of the whole site, and may take several runs. A file counts as gone only when the
site says so: what a pass did not reach by links is requested at its end.
"""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.pages import PageSink
from sitecrawl.crawling.stored import StoredVersion
from sitecrawl.items import Item, Page, attach_body
from sitecrawl.mirror import captures, passes
from sitecrawl.mirror.finishing import RunEnd
from sitecrawl.mirror.last_requests import MADE_UP_PATH, LastRequests
from sitecrawl.mirror.twins import Twins
from sitecrawl.model import media
from sitecrawl.model.captures import Redirect, SavedFile
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.messages import PERMANENT
from sitecrawl.model.outcome import FAILED, CrawlStop, Outcome
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.records import Resumption, State
from sitecrawl.model.urls import Url
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.manifest import Manifest
from sitecrawl.storage.store import Store
from sitecrawl.views import names
from sitecrawl.views.folder import SiteFolder, Validators

if TYPE_CHECKING:
    from sitecrawl.views.warc import WarcFile

_MISS_STANDS = 30 * 24 * 3600  # seconds until a guess is tried again


class SiteSaver:
    """The sink and the store of savesite's crawl."""

    def __init__(self, config: CrawlConfig) -> None:
        self._config, self._arguments = config, config.arguments
        self.layout = Layout(config.arguments.out, names.site_folder(config.start))
        self.warc: WarcFile | None = None
        self.eager = False  # whether other code may read each file as soon as its item has passed
        self._pages = PageSink()
        self.item_left = self._pages.item_left
        self._resources = ExitStack()
        self._learnt: dict[str, Any] = {}  # as it was last stored

    # As the store.

    def open(self, crawl: Crawl) -> tuple[Manifest, Resumption | None]:
        self._store = self._resources.enter_context(closing(Store(self.layout)))
        self._manifest = manifest = self._store.manifest
        self._folder = SiteFolder(self._store, crawl.scope, crawl.record, self._arguments.rewrite)
        self._twins = Twins(self._store, self._folder)
        if self._arguments.warc:
            from sitecrawl.views.warc import WarcFile  # most runs need none

            self.warc = self._resources.enter_context(
                closing(WarcFile(self._arguments.warc, self._config.headers.secrets))
            )
        self._finder = crawl.finder
        self._warc_id = self.warc.id if self.warc else None
        crawl.finder.prefixes.update(manifest.fact("prefixes") or {})
        shape = passes.shape(self._config, self._warc_id, crawl.scope.signed_in)
        unfinished = manifest.fact("unfinished")
        resumes = (
            unfinished and json.loads(unfinished).items() <= shape.items() and not self._arguments.refetch
        )
        self._login = passes.login(self._config)
        self._trusts_validators = not self._arguments.refetch and self._login == (
            manifest.fact("login") or ""
        )
        crawl.scope.noise.restore(manifest.fact("noise"), manifest.visits())
        if crawl.junk:
            crawl.junk.restore(manifest.fact("junk") or {})
        self._end = RunEnd(self._store, self._folder, crawl)
        # None of this is committed until the start page is in.
        self._run = manifest.begin_run(self._config.start)
        manifest.set_facts(start=self._config.start, unfinished=json.dumps(shape), saved=time.time())
        manifest.set_facts(signed_in=crawl.scope.signed_in)
        self._spellings = {} if resumes else manifest.spellings()
        self._last_requests = LastRequests(self._store.site, self._folder, bool(resumes))
        if resumes:
            return manifest, passes.resumption(self._store.site)
        manifest.clear_next_files()
        manifest.clear_records()
        return manifest, None

    def stored_version(self, url: Url) -> StoredVersion | None:
        if not (file := self._twins.file(url)):
            return None
        capture, intact = file.capture, self._store.site.is_intact(file)
        if file.traits is None and intact:
            self._folder.rescan(file, self._finder)
        # A script can build another page from the same source, and a WARC file needs each body once.
        rebuilt = self._arguments.render and capture.media_type in media.PAGES
        conditional = intact and not rebuilt and self._warc_id in (None, file.warc)
        return StoredVersion(
            intact,
            passes.validators(file) if conditional and self._trusts_validators else {},
            capture.size,
            capture.sha256,
            capture.snapshot,
            capture.media_type,
            capture.content_type,
            capture.charset,
            file.signature,
            file.outlinks,
            self._store.site.body,
            self._spellings.pop(url, None),
        )

    def has_missed(self, url: Url) -> bool:
        return time.time() - self._manifest.missed(url) < _MISS_STANDS and not self._folder.file(url)

    def note_response(self, fetched: FetchedDocument) -> None:
        record = fetched.record
        self._manifest.drop_next_file(record.url)
        if record.url.endswith(MADE_UP_PATH):
            self._manifest.set_facts(shell=None)
        elif record.reason is SkipReason.MISSED:
            self._manifest.add_miss(record.url)
        if record.redirect:
            redirect = Redirect(record.redirect, record.fragment, record.status in PERMANENT)
            self._folder.set_redirect(record.url, redirect)
        if fetched.response and (record.redirect or record.reason is SkipReason.NOT_FOUND):
            self._manifest.add_capture(captures.capture(fetched, self._run))

    def checkpoint(self, crawl: Crawl) -> None:
        self._put_records(crawl)
        self._manifest.commit()
        self._store.tick()

    def _put_records(self, crawl: Crawl) -> None:
        crawl.store_records()
        learnt = {"prefixes": dict(crawl.finder.prefixes), "noise": crawl.scope.noise.state()}
        if learnt != self._learnt:
            self._manifest.set_facts(**learnt)
            self._learnt = learnt

    def close(self) -> None:
        self._resources.close()

    # As the sink.

    def items(self, crawl: Crawl, fetched: FetchedDocument) -> Iterator[Page]:
        if fetched.record.url.endswith(MADE_UP_PATH) and fetched.document:
            self._manifest.set_facts(
                shell=crawl.chain(self._config.start)[-1].url if fetched.document.is_script_shell else None
            )
        for page in self._pages.items(crawl, fetched):
            if not fetched.body and (file := self._twins.file(fetched.record.url)):
                self._fill_in(page, file)
            yield page

    def _fill_in(self, page: Page, file: SavedFile) -> None:
        """Describe the saved version in the item of a response that had no body."""
        site, capture = self._store.site, file.capture
        attach_body(page, lambda: site.body(capture.sha256) or b"")
        page.update(media_type=capture.media_type, size=capture.size, sha256=capture.sha256)
        page.update(path=self._item_path(file), title=capture.title, meta=json.loads(capture.meta))
        if self._arguments.text and capture.media_type in media.PAGES:
            document = captures.document(site, capture, snapshot=True)
            page["text"] = document.text if document else None

    def save(self, crawl: Crawl, item: Item) -> str | None:
        """Save the document of an item, together with its record. Return the value for its `path`."""
        fetched = self._pages.document(item)
        if not fetched or not fetched.response or fetched.record.state is not State.ACTIVE:
            return None
        crawl.mark_done(fetched.record)
        self._put_records(crawl)
        if twin := self._twins.share(crawl, fetched, self._run):
            self._folder.set_redirect(fetched.record.url, Redirect(twin.url, "", permanent=True))
            return self._item_path(twin)
        self._folder.set_redirect(fetched.record.url, None)
        headers = fetched.response.headers
        validators = Validators(headers.get("etag"), headers.get("last-modified"), self._warc_id)
        file = self._folder.file(fetched.record.url)
        if file and fetched.unchanged:
            self._confirm(file, validators if fetched.body else None)
        elif fetched.body:
            capture = self._manifest.add_capture(captures.capture(fetched, self._run))
            file = self._folder.write(fetched, capture, validators, self.eager)
            if self.eager:
                self._store.place_now()
        return self._item_path(file) if file else None

    def _confirm(self, file: SavedFile, validators: Validators | None) -> None:
        """Note that the site has this file as it was saved, which is news if it was gone or had moved."""
        self._manifest.add_capture(replace(file.capture, run=self._run, fetched=time.time()))
        self._manifest.drop_next_file(file.url)
        confirmed = replace(file)
        if validators:
            confirmed.etag, confirmed.last_modified = validators.etag, validators.last_modified
            confirmed.warc = validators.warc or file.warc
        if confirmed != file:
            self._manifest.put_file(confirmed)

    def _item_path(self, file: SavedFile) -> str:
        return f"{self.layout.name}/{file.path}"

    def next_phase(self, crawl: Crawl) -> list[Item] | None:
        return [] if not crawl.stop and self._last_requests.queue_next(crawl) else None

    def finish(self, crawl: Crawl) -> Outcome:
        if crawl.has_start and not crawl.failed:
            try:
                self.checkpoint(crawl)
                return self._end.finish(self._run, self._login)
            except CrawlError as error:
                crawl.halt(CrawlStop(str(error), FAILED))
        return self._pages.finish(crawl)
