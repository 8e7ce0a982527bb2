"""savesite's crawl: it stores what it fetches, resumes an unfinished pass, and refreshes a finished one.

A pass is one walk of the whole site, and may take several runs. A file counts as gone only when the
site says so: what a pass did not reach by links is asked for at its end.
"""

import json
import time
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from sitecrawl.crawling.crawl import CrawlConfig
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.outcome import FAILED, Outcome, Stop
from sitecrawl.crawling.pages import PageWalk
from sitecrawl.crawling.records import Outlink, State, UrlRecord
from sitecrawl.crawling.skips import SkipCategory, SkipReason, UrlSkipped
from sitecrawl.download.messages import PERMANENT
from sitecrawl.errors import CrawlError
from sitecrawl.items import Page
from sitecrawl.mirror import names, summary
from sitecrawl.mirror.folder import Copy
from sitecrawl.parsing import media
from sitecrawl.parsing.kinds import NEVER_FETCHED, Kind
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.rows import File, Redirect

if TYPE_CHECKING:
    from sitecrawl.exporting.warc import WarcFile

# A run goes on with an unfinished pass only if these are the same, as they decide what belongs to it.
_SHAPE_A_PASS = (
    *("scope", "hosts", "include", "exclude", "max_pages", "max_depth", "max_size"),
    *("drop_params", "assets", "sitemap", "render"),
)
_NARROWED = {SkipReason.OUTSIDE_PATH, SkipReason.NOT_INCLUDED, SkipReason.EXCLUDED, SkipReason.FILTERED}


