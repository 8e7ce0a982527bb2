"""One saved site: open for reading, or locked for writing.

A body is stored before its capture is committed, and synced before its run is accepted. So a kill leaves at
most a spare body, and a power cut costs only bodies that the next save fetches again.
"""

import shutil
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from pickle import PicklingError
from time import monotonic
from typing import Self

from sitecrawl.model import limits, media
from sitecrawl.model.captures import Capture, RunRow
from sitecrawl.model.errors import CrawlError, writing
from sitecrawl.model.messages import Body
from sitecrawl.model.urls import Url
from sitecrawl.storage import disk
from sitecrawl.storage.bodies import BodyFolder, StoredBody
from sitecrawl.storage.database import Database
from sitecrawl.storage.layout import Layout, under
from sitecrawl.storage.manifest import Manifest

_SYNC_EVERY = 1.0  # seconds


class SavedSite:
    """A site that is open for reading. It takes no lock, and changes nothing, whatever its format."""

    def __init__(self, layout: Layout, live: bool = False) -> None:
        """Open a site as it is now. If it is `live`, it shows what a save adds meanwhile."""
        self.layout = layout
        with ExitStack() as stack:
            self._db = stack.enter_context(closing(Database(layout.manifest, write=False, check=not live)))
            elsewhere: dict[str, list[str]] = {}
            for file in self._db.old_files(layout):
                elsewhere.setdefault(file.body, []).extend(file.body_places)
            self._db.upgrade()
            self.bodies, self.manifest = BodyFolder(layout.bodies, elsewhere), Manifest(self._db)
            self.document = self.bodies.document
            if not live:
                self._db.run("BEGIN")
            self._open = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open.close()

    def __reduce__(self) -> tuple[object, ...]:
        """Let a worker open the site too, unless a save may be changing it."""
        if not (runs := self.manifest.runs()) or runs[-1].ended is None:
            raise PicklingError("a save may be running")
        return _reopened, (self.layout, runs)

    @property
    def start(self) -> Url | None:
        """The start of the latest run. None if no run ever got its start page."""
        return next((run.start for run in reversed(self.manifest.runs())), None)

    def body(self, capture: Capture) -> StoredBody | None:
        """Return a body as it was served, unless it is lost."""
        return self.bodies.get(capture.sha256, capture.size)

    def read(self, capture: Capture) -> bytes | None:
        return body.read() if (body := self.body(capture)) else None

    def is_whole(self, capture: Capture) -> bool:
        """Return whether a capture's body, and its snapshot if it has one, can be read."""
        return bool(self.body(capture) and (not capture.snapshot or self.bodies.get(capture.snapshot)))

    def body_in_folder(self, capture: Capture) -> StoredBody | None:
        """Return a body from the folder, if a file there still is that body as it was served."""
        path = self.manifest.path(capture.url)
        return self.bodies.in_file(self.layout.at(path), capture.sha256, capture.size) if path else None


def _reopened(layout: Layout, runs: list[RunRow]) -> SavedSite:
    site = SavedSite(layout)
    if site.manifest.runs() != runs:
        raise CrawlError("a save has begun meanwhile")
    return site


