"""The pages and files that are new, changed or gone between two runs, as a reader would judge it.

A page has changed if its title, visible text, pictures or links have, and a file if its bytes have. Either is
gone if the site said so, or moved it for good. One that a run could not look at is neither gone nor
unchanged: it is listed as not compared.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from sitecrawl import arguments
from sitecrawl.evidence import content, shapes
from sitecrawl.evidence.fingerprint import Fingerprint, form_of_text, has_ticked, part_of, risen, without_ages
from sitecrawl.evidence.json_values import differing_fields
from sitecrawl.model import media, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import UsageError
from sitecrawl.model.formatting import format_size
from sitecrawl.model.kinds import PAGES
from sitecrawl.model.unchecked import RESUMED, Unchecked
from sitecrawl.model.urls import Url
from sitecrawl.quirks import software
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import SiteView
from sitecrawl.views import contents
from sitecrawl.views.archive import history, word_diff
from sitecrawl.views.archive.history import NoSuchRun, Run, RunName
from sitecrawl.views.archive.word_diff import Passage

NEW, CHANGED, GONE = "new", "changed", "gone"
_FEED_DATE = re.compile(rb"<(updated|pubDate|lastBuildDate|dc:date)>[^<]*</\1>")


class PageChange(NamedTuple):
    """A page or file that differs between two runs, with its capture in each."""

    url: Url
    change: str
    old: Capture | None
    new: Capture | None
    moved_to: str | None = None


@dataclass(frozen=True)
class Change:
    """What a reader would notice about one page or file."""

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
    unchecked: Sequence[Unchecked] = ()  # what the later run could not compare


def between(site: SavedSite, older_run: int, newer_run: int) -> Iterator[PageChange]:
    """Yield the pages and files that differ between two runs, by URL.

    Only those that got another answer in between are read.
    """
    older, newer = SiteView(site, older_run), SiteView(site, newer_run)
    in_use = cache(partial(_in_use, newer))
    for url in site.manifest.urls_captured(older_run, newer_run):
        old, new = _document(older, url), _document(newer, url)
        if old and new:
            if _looks_different(newer, old, new):
                yield PageChange(url, CHANGED, old, new)
        elif new and _stands_alone(new):
            yield PageChange(url, NEW, None, new)
        elif (
            old
            and (answer := _standing(newer, url))
            and (_stands_alone(old) or (not answer.location and url in in_use()))
        ):
            yield PageChange(url, GONE, old, None, answer.location)


def not_compared(site: SavedSite, older_run: int, newer_run: int, changed: Container[str]) -> list[Unchecked]:
    """Return what the earlier run had, and the later one could not compare with the site."""
    older = SiteView(site, older_run)
    found = []
    for one in site.manifest.unchecked(newer_run):
        was_checked_in_between = one.reason == RESUMED and one.since - 1 > older_run
        if not was_checked_in_between and one.url not in changed and _document(older, Url(one.url)):
            found.append(one)
    return found


def compare(
    site: SavedSite, from_run: RunName | None, to_run: RunName | None, is_wanted: Callable[[Url], bool]
) -> Comparison:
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

    view = SiteView(site, newer.number)
    pages = [page for page in between(site, older.number, newer.number) if is_wanted(page.url)]
    unchecked = not_compared(site, older.number, newer.number, {page.url for page in pages})
    return Comparison(
        older,
        newer,
        [_described(view, page, older, newer) for page in pages],
        [one for one in unchecked if is_wanted(Url(one.url))],
    )


def compare_in(
    folder: Path, from_run: RunName | None, to_run: RunName | None, include: object, exclude: object
) -> list[Comparison]:
    """Compare each site in a folder that has the named runs. At least one must have them."""
    chosen = arguments.parse(arguments.SAVE, {"include": include, "exclude": exclude})

    def is_wanted(url: Url) -> bool:
        is_included = not chosen.include or urls.matches(chosen.include, url)
        return is_included and not (chosen.exclude and urls.matches(chosen.exclude, url))

    return history.of_each(folder, lambda site: compare(site, from_run, to_run, is_wanted))


def _document(view: SiteView, url: Url) -> Capture | None:
    answer = _standing(view, url)
    return answer if answer and answer.sha256 else None


def _stands_alone(capture: Capture) -> bool:
    """An asset comes and goes with the pages that use it."""
    return capture.is_page or capture.kind in PAGES


def _in_use(view: SiteView) -> set[Url]:
    """Return what the documents refer to that the site still has."""
    kept = (entry.capture for entry in contents.entries(view) if _document(view, entry.url))
    return {view.rules.strip(link.url) for capture in kept for link in contents.outlinks(view, capture)}


def _standing(view: SiteView, url: Url) -> Capture | None:
    """Return a URL's own last answer, other than a temporary redirect, which says nothing of the page."""
    return next((one for one in view.answers(url) if not one.location or one.is_permanent_redirect), None)


