"""How much of a page's text a crawl has not seen on any other page.

The words of links do not count, since a list of known pages says nothing new. What has been seen is kept
as bits, in memory that does not grow.
"""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple, TypeVar

T = TypeVar("T")
_BITS = 2**26
_FULL = _BITS // 8  # past this many, too much would seem known, so all is forgotten
_NOT_TEXT = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style|select|template|button)\b.*?(?:</\1|\Z)"
    r"|<a\s[^<>]*?href[^<>]*+>[^<]*+(?:<(?!/?a\b)[^<]*+){0,40}",
    re.IGNORECASE | re.DOTALL,
)
_EDIT_BOX = re.compile(r"<textarea\b.*?(?:</textarea|\Z)", re.IGNORECASE | re.DOTALL)
_BLOCK = re.compile(
    r"</?(?:p|div|li|tr|td|h\d|br|dd|dt|title|pre|section|article|header|footer)\b[^<>]*+>", re.I
)
_TAG = re.compile(r"</?[^<>]*+>")
_WORD = re.compile(r"[\u3040-\u9fff\u0e00-\u0e7f]|[^\W\d_]\w*+")  # some scripts put no spaces between words


class Gain(NamedTuple):
    """What one page adds."""

    lines: int
    phrases: int  # pairs of words
    gist: int  # a hash of its longest lines, by which to know a repeat


class Novelty:
    """The text that one crawl has seen."""

    def __init__(self) -> None:
        self._bits, self._count = bytearray(), 0

    def add(self, markup: str, edit_boxes: bool = True) -> Gain:
        """Note a page. An edit box holds the source of a page that is known, if the page is an edit form."""
        markup = _NOT_TEXT.sub(" ", markup if edit_boxes else _EDIT_BOX.sub(" ", markup))
        blocks = _TAG.sub(" ", _BLOCK.sub("\0", markup)).split("\0")
        lines = list(filter(None, (" ".join(block.split()) for block in blocks)))
        new = self._new(lines)
        phrases = self._new(pair for line in new for pair in pairwise(_WORD.findall(line.lower())))
        return Gain(len(new), len(phrases), hash(tuple(sorted(lines, key=len)[-2:])))

    def _new(self, things: Iterable[T]) -> list[T]:
        if not self._bits or self._count > _FULL:
            self._bits, self._count = bytearray(_BITS // 8), 0
        bits, new = self._bits, []
        for thing in things:
            place, bit = divmod(hash(thing) % _BITS, 8)
            if not bits[place] >> bit & 1:
                bits[place] |= 1 << bit
                new.append(thing)
        self._count += len(new)
        return new
