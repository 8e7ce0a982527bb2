"""Making a document's file for the folder. Given where its links lead, that needs no manifest."""

import hashlib
import posixpath
import re
import uuid
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, Protocol
from urllib.parse import unquote

from sitecrawl.crawling import prescan
from sitecrawl.crawling.outlinks import OutlinkFinder
from sitecrawl.model import media
from sitecrawl.model.captures import Capture
from sitecrawl.model.kinds import SCRIPT, Kind
from sitecrawl.model.urls import Url
from sitecrawl.parsing import charsets, traits
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.references import Reference, Target
from sitecrawl.storage import disk
from sitecrawl.storage.bodies import BodyFolder, StoredBody
from sitecrawl.storage.layout import Layout
from sitecrawl.views import from_disk
from sitecrawl.views.names import relative
from sitecrawl.views.rewrite import Place, Rewriter, fragment_of

GO_INSIDE = {Kind.SPRITE, Kind.MASK}
NO_FILE = {Kind.FOLDER, Kind.LIVE}
_NOT_RELATIVE = re.compile(r"^\s*[/\\]|[:?\\]|//|%2f|%5c", re.IGNORECASE)
_MANY_REFERENCES, _KEPT_BYTES = 5000, 12_000_000


class Links(Protocol):
    """Knows what stands for any URL."""

    def place(self, url: Url, kind: Kind) -> Place | None: ...

    def capture(self, url: Url) -> Capture | None: ...


class Order(NamedTuple):
    """A file to make, and all that this depends on apart from the stored bodies."""

    capture: Capture
    path: str
    digest: str  # of the next two; "" if its links stay as they are
    places: dict[Url, Place | None]
    embedded: dict[Url, Capture | None]  # scripts, sprites and masks


class Staged(NamedTuple):
    """A file in the staging folder."""

    path: str
    sha256: str


class FileMaker:
    """The job of a save's pool. It keeps each page that it has scanned until its file is made."""

    def __init__(self, layout: Layout, links: Links | None = None) -> None:
        """Without `links`, as in a worker, a document fails if it needs more than its order says."""
        self._layout, self._bodies, self._links = layout, BodyFolder(layout.bodies, {}), links
        self._kept: dict[tuple[Url, str, bool], Document] = {}
        self._kept_bytes = 0

    def scan(self, page: prescan.Page, finder: OutlinkFinder, with_text: bool) -> prescan.Findings:
        document, found = prescan.scan(page, finder, with_text)
        self._keep((page.url, hashlib.sha256(page.body).hexdigest(), False), document)
        return found

    def _keep(self, key: tuple[Url, str, bool], document: Document) -> None:
        """Keep a document under its URL, the hash of its body, and whether it is that body's snapshot."""
        self._take(key)
        self._kept[key], self._kept_bytes = document, self._kept_bytes + len(document.body)
        while self._kept_bytes > _KEPT_BYTES and len(self._kept) > 1:
            self._take(next(iter(self._kept)))

    def _take(self, key: tuple[Url, str, bool]) -> Document | None:
        if document := self._kept.pop(key, None):
            self._kept_bytes -= len(document.body)
        return document

    def stage(self, order: Order, document: Document | None = None) -> Staged | None:
        """Write a document's file to the staging folder. Return None if its body is lost."""
        capture = order.capture
        key = capture.url, capture.sha256, capture.shows_snapshot
        document = document or self._take(key) or self._bodies.document(capture, capture.shows_snapshot)
        if not document:
            return None
        body = _Relinking(order, self._links, self._bodies).of(document) if order.digest else document.body
        # A site's indexes mostly have some link that turns out dead, and cost most to scan again.
        if len(document.references) >= _MANY_REFERENCES:
            self._keep(key, document)
        is_as_served = body is document.body and not capture.shows_snapshot
        sha256 = capture.sha256 if is_as_served else hashlib.sha256(body).hexdigest()
        return stage(self._layout, StoredBody.of(body), sha256)


