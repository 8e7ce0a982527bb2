"""Writing a site as a ZIM file, for Kiwix.

Each document has the kind of name that it has in the saved folder. The site's own addresses are redirects.
libzim reads each item later, on threads of its own, so an item never touches the manifest.
"""

import ctypes
import hashlib
import os
import struct
import time
import unicodedata
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

from libzim.writer import Blob, ContentProvider, Creator, Hint, IndexData, Item, StringProvider

from sitecrawl import workers
from sitecrawl.model import limits, media
from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.formatting import format_count
from sitecrawl.storage.bodies import StoredBody
from sitecrawl.storage.view import SiteView
from sitecrawl.views import contents
from sitecrawl.views.addresses import ServedAddresses
from sitecrawl.views.contents import Entry
from sitecrawl.views.exports import zim_metadata
from sitecrawl.views.exports.zim_pages import Rewritten, ZimPages

_LARGEST_COMPRESSED = 8 * limits.MIB  # libzim compresses in memory
_LISTED, _COMPRESS = Hint["FRONT_ARTICLE"], Hint["COMPRESS"]


def write(view: SiteView, path: Path, step: Callable[[], None]) -> list[str]:
    """Write the file, and return what its user should know."""
    return ZimFile(view).write(path, step)


class ZimFile:
    """One export."""

    def __init__(self, view: SiteView) -> None:
        self._view, self._addresses = view, ServedAddresses(view)
        self._pages = ZimPages(view, self._addresses)
        self._taken = set(self._pages.paths.values())
        self._counts = Counter[str]()
        self._first_with: dict[tuple[str, str], str] = {}  # by hash and media type

    def write(self, path: Path, step: Callable[[], None]) -> list[str]:
        front = self._view.front_page()
        assert front
        if front.capture.url not in self._pages.paths:
            raise CrawlError("the start page is empty, so a ZIM file would have no front page")
        page = self._pages.document(front.capture) if front.capture.media_type in media.PAGES else None
        language = zim_metadata.stated_language(front.capture, page)
        fields = zim_metadata.metadata(self._view, front.capture, language or "eng", page)
        documents = workers.each(
            partial(ZimPages, self._view, self._addresses), contents.documents(self._view).items()
        )
        with closing(documents), _creating(path, language or "eng") as creator:
            creator.set_mainpath(self._pages.paths[front.capture.url])
            creator.add_illustration(zim_metadata.ICON_SIZE, zim_metadata.icon(self._view, page))
            for name, value in fields.items():
                creator.add_metadata(name, value)
            for entry in contents.entries(self._view):
                self._add(creator, entry, None if entry.is_redirect else next(documents))
                if not entry.is_redirect:
                    step()
        add_title_list(path)
        return list(self._notes(language))

    def _add(self, creator: Creator, entry: Entry, document: Rewritten | None) -> None:
        capture = entry.capture
        if not (path := self._pages.paths.get(capture.url)):
            return
        if not entry.is_redirect:
            # A document's links depend on where it lies, so only other files can stand for each other.
            first = path
            if capture.media_type not in media.DOCUMENTS:
                first = self._first_with.setdefault((capture.sha256, capture.media_type), path)
            if first == path:
                creator.add_item(self._item(capture, path, document))
            else:
                creator.add_redirection(path, "", first, {_LISTED: False})
        old = unquote(self._addresses.target(entry.url) or "")[1:]
        if old and old.isprintable() and old not in self._taken:
            self._taken.add(old)
            creator.add_redirection(old, "", path, {_LISTED: False})

    def _item(self, capture: Capture, path: str, document: Rewritten | None) -> Item:
        if not document:
            source = _Streamed(contents.body(self._view, capture)) if capture.size else StringProvider(b"\n")
            is_text = capture.media_type.startswith("text/")
            stated = is_text and capture.content_type.startswith(f"{capture.media_type};")
            return _Item(path, capture.content_type if stated else capture.media_type, source)
        self._counts.update(document.counts)
        source = StringProvider(document.body or b"\n")  # zimcheck refuses an empty entry
        item = _Item(path, document.media_type, source, document.title)
        if document.title:
            item.get_indexdata = partial(_Words, document.title, document.text)
        return item

    def _notes(self, language: str | None) -> Iterator[str]:
        counts = self._counts
        if counts["links"] or counts["forms"]:
            off = f"{format_count(counts['links'], 'link')} and {format_count(counts['forms'], 'form')}"
            yield f"Switched off, as they needed the site's server: {off}. Use the reader's own search."
        if counts["apps"]:
            pages = format_count(counts["apps"], "page")
            yield f"Scripts are switched off on {pages}, as they work only at the site's own addresses."
        if counts["shells"]:
            pages = format_count(counts["shells"], "page")
            yield f"Scripts build {pages}, which may stay empty. Save with --render, and export again."
        if not language:
            yield "The front page names no language, so the file is marked and indexed as English."


