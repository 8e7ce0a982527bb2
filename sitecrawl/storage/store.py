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

from sitecrawl.download.body import Body
from sitecrawl.errors import CrawlError, writing
from sitecrawl.storage.layout import Layout, sha256_of
from sitecrawl.storage.manifest import Manifest
from sitecrawl.storage.rows import File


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
                if (path := self.layout.staged(file)) in staged and sha256_of(path) == file.stored_sha256:
                    self._place(path, file)
            shutil.rmtree(self.layout.staging)
            self.layout.staging.mkdir()

    def is_intact(self, file: File) -> bool:
        """Whether it and its original are as they were stored. Only what was touched since is hashed."""
        copies = [(self.layout.stored(file), file.stored_size, file.stored_sha256)]
        if file.rewritten:
            copies.append((self.layout.kept(file), file.size, file.sha256))
        try:
            for path, size, sha256 in copies:
                found = path.stat()
                if found.st_size != size or (
                    found.st_mtime_ns > file.stored_mtime and sha256_of(path) != sha256
                ):
                    return False
        except OSError:
            return False
        return True

    def put(self, file: File, original: Body | None, relinked: bytes | None, old: File | None) -> None:
        """Store `file` in place of `old`, and commit.

        `original` is None if it is kept already. `relinked` is None if the file stays as served.
        """
        layout = self.layout
        content = original if relinked is None else Body(relinked)
        assert content
        file.stored_size, file.stored_sha256 = content.size, content.sha256
        kept, staged = layout.kept(file) if file.rewritten else None, layout.staged(file)
        with writing(layout.root):
            if kept and original:
                kept.write_bytes(original.read())
            if content.path:
                content.path = content.path.replace(staged)
            else:
                staged.write_bytes(content.read())
            file.stored_mtime = staged.stat().st_mtime_ns
            self.manifest.put_file(file)
            self.manifest.commit()
            final = self._place(staged, file)
            content.path = content.path and final
            if old and old.rewritten and old.path == file.path and layout.kept(old) != kept:
                layout.kept(old).unlink(missing_ok=True)

    def _place(self, staged: Path, file: File) -> Path:
        final = self.layout.stored(file)
        try:
            os.replace(staged, final)
        except FileNotFoundError:
            final.parent.mkdir(parents=True, exist_ok=True)
            os.replace(staged, final)
        return final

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
