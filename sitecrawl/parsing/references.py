"""What a scanner returns: the parts of a text that may change, by position.

Scanners locate, and `render` splices. Everything between the parts stays as it was served. Text inside
other text, such as CSS in an attribute of a srcdoc, is a `Region` with parts of its own.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from sitecrawl.parsing.kinds import Kind
from sitecrawl.parsing.urls import Url

Edit = tuple[int, int, str]  # start, end, and what goes there


@dataclass(slots=True)
class Target:
    """Where a reference should lead."""

    address: str | None  # None leaves it as written
    local: bool = False
    charset: str | None = None  # of a local script, if its header named another than the page's


class Label(NamedTuple):
    """What a link says of itself: its words and its `rel`."""

    text: str
    rel: str


class Part(Protocol):
    """A piece of a text that may be replaced."""

    def edit(self) -> Edit | None: ...


@dataclass(slots=True, eq=False)
class Reference:
    """One address in a text: where it stands, and what it is for."""

    written: str
    kind: Kind
    start: int
    end: int
    quote: Callable[[str], str] = str  # makes an address safe in the surrounding syntax
    labeler: Callable[[int], Label] | None = None
    tag_start: int = 0
    # The document fills these in.
    url: Url | None = None
    fragment: str = ""
    target: Target | None = None

    @property
    def label(self) -> Label:
        return self.labeler(self.tag_start) if self.labeler else Label("", "")

    def edit(self) -> Edit | None:
        if self.target is None or self.target.address is None:
            return None
        return (self.start, self.end, self.quote(self.target.address))


@dataclass(slots=True, eq=False)
class Region:
    """A decoded piece of the text. `put` finds its place, which is only done if something changes."""

    text: str
    parts: Sequence[Part]
    put: Callable[[str], Edit | None]

    def edit(self) -> Edit | None:
        changed = render(self.text, self.parts)
        return None if changed is self.text else self.put(changed)


@dataclass(slots=True, eq=False)
class Fix:
    """A change that is no reference, such as taking out <base href>."""

    edit: Callable[[], Edit | None]


def fixed(edit: Edit | None) -> Fix:
    return Fix(lambda: edit)


def references(parts: Iterable[Part]) -> Iterator[Reference]:
    for part in parts:
        if isinstance(part, Reference):
            yield part
        elif isinstance(part, Region):
            yield from references(part.parts)


def render(text: str, parts: Iterable[Part]) -> str:
    """Apply the edits of the parts. Return `text` itself, not a copy, if none changes anything."""
    edits = [edit for part in parts if (edit := part.edit())]
    if not edits:
        return text
    pieces: list[str] = []
    done = 0
    for start, end, replacement in sorted(edits):
        if start >= done:  # else it lies inside something that was taken out
            pieces += (text[done:start], replacement)
            done = end
    pieces.append(text[done:])
    return "".join(pieces)


def span(text: str, start: int, end: int, parts: Sequence[Part]) -> Region:
    """Return a region that stands in its surroundings unescaped."""
    return Region(text, parts, lambda changed: (start, end, changed))


def well_formed(text: str) -> str:
    """Join the surrogate pairs that escapes in a script or JSON spell. A lone half becomes U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
