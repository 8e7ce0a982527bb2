"""What `status` prints for a person."""

import shlex
from collections.abc import Iterator

from sitecrawl import arguments
from sitecrawl.evidence.sections import Section
from sitecrawl.hints import HintFormatter
from sitecrawl.model.formatting import format_count, format_size, printable
from sitecrawl.views.archive import ledger
from sitecrawl.views.archive.ledger import Fate
from sitecrawl.views.archive.status import PartStatus, Status

# Pages on the way to an address. In a chain of pages, the first ones and the last say enough.
_LONGEST_TRAIL = 10
_SECTION_ROW = "  {:>8}  {:>8}  {:>8}  {:>10}  {}"


def site_lines(status: Status, front: str) -> Iterator[str]:
    """`front` is the program that the user typed."""
    if status.running:
        verdict = "A save is running."
    else:
        verdict = (
            status.verdict
            or "Its latest save did not finish. A refresh, or the same command, goes on with it."
        )
    yield printable(f"{status.site}: {verdict}")

    fates = status.fates
    yield (
        f"  Addresses: {fates[ledger.SAVED]:,} saved, {fates[ledger.SAME]:,} the same as another, "
        f"{fates[ledger.LEFT_OUT]:,} left out, {fates[ledger.WAITING]:,} waiting."
    )

    yield "  A refresh repeats:" if status.parts else "  A refresh has nothing to repeat."
    for part in status.parts:
        yield printable(f"    {_command(part, front)}")
        if part.skipped:
            yield "      (not while its start is skipped)"
        elif part.within:
            yield printable(f"      (as part of the save from {part.within})")

    if status.skips:
        yield "  Skipped:"
    for pattern in status.skips:
        yield printable(f"    {pattern}")
    if status.removed:
        yield f"  {format_count(status.removed, 'removal')}: what was removed is not fetched again."

    if status.sections:
        yield from _section_table(status.sections)


def _command(part: PartStatus, front: str) -> str:
    if front == "scrapy":
        words = ["scrapy", "crawl", arguments.SAVE, "-a", f"start={part.start}"]
        for name, value in part.arguments.items():
            for element in value if isinstance(value, list) else [value]:
                words += ["-a", f"{name}={element}"]
    else:
        words = ["sitecrawl", "save", part.start, *arguments.as_options(part.arguments)]

    for name, setting in part.settings.items():
        words += ["-s", f"{name}={setting}"]
    return shlex.join(words)


def _section_table(sections: list[Section]) -> Iterator[str]:
    yield _SECTION_ROW.format("Saved", "Waiting", "Left out", "Size", "Section")
    for section in sections:
        counts = (f"{count:,}" for count in (section.saved, section.waiting, section.left_out))
        name = f"the rest of {section.pattern}" if section.is_rest and len(sections) > 1 else section.pattern
        yield printable(_SECTION_ROW.format(*counts, format_size(section.bytes), name))


def fate_lines(fate: Fate, format_hints: HintFormatter) -> Iterator[str]:
    yield printable(fate.url)
    yield f"  {_sentence(fate, format_hints)}"
    if fate.detail:
        yield printable(f"  ({fate.detail})")
    if fate.path:
        is_current = fate.fate in (ledger.SAVED, ledger.SAME)
        yield printable(f"  {'File' if is_current else 'An earlier version'}: {fate.site}/{fate.path}")

    trail = fate.way
    if len(trail) > _LONGEST_TRAIL:
        half = _LONGEST_TRAIL // 2
        trail = [*trail[:half], f"... {len(trail) - _LONGEST_TRAIL:,} more", *trail[-half:]]
    if trail:
        yield "  The way to it:"
    for url in trail:
        yield printable(f"    {url}")


def _sentence(fate: Fate, format_hints: HintFormatter) -> str:
    if fate.fate == ledger.SAVED:
        return "Saved."
    if fate.fate == ledger.SAME:
        return printable(f"The same as {fate.same_as}, which is saved.")
    if fate.fate == ledger.UNKNOWN:
        return format_hints(
            "The save never met this address: no page that it read links to it. `urls=FILE` adds it."
        )

    state = "Waiting" if fate.fate == ledger.WAITING else "Left out"
    if not fate.skip_reason:
        return f"{state}."
    why = fate.skip_reason.with_remedy
    return format_hints(f"{state}: it is one {why}." if why.startswith("that ") else f"{state}: {why}.")
