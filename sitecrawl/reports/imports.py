"""What `import` prints."""

from collections.abc import Iterator

from sitecrawl.importing.importer import Import
from sitecrawl.importing.storing import ImportedSite
from sitecrawl.model.formatting import format_count, printable, shortened

# Faults that are named, without --all.
_MOST_NAMED = 20
# Characters of a fault, which has a path and an address.
_LONGEST_FAULT = 400


def lines(result: Import, shows_all: bool) -> Iterator[str]:
    for site in result.sites:
        yield from map(printable, _site_lines(site))

    if not result.damage:
        return
    yield "Could not be read; all the rest is imported:" if result.sites else "Nothing could be read:"
    for fault in result.damage if shows_all else result.damage[:_MOST_NAMED]:
        yield printable(f"  {shortened(fault, _LONGEST_FAULT)}")
    if len(result.damage) > _MOST_NAMED and not shows_all:
        yield f"  and {len(result.damage) - _MOST_NAMED:,} more (--all names them)"


def _site_lines(site: ImportedSite) -> Iterator[str]:
    if site.first and site.last:
        added = f"{format_count(site.pages, 'page')} and {format_count(site.other_files, 'other file')}"
        days = " to ".join(dict.fromkeys(f"{moment:%Y-%m-%d}" for moment in (site.first, site.last)))
        runs = f"run {site.runs[0]}" if len(site.runs) == 1 else f"runs {site.runs[0]} to {site.runs[-1]}"
        yield f"{site.site}: added {added}, of {days}, as {runs}."
    else:
        yield f"{site.site}: nothing new."

    if site.has_guessed_date:
        yield "  That is the date of the folder's newest file, as it does not say when it was made."
    if site.older:
        yield f"  Of those, {site.older:,} went only into the history, as the copy has later versions."
    if site.brought_back:
        later = "which the copy's later saves did not get"
        yield f"  The folder and its exports now have {format_count(site.brought_back, 'file')} {later}."
    if site.known:
        yield f"  Not stored again: {format_count(site.known, 'repeat')} of what the copy has."
    for cause, count in site.passed_over.items():
        yield f"  Passed over: {format_count(count, 'answer')} {cause}."
    if site.missing:
        missing = format_count(site.missing, "address")
        yield f"  Its pages refer to {missing} that it lacks, which verify lists."
    if site.open:
        yield f"  Open {site.open}"
    yield from site.notes
