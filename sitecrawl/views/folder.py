"""One site's folder during a run: naming, writing, relinking and pruning its files."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.outlinks import OutlinkFinder
from sitecrawl.crawling.scope import Scope
from sitecrawl.mirror import captures, traits
from sitecrawl.mirror.paths import SavedPaths
from sitecrawl.model import limits, media
from sitecrawl.model.captures import Capture, Redirect, SavedFile, pack_links
from sitecrawl.model.kinds import GUESS, Kind
from sitecrawl.model.messages import Body
from sitecrawl.model.records import Outlink, UrlRecord
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.storage.store import Store
from sitecrawl.storage.view import SiteView
from sitecrawl.views import from_disk
from sitecrawl.views.names import FileNames
from sitecrawl.views.rewrite import LinkMap, PendingPaths

_MOST_EXPECTED = 5000


class Validators(NamedTuple):
    """What decides whether the next run may ask for a file conditionally."""

    etag: str | None
    last_modified: str | None
    warc: str | None  # the id of the WARC file that has this version


class SiteFolder:
    """Makes the folder that people open out of the captures."""

    def __init__(
        self, store: Store, scope: Scope, record: Callable[[Url], UrlRecord | None], rewrite: bool
    ) -> None:
        self._store, self._manifest, self._scope = store, store.manifest, scope
        self._record, self._rewrite = record, rewrite
        pending = PendingPaths(
            scope.clean, self._expected_path, self._folder_path, self._capture, store.site.body
        )
        self._paths = SavedPaths(self._manifest)
        self.link_map = LinkMap(self._manifest.scripts(), self._manifest.redirects(), pending, self._paths)
        self._names = FileNames(
            scope.start, self._manifest.paths_beyond_ascii(), self._is_the_users, self._manifest
        )
        self._expected: dict[Url, str] = {}
        self.in_the_way: list[str] = []  # files that are not ours, and have a name that a URL wanted
        self._mark = self._manifest.file_mark()
        self.replaced = False  # whether any file was written over, which may leave a stored body spare

    def _expected_path(self, url: Url) -> str | None:
        record = self._record(url)
        if len(self._expected) > _MOST_EXPECTED:
            self._expected.clear()
        if not record or not record.pending or record.kind is GUESS:
            return None
        if url not in self._expected:
            self._expected[url] = self._names.propose(url, media.guess(url, record.kind))
        return self._expected[url]

    def _folder_path(self, url: Url) -> str | None:
        return None if self._scope.offsite(url, Kind.MODULE) else self._names.folder(url)

    def file(self, url: Url) -> SavedFile | None:
        return self._manifest.file(url) if url in self.link_map.paths else None

    def _capture(self, url: Url) -> Capture | None:
        found = SiteView(self._store.site).find(self._scope.clean(url))
        return found.capture if found else None

    def set_redirect(self, url: Url, redirect: Redirect | None) -> None:
        if self.link_map.redirects.get(url) != redirect:
            self._manifest.set_redirect(url, redirect)
            if redirect:
                self.link_map.redirects[url] = redirect
            else:
                del self.link_map.redirects[url]

    def write(
        self, fetched: FetchedDocument, capture: Capture, validators: Validators, eager: bool
    ) -> SavedFile:
        """Write the file of a new capture. One that would replace another waits for `publish`.

        With `eager`, it waits only if its title has changed, or half of it is gone.
        """
        record, served, document = fetched.record, fetched.served_response, fetched.served
        assert served and served.body
        old = self.file(capture.url)
        stated_name = fetched.stated_name if record.kind is Kind.LINK and not document else ""
        keeps_name = old and not media.extension(old.path, capture.media_type)
        path = (
            old.path if old and keeps_name else self._names.give(record.url, capture.media_type, stated_name)
        )
        file = SavedFile(record.url, capture, path, record.kind, record.depth, *validators)
        file.traits, file.signature = traits.of(document) if document else "", record.signature
        file.links = pack_links(fetched.links) if document or fetched.links else None
        if fetched.rendering and fetched.body and document and fetched.document:
            self._store.keep_body(fetched.body)
            if fetched.rendering.needs_snapshot(document, fetched.document):
                document, file.traits = fetched.document, f"{file.traits} {traits.SNAPSHOT}"
        differs = old and (old.capture.sha256, old.capture.snapshot) != (capture.sha256, capture.snapshot)
        is_large = served.body.path and not document
        familiar = old and old.capture.title == capture.title and capture.size > old.capture.size / 2
        if differs and not is_large and not (eager and familiar):
            self._store.keep_body(served.body)
            if not keeps_name:
                self._names.reserve(path)
            self._manifest.put_next_file(file)
            self._manifest.commit()
            self.replaced = True
        else:
            self._put(file, served.body, document, fetched.links)
        return file

    def _put(self, file: SavedFile, body: Body, document: Document | None, links: Sequence[Outlink]) -> None:
        self._paths.trim()
        if old := self.file(file.url):
            self._manifest.drop_next_file(file.url)
            self.replaced = True
        if old and old.path != file.path:
            # It has become another sort of file. The old one stays, under a key that no URL has.
            retired = replace(old, url=Url(f"{old.url}#{old.path}"), links=None)
            self._manifest.put_file(retired)
            self.link_map.add(retired)
        self.link_map.add(file)
        self._expected.pop(file.url, None)
        if document and self._rewrite:
            file.linked = self.link_map.digest(
                file, [link.url for link in links], [link.kind for link in links]
            )
        self._store.put(file, body, self._content(file, document) if document else None, old)

    def publish(self) -> None:
        """Replace the files whose new versions have waited. The old bodies are on the disk first."""
        site = self._store.site
        self._record = lambda url: None
        for old in filter(None, (self.file(new.url) for new in self._manifest.next_files())):
            self._store.preserve(old)
        self._store.flush()
        for file in self._manifest.next_files():
            if (body := site.body(file.capture.sha256)) is not None:
                document = captures.document(site, file.capture, file.has(traits.SNAPSHOT))
                self._put(file, Body(body), document, file.outlinks())
                self._store.tick()
        self._manifest.clear_next_files()

    def roll_back(self, redirects: dict[Url, Redirect]) -> None:
        """Take out all that this run has added, and put back the redirects that it began with."""
        self._store.flush()
        self._manifest.clear_next_files()
        self.delete(url for url in self._manifest.file_urls(self._mark) if "#" not in url)
        for url in {*redirects, *self.link_map.redirects}:
            self.set_redirect(url, redirects.get(url))

    def take_unplaced(self) -> dict[Url, str]:
        """Return why some files could not be put in place, and stop leading links to those that are new."""
        unplaced, self._store.unplaced = self._store.unplaced, {}
        for url in unplaced:
            self.link_map.paths.pop(url, None)
            if old := self._manifest.file(url):
                self.link_map.add(old)
        return unplaced

    def _content(self, file: SavedFile, document: Document) -> bytes | None:
        """Return what goes into a document's file, or None if that is the body as served."""
        content = self.link_map.rewrite(file, document) if self._rewrite else document.body
        return None if content is document.body and not file.has(traits.SNAPSHOT) else content

    def rescan(self, file: SavedFile, finder: OutlinkFinder) -> None:
        """Read a file that an earlier release saved for what this one finds in it, with no request."""
        capture, site = file.capture, self._store.site
        if document := captures.document(site, capture):
            file.links = pack_links(finder.of_document(document))
            file.traits = traits.of(document)
            file.linked = "stale"
        elif capture.size <= limits.DATA_SIZE and file.kind != Kind.LINK:
            links = finder.of_data(capture.url, capture.media_type, lambda: site.body(capture.sha256) or b"")
            file.links, file.traits = pack_links(links) if links else None, ""
        self.link_map.add(file)
        self._manifest.put_file(file)

    def _is_the_users(self, path: str) -> bool:
        """Return whether something lies under a name that the manifest has not given."""
        whole = self._store.layout.at(path)
        if found := os.path.lexists(whole) and not (
            path == from_disk.FRONT_PAGE and from_disk.is_our_front_page(whole)
        ):
            self.in_the_way.append(path)
        return found

    def relink(self) -> None:
        """Bring every file's links up to date, from its capture, now that no more files are expected."""
        self._record = lambda url: None
        self._store.flush()
        with self.link_map.settled():
            for file in self._manifest.files():
                is_document = file.links and file.capture.media_type in media.DOCUMENTS
                if is_document and file.linked != (digest := self._digest(file)):
                    self._write_again(file, digest)

    def _write_again(self, old: SavedFile, digest: str) -> None:
        site = self._store.site
        # A file that was lost or edited stays as it is, until its URL is fetched again.
        if not site.is_unedited(old) or (body := site.body(old.capture.sha256)) is None:
            return
        document = captures.document(site, old.capture, old.has(traits.SNAPSHOT))
        file = replace(old, linked=digest)
        content = self._content(file, document) if document else None
        if Body(body if content is None else content).sha256 == old.stored_sha256:
            self._manifest.put_file(file)
        else:
            self.replaced |= content is None
            self._store.put(file, Body(body), content, old)
            self._store.tick()

    def _digest(self, file: SavedFile) -> str:
        self._paths.trim()
        return self.link_map.digest(file, *file.link_columns()[:2]) if self._rewrite else ""

    def write_front_page(self) -> None:
        """Give the folder an index.html that leads to the start page, if the site has none."""
        target, whole = self.link_map.of(self._scope.start), self._store.layout.at(from_disk.FRONT_PAGE)
        if target and (not os.path.lexists(whole) or from_disk.is_our_front_page(whole)):
            self._store.put_extra(from_disk.FRONT_PAGE, from_disk.front_page(target))

    def delete(self, unwanted: Iterable[Url]) -> int:
        """Delete the files of these URLs, once their bodies are safe. Return their number."""
        files = [file for url in dict.fromkeys(unwanted) if (file := self.file(url))]
        for file in files:
            self._store.preserve(file)
        self._store.flush()
        for file in files:
            self._store.delete(file)
            del self.link_map.paths[file.url]
        return len(files)
