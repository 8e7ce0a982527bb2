"""savesite's work: capturing what is fetched, resuming an unfinished pass, and refreshing a finished one."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling import prescan
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.crawling.fetched import FetchedDocument, StoredVersion
from sitecrawl.crawling.pages import PageSink
from sitecrawl.crawling.prescan import PrescannedPage
from sitecrawl.crawling.scope import Scope
from sitecrawl.evidence import stand_ins
from sitecrawl.items import Item, Page, attach_body
from sitecrawl.model import aliases, limits, media, urls
from sitecrawl.model.captures import Capture, pack_links
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.kinds import NEVER_FETCHED, Kind
from sitecrawl.model.messages import SECRET_HEADERS, FetchOptions, HttpResponse
from sitecrawl.model.outcome import FAILED, CrawlStop, Outcome
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.records import Outlink, Resumption, State, UrlRecord
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.saving import finishing, passes
from sitecrawl.saving.gaps import GapFinder
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.manifest import Manifest
from sitecrawl.storage.site import Store
from sitecrawl.views import names
from sitecrawl.views.folder.writer import Folder

if TYPE_CHECKING:
    from sitecrawl.saving.warc import WarcFile

_MISS_STANDS = 30 * 24 * 3600  # seconds until a guess is tried again
_INDEX_NAMES = ("index.html", "index.htm", "index.php")
# These describe one transfer, while a capture's body is stored whole and decoded.
_NOT_KEPT = SECRET_HEADERS | {
    "connection",
    "keep-alive",
    "transfer-encoding",
    "content-encoding",
    "content-length",
}


class SavePolicy:
    """The policy of savesite: everything that a page needs or links to, but no other host's pages."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def follows(self, link: Outlink) -> bool:
        return link.kind not in NEVER_FETCHED

    def needs_body(self, record: UrlRecord, media_type: str) -> bool:
        return (
            media_type not in media.PAGES
            or self._scope.is_site(record.url)
            or record.kind not in (Kind.ASSET, Kind.LOADED)
        )


