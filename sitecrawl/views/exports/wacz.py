"""Writing a site as a WACZ package.

An archive's pages are as served, so a reader requests each link as it is written: with its session id or
time stamp, its own escapes, or as the twin of the address that was saved. Each needs a record.

Nothing in the ZIP is compressed by it, as readers fetch records by their offsets.
"""

import hashlib
import json
import struct
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple
from zipfile import ZipFile, ZipInfo

from sitecrawl import workers
from sitecrawl.model import limits, media, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.formatting import format_count
from sitecrawl.model.kinds import PAGES
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.storage.view import Match, SiteView
from sitecrawl.storage.warc_records import SOFTWARE
from sitecrawl.views import contents
from sitecrawl.views.contents import Entry
from sitecrawl.views.exports.wacz_records import WARC_NAME, Index, Records, date

_PAGES_HEADER = {"format": "json-pages-1.0", "id": "pages", "title": "All Pages", "hasText": True}
_SEARCHED_TEXT = 50_000  # characters of a page; a reader loads the text of all pages at once
_ALIAS = "a page names this address, and the copy has its content under another"
_BLANKED = "its hidden form tokens were blanked"
_ROUTE = "a page names this address, and the site answers any such address with its app"

# The matches for which an address that a document names gets a record of its own.
_ALIASED = Match.RESOLVED | Match.SPELLING
_ALIASED_PAGES = _ALIASED | Match.ROUTE


def write(view: SiteView, path: Path, step: Callable[[], None]) -> list[str]:
    """Write the package, and return what its user should know."""
    front, created = view.front_page(), time.time()
    assert front
    with (
        ZipFile(path, "w") as file,
        closing(Index()) as index,
        tempfile.TemporaryFile(dir=path.parent) as pages,
    ):
        package = _Package(file)
        with package.member(f"archive/{WARC_NAME}") as put:
            archive = _Archive(view, Records(put, index), index, pages)
            with closing(workers.each(partial(_Reader, view), contents.documents(view).items())) as readings:
                for entry in contents.entries(view):
                    if entry.is_redirect:
                        archive.add_redirect(entry)
                    else:
                        archive.add(entry, next(readings))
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
    return list(archive.notes())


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


_Alias = tuple[Url, Url, str, Match]  # as named, as saved, a fragment, and how the two match


class _Reading(NamedTuple):
    text: str
    aliases: list[_Alias]


class _Reader:
    """Finds a document's text, and each address in it that the copy has under another."""

    def __init__(self, view: SiteView) -> None:
        self._view, self._nearest = view, contents.nearest(view)

    def __call__(self, url: Url) -> _Reading:
        found, text, aliases = self._view.find(url), "", list[_Alias]()
        assert found
        capture = found.capture
        if capture.size <= limits.DATA_SIZE and capture.media_type in media.DOCUMENTS:
            for snapshot in (False, True) if capture.snapshot else (False,):
                document = contents.document(self._view, capture, snapshot)
                aliases += self._aliases(document)
                text = document.text if capture.media_type in media.PAGES else ""
        return _Reading(text[:_SEARCHED_TEXT], aliases)

    def _aliases(self, document: Document) -> Iterator[_Alias]:
        named = dict.fromkeys((r.written.partition("#")[0], r.url, r.kind) for r in document.references)
        for written, url, kind in named:
            if not url or not urls.is_web(url):
                continue

            found = self._nearest(url, _ALIASED_PAGES if kind in PAGES else _ALIASED)
            if not found:
                continue

            # A query in a legacy charset is spelt only by the resolved URL.
            spelt = Url((written.isascii() and document.base.spell(written)) or url)
            if spelt != found.capture.url:
                yield spelt, found.capture.url, found.fragment, found.match


class _Archive:
    """Decides which records and which line of the page list an address gets."""

    def __init__(self, view: SiteView, records: Records, index: Index, pages: IO[bytes]) -> None:
        self._view, self._records, self._index, self._pages = view, records, index, pages
        self._headerless = self._long_pages = 0

    def notes(self) -> Iterator[str]:
        if self._headerless:
            files = format_count(self._headerless, "file")
            yield f"The copy kept no headers for {files}, so their records are marked as reconstructed."
        if self._long_pages:
            pages = format_count(self._long_pages, "long page")
            yield f"A reader's search covers only the first {_SEARCHED_TEXT:,} characters of {pages}."

    def add_redirect(self, entry: Entry) -> None:
        self._records.add(entry.url, self._redirect(entry), None)

    def add(self, entry: Entry, reading: _Reading) -> None:
        capture = entry.capture
        self._document(entry.url, capture)
        self._headerless += capture.headers is None
        self._long_pages += len(reading.text) == _SEARCHED_TEXT
        self._add_aliases(reading, capture.fetched)
        if capture.media_type in media.PAGES:
            page = {
                "id": hashlib.sha256(entry.url.encode()).hexdigest()[:32],
                "url": entry.url,
                "ts": date(capture.fetched),
                "title": capture.title or entry.url,
                "text": reading.text,
            }
            self._pages.write(_json(page))

    def _document(self, url: str, capture: Capture, reconstructed: str = "") -> None:
        body = contents.body(self._view, capture)
        if capture.is_page and (sha256 := hashlib.sha256(body.read()).hexdigest()) != capture.sha256:
            capture, reconstructed = replace(capture, sha256=sha256), reconstructed or _BLANKED
        self._records.add(url, capture, body, reconstructed)

    def _redirect(self, entry: Entry) -> Capture:
        """Return the redirect that the site sent, or else one that leads straight to the document."""
        sent = next(iter(self._view.answers(entry.url)), None)
        onward = self._view.find(Url(sent.location.partition("#")[0])) if sent and sent.location else None
        if sent and 300 <= sent.status < 400 and onward and onward.capture.url == entry.capture.url:
            return sent
        return Capture(entry.url, 0, entry.capture.fetched, 302, None, entry.capture.url + entry.fragment)

    def _add_aliases(self, reading: _Reading, when: float) -> None:
        for spelt, saved, fragment, match in reading.aliases:
            if spelt in self._index or self._is_an_entry(spelt):
                continue
            if match is not Match.ROUTE:
                self._records.add(spelt, Capture(saved, 0, when, 302, None, saved + fragment), None, _ALIAS)
            elif shell := self._view.find(saved):  # a redirect would show another of its views
                self._document(spelt, shell.capture, _ROUTE)

    def _is_an_entry(self, url: Url) -> bool:
        return self._view.site.manifest.has_address(url) and self._view.find(url) is not None


def _info(path: str) -> ZipInfo:
    info = ZipInfo(path, time.localtime()[:6])
    info.external_attr = 0o100644 << 16
    # ReplayWeb.page skips a member's ZIP64 field only if the ZIP's directory has some extra field for it
    # too. This one is the extended time stamp.
    info.extra = struct.pack("<2sHBI", b"UT", 5, 1, int(time.time()))
    return info


def _json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace") + b"\n"