@contextmanager
def _creating(path: Path, language: str) -> Iterator[Creator]:
    """Yield libzim's writer. It prints its last steps whatever it is told, so those go to the null device."""
    creator = Creator(path).config_indexing(True, language)
    try:
        with ExitStack() as quiet, creator:
            try:
                yield creator
            finally:
                print(end="", flush=True)
                output = os.dup(1)
                quiet.callback(os.close, output)
                quiet.callback(os.dup2, output, 1)
                with open(os.devnull, "wb") as nowhere:
                    os.dup2(nowhere.fileno(), 1)
    except RuntimeError as error:
        _abandon(creator)
        reason = str(error).strip().rpartition("\n")[2]
        raise CrawlError(f"libzim could not write the file ({reason}); the disk may be full") from error


def _abandon(creator: Creator) -> None:
    """Let go of a writer that has failed. Freeing it would wait for its threads for ever."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(creator))
    # They first finish their queue, and one that calls into Python as that exits aborts the process.
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.3)
        if time.process_time() - before < 0.03:
            return


class _Item(Item):
    """One entry. Only a page has a title, which puts it among the reader's suggestions."""

    def __init__(self, path: str, media_type: str, source: ContentProvider, title: str = "") -> None:
        super().__init__()
        self._path, self._media_type, self._source, self._title = path, media_type, source, title

    def get_path(self) -> str:
        return self._path

    def get_title(self) -> str:
        return self._title

    def get_mimetype(self) -> str:
        return self._media_type or media.BINARY

    def get_contentprovider(self) -> ContentProvider:
        return self._source

    def get_hints(self) -> dict[Hint, int]:
        is_text = self._media_type.startswith("text/") or self._media_type.endswith(("json", "xml"))
        compress = is_text and self._source.get_size() <= _LARGEST_COMPRESSED
        return {_LISTED: bool(self._title), _COMPRESS: compress}


class _Streamed(ContentProvider):
    """A body that is read in pieces, once libzim asks for it."""

    def __init__(self, body: StoredBody) -> None:
        super().__init__()
        self._body = body

    def get_size(self) -> int:
        return self._body.size

    def gen_blob(self) -> Generator[Blob, None, None]:
        for piece in self._body.pieces():
            yield Blob(piece)


class _Words(IndexData):
    """What full-text search knows of a page. libzim's own indexer would take in menus, and obey noindex."""

    def __init__(self, title: str, text: str) -> None:
        self._title, self._text = title, text

    def has_indexdata(self) -> bool:
        return True

    def get_title(self) -> str:
        return _folded(self._title)

    def get_content(self) -> str:
        return _folded(self._text)

    def get_keywords(self) -> str:
        return ""

    def get_wordcount(self) -> int:
        return len(self._text.split())

    def get_geoposition(self) -> None:
        return None


def _folded(text: str) -> str:
    """Return a text in lower case and without marks, which is how libzim treats a query."""
    if text.isascii():
        return text.lower()
    apart = unicodedata.normalize("NFD", text.lower())
    kept = (letter for letter in apart if unicodedata.category(letter) not in ("Mn", "Mc", "Me", "Cs"))
    return unicodedata.normalize("NFC", "".join(kept))


_COUNT_AT, _TITLES_AT, _CHECKSUM_AT = 24, 40, 72  # in the header
_ABSENT = 2**64 - 1
_REDIRECT = b"\xff\xff"


def add_title_list(path: Path) -> None:
    """Add the list of titles, unless the file has one.

    Recent versions of libzim leave it out, and the zimcheck of Debian 12 calls such a file invalid. The list
    goes where the checksum was, and a new checksum follows it.
    """
    with path.open("r+b") as file:
        count, _, paths_at, titles_at, _, _, _, _, end = struct.unpack(
            "<IIQQQQIIQ", file.read(80)[_COUNT_AT:]
        )
        if titles_at != _ABSENT:
            return
        file.seek(paths_at)
        keys = [_sort_key(file, at) for at in struct.unpack(f"<{count}Q", file.read(8 * count))]
        file.seek(end)
        file.write(struct.pack(f"<{count}I", *sorted(range(count), key=keys.__getitem__)))
        file.truncate()
        for at, value in (_TITLES_AT, end), (_CHECKSUM_AT, end + 4 * count):
            file.seek(at)
            file.write(struct.pack("<Q", value))
        file.seek(0)
        file.write(hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).digest())


def _sort_key(file: BinaryIO, at: int) -> bytes:
    """Return an entry's namespace and title. The path stands for a title that is empty."""
    file.seek(at)
    fixed = file.read(12)
    file.seek(at + (12 if fixed.startswith(_REDIRECT) else 16))
    names = b""
    while names.count(0) < 2 and (piece := file.read(256)):
        names += piece
    path, title, _ = names.split(b"\0", 2)
    return fixed[3:4] + (title or path)
