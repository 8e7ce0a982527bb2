"""Making a document's file for the folder. Given where its links lead, that needs no manifest."""

import hashlib
import posixpath
import re
import uuid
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

# From disk a browser loads these from no other file, so they are put inside the document.
GO_INSIDE = {Kind.SPRITE, Kind.MASK}
# References that no one file stands for.
NO_FILE = {Kind.FOLDER, Kind.LIVE}
_NOT_RELATIVE = re.compile(r"^\s*[/\\]|[:?\\]|//|%2f|%5c", re.IGNORECASE)
# References from which a page is kept after its file is made. Such an index mostly has some link that turns
# out dead, and costs most to scan again.
_MANY_REFERENCES = 5000
# Bytes of the bodies whose scans are kept. A scan takes several times its body's memory.
_MOST_KEPT = 12_000_000
# Links whose files are remembered. It bounds memory, and holds the menus that every page repeats.
_REMEMBERED_LINKS = 8192


class Links(Protocol):
    """Knows what stands for any URL."""

    def place(self, url: Url, kind: Kind) -> Place | None: ...

    def capture(self, url: Url) -> Capture | None: ...


class Order(NamedTuple):
    """A file to make, and all that this depends on apart from the stored bodies."""

    capture: Capture
    path: str
    digest: str  # of `places` and `embedded`; "" if its links stay as they are
    places: dict[Url, Place | None]
    embedded: dict[Url, Capture | None]  # scripts, sprites and masks


class Staged(NamedTuple):
    """A file in the staging folder."""

    path: str
    sha256: str
    digest: str  # of its order


class _ScanKey(NamedTuple):
    url: Url
    sha256: str  # of the body as served
    is_snapshot: bool


class FileMaker:
    """The job of a save's pool. It keeps each page that it has scanned until its file is made."""

    def __init__(self, layout: Layout, bodies: BodyFolder, links: Links | None) -> None:
        self._layout = layout
        self._bodies = bodies
        self._links = links
        self._kept: dict[_ScanKey, Document] = {}  # the oldest first
        self._kept_bytes = 0

    @classmethod
    def for_worker(cls, layout: Layout) -> "FileMaker":
        """Return one that has no manifest. It fails on a document that needs more than its order says."""
        return cls(layout, BodyFolder(layout.bodies, {}), links=None)

    def scan(self, page: prescan.ServedPage, finder: OutlinkFinder, with_text: bool) -> prescan.PageScan:
        document, scan = prescan.scan(page, finder, with_text)
        self._keep(_ScanKey(page.url, hashlib.sha256(page.body).hexdigest(), is_snapshot=False), document)
        return scan

    def stage(self, order: Order, at_hand: Document | bytes | None = None) -> Staged | None:
        """Write a file to the staging folder. Return None if its body is neither at hand nor stored."""
        capture = order.capture
        if isinstance(at_hand, bytes):
            return stage(self._layout, StoredBody.of(at_hand), capture.sha256, order.digest)

        key = _ScanKey(capture.url, capture.sha256, capture.shows_snapshot)
        document = at_hand or self._take(key)
        stays_as_served = not order.digest and not capture.shows_snapshot
        if stays_as_served and not document:  # the stored body is the file, and needs no scan
            stored = self._bodies.get(capture.sha256, capture.size)
            return stage(self._layout, stored, capture.sha256, order.digest) if stored else None

        document = document or self._bodies.document(capture, capture.shows_snapshot)
        if not document:
            return None
        staged = self._stage_document(order, document)
        if len(document.references) >= _MANY_REFERENCES:
            self._keep(key, document)
        return staged

    def _stage_document(self, order: Order, document: Document) -> Staged:
        body = document.body
        if order.digest:
            body = _Relinker(order, document, self._links, self._bodies).relinked()

        is_as_served = body is document.body and not order.capture.shows_snapshot
        sha256 = order.capture.sha256 if is_as_served else hashlib.sha256(body).hexdigest()
        return stage(self._layout, StoredBody.of(body), sha256, order.digest)

    def _keep(self, key: _ScanKey, document: Document) -> None:
        self._take(key)
        self._kept[key] = document
        self._kept_bytes += len(document.body)
        while self._kept_bytes > _MOST_KEPT and len(self._kept) > 1:
            self._take(next(iter(self._kept)))

    def _take(self, key: _ScanKey) -> Document | None:
        document = self._kept.pop(key, None)
        if document:
            self._kept_bytes -= len(document.body)
        return document


