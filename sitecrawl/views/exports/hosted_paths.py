"""Where each address of a site lies in a folder that a plain web server offers.

A file keeps its old path where a static server can do that. A page with no extension becomes an index file.
What has a query, or a name that is unsafe to publish, gets a name as in the saved copy.
"""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, unquote

from sitecrawl.model import media
from sitecrawl.model.urls import Url
from sitecrawl.storage import disk
from sitecrawl.views import names
from sitecrawl.views.addresses import ServedAddresses
from sitecrawl.views.contents import Entry

OURS = "_archive"  # the folder of the search page, the redirect maps and the like
SEARCH_PAGE = f"{OURS}/search/index.html"

# Bytes of one name in an old path that is kept. Most file systems allow 255.
_LONGEST_NAME = 250
# Characters of a whole old path that is kept.
_LONGEST_PATH = 900

_RESERVED = ("404.html", "sitemap.xml", "robots.txt", "_redirects", "_headers", "_worker.js", "CNAME", OURS)
# Apache runs a file that has such an extension anywhere in its name.
_INNER_EXTENSION = re.compile(rf"\.(?=(?:{names.SERVER_CODE})(?:[.@]|$))|^\.", re.IGNORECASE)
_HIDDEN_FOLDER = re.compile(r"(?<![^/])\.(?!well-known/)")
# Netlify refuses a whole folder for one name with "?" or "#".
_UNFIT = re.compile(r"^$|^\.(?!well-known$)|[/\\?#\x00-\x1f\ufffd]")
_UNFIT_ON_WINDOWS = re.compile(r'[<>:"|*]|[. ]$')
_TYPED_BY_NAME = (media.CSS, media.SCRIPT, media.SVG)


class Places:
    """The path of each document in one export, and the forwarding pages that keep other addresses working."""

    def __init__(self, entries: Iterable[Entry], addresses: ServedAddresses, folds_case: bool) -> None:
        """With `folds_case`, the disk takes names that differ only in letter case for the same."""
        self._addresses = addresses
        self._folds_case = folds_case
        self._files = {self._folded(path) for path in _RESERVED}
        self._folders: set[str] = set()

        self.paths: dict[Url, str] = {}  # of the documents
        self.forwarding: dict[str, Entry] = {}  # by the path of the forwarding page
        self.by_query: dict[str, dict[str, Entry]] = {}  # by the path of the page that a query arrives at
        self.programs: set[str] = set()  # the forwarding pages at addresses such as /index.php
        self.moved: list[tuple[str, Entry]] = []  # old targets that no file answers directly

        targets = []
        for entry in entries:
            if target := addresses.target(entry.url):
                targets.append((target, entry))
        self._place_all(targets)

    def _place_all(self, targets: list[tuple[str, Entry]]) -> None:
        """Give out the old paths to documents, then to forwarding pages, and last name what is left."""
        documents = [(target, entry) for target, entry in targets if not entry.is_redirect]
        documents.sort(key=_order_of_documents)
        for target, entry in documents:
            if path := self._own_path(target, entry.capture.media_type):
                self.paths[entry.url] = self._take(path)

        for target, entry in sorted(targets, key=_has_query):
            if entry.url not in self.paths:
                self._keep_working(target, entry)

        self._name([entry for _, entry in documents if entry.url not in self.paths])
        self._pass_queries_on()

    def _pass_queries_on(self) -> None:
        """A program chose its page by the query, so its forwarding page knows where queries lead."""
        for path, entry in self.forwarding.items():
            if names.is_run_by_servers(entry.url):
                self.programs.add(path)
                theirs = self.by_query.get(self.paths.get(entry.capture.url, ""), {})
                self.by_query[path] = theirs | self.by_query.get(path, {})

    def _own_path(self, target: str, media_type: str) -> str | None:
        """Return the path at which a static server would find a document, if it can lie there."""
        address, _, query = target.partition("?")
        is_page = media_type in media.PAGES
        path = _page_path(address) if is_page else _file_path(address)
        if not path or _publishable(path) != path or not self._is_free(path):
            return None

        # A query on a file with the right extension mostly names a version, and the first one stands for all.
        needs_extension = bool(media.extension(path, media_type))
        if query and (is_page or needs_extension):
            return None
        if media_type in _TYPED_BY_NAME and needs_extension:
            return None
        if names.is_run_by_servers(path.rpartition("/")[2]):
            return None
        return path

    def _keep_working(self, target: str, entry: Entry) -> None:
        """Note an address that has moved, and plan a page that leads on from it where one can."""
        self.moved.append((target, entry))

        address, _, query = target.partition("?")
        path = _page_path(address)
        if not path or _publishable(path) != path:
            return

        if query and entry.capture.media_type in media.PAGES:
            # A static server ignores the query, so the page at this path gets a script that reads it.
            # If the site has no page there, the path is reserved for one that is made for the script.
            if self._is_free(path):
                self._take(path)
            if self._folded(path) in self._files:
                self.by_query.setdefault(path, {})[query] = entry
        elif not query and self._is_free(path):
            self.forwarding[self._take(path)] = entry

    def _name(self, documents: list[Entry]) -> None:
        """Name documents as the saved folder would."""

        def is_taken(path: str) -> bool:
            return not self._is_free(_publishable(path))

        file_names = names.FileNames(self._addresses.front, (), is_taken)
        for entry in documents:
            url = entry.url
            # If a file has the name of its folder, no name in there is free. A made-up address has another.
            if is_taken(file_names.folder(url) + "_"):
                url = Url(f"http://files/{len(self.paths)}")

            path = file_names.give(url, entry.capture.media_type, entry.capture.stated_name)
            self.paths[entry.url] = self._take(_publishable(path))

    def _folded(self, path: str) -> str:
        return path.casefold() if self._folds_case else path

    def _is_free(self, path: str) -> bool:
        folded = self._folded(path)
        if folded in self._files or folded in self._folders:
            return False
        return self._files.isdisjoint(_parents(folded))

    def _take(self, path: str) -> str:
        folded = self._folded(path)
        self._files.add(folded)
        self._folders.update(_parents(folded))
        return path


