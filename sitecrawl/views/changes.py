"""The pages that are new, changed or gone between two runs, as a reader would judge it.

A page has changed if its title, visible text or pictures have. It is gone if the site said so, or moved it
for good. A page that a run did not reach, or that was pruned as junk or as an orphan, is not gone.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sitecrawl.evidence import appearance
from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import UsageError
from sitecrawl.model.urls import Url
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import SiteView
from sitecrawl.views import history, word_diff
from sitecrawl.views.history import NoSuchRun, Run, RunName
from sitecrawl.views.word_diff import Passage

NEW, CHANGED, GONE = "new", "changed", "gone"


class PageChange(NamedTuple):
    """A page that differs between two runs, with its capture in each."""

    url: Url
    change: str
    old: Capture | None
    new: Capture | None
    moved_to: str | None = None


@dataclass(frozen=True)
class Change:
    """What a reader would notice about one page."""

    site: str  # the name of its folder
    url: str
    change: str  # new, changed or gone
    title: str | None
    from_run: int
    to_run: int
    moved_to: str | None  # of a page that is gone
    # Of a changed page. They are empty if one of its versions is lost.
    removed: list[str]
    added: list[str]
    passages: list[Passage] = field(repr=False)


class Comparison(NamedTuple):
    """Two runs of one site, and what differs. `older` is None if no run comes before `newer`."""

    older: Run | None
    newer: Run
    changes: list[Change]


def between(site: SavedSite, older_run: int, newer_run: int) -> Iterator[PageChange]:
    """Yield the pages that differ between two runs, by URL.

    Only pages that got another answer in between are read.
    """
    older, newer = SiteView(site, older_run), SiteView(site, newer_run)
    for url in site.manifest.urls_captured(older_run, newer_run):
        old, new = _page(older, url), _page(newer, url)
        if old and new:
            if _looks_different(site, old, new):
                yield PageChange(url, CHANGED, old, new)
        elif new:
            yield PageChange(url, NEW, None, new)
        elif old and (answer := _standing(newer, url)):
            yield PageChange(url, GONE, old, None, answer.location)


def compare(site: SavedSite, from_run: RunName | None = None, to_run: RunName | None = None) -> Comparison:
    """Compare two runs of a site. By default `to_run` is the latest, and `from_run` the one before that."""
    known = history.runs(site)
    if not known:
        raise NoSuchRun(f"{site.layout.name} has no runs")
    newer = known[-1] if to_run is None else history.find_run(site, to_run)
    older = next((run for run in reversed(known) if run.number < newer.number), None)
    if from_run is not None:
        older = history.find_run(site, from_run)
    if not older:
        return Comparison(None, newer, [])
    if older.number > newer.number:
        raise UsageError(f"{older} is later than {newer}: compare from the earlier run to the later one")
    pages = between(site, older.number, newer.number)
    return Comparison(older, newer, [_described(site, page, older, newer) for page in pages])


def compare_in(folder: Path, from_run: RunName | None, to_run: RunName | None) -> list[Comparison]:
    """Compare each site in a folder that has the named runs. At least one must have them."""
    return history.of_each(folder, lambda site: compare(site, from_run, to_run))


def _page(view: SiteView, url: Url) -> Capture | None:
    answer = _standing(view, url)
    return answer if answer and answer.sha256 and answer.is_page else None


def _standing(view: SiteView, url: Url) -> Capture | None:
    """Return a URL's own last answer, other than a temporary redirect, which says nothing of the page."""
    return next((one for one in view.answers(url) if not one.location or one.is_permanent_redirect), None)


def _looks_different(site: SavedSite, old: Capture, new: Capture) -> bool:
    if (old.sha256, old.snapshot, old.charset) == (new.sha256, new.snapshot, new.charset):
        return False
    versions = _versions(site, old, new)
    return not versions or versions[0] != versions[1]


def _versions(site: SavedSite, old: Capture, new: Capture) -> tuple[appearance.Seen, appearance.Seen] | None:
    """Return both versions as a reader sees them, unless one is lost."""
    # A page that a browser built is compared only with another such, or turning `render` on would edit it.
    rendered = bool(old.snapshot and new.snapshot)
    before, after = (site.document(capture, rendered) for capture in (old, new))
    return (appearance.as_seen(before), appearance.as_seen(after)) if before and after else None


def _passages(before: appearance.Seen, after: appearance.Seen) -> Iterator[Passage]:
    yield from word_diff.passages("title", before.title.splitlines(), after.title.splitlines())
    yield from word_diff.passages("text", before.text.splitlines(), after.text.splitlines())
    yield from word_diff.passages("picture", before.pictures, after.pictures)


def _described(site: SavedSite, page: PageChange, older: Run, newer: Run) -> Change:
    versions = _versions(site, page.old, page.new) if page.old and page.new else None
    passages = list(_passages(*versions)) if versions else []
    edits = [piece for passage in passages for piece in passage.pieces if not piece.same]
    latest = page.new or page.old
    return Change(
        site=newer.site,
        url=page.url,
        change=page.change,
        title=latest.title if latest else None,
        from_run=older.number,
        to_run=newer.number,
        moved_to=page.moved_to,
        removed=[edit.old.strip() for edit in edits if edit.old],
        added=[edit.new.strip() for edit in edits if edit.new],
        passages=passages,
    )
