"""The part of the summary that is particular to a save."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.hints import skip_hint
from sitecrawl.model.formatting import format_count, format_size
from sitecrawl.model.kinds import Kind
from sitecrawl.model.outcome import INTERRUPTED, Outcome
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.records import Selection, State
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.quirks.trackers import is_tracker
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.skips import SkipList
from sitecrawl.views.archive import changes, history, status
from sitecrawl.views.folder.writer import Folder

CHANGES = ("new", "changed", "unchanged", "gone")
# Waiting sections that a summary lists.
_MOST_SECTIONS = 5
# What a page lacks, by the kind of the reference that leads to nothing saved.
_LACKS = {
    Kind.STYLE: "a stylesheet",
    Kind.SCRIPT: "a script",
    Kind.MODULE: "a script",
    Kind.ASSET: "pictures or media",
    Kind.LOADED: "data that its scripts load",
}


@dataclass
class _Census:
    """What the files of a copy are, counted. One that is gone from the site counts until it is pruned."""

    pages: int = 0
    other_files: int = 0
    size: int = 0  # bytes
    empty_pages: int = 0  # which scripts build, and which have no snapshot
    data_files: int = 0  # which scripts load
    with_trait: Counter[str] = field(default_factory=Counter)
    lacking: Counter[str] = field(default_factory=Counter)  # pages, by the values of `_LACKS`

    def has_any(self, *names: str) -> bool:
        return any(self.with_trait[name] for name in names)


def describe_copy(outcome: Outcome, site: SavedSite, crawl: Crawl) -> None:
    """Set the counts and the doubts of a save's outcome, and begin its headline."""
    arguments = crawl.config.arguments
    census = _take_census(site, _unsaved(crawl))
    outcome.doubts = list(_doubts(census))
    used_browser = arguments.render or arguments.complete
    outcome.is_scripted = census.has_any(traits.APP, traits.MODULES, traits.FETCHES) and not used_browser

    _describe_size(outcome, census, _count_changes(crawl))
    outcome.notes += _behaviour(site, census)


def describe_folder(outcome: Outcome, folder: Folder, crawl: Crawl, pruned: bool) -> None:
    """Say which file to open, and what became of the folder."""
    arguments = crawl.config.arguments
    if front := folder.links.place(crawl.config.start) or folder.front_place():
        outcome.open = str(Path(folder.view.site.layout.at(front.path)).absolute())
        outcome.headline.append(f"Open {outcome.open}")

    outcome.notes += folder.notes()
    if pruned:
        deleted = folder.installer.deleted
        outcome.counts["pruned"] = deleted
        outcome.notes.append(f"Pruned {format_count(deleted, 'file')} that the site no longer has.")
    elif arguments.prune:
        outcome.notes.append("Nothing was pruned, as the run had faults or was cut short.")
    elif outcome.counts["gone"]:
        outcome.notes.append(
            "Files that are gone from the site are still in the copy; `prune=1` deletes them."
        )
    if outcome.stopped:
        outcome.notes.append("The same command goes on from here.")


def describe_waiting(outcome: Outcome, site: SavedSite, skips: SkipList) -> None:
    """If a limit has stopped a save, list the sections in which most waits, and how to skip each."""
    if outcome.exit_code == INTERRUPTED or not outcome.left_out.count(SkipCategory.LIMIT):
        return
    sections, _ = status.count(site, skips)
    waiting = [section for section in sections if section.waiting]
    largest = sorted(waiting, key=lambda section: -section.waiting)[:_MOST_SECTIONS]
    if all(section.is_rest for section in largest):
        return

    outcome.notes.append(f"Most of what waits is in these sections (`status={site.layout.root}` lists all):")
    for section in largest:
        counts = f"{section.waiting:,} waiting, {section.saved:,} saved"
        if section.is_rest:
            outcome.notes.append(f"  {counts} in the rest of {section.pattern}")
        else:
            outcome.notes.append(f"  {counts}; to leave out: {skip_hint(section.pattern, site.layout.root)}")


