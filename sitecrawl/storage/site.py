"""One saved site: open for reading, or locked for writing.

A body is stored before its capture is committed, and synced before its run is accepted. So a kill leaves at
most a spare body, and a power cut costs only bodies that the next save fetches again.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from pickle import PicklingError
from time import monotonic, sleep
from typing import Self

from sitecrawl.model import limits, media
from sitecrawl.model.captures import Capture, RunRow
from sitecrawl.model.errors import CrawlError, writing
from sitecrawl.model.messages import Body
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.storage import disk
from sitecrawl.storage.bodies import BodyFolder, StoredBody
from sitecrawl.storage.database import Database
from sitecrawl.storage.erasing import Eraser
from sitecrawl.storage.layout import Layout, under
from sitecrawl.storage.manifest import Manifest
from sitecrawl.storage.migrations import OldFile

# Seconds between syncs in the background. That much writing is all that the end of a run has to wait for.
_SYNC_EVERY = 1.0
# Seconds to wait for the lock, which `is_locked` may have for an instant.
_LOCK_WAIT = 0.2
# Seconds that a removal waits for other commands to end their reading. A search takes less.
_READERS_WAIT = 10.0
# Bytes of the largest manifest that is checked as a save opens it. Reading all of a larger one would hold
# up every resume. `verify` reads it whatever its size.
_LARGEST_CHECKED = 64 * limits.MIB


class SavedSite:
    """A site that is open for reading. It takes no lock, and changes nothing, whatever its format."""

    def __init__(self, layout: Layout, live: bool = False, check: bool = True) -> None:
        """Open a site as it is now. If it is `live`, it shows what a save adds meanwhile.

        Unless it is live, or `check` is off, all of its manifest is read first, to find any damage.
        """
        self.layout = layout
        self._checks = check and not live
        with ExitStack() as stack:  # which closes all again if a step fails
            self._db, self.bodies = self._open(stack, live)
            self._resources = stack.pop_all()
        self.manifest = Manifest(self._db)

    def _open(self, stack: ExitStack, live: bool) -> tuple[Database, BodyFolder]:
        """Open the manifest and the bodies, and leave their closing to `stack`."""
        db = stack.enter_context(closing(Database(self.layout.manifest, write=False, check=self._checks)))
        elsewhere: dict[str, list[str]] = {}
        for file in db.old_files(self.layout):
            elsewhere.setdefault(file.body, []).extend(file.body_places)
        db.upgrade()
        if not live:
            db.run("BEGIN")  # within one transaction, SQLite shows no commit after its first reading
            db.value("SELECT 1 FROM runs")
        return db, BodyFolder(self.layout.bodies, elsewhere)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def __reduce__(self) -> tuple[object, ...]:
        """Let a worker open the site too, unless a save may be changing it."""
        runs = self.manifest.runs()
        if not runs or runs[-1].ended is None:
            raise PicklingError("a save may be running")
        return _reopened, (self.layout, runs)

    @property
    def start(self) -> Url | None:
        """The start of the latest run. None if no run ever got its start page."""
        runs = self.manifest.runs()
        return runs[-1].start if runs else None

    def body(self, capture: Capture) -> StoredBody | None:
        """Return a body as it was served, unless it is lost."""
        return self.bodies.get(capture.sha256, capture.size)

    def read(self, capture: Capture) -> bytes | None:
        body = self.body(capture)
        return body.read() if body else None

    def document(
        self, capture: Capture, snapshot: bool = False, edit: Callable[[bytes], bytes] | None = None
    ) -> Document | None:
        """Parse a capture's body, as `BodyFolder.document` does."""
        return self.bodies.document(capture, snapshot, edit)

    def is_whole(self, capture: Capture) -> bool:
        """Return whether a capture's body, and its snapshot if it has one, can be read."""
        if not self.body(capture):
            return False
        return not capture.snapshot or self.bodies.get(capture.snapshot) is not None

    def body_in_folder(self, capture: Capture) -> StoredBody | None:
        """Return a body from the folder, if a file there still is that body as it was served."""
        path = self.manifest.path(capture.url)
        if not path:
            return None
        return self.bodies.in_file(self.layout.at(path), capture.sha256, capture.size)


def is_locked(layout: Layout) -> bool:
    """Return whether a process is writing to a site."""
    return disk.is_locked(layout.lock)


def _reopened(layout: Layout, runs: list[RunRow]) -> SavedSite:
    site = SavedSite(layout)
    if site.manifest.runs() != runs:
        raise CrawlError("a save has begun meanwhile")
    return site


