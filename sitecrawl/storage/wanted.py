"""The URLs that a copy's own pages asked for and did not get, under `serve` or `verify --browser`.

They are lines of JSON beside the manifest, since those commands take no lock. Every save fetches them.
"""

import json
from collections.abc import Iterator
from contextlib import suppress

from sitecrawl.model.kinds import Kind
from sitecrawl.model.urls import Url
from sitecrawl.storage.layout import Layout

MOST = 10_000


def read(layout: Layout) -> Iterator[tuple[Url, Kind]]:
    with suppress(FileNotFoundError), layout.wanted.open("rb") as file:
        for line in file:
            with suppress(ValueError, TypeError):  # a line that was cut off
                url, kind = json.loads(line)
                yield Url(str(url)), Kind(kind)


class WantedList:
    """Adds to the file, each URL once."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._urls = layout, {url for url, _ in read(layout)}

    def add(self, url: Url, kind: Kind) -> None:
        if url not in self._urls and len(self._urls) < MOST:
            self._urls.add(url)
            with suppress(OSError), self._layout.wanted.open("a") as file:  # the copy may be read-only
                file.write(f"\n{json.dumps([url, kind])}")
