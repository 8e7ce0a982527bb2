"""One site's copy during a run: naming, storing, relinking and pruning its files."""

import json
import os
import time
from collections.abc import Collection, Mapping
from dataclasses import replace

from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.records import UrlRecord
from sitecrawl.crawling.scope import Scope
from sitecrawl.crawling.skips import SkipReason
from sitecrawl.download.body import Body
from sitecrawl.mirror.names import FileNames, LocalPath
from sitecrawl.mirror.relink import LinkMap, PendingPaths
from sitecrawl.parsing import media
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.kinds import Kind
from sitecrawl.parsing.urls import Url
from sitecrawl.storage import rows
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.rows import File, Redirect
from sitecrawl.storage.store import Store


class Copy:
    def __init__(self, layout: Layout, scope: Scope, records: Mapping[Url, UrlRecord], rewrite: bool) -> None:
        self.layout, self._scope, self._records, self._rewrite = layout, scope, records, rewrite
        self.store = Store(layout)
        self._manifest = self.store.manifest
        pending = PendingPaths(scope.clean, self._expected, self._folder)
        self.link_map = LinkMap(self._manifest.files(), self._manifest.redirects(), pending)
        given = self.link_map.paths.values()
        self._names = FileNames(scope.start, given, self._is_the_users)
        self.in_the_way: list[str] = []  # files that are not ours, and have a name that a URL wanted
        self._guesses: dict[Url, str] = {}

    def _expected(self, url: Url) -> str | None:
        record = self._records.get(url)
        if not record or not record.pending:
            return None
        if url not in self._guesses:
            self._guesses[url] = self._names.propose(url, media.guess(url, record.kind))
        return self._guesses[url]

    def _folder(self, url: Url) -> str | None:
        return None if self._scope.offsite(url, Kind.MODULE) else self._names.folder(url)

    def file(self, url: Url) -> File | None:
        return self._manifest.file(url) if url in self.link_map.paths else None

    def change(self, url: Url, sha256: str) -> str:
        """For a body that must be written. It may be the same as before, if the file was lost."""
        old = self.file(url)
        return "new" if not old else "unchanged" if old.sha256 == sha256 else "changed"

    def document(self, file: File) -> Document | None:
        """Its original, unless that is lost."""
        body = self.store.original(file)
        if body is None:
            return None
        return Document(body, file.url, file.media_type, file.content_type, file.charset)

    def set_move(self, url: Url, redirect: Redirect | None) -> None:
        if self.link_map.redirects.get(url) != redirect:
            self._manifest.set_move(url, redirect)
            if redirect:
                self.link_map.redirects[url] = redirect
            else:
                del self.link_map.redirects[url]

    def save(self, fetched: FetchedDocument, warc: str | None, rendered: bool) -> File:
        record, body, document, old = (
            fetched.record,
            fetched.body,
            fetched.document,
            self.file(fetched.record.url),
        )
        assert fetched.response
        self.set_move(record.url, None)
        if old and not body:
            return old
        assert body
        # A rendered page is not what its validators stand for.
        headers = {} if rendered and fetched.media_type in media.PAGES else fetched.response.headers
        etag, last_modified = headers.get("etag"), headers.get("last-modified")
        if old and fetched.unchanged:
            old.etag, old.last_modified, old.warc = etag, last_modified, warc or old.warc
            self._manifest.put_file(old)
            return old
        path = self._name(record.url, fetched.media_type, old)
        file = File(
            *(record.url, path, record.kind, record.depth, fetched.media_type, fetched.content_type),
            *(body.size, body.sha256, etag, last_modified, time.time(), warc),
        )
        if document:
            plain_script = file.media_type == media.SCRIPT and document.source.text.isascii()
            file.charset = None if plain_script else document.source.served
            file.links, file.signature = rows.pack(fetched.links), record.signature
        if document and file.media_type in media.PAGES:
            file.title, file.meta = document.title, json.dumps(document.meta)
        self.link_map.add(file)
        self._guesses.pop(file.url, None)
        relinked = None
        if document and self._rewrite:
            file.linked = self.link_map.digest(file, fetched.links)
            relinked = self.link_map.rewrite(file, document)
        self.store.put(file, body, None if document and relinked is document.body else relinked, old)
        return file

    def _name(self, url: Url, media_type: str, old: File | None) -> LocalPath:
        if old and not media.extension(old.path, media_type):
            return old.path
        if old:
            # It has become another sort of file. The old one stays, under a key that no URL has.
            retired = replace(old, url=Url(f"{url}#{old.path}"), links=None)
            self._manifest.put_file(retired)
            self.link_map.add(retired)
        return self._names.give(url, media_type)

    def _is_the_users(self, path: str) -> bool:
        """For a name that the manifest has not given."""
        if found := os.path.lexists(self.layout.at(path)):
            self.in_the_way.append(path)
        return found

    def relink(self) -> None:
        """Bring every file's links up to date, from its original. Nothing is expected any more."""
        self._records = {}
        stale = [
            file.url for file in self._manifest.files() if file.links and file.linked != self._digest(file)
        ]
        for url in stale:
            old = self.file(url)
            # One that was lost or edited stays as it is, until its URL is fetched again.
            if not old or not self.store.is_intact(old) or not (document := self.document(old)):
                continue
            file = replace(old, linked=self._digest(old))
            relinked = Body(self.link_map.rewrite(file, document) if self._rewrite else document.body)
            if relinked.sha256 == old.stored_sha256:
                self._manifest.put_file(file)
            else:
                self.store.put(file, None if old.rewritten else Body(document.body), relinked.read(), old)

    def _digest(self, file: File) -> str:
        return self.link_map.digest(file, file.outlinks) if self._rewrite else ""

    def prune(self, records: Collection[UrlRecord]) -> int:
        """Delete the files, and forget the redirects, that the site no longer has."""
        for record in records:
            if record.reason is SkipReason.NOT_FOUND:
                self.set_move(record.url, None)
        gone = [record.url for record in records if record.change == "gone"]
        retired = [url for url in self.link_map.paths if "#" in url]
        files = [file for url in (*gone, *retired) if (file := self.file(url))]
        for file in files:
            self.store.delete(file)
            del self.link_map.paths[file.url]
        return len(files)