class Store(SavedSite):
    """A site that is open for writing, and locked against other writers."""

    def __init__(self, layout: Layout) -> None:
        self._syncer = ThreadPoolExecutor(1)
        self._syncing: Future[None] | None = None
        self._next_sync = 0.0
        with writing(layout.out):
            super().__init__(layout, live=True)
        self.eraser = Eraser(self._db)

    def _open(self, stack: ExitStack, live: bool) -> tuple[Database, BodyFolder]:
        """Take the lock, bring the site to the current format, and empty its staging folder."""
        layout = self.layout
        layout.state.mkdir(parents=True, exist_ok=True)
        refusal = f"another run is already saving {layout.name} in {layout.out}"
        stack.enter_context(disk.locked(layout.lock, refusal, _LOCK_WAIT))

        is_small = not layout.manifest.exists() or layout.manifest.stat().st_size < _LARGEST_CHECKED
        db = stack.enter_context(closing(Database(layout.manifest, write=True, check=is_small)))
        stack.enter_context(self._syncer)
        bodies = BodyFolder(layout.bodies, {})
        _migrate(layout, db, bodies)

        with suppress(OSError):
            disk.remove_tree(layout.staging)
        layout.staging.mkdir(exist_ok=True)
        stack.callback(_empty, layout.staging)
        return db, bodies

    def on_close(self, callback: Callable[[], None]) -> None:
        """Have something done while the lock is still held."""
        self._resources.callback(callback)

    def add(self, capture: Capture, body: Body | None = None, snapshot: Body | None = None) -> Capture:
        """Record an answer, unless it repeats its URL's latest. Return the capture that stands for it.

        One that would replace a document is held until the run is accepted.
        """
        answers = self.manifest.answers(capture.url)
        latest = answers[0] if answers else None
        latest_document = next((answer for answer in answers if answer.sha256), None)

        self.add_bodies(capture, body, snapshot, latest_document)
        if latest_document:
            self.manifest.drop_held(capture.url)

        if latest and latest.is_same_answer(capture):
            capture.id = latest.id
            capture.run = latest.run
            capture.fetched = latest.fetched
            capture.seen = latest.seen
            if capture.sha256 and capture != latest:
                self.manifest.update_capture(capture)
        else:
            capture.held = latest_document is not None
            capture.seen = max(capture.fetched, latest.seen if latest else 0)  # the clock may have gone back
            self.manifest.add_capture(capture)
        return capture

    def add_bodies(
        self, capture: Capture, body: Body | None, snapshot: Body | None, earlier: Capture | None
    ) -> None:
        """Store a capture's bodies, compressed against those of an `earlier` version if there is one."""
        with writing(self.layout.bodies):
            if body and capture.is_large:
                self.bodies.add_large(body)
            elif body:
                self.bodies.add(body, like=earlier.sha256 if earlier else None)
            if snapshot:
                self.bodies.add(snapshot, like=earlier.snapshot if earlier else None)

    def mend(self, capture: Capture) -> bool:
        """Take a lost body back from the folder, if that has it. Return whether the capture is whole now."""
        if self.is_whole(capture):
            return True
        body = self.body_in_folder(capture)
        if not body:
            return False
        with writing(self.layout.bodies):
            self.bodies.adopt(capture.sha256, body, capture.is_large)
        return self.is_whole(capture)

    def tick(self) -> None:
        """Sync in the background now and then, so that little is left to wait for at the end."""
        is_syncing = self._syncing is not None and not self._syncing.done()
        if monotonic() >= self._next_sync and not is_syncing:
            self._begin_sync()

    def sync(self) -> None:
        """Wait until all that is written is on the disk."""
        with writing(self.layout.state):
            self._begin_sync().result()

    def _begin_sync(self) -> Future[None]:
        if self._syncing:
            with writing(self.layout.state):
                self._syncing.result()  # which raises if the last one failed
        if not self.layout.manifest.exists():
            raise CrawlError(f"the folder {self.layout.state} vanished during the run; save the site again")

        # Closing any handle of the manifest itself would drop SQLite's lock on it. Commits go to its log,
        # which holds no lock, and SQLite syncs the manifest whenever it moves them there.
        files = [*self.bodies.take_unsynced(), f"{self.layout.manifest}-wal"]
        self._next_sync = monotonic() + _SYNC_EVERY
        self._syncing = self._syncer.submit(disk.sync, self.layout.state, files)
        return self._syncing

    def wait_for_readers(self) -> None:
        """Wait until no reader sees an earlier state. Raise if one goes on for long, as an export may."""
        deadline = monotonic() + _READERS_WAIT
        while self._db.has_readers_behind():
            if monotonic() > deadline:
                raise self._still_read()
            sleep(_LOCK_WAIT)

    def compact(self) -> None:
        """Leave nothing that was deleted in the manifest's files."""
        if not self._db.compact():
            raise self._still_read()
        self.sync()

    def _still_read(self) -> CrawlError:
        return CrawlError(
            f"another command is still reading {self.layout.name}, so what was taken out is not yet erased. "
            "When that has ended, run this command again"
        )

    def remove_spare_bodies(self) -> None:
        """Delete the bodies that no capture has. While an export may still need them, that is put off."""
        if self._db.has_readers_behind():
            return
        with writing(self.layout.bodies):
            spare = self.bodies.set_free(self.manifest.body_hashes())
            if spare:
                self.sync()
            for name in spare:
                self.bodies.remove(name)


def _migrate(layout: Layout, db: Database, bodies: BodyFolder) -> None:
    """Bring a site to the current format, in the order that `migrations` explains."""
    for file in db.old_files(layout):
        _take_in_body(file, bodies)
        if disk.sha256_of(file.staged) == file.sha256:
            with suppress(OSError):  # the folder can make it again
                disk.move(file.staged, file.path)

    if taken_in := bodies.take_unsynced():
        disk.sync(layout.state, taken_in)
    db.upgrade()
    with suppress(OSError):
        disk.remove_tree(layout.originals)


def _take_in_body(file: OldFile, bodies: BodyFolder) -> None:
    is_large = file.size > limits.MIB and file.media_type not in media.DOCUMENTS
    for place in file.body_places:
        if body := bodies.in_file(place, file.body, file.size):
            bodies.adopt(file.body, body, is_large)
            return


def _empty(folder: Path) -> None:
    with suppress(OSError):
        for file in folder.iterdir():
            disk.remove(str(file))


def last_saved(out: Path) -> Url | None:
    """Return the start of the site that was saved most recently."""
    runs: list[RunRow] = []
    for layout in under(out):
        with SavedSite(layout) as site:
            runs += site.manifest.runs()
    if not runs:
        return None
    return max(runs, key=lambda run: run.started).start
