"""The file by which an export knows a folder that it may replace.

Its first line is for people. A folder to host has no more, as it is made to be published and not worked in.
Any other has its format on the second line, and then the hash and the path of each of its files.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from sitecrawl.storage import disk

MARK = ".sitecrawl-export"
# What a folder keeps when an export replaces it: its repository, and the file that names its domain.
KEPT_NAMES = (".git", "CNAME")

_NOTE = "sitecrawl made this folder, and a later export may replace it."
_TO_HOST = "folder"
# What a file manager leaves in a folder that it has shown.
_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")


def write(folder: Path, format_name: str) -> None:
    listing = [] if format_name == _TO_HOST else [format_name, *_entries(folder)]
    (folder / MARK).write_text("\n".join([_NOTE, *listing, ""]), encoding="utf-8")


def reason_to_keep(folder: Path, format_name: str) -> str | None:
    """Say why an export in a format may not replace what is at a path."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return None
    if not (folder / MARK).is_file():
        return "no export made it"

    listing = (folder / MARK).read_text(encoding="utf-8", errors="replace").splitlines()[1:]
    made_as = listing[0] if listing else _TO_HOST
    if made_as != format_name:
        return f"it was made with --format {made_as}"
    if made_as == _TO_HOST:
        return None

    own_work = sorted(set(_entries(folder)) - set(listing))
    return f"{unquote(own_work[0].split()[1])} in it was added or changed since" if own_work else None


def _entries(folder: Path) -> Iterator[str]:
    top = disk.for_walking(folder)
    for parent, folders, files in os.walk(top):
        if parent == top:
            folders[:] = set(folders) - set(KEPT_NAMES)
            files[:] = set(files) - {MARK, *KEPT_NAMES}

        for name in sorted(set(files) - set(_LITTER)):
            path = os.path.join(parent, name)
            relative = Path(os.path.relpath(path, top)).as_posix()
            yield f"{disk.sha256_of(path)} {quote(os.fsencode(relative))}"
