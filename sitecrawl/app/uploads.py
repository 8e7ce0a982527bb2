"""Taking in the files that a form sends. A file's name never leads out of the folder that is given for it."""

import asyncio
import re
from pathlib import Path

from aiohttp import BodyPartReader, web

from sitecrawl.model import limits
from sitecrawl.model.errors import UsageError, writing
from sitecrawl.storage import disk

# Characters of a field that is no file.
_LONGEST_FIELD = 4000
_SEPARATOR = re.compile(r"[/\\]")


async def receive(request: web.Request, folder: Path) -> dict[str, str]:
    """Write a form's files into a folder, and return its other fields."""
    if request.content_type != "multipart/form-data":
        raise UsageError("the form has sent no files")

    fields = {}
    async for part in await request.multipart():
        if not isinstance(part, BodyPartReader):
            continue
        if part.filename:
            await _write(part, folder / _relative_path(part.filename))
        elif part.filename is None:
            fields[part.name or ""] = (await part.read_chunk(limits.MIB)).decode(errors="replace")[
                :_LONGEST_FIELD
            ]
    return fields


def _relative_path(name: str) -> Path:
    """A file of a folder comes with its path in that."""
    pieces = _SEPARATOR.split(name)
    has_a_drive = disk.WINDOWS and ":" in name
    if has_a_drive or "\0" in name or any(not piece.strip(". ") for piece in pieces):
        raise UsageError(f"a file cannot be named {name}")
    return Path(*pieces)


async def _write(part: BodyPartReader, path: Path) -> None:
    with writing(path.name):
        Path(disk.long_path(str(path.parent))).mkdir(parents=True, exist_ok=True)
        with open(disk.long_path(str(path)), "wb") as file:
            while piece := await part.read_chunk(limits.MIB):
                await asyncio.to_thread(file.write, piece)
