"""What the summary says of a crawl's queue and of its repeats."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice

from sitecrawl.evidence import shapes
from sitecrawl.model.omissions import Omissions
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.records import Selection, State, UrlRecord

_MANY_ALIKE = 20
_SHAPES_NAMED, _SMALLEST_NAMED, _JUDGED = 3, 20, 20_000


def on_repeats(count: int, example: str) -> list[str]:
    return (
        [f"{count:,} addresses gave one and the same text, such as {example}"] if count >= _MANY_ALIKE else []
    )


def on_queue(
    left_out: Omissions, done: int, records: Callable[[Selection], Iterable[UrlRecord]]
) -> list[str]:
    """Name the `exclude` that would end a swelling queue. It never matches content, or a redirect."""
    reasons = (SkipReason.NOT_YET, SkipReason.MAX_PAGES)
    if (queued := sum(left_out.counts[reason] for reason in reasons)) <= done:
        return []
    step = -(-queued // _JUDGED)  # a long queue is judged by a sample
    sizes = Counter(_pattern(one.url) for one in islice(left_out.having(*reasons), 0, None, step))
    least = max(_SMALLEST_NAMED // step, sizes.total() // 20)
    large = {pattern: re.compile(pattern) for pattern, size in sizes.most_common(20) if size >= least}
    for record in records(Selection.ANSWERED):
        if not large:
            return []
        if record.redirect or (record.state is State.DONE and not record.adds_nothing):
            large = {pattern: one for pattern, one in large.items() if not one.search(record.url)}
    if not (named := list(large)[:_SHAPES_NAMED]):
        return []
    size = f"{'About ' if step > 1 else ''}{sum(map(sizes.__getitem__, named)) * step:,}"
    return [
        f"{size} of the addresses that wait are of a sort that has brought no content yet. "
        f"If they are junk, `exclude={'|'.join(named)}` ends them."
    ]


def _pattern(url: str) -> str:
    if marks := list(map(shapes.masked, shapes.pairs(url))):
        # A mode says most. Otherwise the last parameter is the one that a link has added.
        mode = next((mark for mark in marks if not mark.endswith("*")), None)
        return "[?&]" + (re.escape(mode) + r"\b" if mode else re.escape(marks[-1].removesuffix("*")))
    return ".+".join(map(re.escape, shapes.of(url).split("*")))
