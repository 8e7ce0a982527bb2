"""A site's runs, and what changed between two: for a terminal, and as a page with both side by side."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any, NamedTuple

from sitecrawl.model.formatting import format_count, format_size, printable, shortened
from sitecrawl.model.outcome import news
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.unchecked import Unchecked
from sitecrawl.views import page
from sitecrawl.views.archive.changes import CHANGED, GONE, NEW, Change, Comparison
from sitecrawl.views.archive.history import Run
from sitecrawl.views.archive.search import Hit, Unread
from sitecrawl.views.archive.versions import Version
from sitecrawl.views.archive.word_diff import Passage

# Passages of each page that a terminal shows.
_PASSAGES_SHOWN = 5
# Pages that a terminal names for each reason. After a resume or a limit, there may be the whole site.
_UNCHECKED_SHOWN = 50
# Files that a search names as unread, without --all.
_UNREAD_SHOWN = 5
# Characters of a passage in a terminal.
_LONGEST_PASSAGE = 400
# Characters of a version's title in a terminal.
_LONGEST_TITLE = 80
# Characters on each side of an edit, in a terminal.
_TERMINAL_CONTEXT = 30
# Characters on each side of an edit, in the HTML report.
_PAGE_CONTEXT = 200

# The tone of each sort of change, in the order that they are listed.
_TONES = {CHANGED: "warn", NEW: "good", GONE: "bad"}
_LOST = "One of its versions is lost, so the words cannot be shown."

_RUN_COLUMNS = ["Run", "Started", "State", "Pages", "Other files", "New", "Edited", "Gone", "Size"]
# The others hold numbers, and are aligned to the right.
_WORD_COLUMNS = ("Started", "State")


# What a comparison comes to.


def sentence(comparison: Comparison) -> str:
    older, newer, changes, _ = comparison
    if not older:
        return f"{newer.site}: there is no run before {newer} to compare it with."

    doubts = _doubts(comparison)
    if changes:
        counts = Counter(change.change for change in changes)
        result = f"{counts[CHANGED]:,} changed, {counts[NEW]:,} new, {counts[GONE]:,} gone"
    elif doubts:
        result = "no change in what could be compared"
    else:
        result = "no page changed, and no file"
    return " ".join([f"{newer.site}, from {older} to {newer}: {result}.", *doubts])


def _doubts(comparison: Comparison) -> list[str]:
    """Say what either run lacked, and what that means for the comparison."""
    older, newer, changes, unchecked = comparison
    doubts = []
    if unchecked:
        doubts.append(f"{len(unchecked):,} could not be compared.")

    for gap in _gaps(newer):
        doubts.append(f"Run {newer.number} {gap}, so more may have changed.")

    if older and any(change.change == NEW for change in changes):
        for gap in _gaps(older):
            doubts.append(f"Run {older.number} {gap}, so what is new may have been there.")
    return doubts


def _gaps(run: Run) -> Iterator[str]:
    if run.state == "running":
        yield "did not finish"
    if "failed" in run.counts:
        yield f"could not fetch {format_count(run.counts['failed'], 'URL')}"
    if "unreached" in run.counts:
        yield f"did not reach {format_count(run.counts['unreached'], 'URL')}"


def in_order(comparison: Comparison) -> list[Change]:
    order = list(_TONES)
    return sorted(comparison.changes, key=lambda change: order.index(change.change))


def _context(text: str, index: int, passage: Passage, room: int) -> str:
    """Cut the middle out of a long unchanged piece, and keep the ends that lie next to an edit."""
    if len(text) <= 2 * room:
        return text

    start = ""
    if index > 0:
        start = text[:room].rpartition(" ")[0] or text[:room]

    end = ""
    if index < len(passage.pieces) - 1:
        end = text[-room:].partition(" ")[2] or text[-room:]

    return f"{start} ... {end}"


# A comparison in a terminal.


def lines(comparison: Comparison) -> Iterator[str]:
    """Yield the lines for a terminal, with removed words as [-so-] and added ones as {+so+}."""
    yield printable(sentence(comparison))

    for change in in_order(comparison):
        moved = f" (moved to {change.moved_to})" if change.moved_to else ""
        yield printable(f"  {change.change:<7}  {change.url}{moved}")

        for passage in change.passages[:_PASSAGES_SHOWN]:
            yield printable(f"      {shortened(_marked(passage), _LONGEST_PASSAGE)}")
        if len(change.passages) > _PASSAGES_SHOWN:
            yield f"      and {len(change.passages) - _PASSAGES_SHOWN:,} more (--report shows them)"
        if change.change == CHANGED and not change.passages:
            yield f"      {_LOST}"

    yield from unchecked_lines(comparison.unchecked, "--report names them all")


def unchecked_lines(unchecked: Sequence[Unchecked], where_else: str) -> Iterator[str]:
    """Name what could not be compared, with its reason. What the user has skipped is only counted."""
    yield from _with_reasons(
        [entry for entry in unchecked if not _is_skipped(entry)], "not compared", where_else
    )
    if skipped := sum(map(_is_skipped, unchecked)):
        yield f"  not compared  {skipped:,} {SkipReason.SKIPPED.label}"


def trouble_lines(trouble: Sequence[Unchecked]) -> Iterator[str]:
    """Name the addresses that need a person, with their reasons."""
    return _with_reasons(trouble, "not reached", "a save with --report FILE names them all")


def _with_reasons(entries: Sequence[Unchecked], heading: str, where_else: str) -> Iterator[str]:
    """Yield a line for each entry. A long list of one reason is cut short."""
    counts = Counter[str]()
    for entry in entries:
        counts[entry.label] += 1
        if counts[entry.label] <= _UNCHECKED_SHOWN:
            yield printable(f"  {heading}  {entry.url} ({shortened(entry.why)})")

    for label, count in counts.items():
        if count > _UNCHECKED_SHOWN:
            yield f"  {heading}  {count - _UNCHECKED_SHOWN:,} more ({label}); {where_else}"


def _marked(passage: Passage) -> str:
    shown = [] if passage.part == "text" else [f"{passage.part}: "]
    for index, (old, new, same) in enumerate(passage.pieces):
        if same:
            shown.append(_context(new, index, passage, _TERMINAL_CONTEXT))
            continue

        if old:
            shown.append(f"[-{shortened(old.strip())}-]")
        if new:
            shown.append(f"{{+{shortened(new.strip())}+}}")
        if (new or old)[-1].isspace():
            shown.append(" ")
    return " ".join("".join(shown).split())


# Comparisons as a page.


class _Stretch(NamedTuple):
    """Some text of one version. An edit is what the other version lacks."""

    text: str
    is_edit: bool = False


def html(comparisons: list[Comparison]) -> str:
    subject = ", ".join(comparison.newer.site for comparison in comparisons)
    return page.render(
        "reports/changes.html", subject=subject, **page_values(comparisons, entries(comparisons))
    )


def entries(comparisons: list[Comparison]) -> list[Change | Unchecked]:
    """Return what a page lists. What the user has skipped is only counted."""
    changes = [change for comparison in comparisons for change in in_order(comparison)]
    unchecked = [entry for comparison in comparisons for entry in comparison.unchecked]
    return [*changes, *(entry for entry in unchecked if not _is_skipped(entry))]


def _is_skipped(entry: Unchecked) -> bool:
    return entry.reason == SkipReason.SKIPPED.code


def page_values(comparisons: list[Comparison], listed: Sequence[Change | Unchecked]) -> dict[str, Any]:
    """Return what a page needs to sum up some comparisons, and to list some of their entries."""
    if any(_doubts(comparison) for comparison in comparisons):
        tone = "warn"
    elif any(comparison.changes for comparison in comparisons):
        tone = "info"
    else:
        tone = "good"

    return {
        "sentence": " ".join(sentence(comparison) for comparison in comparisons),
        "tone": tone,
        "changes": [entry for entry in listed if isinstance(entry, Change)],
        "unchecked": [entry for entry in listed if isinstance(entry, Unchecked)],
        "skipped": sum(_is_skipped(entry) for comparison in comparisons for entry in comparison.unchecked),
        "tones": _TONES,
        "lost": _LOST,
        "excerpt": _excerpt,
    }


def _excerpt(passage: Passage, is_older: bool) -> list[_Stretch]:
    """Return one version of a passage, with no white space at its end or at that of an edit."""
    stretches = []
    for index, piece in enumerate(passage.pieces):
        text = piece.old if is_older else piece.new
        if piece.same:
            stretches.append(_Stretch(_context(text, index, passage, _PAGE_CONTEXT)))
        elif words := text.rstrip():
            stretches.append(_Stretch(words, is_edit=True))
            stretches.append(_Stretch(text.removeprefix(words)))

    if stretches:
        last = stretches.pop()
        stretches.append(last._replace(text=last.text.rstrip()))
    return stretches


# Runs, versions and hits.


def as_json(record: Run | Version | Hit) -> str:
    return json.dumps(asdict(record), default=lambda moment: datetime.isoformat(moment, timespec="seconds"))


def run_table(runs: list[Run]) -> list[str]:
    rows = [_RUN_COLUMNS, *map(_run_cells, runs)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    table = []
    for row in rows:
        line = ""
        for name, cell, width in zip(_RUN_COLUMNS, row, widths, strict=True):
            line += "  " + (cell.ljust(width) if name in _WORD_COLUMNS else cell.rjust(width))
        table.append(line)

    latest = runs[-1]
    if latest.verdict and not latest.whole:
        table.append(printable(f"  Run {latest.number}: {latest.verdict}"))
    return table


def _run_cells(run: Run) -> list[str]:
    counts = (run.counts.get("pages"), run.counts.get("other_files"), *news(run.counts).values())
    return [
        str(run.number),
        f"{run.started:%Y-%m-%d %H:%M}",
        state_of(run),
        *("-" if count is None else f"{count:,}" for count in counts),
        format_size(run.counts["bytes"]) if "bytes" in run.counts else "-",
    ]


def state_of(run: Run) -> str:
    if run.state == "running":
        return "unfinished"
    if run.source:
        return "imported"
    if run.state != "done":
        return run.state
    if "unreached" in run.counts:
        return "cut short"
    return "incomplete" if run.whole is False else "done"


def version_lines(versions: list[Version]) -> Iterator[str]:
    yield printable(versions[0].url)

    for version in versions:
        if version.sha256:
            description = f"{version.media_type}, {format_size(version.size)}, {version.sha256[:8]}"
        else:
            description = version.answer
        if version.title:
            description += f"  {shortened(version.title, _LONGEST_TITLE)}"
        yield printable(f"  run {version.run}  {version.fetched:%Y-%m-%d %H:%M}  {description}")
        if version.citation:
            yield printable(f"      Cite as: {version.citation}")


def hit_lines(hit: Hit) -> Iterator[str]:
    yield printable(f"{hit.url}  {hit.fetched:%Y-%m-%d} (run {hit.run})")
    if hit.title:
        yield printable(f"    {hit.title}")
    if hit.context and hit.context != hit.title:
        yield printable(f"    {hit.context}")


def unread_lines(unread: Sequence[Unread], shows_all: bool) -> Iterator[str]:
    if not unread:
        return
    yield f"The text of {format_count(len(unread), 'file')} could not be read, and was not searched:"
    for file in unread if shows_all else unread[:_UNREAD_SHOWN]:
        yield printable(f"  {file.url} ({file.why})")
    if len(unread) > _UNREAD_SHOWN and not shows_all:
        yield f"  and {len(unread) - _UNREAD_SHOWN:,} more (--all names them)"
