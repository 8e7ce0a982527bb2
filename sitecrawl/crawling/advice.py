"""What the summary says of a crawl's queue and of its repeats."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

from sitecrawl.crawling.frontier import Frontier
from sitecrawl.evidence import shapes
from sitecrawl.model import urls
from sitecrawl.model.omissions import Omissions
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.records import Selection, State, UrlRecord

# Addresses with one text. So many suggest an error page or a login in place of the content.
_MANY_ALIKE = 20
# Addresses of a queue that are looked at. A longer one is judged by a sample.
_MOST_JUDGED = 20_000
# A sort of address is worth naming if it has this many, and this share of the queue.
_FEWEST_OF_A_SORT = 20
_LEAST_SHARE = 1 / 20
# Sorts that one `exclude` names, so that it stays short enough to read.
_MOST_SORTS_NAMED = 3
_WAITING = (SkipReason.NOT_YET, SkipReason.MAX_PAGES)


def on_repeats(count: int, example: str) -> list[str]:
    if count < _MANY_ALIKE:
        return []
    return [f"{count:,} addresses gave one and the same text, such as {example}"]


def on_queue(left_out: Omissions, frontier: Frontier) -> list[str]:
    """Name the `exclude` that would end a swelling queue. It never matches content, or a redirect."""
    waiting = sum(left_out.counts[reason] for reason in _WAITING)
    if waiting <= frontier.counts[State.DONE]:
        return []

    step = math.ceil(waiting / _MOST_JUDGED)
    sample = islice(left_out.having(*_WAITING), 0, None, step)
    sizes = Counter(_pattern(omission.url) for omission in sample)
    least = max(_FEWEST_OF_A_SORT // step, int(sizes.total() * _LEAST_SHARE))
    large = [pattern for pattern, size in sizes.most_common() if size >= least]

    named = _matching_no_content(large, frontier.records(Selection.ANSWERED))[:_MOST_SORTS_NAMED]
    if not named:
        return []
    number = step * sum(sizes[pattern] for pattern in named)
    about = "About " if step > 1 else ""
    return [
        f"{about}{number:,} of the addresses that wait are of a sort that has brought no content yet. "
        f"If they are junk, `exclude={'|'.join(named)}` ends them."
    ]


def _matching_no_content(patterns: list[str], records: Iterable[UrlRecord]) -> list[str]:
    for record in records:
        if not patterns:
            break
        is_content = record.state is State.DONE and not record.adds_nothing
        if is_content or record.redirect:
            patterns = [pattern for pattern in patterns if not re.search(pattern, record.url)]
    return patterns


def _pattern(url: str) -> str:
    """Return a regular expression for an address and its like."""
    parameters = [shapes.masked(pair) for pair in urls.parameters(url)]
    if not parameters:
        return ".+".join(map(re.escape, shapes.of(url).split("*")))

    # A parameter that chooses the sort of page says most. Otherwise a link has added the last one.
    for parameter in parameters:
        if not parameter.endswith("*"):
            return rf"[?&]{re.escape(parameter)}\b"
    return "[?&]" + re.escape(parameters[-1].removesuffix("*"))
