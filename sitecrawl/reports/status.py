"""What `status` prints for a person."""

from collections.abc import Iterator

from sitecrawl.hints import HintFormatter
from sitecrawl.model.formatting import printable
from sitecrawl.views.archive import ledger
from sitecrawl.views.archive.ledger import Fate, SiteStatus

# Pages on the way to an address. In a chain of pages, the first ones and the last say enough.
_LONGEST_TRAIL = 10


def site_lines(status: SiteStatus) -> Iterator[str]:
    fates = status.fates
    yield printable(f"{status.site}: {status.verdict or 'Its latest save is still going, or was killed.'}")
    yield (
        f"  Addresses: {fates[ledger.SAVED]:,} saved, {fates[ledger.SAME]:,} the same as another, "
        f"{fates[ledger.LEFT_OUT]:,} left out, {fates[ledger.WAITING]:,} waiting."
    )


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
    return format_hints(f"{state}: {fate.skip_reason.with_remedy}.") if fate.skip_reason else f"{state}."
