"""The words that differ between two texts: first the lines, then the words within those.

Matching takes quadratic time, so past a limit it gives way to a coarser answer that is still true.
"""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

# Pairs of lines, or of words, that are matched against each other.
_MOST_PAIRS = 4_000_000
# Pairs up to which the commonest words are matched too.
_FEW_PAIRS = 40_000

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
_WORD = re.compile(rf"[{_UNSPACED}]\s*|[^\s{_UNSPACED}]+\s*")


class Piece(NamedTuple):
    """A run of words as each version has it, with the space that follows."""

    old: str
    new: str
    same: bool = False


class Passage(NamedTuple):
    """Neighbouring lines that differ, as pieces that are the same and pieces that are not.

    The lines are whole. `reports/history.py` chooses how much to show on each side of an edit.
    """

    part: str  # title, text, picture, link or file
    pieces: list[Piece]


class _Stretch(NamedTuple):
    """A part of the old list, and the part of the new one that stands in its place."""

    same: bool
    old: slice
    new: slice


def passages(part: str, old: Sequence[str], new: Sequence[str]) -> Iterator[Passage]:
    """Yield the places where two lists of lines differ."""
    for old_lines, new_lines in _differing_lines(old, new):
        old_words = _words(old_lines)
        new_words = _words(new_lines)

        pieces = []
        for stretch in _align([word.strip() for word in old_words], [word.strip() for word in new_words]):
            old_text = "".join(old_words[stretch.old])
            new_text = "".join(new_words[stretch.new])
            pieces.append(Piece(old_text, new_text, stretch.same))

        if all(piece.same for piece in pieces):  # the same words, divided into other lines
            pieces = [Piece("".join(old_words), "".join(new_words))]
        yield Passage(part, pieces)


def _words(lines: Sequence[str]) -> list[str]:
    """Return each word with the white space that follows it."""
    return _WORD.findall("".join(f"{line}\n" for line in lines))


def _differing_lines(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    for stretch in _align(old, new):
        if stretch.same:
            continue

        before = old[stretch.old]
        after = new[stretch.new]
        if len(before) * len(after) <= _MOST_PAIRS:
            yield before, after
            continue

        # These were too many to match, so the lines that both have are left out wherever they stand.
        shared = set(before) & set(after)
        removed = [line for line in before if line not in shared]
        added = [line for line in after if line not in shared]
        if removed or added:
            yield removed, added
        else:
            yield before, after


def _align(old: Sequence[str], new: Sequence[str]) -> Iterator[_Stretch]:
    """Cut both lists into stretches. Only what lies between their shared start and end is matched."""
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    old_middle = slice(head, len(old) - tail)
    new_middle = slice(head, len(new) - tail)

    if head:
        yield _Stretch(True, slice(head), slice(head))

    pairs = len(old[old_middle]) * len(new[new_middle])
    if pairs > _MOST_PAIRS:
        yield _Stretch(False, old_middle, new_middle)
    else:
        matcher = SequenceMatcher(None, old[old_middle], new[new_middle], autojunk=pairs > _FEW_PAIRS)
        for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            in_old = slice(head + old_start, head + old_end)
            in_new = slice(head + new_start, head + new_end)
            yield _Stretch(operation == "equal", in_old, in_new)

    if tail:
        yield _Stretch(True, slice(old_middle.stop, None), slice(new_middle.stop, None))


def _shared_start(old: Sequence[str], new: Sequence[str]) -> int:
    """Return how many items both lists begin with."""
    for index, (old_item, new_item) in enumerate(zip(old, new, strict=False)):
        if old_item != new_item:
            return index
    return min(len(old), len(new))
