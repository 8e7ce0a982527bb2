"""Links that may only show another page again, such as `?replytocom=7` or `viewtopic.php?p=7#p7`.

The site's mark on a link names its original, and orders a comparison with it. A page that is the same gets no
file of its own. Where the mark is a statement, as a short link is, a few that agree speak for the rest.
"""

from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sitecrawl.evidence import content, shapes
from sitecrawl.evidence.fingerprint import Fingerprint, PartHash, part_of
from sitecrawl.model import urls
from sitecrawl.model.records import Hint

# With one of these, the page says that the link leads to itself. `nofollow` says no such thing.
SAYS_IT_IS_THE_PAGE = frozenset({Hint.ANCHOR, Hint.SHORTLINK})
MARKS = SAYS_IT_IS_THE_PAGE | {Hint.NOFOLLOW}
# Links of one shape that must give their original before the rest are merged unasked.
ENOUGH_AGREEMENTS = 6
# Of the original's lines. A version for printing, or one with a reply form, lacks some of the menus.
_SHARE_THAT_MAY_LACK = 0.1


def shape_of(url: str, original: str) -> str:
    """Return what the repeats of one sort have in common, such as /blog/*?replytocom=*."""
    added = [pair for pair in urls.parameters(url) if pair not in urls.parameters(original)]
    return shapes.with_parameters(shapes.area(url), map(shapes.masked, added))


class Original(NamedTuple):
    """A page that others may repeat, in little memory."""

    lines: Sequence[PartHash]  # in their order
    parts: Sequence[PartHash]  # all of them, pictures and data too

    @classmethod
    def of(cls, page: Fingerprint) -> "Original":
        return cls(array("Q", map(part_of, page.phrases)), array("Q", page.exact_parts))


def shows_again(
    page: Fingerprint, added: set[PartHash], original: Original, volatile: Mapping[int, int]
) -> bool:
    """Return whether a page has its original's lines in their order, and adds nothing else.

    `added` is what the page was the first to have, and `volatile` what changes on every visit.
    """
    beyond_original = page.exact_parts.keys() - set(original.parts)
    if not added.isdisjoint(map(page.plain, beyond_original)):
        return False

    varying = content.volatile_parts(original.lines, volatile)
    wanted = [line for line in original.lines if line not in varying]
    lines = [part_of(phrase) for phrase in page.phrases]
    shared = set(wanted).intersection(lines)
    is_in_order = [line for line in lines if line in shared] == [line for line in wanted if line in shared]
    return is_in_order and len(shared) >= (1 - _SHARE_THAT_MAY_LACK) * len(wanted)


class RepeatTally:
    """What the comparisons of each shape have shown."""

    def __init__(self) -> None:
        self._agreed = Counter[str]()
        self._differed: set[str] = set()

    def note(self, shape: str, agreed: bool) -> None:
        if agreed:
            self._agreed[shape] += 1
        else:
            self._differed.add(shape)

    def is_proven(self, shape: str) -> bool:
        return self._agreed[shape] >= ENOUGH_AGREEMENTS and shape not in self._differed