class Store(SavedSite):
    """A site that is open for writing, and locked against other writers."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.bodies = layout, BodyFolder(layout.bodies, {})
        self.document = self.bodies.document
        self._syncing: Future[None] | None = None
        self._next_sync = 0.0
        with ExitStack() as stack, writing(layout.out):
            layout.state.mkdir(parents=True, exist_ok=True)
            refusal = f"another run is already saving {layout.name} in {layout.out}"
            stack.enter_context(disk.locked(layout.lock, refusal))
            # Reading all of a huge manifest would hold up every resume. `verify` does read it.
            is_small = not layout.manifest.exists() or layout.manifest.stat().st_size < 64 * limits.MIB
            self._db = stack.enter_context(closing(Database(layout.manifest, write=True, check=is_small)))
            self._syncer = stack.enter_context(ThreadPoolExecutor(1))
            self._migrate()
            self.manifest = Manifest(self._db)
            shutil.rmtree(layout.staging, ignore_errors=True)
            layout.staging.mkdir(exist_ok=True)
            stack.callback(_empty, layout.staging)
            self._open = stack.pop_all()

    def on_close(self, callback: Callable[[], None]) -> None:
        """Have something done while the lock is still held."""
        self._open.callback(callback)

    def _migrate(self) -> None:
        for file in self._db.old_files(self.layout):
            places = (self.bodies.in_file(place, file.body, file.size) for place in file.body_places)
            if body := next(filter(None, places), None):
                is_large = file.size > limits.MIB and file.media_type not in media.DOCUMENTS
                self.bodies.adopt(file.body, body, is_large)
            if disk.sha256_of(file.staged) == file.sha256:
                with suppress(OSError):  # the folder can make it again
                    disk.move(file.staged, file.path)
        if self.bodies.unsynced:
            self.sync()
        self._db.upgrade()
        shutil.rmtree(self.layout.originals, ignore_errors=True)

    def add(self, capture: Capture, body: Body | None = None, snapshot: Body | None = None) -> Capture:
        """Record an answer, unless it repeats its URL's latest. Return the capture that stands for it.

        One that would replace a document is held until the run is accepted.
        """
        answers = self.manifest.answers(capture.url)
        earlier = answers[-1] if answers and answers[-1].sha256 else None
        with writing(self.layout.bodies):
            if body and capture.is_large:
                self.bodies.add_large(body)
            elif body:
                self.bodies.add(body, earlier.sha256 if earlier else None)
            if snapshot:
                self.bodies.add(snapshot, earlier.snapshot if earlier else None)
        if earlier:
            self.manifest.drop_held(capture.url)
        if answers and _answer(answers[0]) == _answer(capture):
            capture.id, capture.run, capture.fetched = answers[0].id, answers[0].run, answers[0].fetched
            if capture.sha256 and capture != answers[0]:
                self.manifest.update_capture(capture)
        else:
            capture.held = earlier is not None
            self.manifest.add_capture(capture)
        return capture

    def mend(self, capture: Capture) -> bool:
        """Take a lost body back from the folder, if that has it. Return whether the capture is whole now."""
        if self.is_whole(capture):
            return True
        if body := self.body_in_folder(capture):
            with writing(self.layout.bodies):
                self.bodies.adopt(capture.sha256, body, capture.is_large)
        return bool(body) and self.is_whole(capture)

    def tick(self) -> None:
        """Sync in the background now and then, so that little is left to wait for at the end."""
        if monotonic() >= self._next_sync and (not self._syncing or self._syncing.done()):
            self._begin_sync()

    def sync(self) -> None:
        """Wait until all that is written is on the disk."""
        with writing(self.layout.state):
            self._begin_sync().result()

    def _begin_sync(self) -> Future[None]:
        if self._syncing:
            with writing(self.layout.state):
                self._syncing.result()
        if not self.layout.manifest.exists():
            raise CrawlError(f"the folder {self.layout.state} vanished during the run; save the site again")
        # Closing any handle of the manifest itself would drop SQLite's lock on it. Commits go to its log,
        # which holds no lock, and SQLite syncs the manifest whenever it moves them there.
        files = [*self.bodies.unsynced, f"{self.layout.manifest}-wal"]
        self.bodies.unsynced, self._next_sync = [], monotonic() + _SYNC_EVERY
        self._syncing = self._syncer.submit(disk.sync, self.layout.state, files)
        return self._syncing

    def remove_spare_bodies(self) -> None:
        """Delete the bodies that no capture has. While an export may still need them, that is put off."""
        if self._db.has_readers_behind():
            return
        with writing(self.layout.bodies):
            if spare := self.bodies.spare(self.manifest.body_hashes()):
                self.sync()
                for name in spare:
                    self.bodies.remove(name)


def _empty(folder: Path) -> None:
    with suppress(OSError):
        for file in folder.iterdir():
            disk.remove(str(file))


def _answer(capture: Capture) -> tuple[object, ...]:
    return capture.status, capture.location, capture.sha256, capture.content_type, capture.snapshot


def last_saved(out: Path) -> Url | None:
    """Return the start of the site that was saved most recently."""
    saves = []
    for layout in under(out):
        with SavedSite(layout) as site:
            saves += [(run.started, run.start) for run in site.manifest.runs()]
    return max(saves)[1] if saves else None
