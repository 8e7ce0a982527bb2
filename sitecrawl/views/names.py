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

# Bytes of one name. With the folders before it, that leaves room within Windows' 260 for a path.
_LONGEST_NAME = 100
# Bytes of all the folders of one path.
_LONGEST_FOLDERS = 130
# Folders in memory, beyond which the index's answers are no longer kept.
_MOST_FOLDERS = 2000
# Hexadecimal digits of the hash that sets a name apart.
_HASH_DIGITS = 6

_UNSAFE = re.compile(
    r'[<>:"/\\|?*#%\x00-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2066-\u2069\ufeff]|[. ]$|^ '
)
_NEEDS_ESCAPES = re.compile(r"[^A-Za-z0-9_.~/@=+-]")
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(?=\.|$)", re.IGNORECASE)
SERVER_CODE = r"php\d?|pht(?:ml)?|phar|as[phm]x?|jspx?|f?cgi|pl|cfml?|shtml?|stm|rhtml"  # extensions
_RUN_BY_SERVERS = re.compile(rf"\.({SERVER_CODE})$|^(\.ht\w+|\.user\.ini|web\.config)$", re.IGNORECASE)
_EXTENSION = re.compile(r"(?<=.)(\.tar)?\.[A-Za-z0-9]{1,11}$")


def site_folder(url: str) -> str:
    """Return the name of the folder for a host, such as example.com or localhost_8000."""
    return _safe_name(urls.host(url).replace("[", "").replace("]", ""))


def is_a_device(name: str) -> bool:
    """Return whether Windows takes a name for a device, as it does aux and con.html."""
    return bool(_DEVICE.match(name))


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
        self._own_hosts = urls.twins(start)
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
        if urls.host(url) not in self._own_hosts:
            folders = ["_hosts", site_folder(url), *folders]
        return LocalPath(self._folder(folders))

    def give(self, url: str, media_type: str, stated_name: str = "") -> LocalPath:
        """Give a URL its name, which is never that of something else on disk: that would be the user's."""
        path = next(filter(self.is_free, self._candidates(url, media_type, stated_name)))
        if not self._index or not path.isascii():
            self.reserve(path)
        return path

    def reserve(self, path: str) -> None:
        """Note that a file has this path, and that its folders exist."""
        self._files.add(_folded(path))

        folder = path.rpartition("/")[0]
        while folder and _folded(folder) not in self._folders:
            self._folders[_folded(folder)] = folder
            folder = folder.rpartition("/")[0]

    def is_free(self, path: str) -> bool:
        return not (self._is_file(path) or self._folder_spelling(path) or self._on_disk(path))

    def _is_file(self, path: str) -> bool:
        folded = _folded(path)
        if folded in self._files:
            return True
        return bool(self._index and folded.isascii() and self._index.has_path(folded))

    def _folder_spelling(self, folder: str) -> str | None:
        """Return a folder as it was first spelt, if there is one of that name."""
        folded = _folded(folder)
        if folded in self._folders:
            return self._folders[folded]
        if self._index and folded.isascii():
            return self._index.folder_spelling(folded)
        return None

    def _candidates(self, url: str, media_type: str, stated_name: str = "") -> Iterator[LocalPath]:
        """Yield the paths that a URL could have, the best first and without end."""
        folder = self.folder(url)
        stem, extension = _stem_and_extension(url, media_type, stated_name)
        short = _cut(stem)

        first_attempt = 0 if short == stem else 1
        for attempt in count(first_attempt):
            path = f"{folder}{short}{_hash_suffix(url, attempt)}{extension}"
            folded = _folded(path)
            if folded not in self._files and folded not in self._folders:
                yield LocalPath(path)

    def _folder(self, segments: list[str]) -> str:
        folder = ""
        for index, segment in enumerate(segments):
            name = _safe_name(segment)
            short = _cut(name)
            if len((folder + short).encode()) > _LONGEST_FOLDERS:
                # One folder, named by a hash alone, stands for all the rest.
                return self._free_folder(folder, "/".join(segments[index:]), needs_hash=True)
            folder = self._free_folder(folder + short, name, needs_hash=short != name)
        return folder

    def _free_folder(self, plain_path: str, hashed_text: str, needs_hash: bool) -> str:
        """Return the first folder that no file has the name of: `plain_path`, or that with a hash added.

        A folder that is already known keeps its first spelling.
        """
        attempt = 1 if needs_hash else 0
        path = plain_path + _hash_suffix(hashed_text, attempt)
        while _folded(path) not in self._folders and self._is_file(path):
            attempt += 1
            path = plain_path + _hash_suffix(hashed_text, attempt)

        spelling = self._folder_spelling(path)
        if spelling and len(self._folders) < _MOST_FOLDERS:  # saves asking the index again
            self._folders[_folded(spelling)] = spelling
        return (spelling or path) + "/"


def _stem_and_extension(url: str, media_type: str, stated_name: str) -> tuple[str, str]:
    """Return the two parts of a file's name. The stem holds the query, and may still be too long."""
    address, _, query = urls.target(url).partition("?")
    if stated_name:
        address = quote(stated_name, safe="")
        query = ""

    name = _safe_name(address.rpartition("/")[2] or "index")
    name += media.extension(name, media_type)
    if is_run_by_servers(name):
        is_text = media_type.startswith("text/") or "php" in media_type
        name += ".txt" if is_text else ".bin"

    match = _EXTENSION.search(name)
    extension = match[0] if match else ""
    stem = name.removesuffix(extension)
    if query:
        stem += "@" + _safe_name(query)
    return stem, extension


def _safe_name(escaped: str) -> str:
    """Return one part of a URL, decoded, as a name that every system accepts."""
    try:
        text = unicodedata.normalize("NFC", unquote(escaped, errors="strict"))
    except UnicodeDecodeError:
        text = escaped  # in an older charset, and a URL does not say which

    if not text.isascii():  # macOS refuses what Unicode has not assigned
        text = "".join("_" if unicodedata.category(char) == "Cn" else char for char in text)
    text = _UNSAFE.sub("_", text) or "_"
    return "_" + text if is_a_device(text) else text


def _cut(name: str) -> str:
    return name.encode()[:_LONGEST_NAME].decode(errors="ignore")


def _hash_suffix(text: str, attempt: int) -> str:
    """Return what sets a name apart. Attempt 0 is the plain name."""
    if not attempt:
        return ""
    return "~" + hashlib.sha256(f"{text} {attempt}".encode()).hexdigest()[:_HASH_DIGITS]


def _folded(path: str) -> str:
    """Return what all paths share that differ only in letter case or accent form."""
    if path.isascii():
        return path.lower()
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", path).upper().casefold())


def relative(folder: str, path: str) -> str:
    """Return the link to `path` from a file in `folder`, which is "" or ends in a slash."""
    ups = ""
    while not path.startswith(folder):
        folder = folder[: folder.rfind("/", 0, -1) + 1]
        ups += "../"

    rest = path[len(folder) :]
    if _NEEDS_ESCAPES.search(rest):  # few paths do, and looking is faster than quoting
        rest = quote(rest, safe="/@=+")
    return ups + rest or "./"
