"""The few plain lines that end every run."""

from collections import Counter
from collections.abc import Iterable

from sitecrawl.model.formatting import printable, shortened
from sitecrawl.model.omissions import Omission
from sitecrawl.model.outcome import BAD_USAGE, FAILED, Outcome
from sitecrawl.model.reasons import SkipCategory, SkipReason

# URLs for each reason, in this order.
_SHOWN = {SkipCategory.FAULT: 5, SkipCategory.ANSWER: 3, SkipCategory.LIMIT: 1, SkipCategory.CHOICE: 2}


def lines(outcome: Outcome) -> list[str]:
    found = list(outcome.headline)
    if outcome.stopped:
        found.append(
            f"{'Error' if outcome.exit_code in (FAILED, BAD_USAGE) else 'Stopped'}: {outcome.stopped}"
        )
    left_out = outcome.left_out
    found += ["Left out:"] * bool(left_out.counts)
    in_order = (reason for category in _SHOWN for reason in SkipReason if reason.category is category)
    for reason in filter(left_out.counts.get, in_order):
        found.append(f"  {left_out.counts[reason]:,} {reason.with_remedy}")
        if reason is SkipReason.JUNK:
            found += _junk_shapes(left_out.having(reason))
            continue
        for omission in left_out.examples[reason][: _SHOWN[reason.category]]:
            detail = f" ({shortened(omission.detail)})" if omission.detail else ""
            blamed = reason.category is SkipCategory.ANSWER and omission.referrer
            source = f", linked from {shortened(omission.referrer or '')}" if blamed else ""
            found.append(f"      {shortened(omission.url)}{detail}{source}")
    return [printable(line) for line in (*found, *outcome.notes)]


def _junk_shapes(dropped: Iterable[Omission]) -> list[str]:
    sizes, examples = Counter[str](), dict[str, str]()
    for omission in dropped:
        sizes[omission.detail] += 1
        examples.setdefault(omission.detail, omission.url)
    return [
        f"      {size:,} {shortened(shape)}, such as {shortened(examples[shape])}"
        for shape, size in sizes.most_common()
    ]
