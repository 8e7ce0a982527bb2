"""Which file a static host would serve for an address.

The folder is listed once, and addresses are looked up in that list, never on disk. So letter case counts on
every file system, and no address can reach a file outside the folder.
"""

import os
from functools import cached_property
from pathlib import Path
from unicodedata import normalize
from urllib.parse import quote, unquote

from sitecrawl.model.omissions import Omission
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.urls import Url

INDEX_FILES = ("index.html", "index.htm")
_UNESCAPED = "/!$&'()*+,;=:@[]|"  # a browser sends these as they are
_NEVER_PUBLISHED = {".git", ".hg", ".svn"}


class StaticHost:
    """A folder's files, as if published at `base_url`. Each is named by its path there, with "/"."""

    def __init__(self, folder: Path, base_url: Url) -> None:
        self.folder = folder.resolve()
        self.base_url = base_url
        self.files: dict[str, int] = {}  # with their sizes
        self.unlisted: list[Omission] = []  # folders that could not be listed

        # These paths are composed, as an accented letter may be written in two ways.
        self._unlisted_paths: list[str] = []
        self._folders: set[str] = set()
        self._aliases: dict[str, str] = {}  # symbolic links to folders, which are not walked, so none loops
        self._leaving: set[str] = set()  # symbolic links to somewhere outside

        waiting = [""]
        while waiting:
            waiting += self._list(waiting.pop())
        self._by_composed_path = {_composed(file): file for file in sorted(self.files)}

    def _list(self, prefix: str) -> list[str]:
        """Note the entries of one folder, and return the folders among them."""
        inner = []
        try:
            with os.scandir(self.folder / prefix) as entries:
                for entry in entries:
                    if entry.is_symlink():
                        self._follow(prefix + entry.name)
                    elif entry.is_file():
                        self.files[prefix + entry.name] = entry.stat().st_size
                    elif entry.is_dir() and entry.name not in _NEVER_PUBLISHED:
                        inner.append(f"{prefix}{entry.name}/")
        except OSError as error:
            self._unlisted_paths.append(_composed(prefix))
            self.unlisted.append(unreadable(self.url_of(prefix), error))
        self._folders.add(_composed(prefix))
        return inner

    def _follow(self, link: str) -> None:
        """Note where a symbolic link leads."""
        real = Path(os.path.realpath(self.folder / link))
        if not real.is_relative_to(self.folder):
            self._leaving.add(_composed(link))
        elif os.path.isdir(real):
            parts = real.relative_to(self.folder).parts
            self._aliases[_composed(link)] = _composed("/".join(parts))
        elif os.path.isfile(real):
            self.files[link] = real.stat().st_size

    def url_of(self, file: str) -> Url:
        """Return the address of a file. That of an index.html is its folder's."""
        is_index = file == "index.html" or file.endswith("/index.html")
        path = file.removesuffix("index.html") if is_index else file
        return Url(self.base_url + _quoted(path))

    def serves(self, url: str) -> bool:
        """Return whether an address is under `base_url`."""
        return url.startswith(self.base_url) or url.partition("?")[0] == self.base_url[:-1]

    def find(self, url: str) -> str | None:
        """Return the file at an address under `base_url`, if there is one."""
        spelled = self._path(url)
        for path in candidates(self._unalias(_composed(spelled))):
            if file := self._by_composed_path.get(path):
                return spelled if spelled in self.files else file
        return None

    def may_hide(self, url: str) -> bool:
        """Return whether an address is in a folder that could not be listed."""
        return f"{self._real_path(url)}/".startswith(tuple(self._unlisted_paths))

    def other_case(self, url: str) -> Url | None:
        """Return the address with its letter case mended, if just one file differs only in that."""
        path = self._real_path(url)
        for candidate in candidates(path):
            files = self._by_lower_case.get(candidate.lower())
            if not files:
                continue
            if len(files) > 1:
                return None

            # The address goes without what the host adds to it, such as ".html".
            file = files[0]
            added = len(candidate) - len(path)
            mended = file[: len(file) - added]
            _, mark, query = url.partition("?")
            return Url(self.base_url + _quoted(mended) + mark + query)
        return None

    def why_missing(self, url: str) -> str:
        """Say why an address has no file."""
        path = self._real_path(url)
        leaving = tuple(f"{link}/" for link in self._leaving)
        if any(f"{candidate}/".startswith(leaving) for candidate in candidates(path)):
            return "it is a symbolic link that leads out of the folder"
        if path in self._folders or f"{path}/" in self._folders:
            return "it is a folder with no index.html"
        return "the folder has no such file"

    @cached_property
    def _by_lower_case(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        for file in self._by_composed_path:
            files.setdefault(file.lower(), []).append(file)
        return files

    def _path(self, url: str) -> str:
        path = unquote(url[len(self.base_url) :].partition("?")[0], errors="surrogateescape")
        while "//" in path:  # hosts read several slashes as one
            path = path.replace("//", "/")
        return path.removeprefix("/")

    def _real_path(self, url: str) -> str:
        return self._unalias(_composed(self._path(url)))

    def _unalias(self, path: str) -> str:
        """Return a path with each symbolic link to a folder replaced by that folder."""
        if not self._aliases:
            return path

        real = ""
        for part in path.split("/"):
            real = f"{real}/{part}" if real else part
            real = self._aliases.get(real, real)
        return real


def _composed(path: str) -> str:
    return normalize("NFC", path)


def _quoted(path: str) -> str:
    return quote(path, _UNESCAPED, errors="surrogateescape")


def unreadable(url: str, error: Exception) -> Omission:
    """Return the omission of a file that the disk refuses, or that is past a limit."""
    if isinstance(error, OSError):
        return Omission(url, SkipReason.UNREADABLE.code, error.strerror or str(error), None)
    reason = error.reason if isinstance(error, UrlSkipped) else SkipReason.TOO_BIG
    return Omission(url, reason.code, str(error), None)


def candidates(path: str) -> list[str]:
    """Return the files that a host tries for a path, in order."""
    if not path or path.endswith("/"):
        return [path + index for index in INDEX_FILES]
    return [path, f"{path}.html", *(f"{path}/{index}" for index in INDEX_FILES)]
