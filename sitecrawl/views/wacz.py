"""Writing a site as a WACZ package.

An archive's pages are as served, so a reader requests each link as it is written: with its session id or
time stamp, its own escapes, or as the twin of the address that was saved. Each needs a record.

Nothing in the ZIP is compressed by it, as readers fetch records by their offsets.
"""

import hashlib
import json
import re
import struct
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, NamedTuple
from zipfile import ZipFile, ZipInfo

from sitecrawl.crawling.guesses import looks_like_a_file
from sitecrawl.mirror import captures
from sitecrawl.model import limits, media, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.formatting import format_count
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.storage.view import Found, SiteView
from sitecrawl.views import contents
from sitecrawl.views.contents import Entry
from sitecrawl.views.wacz_records import SOFTWARE, WARC_NAME, Index, Records, date


class Alias(NamedTuple):
    """An address with no capture, and the document that answers for it."""

    url: str
    found: Found
    is_route: bool = False  # an app reads this address, so a redirect would show another of its views


class Aliases:
    """Finds the aliases among the references of one view's documents."""

    def __init__(self, view: SiteView) -> None:
        self._view = view
        self._shell: Url | None = view.site.manifest.fact("shell")
        front = view.find(view.start)
        self._origin = urls.origin(front.capture.url if front else view.start)
        self._hosts = urls.twins(self._origin)

    def of(self, document: Document) -> Iterator[Alias]:
        for written, url, kind in dict.fromkeys((r.written, r.url, r.kind) for r in document.references):
            if not url or not urls.is_web(url):
                continue
            # A query in a legacy charset is spelt only by the resolved URL.
            spelt = (written.isascii() and document.base.spell(written)) or url
            if found := self._view.find(url):
                if spelt != url:
                    yield Alias(spelt, found)
            elif found := next(filter(None, map(self._view.find, self._others(url))), None):
                yield Alias(spelt, found)
            elif found := self._app(url, kind):
                yield Alias(spelt, found, is_route=True)

    def _others(self, url: Url) -> Iterator[Url]:
        yield (url := contents.identity(self._view, url))
        if urls.host(url) in self._hosts:
            yield (url := Url(self._origin + urls.target(url)))
        address, mark, query = url.partition("?")
        if address.endswith("/"):
            yield Url(f"{address}index.html{mark}{query}")
        elif (folder := re.sub(r"(?<=/)index\.(?:html?|php)$", "", address)) != address:
            yield Url(folder + mark + query)

    def _app(self, url: Url, kind: Kind) -> Found | None:
        shell = self._shell
        if shell and kind in PAGES and url.startswith(urls.folder(shell)) and not looks_like_a_file(url):
            return self._view.find(shell)
        return None


_PAGES_HEADER = {"format": "json-pages-1.0", "id": "pages", "title": "All Pages", "hasText": True}
_SEARCHED_TEXT = 50_000  # characters of a page; a reader loads the text of all pages at once
_ALIAS = "a page names this address, and the copy has its content under another"
_ROUTE = "a page names this address, and the site answers any such address with its app"


def write(view: SiteView, path: Path, step: Callable[[], None]) -> list[str]:
    """Write the package, and return what its user should know."""
    front, created = view.find(view.start), time.time()
    assert front
    with (
        ZipFile(path, "w") as file,
        closing(Index()) as index,
        tempfile.TemporaryFile(dir=path.parent) as pages,
    ):
        package = _Package(file)
        with package.member(f"archive/{WARC_NAME}") as put:
            archive = _Archive(view, Records(put, index, created), index, pages)
            for entry in contents.entries(view):
                archive.add(entry)
                step()
        with package.member("indexes/index.cdx") as put:
            for line in index.lines():
                put(line)
        with package.member("pages/pages.jsonl") as put:
            put(_json(_PAGES_HEADER))
            pages.seek(0)
            for line in pages:
                put(line)
        package.describe(front.capture, created)
    if not archive.headerless:
        return []
    return [
        f"The copy kept no headers for {format_count(archive.headerless, 'file')}, "
        "so their records are marked as reconstructed."
    ]


