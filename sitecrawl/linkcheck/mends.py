"""Writing a better address in a link's place, in the form and the syntax that its author used."""

import os
import posixpath
import re
import stat
from collections.abc import Iterable
from html import escape
from io import FileIO
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from sitecrawl.config import CrawlConfig
from sitecrawl.linkcheck.findings import Use
from sitecrawl.linkcheck.source_links import RST, SourceLink
from sitecrawl.model import urls
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.urls import Base

# Whatever else could end a link, or begin code in a template, is written as a percent-escape.
_SAFE = "/?#&=%+,;:@!~"
_NAMES_A_HOST = re.compile(r"[^/]*//")


class Mend(NamedTuple):
    """One link, and what takes its place."""

    link: SourceLink
    new: str


def is_as_written(link: SourceLink, use: Use) -> bool:
    """Return whether a page has a link just as its source has it."""
    return unquote(link.address.strip()) == unquote(use.written.strip())


def respelt(link: SourceLink, use: Use, suggestion: str, config: CrawlConfig) -> str | None:
    """Return a suggestion in the form that a link has: absolute, from the root, or relative."""
    written = link.address.partition("#")[0]
    old = use.url.partition("#")[0]
    new, mark, name = suggestion.partition("#")
    fragment = mark + name
    if old == new:
        return written + fragment
    if not is_as_written(link, use):
        return None  # what a generator makes of another source form is not known

    new = _with_dropped_parameters(new, written, old)
    leads_to_old = Base(use.source).url_of(written) == old
    if _NAMES_A_HOST.match(written):
        published = new if leads_to_old else config.as_published(new)
        if written.startswith("//") and new.partition(":")[0] == old.partition(":")[0]:
            published = published.partition(":")[2]
        return published + fragment

    if urls.origin(new) != urls.origin(old):
        return new + fragment
    if written.startswith("/"):
        return urls.target(new) + fragment
    if not leads_to_old:
        return None  # the page has a <base>
    return _relative(new, old, written, use.source) + fragment


def _relative(new: str, old: str, written: str, page: str) -> str:
    """Return the link from a page to `new`, in the manner of `written`, which leads to `old`."""
    path, mark, query = urls.target(new).partition("?")
    if unquote(old).lower() == unquote(new).lower():
        return with_case_of(written, unquote(path))

    relative = posixpath.relpath(path, urls.target(urls.folder(page)))
    if path.endswith("/"):
        relative += "/"

    wants_dot = written.startswith("./") or ":" in relative  # a colon would be read as a scheme's
    if wants_dot and not relative.startswith("."):
        relative = "./" + relative
    return relative + mark + query


def _with_dropped_parameters(new: str, written: str, requested: str) -> str:
    """Give a new address the link's parameters that were not sent, such as utm_source."""
    sent = {_parameter_name(pair) for pair in (*urls.parameters(requested), *urls.parameters(new))}
    dropped = [pair for pair in urls.parameters(written) if _parameter_name(pair) not in sent]
    if not dropped:
        return new

    separator = "&" if "?" in new else "?"
    return new + separator + "&".join(dropped)


def _parameter_name(pair: str) -> str:
    return unquote(pair.partition("=")[0])


def with_case_of(written: str, path: str) -> str:
    """Give the last parts of a relative link the letter case that they have in a path."""
    address, *query_and_fragment = re.split("([?#])", written, maxsplit=1)
    parts = address.split("/")
    right_parts = path.split("/")[-len(parts) :]

    for index, right in enumerate(right_parts, len(parts) - len(right_parts)):
        part = unquote(parts[index])
        if part != right and part.lower() == right.lower():
            parts[index] = right
    return "/".join(parts) + "".join(query_and_fragment)


def escaped(address: str, link: SourceLink) -> str:
    """Return an address as it can stand in a link's place. Letters stay as they are if the link has such."""
    keeps_letters = not link.written.isascii() and "\ufffd" not in link.written
    text = "".join(
        character if keeps_letters and character.isalnum() else quote(character, _SAFE)
        for character in address
    )

    if link.file.lower().endswith(RST) and text.endswith("_"):  # it would name another target
        text = text[:-1] + "%5F"
    if link.is_markup or "&amp;" in link.written:
        text = escape(text)
    return text


def apply(path: Path, mends: Iterable[Mend]) -> None:
    """Make all the mends of one file, or none. They come in the order of their links."""
    data = path.read_bytes()
    pieces = []
    copied_to = 0
    for link, new in mends:
        present = data[link.start : link.end].decode(errors="replace")
        if link.start < copied_to or present != link.written:
            raise CrawlError("it has changed since it was read")
        pieces += [data[copied_to : link.start], new.encode()]
        copied_to = link.end

    pieces.append(data[copied_to:])
    _write_in_place(path, data, b"".join(pieces))


def _write_in_place(path: Path, old: bytes, new: bytes) -> None:
    """A new file in its place would have another owner, and none of its hard links."""
    if not path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH):  # which would not stop root
        raise CrawlError("the file is read-only")

    with path.open("r+b", buffering=0) as file:
        try:
            # Room for a longer text is taken first, so that a full disk is met before anything changes.
            _write_at(file, len(old), new[len(old) :])
            _write_at(file, 0, new)
        except BaseException:
            file.truncate(len(old))
            _write_at(file, 0, old)
            raise
        file.truncate(len(new))
        os.fsync(file.fileno())


def _write_at(file: FileIO, position: int, data: bytes) -> None:
    file.seek(position)
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) or 0 :]
