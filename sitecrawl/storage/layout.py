"""Where things are in a folder of saved sites.

mirror/example.com/                              the site's files, and nothing else
mirror/.sitecrawl/example.com/manifest.sqlite
mirror/.sitecrawl/example.com/bodies/            every body that was captured
mirror/.sitecrawl/example.com/edited/            files that the user had changed, set aside
mirror/.sitecrawl/example.com/staging/           files that are being written
mirror/.sitecrawl/example.com/partial/           downloads that were cut off
mirror/.sitecrawl/_app/example.com/              what the app has started, and its downloads
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from sitecrawl.model.errors import UsageError
from sitecrawl.model.kinds import Kind
from sitecrawl.model.urls import Url
from sitecrawl.storage.disk import long_path, write_whole

STATE = ".sitecrawl"
APP = "_app"
# URLs on the wanted list. A script that makes up addresses without end must not fill the disk.
_MOST_WANTED = 10_000


class Layout:
    """The paths of one saved site."""

    def __init__(self, out: Path, name: str) -> None:
        self.out = out
        self.name = name
        self.root = out / name
        self.state = out / STATE / name
        self.manifest = self.state / "manifest.sqlite"
        self.lock = self.state / "lock"
        self.staging = self.state / "staging"
        # These two are of the running save alone, and so lie where the next one finds nothing.
        self.progress = self.staging / "progress.json"  # it writes how it is going
        self.stop = self.staging / "stop"  # it ends in good order once this is there
        self.jobs = out / STATE / APP / name  # what the app has started for the site
        self.bodies = self.state / "bodies"
        self.partial = self.state / "partial"
        self.edited = self.state / "edited"
        self.wanted = self.state / "wanted.jsonl"
        self.about = self.state / "about.json"
        self.skips = self.state / "skips.json"
        self.search_index = self.state / "search.sqlite"
        self.originals = self.state / "originals"  # only in format 1

    def at(self, path: str) -> str:
        """Return where a file of the site lies. Names on disk are UTF-8, whatever the locale."""
        return long_path(f"{self.root}/{os.fsdecode(path.encode())}")


def under(out: Path) -> list[Layout]:
    """Return the sites that are saved in `out`."""
    return [Layout(out, found.parent.name) for found in sorted(out.glob(f"{STATE}/*/manifest.sqlite"))]


def sites(folder: Path) -> list[Layout]:
    """Return the saved sites in `folder`, or the one that it is."""
    whole = folder.resolve()
    found = under(folder) or [site for site in under(whole.parent) if site.name == whole.name]
    if not found:
        raise UsageError(f"no saved site in {folder}: name the folder that holds {STATE}, or a site in it")
    return found


def is_in_a_copy(file: Path) -> bool:
    """Return whether a file lies in a saved site's folder, or among what is stored for one."""
    return any(
        folder.name == STATE or (folder.parent / STATE / folder.name).is_dir()
        for folder in file.resolve().parents[:-1]
    )


def read_wanted(layout: Layout) -> Iterator[tuple[Url, Kind]]:
    """Yield what is on a site's `WantedList`."""
    with suppress(FileNotFoundError), layout.wanted.open("rb") as file:
        for line in file:
            with suppress(ValueError, TypeError):  # a line that was cut off
                url, kind = json.loads(line)
                yield Url(str(url)), Kind(kind)


def drop_wanted(layout: Layout, is_dropped: Callable[[Url], bool]) -> None:
    if layout.wanted.exists():
        kept = (json.dumps([url, kind]) for url, kind in read_wanted(layout) if not is_dropped(url))
        write_whole(layout.wanted, "\n".join(kept))


class WantedList:
    """What a copy's pages have asked for in vain, under `serve` or `verify --browser`. Every save fetches it.

    It is lines of JSON beside the manifest, since those commands take no lock.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._urls = {url for url, _ in read_wanted(layout)}

    def add(self, url: Url, kind: Kind) -> None:
        if url not in self._urls and len(self._urls) < _MOST_WANTED:
            self._urls.add(url)
            with suppress(OSError), self._layout.wanted.open("a") as file:  # the copy may be read-only
                file.write(f"\n{json.dumps([url, kind])}")
