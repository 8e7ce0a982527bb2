"""savesite's crawl: it stores what it fetches, resumes an unfinished pass, and refreshes a finished one.

A pass is one walk of the whole site, and may take several runs. A file counts as gone only when the
site says so: what a pass did not reach by links is asked for at its end.
"""

import json
import time
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from sitecrawl import media
from sitecrawl.errors import CrawlError
from sitecrawl.items import Page
from sitecrawl.kinds import NEVER_FETCHED, Kind
from sitecrawl.mirror import account, paths
from sitecrawl.mirror.copy import Copy
from sitecrawl.mirror.layout import Layout
from sitecrawl.mirror.records import File, Move
from sitecrawl.net.exchange import PERMANENT
from sitecrawl.reasons import Refusal, Sort, Why
from sitecrawl.walk.base import Job
from sitecrawl.walk.entry import Entry, Outlink, State
from sitecrawl.walk.outcome import FAILED, Outcome, Stop
from sitecrawl.walk.pages import PageWalk
from sitecrawl.walk.visit import Visit

if TYPE_CHECKING:
    from sitecrawl.net.warc import Archive

# A run goes on with an unfinished pass only if these are the same, as they decide what belongs to it.
_SHAPE_A_PASS = (
    *("scope", "hosts", "include", "exclude", "max_pages", "max_depth", "max_size"),
    *("drop_params", "assets", "sitemap", "render"),
)
_NARROWED = {Why.OUTSIDE_PATH, Why.NOT_INCLUDED, Why.EXCLUDED, Why.FILTERED}


