"""File names: readable, and valid and distinct on Linux, macOS and Windows.

    /docs/              docs/index.html
    /about              about.html           the extension follows the media type
    /list?p=2           list@p=2.html
    /men%C3%BC          menü.html
    /Help:Start         Help_Start.html
    /raw.php            raw.php.txt          no name ends so that a web server would run it
    //cdn.test/a.css    _hosts/cdn.test/a.css

A name is taken if another differs from it only in letter case or accent form, or if a folder has it.
The URL that comes second gets "~" and a few digits of its hash, and so does a name that is too long.
"""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Protocol
from urllib.parse import quote, unquote

from sitecrawl.model import media, urls
from sitecrawl.model.captures import LocalPath

_LONGEST_PART, _LONGEST_FOLDERS = 100, 130  # in bytes, which leaves room within Windows' 260
_MOST_FOLDERS = 2000
_UNSAFE = re.compile(
    r'[<>:"/\\|?*#%\x00-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2066-\u2069\ufeff]|[. ]$|^ '
)
_NEEDS_ESCAPES = re.compile(r"[^A-Za-z0-9_.~/@=+-]").search
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(?=\.|$)", re.IGNORECASE)
SERVER_CODE = r"php\d?|pht(?:ml)?|phar|as[phm]x?|jspx?|f?cgi|pl|cfml?|shtml?|stm|rhtml"  # extensions
_RUN_BY_SERVERS = re.compile(rf"\.({SERVER_CODE})$|^(\.ht\w+|\.user\.ini|web\.config)$", re.IGNORECASE)
_EXTENSION = re.compile(r"(?<=.)(\.tar)?\.[A-Za-z0-9]{1,11}$")


def site_folder(url: str) -> str:
    """Return the name of the folder for a host, such as example.com or localhost_8000."""
    return _part(urls.host(url).replace("[", "").replace("]", ""))


def is_run_by_servers(name: str) -> bool:
    return bool(_RUN_BY_SERVERS.search(name))


class NameIndex(Protocol):
    """Knows the ASCII paths that are in use, by their lower-case form."""

    def has_path(self, lower: str) -> bool: ...

    def folder_spelling(self, lower: str) -> str | None: ...


class FileNames:
    """The names in one site's folder."""

    def __init__(
        self, start: str, given: Iterable[str], on_disk: Callable[[str], bool], index: NameIndex | None = None
    ) -> None:
        """With an index, `given` need hold only the paths beyond ASCII, and no others are kept in memory."""
        self._index = index
        self._at_root = urls.twins(start)
        self._on_disk = on_disk
        self._files: set[str] = set()
        self._folders: dict[str, str] = {}  # each as it was first spelt
        for path in given:
            self.reserve(path)

    def propose(self, url: str, media_type: str) -> LocalPath:
        """Return the name that `give` would most likely give."""
        return next(self._candidates(url, media_type))

    def folder(self, url: str) -> LocalPath:
        """Return the local folder for the folder that `url` is in."""
        folders = urls.target(urls.folder(url)).split("/")[1:-1]
        at_root = urls.host(url) in self._at_root
        return LocalPath(self._folder(folders if at_root else ["_hosts", site_folder(url), *folders]))

    def give(self, url: str, media_type: str, stated_name: str = "") -> LocalPath:
        """Give a URL its name, which is never that of something else on disk: that would be the user's."""
        path = next(
            path
            for path in self._candidates(url, media_type, stated_name)
            if not (self._is_file(path) or self._spelling(path) or self._on_disk(path))
        )
        if not self._index or not path.isascii():
            self.reserve(path)
        return path

    def _is_file(self, path: str) -> bool:
        folded = _folded(path)
        return folded in self._files or bool(
            self._index and folded.isascii() and self._index.has_path(folded)
        )

    def _spelling(self, folder: str) -> str | None:
        folded = _folded(folder)
        asks = self._index and folded.isascii() and folded not in self._folders
        return self._index.folder_spelling(folded) if asks and self._index else self._folders.get(folded)

    def reserve(self, path: str) -> None:
        self._files.add(_folded(path))
        while (path := path.rpartition("/")[0]) and _folded(path) not in self._folders:
            self._folders[_folded(path)] = path

    def _candidates(self, url: str, media_type: str, stated_name: str = "") -> Iterator[LocalPath]:
        address, _, query = urls.target(url).partition("?")
        if stated_name:
            address, query = quote(stated_name, safe=""), ""
        folder, name = self.folder(url), _part(address.rpartition("/")[2] or "index")
        name += media.extension(name, media_type)
        if is_run_by_servers(name):
            name += ".txt" if media_type.startswith("text/") or "php" in media_type else ".bin"
        extension = found[0] if (found := _EXTENSION.search(name)) else ""
        stem = name.removesuffix(extension) + ("@" + _part(query) if query else "")
        short = _cut(stem)
        for attempt in count(short != stem):
            path = f"{folder}{short}{_mark(url, attempt)}{extension}"
            if _folded(path) not in self._files and _folded(path) not in self._folders:
                yield LocalPath(path)

    def _folder(self, segments: list[str]) -> str:
        folder = ""
        for index, segment in enumerate(segments):
            name = _part(segment)
            short, key = _cut(name), name
            deep = len((folder + short).encode()) > _LONGEST_FOLDERS
            if deep:  # one folder stands for all the rest
                short, key = "", "/".join(segments[index:])
            options = (folder + short + _mark(key, attempt) for attempt in count(short != name))
            path = next(
                option for option in options if _folded(option) in self._folders or not self._is_file(option)
            )
            spelt = self._spelling(path)
            folder = (spelt or path) + "/"
            if spelt and len(self._folders) < _MOST_FOLDERS:  # it is there to stay
                self._folders[_folded(spelt)] = spelt
            if deep:
                break
        return folder


def _part(escaped: str) -> str:
    try:
        text = unicodedata.normalize("NFC", unquote(escaped, errors="strict"))
    except UnicodeDecodeError:
        text = escaped  # in an older charset, and a URL does not say which
    if not text.isascii():  # macOS refuses what Unicode has not assigned
        text = "".join("_" if unicodedata.category(c) == "Cn" else c for c in text)
    text = _UNSAFE.sub("_", text) or "_"
    return "_" + text if _DEVICE.match(text) else text


def _cut(name: str) -> str:
    return name.encode()[:_LONGEST_PART].decode(errors="ignore")


def _mark(text: str, attempt: int) -> str:
    return "~" + hashlib.sha256(f"{text} {attempt}".encode()).hexdigest()[:6] if attempt else ""


def _folded(path: str) -> str:
    if path.isascii():
        return path.lower()
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", path).upper().casefold())


def relative(folder: str, path: str) -> str:
    """Return the link to `path` from a file in `folder`, which is "" or ends in a slash."""
    ups = ""
    while not path.startswith(folder):
        folder, ups = folder[: folder.rfind("/", 0, -1) + 1], ups + "../"
    rest = path[len(folder) :]
    return ups + (quote(rest, safe="/@=+") if _NEEDS_ESCAPES(rest) else rest) or "./"
