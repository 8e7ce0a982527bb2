"""The few plain lines that end every run."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable

from sitecrawl import arguments
from sitecrawl.crawling.omissions import Omission
from sitecrawl.crawling.outcome import BAD_USAGE, FAILED, Outcome
from sitecrawl.crawling.skips import SkipCategory, SkipReason
from sitecrawl.reports.formatting import printable, shortened

# URLs for each reason, in this order.
_SHOWN = {SkipCategory.FAULT: 5, SkipCategory.ANSWER: 3, SkipCategory.LIMIT: 1, SkipCategory.CHOICE: 2}
_COMMANDS = {"changes", "serve", "verify"}
_MARKED = re.compile(r"`(\w+)=([^`]*)`")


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
        remedy = f" ({reason.remedy})" if reason.remedy else ""
        found.append(f"  {left_out.counts[reason]:,} {reason.label}{remedy}")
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


def format_hints(text: str, front: str, spider: str) -> str:
    """Turn each `name=value` into what the user would type: to scrapy, to sitecrawl, or in Python."""

    def spell(marked: re.Match[str]) -> str:
        name, value = marked[1], shlex.quote(marked[2])
        if name in _COMMANDS:
            return f"{'scrapy' if front == 'scrapy' else 'sitecrawl'} {name} {value}"
        if name == "run" and front == "sitecrawl":
            return f"sitecrawl {'save' if spider == arguments.SAVE else 'links'} {value}"
        if name == "run":
            return f"scrapy crawl {spider} -a start={value}" if front == "scrapy" else f"start={marked[2]!r}"
        if name not in arguments.declared():
            return marked[0]
        if not marked[2]:  # only its name
            return f"--{name.replace('_', '-')}" if front == "sitecrawl" else name
        if front != "sitecrawl":
            return f"-a {name}={value}" if front == "scrapy" else f"{name}={marked[2]!r}"
        switch = arguments.declared()[name].parse is arguments.yes_no
        return f"--{name.replace('_', '-')}" + ("" if switch else f" {value}")

    return _MARKED.sub(spell, text)
