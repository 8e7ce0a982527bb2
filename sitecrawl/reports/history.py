"""A site's runs, and what changed between two: for a terminal, and as a page with both side by side."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import datetime
from html import escape

from sitecrawl.model.formatting import format_count, format_size, printable, shortened
from sitecrawl.model.outcome import news
from sitecrawl.model.unchecked import Unchecked
from sitecrawl.views import page
from sitecrawl.views.archive.changes import CHANGED, GONE, NEW, Change, Comparison
from sitecrawl.views.archive.history import Run
from sitecrawl.views.archive.search import Hit
from sitecrawl.views.archive.versions import Version
from sitecrawl.views.archive.word_diff import Passage

_TONES = {CHANGED: "warn", NEW: "good", GONE: "bad"}  # in the order that they are listed
_PASSAGES_SHOWN = 5  # of each page, in a terminal
_UNCHECKED_SHOWN = 50  # of each reason, in a terminal. After a resume or a limit, it may be the whole site
_LONGEST_LINE = 400
_TERMINAL_CONTEXT, _PAGE_CONTEXT = 30, 200  # characters on each side of an edit
_LOST = "One of its versions is lost, so the words cannot be shown."


def sentence(comparison: Comparison) -> str:
    older, newer, changes, _ = comparison
    if not older:
        return f"{newer.site}: there is no run before {newer} to compare it with."
    counts = Counter(change.change for change in changes)
    found = f"{counts[CHANGED]:,} changed, {counts[NEW]:,} new, {counts[GONE]:,} gone"
    doubts = _doubts(comparison)
    nothing = "no change in what could be compared" if doubts else "no page changed, and no file"
    return " ".join([f"{newer.site}, from {older} to {newer}: {found if changes else nothing}.", *doubts])


def _doubts(comparison: Comparison) -> list[str]:
    """Say what either run lacked, and what that means for the comparison."""
    older, newer, changes, unchecked = comparison
    found = [f"Run {newer.number} {gap}, so more may have changed." for gap in _gaps(newer)]
    if unchecked:
        found.insert(0, f"{len(unchecked):,} could not be compared.")
    if older and any(change.change == NEW for change in changes):
        found += (f"Run {older.number} {gap}, so what is new may have been there." for gap in _gaps(older))
    return found


def _gaps(run: Run) -> Iterator[str]:
    if run.state == "running":
        yield "did not finish"
    for name, what in (("failed", "could not fetch"), ("unreached", "did not reach")):
        if name in run.counts:
            yield f"{what} {format_count(run.counts[name], 'URL')}"


def lines(comparison: Comparison) -> Iterator[str]:
    """Yield the lines for a terminal, with removed words as [-so-] and added ones as {+so+}."""
    yield printable(sentence(comparison))
    for change in _in_order(comparison):
        moved = f" (moved to {change.moved_to})" if change.moved_to else ""
        yield printable(f"  {change.change:<7}  {change.url}{moved}")
        for passage in change.passages[:_PASSAGES_SHOWN]:
            yield printable(f"      {shortened(_marked(passage), _LONGEST_LINE)}")
        if (more := len(change.passages) - _PASSAGES_SHOWN) > 0:
            yield f"      and {more:,} more (--report shows them)"
        if change.change == CHANGED and not change.passages:
            yield f"      {_LOST}"
    yield from unchecked_lines(comparison.unchecked, "--report names them all")


def unchecked_lines(unchecked: Sequence[Unchecked], where_else: str) -> Iterator[str]:
    """Name what could not be compared, with its reason. A long list of one reason is cut short."""
    shown = Counter[str]()
    for one in unchecked:
        shown[one.label] += 1
        if shown[one.label] <= _UNCHECKED_SHOWN:
            yield printable(f"  not compared  {one.url} ({shortened(one.why)})")
    for label, count in shown.items():
        if count > _UNCHECKED_SHOWN:
            yield f"  not compared  {count - _UNCHECKED_SHOWN:,} more ({label}); {where_else}"


def html(comparisons: list[Comparison]) -> str:
    cards = [_card(change) for comparison in comparisons for change in _in_order(comparison)]
    names = ", ".join(comparison.newer.site for comparison in comparisons)
    said = " ".join(map(sentence, comparisons))
    tone = "warn" if any(map(_doubts, comparisons)) else "info" if cards else "good"
    cards += (_unchecked_card(one) for comparison in comparisons for one in comparison.unchecked)
    return page.document("Changes", names, said, tone, "\n".join(cards))


def _in_order(comparison: Comparison) -> list[Change]:
    return sorted(comparison.changes, key=lambda change: [*_TONES].index(change.change))


def _context(text: str, index: int, passage: Passage, room: int) -> str:
    """Cut the middle out of a long unchanged piece, and keep the ends that lie next to an edit."""
    if len(text) <= 2 * room:
        return text
    start, end = text[:room], text[-room:]
    start, end = start.rpartition(" ")[0] or start, end.partition(" ")[2] or end
    is_first, is_last = index == 0, index == len(passage.pieces) - 1
    return f"{'' if is_first else start} ... {'' if is_last else end}"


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


def _side(passage: Passage, older: bool) -> str:
    shown = [] if passage.part == "text" else [f"<span class=soft>{passage.part}: </span>"]
    element = "del" if older else "ins"
    for index, piece in enumerate(passage.pieces):
        text = piece.old if older else piece.new
        if piece.same:
            shown.append(escape(_context(text, index, passage, _PAGE_CONTEXT)))
        elif words := text.rstrip():
            shown.append(f"<{element}>{escape(words)}</{element}>{text[len(words) :]}")
    return f"<p dir=auto>{''.join(shown).rstrip()}</p>"


def _unchecked_card(one: Unchecked) -> str:
    why = f"<bdi class=soft>{escape(shortened(one.why))}</bdi>"
    badge = "<span class='badge warn'>not compared</span>"
    return f"<div class='card change'>{badge} {page.link(one.url)} {why}</div>"


def _card(change: Change) -> str:
    title = f" <bdi class=soft>{escape(shortened(change.title))}</bdi>" if change.title else ""
    moved = f" <span class=soft>moved to {page.link(change.moved_to)}</span>" if change.moved_to else ""
    badge = f"<span class='badge {_TONES[change.change]}'>{change.change}</span>"
    heading = f"{badge} {page.link(change.url)}{title}{moved}"
    if not change.passages:
        note = f"<p class=soft>{_LOST}</p>" if change.change == CHANGED else ""
        return f"<div class='card change'>{heading}{note}</div>"
    rows = "".join(_side(passage, True) + _side(passage, False) for passage in change.passages)
    return (
        f"<details class='card change' open><summary>{heading}</summary><div class=versions>"
        f"<h2>Run {change.from_run}</h2><h2>Run {change.to_run}</h2>{rows}</div></details>"
    )


_HEADS = ["Run", "Started", "State", "Pages", "Other files", "New", "Edited", "Gone", "Size"]
_STATES = {"running": "unfinished"}
_WORD_COLUMNS = (1, 2)  # the others hold numbers, and are aligned to the right


def as_json(one: Run | Version | Hit) -> str:
    return json.dumps(asdict(one), default=lambda moment: datetime.isoformat(moment, timespec="seconds"))


def _state(one: Run) -> str:
    if one.state != "done":
        return _STATES.get(one.state, one.state)
    return "cut short" if "unreached" in one.counts else "doubts" if one.whole is False else "done"


def _cells(one: Run) -> list[str]:
    counts = (one.counts.get("pages"), one.counts.get("other_files"), *news(one.counts).values())
    return [
        str(one.number),
        f"{one.started:%Y-%m-%d %H:%M}",
        _state(one),
        *("-" if count is None else f"{count:,}" for count in counts),
        format_size(one.counts["bytes"]) if "bytes" in one.counts else "-",
    ]


def run_table(runs: list[Run]) -> list[str]:
    rows = [_HEADS, *map(_cells, runs)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{'<' if index in _WORD_COLUMNS else '>'}{width}" for index, width in enumerate(widths)]
    table = ["  " + "  ".join(map(format, row, formats)) for row in rows]
    if (last := runs[-1]).verdict and not last.whole:
        table.append(printable(f"  Run {last.number}: {last.verdict}"))
    return table


def version_lines(versions: list[Version]) -> Iterator[str]:
    yield printable(versions[0].url)
    for one in versions:
        what = f"{one.media_type}, {format_size(one.size)}, {one.sha256[:8]}" if one.sha256 else one.answer
        title = f"  {shortened(one.title, 80)}" if one.title else ""
        yield printable(f"  run {one.run}  {one.fetched:%Y-%m-%d %H:%M}  {what}{title}")


def hit_lines(hit: Hit) -> Iterator[str]:
    yield printable(f"{hit.url}  {hit.fetched:%Y-%m-%d} (run {hit.run})")
    yield from (printable(f"    {line}") for line in dict.fromkeys([hit.title, hit.context]) if line)
