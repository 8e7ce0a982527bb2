"""The manifest's rows for saved files and redirects."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sitecrawl.crawling.records import Outlink
from sitecrawl.mirror.names import LocalPath
from sitecrawl.parsing.kinds import Kind
from sitecrawl.parsing.urls import Url

_KINDS = {kind.value: kind for kind in Kind}


@dataclass(slots=True)
class File:
    url: Url
    path: LocalPath
    kind: str
    depth: int
    # As served.
    media_type: str
    content_type: str
    size: int
    sha256: str
    etag: str | None = None
    last_modified: str | None = None
    fetched: float = 0.0  # seconds since 1970
    warc: str | None = None  # the id of the WARC file that holds this version
    # As read.
    charset: str | None = None
    title: str | None = None
    meta: str = "{}"
    links: bytes | None = None
    signature: str = ""
    # As stored.
    stored_size: int = 0
    stored_sha256: str = ""
    stored_mtime: int = 0
    linked: str = ""  # a digest of where its links were made to lead; "" if they are as served

    @property
    def rewritten(self) -> bool:
        return self.stored_sha256 != self.sha256

    @property
    def outlinks(self) -> list[Outlink]:
        urls, kinds, written = (self.links and json.loads(zlib.decompress(self.links))) or ((), (), ())
        return list(map(Outlink, urls, map(_KINDS.__getitem__, kinds), written))


def pack(links: Sequence[Outlink]) -> bytes:
    """By column, which is quicker and packs smaller."""
    return zlib.compress(json.dumps(list(zip(*links, strict=True)), separators=(",", ":")).encode(), 1)


class Redirect(NamedTuple):
    """A redirect, remembered until its URL answers otherwise."""

    target: Url
    fragment: str
    permanent: bool