def stage(layout: Layout, body: StoredBody, sha256: str) -> Staged:
    path = disk.long_path(f"{layout.staging}/{uuid.uuid4().hex}")
    try:
        if body.path:
            disk.share(body.path, path)
        else:
            with open(path, "wb") as file:
                file.write(body.data)
    except OSError:
        disk.remove(path)
        raise
    return Staged(path, sha256)


def script_charset(script: Capture | None, page: Capture) -> str | None:
    """Return the charset that a script's header named, if it needs one other than the page's."""
    charset = script and script.charset and charsets.stated(script.content_type)
    return charset if charset and charset != page.charset else None


def is_router(script: Capture | None) -> bool:
    return bool(script and script.has(traits.ROUTER))


class _Relinking:
    def __init__(self, order: Order, links: Links | None, bodies: BodyFolder) -> None:
        self._order, self._links, self._bodies = order, links, bodies
        self._folder = order.path[: order.path.rfind("/") + 1]
        self._sprites = from_disk.SpriteSheet()

    def _unordered(self) -> Links:
        if not self._links:
            raise LookupError("the order does not say where a link leads")
        return self._links

    def _place(self, url: Url, kind: Kind) -> Place | None:
        if kind not in NO_FILE and url in self._order.places:
            return self._order.places[url]
        return None if kind is Kind.LIVE else self._unordered().place(url, kind)

    def _capture(self, url: Url) -> Capture | None:
        return self._order.embedded[url] if url in self._order.embedded else self._unordered().capture(url)

    def of(self, document: Document) -> bytes:
        base = self._stated_base(document)
        rewriter = Rewriter(self._place, as_written=_leads_to)
        target = rewriter.targets(self._order.path if base is None else base, self._embedder(document))
        href = None if base is None else relative(self._folder, base)
        return document.rewrite(
            target, base=href, first_script=self._guard(document), end=self._sprites.markup
        )

    def _embedder(self, document: Document) -> Callable[[Reference, Target], Target]:
        def embed(reference: Reference, usual: Target) -> Target:
            assert reference.url
            if reference.kind in GO_INSIDE and (inside := self._inside(reference, document)):
                return Target(inside, local=True)
            script = self._capture(reference.url) if reference.kind is SCRIPT else None
            charset = script_charset(script, self._order.capture)
            return usual._replace(charset=charset) if charset else usual

        return embed

    def _stated_base(self, page: Document) -> str | None:
        """Return the folder that a page's <base> goes on naming, unless that is its own."""
        place = page.scripts_base and self._place(page.scripts_base, Kind.FOLDER)
        return place.path if place and place.path != self._folder else None

    def _inside(self, reference: Reference, document: Document) -> str | None:
        """Put a sprite or a mask inside the document, and return its address there."""
        capture = self._capture(reference.url) if reference.url else None
        stored = capture and self._bodies.get(capture.sha256, capture.size)
        if not capture or not stored or not (body := stored.read()):
            return None
        if reference.kind is Kind.SPRITE:
            return self._sprites.add(body, reference.fragment) if document.media_type == media.HTML else None
        small = capture.size <= from_disk.LARGEST_MASK
        return from_disk.data_url(body, capture.media_type) + fragment_of(reference) if small else None

    def _guard(self, page: Document) -> str:
        capture = self._order.capture
        if page.media_type != media.HTML or capture.has(traits.SNAPSHOT) or capture.has(traits.SHELL):
            return ""
        scripts = (self._capture(r.url) for r in page.references if r.kind is SCRIPT and r.url)
        is_app = capture.has(traits.APP)
        is_routed = is_app or capture.has(traits.ROUTER) or any(map(is_router, scripts))
        return from_disk.router_guard(page, is_app) if is_routed else ""


@lru_cache(maxsize=8192)
def _leads_to(folder: str, written: str) -> str | None:
    """Return the file that a browser would open for a link as written, if it is a plain relative one."""
    if _NOT_RELATIVE.search(written) or written.endswith(("/", ".")):
        return None
    return posixpath.normpath(folder + unquote(written))