def _take_census(site: SavedSite, unsaved: dict[Url, Kind]) -> _Census:
    census = _Census()
    for file in site.manifest.files():
        capture = file.capture
        census.size += capture.size
        if capture.is_page:
            census.pages += 1
        else:
            census.other_files += 1

        if capture.traits:
            census.with_trait.update(capture.traits.split())
        if capture.has(traits.SHELL) and not capture.has(traits.SNAPSHOT):
            census.empty_pages += 1
        if capture.kind in (Kind.GUESS, Kind.LOADED) and not capture.media_type.startswith(
            ("image/", "font/")
        ):
            census.data_files += 1
        if unsaved and capture.is_page:
            links = capture.link_columns()[0]
            census.lacking.update({_LACKS[unsaved[url]] for url in links if url in unsaved})
    return census


def _unsaved(crawl: Crawl) -> dict[Url, Kind]:
    """Return the files that pages need, and that lie on another host or are forbidden by robots.txt."""
    kept_out = {SkipReason.OTHER_HOST_ASSET, SkipReason.ROBOTS}
    if crawl.config.arguments.complete:  # whose summary names the pages that lack those too
        kept_out.add(SkipReason.MAX_SIZE)
    reasons = crawl.frontier.reasons() & kept_out
    if not reasons:
        return {}

    unsaved = {}
    for record in crawl.frontier.records(Selection.NOT_DONE):
        if record.reason in reasons and record.kind in _LACKS and not is_tracker(record.url):
            unsaved[record.url] = record.kind
    return unsaved


def _count_changes(crawl: Crawl) -> dict[str, int]:
    counts = dict.fromkeys(CHANGES, 0)
    for record in crawl.frontier.records(Selection.WITH_CHANGE):
        if record.change and (record.state is State.DONE or record.change == "gone"):
            counts[record.change] += 1
    return counts


def _describe_size(outcome: Outcome, census: _Census, by_change: dict[str, int]) -> None:
    outcome.counts = {"pages": census.pages, "other_files": census.other_files, "bytes": census.size}
    outcome.counts |= by_change
    if outcome.merged:
        outcome.counts["merged"] = outcome.merged.total()

    files = f"{format_count(census.pages, 'page')} and {format_count(census.other_files, 'other file')}"
    changed = ", ".join(f"{count:,} {change}" for change, count in by_change.items())
    outcome.headline.append(
        f"Saved {outcome.start} in {outcome.seconds:.1f} s: {files}, {format_size(census.size)} ({changed})."
    )


def _doubts(census: _Census) -> Iterator[str]:
    """Say what may keep pages from looking as they do on the site."""
    if census.empty_pages:
        yield f"from disk, {format_count(census.empty_pages, 'page')} will stay empty, as scripts build them"
    for what in dict.fromkeys(_LACKS.values()):
        if pages := census.lacking[what]:
            verb = "lacks" if pages == 1 else "lack"
            yield f"{format_count(pages, 'page')} {verb} {what}"


def _behaviour(site: SavedSite, census: _Census) -> Iterator[str]:
    """Say what will not work from disk, and what would mend that."""
    serve = f"`serve={site.layout.root}`"
    if census.empty_pages:
        yield f"Scripts need a server. To use the copy: {serve}"
    elif census.data_files or census.has_any(traits.APP, traits.MODULES, traits.SNAPSHOT):
        yield f"From disk, some of what scripts do, such as search and menus, may need a server: {serve}"
    if census.has_any(traits.FORM):
        yield "A form that sends to the site's server does not work in a copy."


def describe_news(outcome: Outcome, site: SavedSite) -> None:
    """Say what a reader finds different since the run before, and what could not be compared."""
    newer = site.manifest.runs()[-1].id
    run_before = history.run_before(site, newer)
    if not run_before:
        return

    older = run_before.number
    found = list(changes.between(site, older, newer))
    edits = Counter(change.change for change in found)
    outcome.counts |= {"added": edits["new"], "edited": edits["changed"], "lost": edits["gone"]}
    news = f"{edits['changed']:,} edited, {edits['new']:,} new, {edits['gone']:,} gone"

    outcome.unchecked = changes.not_compared(site, older, newer, {change.url for change in found})
    if outcome.unchecked:
        outcome.counts["unchecked"] = len(outcome.unchecked)
        news += f", {len(outcome.unchecked):,} not compared"

    how = f" To see what: `changes={site.layout.root}`" if found or outcome.unchecked else ""
    outcome.headline.append(f"For a reader, since run {older}: {news}.{how}")
