"""Writing a site as a ZIM file, for Kiwix.

Each document has the kind of name that it has in the saved folder. The site's own addresses are redirects.
libzim reads each item later, on threads of its own, so an item never touches the manifest.
"""

import ctypes
import os
import time
import unicodedata
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from libzim.writer import Blob, ContentProvider, Creator, Hint, IndexData, Item, StringProvider

from sitecrawl import workers
from sitecrawl.model import limits, media
from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.formatting import format_count
from sitecrawl.storage.about import About
from sitecrawl.storage.bodies import StoredBody
from sitecrawl.storage.view import SiteView
from sitecrawl.views import contents
from sitecrawl.views.addresses import ServedAddresses
from sitecrawl.views.contents import Entry
from sitecrawl.views.exports import zim_metadata
from sitecrawl.views.exports.job import ExportJob
from sitecrawl.views.exports.zim_pages import Rewritten, ZimPages
from sitecrawl.views.exports.zim_titles import add_title_list

# Bytes of a file that is compressed. libzim does that in memory.
_LARGEST_COMPRESSED = 8 * limits.MIB

# Seconds between two looks at whether a failed writer's threads still work.
_IDLE_CHECK_INTERVAL = 0.3
# Seconds of processor time between two looks, below which they count as idle.
_IDLE_PROCESSOR_TIME = 0.03
# Looks, after which the wait for them ends.
_MOST_IDLE_CHECKS = 100

_STDOUT = 1  # its file descriptor
_DEFAULT_LANGUAGE = "eng"
# What stands for an empty text, as zimcheck refuses an empty entry.
_FILLER = b"\n"
_LISTED = Hint["FRONT_ARTICLE"]
_COMPRESS = Hint["COMPRESS"]


def write(job: ExportJob) -> list[str]:
    """Write the file, and return what its user should know."""
    return ZimFile(job.view, job.about, job.shows_date).write(job.path, job.step)


class ZimFile:
    """One export."""

    def __init__(self, view: SiteView, about: About, shows_date: bool) -> None:
        self._view = view
        self._about = about
        self._shows_date = shows_date
        self._addresses = ServedAddresses(view)
        self._pages = ZimPages(view, self._addresses, shows_date)
        self._taken = set(self._pages.paths.values())
        self._counts = Counter[str]()
        self._first_with: dict[tuple[str, str], str] = {}  # by hash and media type

    def write(self, path: Path, step: Callable[[], None]) -> list[str]:
        front = self._view.front_page()
        assert front
        if front.capture.url not in self._pages.paths:
            raise CrawlError("the start page is empty, so a ZIM file would have no front page")

        page = self._pages.document(front.capture) if front.capture.media_type in media.PAGES else None
        stated_language = zim_metadata.stated_language(front.capture, page)
        language = stated_language or _DEFAULT_LANGUAGE
        fields = zim_metadata.metadata(self._view, front.capture, language, page, self._about)

        # These come in the order of the entries that have a document of their own.
        sizes = contents.documents(self._view)
        documents = workers.each(
            partial(ZimPages, self._view, self._addresses, self._shows_date), sizes.items()
        )

        with closing(documents), _creating(path, language) as creator:
            creator.set_mainpath(self._pages.paths[front.capture.url])
            creator.add_illustration(zim_metadata.ICON_SIZE, zim_metadata.icon(self._view, page))
            for name, value in fields.items():
                creator.add_metadata(name, value)

            for entry in contents.entries(self._view):
                if not entry.is_redirect:
                    self._add_file(creator, entry.capture, next(documents))
                    step()
                self._add_old_address(creator, entry)

        add_title_list(path)
        return list(self._notes(stated_language))

    def _add_file(self, creator: Creator, capture: Capture, document: Rewritten | None) -> None:
        path = self._pages.paths.get(capture.url)
        if not path:
            return

        # A document's links depend on where it lies, so only other files can stand for each other.
        first = path
        if capture.media_type not in media.DOCUMENTS:
            first = self._first_with.setdefault((capture.sha256, capture.media_type), path)

        if first != path:
            creator.add_redirection(path, "", first, {_LISTED: False})
        elif document:
            self._counts.update(document.counts)
            creator.add_item(_document_item(path, document))
        else:
            creator.add_item(self._file_item(path, capture))

    def _add_old_address(self, creator: Creator, entry: Entry) -> None:
        path = self._pages.paths.get(entry.capture.url)
        old = unquote(self._addresses.target(entry.url) or "")[1:]
        if path and old and old.isprintable() and old not in self._taken:
            self._taken.add(old)
            creator.add_redirection(old, "", path, {_LISTED: False})

    def _file_item(self, path: str, capture: Capture) -> Item:
        source = _Streamed(contents.body(self._view, capture)) if capture.size else StringProvider(_FILLER)
        is_text = capture.media_type.startswith("text/")
        has_parameters = capture.content_type.startswith(f"{capture.media_type};")  # such as its charset
        return _Item(path, capture.content_type if is_text and has_parameters else capture.media_type, source)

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


def _document_item(path: str, document: Rewritten) -> Item:
    item = _Item(path, document.media_type, StringProvider(document.body or _FILLER), document.title)
    if document.title:  # libzim asks an item for its words only if it has this attribute
        item.get_indexdata = partial(_Words, document.title, document.text)
    return item


@contextmanager
def _creating(path: Path, language: str) -> Iterator[Creator]:
    """Yield libzim's writer. It prints its last steps whatever it is told, so those go to the null device."""
    creator = Creator(path).config_indexing(True, language)
    try:
        with ExitStack() as last_steps, creator:
            try:
                yield creator
            finally:
                last_steps.enter_context(_output_discarded())
    except RuntimeError as error:
        _abandon(creator)
        reason = str(error).strip().rpartition("\n")[2]
        raise CrawlError(f"libzim could not write the file ({reason}); the disk may be full") from error


@contextmanager
def _output_discarded() -> Iterator[None]:
    """Send standard output to the null device, also what a library in C writes to it."""
    print(end="", flush=True)
    original = os.dup(_STDOUT)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), _STDOUT)
        yield
    finally:
        os.dup2(original, _STDOUT)
        os.close(original)


def _abandon(creator: Creator) -> None:
    """Let go of a writer that has failed. Freeing it would wait for its threads for ever."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(creator))

    # They first finish their queue, and one that calls into Python as that exits aborts the process.
    for _ in range(_MOST_IDLE_CHECKS):
        before = time.process_time()
        time.sleep(_IDLE_CHECK_INTERVAL)
        if time.process_time() - before < _IDLE_PROCESSOR_TIME:
            return


class _Item(Item):
    """One entry. Only a page has a title, which puts it among the reader's suggestions."""

    def __init__(self, path: str, media_type: str, source: ContentProvider, title: str = "") -> None:
        super().__init__()
        self._path = path
        self._media_type = media_type
        self._source = source
        self._title = title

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
        self._title = title
        self._text = text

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