class SavingWalk(PageWalk):
    def __init__(self, config: CrawlConfig) -> None:
        super().__init__(config)
        self.layout = Layout(config.arguments.out, names.site_folder(config.start))
        self.copy = Copy(self.layout, self.scope, self.frontier.records, config.arguments.rewrite)
        self._closing = ExitStack()
        self._closing.callback(self.copy.store.close)
        self.archive = self._open_archive()
        self.warc = self.archive.id if self.archive else None
        self._manifest = self.copy.store.manifest
        self._old: dict[UrlRecord, File | None] = {}  # for entries in flight, the intact file that they have
        self._asked_for_strays = False
        self._stored_prefixes = 0

    def _open_archive(self) -> "WarcFile | None":
        if not self.arguments.warc:
            return None
        from sitecrawl.exporting.warc import WarcFile  # most runs need none

        with self._closing:
            archive = self._closing.enter_context(closing(WarcFile(self.arguments.warc)))
            self._closing = self._closing.pop_all()
        return archive

    def begin(self) -> None:
        chosen = {name: getattr(self.arguments, name) for name in _SHAPE_A_PASS}
        chosen |= {"start": self.config.start, "warc": self.warc, "signed_in": self.scope.signed_in}
        chosen |= {"traps": self.config.detect_traps, "rules": self.config.rules}
        shape = json.dumps(chosen, default=lambda pattern: pattern.pattern)
        self.prefixes.update(self._manifest.fact("prefixes") or {})
        if self._manifest.fact("unfinished") == shape:
            self._resume()
        else:
            self._manifest.clear_entries()  # committed only once the start page is in
            super().begin()
        self._manifest.set_facts(start=self.config.start, unfinished=shape, saved=time.time())

    def _resume(self) -> None:
        self.frontier.restore(self._manifest.records())
        chain = self.frontier.chain(self.config.start)
        for hop in chain[1:]:
            self.scope.move_start(hop.url)
        self.front, self.has_start = chain[-1], True
        for file in self._manifest.files():
            record = self.frontier.records.get(file.url)
            if record and record.state is State.DONE and not self.copy.store.is_intact(file):
                self.frontier.requeue(record)
        self.config.notes.append(
            f"Went on from an unfinished run, which had {self.frontier.tally[State.DONE]:,} done."
        )

    def _intact(self, record: UrlRecord) -> File | None:
        if record not in self._old:
            file = self.copy.file(record.url)
            self._old[record] = file if file and self.copy.store.is_intact(file) else None
        return self._old[record]

    def headers(self, record: UrlRecord) -> dict[str, str]:
        file = self._intact(record)
        # A script can build another page from the same source, and a WARC file needs each body once.
        if not file or (self.arguments.render and file.media_type in media.PAGES):
            return {}
        if self.warc and file.warc != self.warc:
            return {}
        validators = {"If-None-Match": file.etag, "If-Modified-Since": file.last_modified}
        return {name: value for name, value in validators.items() if value}

    def needs_body(self, record: UrlRecord, media_type: str) -> bool:
        return (
            media_type not in media.PAGES or self.scope.is_site(record.url) or record.kind is not Kind.ASSET
        )

    def follows(self, link: Outlink) -> bool:
        return link.kind not in NEVER_FETCHED

    def read(self, fetched: FetchedDocument) -> None:
        record, intact = fetched.record, self._intact(fetched.record)
        del self._old[record]
        if record.state is State.ACTIVE and record.status != 304:
            if not fetched.body or (fetched.media_type in media.PAGES and not self.scope.is_site(record.url)):
                raise UrlSkipped(SkipReason.OTHER_HOST, "it is a page, not an asset")
            super().read(fetched)
            same = intact and (intact.sha256, intact.content_type) == (
                fetched.body.sha256,
                fetched.content_type,
            )
            record.change = "unchanged" if same else self.copy.change(record.url, fetched.body.sha256)
            fetched.unchanged = bool(same)
            return
        file = intact or self.copy.file(record.url)
        if record.redirect:
            self.copy.set_move(
                record.url, Redirect(record.redirect, record.fragment, record.status in PERMANENT)
            )
        if record.reason is SkipReason.NOT_FOUND or (record.redirect and record.status in PERMANENT):
            record.change = "gone" if file else None
        elif (
            file
            and not record.redirect
            and not (record.reason and record.reason.category is SkipCategory.CHOICE)
        ):
            # Unchanged, or failed for now: either way, the pages below it are still visited.
            fetched.links, record.signature, record.charset = file.outlinks, file.signature, file.charset
            record.change, fetched.unchanged = (None, False) if record.reason else ("unchanged", True)

    def page(self, fetched: FetchedDocument) -> Page:
        file = None if fetched.body else self.copy.file(fetched.record.url)
        if not file:
            return super().page(fetched)
        page = Page(super().page(fetched), read_body=lambda: self.copy.store.original(file) or b"")
        page.update(media_type=file.media_type, size=file.size, sha256=file.sha256, path=self._shown(file))
        page.update(title=file.title, meta=json.loads(file.meta))
        if self.arguments.text and file.media_type in media.PAGES and (document := self.copy.document(file)):
            page["text"] = document.text
        return page

    def save(self, page: Page) -> None:
        """The pipeline's part. The entry is committed with its file."""
        fetched = self.in_pipelines.get(page["url"])
        if not fetched or fetched.record.state is not State.ACTIVE:
            return
        self.frontier.mark(fetched.record, State.DONE)
        self._store_entries()
        page["path"] = self._shown(self.copy.save(fetched, self.warc, self.arguments.render))

    def _shown(self, file: File) -> str:
        return f"{self.layout.name}/{file.path}"

    def _store_entries(self) -> None:
        self._manifest.put_entries(self.frontier.changed)
        self.frontier.changed.clear()
        if len(self.prefixes) != self._stored_prefixes:
            self._manifest.set_facts(prefixes=self.prefixes)
            self._stored_prefixes = len(self.prefixes)

    def checkpoint(self) -> None:
        if self.has_start and not self.failed:
            self._store_entries()
            self._manifest.commit()

    def next_phase(self) -> bool:
        reasons = {record.reason for record in self.frontier.records.values() if record.reason}
        if self._asked_for_strays or any(reason.category is SkipCategory.LIMIT for reason in reasons):
            return False
        self._asked_for_strays = True
        for url in [url for url in self.copy.link_map.paths if url not in self.frontier.records]:
            if (file := self.copy.file(url)) and "#" not in url and self.scope.clean(url) == url:
                # Where the crawl was narrowed, an asset may belong to a page that was left out.
                kind = Kind.LINK if reasons & _NARROWED else Kind(file.kind)
                if not self.scope.refuses(url, kind):
                    self.frontier.offer(UrlRecord(url, Kind(file.kind), file.depth))
        return True

    def close(self) -> Outcome:
        with self._closing:
            pruned = None
            if self.has_start and not self.failed:
                try:
                    pruned = self._finish()
                except CrawlError as error:
                    self.halt(Stop(str(error), FAILED))
            outcome = super().close()
            if self.has_start and not self.failed:
                summary.describe(outcome, self.copy, self.frontier.records, self.arguments, pruned)
            return outcome

    def _finish(self) -> int | None:
        self.checkpoint()
        records, pruned = self.frontier.records.values(), None
        sorts = {record.reason.category for record in records if record.reason}
        if self.arguments.prune and not self.stop and not sorts & {SkipCategory.FAULT, SkipCategory.LIMIT}:
            pruned = self.copy.prune([record for record in records if not self._loops(record)])
        self.copy.relink()
        if not self.stop:
            self._manifest.set_facts(unfinished=None)
        self._manifest.commit()
        return pruned

    def _loops(self, record: UrlRecord) -> bool:
        """A redirect that leads nowhere is the server's mistake, and no word that a page has moved."""
        end = self.frontier.chain(record.url)[-1]
        return end.reason is SkipReason.REDIRECT_LOOP or end.redirect is not None
