"""Putting files into a site's folder and taking them out, without ever losing one of the user's.

A file is written to the staging folder, its row is committed, and then it is renamed into place. Whatever a
kill leaves undone, the next `Folder.update` does. Only a file that has the hash in its row is replaced or
deleted: any other has been edited, and is set aside.
"""

import errno
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from sitecrawl.model.captures import Capture, SavedFile
from sitecrawl.model.errors import writing
from sitecrawl.model.messages import http_date
from sitecrawl.model.urls import Url
from sitecrawl.storage import disk
from sitecrawl.storage.site import Store
from sitecrawl.views import from_disk
from sitecrawl.views.folder.links import FolderLinks
from sitecrawl.views.folder.relink import Staged

# Errors that the next file would meet too.
_OF_THE_WHOLE_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)
# The names of a hard-linked file that belongs to one URL: its stored body, and its own.
_OWN_NAMES = 2


class Delivery(NamedTuple):
    """A staged file, and the row that it is for."""

    file: SavedFile
    staged: Staged


class Installer:
    """Keeps the files on disk and their rows in step."""

    def __init__(self, store: Store, links: FolderLinks) -> None:
        self._store = store
        self._manifest = store.manifest
        self._layout = store.layout
        self._links = links

        self.written = 0  # files put in place, without the front page that `Folder` writes itself
        self.deleted = 0
        self.set_aside: list[Path] = []  # where the files that the user had edited lie now
        self.unwritten: dict[Url, str] = {}  # the files that could not be put in place, and why

    def install(self, deliveries: Sequence[Delivery]) -> None:
        """Put staged files in place, with one commit for all their rows."""
        to_move = []
        for delivery in deliveries:
            is_new = not delivery.file.sha256  # read first, as `_prepare` sets the hash
            with self._skipping_on_error(delivery, is_new):
                if self._prepare(delivery):
                    to_move.append((delivery, is_new))
        if not to_move:
            return

        self._manifest.commit()
        for delivery, is_new in to_move:
            with self._skipping_on_error(delivery, is_new):
                self._move(delivery)

    def _prepare(self, delivery: Delivery) -> bool:
        """Store the row of a staged file. Return False if the folder has that very file already."""
        file, staged = delivery
        path = self._layout.at(file.path)
        if file.path == from_disk.FRONT_PAGE and from_disk.is_our_front_page(path):
            disk.remove(path)
        present = self.set_aside_if_edited(file, coming=staged.sha256)

        file.sha256 = staged.sha256
        file.linked = staged.digest
        if present == staged.sha256:
            disk.remove(staged.path)
            self._record(file, path)
            return False
        # Until the rename, the row has both hashes, so that a kill makes neither file look edited.
        self._record(file, staged.path, replacing=present)
        return True

    def _move(self, delivery: Delivery) -> None:
        file, staged = delivery
        disk.move(staged.path, self._layout.at(file.path))
        self.written += 1
        if file.replacing:
            file.replacing = None
            self._manifest.put_file(file)

    @contextmanager
    def _skipping_on_error(self, delivery: Delivery, is_new: bool) -> Iterator[None]:
        """Note a file as unwritten if an OSError stops it. An error of the whole disk is raised.

        A new file also loses its row, so that links made from now on do not lead to it.
        """
        file, staged = delivery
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
                self._links.forget(file.capture.url)

    def _record(self, file: SavedFile, path: str, replacing: str | None = None) -> None:
        """Give the file at `path` the server's date, and store its row."""
        found = os.stat(path)
        date = _modified(file.capture)
        is_shared_with_another_url = found.st_nlink > _OWN_NAMES
        if date and found.st_mtime != date and not is_shared_with_another_url:
            with suppress(OSError):
                os.utime(path, (found.st_atime, date))
            found = os.stat(path)

        file.size = found.st_size
        file.mtime = found.st_mtime_ns
        file.replacing = replacing
        self._manifest.put_file(file)

    def is_in_place(self, file: SavedFile, always_hash: bool) -> bool:
        """Return whether the folder has a file as its row says. If only its date differs, store that.

        Without `always_hash`, the size and the date that it was given are proof enough. A hard link to
        the stored body is separated from it, unless the file is large enough to stay one.
        """
        path = self._layout.at(file.path)
        try:
            found = os.stat(path)
        except OSError:
            return False
        if found.st_nlink > 1 and file.capture.is_large:  # earlier releases linked every large file
            with writing(self._layout.bodies):
                self._store.bodies.separate(file.capture.sha256, file.capture.size, path)

        looks_untouched = (found.st_size, found.st_mtime_ns) == (file.size, file.mtime) and not file.replacing
        if looks_untouched and not always_hash:
            return True
        if disk.sha256_of(path) != file.sha256:
            return False
        if not looks_untouched:
            self._record(file, path)
        return True

    def set_aside_if_edited(self, file: SavedFile, coming: str = "") -> str | None:
        """Move a file out of the folder unless we wrote it. Return the hash of what stays there.

        `coming` is the hash of what is about to take its place, which is no edit either.
        """
        path = self._layout.at(file.path)
        if not os.path.isfile(path):
            return None
        present = disk.sha256_of(path)
        is_ours = present in (file.sha256, file.replacing, coming)
        is_emptied = not os.path.getsize(path)  # as a power cut leaves it
        if present and (is_ours or is_emptied):
            return present

        if os.stat(path).st_nlink > 1:
            # It is the stored body under another name. If the edit only added to it, that can be saved.
            body = self._store.bodies.in_file(path, file.sha256, file.size)
            if body:
                self._store.bodies.adopt(file.sha256, body, is_large=True)

        aside = _free_name(self._layout.edited / os.fsdecode(file.path.encode()))
        disk.move(path, disk.long_path(str(aside)))
        self.set_aside.append(aside)
        return None

    def delete(self, file: SavedFile) -> None:
        """Take a file out of the folder, and each folder that this leaves empty. Its capture stays."""
        with writing(self._layout.root):
            if self.set_aside_if_edited(file):
                disk.remove(self._layout.at(file.path))
        with suppress(OSError):  # until a folder is not empty
            for parent in Path(file.path).parents[:-1]:
                os.rmdir(self._layout.at(parent.as_posix()))
        self._manifest.drop_file(file)
        self.deleted += 1


def _free_name(wanted: Path) -> Path:
    name = wanted
    number = 1
    while os.path.lexists(disk.long_path(str(name))):
        number += 1
        name = wanted.with_stem(f"{wanted.stem}~{number}")
    return name


def _modified(capture: Capture) -> int | None:
    """Return the server's Last-Modified as a Unix time, if it names a moment that has passed."""
    seconds = int(http_date(capture.last_modified or "") or 0)
    return seconds if 0 < seconds <= time.time() else None
