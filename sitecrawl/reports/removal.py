"""What `remove` prints: what goes, and what it cannot reach."""

from collections.abc import Iterator, Sequence

from sitecrawl.model.formatting import format_count, format_size, printable
from sitecrawl.saving.removal_plan import Removal

# Entries that are shown of a list, without --all.
_MOST_NAMED = 20


def lines(removal: Removal, pattern: str | None, shows_all: bool) -> Iterator[str]:
    shown = None if shows_all else _MOST_NAMED
    verb = "Removed" if removal.done else "To remove"
    if pattern is None:
        numbers = ", ".join(map(str, removal.runs)) or "they are gone already"
        runs = format_count(len(removal.runs), "run")
        yield f"{verb} from {removal.site}: {runs} ({numbers}), and the versions that no other run has."
    else:
        yield from _address_lines(removal, verb, shown)

    if removal.done:
        yield f"That freed {format_size(removal.freed)}."

    yield "Out of its reach, and yours to see to:"
    yield "  any earlier export, report or backup of this copy"
    yield from (printable(f"  {name}") for name in removal.warc_files)
    if pattern and "*" in pattern:
        yield "  the pattern itself, which stays on the list of skips"
    yield from _list("  these, which have the very same content", removal.same_content, shown)
    yield from _list("  these, which link to it or repeat its title", removal.mentioned_in, shown)
    yield from _list("  these files of its, which other pages may use too", removal.shared_files, shown)
    yield from _list(
        "  these below its address, which a pattern that ends in /* takes too", removal.pages_below, shown
    )
    if not removal.titles_searched:
        yield "  other pages that repeat a title: there were too many titles to look for them all"


def _address_lines(removal: Removal, verb: str, shown: int | None) -> Iterator[str]:
    if not removal.urls:
        yield f"{removal.site} has no saved page or file there. No save will request one."
        return

    versions = format_count(removal.versions, "version")
    yield from _list(f"{verb} from every run of {removal.site}, {versions} in all", removal.urls, shown)
    yield from _list("And the files that nothing else uses", removal.used_only_by_them, shown)
    yield from _list("And your own edited versions of them", removal.edited, shown)
    yield from _list("A refresh no longer repeats the saves that started at", removal.starts, shown)


def _list(heading: str, entries: Sequence[object], shown: int | None) -> Iterator[str]:
    if not entries:
        return
    yield printable(f"{heading}:")
    for entry in entries[:shown]:
        yield printable(f"    {entry}")
    if shown and len(entries) > shown:
        yield f"    and {len(entries) - shown:,} more (--all names them)"
