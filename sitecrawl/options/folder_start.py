"""Telling a start that is a folder from one that is a web address."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from sitecrawl.model import urls
from sitecrawl.model.errors import UsageError
from sitecrawl.model.urls import Url

UNPUBLISHED = Url("http://folder.invalid/")  # the address of a folder that has no base_url
_PATH = re.compile(r"[.~]|/(?!/)|[A-Za-z]:[\\/](?!/)")


def is_path(typed: str) -> bool:
    return bool(_PATH.match(typed))


def folder(start: object) -> Path | None:
    """Return the folder that a start names, or None if it is to be read as a web address."""
    typed = str(start).strip()
    if typed.lower().startswith("file:"):
        path = _of_file_url(typed)
    elif isinstance(start, os.PathLike) or is_path(typed):
        path = Path(os.path.expanduser(typed))
    else:
        first = typed.partition("/")[0]
        if first and not re.search("[.:]", first) and not urls.is_loopback(first) and os.path.isdir(typed):
            raise UsageError(f"{typed} would be taken for a host's name. For the folder, write ./{typed}")
        return None
    if not os.path.isdir(path):
        fault = (
            "it is a file; name the folder that holds it"
            if os.path.exists(path)
            else "there is no such folder"
        )
        raise UsageError(f"invalid start={urls.without_credentials(typed)!r}: {fault}")
    return path


def _of_file_url(typed: str) -> Path:
    if os.name == "nt" and re.match(r"(?i)file://(?!localhost/)[\w.-]+/", typed):  # a share
        return Path(unquote(typed[len("file:") :]))
    if not re.match(r"(?i)file:(//(localhost)?/|/?(?!/))", typed):
        raise UsageError(
            "invalid start: a file: URL must name a folder on this machine, as in file:///srv/site"
        )
    return Path(url2pathname(urlsplit(typed).path))
