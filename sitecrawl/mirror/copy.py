"""One site's copy during a run: naming, storing, relinking and pruning its files."""

import json
import os
import time
from collections.abc import Collection, Mapping
from dataclasses import replace

from sitecrawl import media
from sitecrawl.kinds import Kind
from sitecrawl.mirror import records
from sitecrawl.mirror.layout import Layout
from sitecrawl.mirror.paths import LocalPath, Names
from sitecrawl.mirror.records import File, Move
from sitecrawl.mirror.relink import Destinations, Prospects
from sitecrawl.mirror.store import Store
from sitecrawl.net.body import Body
from sitecrawl.reasons import Why
from sitecrawl.scan.document import Document
from sitecrawl.scope import Scope
from sitecrawl.urls import Url
from sitecrawl.walk.entry import Entry
from sitecrawl.walk.visit import Visit


class Copy:
    def __init__(self, layout: Layout, scope: Scope, entries: Mapping[Url, Entry], rewrite: bool) -> None:
        self.layout, self._scope, self._entries, self._rewrite = layout, scope, entries, rewrite
        self.store = Store(layout)
        self._manifest = self.store.manifest
        prospects = Prospects(scope.clean, self._expected, self._folder)
        self.destinations = Destinations(self._manifest.files(), self._manifest.moves(), prospects)
        given = self.destinations.paths.values()
        self._names = Names(scope.start, given, self._is_the_users)
        self.in_the_way: list[str] = []  # files that are not ours, and have a name that a URL wanted
        self._guesses: dict[Url, str] = {}

    def _expected(self, url: Url) -> str | None:
        entry = self._entries.get(url)
        if not entry or not entry.pending:
            return None
        if url not in self._guesses:
            self._guesses[url] = self._names.propose(url, media.guess(url, entry.kind))
        return self._guesses[url]

    def _folder(self, url: Url) -> str | None:
        return None if self._scope.offsite(url, Kind.MODULE) else self._names.folder(url)

    def file(self, url: Url) -> File | None:
        return self._manifest.file(url) if url in self.destinations.paths else None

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

    def set_move(self, url: Url, move: Move | None) -> None:
        if self.destinations.moves.get(url) != move:
            self._manifest.set_move(url, move)
            if move:
                self.destinations.moves[url] = move
            else:
                del self.destinations.moves[url]

    def save(self, visit: Visit, warc: str | None, rendered: bool) -> File:
        entry, body, document, old = visit.entry, visit.body, visit.document, self.file(visit.entry.url)
        assert visit.answer
        self.set_move(entry.url, None)
        if old and not body:
            return old
        assert body
        # A rendered page is not what its validators stand for.
        headers = {} if rendered and visit.media_type in media.PAGES else visit.answer.headers
        etag, last_modified = headers.get("etag"), headers.get("last-modified")
        if old and visit.unchanged:
            old.etag, old.last_modified, old.warc = etag, last_modified, warc or old.warc
            self._manifest.put_file(old)
            return old
        path = self._name(entry.url, visit.media_type, old)
        file = File(
            *(entry.url, path, entry.kind, entry.depth, visit.media_type, visit.content_type),
            *(body.size, body.sha256, etag, last_modified, time.time(), warc),
        )
        if document:
            plain_script = file.media_type == media.SCRIPT and document.source.text.isascii()
            file.charset = None if plain_script else document.source.served
            file.links, file.signature = records.pack(visit.links), entry.signature
        if document and file.media_type in media.PAGES:
            file.title, file.meta = document.title, json.dumps(document.meta)
        self.destinations.add(file)
        self._guesses.pop(file.url, None)
        relinked = None
        if document and self._rewrite:
            file.linked = self.destinations.digest(file, visit.links)
            relinked = self.destinations.rewrite(file, document)
        self.store.put(file, body, None if document and relinked is document.body else relinked, old)
        return file

    def _name(self, url: Url, media_type: str, old: File | None) -> LocalPath:
        if old and not media.extension(old.path, media_type):
            return old.path
        if old:
            # It has become another sort of file. The old one stays, under a key that no URL has.
            retired = replace(old, url=Url(f"{url}#{old.path}"), links=None)
            self._manifest.put_file(retired)
            self.destinations.add(retired)
        return self._names.give(url, media_type)

    def _is_the_users(self, path: str) -> bool:
        """For a name that the manifest has not given."""
        if found := os.path.lexists(self.layout.at(path)):
            self.in_the_way.append(path)
        return found

    def relink(self) -> None:
        """Bring every file's links up to date, from its original. Nothing is expected any more."""
        self._entries = {}
        stale = [
            file.url for file in self._manifest.files() if file.links and file.linked != self._digest(file)
        ]
        for url in stale:
            old = self.file(url)
            # One that was lost or edited stays as it is, until its URL is fetched again.
            if not old or not self.store.is_intact(old) or not (document := self.document(old)):
                continue
            file = replace(old, linked=self._digest(old))
            relinked = Body(self.destinations.rewrite(file, document) if self._rewrite else document.body)
            if relinked.sha256 == old.stored_sha256:
                self._manifest.put_file(file)
            else:
                self.store.put(file, None if old.rewritten else Body(document.body), relinked.read(), old)

    def _digest(self, file: File) -> str:
        return self.destinations.digest(file, file.outlinks) if self._rewrite else ""

    def prune(self, entries: Collection[Entry]) -> int:
        """Delete the files, and forget the redirects, that the site no longer has."""
        for entry in entries:
            if entry.why is Why.NOT_FOUND:
                self.set_move(entry.url, None)
        gone = [entry.url for entry in entries if entry.change == "gone"]
        retired = [url for url in self.destinations.paths if "#" in url]
        files = [file for url in (*gone, *retired) if (file := self.file(url))]
        for file in files:
            self.store.delete(file)
            del self.destinations.paths[file.url]
        return len(files)
