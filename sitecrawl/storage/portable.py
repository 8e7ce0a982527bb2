"""What Windows needs of paths and renames. Elsewhere these change nothing."""

import ntpath
import os
import time
from pathlib import PurePath

WINDOWS = os.name == "nt"
_LONGEST = 247  # of a folder; a file may have 259
_EXTENDED = "\\\\?\\"
_PAUSES = (0.01, 0.05, 0.2)


def long_path(path: str) -> str:
    """Return a path in a form that the system opens however long it is."""
    return extended(path) if WINDOWS and len(ntpath.abspath(path)) > _LONGEST else path


def extended(path: str) -> str:
    """Return a Windows path in the form that has no limit of 260 characters."""
    whole = ntpath.abspath(path)
    if whole.startswith(_EXTENDED):
        return whole
    return _EXTENDED + ("UNC" + whole[1:] if whole.startswith("\\\\") else whole)


def real_path(path: str | os.PathLike[str]) -> str:
    """Return a path with its links followed, in one form whatever its length, so that two can be compared."""
    return extended(os.path.realpath(path)) if WINDOWS else os.path.realpath(path)


def sqlite_uri(path: PurePath) -> str:
    """Return the URI of an absolute path. SQLite refuses a host, so a UNC path's server goes in the path."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else "file:////" + uri.removeprefix("file://")


def replace(source: str, target: str) -> None:
    """Rename a file. Windows refuses while either is open, as a virus scanner has it for a moment."""
    for pause in _PAUSES if WINDOWS else ():
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(pause)
    return os.replace(source, target)
