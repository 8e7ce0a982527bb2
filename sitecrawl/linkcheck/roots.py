"""Noticing that a checked folder is not the top of its site, which makes most of its links seem broken."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from sitecrawl.linkcheck import verdicts
from sitecrawl.linkcheck.findings import Cause, from_here
from sitecrawl.linkcheck.static_host import candidates
from sitecrawl.model import urls

# Folders above the checked one, and leading parts of an address, that are tried.
_MOST_LEVELS = 4
# Missing addresses that are tried. They stand for the rest, and bound the looks at the disk.
_MOST_TRIED = 300
# Of those, this many must fit. One may by chance.
_FEWEST_FITTING = 2


def better_root(folder: Path, start: str, failures: list[Cause]) -> str:
    """Say how to check the folder instead, if most of what it lacks would then be found."""
    own = [
        cause
        for cause in failures
        if cause.verdict == verdicts.BROKEN
        and cause.sort == "page"
        and urls.origin(cause.target) == urls.origin(start)
    ][:_MOST_TRIED]
    whole = folder.resolve()
    inner = [
        Path(entry.path)
        for entry in os.scandir(whole)
        if os.path.isfile(os.path.join(entry.path, "index.html"))
    ]

    fitting = Counter[str]()
    for cause in own:
        path = unquote(urls.target(cause.target).partition("?")[0]).lstrip("/")
        if ".." not in path.split("/") and "\0" not in path:
            fitting.update(_ways_to_find(path, whole, inner[:_MOST_TRIED], start))

    if not fitting:
        return ""
    advice, count = fitting.most_common(1)[0]
    return advice if count >= _FEWEST_FITTING and count > len(own) / 2 else ""


def _ways_to_find(path: str, folder: Path, inner: list[Path], start: str) -> Iterator[str]:
    """Yield each piece of advice by which a path would be found, the nearest root first."""
    # A link such as ../../a.css is cut off at the folder's top, so what is found in one folder above counts
    # for those above that too.
    is_found = False
    for above in folder.parents[:_MOST_LEVELS]:
        is_found = is_found or _has(above, path)
        if is_found:
            site = from_here(above)
            yield f"it seems to be a part of the site in {site}, so check that: `run={_typed(above)}`"

    for below in inner:
        if _has(below, path):
            yield f"the site seems to be in {from_here(below)}, so check that: `run={_typed(below)}`"

    parts = path.split("/")
    for length in range(1, min(len(parts), _MOST_LEVELS + 1)):
        if urls.target(urls.folder(start)) == "/" and _has(folder, "/".join(parts[length:])):
            prefix = "/".join(parts[:length])
            yield f"it seems to be published under /{prefix}/, so give that address as `base_url=URL`"


def _has(folder: Path, path: str) -> bool:
    return any(os.path.isfile(folder / file) for file in candidates(path))


def _typed(folder: Path) -> str:
    """Return a folder so that it is not taken for a host."""
    shown = from_here(folder)
    return shown if shown == "." or Path(shown).is_absolute() else f"./{shown}"
