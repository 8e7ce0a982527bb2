"""The folder that people open. It is made from what is stored, so it can always be made again.

A link to a saved file is relative, and any other keeps its live address. While a crawl runs, a link to a URL
that is still queued leads to the name that it will most likely get, so most files are written once. A digest
of where a file's links lead tells at the end whether it must be written again.

A file is written to the staging folder, its row is committed, and then it is renamed into place. Whatever a
kill leaves undone, the next `update` does. Only a file that has the hash in its row is replaced or deleted.
"""

import errno
import hashlib
import os
import posixpath
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from urllib.parse import unquote

from sitecrawl.model import media, urls
from sitecrawl.model.captures import STALE, Capture, SavedFile
from sitecrawl.model.errors import writing
from sitecrawl.model.formatting import format_count
from sitecrawl.model.kinds import LINK, SCRIPT, Kind
from sitecrawl.model.messages import http_date
from sitecrawl.model.records import Outlink
from sitecrawl.model.urls import Url
from sitecrawl.parsing import charsets, traits
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.references import Reference, Target
from sitecrawl.storage import disk
from sitecrawl.storage.bodies import StoredBody
from sitecrawl.storage.scratch import SpillingCache
from sitecrawl.storage.site import Store
from sitecrawl.storage.view import SiteView
from sitecrawl.views import from_disk
from sitecrawl.views.names import FileNames, relative
from sitecrawl.views.rewrite import Place, Rewriter, fragment_of

_MANY_REFERENCES, _KEPT_REFERENCES = 5000, 50_000
_NAMED = 10  # edited files, in a summary
_GO_INSIDE = {Kind.SPRITE, Kind.MASK}
_NO_FILE = {Kind.FOLDER, Kind.LIVE}
_NOT_RELATIVE = re.compile(r"^\s*[/\\]|[:?\\]|//|%2f|%5c", re.IGNORECASE)
_OF_THE_WHOLE_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)


def _nothing_queued(url: Url) -> None:
    return None