class SavingWalk(PageWalk):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.layout = Layout(job.arguments.out, paths.site_folder(job.start))
        self.copy = Copy(self.layout, self.scope, self.frontier.entries, job.arguments.rewrite)
        self._closing = ExitStack()
        self._closing.callback(self.copy.store.close)
        self.archive = self._open_archive()
        self.warc = self.archive.id if self.archive else None
        self._manifest = self.copy.store.manifest
        self._old: dict[Entry, File | None] = {}  # for entries in flight, the intact file that they have
        self._asked_for_strays = False
        self._stored_prefixes = 0

    def _open_archive(self) -> "Archive | None":
        if not self.arguments.warc:
            return None
        from sitecrawl.net.warc import Archive  # most runs need none

        with self._closing:
            archive = self._closing.enter_context(closing(Archive(self.arguments.warc)))
            self._closing = self._closing.pop_all()
        return archive

    def begin(self) -> None:
        chosen = {name: getattr(self.arguments, name) for name in _SHAPE_A_PASS}
        chosen |= {"start": self.job.start, "warc": self.warc, "signed_in": self.scope.signed_in}
        chosen |= {"traps": self.job.detect_traps, "rules": self.job.rules}
        shape = json.dumps(chosen, default=lambda pattern: pattern.pattern)
        self.prefixes.update(self._manifest.fact("prefixes") or {})
        if self._manifest.fact("unfinished") == shape:
            self._resume()
        else:
            self._manifest.clear_entries()  # committed only once the start page is in
            super().begin()
        self._manifest.set_facts(start=self.job.start, unfinished=shape, saved=time.time())

    def _resume(self) -> None:
        self.frontier.restore(self._manifest.entries())
        chain = self.frontier.chain(self.job.start)
        for hop in chain[1:]:
            self.scope.move_start(hop.url)
        self.front, self.has_start = chain[-1], True
        for file in self._manifest.files():
            entry = self.frontier.entries.get(file.url)
            if entry and entry.state is State.DONE and not self.copy.store.is_intact(file):
                self.frontier.requeue(entry)
        self.job.notes.append(
            f"Went on from an unfinished run, which had {self.frontier.tally[State.DONE]:,} done."
        )

    def _intact(self, entry: Entry) -> File | None:
        if entry not in self._old:
            file = self.copy.file(entry.url)
            self._old[entry] = file if file and self.copy.store.is_intact(file) else None
        return self._old[entry]

    def headers(self, entry: Entry) -> dict[str, str]:
        file = self._intact(entry)
        # A script can build another page from the same source, and a WARC file needs each body once.
        if not file or (self.arguments.render and file.media_type in media.PAGES):
            return {}
        if self.warc and file.warc != self.warc:
            return {}
        validators = {"If-None-Match": file.etag, "If-Modified-Since": file.last_modified}
        return {name: value for name, value in validators.items() if value}

    def wants(self, entry: Entry, media_type: str) -> bool:
        return media_type not in media.PAGES or self.scope.is_site(entry.url) or entry.kind is not Kind.ASSET

    def follows(self, link: Outlink) -> bool:
        return link.kind not in NEVER_FETCHED

    def read(self, visit: Visit) -> None:
        entry, intact = visit.entry, self._intact(visit.entry)
        del self._old[entry]
        if entry.state is State.ACTIVE and entry.status != 304:
            if not visit.body or (visit.media_type in media.PAGES and not self.scope.is_site(entry.url)):
                raise Refusal(Why.OTHER_HOST, "it is a page, not an asset")
            super().read(visit)
            same = intact and (intact.sha256, intact.content_type) == (visit.body.sha256, visit.content_type)
            entry.change = "unchanged" if same else self.copy.change(entry.url, visit.body.sha256)
            visit.unchanged = bool(same)
            return
        file = intact or self.copy.file(entry.url)
        if entry.redirect:
            self.copy.set_move(entry.url, Move(entry.redirect, entry.fragment, entry.status in PERMANENT))
        if entry.why is Why.NOT_FOUND or (entry.redirect and entry.status in PERMANENT):
            entry.change = "gone" if file else None
        elif file and not entry.redirect and not (entry.why and entry.why.sort is Sort.CHOICE):
            # Unchanged, or failed for now: either way, the pages below it are still visited.
            visit.links, entry.signature, entry.charset = file.outlinks, file.signature, file.charset
            entry.change, visit.unchanged = (None, False) if entry.why else ("unchanged", True)

    def page(self, visit: Visit) -> Page:
        file = None if visit.body else self.copy.file(visit.entry.url)
        if not file:
            return super().page(visit)
        page = Page(super().page(visit), read_body=lambda: self.copy.store.original(file) or b"")
        page.update(media_type=file.media_type, size=file.size, sha256=file.sha256, path=self._shown(file))
        page.update(title=file.title, meta=json.loads(file.meta))
        if self.arguments.text and file.media_type in media.PAGES and (document := self.copy.document(file)):
            page["text"] = document.text
        return page

    def save(self, page: Page) -> None:
        """The pipeline's part. The entry is committed with its file."""
        visit = self.in_pipelines.get(page["url"])
        if not visit or visit.entry.state is not State.ACTIVE:
            return
        self.frontier.mark(visit.entry, State.DONE)
        self._store_entries()
        page["path"] = self._shown(self.copy.save(visit, self.warc, self.arguments.render))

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
        whys = {entry.why for entry in self.frontier.entries.values() if entry.why}
        if self._asked_for_strays or any(why.sort is Sort.LIMIT for why in whys):
            return False
        self._asked_for_strays = True
        for url in [url for url in self.copy.destinations.paths if url not in self.frontier.entries]:
            if (file := self.copy.file(url)) and "#" not in url and self.scope.clean(url) == url:
                # Where the crawl was narrowed, an asset may belong to a page that was left out.
                kind = Kind.LINK if whys & _NARROWED else Kind(file.kind)
                if not self.scope.refuses(url, kind):
                    self.frontier.offer(Entry(url, Kind(file.kind), file.depth))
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
                account.describe(outcome, self.copy, self.frontier.entries, self.arguments, pruned)
            return outcome

    def _finish(self) -> int | None:
        self.checkpoint()
        entries, pruned = self.frontier.entries.values(), None
        sorts = {entry.why.sort for entry in entries if entry.why}
        if self.arguments.prune and not self.stop and not sorts & {Sort.FAULT, Sort.LIMIT}:
            pruned = self.copy.prune([entry for entry in entries if not self._loops(entry)])
        self.copy.relink()
        if not self.stop:
            self._manifest.set_facts(unfinished=None)
        self._manifest.commit()
        return pruned

    def _loops(self, entry: Entry) -> bool:
        """A redirect that leads nowhere is the server's mistake, and no word that a page has moved."""
        end = self.frontier.chain(entry.url)[-1]
        return end.why is Why.REDIRECT_LOOP or end.redirect is not None
