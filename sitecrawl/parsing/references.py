"""What a scanner returns: the parts of a text that may change, by position.

Scanners locate, and `render` splices. Everything between the parts stays as it was served. Text inside
other text, such as CSS in an attribute of a srcdoc, is a `Region` with parts of its own.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import merge
from operator import attrgetter, itemgetter
from typing import NamedTuple, Protocol

from sitecrawl.model.kinds import Kind
from sitecrawl.model.urls import Url

Edit = tuple[int, int, str]  # start, end, and what goes there
# Pieces of text that `render` joins into one block. It bounds how many are held at once.
_MOST_PIECES = 4000


class Target(NamedTuple):
    """Where a reference should lead."""

    address: str | None  # None leaves it as written
    local: bool = False
    charset: str | None = None  # of a local script, if its header named another than the page's


OFF = "#not-in-this-archive"  # as an address, it asks a `TagEditor` to switch the reference's element off


class Label(NamedTuple):
    """What a link says of itself: its words and its `rel`."""

    text: str
    rel: str


class Part(Protocol):
    """A piece of a text that may be replaced."""

    def edit(self) -> Edit | None: ...


class Reference:
    """One address in a text: where it stands, and what it is for.

    A page may have 400,000. So it holds its `Target` unpacked, and small distances in place of positions.
    """

    __slots__ = (
        "_lead",
        "_length",
        "address",
        "charset",
        "fragment",
        "kind",
        "labeler",
        "local",
        "quote",
        "start",
        "url",
        "written",
    )

    def __init__(
        self,
        written: str,
        kind: Kind,
        start: int,
        end: int,
        quote: Callable[[str], str] = str,  # makes an address safe in the surrounding syntax
        labeler: Callable[[int], Label] | None = None,
        tag_start: int = 0,
    ) -> None:
        self.written = written
        self.kind = kind
        self.quote = quote
        self.labeler = labeler
        self.start = start
        self._length = end - start
        self._lead = start - tag_start

        # The document fills these in.
        self.url: Url | None = None
        self.fragment = ""
        self.local = False
        self.address: str | None = None
        self.charset: str | None = None

    @property
    def tag_start(self) -> int:
        return self.start - self._lead

    @property
    def label(self) -> Label:
        return self.labeler(self.tag_start) if self.labeler else Label("", "")

    def edit(self) -> Edit | None:
        if self.address is None:
            return None
        return self.start, self.start + self._length, self.quote(self.address)


@dataclass(slots=True, eq=False)
class Region:
    """A decoded piece of the text. `put` finds its place, which is only done if something changes."""

    text: str
    parts: Sequence[Part]
    put: Callable[[str], Edit | None]

    def edit(self) -> Edit | None:
        blocks = [*render(self.text, self.parts)]
        return self.put("".join(blocks)) if blocks else None


@dataclass(slots=True, eq=False)
class Fix:
    """A change that is no reference, such as taking out <base href>."""

    edit: Callable[[], Edit | None]


@dataclass(slots=True, eq=False)
class Fixes:
    """Any number of such changes."""

    edits: Callable[[], Iterable[Edit | None]]

    def edit(self) -> None:
        """Make it a `Part`. `render` takes the changes from `edits` instead."""


def fixed(edit: Edit | None) -> Fix:
    return Fix(lambda: edit)


def references(parts: Iterable[Part]) -> Iterator[Reference]:
    for part in parts:
        if isinstance(part, Reference):
            yield part
        elif isinstance(part, Region):
            yield from references(part.parts)


def render(text: str, parts: Sequence[Part]) -> Iterator[str]:
    """Yield the text in blocks, with the edits of the parts applied. Yield nothing if no part has one."""
    # A page may be all links, so their edits are never held all at once.
    plain: list[Reference] = []
    others: list[Edit] = []
    for part in parts:
        if isinstance(part, Reference):
            if part.address is not None:
                plain.append(part)
        elif isinstance(part, Fixes):
            others += filter(None, part.edits())
        elif edit := part.edit():
            others.append(edit)

    plain.sort(key=attrgetter("start"))
    others.sort(key=itemgetter(0, 1))  # what is inserted at one place stays in the order of its parts
    edits: Iterable[Edit] = filter(None, map(Reference.edit, plain))
    if others:
        edits = merge(edits, others)

    pieces: list[str] = []
    done = 0
    for start, end, replacement in edits:
        if start < done:  # it lies inside something that was taken out
            continue
        if len(pieces) > _MOST_PIECES:
            yield "".join(pieces)
            pieces.clear()
        pieces += (text[done:start], replacement)
        done = end

    if pieces:
        yield "".join(pieces) + text[done:]


def span(text: str, start: int, end: int, parts: Sequence[Part]) -> Region:
    """Return a region that stands in its surroundings unescaped."""
    return Region(text, parts, lambda changed: (start, end, changed))


def escape_json(address: str) -> str:
    """Escape an address for the inside of a JSON string."""
    return json.dumps(address)[1:-1]


def well_formed(text: str) -> str:
    """Join the surrogate pairs that escapes in a script or JSON spell. A lone half becomes U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