class FolderLinks:
    """Says which file stands for a URL, and rewrites documents to match. It only reads the store."""

    def __init__(self, view: SiteView, names: FileNames) -> None:
        self._view, self._names, self._manifest = view, names, view.site.manifest
        self._rewriter = Rewriter(self.place, as_written=_leads_to)
        self._places = SpillingCache[Place | None]()
        self._embedded = SpillingCache[Capture | None]()  # scripts, sprites and masks
        self._hosts: set[str] = set()  # that anything was captured from
        self.queued_as: Callable[[Url], Kind | None] = _nothing_queued
        self.forget()

    def forget(self, url: Url | None = None) -> None:
        """Note that one URL, or any, may lead elsewhere now."""
        if url:
            self._hosts.add(urls.host(url))
            self._places.discard(url)
            self._embedded.discard(url)
        else:
            self._hosts = {*urls.twins(self._view.start), *map(urls.host, self._manifest.origins())}
            self._places.clear()
            self._embedded.clear()

    def place(self, url: Url, kind: Kind = LINK) -> Place | None:
        if kind in _NO_FILE:
            has_files = kind is Kind.FOLDER and urls.host(url) in self._hosts
            return Place(self._names.folder(url)) if has_files else None
        if url in self._places:
            return self._places[url]
        if urls.host(url) not in self._hosts and not self.queued_as(url):
            return None
        if self._places.recall(url):
            return self._places[url]
        end, fragment, answer = self._view.resolve(url)
        path = self._manifest.path(end) if answer else None
        if not path and (queued_as := self.queued_as(end)):
            path = self._names.propose(end, media.guess(end, queued_as))
        place = self._places[url] = Place(path, fragment) if path else None
        return place

    def _capture(self, url: Url) -> Capture | None:
        if url not in self._embedded and not self._embedded.recall(url):
            self._embedded[url] = found.capture if (found := self._view.find(url)) else None
        return self._embedded[url]

    def digest(self, capture: Capture, links: Sequence[Url], kinds: Sequence[Kind]) -> str:
        """Sum up all that the rewriting of a document depends on, apart from its own body."""
        parts = [place.path + place.fragment if place else "" for place in map(self.place, links, kinds)]
        if SCRIPT in kinds:
            scripts = [url for url, kind in zip(links, kinds, strict=True) if kind is SCRIPT]
            parts += [self._charset(url, capture) or "" for url in scripts]
            parts += [traits.ROUTER for url in scripts if self._is_router(url)]
        if not _GO_INSIDE.isdisjoint(kinds):
            inside = (url for url, kind in zip(links, kinds, strict=True) if kind in _GO_INSIDE)
            parts += [found.sha256 for found in map(self._capture, inside) if found]
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]

    def _is_router(self, url: Url) -> bool:
        return bool((script := self._capture(url)) and script.has(traits.ROUTER))

    def _charset(self, url: Url, page: Capture) -> str | None:
        """Return the charset that a script's header named, if it needs one other than the page's."""
        script = self._capture(url)
        charset = script and script.charset and charsets.stated(script.content_type)
        return charset if charset and charset != page.charset else None

    def rewrite(self, file: SavedFile, document: Document) -> bytes:
        base = self._stated_base(file, document)
        sprites = from_disk.SpriteSheet()

        def embed(reference: Reference, usual: Target) -> Target:
            assert reference.url
            if reference.kind in _GO_INSIDE and (inside := self._inside(reference, document, sprites)):
                return Target(inside, local=True)
            charset = self._charset(reference.url, file.capture) if reference.kind is SCRIPT else None
            return usual._replace(charset=charset) if charset else usual

        target = self._rewriter.targets(file.path if base is None else base, embed)
        href = None if base is None else relative(_folder_of(file.path), base)
        guard = self._guard(file.capture, document)
        return document.rewrite(target, base=href, first_script=guard, end=sprites.markup)

    def _stated_base(self, file: SavedFile, page: Document) -> str | None:
        """Return the folder that a page's <base> goes on naming, unless that is its own."""
        place = page.scripts_base and self.place(page.scripts_base, Kind.FOLDER)
        return place.path if place and place.path != _folder_of(file.path) else None

    def _inside(self, reference: Reference, document: Document, sprites: from_disk.SpriteSheet) -> str | None:
        """Put a sprite or a mask inside the document, and return its address there."""
        capture = self._capture(reference.url) if reference.url else None
        if not capture or not (body := self._view.site.read(capture)):
            return None
        if reference.kind is Kind.SPRITE:
            return sprites.add(body, reference.fragment) if document.media_type == media.HTML else None
        small = capture.size <= from_disk.LARGEST_MASK
        return from_disk.data_url(body, capture.media_type) + fragment_of(reference) if small else None

    def _guard(self, capture: Capture, page: Document) -> str:
        if page.media_type != media.HTML or capture.has(traits.SNAPSHOT) or capture.has(traits.SHELL):
            return ""
        scripts = (r.url for r in page.references if r.kind is SCRIPT and r.url)
        is_app = capture.has(traits.APP)
        is_routed = is_app or capture.has(traits.ROUTER) or any(map(self._is_router, scripts))
        return from_disk.router_guard(page, is_app) if is_routed else ""


def _folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


@lru_cache(maxsize=8192)
def _leads_to(folder: str, written: str) -> str | None:
    """Return the file that a browser would open for a link as written, if it is a plain relative one."""
    if _NOT_RELATIVE.search(written) or written.endswith(("/", ".")):
        return None
    return posixpath.normpath(folder + unquote(written))


