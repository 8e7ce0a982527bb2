"""Writing to a saved site so that its files and its manifest agree, whenever the process dies.

A file is written to the staging folder and its row is committed. Once a batch of those is synced, each is
renamed into place. The next run finishes any rename whose row was committed, and deletes whatever else is
staged. So neither a kill nor a power cut leaves a torn file under a final name, or a file without a row.

Every capture keeps its body. One that lies in the folder as served is stored nowhere else, until its
file is replaced or deleted.
"""

import errno
import os
import shutil
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

from sitecrawl.model import limits, media
from sitecrawl.model.captures import SavedFile
from sitecrawl.model.errors import CrawlError, writing
from sitecrawl.model.messages import Body
from sitecrawl.model.urls import Url
from sitecrawl.storage import bodies, disk
from sitecrawl.storage.database import Database
from sitecrawl.storage.disk import locked
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import SavedSite

_BATCH_SECONDS = 0.5


class _Staged(NamedTuple):
    file: SavedFile
    old: SavedFile | None
    spooled: Body | None  # which must be told where its file goes


class Store:
    """One site, open for writing, and locked against other runs."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.unplaced: dict[Url, str] = {}  # the files that could not be renamed into place, and why
        self._staged: dict[str, _Staged] = {}  # by their place in the staging folder
        self._unsynced: list[str] = []
        self._batch: tuple[Future[None], dict[str, _Staged], float] | None = None
        self._next_batch, self._had_root = 0.0, layout.root.is_dir()
        with ExitStack() as stack, writing(layout.out):
            layout.staging.mkdir(parents=True, exist_ok=True)
            stack.enter_context(
                locked(layout.lock, f"another run is already saving {layout.name} in {layout.out}")
            )
            # Reading all of a huge manifest would hold up every resume. `verify` does read it.
            is_small = not layout.manifest.exists() or layout.manifest.stat().st_size < 64 * limits.MIB
            db = stack.enter_context(closing(Database(layout.manifest, write=True, check=is_small)))
            _copy_originals(db, layout)
            self.site = SavedSite(layout, db)
            self.manifest = self.site.manifest
            shutil.rmtree(layout.originals, ignore_errors=True)
            self._recover()
            self._syncer = stack.enter_context(ThreadPoolExecutor(1))
            self._open = stack.pop_all()

    def _recover(self) -> None:
        if any(run.ended is None for run in self.manifest.runs()[-1:]):
            for sha256 in self.manifest.body_hashes(since=self.manifest.fact("synced") or 0):
                path = self.site.bodies.find(sha256)
                if path and not bodies.has_hash(path, sha256, bodies.is_packed(path)):
                    self.site.bodies.remove(sha256)  # torn by a power cut
        if names := set(os.listdir(self.layout.staging)):
            for file in self.manifest.latest_files():
                path = self.layout.staged(file.path, file.stored_sha256)
                if os.path.basename(path) in names and bodies.has_hash(path, file.stored_sha256):
                    try:
                        bodies.move(path, self.layout.at(file.path))
                    except OSError:  # it counts as damaged, and is fetched again
                        self.preserve(file)
            shutil.rmtree(self.layout.staging)
            self.layout.staging.mkdir()

    def put(self, file: SavedFile, body: Body, relinked: bytes | None, old: SavedFile | None) -> None:
        """Store `file` in place of `old`, and commit. `relinked` is None if it stays as served."""
        content = body if relinked is None else Body(relinked)
        file.stored_size, file.stored_sha256 = content.size, content.sha256
        staged = self.layout.staged(file.path, file.stored_sha256)
        if old and self.site.path_of(old) != self.layout.at(old.path):
            self.flush()
        with writing(self.layout.root):
            if old and old.path == file.path and old.stored_sha256 != file.stored_sha256:
                self.preserve(old)
            if not file.as_served:
                self.keep_body(body)
            if content.path:
                content.path = content.path.replace(staged)
            else:
                with open(staged, "wb") as output:
                    output.write(content.read())
            file.stored_mtime = os.stat(staged).st_mtime_ns
        self.manifest.put_file(file)
        self.manifest.commit()
        self._staged[staged] = _Staged(file, old, content if content.path else None)

    def tick(self) -> None:
        """Put a batch in place if it is synced, and begin to sync the next, without waiting for the disk."""
        if self._batch and self._batch[0].done():
            self._place_batch()
        if not self._batch and self._staged and time.monotonic() >= self._next_batch:
            self._begin_batch()

    def flush(self) -> None:
        """Sync all that is written, and put it in place."""
        self._place_batch()
        self._begin_batch()
        self._place_batch()

    def place_now(self) -> None:
        """Put what is staged in place before it is synced, for code that reads a file as its item passes."""
        self._place_batch()
        staged, self._staged = self._staged, {}
        self._unsynced += [self.layout.at(one.file.path) for one in staged.values()]
        self._place(staged)

    def _begin_batch(self) -> None:
        self._check_folder()
        files = [*self._staged, *self._unsynced, str(self.layout.manifest), f"{self.layout.manifest}-wal"]
        self._batch = self._syncer.submit(disk.sync, self.layout.state, files), self._staged, time.time()
        self._staged, self._unsynced, self._next_batch = {}, [], time.monotonic() + _BATCH_SECONDS

    def _place_batch(self) -> None:
        if self._batch:
            (synced, staged, began), self._batch = self._batch, None
            with writing(self.layout.root):
                synced.result()
            self.manifest.set_facts(synced=began)
            self._place(staged)

    def _check_folder(self) -> None:
        if not self.layout.manifest.exists() or (self._had_root and not self.layout.root.is_dir()):
            raise CrawlError(f"the folder {self.layout.root} vanished during the run; save the site again")

    def _place(self, staged: dict[str, _Staged]) -> None:
        self._check_folder()
        for path, (file, old, spooled) in staged.items():
            try:
                bodies.move(path, self.layout.at(file.path))
            except OSError as error:
                with writing(self.layout.root):
                    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
                        raise
                    self.preserve(file)
                    os.unlink(path)
                self.unplaced[file.url] = f"cannot write {file.path}: {error.strerror}"
                self.manifest.put_file(old) if old else self.manifest.drop_file(file.url)
            else:
                self._had_root = True
                if spooled:
                    spooled.path = Path(self.layout.at(file.path))

    def put_extra(self, path: str, content: bytes) -> None:
        """Write a file of our own making, which has no capture and no row, unless it is there already."""
        final, staged = Path(self.layout.at(path)), self.layout.staging / "extra"
        with writing(self.layout.root):
            if not final.exists() or final.read_bytes() != content:
                staged.write_bytes(content)
                bodies.move(str(staged), str(final))

    def keep_body(self, body: Body) -> None:
        """Store a body under its hash, unless it is there already, and whole."""
        path = self.site.bodies.find(body.sha256)
        if not path or not bodies.has_hash(path, body.sha256, bodies.is_packed(path)):
            with writing(self.layout.bodies):
                self._unsynced.append(self.site.bodies.add(body.sha256, body.read()))

    def preserve(self, file: SavedFile) -> None:
        """Copy the body out of a file that is about to go, if it lies there as served."""
        if not file.as_served or not self.site.is_unedited(file):
            return
        path = self.site.path_of(file)
        if file.stored_size <= limits.MIB or file.capture.media_type in media.DOCUMENTS:
            self.keep_body(Body(Path(path).read_bytes()))
        elif not self.site.bodies.find(file.stored_sha256):
            with writing(self.layout.bodies):
                self._unsynced.append(self.site.bodies.add_file(file.stored_sha256, path))

    def delete(self, file: SavedFile) -> None:
        """Take a file out of the folder. Its capture stays."""
        path = Path(self.layout.at(file.path))
        with writing(self.layout.root):
            self.preserve(file)
            path.unlink(missing_ok=True)
        with suppress(OSError):  # until a folder is not empty
            while (path := path.parent) != self.layout.root:
                path.rmdir()
        self.manifest.drop_file(file.url)

    def remove_spare_bodies(self) -> None:
        """Delete the stored bodies that no capture has, or that lie in the folder too."""
        hashes, needed = self.manifest.body_hashes(), ""
        for sha256 in self.site.bodies.hashes():
            while needed < sha256 and (following := next(hashes, None)):  # both come in order
                needed = following
            if sha256 != needed or any(map(self.site.is_unedited, self.manifest.files_holding(sha256))):
                with writing(self.layout.bodies):
                    self.site.bodies.remove(sha256)

    def close(self) -> None:
        with closing(self._open), suppress(CrawlError):
            if self._staged or self._batch:  # the run has failed, but what it saved is good
                self.flush()


def _copy_originals(db: Database, layout: Layout) -> None:
    """Take the first step of migrating from format 1, which migrations.py describes."""
    folder, added = bodies.BodyFolder(layout.bodies, layout.staging), []
    for sha256, paths in db.format_1_originals(layout.originals).items():
        if whole := next((path for path in paths if bodies.has_hash(str(path), sha256)), None):
            added.append(folder.add(sha256, whole.read_bytes()))
    if added:
        disk.sync(layout.state, added)
