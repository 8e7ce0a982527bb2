"""What a reader sees on a page, and what a copy of it lacks."""

from typing import NamedTuple

# The cells that a screen is divided into. Each is ten pixels wide and high, about the size of a letter.
COLUMNS = 128
ROWS = 72

# The share of a page's words, and of its pictures, that a copy must show.
_SHARE_TO_SHOW = 0.9
# Steps of brightness, out of 255, by which two cells must differ for the eye to see that.
_VISIBLE_STEP = 16
# Edges between cells below which a screen shows next to nothing. A short line of text has about twice that.
_FEWEST_EDGES = 12
# The share of a screen's edges that its copy must have. Another slide or font keeps more than that.
_SHARE_OF_EDGES = 0.4
# The share of a screen's words that must be uncovered in its copy.
_SHARE_OF_WORDS = 0.5
# The share of the cells that a cover changes, at least. One that is clear hides nothing.
_SHARE_COVERED = 0.1


class Screen(NamedTuple):
    """The first screenful of a page."""

    cells: bytes  # the brightness of each, row by row
    words: int  # that nothing covers

    @property
    def edges(self) -> int:
        """How much it shows: the number of cells that differ from the one to the right or the one below."""
        neighbours = zip(self.cells, self.cells[1:], self.cells[COLUMNS:], strict=False)
        return sum(_differ(cell, right) or _differ(cell, below) for cell, right, below in neighbours)

    @property
    def is_blank(self) -> bool:
        return not self.words and self.edges < _FEWEST_EDGES

    def lost_in(self, copy: "Screen") -> str | None:
        """Say how a copy shows less. One that only shows something else, as a slide show does, passes."""
        edges = self.edges
        if edges >= _FEWEST_EDGES and copy.edges < _SHARE_OF_EDGES * edges:
            return "its first screen is blank" if copy.is_blank else "its first screen shows much less"

        changed_cells = sum(map(_differ, self.cells, copy.cells))
        if copy.words < _SHARE_OF_WORDS * self.words and changed_cells > _SHARE_COVERED * len(self.cells):
            return "the text of its first screen is covered or gone"
        return None


def _differ(first: int, second: int) -> bool:
    return abs(first - second) >= _VISIBLE_STEP


class Look(NamedTuple):
    """What a reader sees on a page."""

    words: frozenset[str] = frozenset()
    pictures: int = 0
    screen: Screen | None = None
    screenshot: bytes = b""  # JPEG, if a report needs it

    @property
    def is_blank(self) -> bool:
        return not self.words and not self.pictures and (not self.screen or self.screen.is_blank)

    def lost_in(self, copy: "Look") -> list[str]:
        """Say what a copy lacks of it: over a tenth of its words or pictures, or else its first screen."""
        counts = [
            ("words", len(self.words & copy.words), len(self.words)),
            ("pictures", copy.pictures, self.pictures),
        ]
        lost = [
            f"it shows {has:,} of {had:,} {noun}" for noun, has, had in counts if has < _SHARE_TO_SHOW * had
        ]
        if lost or not self.screen or not copy.screen:
            return lost
        on_screen = self.screen.lost_in(copy.screen)
        return [on_screen] if on_screen else []

    def is_better_shown_by(self, copy: "Look", other: "Look") -> bool:
        """Return whether one copy is nearer to it than another."""
        return self._nearness(copy) > self._nearness(other)

    def _nearness(self, copy: "Look") -> tuple[int, int, int]:
        return -len(self.lost_in(copy)), len(self.words & copy.words), min(copy.pictures, self.pictures)
