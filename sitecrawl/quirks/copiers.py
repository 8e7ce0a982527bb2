"""How Wget and HTTrack lay out a mirror, as their manuals say and as their output shows."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

# The file that both write for an address that ends in a slash.
INDEX = "index.html"
# HTTrack's list of what it fetched, below its project's folder.
HTTRACK_LOG = "hts-cache/new.txt"
# In the page that HTTrack writes in place of a redirect.
HTTRACK_MOVED = b"<!-- Created by HTTrack"
OWN_FOLDERS = ("hts-cache", ".sitecrawl", ".git")

_OWN_FILE = re.compile(r".*\.delayed|\.listing|\.DS_Store|Thumbs\.db|desktop\.ini|\._.*|hts-[\w.-]+")
# Before a port, Wget has ":", or on Windows "+", and HTTrack has "_".
_HOST = re.compile(
    r"(?P<name>localhost|\d{1,3}(?:\.\d{1,3}){3}|(?:[a-z0-9-]+\.)+[a-z][a-z0-9-]+)(?:[:+_](?P<port>\d{1,5}))?",
    re.IGNORECASE,
)
# On Windows, Wget writes "@" for the "?" before a query.
_WINDOWS_QUERY = re.compile(r"@(?=[\w%.\[\]-]+=[^/]*$)")
# With -E, Wget adds ".html" or ".css" to a name that lacks it. That shows after a query or a script's name.
_ADDED_ENDING = re.compile(r"(\?.*|\.(?:php\d?|aspx?|jsp|cgi|pl|cfm|shtml))\.(?:html|css)$")
# What a copier may have added to any name: a number if a folder had that name, and an ending.
_MAY_BE_ADDED = (re.compile(r"\.html$"), re.compile(r"\.\d(?:\.html)?$"))
_HTTRACK_COMMENT = re.compile(
    rb"<!-- Mirrored from (?P<address>\S+) by HTTrack[^>]*?, (?P<date>\w{3}, [^>]+ GMT) -->\r?\n?"
)
_HTTRACK_ADDITION = re.compile(
    rb"<!-- Added by HTTrack -->(?P<added>.{0,200}?)<!-- /Added by HTTrack -->\r?\n?"
)
# HTTrack logs a file under a working name if an error page came in its place.
_DELAYED = re.compile(r"\.[0-9a-f]+\.delayed$")
_CONTENT = re.compile(rb'content="([^"]+)"')
# The columns of HTTrack's log.
_STATUS_COLUMN = 3
_TYPE_COLUMN = 5
_URL_COLUMN = 7
_FILE_COLUMN = 8


class Logged(NamedTuple):
    """What HTTrack's log says of one file."""

    url: str  # it may lack its scheme
    status: int
    media_type: str


def is_own_file(name: str) -> bool:
    """Return whether a file is the copier's own, or the desktop's."""
    return bool(_OWN_FILE.fullmatch(name))


def wget_originals(name: str) -> list[tuple[str, str]]:
    """Return the names under which -K may have kept a document as it was served, each with its name then.

    Where -E has added an ending, "orig" takes the place of the last four characters.
    """
    names = [(f"{name}.orig", name)]
    if name.endswith((".html", ".css")):
        names.append((name[:-4] + "orig", name.rpartition(".")[0]))
    return names


def wget_documents(name: str) -> list[str]:
    """Return the names of the documents of which a file may be the original."""
    if not name.endswith("orig"):
        return []
    stem = name.removesuffix("orig")
    return [stem.removesuffix("."), f"{stem}html", f"{stem}.css"] if stem.endswith(".") else [f"{stem}.css"]


def host_of(folder_name: str) -> str | None:
    """Return the host that a folder is named for, with its port, if it is named for one."""
    found = _HOST.fullmatch(folder_name)
    if not found:
        return None
    has_port = found["port"] not in (None, "80", "443")
    return found["name"].lower() + (f":{found['port']}" if has_port else "")


def wget_target(name: str) -> str:
    """Return the path and query that Wget would have saved under a name, unescaped."""
    if "?" not in name:
        name = _WINDOWS_QUERY.sub("?", name, count=1)
    path, mark, query = _ADDED_ENDING.sub(r"\1", name).partition("?")
    if path == INDEX or path.endswith(f"/{INDEX}"):
        path = path.removesuffix(INDEX)
    return path + mark + query.replace("%2F", "/")


def possible_addresses(by_name: str, opening: bytes) -> list[str]:
    """Return the other addresses that a file may be of, given the one by its name, and its first bytes."""
    found = [added.sub("", by_name) for added in _MAY_BE_ADDED if added.search(by_name)]
    if comment := _HTTRACK_COMMENT.search(opening):
        found.append(comment["address"].decode(errors="replace"))
    return found


def httrack_entries(lines: Iterable[bytes], host_folder: str) -> Iterator[tuple[str, Logged]]:
    """Yield each file of one host's folder in HTTrack's log, by its path below that folder."""
    for line in lines:
        columns = line.rstrip(b"\r\n").split(b"\t")
        if len(columns) <= _FILE_COLUMN or not columns[_STATUS_COLUMN].isdigit():
            continue

        # The path begins wherever the project lay then.
        path = "/" + os.fsdecode(unquote_to_bytes(columns[_FILE_COLUMN])).replace("\\", "/")
        _, is_inside, name = path.rpartition(f"/{host_folder}/")
        status = int(columns[_STATUS_COLUMN])
        if is_inside:
            url = columns[_URL_COLUMN].decode(errors="replace")
            media_type = columns[_TYPE_COLUMN].decode(errors="replace")
            yield _DELAYED.sub(".html", name), Logged(url, 200 if status == 304 else status, media_type)


def httrack_date(page: bytes) -> str:
    found = _HTTRACK_COMMENT.search(page)
    return found["date"].decode("latin-1") if found else ""


def without_httrack_marks(page: bytes) -> tuple[bytes, str]:
    """Return a page without what HTTrack has added, and the Content-Type that was among that, or ""."""
    addition = _HTTRACK_ADDITION.search(page)
    content = _CONTENT.search(addition["added"]) if addition else None
    page = _HTTRACK_ADDITION.sub(b"", _HTTRACK_COMMENT.sub(b"", page))
    return page, content[1].decode("latin-1") if content else ""
