"""Where things are in a folder of saved sites.

mirror/example.com/                              the site's files, and nothing else
mirror/.sitecrawl/example.com/manifest.sqlite
mirror/.sitecrawl/example.com/originals/         rewritten files, as they were served
mirror/.sitecrawl/example.com/staging/           files that are not in place yet
"""

import hashlib
import os
from contextlib import closing
from pathlib import Path

from sitecrawl.errors import UsageError
from sitecrawl.parsing.urls import Url
from sitecrawl.storage.manifest import Manifest
from sitecrawl.storage.rows import File

STATE = ".sitecrawl"


class Layout:
    def __init__(self, out: Path, name: str) -> None:
        self.out, self.name = out, name
        self.root, self.state = out / name, out / STATE / name
        self.manifest, self.lock = self.state / "manifest.sqlite", self.state / "lock"
        self.staging, self.originals = self.state / "staging", self.state / "originals"

    def at(self, path: str) -> Path:
        """Names on disk are UTF-8, whatever the locale."""
        return self.root / os.fsdecode(path.encode())

    def stored(self, file: File) -> Path:
        return self.at(file.path)

    def kept(self, file: File) -> Path:
        """Where its original is if it was rewritten."""
        return self.originals / _key(file.path, file.sha256)

    def original(self, file: File) -> Path:
        return self.kept(file) if file.rewritten else self.stored(file)

    def staged(self, file: File) -> Path:
        return self.staging / _key(file.path, file.stored_sha256)


def _key(path: str, sha256: str) -> str:
    return hashlib.sha256(f"{path} {sha256}".encode()).hexdigest()[:32]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _under(out: Path) -> list[Layout]:
    return [Layout(out, found.parent.name) for found in sorted(out.glob(f"{STATE}/*/manifest.sqlite"))]


def sites(folder: Path) -> list[Layout]:
    """The saved sites in `folder`, or the one that it is."""
    whole = folder.resolve()
    found = _under(folder) or [site for site in _under(whole.parent) if site.name == whole.name]
    if not found:
        raise UsageError(f"no saved site in {folder}: name the folder that holds {STATE}, or a site in it")
    return found


def last_saved(out: Path) -> Url | None:
    """The start of the site that was saved most recently."""
    saves = []
    for site in _under(out):
        with closing(Manifest(site.manifest)) as manifest:
            if start := manifest.fact("start"):
                saves.append((manifest.fact("saved"), Url(start)))
    return max(saves)[1] if saves else None
