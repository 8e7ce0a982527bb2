"""Writing to a saved site so that its files and its manifest agree, whenever the process dies.

A file is written to the staging folder, then its row is committed, then it is renamed into place. The
next run finishes any rename whose row was committed, and deletes whatever else is staged.

Every capture keeps its body. One that lies in the folder as served is stored nowhere else, until its
file is replaced or deleted.
"""

import hashlib
import os
import shutil
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sitecrawl import limits
from sitecrawl.download.body import Body
from sitecrawl.errors import CrawlError, writing
from sitecrawl.parsing import media
from sitecrawl.storage import bodies
from sitecrawl.storage.database import Database
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.rows import SavedFile
from sitecrawl.storage.site import SavedSite


class Store:
    """One site, open for writing, and locked against other runs."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        with ExitStack() as stack, writing(layout.out):
            layout.staging.mkdir(parents=True, exist_ok=True)
            try:
                # The system drops this lock with the process that holds it.
                stack.enter_context(FileLock(layout.lock, blocking=False, thread_local=False))
            except Timeout:
                raise CrawlError(f"another run is already saving {layout.name} in {layout.out}") from None
            db = stack.enter_context(closing(Database(layout.manifest, write=True)))
            _copy_originals(db, layout)
            self.site = SavedSite(layout, db)
            self.manifest = self.site.manifest
            shutil.rmtree(layout.originals, ignore_errors=True)
            self._recover()
            self._open = stack.pop_all()

    def _recover(self) -> None:
        if staged := {str(path) for path in self.layout.staging.iterdir()}:
            for file in self.manifest.files():
                path = str(Path(self._staged(file)))
                if path in staged and bodies.has_hash(path, file.stored_sha256):
                    bodies.move(path, self.layout.at(file.path))
            shutil.rmtree(self.layout.staging)
            self.layout.staging.mkdir()

    def _staged(self, file: SavedFile) -> str:
        name = hashlib.sha256(f"{file.path} {file.stored_sha256}".encode()).hexdigest()[:32]
        return f"{self.layout.staging}/{name}"

    def put(self, file: SavedFile, body: Body, relinked: bytes | None, old: SavedFile | None) -> None:
        """Store `file` in place of `old`, and commit. `relinked` is None if it stays as served."""
        content = body if relinked is None else Body(relinked)
        file.stored_size, file.stored_sha256 = content.size, content.sha256
        staged, final = self._staged(file), self.layout.at(file.path)
        with writing(self.layout.root):
            if old and old.path == file.path and old.stored_sha256 != file.stored_sha256:
                self._keep_body_of(old)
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
            bodies.move(staged, final)
            content.path = content.path and Path(final)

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
            self.site.bodies.add(body.sha256, body.read())

    def _keep_body_of(self, file: SavedFile) -> None:
        """Copy the body out of a file that is about to go, if it lies there as served."""
        if not file.as_served or not self.site.is_unedited(file):
            return
        path = self.layout.at(file.path)
        if file.stored_size <= limits.MIB or file.capture.media_type in media.DOCUMENTS:
            self.keep_body(Body(Path(path).read_bytes()))
        elif not self.site.bodies.find(file.stored_sha256):
            self.site.bodies.add_file(file.stored_sha256, path)

    def delete(self, file: SavedFile) -> None:
        """Take a file out of the folder. Its capture stays."""
        path = Path(self.layout.at(file.path))
        with writing(self.layout.root):
            self._keep_body_of(file)
            path.unlink(missing_ok=True)
        with suppress(OSError):  # until a folder is not empty
            while (path := path.parent) != self.layout.root:
                path.rmdir()
        self.manifest.drop_file(file.url)

    def remove_spare_bodies(self) -> None:
        """Delete the stored bodies that no capture has, or that lie in the folder too."""
        needed = {digest for c in self.manifest.captures() for digest in (c.sha256, c.snapshot)}
        for sha256 in list(self.site.bodies.hashes()):
            if sha256 not in needed or any(map(self.site.is_unedited, self.manifest.files_holding(sha256))):
                with writing(self.layout.bodies):
                    self.site.bodies.remove(sha256)

    def close(self) -> None:
        self._open.close()


def _copy_originals(db: Database, layout: Layout) -> None:
    """Take the first step of migrating from format 1, which migrations.py describes."""
    folder = bodies.BodyFolder(layout.bodies, layout.staging)
    for sha256, paths in db.format_1_originals(layout.originals).items():
        if whole := next((path for path in paths if bodies.has_hash(str(path), sha256)), None):
            folder.add(sha256, whole.read_bytes())
