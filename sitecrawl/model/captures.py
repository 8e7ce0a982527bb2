"""The manifest's rows.

schema.sql has the tables, and manifest.py names the columns that it reads and writes.
"""

import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NewType

from sitecrawl.model.kinds import Kind
from sitecrawl.model.records import Outlink
from sitecrawl.model.urls import Url

LocalPath = NewType("LocalPath", str)  # below the site's folder, with "/" between its parts

PRUNED = 0  # the status of a capture which says that the copy let go of a file that the site still had

_KINDS = {kind.value: kind for kind in Kind}
_PIECE, _to_json = 5000, json.JSONEncoder(separators=(",", ":")).encode


@dataclass(slots=True)
class Capture:
    """What a site answered for one URL: a document, a redirect, or "not found"."""

    url: Url
    run: int  # the first that got this answer
    fetched: float  # seconds since 1970
    status: int
    headers: str | None = None  # JSON pairs, less cookies and credentials; None if they were not kept
    location: str | None = None  # where a redirect leads, with its fragment
    media_type: str = ""
    content_type: str = ""
    charset: str | None = None
    size: int = 0
    sha256: str = ""  # of the body, if it has one
    snapshot: str | None = None  # the hash of the page as a browser built it
    errors: str | None = None  # JSON: the script errors that the browser saw on the live page
    title: str | None = None
    meta: str = "{}"
    id: int = 0  # until it is in the manifest

    def header(self, name: str) -> str | None:
        """Return the value of a header, whose name is given in lower case."""
        return next((value for key, value in json.loads(self.headers or "[]") if key.lower() == name), None)


@dataclass(slots=True)
class SavedFile:
    """One file of the folder, and the capture that it was made from."""

    url: Url  # that of its capture, or with "#" and its path once another file has taken its place
    capture: Capture
    path: LocalPath
    kind: str
    depth: int
    etag: str | None = None
    last_modified: str | None = None
    warc: str | None = None  # the id of the WARC file that holds this version
    links: bytes | None = None  # see `pack_links`
    signature: str = ""
    stored_size: int = 0
    stored_sha256: str = ""
    stored_mtime: int = 0
    linked: str = ""  # a digest of where its links were made to lead; "" if they are as served
    traits: str | None = None  # words from mirror/traits.py; None if an earlier release scanned it

    @property
    def stored_bodies(self) -> list[str]:
        """The hashes of those of its capture's bodies that are not the file itself."""
        return [
            sha256 for sha256 in (self.capture.sha256 * (not self.as_served), self.capture.snapshot) if sha256
        ]

    def has(self, trait: str) -> bool:
        return trait in (self.traits or "").split()

    @property
    def as_served(self) -> bool:
        """Whether the file is its capture's body, which then is stored nowhere else."""
        return self.stored_sha256 == self.capture.sha256

    @property
    def retired(self) -> bool:
        return "#" in self.url

    def outlinks(self) -> list[Outlink]:
        return list(map(Outlink, *self.link_columns()))

    def link_columns(self) -> list[list[Any]]:
        """Return a list for each field of its outlinks."""
        urls, kinds, *more = (self.links and json.loads(zlib.decompress(self.links))) or ([], [], [])
        return [urls, list(map(_KINDS.__getitem__, kinds)), *more]


def pack_links(links: Sequence[Outlink]) -> bytes:
    """Compress a document's links. They go by column, which is quicker and packs smaller."""
    packer = zlib.compressobj(1)
    return b"".join([*(packer.compress(piece.encode()) for piece in _columns(links)), packer.flush()])


def _columns(links: Sequence[Outlink]) -> Iterator[str]:
    """Yield the JSON in pieces, so that a page of many links needs little memory for it."""
    for place in range(len(Outlink._fields)):
        yield "],[" if place else "[["
        for first in range(0, len(links), _PIECE):
            yield "," * bool(first) + _to_json([link[place] for link in links[first : first + _PIECE]])[1:-1]
    yield "]]"


class Redirect(NamedTuple):
    """A redirect that the folder's links follow, until its URL answers otherwise."""

    target: Url
    fragment: str
    permanent: bool


class RunRow(NamedTuple):
    """One run of savesite that got as far as the start page."""

    id: int
    start: Url
    started: float
    ended: float | None
    state: str
    counts: str  # JSON
