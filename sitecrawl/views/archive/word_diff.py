"""The words that differ between two texts: first the lines, then the words within those.

Matching takes quadratic time, so past a limit it gives way to a coarser answer that is still true.
"""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

_MOST_PAIRS = 4_000_000  # of lines, or of words, that are matched against each other
_FEW_PAIRS = 40_000  # up to here, the commonest words are matched too
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
_WORD = re.compile(rf"[{_UNSPACED}]\s*|[^\s{_UNSPACED}]+\s*")


class Piece(NamedTuple):
    """A run of words as each version has it, with the space that follows."""

    old: str
    new: str
    same: bool = False


class Passage(NamedTuple):
    """Neighbouring lines that differ, as pieces that are the same and pieces that are not."""

    part: str  # title, text, picture, link or file
    pieces: list[Piece]


def passages(part: str, old: Sequence[str], new: Sequence[str]) -> Iterator[Passage]:
    """Yield the places where two lists of lines differ."""
    for before, after in _differing_lines(old, new):
        old_words, new_words = (_WORD.findall("\n".join([*lines, ""])) for lines in (before, after))
        pieces = [
            Piece("".join(old_words[was]), "".join(new_words[now]), same)
            for same, was, now in _align([*map(str.strip, old_words)], [*map(str.strip, new_words)])
        ]
        if all(piece.same for piece in pieces):  # the same words, divided into other lines
            pieces = [Piece("".join(old_words), "".join(new_words))]
        yield Passage(part, pieces)


def _differing_lines(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    for same, was, now in _align(old, new):
        before, after = old[was], new[now]
        if same:
            continue
        if len(before) * len(after) > _MOST_PAIRS:
            shared = set(before) & set(after)
            rest = [[line for line in lines if line not in shared] for lines in (before, after)]
            before, after = rest if any(rest) else (before, after)
        yield before, after


def _align(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[bool, slice, slice]]:
    """Cut both lists into stretches, and say of each pair whether it is the same."""
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    was, now = slice(head, len(old) - tail), slice(head, len(new) - tail)
    pairs = len(old[was]) * len(new[now])
    if head:
        yield True, slice(head), slice(head)
    if pairs > _MOST_PAIRS:
        yield False, was, now
    else:
        matcher = SequenceMatcher(None, old[was], new[now], autojunk=pairs > _FEW_PAIRS)
        for verdict, a, b, c, d in matcher.get_opcodes():
            yield verdict == "equal", slice(head + a, head + b), slice(head + c, head + d)
    if tail:
        yield True, slice(was.stop, None), slice(now.stop, None)


def _shared_start(old: Sequence[str], new: Sequence[str]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))
