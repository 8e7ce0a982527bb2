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
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from operator import methodcaller
from pathlib import Path

from sitecrawl import workers
from sitecrawl.crawling.prescan import PrescannedPage
from sitecrawl.model import media, urls
from sitecrawl.model.captures import STALE, Capture, SavedFile
from sitecrawl.model.errors import writing
from sitecrawl.model.formatting import format_count
from sitecrawl.model.kinds import LINK, SCRIPT, Kind
from sitecrawl.model.messages import http_date
from sitecrawl.model.records import Outlink
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.parsing.document import Document
from sitecrawl.storage import disk
from sitecrawl.storage.bodies import StoredBody
from sitecrawl.storage.scratch import SpillingCache
from sitecrawl.storage.site import Store
from sitecrawl.storage.view import SiteView
from sitecrawl.views import from_disk
from sitecrawl.views.folder import relink
from sitecrawl.views.folder.relink import GO_INSIDE, NO_FILE, FileMaker, Order, Staged
from sitecrawl.views.names import FileNames
from sitecrawl.views.rewrite import Place

_NAMED = 10  # edited files, in a summary
_BATCH = 100  # files whose rows are committed together
_LARGEST_IN_A_BATCH = 20_000  # bytes; beside the work on a larger file, a commit costs nothing
_OF_THE_WHOLE_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)


