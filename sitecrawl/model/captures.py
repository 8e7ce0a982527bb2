"""What is stored of a site: its runs, what it answered, and the files of its folder."""

import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple, NewType

from sitecrawl.model import limits, media
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import PERMANENT
from sitecrawl.model.records import Outlink
from sitecrawl.model.urls import Url

LocalPath = NewType("LocalPath", str)  # below the site's folder, with "/" between its parts

STALE = "stale"  # as `SavedFile.linked`: the file has yet to be made from its capture
# What two captures of a URL must share to be the same answer.
_essentials = attrgetter("status", "location", "sha256", "content_type", "snapshot")
_KINDS = {kind.value: kind for kind in Kind}
# Links that are turned into JSON at a time. It bounds the memory for a page of many links.
_LINKS_AT_ONCE = 5000
_COMPACT_JSON = json.JSONEncoder(separators=(",", ":"))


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
    held: bool = False  # it would replace a document, and so waits until its run is accepted
    # Of a document, for the next refresh and for the folder.
    kind: str = Kind.LINK
    depth: int = 0
    etag: str | None = None
    last_modified: str | None = None
    warc: str | None = None  # the id of the WARC file that holds this version
    links: bytes | None = None  # see `pack_links`; None once a later version is accepted
    added: bytes | None = None  # the parts that this page was the first to have; None if that was not read
    traits: str | None = None  # words from parsing/traits.py; None if an earlier release scanned it
    seen: float = 0.0  # when the site was last known to give it, which orders a URL's captures
    id: int = 0  # until it is in the manifest

    def header(self, name: str) -> str | None:
        """Return the value of a header, whose name is given in lower case."""
        for key, value in json.loads(self.headers or "[]"):
            if key.lower() == name:
                return str(value)
        return None

    @property
    def raw_headers(self) -> list[tuple[bytes, bytes]]:
        pairs = json.loads(self.headers) if self.headers else [("Content-Type", self.content_type)]
        return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in pairs]

    def is_same_answer(self, other: "Capture") -> bool:
        return _essentials(self) == _essentials(other)

    def has(self, trait: str) -> bool:
        return trait in (self.traits or "").split()

    @property
    def is_page(self) -> bool:
        return self.media_type in media.PAGES

    @property
    def shows_snapshot(self) -> bool:
        """Whether the folder has the page as a browser built it."""
        return bool(self.snapshot) and self.has("snapshot")

    @property
    def meta_fields(self) -> dict[str, str]:
        return dict(json.loads(self.meta))

    @property
    def has_scripts(self) -> bool:
        kinds = self.link_columns()[1]
        return Kind.SCRIPT in kinds or Kind.MODULE in kinds

    @property
    def is_large(self) -> bool:
        """Whether its body is stored uncompressed, so that a player can read it in ranges."""
        return self.size > limits.MIB and self.media_type not in media.DOCUMENTS

    @property
    def is_permanent_redirect(self) -> bool:
        return bool(self.location) and self.status in PERMANENT

    @property
    def stated_name(self) -> str:
        """The name that the server gave a download, if it gave one."""
        if self.media_type in media.DOCUMENTS:
            return ""
        header = self.header("content-disposition")
        return media.disposition_name(header) if header else ""

    def outlinks(self) -> list[Outlink]:
        return list(map(Outlink, *self.link_columns()))

    def link_columns(self) -> list[list[Any]]:
        """Return a list for each field of its outlinks."""
        columns = json.loads(zlib.decompress(self.links)) if self.links else None
        urls, kinds, *more = columns or ([], [], [])
        return [urls, [_KINDS[kind] for kind in kinds], *more]


@dataclass(slots=True)
class SavedFile:
    """One file of the folder, and the capture that it shows."""

    capture: Capture
    path: LocalPath
    linked: str = STALE  # a digest of where its links were made to lead; "" if it is as served
    size: int = 0
    sha256: str = ""  # of what was written; "" until then
    mtime: int = 0  # in nanoseconds
    replacing: str | None = None  # the hash of the file that it takes the place of, until it has
    retired: bool = False  # its URL has become another sort of file


def pack_links(links: Sequence[Outlink]) -> bytes:
    """Compress a document's links. They go by column, which is quicker and packs smaller."""
    packer = zlib.compressobj(zlib.Z_BEST_SPEED)
    packed = [packer.compress(piece.encode()) for piece in _columns(links)]
    packed.append(packer.flush())
    return b"".join(packed)


def _columns(links: Sequence[Outlink]) -> Iterator[str]:
    """Yield the JSON in pieces, so that a page of many links needs little memory for it."""
    for column in range(len(Outlink._fields)):
        yield "],[" if column else "[["
        for first in range(0, len(links), _LINKS_AT_ONCE):
            if first:
                yield ","
            values = [link[column] for link in links[first : first + _LINKS_AT_ONCE]]
            yield _COMPACT_JSON.encode(values)[1:-1]  # without its brackets
    yield "]]"


class RunRow(NamedTuple):
    """One run of savesite that got as far as the start page, or one import."""

    id: int
    start: Url
    started: float
    ended: float | None
    state: str
    counts: str  # JSON
    source: str | None  # the names of what was imported; then its times are those of its captures


def by_date(runs: list[RunRow]) -> list[RunRow]:
    """Return runs with each import at the place of its date. Saves always keep their order."""
    ordered = [run for run in runs if not run.source]
    for run in runs:
        if run.source:
            place = next(
                (place for place, other in enumerate(ordered) if other.started > run.started), len(ordered)
            )
            ordered.insert(place, run)
    return ordered