def stage(layout: Layout, body: StoredBody, sha256: str, digest: str) -> Staged:
    """Write a body to a new file in the staging folder."""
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
    return Staged(path, sha256, digest)


def script_charset(script: Capture | None, page: Capture) -> str | None:
    """Return the charset that a script's header named, if it needs one other than the page's."""
    if not script or not script.charset:
        return None
    stated = charsets.stated(script.content_type)
    return stated if stated and stated != page.charset else None


def is_router(script: Capture | None) -> bool:
    return script is not None and script.has(traits.ROUTER)


class _Relinker:
    """Rewrites one document as its order says, so that it works from disk."""

    def __init__(self, order: Order, document: Document, links: Links | None, bodies: BodyFolder) -> None:
        self._order = order
        self._document = document
        self._links = links
        self._bodies = bodies
        self._folder = order.path[: order.path.rfind("/") + 1]
        self._sprites = from_disk.SpriteSheet()

    def relinked(self) -> bytes:
        # Links are relative to the file itself, or to the folder that its <base> goes on naming.
        source = self._order.path
        base_href = None
        base_folder = self._base_folder()
        if base_folder is not None:
            source = base_folder
            base_href = relative(self._folder, base_folder)

        targets = Rewriter(self._place, as_written=_leads_to).targets(source, self._embed)
        return self._document.rewrite(
            targets, base=base_href, first_script=self._router_guard(), end=self._sprites.markup
        )

    def _place(self, url: Url, kind: Kind) -> Place | None:
        if kind is Kind.LIVE:
            return None
        if kind is not Kind.FOLDER and url in self._order.places:
            return self._order.places[url]
        return self._beyond_the_order().place(url, kind)

    def _capture(self, url: Url) -> Capture | None:
        if url in self._order.embedded:
            return self._order.embedded[url]
        return self._beyond_the_order().capture(url)

    def _beyond_the_order(self) -> Links:
        """Return what knows any URL. In a worker this raises, and the main process makes the file."""
        if not self._links:
            raise LookupError("the order does not say where a link leads")
        return self._links

    def _base_folder(self) -> str | None:
        """Return the folder that a page's <base> goes on naming, unless that is its own."""
        base = self._document.scripts_base
        place = self._place(base, Kind.FOLDER) if base else None
        return place.path if place and place.path != self._folder else None

    def _embed(self, reference: Reference, usual: Target) -> Target:
        """Return the target of a reference, given the one that leads to its file."""
        assert reference.url
        if reference.kind in GO_INSIDE:
            address = self._put_inside(reference, self._capture(reference.url))
            if address:
                return Target(address, local=True)
        elif reference.kind is SCRIPT:
            charset = script_charset(self._capture(reference.url), self._order.capture)
            if charset:
                return usual._replace(charset=charset)
        return usual

    def _put_inside(self, reference: Reference, capture: Capture | None) -> str | None:
        """Put a sprite or a mask inside the document, and return its address there."""
        if not capture:
            return None
        stored = self._bodies.get(capture.sha256, capture.size)
        if not stored or not stored.size:
            return None

        if reference.kind is Kind.SPRITE and self._document.media_type == media.HTML:
            return self._sprites.add(stored.read(), reference.fragment)
        if reference.kind is Kind.MASK and capture.size <= from_disk.LARGEST_MASK:
            return from_disk.data_url(stored.read(), capture.media_type) + fragment_of(reference)
        return None

    def _router_guard(self) -> str:
        """Return the markup that keeps a page's scripts from taking over its links, if they would."""
        page = self._document
        capture = self._order.capture
        if page.media_type != media.HTML or capture.has(traits.SNAPSHOT) or capture.has(traits.SHELL):
            return ""

        is_app = capture.has(traits.APP)
        if is_app or capture.has(traits.ROUTER) or self._loads_a_router():
            return from_disk.router_guard(page, is_app)
        return ""

    def _loads_a_router(self) -> bool:
        references = self._document.references
        scripts = (reference.url for reference in references if reference.kind is SCRIPT and reference.url)
        return any(is_router(self._capture(url)) for url in scripts)


@lru_cache(_REMEMBERED_LINKS)
def _leads_to(folder: str, written: str) -> str | None:
    """Return the file that a browser would open for a link as written, if it is a plain relative one."""
    if _NOT_RELATIVE.search(written) or written.endswith(("/", ".")):
        return None
    return posixpath.normpath(folder + unquote(written))
