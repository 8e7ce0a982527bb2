"""Writing to a copy so that its files and its manifest agree, whenever the process dies.

A file is written to the staging folder, then its row is committed, then it is renamed into place. The
next run finishes any rename whose row was committed, and deletes whatever else is staged.
"""

import hashlib
import os
import shutil
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sitecrawl.errors import CrawlError, writing
from sitecrawl.mirror.layout import Layout, sha256_of
from sitecrawl.mirror.manifest import Manifest
from sitecrawl.mirror.records import File
from sitecrawl.net.body import Body


class Store:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        with ExitStack() as stack, writing(layout.out):
            for folder in (layout.staging, layout.originals):
                folder.mkdir(parents=True, exist_ok=True)
            try:
                # The system drops this lock with the process that holds it.
                stack.enter_context(FileLock(layout.lock, blocking=False, thread_local=False))
            except Timeout:
                raise CrawlError(f"another run is already saving {layout.name} in {layout.out}") from None
            self.manifest = stack.enter_context(closing(Manifest(layout.manifest, write=True)))
            self._recover()
            self._open = stack.pop_all()

    def _recover(self) -> None:
        if staged := set(self.layout.staging.iterdir()):
            for file in self.manifest.files():
                if self.layout.staged(file) in staged:
                    self._place(file)
            shutil.rmtree(self.layout.staging)
            self.layout.staging.mkdir()

    def is_intact(self, file: File) -> bool:
        """Whether it is on disk as it was stored. It is hashed only if it has been touched since."""
        path = self.layout.stored(file)
        try:
            found = path.stat()
            if found.st_size != file.stored_size or self.layout.original(file).stat().st_size != file.size:
                return False
            return found.st_mtime_ns == file.stored_mtime or sha256_of(path) == file.stored_sha256
        except OSError:
            return False

    def put(self, file: File, original: Body, relinked: bytes | None, old: File | None = None) -> None:
        """Store `file` in place of `old`, and commit. `relinked` is its content if that may differ."""
        layout = self.layout
        content = original if relinked is None or relinked == original.read() else Body(relinked)
        stale = layout.kept(old) if old and old.rewritten and old.path == file.path else None
        file.stored_size, file.stored_sha256 = content.size, content.sha256
        with writing(layout.root):
            if file.rewritten:
                _write(layout.staging / "original", original)
                os.replace(layout.staging / "original", layout.kept(file))
            # Written under another name first: a staged file whose row exists must be whole.
            source = content.path or _write(layout.staging / "next", content)
            file.stored_mtime = source.stat().st_mtime_ns
            os.replace(source, layout.staged(file))
            self.manifest.put_file(file)
            self.manifest.commit()
            self._place(file)
            if content.path:
                content.path = layout.stored(file)
            if stale and not (file.rewritten and stale == layout.kept(file)):
                stale.unlink(missing_ok=True)

    def _place(self, file: File) -> None:
        staged, final = self.layout.staged(file), self.layout.stored(file)
        try:
            os.replace(staged, final)
        except FileNotFoundError:
            final.parent.mkdir(parents=True, exist_ok=True)
            os.replace(staged, final)

    def original(self, file: File) -> bytes | None:
        """As it was served, unless that is lost."""
        with suppress(OSError):
            data = self.layout.original(file).read_bytes()
            if hashlib.sha256(data).hexdigest() == file.sha256:
                return data
        return None

    def delete(self, file: File) -> None:
        path = self.layout.stored(file)
        with writing(self.layout.root):
            path.unlink(missing_ok=True)
            self.layout.kept(file).unlink(missing_ok=True)
        with suppress(OSError):  # until a folder is not empty
            while (path := path.parent) != self.layout.root:
                path.rmdir()
        self.manifest.drop_file(file.url)

    def close(self) -> None:
        self._open.close()


def _write(path: Path, body: Body) -> Path:
    path.write_bytes(body.read())
    return path