class FolderLinks:
    """Says which file stands for a URL. It only reads the store."""

    def __init__(self, view: SiteView, names: FileNames) -> None:
        self._view, self._names, self._manifest = view, names, view.site.manifest
        self._places = SpillingCache[Place | None]()
        self._embedded = SpillingCache[Capture | None]()  # scripts, sprites and masks
        self._hosts: set[str] = set()  # that anything was captured from
        self.queued_as: Callable[[Url], Kind | None] | None = None  # while a crawl runs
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
        if kind in NO_FILE:
            has_files = kind is Kind.FOLDER and urls.host(url) in self._hosts
            return Place(self._names.folder(url)) if has_files else None
        if url in self._places:
            return self._places[url]
        if urls.host(url) not in self._hosts and not (self.queued_as and self.queued_as(url)):
            return None
        if not self.queued_as and self._view.is_unknown(url):  # after an early stop, most are
            return None
        if self._places.recall(url):
            return self._places[url]
        end, fragment, answer = self._view.resolve(url)
        path = self._manifest.path(end) if answer else None
        if not path and self.queued_as and (queued_as := self.queued_as(end)):
            path = self._names.propose(end, media.guess(end, queued_as))
        place = self._places[url] = Place(path, fragment) if path else None
        return place

    def capture(self, url: Url) -> Capture | None:
        if url not in self._embedded and not self._embedded.recall(url):
            self._embedded[url] = found.capture if (found := self._view.find(url)) else None
        return self._embedded[url]

    def order(self, file: SavedFile, links: Sequence[Url], kinds: Sequence[Kind]) -> Order:
        """Gather all that the rewriting of a document depends on."""
        found = list(map(self.place, links, kinds))
        places = {
            url: place for url, kind, place in zip(links, kinds, found, strict=True) if kind not in NO_FILE
        }
        scripts = [url for url, kind in zip(links, kinds, strict=True) if kind is SCRIPT]
        inside = [url for url, kind in zip(links, kinds, strict=True) if kind in GO_INSIDE]
        embedded = {url: self.capture(url) for url in scripts + inside}
        parts = [place.path + place.fragment if place else "" for place in found]
        parts += [relink.script_charset(embedded[url], file.capture) or "" for url in scripts]
        parts += [traits.ROUTER for url in scripts if relink.is_router(embedded[url])]
        parts += [capture.sha256 for url in inside if (capture := embedded[url])]
        digest = hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]
        return Order(file.capture, file.path, digest, places, embedded)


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
        self.pool = workers.Pool(FileMaker(self._layout, self.links), partial(FileMaker, self._layout))
        store.on_close(self.pool.close)

    async def add(
        self, capture: Capture, document: Document | None, links: Sequence[Outlink], body: bytes | None
    ) -> None:
        """Write the file of a URL that has none, from what a crawl still has in memory."""
        file = self._new_file(capture)
        self._manifest.put_file(file)
        self.links.forget(capture.url)
        if not document:
            self._copy(file, None if body is None else StoredBody.of(body))
            return
        order, staged = self._order(file, [one.url for one in links], [one.kind for one in links]), None
        if isinstance(document, PrescannedPage):
            staged = await self.pool.offer(methodcaller("stage", order), size=0)
        with writing(self._layout.root):
            staged = staged or self.pool.job.stage(order, document)
        assert staged
        self._install([(file, order.digest, staged)])

    def _order(self, file: SavedFile, links: Sequence[Url], kinds: Sequence[Kind]) -> Order:
        is_rewritten = self._rewrites and file.capture.media_type in media.DOCUMENTS
        return (
            self.links.order(file, links, kinds)
            if is_rewritten
            else Order(file.capture, file.path, "", {}, {})
        )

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
        self.links.queued_as, self.unwritten = None, {}
        self.assign_files()
        self.delete(self._manifest.pruned_files())
        self._update_files(relink, hash_all)
        if self.unwritten:  # links to them are live again
            self._update_files(relink, hash_all=False)
        self.links.forget()
        self._write_front_page()
        self._manifest.commit()

    def _update_files(self, relink: bool, hash_all: bool) -> None:
        self.links.forget()
        due: deque[tuple[SavedFile, str]] = deque()

        def calls() -> Iterator[tuple[Callable[[FileMaker], Staged | None], int]]:
            for file, order in self._outdated(relink, hash_all):
                if order.digest or file.capture.shows_snapshot:
                    due.append((file, order.digest))
                    yield methodcaller("stage", order), file.capture.size
                else:
                    self._copy(file)
                    self._store.tick()

        batch: list[tuple[SavedFile, str, Staged]] = []
        try:
            with writing(self._layout.root):
                for staged in self.pool.each(calls()):
                    file, digest = due.popleft()
                    if staged:  # else its body is lost, and whatever lies in the folder stays
                        batch.append((file, digest, staged))
                    if len(batch) >= _BATCH or file.capture.size > _LARGEST_IN_A_BATCH:
                        full, batch = batch, []
                        self._install(full)
                        self._store.tick()
        finally:
            self._install(batch)  # even on a full disk, so that the next try has less to do

    def _outdated(self, relink: bool, hash_all: bool) -> Iterator[tuple[SavedFile, Order]]:
        for file in self._manifest.files():
            self.links.forget(file.capture.url)
            is_whole = file.linked != STALE and self._is_whole(file, hash_all)
            if not is_whole or (relink and not file.retired):
                order = self._order(file, *file.capture.link_columns()[:2])
                if not is_whole or order.digest != file.linked:
                    yield file, order

    def _is_whole(self, file: SavedFile, hashes: bool) -> bool:
        path = self._layout.at(file.path)
        try:
            found = os.stat(path)
        except OSError:
            return False
        if found.st_nlink > 1 and file.capture.is_large:  # earlier releases linked every large file
            with writing(self._layout.bodies):
                self._store.bodies.separate(file.capture.sha256, file.capture.size, path)
        if (found.st_size, found.st_mtime_ns) == (file.size, file.mtime) and not file.replacing:
            return not hashes or disk.sha256_of(path) == file.sha256
        if is_whole := disk.sha256_of(path) == file.sha256:
            self._record(file, path)
        return is_whole

    def _copy(self, file: SavedFile, body: StoredBody | None = None) -> None:
        """Write a file as it was served. If its body is lost, whatever lies there stays."""
        if body := body or self._store.body(file.capture):
            if body.path:  # an edited file may be this very body under another name
                with suppress(OSError):  # `_install` meets the error again
                    self._set_aside_if_edited(file, self._layout.at(file.path), file.capture.sha256)
            with writing(self._layout.root):
                staged = relink.stage(self._layout, body, file.capture.sha256)
            self._install([(file, "", staged)])

    def _install(self, batch: Sequence[tuple[SavedFile, str, Staged]]) -> None:
        """Put staged files in place, each with its digest."""
        moves = []
        for file, digest, staged in batch:
            is_new = not file.sha256
            with self._placing(file, staged, is_new):
                if self._prepare(file, digest, staged):
                    moves.append((file, staged, is_new))
        if moves:
            self._manifest.commit()
        for file, staged, is_new in moves:
            with self._placing(file, staged, is_new):
                disk.move(staged.path, self._layout.at(file.path))
                self.written += 1
                if file.replacing:
                    file.replacing = None
                    self._manifest.put_file(file)

    def _prepare(self, file: SavedFile, digest: str, staged: Staged) -> bool:
        """Store the row of a staged file. Return False if the folder has that very file already."""
        path = self._layout.at(file.path)
        if file.path == from_disk.FRONT_PAGE and from_disk.is_our_front_page(path):
            disk.remove(path)
        ours = self._set_aside_if_edited(file, path, staged.sha256)
        file.sha256, file.linked = staged.sha256, digest
        if ours == staged.sha256:
            disk.remove(staged.path)
            self._record(file, path)
            return False
        self._record(file, staged.path, replacing=ours)
        return True

    @contextmanager
    def _placing(self, file: SavedFile, staged: Staged, is_new: bool) -> Iterator[None]:
        """Let an error cost only this file, unless it is one of the whole disk."""
        try:
            yield
        except OSError as error:
            with writing(self._layout.root):
                disk.remove(staged.path)  # it may be another name of a stored body
                if error.errno in _OF_THE_WHOLE_DISK:
                    raise
            self.unwritten[file.capture.url] = f"cannot write {file.path}: {error.strerror}"
            if is_new:
                self._manifest.drop_file(file)
                self.links.forget(file.capture.url)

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

    def front_place(self) -> Place | None:
        return self.links.place(self.view.start) or self.links.place(self.view.front)

    def _write_front_page(self) -> None:
        """Give the folder an index.html that leads to the start page, if the site has none."""
        place = self.front_place()
        path = self._layout.at(from_disk.FRONT_PAGE)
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
