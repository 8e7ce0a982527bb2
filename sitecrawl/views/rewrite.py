"""Where each link in the copy leads, and rewriting a document to match.

A link to a saved file is relative. Any other keeps its live, absolute address. While the crawl runs, a
link to a URL that is still queued leads to the name that it will most likely get, so most files are
written once. A digest of where a file's links lead tells at the end whether it must be written again.
"""

import hashlib
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote

from sitecrawl.mirror import traits
from sitecrawl.model import limits, media, urls
from sitecrawl.model.captures import Capture, Redirect, SavedFile
from sitecrawl.model.kinds import LINK, SCRIPT, Kind
from sitecrawl.model.urls import Url
from sitecrawl.parsing import charsets
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.references import Reference, Target
from sitecrawl.views import from_disk, names

_AS_WRITTEN, _RIGHT_AS_WRITTEN = Target(None), Target(None, local=True)
_GO_INSIDE = {Kind.SPRITE, Kind.MASK}
_NO_FILE = {Kind.FOLDER, Kind.LIVE}
_REMEMBERED = 4096  # links
_ABSOLUTE = re.compile(r" *[A-Za-z][A-Za-z0-9+.-]*://")
_NOT_RELATIVE = re.compile(r"^\s*[/\\]|[:?\\]|//|%2f|%5c", re.IGNORECASE)
_PRINTABLE = "".join(map(chr, range(0x21, 0x7F))).translate(dict.fromkeys(map(ord, '"<>`')))


class PendingPaths(NamedTuple):
    """What a `LinkMap` asks of the run that it serves."""

    clean: Callable[[Url], Url] = lambda url: url
    expected: Callable[[Url], str | None] = lambda url: None  # the likely path of a URL that is queued
    folder: Callable[[Url], str | None] = lambda url: None
    capture: Callable[[Url], Capture | None] = lambda url: None  # for files that go inside a document
    body: Callable[[str], bytes | None] = lambda sha256: None


