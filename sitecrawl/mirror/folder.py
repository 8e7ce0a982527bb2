"""One site's folder during a run: naming, writing, relinking and pruning its files."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.records import UrlRecord
from sitecrawl.crawling.scope import Scope
from sitecrawl.download.body import Body
from sitecrawl.mirror import captures
from sitecrawl.mirror.names import FileNames
from sitecrawl.mirror.relink import LinkMap, PendingPaths
from sitecrawl.parsing import media
from sitecrawl.parsing.kinds import Kind
from sitecrawl.parsing.urls import Url
from sitecrawl.storage.rows import Capture, LocalPath, Redirect, SavedFile, pack_links
from sitecrawl.storage.store import Store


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
        pending = PendingPaths(scope.clean, self._expected_path, self._folder_path)
        self.link_map = LinkMap(self._manifest.files(), self._manifest.redirects(), pending)
        self._names = FileNames(scope.start, self.link_map.paths.values(), self._is_the_users)
        self._expected: dict[Url, str] = {}
        self.in_the_way: list[str] = []  # files that are not ours, and have a name that a URL wanted
        self.replaced = False  # whether any file was written over, which may leave a stored body spare

    def _expected_path(self, url: Url) -> str | None:
        record = self._record(url)
        if not record or not record.pending:
            return None
        if url not in self._expected:
            self._expected[url] = self._names.propose(url, media.guess(url, record.kind))
        return self._expected[url]

    def _folder_path(self, url: Url) -> str | None:
        return None if self._scope.offsite(url, Kind.MODULE) else self._names.folder(url)

    def file(self, url: Url) -> SavedFile | None:
        return self._manifest.file(url) if url in self.link_map.paths else None

    def set_redirect(self, url: Url, redirect: Redirect | None) -> None:
        if self.link_map.redirects.get(url) != redirect:
            self._manifest.set_redirect(url, redirect)
            if redirect:
                self.link_map.redirects[url] = redirect
            else:
                del self.link_map.redirects[url]

    def write(self, fetched: FetchedDocument, capture: Capture, validators: Validators) -> SavedFile:
        """Write the file of a new capture."""
        record, body, document, old = fetched.record, fetched.body, fetched.document, self.file(capture.url)
        assert body
        path = self._name(record.url, capture.media_type, old)
        file = SavedFile(record.url, capture, path, record.kind, record.depth, *validators)
        self.link_map.add(file)
        self._expected.pop(file.url, None)
        relinked = None
        if document:
            file.links, file.signature = pack_links(fetched.links), record.signature
        if document and self._rewrite:
            file.linked = self.link_map.digest(file, fetched.links)
            relinked = self.link_map.rewrite(file, document)
        self.replaced |= old is not None
        self._store.put(file, body, None if document and relinked is document.body else relinked, old)
        return file

    def _name(self, url: Url, media_type: str, old: SavedFile | None) -> LocalPath:
        if old and not media.extension(old.path, media_type):
            return old.path
        if old:
            # It has become another sort of file. The old one stays, under a key that no URL has.
            retired = replace(old, url=Url(f"{url}#{old.path}"), links=None)
            self._manifest.put_file(retired)
            self.link_map.add(retired)
        return self._names.give(url, media_type)

    def _is_the_users(self, path: str) -> bool:
        """Return whether something lies under a name that the manifest has not given."""
        if found := os.path.lexists(self._store.layout.at(path)):
            self.in_the_way.append(path)
        return found

    def relink(self) -> None:
        """Bring every file's links up to date, from its capture, now that no more files are expected."""
        self._record = lambda url: None
        stale = [
            file.url for file in self._manifest.files() if file.links and file.linked != self._digest(file)
        ]
        for url in stale:
            old, site = self.file(url), self._store.site
            # A file that was lost or edited stays as it is, until its URL is fetched again.
            if not old or not site.is_unedited(old) or not (document := captures.document(site, old.capture)):
                continue
            file = replace(old, linked=self._digest(old))
            relinked = self.link_map.rewrite(file, document) if self._rewrite else document.body
            if Body(relinked).sha256 == old.stored_sha256:
                self._manifest.put_file(file)
            else:
                self.replaced |= relinked is document.body
                self._store.put(file, Body(document.body), relinked, old)

    def _digest(self, file: SavedFile) -> str:
        return self.link_map.digest(file, file.outlinks()) if self._rewrite else ""

    def prune(self, gone: Iterable[Url]) -> int:
        """Delete the files of these URLs, and those that were retired. Return their number."""
        retired = [url for url in self.link_map.paths if "#" in url]
        files = [file for url in (*gone, *retired) if (file := self.file(url))]
        for file in files:
            self._store.delete(file)
            del self.link_map.paths[file.url]
        return len(files)