class SiteSaver:
    """The sink and the store of savesite's crawl."""

    def __init__(self, config: CrawlConfig) -> None:
        self._config, self._arguments = config, config.arguments
        self.layout = Layout(config.arguments.out, names.site_folder(config.start))
        self.warc: WarcFile | None = None
        self._pages = PageSink()
        self.item_left = self._pages.item_left
        self._resources = ExitStack()

    # As the store.

    def open(self, crawl: Crawl) -> tuple[Manifest, Resumption | None]:
        self._store = store = self._resources.enter_context(Store(self.layout))
        self._manifest = manifest = store.manifest
        if not self._arguments.force and (discarded := finishing.judge_killed_runs(store)):
            self._config.notes.append(discarded)
        if self._arguments.warc:
            from sitecrawl.saving.warc import WarcFile  # most runs need none

            self.warc = self._resources.enter_context(
                closing(WarcFile(self._arguments.warc, self._config.secret_headers))
            )
        self._finder, self._warc_id = crawl.finder, self.warc.id if self.warc else None
        crawl.finder.prefixes.update(manifest.fact("prefixes") or {})
        shape, unfinished = (
            passes.shape(self._config, self._warc_id, crawl.scope.signed_in),
            manifest.fact("unfinished"),
        )
        resumes = bool(unfinished) and unfinished.items() <= shape.items() and not self._arguments.refetch
        if unfinished and not resumes and "start" in unfinished and not self._arguments.refetch:
            others = ", ".join(name for name, value in unfinished.items() if shape.get(name) != value)
            self._config.notes.append(f"This run began anew, as the unfinished one differed in: {others}.")
        self._login = passes.login(self._config)
        crawl.judge.login.must_be_member = not self._arguments.force and passes.has_members_pages(store)
        crawl.judge.login.witness = manifest.fact("member") or None
        if crawl.judge.login.must_be_member and not crawl.scope.signed_in:
            advice = "Give `cookies=FILE` again; `force=1` saves the site as a stranger sees it"
            raise CrawlError(f"the copy was saved while signed in, and this run is not. {advice}")
        self._trusts_validators = not self._arguments.refetch and self._login == (
            manifest.fact("login") or ""
        )
        crawl.judge.reader.novelty.volatile.update(manifest.fact("volatile") or ())
        # None of this is committed until the start page is in.
        self._run = run = manifest.begin_run(self._config.start)
        manifest.set_facts(
            run, unfinished=shape, signed_in=crawl.scope.signed_in, rewrite=self._arguments.rewrite
        )
        manifest.set_facts(run, invocation=asdict(self._config.invocation))
        self._rules = crawl.scope.rules
        manifest.add_alias_rules(self._rules.take_unstored(), run)
        self._rules.add(*(rule for rule in manifest.alias_rules() if rule.part in aliases.COMPARED))
        self._rules.take_unstored()  # those came from the manifest
        self._folder = Folder(store)
        self.view = self._folder.view
        self._folder.links.queued_as = lambda url: _queued_as(crawl.frontier.get(url))
        self._spellings = {} if resumes else manifest.spellings()
        self.last_requests = passes.LastRequests(store, self.view, run, resumes, GapFinder(self))
        self._learnt: object = None
        self._is_first = manifest.runs()[0].id == run
        self.was_unasked = manifest.was_unasked if not self._is_first else lambda url: False
        if resumes:
            resumption = passes.resumption(store)
            manifest.note_resumed(run, resumption.again)
            return manifest, resumption
        manifest.drop_held()
        manifest.begin_pass()
        manifest.set_facts(run, ledger=True)
        return manifest, None

    def stored_version(self, url: Url) -> StoredVersion | None:
        if not (capture := self.view.document(url)):
            return None
        # A large body is checked in the last phase, when reading it holds up no download.
        intact = url not in self.last_requests.damaged and (capture.is_large or self._store.mend(capture))
        if not intact:
            self.last_requests.damaged[url] = capture
        if capture.traits is None and intact:
            self._rescan(capture)
        # A script can build another page from the same source, and a WARC file needs each body once.
        rebuilt = (self._arguments.render or self._arguments.complete) and capture.is_page
        # The start page tells whether the login still holds.
        rebuilt |= self._config.has_session and capture.depth == 0
        conditional = (
            intact and self._trusts_validators and not rebuilt and self._warc_id in (None, capture.warc)
        )
        validators = passes.validators(capture) if conditional else {}
        page = partial(self._store.document, capture, snapshot=True) if capture.is_page else lambda: None
        return StoredVersion(capture, intact, validators, page, self._spellings.pop(url, None))

    def has(self, url: Url) -> bool:
        return not self._is_first and any(answer.status < 400 for answer in self.view.answers(url))

    def has_page(self, url: Url) -> bool:
        return bool((capture := self.view.document(url)) and capture.is_page)

    def add_alias(self, url: Url, original: Url, evidence: str) -> None:
        self._manifest.add_alias(url, original, evidence, self._run)

    def original_of(self, url: Url) -> Url | None:
        return None if self._is_first else self._manifest.alias(url)

    def _rescan(self, capture: Capture) -> None:
        """Read a body that an earlier release saved for what this one finds in it, with no request."""
        links, capture.traits = [], ""
        if document := self._store.document(capture):
            links, capture.traits = self._finder.of_document(document), traits.of(document)
        elif capture.size <= limits.DATA_SIZE and capture.kind != Kind.LINK:
            links = self._finder.of_data(
                capture.url, capture.media_type, lambda: self._store.read(capture) or b""
            )
        capture.links = pack_links(links) if document or links else None
        self._manifest.update_capture(capture)
        if document:
            self._manifest.mark_stale(capture.url)

    def has_missed(self, url: Url) -> bool:
        return time.time() - self._manifest.missed(url) < _MISS_STANDS and not self.view.document(url)

    def note_response(self, fetched: FetchedDocument) -> None:
        record = fetched.record
        self._manifest.drop_held(record.url)
        if record.reason is SkipReason.MISSED:
            self._manifest.add_miss(record.url)
        if fetched.response and (record.redirect or record.reason is SkipReason.NOT_FOUND):
            self._store.add(self._capture(fetched))
        self._folder.links.forget(record.url)

    def checkpoint(self, crawl: Crawl) -> None:
        crawl.frontier.store()
        self._store_rules()
        learnt: dict[str, object] = {
            "prefixes": dict(crawl.finder.prefixes),
            "volatile": sorted(crawl.judge.reader.novelty.volatile.items()),
        }
        if crawl.judge.login.is_member or not crawl.judge.login.must_be_member:
            learnt["member"] = crawl.judge.login.witness if crawl.judge.login.is_member else False
        if learnt != self._learnt:
            self._manifest.set_facts(self._run, **learnt)
            self._learnt = learnt
        self._manifest.commit()
        self._store.tick()

    def _store_rules(self) -> None:
        if new := self._rules.take_unstored():
            self._manifest.add_alias_rules(new, self._run)
            self.view.rules.add(*new)
            self._folder.links.forget()

    def close(self) -> None:
        self._resources.close()

    async def prescan(
        self, crawl: Crawl, url: Url, options: FetchOptions, response: HttpResponse
    ) -> PrescannedPage | None:
        """Have a worker scan a page, if one can."""
        if not response.body or not prescan.suits(self._config, options, response):
            return None
        page = prescan.Page(response.body.read(), url, response.content_type)
        call = methodcaller("scan", page, crawl.finder, crawl.judge.reader.reads_text)
        found = await self._folder.pool.offer(call, len(page.body))
        return found and PrescannedPage(page, found)

    # As the sink.

    def items(self, crawl: Crawl, fetched: FetchedDocument) -> Iterator[Page]:
        for page in self._pages.items(crawl, fetched):
            if not fetched.body and (capture := self.view.document(fetched.record.url)):
                self._fill_in(page, capture)
            yield page

    def _fill_in(self, page: Page, capture: Capture) -> None:
        """Describe the saved version in the item of a response that had no body."""
        attach_body(page, lambda: self._store.read(capture) or b"")
        page.update(media_type=capture.media_type, size=capture.size, sha256=capture.sha256)
        page.update(path=self._item_path(capture), title=capture.title, meta=capture.meta_fields)
        if self._arguments.text and capture.is_page:
            document = self._store.document(capture, snapshot=True)
            page["text"] = document.text if document else None

    async def save(self, crawl: Crawl, item: Item) -> str | None:
        """Save the document of an item, together with its record. Return the value for its `path`."""
        fetched = self._pages.document(item)
        if not fetched or not fetched.served_response or fetched.record.state is not State.ACTIVE:
            return None
        crawl.frontier.mark_done(fetched.record)
        crawl.frontier.store()
        self._store_rules()
        if fetched.unchanged and (capture := self.view.document(fetched.record.url)):
            # It is stored even though unchanged, in case the last answer was a 404 or a redirect.
            capture = replace(capture, run=self._run, fetched=time.time(), added=fetched.added)
            self._store.add(self._with_validators(capture, fetched) if fetched.body else capture)
        elif fetched.body:
            snapshot = fetched.body if fetched.rendering else None
            capture = self._store.add(self._capture(fetched), fetched.served_response.body, snapshot)
            if not capture.held and not self._manifest.path(capture.url) and not self._add_as_twin(capture):
                document = fetched.document if capture.has(traits.SNAPSHOT) else fetched.served
                body = None if document or capture.is_large else fetched.body.read()
                await self._folder.add(capture, document, fetched.links, body)
        else:
            return None
        return self._item_path(capture)

    def _add_as_twin(self, capture: Capture) -> bool:
        """Let a folder's two addresses, such as / and /index.html, share a file if they give the same."""
        folder, name = urls.folder(capture.url), capture.url.removeprefix(urls.folder(capture.url))
        others = [folder] if name in _INDEX_NAMES else [] if name else [folder + one for one in _INDEX_NAMES]
        for other in map(Url, filter(self._manifest.path, others)):
            newest = self._manifest.held(other) or self.view.document(other)
            if newest and newest.sha256 == capture.sha256:
                self._manifest.add_alias(capture.url, other, "it gave the same bytes", self._run)
                self._folder.links.forget(capture.url)
                return True
        return False

    def _capture(self, fetched: FetchedDocument) -> Capture:
        record, response, served = fetched.record, fetched.served_response, fetched.served
        assert response
        pairs = ((name.decode("latin-1"), value.decode("latin-1")) for name, value in response.raw_headers)
        headers = json.dumps(
            [pair for pair in pairs if pair[0].lower() not in _NOT_KEPT], separators=(",", ":")
        )
        made = Capture(record.url, self._run, time.time(), response.status, headers)
        if record.redirect:
            made.location = record.redirect + record.fragment
        if not fetched.body or not response.body:
            return made
        made.media_type, made.content_type = fetched.media_type, response.content_type
        made.size, made.sha256 = response.body.size, response.body.sha256
        made.kind, made.depth, made.added = record.kind, record.depth, fetched.added
        made.links, made.traits = pack_links(fetched.links) if served or fetched.links else None, ""
        if fetched.has_unlisted_parts:
            made.traits = traits.UNLISTED_PARTS
        if served and fetched.document:
            plain_script = made.media_type == media.SCRIPT and served.source.text.isascii()
            made.charset, made.traits = None if plain_script else served.source.served, fetched.traits
            if made.is_page:
                made.title, made.meta = fetched.document.title, json.dumps(fetched.document.meta)
            if fetched.says_not_found or stand_ins.is_titled_as_an_error(made.title or ""):
                made.traits += f" {traits.ERROR_PAGE}"
            if rendering := fetched.rendering:
                made.snapshot, made.errors = fetched.body.sha256, json.dumps(rendering.errors)
                if rendering.adds:
                    made.traits += f" {traits.SNAPSHOT}"
                if rendering.needs_server:
                    made.traits += f" {traits.POSTS}"
        return self._with_validators(made, fetched)

    def _with_validators(self, capture: Capture, fetched: FetchedDocument) -> Capture:
        headers = fetched.response.headers if fetched.response else {}
        capture.etag, capture.last_modified = headers.get("etag"), headers.get("last-modified")
        capture.warc = self._warc_id or capture.warc
        return capture

    def _item_path(self, capture: Capture) -> str:
        return f"{self.layout.name}/{self._folder.path_for(capture)}"

    def next_phase(self, crawl: Crawl) -> list[Item] | None:
        return [] if not crawl.course.stop and self.last_requests.queue_next(crawl) else None

    def finish(self, crawl: Crawl) -> Outcome:
        if crawl.course.has_start and not crawl.course.failed:
            try:
                self.checkpoint(crawl)
                return finishing.finish(self._store, self._folder, crawl, self.last_requests, self._login)
            except CrawlError as error:
                crawl.course.halt(CrawlStop(str(error), FAILED))
        return self._pages.finish(crawl)

    # For a comparison with the original.

    def show_snapshot(self, capture: Capture) -> bool:
        """Put a page's snapshot in its place in the folder. Return whether that changes anything."""
        if not capture.snapshot or capture.has(traits.SNAPSHOT):
            return False
        capture.traits = f"{capture.traits} {traits.SNAPSHOT}"
        self._manifest.update_capture(capture)
        self._manifest.mark_stale(capture.url)
        self._folder.update(relink=False)
        return True

    def record(self, outcome: Outcome) -> None:
        """Put the final outcome in the history, if the run was accepted."""
        if outcome.headline:
            self._manifest.end_run(self._run, outcome.state, outcome.counts_with_gaps)
            self._manifest.set_facts(self._run, verdict=[self._run, *(outcome.verdict or ())])
            self._manifest.commit()


def _queued_as(record: UrlRecord | None) -> Kind | None:
    """Return the kind of a URL that will most likely be saved."""
    if not record or record.kind is Kind.GUESS:
        return None
    return record.kind if record.pending else None