def _has_query(targeted: tuple[str, Entry]) -> bool:
    target, _ = targeted
    return "?" in target


def _order_of_documents(targeted: tuple[str, Entry]) -> tuple[bool, bool, int]:
    """Queries come last. Pages come first, then the deepest, so that no file takes a folder's name."""
    target, entry = targeted
    return "?" in target, entry.capture.media_type not in media.PAGES, -target.count("/")


def _parents(path: str) -> Iterator[str]:
    return (path[: slash.start()] for slash in re.finditer("/", path))


def _file_path(address: str) -> str | None:
    """Return the file that a static server opens for a path, if it is one that may be published."""
    if len(address) > _LONGEST_PATH:
        return None

    parts = [unquote(part) for part in address[1:].split("/")]
    return "/".join(parts) if all(map(_is_fit, parts)) else None


def _is_fit(name: str) -> bool:
    if disk.WINDOWS and (_UNFIT_ON_WINDOWS.search(name) or names.is_a_device(name)):
        return False
    return not _UNFIT.search(name) and len(name.encode()) <= _LONGEST_NAME


def _page_path(address: str) -> str | None:
    is_file = address.lower().endswith((".html", ".htm", ".xhtml"))
    return _file_path(address if is_file else address.removesuffix("/") + "/index.html")


def _publishable(path: str) -> str:
    """Return a path with no hidden folder, such as .git, and no extension that a server would run."""
    folder, slash, name = path.rpartition("/")
    return _HIDDEN_FOLDER.sub("_", folder + slash) + _INNER_EXTENSION.sub("_", name)


def _without_index(path: str) -> str:
    return path.removesuffix("index.html") if f"/{path}".endswith("/index.html") else path


def address_of(path: str) -> str:
    """Return the address of a file from the top of the export. An index file has that of its folder."""
    return quote(_without_index(path), safe="/@=+,")


def folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


def link(folder: str, path: str) -> str:
    """Return the link to a file from one in `folder`. It begins with a dot, as a module's import must."""
    relative = _without_index(names.relative(folder, path))
    return relative if relative.startswith(("../", "./")) else "./" + relative
