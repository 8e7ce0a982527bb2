"""Reading a saved site: its manifest, and the body of any capture, wherever that lies."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from sitecrawl.model.captures import SavedFile
from sitecrawl.model.urls import Url
from sitecrawl.storage import bodies
from sitecrawl.storage.database import Database
from sitecrawl.storage.layout import Layout, under
from sitecrawl.storage.manifest import Manifest


class BodyFile(NamedTuple):
    """A file on disk that holds a body."""

    path: str
    packed: bool = False

    def open(self) -> BinaryIO:
        return bodies.open_body(self.path) if self.packed else open(self.path, "rb")


class SavedSite:
    """One site, open for reading. It takes no lock, and changes nothing, whatever its format."""

    def __init__(self, layout: Layout, db: Database | None = None) -> None:
        self.layout, self.bodies = layout, bodies.BodyFolder(layout.bodies, layout.staging)
        self._db = db or Database(layout.manifest, write=False)
        with ExitStack() as stack:
            stack.enter_context(closing(self._db))
            self._originals = self._db.format_1_originals(layout.originals)
            self._db.upgrade()
            stack.pop_all()
        self.manifest = Manifest(self._db)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    @property
    def start(self) -> Url | None:
        """The start of the latest run. None if no run ever got its start page."""
        start: Url | None = self.manifest.fact("start")
        return start

    def path_of(self, file: SavedFile) -> str:
        """Return where a file lies, which until its batch is synced is the staging folder."""
        staged = self.layout.staged(file.path, file.stored_sha256)
        return staged if os.path.exists(staged) else self.layout.at(file.path)

    def _places(self, sha256: str) -> Iterator[BodyFile]:
        if path := self.bodies.find(sha256):
            yield BodyFile(path, bodies.is_packed(path))
        yield from (BodyFile(self.path_of(file)) for file in self.manifest.files_holding(sha256))
        yield from (BodyFile(str(original)) for original in self._originals.get(sha256, ()))

    def body(self, sha256: str) -> bytes | None:
        """Return a body as it was served, unless it is lost."""
        for place in self._places(sha256):
            with suppress(*bodies.READ_ERRORS), place.open() as file:
                if hashlib.sha256(data := file.read()).hexdigest() == sha256:
                    return data
        return None

    def body_file(self, sha256: str, check: bool = True) -> BodyFile | None:
        """Return a file that holds a body, unless the body is lost. `check` reads all of it to be sure."""
        for place in self._places(sha256):
            if check and bodies.has_hash(place.path, sha256, place.packed):
                return place
            if not check and os.path.isfile(place.path) and self.layout.holds(place.path):
                return place
        return None

    def is_intact(self, file: SavedFile) -> bool:
        """Return whether a file and its body are as they were stored.

        Only what was touched since is hashed.
        """
        return self.is_unedited(file) and all(
            self._has_body(sha256, file.stored_mtime) for sha256 in file.stored_bodies
        )

    def is_unedited(self, file: SavedFile) -> bool:
        """Return whether the file in the folder is as it was stored."""
        path = self.path_of(file)
        try:
            found = os.stat(path)
        except OSError:
            return False
        untouched = found.st_mtime_ns <= file.stored_mtime
        return found.st_size == file.stored_size and (untouched or bodies.has_hash(path, file.stored_sha256))

    def _has_body(self, sha256: str, checked_until: int) -> bool:
        path = self.bodies.find(sha256)
        return bool(path and os.stat(path).st_mtime_ns <= checked_until) or self.body_file(sha256) is not None


def last_saved(out: Path) -> Url | None:
    """Return the start of the site that was saved most recently."""
    saves = []
    for layout in under(out):
        with SavedSite(layout) as site:
            if site.start:
                saves.append((site.manifest.fact("saved"), site.start))
    return max(saves)[1] if saves else None