class _Package:
    """The ZIP file, and the hashes of its members."""

    def __init__(self, file: ZipFile) -> None:
        self._file = file
        self._resources: list[dict[str, object]] = []

    @contextmanager
    def member(self, path: str) -> Iterator[Callable[[bytes], None]]:
        """Yield the function that appends to a new member."""
        digest, info = hashlib.sha256(), _info(path)
        with self._file.open(info, "w", force_zip64=True) as member:

            def put(data: bytes) -> None:
                digest.update(data)
                member.write(data)

            yield put
        name, hashed = path.rpartition("/")[2], f"sha256:{digest.hexdigest()}"
        self._resources.append({"name": name, "path": path, "hash": hashed, "bytes": info.file_size})

    def describe(self, front: Capture, created: float) -> None:
        about = {
            "profile": "data-package",
            "wacz_version": "1.1.1",
            "title": front.title or urls.host(front.url),
            "created": date(created),
            "software": SOFTWARE,
            "mainPageUrl": front.url,
            "mainPageDate": date(front.fetched),
            "resources": self._resources,
        }
        self._file.writestr(_info("datapackage.json"), data := _json(about))
        digest = {"path": "datapackage.json", "hash": f"sha256:{hashlib.sha256(data).hexdigest()}"}
        self._file.writestr(_info("datapackage-digest.json"), _json(digest))


class _Archive:
    """Decides which records and which line of the page list an address gets."""

    def __init__(self, view: SiteView, records: Records, index: Index, pages: IO[bytes]) -> None:
        self._view, self._records, self._index, self._pages = view, records, index, pages
        self._aliases = Aliases(view)
        self.headerless = 0

    def add(self, entry: Entry) -> None:
        capture = entry.capture
        if entry.is_redirect:
            self._records.add(entry.url, self._redirect(entry), None)
            return
        self._document(entry.url, capture)
        self.headerless += capture.headers is None
        text = ""
        for document in self._parsed(capture):
            for alias in self._aliases.of(document):
                self._alias(alias, capture.fetched)
            text = document.text if capture.media_type in media.PAGES else ""
        if capture.media_type in media.PAGES:
            page = {
                "id": hashlib.sha256(entry.url.encode()).hexdigest()[:32],
                "url": entry.url,
                "ts": date(capture.fetched),
                "title": capture.title or entry.url,
                "text": text[:_SEARCHED_TEXT],
            }
            self._pages.write(_json(page))

    def _document(self, url: str, capture: Capture, reconstructed: str = "") -> None:
        with contents.open_body(self._view, capture) as body:
            self._records.add(url, capture, body, reconstructed)

    def _parsed(self, capture: Capture) -> Iterator[Document]:
        """Yield a document as it was served, and then as a browser built it."""
        if capture.size <= limits.DATA_SIZE:
            for snapshot in (False, True) if capture.snapshot else (False,):
                if document := captures.document(self._view.site, capture, snapshot):
                    yield document

    def _redirect(self, entry: Entry) -> Capture:
        """Return the redirect that the site sent, or else one that leads straight to the document."""
        view = self._view
        for sent in view.site.manifest.captures_of(entry.url, view.run or 2**62)[:1]:
            onward = view.find(Url(sent.location.partition("#")[0])) if sent.location else None
            if 300 <= sent.status < 400 and onward and onward.capture.url == entry.capture.url:
                return sent
        redirect = view.state(entry.url)[1]
        status = 301 if redirect and redirect.permanent else 302
        return Capture(entry.url, 0, entry.capture.fetched, status, None, entry.capture.url + entry.fragment)

    def _alias(self, alias: Alias, when: float) -> None:
        capture = alias.found.capture
        if alias.url in self._index or self._view.find(Url(alias.url)):
            return
        if alias.is_route:
            self._document(alias.url, capture, _ROUTE)
        else:
            onward = Capture(capture.url, 0, when, 302, None, capture.url + alias.found.fragment)
            self._records.add(alias.url, onward, None, _ALIAS)


def _info(path: str) -> ZipInfo:
    info = ZipInfo(path, time.localtime()[:6])
    info.external_attr = 0o100644 << 16
    # ReplayWeb.page skips a member's ZIP64 field only if the ZIP's directory has some extra field for it
    # too. This one is the extended time stamp.
    info.extra = struct.pack("<2sHBI", b"UT", 5, 1, int(time.time()))
    return info


def _json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace") + b"\n"