class Folder:
    """Names, writes and deletes the files of one site."""

    def __init__(self, store: Store) -> None:
        self._store, self._manifest, self._layout = store, store.manifest, store.layout
        self.view = SiteView(store)
        self._rewrites = bool(self.view.fact("rewrite"))
        self._names = FileNames(
            self.view.start, self._manifest.paths_beyond_ascii(), self._is_the_users, self._manifest
        )
        self.links = FolderLinks(self.view, self._names)
        self.in_the_way: list[str] = []  # files that are not ours, and have a name that a URL wanted
        self.set_aside: list[Path] = []  # where the files that the user had edited lie now
        self.unwritten: dict[Url, str] = {}  # the files that could not be put in place, and why
        self.written = self.deleted = 0
        # A site's indexes mostly have some link that turns out dead, and cost most to scan again.
        self._indexes: dict[int, Document] = {}  # by capture
        self._room = _KEPT_REFERENCES

    def add(
        self, capture: Capture, document: Document | None, links: Sequence[Outlink], body: bytes | None
    ) -> None:
        """Write the file of a URL that has none, from what a crawl still has in memory."""
        file = self._new_file(capture)
        self._manifest.put_file(file)
        self.links.forget(capture.url)
        digest = ""
        if document and self._rewrites:
            digest = self.links.digest(capture, [link.url for link in links], [link.kind for link in links])
            if _MANY_REFERENCES <= len(document.references) <= self._room:
                self._indexes[capture.id], self._room = document, self._room - len(document.references)
        self._make(file, digest, document, None if body is None else StoredBody.of(body))

    def path_for(self, capture: Capture) -> str:
        """Return the path that a document has, or will most likely have once its run is accepted."""
        path = self._manifest.path(self.view.alias(capture.url, capture) or capture.url)
        fits = path and not media.extension(path, capture.media_type)
        return path if path and fits else self._names.propose(capture.url, capture.media_type)

    def _new_file(self, capture: Capture) -> SavedFile:
        stated_name = capture.stated_name if capture.kind == Kind.LINK else ""
        return SavedFile(capture, self._names.give(capture.url, capture.media_type, stated_name))

    def _is_the_users(self, path: str) -> bool:
        """Return whether something lies under a name that the manifest has not given."""
        whole = self._layout.at(path)
        is_ours = path == from_disk.FRONT_PAGE and from_disk.is_our_front_page(whole)
        if found := os.path.lexists(whole) and not is_ours:
            self.in_the_way.append(path)
        return found

    def assign_files(self) -> None:
        """Give each document its row among the files. Nothing is written to the folder."""
        for capture in self._manifest.documents_not_shown():
            file = self._manifest.file(capture.url)
            if file and not media.extension(file.path, capture.media_type):
                file.capture, file.linked = capture, STALE
                self._manifest.put_file(file)
                continue
            if file:  # it has become another sort of file; the old one stays until it is pruned
                file.retired = True
                self._manifest.put_file(file)
            if not self.view.alias(capture.url, capture):
                self._manifest.put_file(self._new_file(capture))

    def update(self, relink: bool = True, hash_all: bool = False) -> None:
        """Make the folder show what is stored, now that no more is expected.

        With `relink`, links are brought up to date even in files that are whole. Without `hash_all`, a
        file counts as whole if it has the size and the date that it was given.
        """
        self.links.queued_as, self.unwritten = _nothing_queued, {}
        self.assign_files()
        self.delete(self._manifest.pruned_files())
        self._update_files(relink, hash_all)
        if self.unwritten:  # links to them are live again
            self._update_files(relink, hash_all=False)
        self._indexes.clear()
        self.links.forget()
        self._write_front_page()
        self._manifest.commit()

    def _update_files(self, relink: bool, hash_all: bool) -> None:
        self.links.forget()
        for file in self._manifest.files():
            self.links.forget(file.capture.url)
            is_whole = file.linked != STALE and self._is_whole(file, hash_all)
            if not is_whole or (relink and not file.retired):
                digest = self._digest(file.capture)
                if not is_whole or digest != file.linked:
                    scanned = self._indexes.pop(file.capture.id, None)
                    self._make(file, digest, scanned if file.linked != STALE else None)
                    self._store.tick()

    def _digest(self, capture: Capture) -> str:
        is_rewritten = self._rewrites and capture.media_type in media.DOCUMENTS
        return self.links.digest(capture, *capture.link_columns()[:2]) if is_rewritten else ""

    def _is_whole(self, file: SavedFile, hashes: bool) -> bool:
        path = self._layout.at(file.path)
        try:
            found = os.stat(path)
        except OSError:
            return False
        if (found.st_size, found.st_mtime_ns) == (file.size, file.mtime) and not file.replacing:
            return not hashes or disk.sha256_of(path) == file.sha256
        if is_whole := disk.sha256_of(path) == file.sha256:
            self._record(file, path)
        return is_whole

    def _make(
        self, file: SavedFile, digest: str, document: Document | None = None, body: StoredBody | None = None
    ) -> None:
        """Write a file from its capture. If its body is lost, whatever lies there stays."""
        capture, sha256 = file.capture, file.capture.sha256
        is_snapshot = capture.has(traits.SNAPSHOT) and bool(capture.snapshot)
        if digest or is_snapshot:
            if not (document := document or self._store.document(capture, is_snapshot)):
                return
            body = StoredBody.of(self.links.rewrite(file, document) if digest else document.body)
            if is_snapshot or body.data is not document.body:
                sha256 = hashlib.sha256(body.data).hexdigest()
        if not (body := body or self._store.body(capture)):
            return
        is_new = not file.sha256
        with writing(self._layout.root):
            try:
                self._write(file, body, sha256, digest)
            except OSError as error:
                if error.errno in _OF_THE_WHOLE_DISK:
                    raise
                self.unwritten[capture.url] = f"cannot write {file.path}: {error.strerror}"
                if is_new:
                    self._manifest.drop_file(file)
                    self.links.forget(capture.url)

    def _write(self, file: SavedFile, body: StoredBody, sha256: str, digest: str) -> None:
        path, staged = self._layout.at(file.path), disk.long_path(f"{self._layout.staging}/file")
        if file.path == from_disk.FRONT_PAGE and from_disk.is_our_front_page(path):
            disk.remove(path)
        ours = self._set_aside_if_edited(file, path, sha256)
        file.sha256, file.linked = sha256, digest
        if ours == sha256:
            self._record(file, path)
            return
        try:
            if body.path:
                disk.share(body.path, staged)
            else:
                with open(staged, "wb") as output:
                    output.write(body.data)
            self._record(file, staged, replacing=ours)
            self._manifest.commit()
            disk.move(staged, path)
        except OSError:
            disk.remove(staged)  # it may be another name of a stored body
            raise
        self.written += 1
        if ours:
            file.replacing = None
            self._manifest.put_file(file)

    def _record(self, file: SavedFile, path: str, replacing: str | None = None) -> None:
        """Give a file the server's date, and store its row."""
        found = os.stat(path)
        date = _modified(file.capture)
        if date and found.st_mtime != date and found.st_nlink <= 2:  # else another URL's file shares it
            with suppress(OSError):
                os.utime(path, (found.st_atime, date))
            found = os.stat(path)
        file.size, file.mtime, file.replacing = found.st_size, found.st_mtime_ns, replacing
        self._manifest.put_file(file)

    def _set_aside_if_edited(self, file: SavedFile, path: str, coming: str = "") -> str | None:
        """Move a file out of the folder unless we wrote it. Return the hash of what stays."""
        if not os.path.isfile(path):
            return None
        found = disk.sha256_of(path)
        # A power cut leaves empty files.
        if found and (found in (file.sha256, file.replacing, coming) or not os.path.getsize(path)):
            return found
        if os.stat(path).st_nlink > 1 and (body := self._store.bodies.in_file(path, file.sha256, file.size)):
            self._store.bodies.adopt(file.sha256, body, is_large=True)  # so that the two are separate files
        wanted = self._layout.edited / os.fsdecode(file.path.encode())
        names = (wanted.with_stem(f"{wanted.stem}~{n}") if n > 1 else wanted for n in count(1))
        aside = next(name for name in names if not os.path.lexists(disk.long_path(str(name))))
        disk.move(path, disk.long_path(str(aside)))
        self.set_aside.append(aside)
        return None

    def delete(self, files: Iterable[SavedFile]) -> None:
        """Take files out of the folder. Their captures stay."""
        for file in files:
            path = self._layout.at(file.path)
            with writing(self._layout.root):
                if self._set_aside_if_edited(file, path):
                    disk.remove(path)
            with suppress(OSError):  # until a folder is not empty
                for parent in Path(file.path).parents[:-1]:
                    os.rmdir(self._layout.at(parent.as_posix()))
            self._manifest.drop_file(file)
            self.deleted += 1

    def notes(self) -> Iterator[str]:
        """Tell the user what became of their own files."""
        if self.in_the_way:
            strangers = f"{format_count(len(self.in_the_way), 'file')} that its manifest does not know"
            yield (
                f"The folder had {strangers}, such as {self.in_the_way[0]}. Nothing was overwritten: "
                "the new files have ~ in their names. For a clean copy, use another `out=DIR`."
            )
        if self.set_aside:
            edited = format_count(len(self.set_aside), "file")
            yield f"Set aside, with your changes: {edited} that had been edited in the folder."
            yield from (f"      {path}" for path in self.set_aside[:_NAMED])
        if len(self.set_aside) > _NAMED:
            yield f"      and {len(self.set_aside) - _NAMED:,} more in {self._layout.edited}"

    def _write_front_page(self) -> None:
        """Give the folder an index.html that leads to the start page, if the site has none."""
        place, path = self.links.place(self.view.start), self._layout.at(from_disk.FRONT_PAGE)
        if not place or self._manifest.has_path(from_disk.FRONT_PAGE):
            return
        content = from_disk.front_page(place.path, place.fragment)
        if not os.path.lexists(path) or from_disk.is_our_front_page(path):
            with writing(self._layout.root):
                if disk.sha256_of(path) != hashlib.sha256(content).hexdigest():
                    (staged := self._layout.staging / "front").write_bytes(content)
                    disk.move(str(staged), path)


def _modified(capture: Capture) -> int | None:
    """Return the server's Last-Modified as a Unix time, if it names a moment that has passed."""
    seconds = int(http_date(capture.last_modified or "") or 0)
    return seconds if 0 < seconds <= time.time() else None