class LinkMap:
    """Says which file of the folder stands for a URL, and rewrites documents to match."""

    def __init__(
        self,
        files: Iterable[SavedFile],
        redirects: dict[Url, Redirect],
        pending: PendingPaths,
        paths: MutableMapping[Url, str] | None = None,
    ) -> None:
        """`files` may be only the scripts, if `paths` knows the rest."""
        self.redirects, self._pending = redirects, pending
        self.paths = {} if paths is None else paths
        self._script_charsets: dict[str, str] = {}
        self._routers: set[str] = set()
        self._find: Callable[[Url, Kind], str | None] = self.of
        for file in files:
            self.add(file)

    @contextmanager
    def settled(self) -> Iterator[None]:
        """Remember where links lead, for a block in which no file or redirect is added or removed."""
        self._find = lru_cache(_REMEMBERED)(self.of)
        try:
            yield
        finally:
            self._find = self.of

    def add(self, file: SavedFile) -> None:
        self.paths[file.url] = file.path
        if file.capture.media_type == media.SCRIPT:
            (self._routers.add if file.has(traits.ROUTER) else self._routers.discard)(file.path)
        if file.capture.media_type == media.SCRIPT and file.capture.charset:
            self._script_charsets[file.path] = charsets.stated(file.capture.content_type) or ""

    def of(self, url: Url, kind: Kind = LINK) -> str | None:
        """Return the local path for `url`, with the fragment that a redirect adds."""
        if kind in _NO_FILE:
            return self._pending.folder(url) if kind is Kind.FOLDER else None
        if not (path := self.paths.get(url)) and (cleaned := self._pending.clean(url)) != url:
            url, path = cleaned, self.paths.get(cleaned)
        if url not in self.redirects:
            return path or self._pending.expected(url)
        fragment, older = "", None
        for _ in range(limits.HOPS + 1):
            path, redirect = self.paths.get(url), self.redirects.get(url)
            # A temporary redirect, as to a log-in page, does not displace a file that was saved before.
            if not redirect or (path and not redirect.permanent):
                path = path or self._pending.expected(url)
                return path + fragment if path else older
            older = older or path
            url, fragment = redirect.target, redirect.fragment or fragment
        return older

    def digest(self, file: SavedFile, links: Sequence[Url], kinds: Sequence[Kind]) -> str:
        """Sum up all that the rewriting of a file depends on, apart from its own body."""
        places = [place or "" for place in map(self._find, links, kinds)]
        more: list[str] = []
        if SCRIPT in kinds:
            scripts = [place for place, kind in zip(places, kinds, strict=True) if kind is SCRIPT]
            more += [self._charset(place, file) or "" for place in scripts]
            more += [traits.ROUTER for place in scripts if place in self._routers]
        if not _GO_INSIDE.isdisjoint(kinds):
            inside = (url for url, kind in zip(links, kinds, strict=True) if kind in _GO_INSIDE)
            more += [capture.sha256 for capture in map(self._pending.capture, inside) if capture]
        return hashlib.sha256("\n".join(places + more).encode()).hexdigest()[:16]

    @property
    def has_router(self) -> bool:
        return bool(self._routers)

    def _charset(self, script: str, page: SavedFile) -> str | None:
        charset = self._script_charsets.get(script)
        return charset if charset and charset != page.capture.charset else None

    def rewrite(self, file: SavedFile, document: Document) -> bytes:
        folder = file.path[: file.path.rfind("/") + 1]

        sprites = from_disk.SpriteSheet()
        right: set[str] = set()  # a page links to many parts of the same few pages

        def place(reference: Reference) -> Target:
            written = reference.written.partition("#")[0]
            if written in right and reference.kind is LINK:
                return _RIGHT_AS_WRITTEN
            assert reference.url
            destination = self.of(reference.url, reference.kind)
            if reference.kind in _GO_INSIDE and (inside := self._inside(reference, document, sprites)):
                return Target(inside, True)
            if destination is None and reference.kind is Kind.GUESS:
                return _AS_WRITTEN
            if destination is None:
                return _AS_WRITTEN if _is_absolute(written) else Target(reference.url + _fragment(reference))
            path, mark, added = destination.partition("#")
            charset = self._charset(path, file) if reference.kind is SCRIPT else None
            if (
                not mark
                and written[:1] != "/"
                and (_leads_to(folder, written) if written else file.path) == path
            ):
                if reference.kind is LINK:
                    right.add(written)
                return Target(None, True, charset) if charset else _RIGHT_AS_WRITTEN
            address = names.relative(folder, path) + (mark + added or _fragment(reference))
            return Target(address, True, charset)

        return document.rewrite(place, first_script=self._guard(file, document), end=sprites.markup)

    def _inside(self, reference: Reference, document: Document, sprites: from_disk.SpriteSheet) -> str | None:
        """Put a sprite or a mask inside the document, and return its address there."""
        capture = self._pending.capture(reference.url) if reference.url else None
        if not capture or not (body := self._pending.body(capture.sha256)):
            return None
        if reference.kind is Kind.SPRITE:
            return sprites.add(body, reference.fragment) if document.media_type == media.HTML else None
        small = capture.size <= from_disk.LARGEST_MASK
        return from_disk.data_url(body, capture.media_type) + _fragment(reference) if small else None

    def _guard(self, file: SavedFile, page: Document) -> str:
        if page.media_type != media.HTML or file.has(traits.SNAPSHOT) or file.has(traits.SHELL):
            return ""
        scripts = (self.of(r.url) for r in page.references if r.kind is SCRIPT and r.url)
        routed = file.has(traits.ROUTER) or (self._routers and not self._routers.isdisjoint(scripts))
        return from_disk.router_guard(page, file.has(traits.APP)) if routed or file.has(traits.APP) else ""


def _is_absolute(written: str) -> bool:
    return bool(_ABSOLUTE.match(written)) and urls.without_credentials(written) == written


def _fragment(reference: Reference) -> str:
    return reference.fragment and quote(reference.fragment, _PRINTABLE)


@lru_cache(maxsize=8192)
def _leads_to(folder: str, written: str) -> str | None:
    """Return the file that a browser would open for a link as written, if it is a plain relative one."""
    if _NOT_RELATIVE.search(written) or written.endswith(("/", ".")):
        return None
    return posixpath.normpath(folder + unquote(written))
