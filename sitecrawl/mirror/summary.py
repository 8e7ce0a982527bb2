"""The part of the summary that is particular to a save."""

from collections import Counter
from pathlib import Path

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.crawling.outcome import Outcome
from sitecrawl.crawling.records import State
from sitecrawl.mirror.folder import SiteFolder
from sitecrawl.parsing import media
from sitecrawl.parsing.kinds import Kind
from sitecrawl.parsing.urls import Url
from sitecrawl.reports.formatting import format_count, format_size
from sitecrawl.storage.site import SavedSite

CHANGES = ("new", "changed", "unchanged", "gone")
NEED_A_SERVER = {Kind.MODULE: "ES modules", Kind.SPRITE: "SVG sprites"}


def describe(outcome: Outcome, site: SavedSite, folder: SiteFolder, crawl: Crawl, pruned: int | None) -> None:
    """Add the counts, the headline and the notes of a save to its outcome."""
    counts = Counter(dict.fromkeys(("pages", "other_files", "bytes", *CHANGES), 0))
    counts.update(
        e.change for e in crawl.records() if e.change and (e.state is State.DONE or e.change == "gone")
    )
    kinds = {record.kind for record in crawl.records() if record.state is State.DONE}
    for file in site.manifest.files():
        counts["pages" if file.capture.media_type in media.PAGES else "other_files"] += 1
        counts["bytes"] += file.capture.size
    outcome.counts = dict(counts)
    held = f"{format_count(counts['pages'], 'page')} and {format_count(counts['other_files'], 'other file')}"
    outcome.headline.append(
        f"Saved {outcome.start} in {outcome.seconds:.1f} s: {held}, {format_size(counts['bytes'])} "
        f"({', '.join(f'{counts[change]:,} {change}' for change in CHANGES)})."
    )
    if front := folder.link_map.of(Url(outcome.start)):
        outcome.open = str(Path(site.layout.at(front.partition("#")[0])).absolute())
        outcome.headline.append(f"Open {outcome.open}")
    if needs := [name for kind, name in NEED_A_SERVER.items() if kind in kinds]:
        serve = f"`serve={site.layout.root}`"
        outcome.notes.append(f"The site uses {' and '.join(needs)}, which need a server: {serve}")
    if folder.in_the_way:
        strangers = f"{format_count(len(folder.in_the_way), 'file')} that its manifest does not know"
        outcome.notes.append(
            f"The folder had {strangers}, such as {folder.in_the_way[0]}. Nothing was overwritten: "
            "the new files have ~ in their names. For a clean copy, use another `out=DIR`."
        )
    if pruned is not None:
        outcome.counts["pruned"] = pruned
        outcome.notes.append(f"Pruned {format_count(pruned, 'file')} that the site no longer has.")
    elif crawl.config.arguments.prune:
        outcome.notes.append("Nothing was pruned, as the run had faults or was cut short.")
    elif counts["gone"]:
        outcome.notes.append(
            "Files that are gone from the site are still in the copy; `prune=1` deletes them."
        )
    if outcome.stopped:
        outcome.notes.append("The same command goes on from here.")
