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
from typing import IO, NamedTuple
from zipfile import ZipFile, ZipInfo

from sitecrawl import workers
from sitecrawl.model import limits, media, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.formatting import format_count
from sitecrawl.model.kinds import PAGES
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.storage.about import About
from sitecrawl.storage.view import Match, SiteView
from sitecrawl.storage.warc_records import SOFTWARE
from sitecrawl.views import contents
from sitecrawl.views.contents import Entry
from sitecrawl.views.exports.job import ExportJob
from sitecrawl.views.exports.wacz_records import WARC_NAME, Index, Records, date

_PAGES_HEADER = {"format": "json-pages-1.0", "id": "pages", "title": "All Pages", "hasText": True}
# Characters of a page that can be searched. A reader loads the text of all pages at once.
_SEARCHED_TEXT = 50_000
# The Unix mode of each member: a regular file that all may read.
_FILE_MODE = 0o100644

# Why a record is not what the site sent.
_ALIAS = "a page names this address, and the copy has its content under another"
_BLANKED = "its hidden tokens were blanked"
_ROUTE = "a page names this address, and the site answers any such address with its app"

# The matches for which an address that a document names gets a record of its own.
_ALIASED = Match.RESOLVED | Match.SPELLING
_ALIASED_PAGES = _ALIASED | Match.ROUTE


def write(job: ExportJob) -> list[str]:
    """Write the package, and return what its user should know."""
    view = job.view
    path = job.path
    created = time.time()
    front = view.front_page()
    assert front

    with (
        ZipFile(path, "w") as file,
        closing(Index()) as index,
        tempfile.TemporaryFile(dir=path.parent) as pages,
    ):
        package = _Package(file)
        with package.member(f"archive/{WARC_NAME}") as append:
            archive = _Archive(view, Records(append, index), index, pages)
            archive.add_all(job.step)

        with package.member("indexes/index.cdx") as append:
            for line in index.lines():
                append(line)

        with package.member("pages/pages.jsonl") as append:
            append(_json(_PAGES_HEADER))
            pages.seek(0)
            for line in pages:
                append(line)

        package.describe(front.capture, job.about, created)

    return list(archive.notes())


class _Package:
    """The ZIP file, and the hashes of its members."""

    def __init__(self, file: ZipFile) -> None:
        self._file = file
        self._resources: list[dict[str, object]] = []

    @contextmanager
    def member(self, path: str) -> Iterator[Callable[[bytes], None]]:
        """Yield the function that appends to a new member."""
        digest = hashlib.sha256()
        info = _zip_info(path)
        with self._file.open(info, "w", force_zip64=True) as member:

            def append(data: bytes) -> None:
                digest.update(data)
                member.write(data)

            yield append

        resource = {
            "name": path.rpartition("/")[2],
            "path": path,
            "hash": f"sha256:{digest.hexdigest()}",
            "bytes": info.file_size,
        }
        self._resources.append(resource)

    def describe(self, front: Capture, about: About, created: float) -> None:
        package: dict[str, object] = {
            "profile": "data-package",
            "wacz_version": "1.1.1",
            "title": about.title or front.title or urls.host(front.url),
            "created": date(created),
            "software": SOFTWARE,
            "mainPageUrl": front.url,
            "mainPageDate": date(front.fetched),
            "resources": self._resources,
        }
        said = {"description": about.description, "creator": about.creator, "rights": about.rights}
        package |= {name: value for name, value in said.items() if value}
        data = _json(package)
        self._file.writestr(_zip_info("datapackage.json"), data)

        digest = {"path": "datapackage.json", "hash": f"sha256:{hashlib.sha256(data).hexdigest()}"}
        self._file.writestr(_zip_info("datapackage-digest.json"), _json(digest))


class _Alias(NamedTuple):
    """An address that a document names, and that the copy has under another."""

    named: Url
    saved: Url
    fragment: str  # that a redirect adds
    is_route: bool  # of an app, whose shell is what is saved


class _Reading(NamedTuple):
    text: str
    aliases: list[_Alias]


class _Reader:
    """Finds a document's text, and each address in it that the copy has under another."""

    def __init__(self, view: SiteView) -> None:
        self._view = view
        self._nearest = contents.nearest(view)

    def __call__(self, url: Url) -> _Reading:
        found = self._view.find(url)
        assert found
        capture = found.capture
        if capture.size > limits.DATA_SIZE or capture.media_type not in media.DOCUMENTS:
            return _Reading("", [])

        document = contents.document(self._view, capture, snapshot=False)
        aliases = list(self._aliases(document))
        if capture.snapshot:  # what a browser built may name more, and has the text that a reader sees
            document = contents.document(self._view, capture, snapshot=True)
            aliases += self._aliases(document)

        text = document.text if capture.media_type in media.PAGES else ""
        return _Reading(text[:_SEARCHED_TEXT], aliases)

    def _aliases(self, document: Document) -> Iterator[_Alias]:
        named = dict.fromkeys(
            (reference.written.partition("#")[0], reference.url, reference.kind)
            for reference in document.references
        )
        for written, url, kind in named:
            if not url or not urls.is_web(url):
                continue

            found = self._nearest(url, _ALIASED_PAGES if kind in PAGES else _ALIASED)
            if not found:
                continue

            # A query in a legacy charset is spelt only by the resolved URL.
            spelling = document.base.spell(written) if written.isascii() else None
            spelt = Url(spelling or url)
            if spelt != found.capture.url:
                yield _Alias(spelt, found.capture.url, found.fragment, found.match is Match.ROUTE)


