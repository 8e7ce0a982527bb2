"""Where things are in a folder of saved sites.

mirror/example.com/                              the site's files, and nothing else
mirror/.sitecrawl/example.com/manifest.sqlite
mirror/.sitecrawl/example.com/bodies/            bodies that do not lie in the site's folder as served
mirror/.sitecrawl/example.com/staging/           files that are not in place yet
mirror/.sitecrawl/example.com/partial/           downloads that were cut off
"""

import hashlib
import os
from pathlib import Path

from sitecrawl.model.errors import UsageError
from sitecrawl.storage.portable import long_path, real_path

STATE = ".sitecrawl"


class Layout:
    """The paths of one saved site."""

    def __init__(self, out: Path, name: str) -> None:
        self.out, self.name = out, name
        self.root, self.state = out / name, out / STATE / name
        self.manifest, self.lock = self.state / "manifest.sqlite", self.state / "lock"
        self.staging, self.bodies = self.state / "staging", self.state / "bodies"
        self.wanted = self.state / "wanted.jsonl"
        self.originals = self.state / "originals"  # only in format 1

    def at(self, path: str) -> str:
        """Return where a file of the site lies. Names on disk are UTF-8, whatever the locale."""
        return long_path(f"{self.root}/{os.fsdecode(path.encode())}")

    def staged(self, path: str, sha256: str) -> str:
        """Return where one version of a file waits to be put in place."""
        return long_path(f"{self.staging}/{hashlib.sha256(f'{path} {sha256}'.encode()).hexdigest()[:32]}")

    def holds(self, path: str) -> bool:
        """Return whether a path stays inside the copy once its symbolic links are followed."""
        real = Path(real_path(path))
        return any(real.is_relative_to(real_path(folder)) for folder in (self.root, self.state))


def under(out: Path) -> list[Layout]:
    return [Layout(out, found.parent.name) for found in sorted(out.glob(f"{STATE}/*/manifest.sqlite"))]


def sites(folder: Path) -> list[Layout]:
    """Return the saved sites in `folder`, or the one that it is."""
    whole = folder.resolve()
    found = under(folder) or [site for site in under(whole.parent) if site.name == whole.name]
    if not found:
        raise UsageError(f"no saved site in {folder}: name the folder that holds {STATE}, or a site in it")
    return found