def _looks_different(view: SiteView, old: Capture, new: Capture) -> bool:
    if (old.sha256, old.snapshot, old.charset) == (new.sha256, new.snapshot, new.charset):
        return False
    if not old.is_page or not new.is_page:
        return old.sha256 != new.sha256 and not _differs_only_in_stamps(view.site, old, new)
    versions = _versions(view, old, new)
    if not versions:
        return True
    before, after = versions
    counters = (view.site.manifest.fact("counters") or {}).get(shapes.area(new.url), ())
    forms = risen(before["text"], after["text"]) if counters else []
    if forms and set(forms) <= set(counters):
        before["text"] = after["text"]
    return before != after


def _versions(view: SiteView, old: Capture, new: Capture) -> list[dict[str, Sequence[str]]]:
    """Return the lines of each part of both versions, unless one is lost."""
    if not old.is_page or not new.is_page:
        return [
            {"file": [f"{one.media_type}, {format_size(one.size)}, {one.sha256[:8]}"]} for one in (old, new)
        ]
    # A page that a browser built is compared only with another such, or turning `render` on would edit it.
    rendered = bool(old.snapshot and new.snapshot)
    before, after = (view.site.document(capture, rendered) for capture in (old, new))
    if not before or not after:
        return []
    pages = [Fingerprint(page, view.rules.strip) for page in (before, after)]
    volatile = dict(view.site.manifest.fact("volatile") or ())
    shared = set(pages[0].links).intersection(pages[1].links)
    ticks = _ticks(pages, volatile)
    texts = [page.lines_with(ticks) for page in pages]
    return [
        {
            "title": page.title.splitlines(),
            "text": text,
            "picture": page.pictures,
            "link": sorted({_destination(view, url) for url in page.links if url not in shared} - shared),
        }
        for page, text in zip(pages, texts, strict=True)
    ]


def _ticks(pages: Sequence[Fingerprint], volatile: Mapping[int, int]) -> dict[str, str]:
    """Return the old wording of each new phrase that has only moved on, as it does with every visit."""

    def varying(page: Fingerprint) -> list[str]:
        parts = content.volatile_parts(list(map(part_of, page.phrases)), volatile)
        return [phrase for phrase in page.phrases if part_of(phrase) in parts]

    earlier = defaultdict(list)
    for phrase in varying(pages[0]) if volatile else ():
        earlier[form_of_text(phrase)].append(phrase)
    pairs = ((new, olds.pop(0)) for new in varying(pages[1]) if (olds := earlier.get(form_of_text(new))))
    ticked = {new: old for new, old in pairs if has_ticked(old, new)} if earlier else {}
    aged = {plain: old for old in pages[0].phrases if (plain := without_ages(old)) != old}
    phrases = (*pages[0].phrases, *pages[1].phrases) if aged else ()
    return ticked | {one: aged[plain] for one in phrases if (plain := without_ages(one)) in aged}


def _differs_only_in_stamps(site: SavedSite, old: Capture, new: Capture) -> bool:
    """A feed states when it was made, and JSON how long that took. Known software has stamps too."""
    if new.media_type == media.JSON and not new.is_large:
        ticking = site.manifest.fact("ticking")
        fields = differing_fields(site.read(old) or b"", site.read(new) or b"") if ticking else None
        return bool(fields) and set(ticking).issuperset(fields or ())

    is_feed = old.media_type.endswith("xml")
    stamps, count = (_FEED_DATE, 2) if is_feed else (software.stamps_in(new.url), 0)
    if not stamps or old.size != new.size or old.is_large:
        return False
    before, after = (stamps.sub(b"", site.read(capture) or b"", count) for capture in (old, new))
    return before == after != b""


def _destination(view: SiteView, url: Url) -> str:
    """Return where a link leads. The query of one of the site's tools, with its token, is no news."""
    if urls.host(url) not in urls.twins(view.start):
        return url
    end, _, answer = view.resolve(url)
    return (
        shapes.with_parameters(end.partition("?")[0], urls.parameters(end))
        if answer
        else url.partition("?")[0]
    )


def _described(view: SiteView, page: PageChange, older: Run, newer: Run) -> Change:
    before, after = (page.old and page.new and _versions(view, page.old, page.new)) or ({}, {})
    passages = [passage for part in before for passage in word_diff.passages(part, before[part], after[part])]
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
