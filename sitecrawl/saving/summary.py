"""The part of the summary that is particular to a save."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.model.formatting import format_count, format_size
from sitecrawl.model.kinds import Kind
from sitecrawl.model.outcome import Outcome
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.records import Selection, State
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.quirks.trackers import is_tracker
from sitecrawl.storage.site import SavedSite
from sitecrawl.views.archive import changes
from sitecrawl.views.folder.writer import Folder

CHANGES = ("new", "changed", "unchanged", "gone")
_DATA = (Kind.GUESS, Kind.LOADED)
_LACKS = {
    Kind.STYLE: "a stylesheet",
    Kind.SCRIPT: "a script",
    Kind.MODULE: "a script",
    Kind.ASSET: "pictures or media",
    Kind.LOADED: "data that its scripts load",
}


def _census(site: SavedSite, unsaved: dict[Url, Kind]) -> tuple[Counter[str], Counter[str]]:
    """Count the copy's pages, other files and bytes, and the files with each trait or lack."""
    counts, found = Counter(dict.fromkeys(("pages", "other_files", "bytes", *CHANGES), 0)), Counter[str]()
    for file in site.manifest.files():
        capture = file.capture
        counts["pages" if capture.is_page else "other_files"] += 1
        counts["bytes"] += capture.size
        if capture.traits:
            found.update(capture.traits.split())
            found["empty"] += capture.has(traits.SHELL) and not capture.has(traits.SNAPSHOT)
        found["data"] += capture.kind in _DATA and not capture.media_type.startswith(("image/", "font/"))
        if unsaved and capture.is_page:
            found.update({_LACKS[unsaved[url]] for url in capture.link_columns()[0] if url in unsaved})
    return counts, found


def _unsaved(crawl: Crawl) -> dict[Url, Kind]:
    """Return the files that pages need, and that lie on another host or are forbidden by robots.txt."""
    reasons = crawl.frontier.reasons() & {SkipReason.OTHER_HOST_ASSET, SkipReason.ROBOTS}
    records = crawl.frontier.records(Selection.NOT_DONE) if reasons else ()
    needed = (one for one in records if one.reason in reasons and one.kind in _LACKS)
    return {one.url: one.kind for one in needed if not is_tracker(one.url)}


def _doubts(found: Counter[str]) -> Iterator[str]:
    if found["empty"]:
        yield f"from disk, {format_count(found['empty'], 'page')} will stay empty, as scripts build them"
    for what in filter(found.__getitem__, dict.fromkeys(_LACKS.values())):
        yield f"{format_count(found[what], 'page')} {'lacks' if found[what] == 1 else 'lack'} {what}"


def _behaviour(site: SavedSite, found: Counter[str]) -> Iterator[str]:
    """Say what will not work from disk, and what would mend that."""
    serve = f"`serve={site.layout.root}`"
    if found["empty"]:
        yield f"Scripts need a server. To use the copy: {serve}"
    elif any(found[name] for name in (traits.APP, traits.MODULES, traits.SNAPSHOT, "data")):
        yield f"From disk, some of what scripts do, such as search and menus, may need a server: {serve}"
    if found[traits.FORM]:
        yield "A form that sends to the site's server does not work in a copy."


def _describe_news(outcome: Outcome, site: SavedSite, older: int, newer: int) -> None:
    """Say what a reader finds different since the run before, and what could not be compared."""
    found = list(changes.between(site, older, newer))
    edits = Counter(one.change for one in found)
    outcome.counts |= {"added": edits["new"], "edited": edits["changed"], "lost": edits["gone"]}
    news = f"{edits['changed']:,} edited, {edits['new']:,} new, {edits['gone']:,} gone"

    outcome.unchecked = changes.not_compared(site, older, newer, {one.url for one in found})
    if outcome.unchecked:
        outcome.counts["unchecked"] = len(outcome.unchecked)
        news += f", {len(outcome.unchecked):,} not compared"

    how = f" To see what: `changes={site.layout.root}`" if found or outcome.unchecked else ""
    outcome.headline.append(f"For a reader, since run {older}: {news}.{how}")


def describe(outcome: Outcome, site: SavedSite, folder: Folder, crawl: Crawl, pruned: bool) -> None:
    """Add the counts, the headline and the notes of a save to its outcome."""
    counts, found = _census(site, _unsaved(crawl))
    outcome.doubts, arguments = list(_doubts(found)), crawl.config.arguments
    is_scripted = any(found[name] for name in (traits.APP, traits.MODULES, traits.FETCHES))
    outcome.is_scripted = is_scripted and not (arguments.render or arguments.complete)
    records = crawl.frontier.records(Selection.WITH_CHANGE)
    counts.update(r.change for r in records if r.change and (r.state is State.DONE or r.change == "gone"))
    outcome.counts = dict(counts)
    held = f"{format_count(counts['pages'], 'page')} and {format_count(counts['other_files'], 'other file')}"
    outcome.headline.append(
        f"Saved {outcome.start} in {outcome.seconds:.1f} s: {held}, {format_size(counts['bytes'])} "
        f"({', '.join(f'{counts[change]:,} {change}' for change in CHANGES)})."
    )
    if outcome.merged:
        outcome.counts["merged"] = outcome.merged.total()
    if len(runs := site.manifest.runs()) > 1:
        _describe_news(outcome, site, runs[-2].id, runs[-1].id)
    if front := folder.front_place():
        outcome.open = str(Path(site.layout.at(front.path)).absolute())
        outcome.headline.append(f"Open {outcome.open}")
    outcome.notes += [*_behaviour(site, found), *folder.notes()]
    if pruned:
        outcome.counts["pruned"] = folder.deleted
        outcome.notes.append(f"Pruned {format_count(folder.deleted, 'file')} that the site no longer has.")
    elif arguments.prune:
        outcome.notes.append("Nothing was pruned, as the run had faults or was cut short.")
    elif counts["gone"]:
        outcome.notes.append(
            "Files that are gone from the site are still in the copy; `prune=1` deletes them."
        )
    if outcome.stopped:
        outcome.notes.append("The same command goes on from here.")
