"""Where each address of a site lies in a folder that a plain web server offers.

A file keeps its old path where a static server can do that. A page with no extension becomes an index file.
What has a query, or a name that is unsafe to publish, gets a name as in the saved copy.
"""

import os
import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

from sitecrawl.model import media
from sitecrawl.model.urls import Url
from sitecrawl.views import names
from sitecrawl.views.addresses import ServedAddresses
from sitecrawl.views.contents import Entry

OURS = "_archive"  # the folder of the search page, the redirect maps and the like
_RESERVED = ("404.html", "sitemap.xml", "robots.txt", "_redirects", "_headers", "_worker.js", "CNAME", OURS)
# Apache runs a file that has such an extension anywhere in its name.
_INNER_EXTENSION = re.compile(rf"\.(?=(?:{names.SERVER_CODE})(?:[.@]|$))|^\.", re.IGNORECASE)
_HIDDEN_FOLDER = re.compile(r"(?<![^/])\.(?!well-known/)")
# Netlify refuses a whole folder for one name with "?" or "#".
_UNFIT = re.compile(
    r"^$|^\.(?!well-known$)|[/\\?#\x00-\x1f\ufffd]" + (r'|[<>:"|*]|[. ]$' if os.name == "nt" else "")
)
_TYPED_BY_NAME = (media.CSS, media.SCRIPT, media.SVG)


class Places:
    """The path of each document in one export, and the forwarding pages that keep other addresses working."""

    def __init__(self, entries: Iterable[Entry], addresses: ServedAddresses, folds_case: bool) -> None:
        self._addresses, self._fold = addresses, str.casefold if folds_case else str
        self._files, self._folders = set(map(self._fold, _RESERVED)), set[str]()
        self.paths: dict[Url, str] = {}  # of the documents
        self.forwarding: dict[str, Entry] = {}  # by the path of the forwarding page
        self.by_query: dict[str, dict[str, Entry]] = {}  # by the path of the page that a query arrives at
        self.moved: list[tuple[str, Entry]] = []  # old targets that no file answers directly
        targets = [(target, entry) for entry in entries if (target := addresses.target(entry.url))]
        documents = [(target, entry) for target, entry in targets if not entry.is_redirect]
        # Pages first, then the deepest, so that a file does not take the name that a folder needs.
        documents.sort(
            key=lambda one: ("?" in one[0], one[1].capture.media_type not in media.PAGES, -one[0].count("/"))
        )
        for target, entry in documents:
            if path := self._own_path(target, entry.capture.media_type):
                self.paths[entry.url] = path
        self._name_the_rest([entry for _, entry in documents if entry.url not in self.paths], targets)

    def _name_the_rest(self, unnamed: list[Entry], targets: list[tuple[str, Entry]]) -> None:
        placed = set(self.paths)
        for target, entry in sorted(targets, key=lambda one: "?" in one[0]):
            if entry.url not in placed:
                self._keep_working(target, entry)
        given = names.FileNames(self._addresses.front, (), lambda path: not self._is_free(_publishable(path)))
        for entry in unnamed:
            url = (
                entry.url
                if self._is_free(_publishable(given.folder(entry.url) + "_"))
                else Url(f"http://files/{len(self.paths)}")
            )
            self.paths[entry.url] = self._take(
                _publishable(given.give(url, entry.capture.media_type, entry.capture.stated_name))
            )

    def _own_path(self, target: str, media_type: str) -> str | None:
        address, _, query = target.partition("?")
        is_page = media_type in media.PAGES
        path = _page_path(address) if is_page else _fit(address)
        if not path or _publishable(path) != path or not self._is_free(path):
            return None
        # A query on a file with the right extension mostly names a version, and the first one stands for all.
        has_extension = not media.extension(path, media_type)
        if (query and (is_page or not has_extension)) or (media_type in _TYPED_BY_NAME and not has_extension):
            return None
        return None if names.is_run_by_servers(path.rpartition("/")[2]) else self._take(path)

    def _keep_working(self, target: str, entry: Entry) -> None:
        address, _, query = target.partition("?")
        self.moved.append((target, entry))
        path = _page_path(address)
        if not path or _publishable(path) != path:
            return
        if query and entry.capture.media_type in media.PAGES:
            if self._is_free(path):
                self._take(path)
            if self._fold(path) in self._files:
                self.by_query.setdefault(path, {})[query] = entry
        elif not query and self._is_free(path):
            self.forwarding[self._take(path)] = entry

    def _is_free(self, path: str) -> bool:
        path = self._fold(path)
        parents = (path[: slash.start()] for slash in re.finditer("/", path))
        return path not in self._files and path not in self._folders and self._files.isdisjoint(parents)

    def _take(self, path: str) -> str:
        folded = self._fold(path)
        self._files.add(folded)
        self._folders.update(folded[: slash.start()] for slash in re.finditer("/", folded))
        return path


def _fit(address: str) -> str | None:
    """Return the file that a static server opens for a path, if it is one that may be published."""
    parts = [unquote(part) for part in address[1:].split("/")]
    unfit = any(_UNFIT.search(part) or len(part.encode()) > 250 for part in parts) or len(address) > 900
    return None if unfit else "/".join(parts)


def _page_path(address: str) -> str | None:
    is_file = address.lower().endswith((".html", ".htm", ".xhtml"))
    return _fit(address if is_file else address.removesuffix("/") + "/index.html")


def _publishable(path: str) -> str:
    """Return a path with no hidden folder, such as .git, and no extension that a server would run."""
    folder, slash, name = path.rpartition("/")
    return _HIDDEN_FOLDER.sub("_", folder + slash) + _INNER_EXTENSION.sub("_", name)


def _without_index(path: str) -> str:
    return path.removesuffix("index.html") if f"/{path}".endswith("/index.html") else path


def address_of(path: str) -> str:
    """Return the address of a file from the top of the export. An index file has that of its folder."""
    return quote(_without_index(path), safe="/@=+,")


def link(folder: str, path: str) -> str:
    """Return the link to a file from one in `folder`. It begins with a dot, as a module's import must."""
    relative = _without_index(names.relative(folder, path))
    return relative if relative.startswith(("../", "./")) else "./" + relative