class _Archive:
    """Decides which records and which line of the page list an address gets."""

    def __init__(self, view: SiteView, records: Records, index: Index, pages: IO[bytes]) -> None:
        self._view = view
        self._records = records
        self._index = index
        self._pages = pages
        self._headerless = 0  # files
        self._long_pages = 0

    def notes(self) -> Iterator[str]:
        if self._headerless:
            files = format_count(self._headerless, "file")
            yield f"The copy kept no headers for {files}, so their records are marked as reconstructed."
        if self._long_pages:
            pages = format_count(self._long_pages, "long page")
            yield f"A reader's search covers only the first {_SEARCHED_TEXT:,} characters of {pages}."

    def add_all(self, step: Callable[[], None]) -> None:
        # The readings come in the order of the entries that have a document of their own.
        sizes = contents.documents(self._view)
        with closing(workers.each(partial(_Reader, self._view), sizes.items())) as readings:
            for entry in contents.entries(self._view):
                if entry.is_redirect:
                    self._records.add(entry.url, self._redirect(entry), None)
                else:
                    self._add_entry(entry, next(readings))
                    step()

    def _add_entry(self, entry: Entry, reading: _Reading) -> None:
        capture = entry.capture
        self._add_document(entry.url, capture)
        for alias in reading.aliases:
            self._add_alias(alias, capture.fetched)

        if capture.headers is None:
            self._headerless += 1
        if len(reading.text) == _SEARCHED_TEXT:
            self._long_pages += 1

        if capture.media_type in media.PAGES:
            page = {
                "id": hashlib.sha256(entry.url.encode()).hexdigest()[:32],
                "url": entry.url,
                "ts": date(capture.fetched),
                "title": capture.title or entry.url,
                "text": reading.text,
            }
            self._pages.write(_json(page))

    def _add_document(self, url: str, capture: Capture, reconstructed: str = "") -> None:
        body = contents.body(self._view, capture)

        # It comes with its tokens blanked, so its hash may differ from the stored one.
        sha256 = (
            hashlib.sha256(body.read()).hexdigest() if contents.may_have_tokens(capture) else capture.sha256
        )
        if sha256 != capture.sha256:
            capture = replace(capture, sha256=sha256)
            reconstructed = reconstructed or _BLANKED
        self._records.add(url, capture, body, reconstructed)

    def _add_alias(self, alias: _Alias, fetched: float) -> None:
        if alias.named in self._index or self._is_an_entry(alias.named):
            return

        if not alias.is_route:
            redirect = _made_up_redirect(alias.saved, alias.saved + alias.fragment, fetched)
            self._records.add(alias.named, redirect, None, _ALIAS)
        elif shell := self._view.find(alias.saved):  # a redirect would show another of its views
            self._add_document(alias.named, shell.capture, _ROUTE)

    def _redirect(self, entry: Entry) -> Capture:
        """Return the redirect that the site sent, or else one that leads straight to the document."""
        sent = next(iter(self._view.answers(entry.url)), None)
        if sent and sent.location and 300 <= sent.status < 400:
            onward = self._view.find(Url(sent.location.partition("#")[0]))
            if onward and onward.capture.url == entry.capture.url:
                return sent

        return _made_up_redirect(entry.url, entry.capture.url + entry.fragment, entry.capture.fetched)

    def _is_an_entry(self, url: Url) -> bool:
        return self._view.site.manifest.has_address(url) and self._view.find(url) is not None


def _made_up_redirect(url: Url, location: str, fetched: float) -> Capture:
    return Capture(url, run=0, fetched=fetched, status=302, headers=None, location=location)


def _zip_info(path: str) -> ZipInfo:
    info = ZipInfo(path, time.localtime()[:6])
    info.external_attr = _FILE_MODE << 16

    # ReplayWeb.page skips a member's ZIP64 field only if the ZIP's directory has some extra field for it
    # too. This one is the extended time stamp.
    info.extra = struct.pack("<2sHBI", b"UT", 5, 1, int(time.time()))
    return info


def _json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace") + b"\n"
