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
from itertools import takewhile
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
from sitecrawl.model.unchecked import ONLY_IMPORTED, RESUMED, Unchecked
from sitecrawl.model.urls import Url
from sitecrawl.quirks import software
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import SiteView
from sitecrawl.views import contents
from sitecrawl.views.archive import history, word_diff
from sitecrawl.views.archive.history import NoSuchRun, Run, RunName
from sitecrawl.views.archive.word_diff import Passage

NEW = "new"
CHANGED = "changed"
GONE = "gone"

# Dates at the top of a feed that are taken for its own, rather than those of its entries.
_OWN_FEED_DATES = 2
_FEED_DATE = re.compile(rb"<(updated|pubDate|lastBuildDate|dc:date)>[^<]*</\1>")

# The lines of each part of one version: its title, text, pictures and links, or "file".
_Parts = dict[str, Sequence[str]]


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
    older = SiteView(site, older_run)
    newer = SiteView(site, newer_run)
    in_use = cache(partial(_in_use, newer))  # it reads the whole site, and is seldom needed

    # An import's captures may be older or newer than those of any other run.
    has_an_import = older.last_run.source or newer.last_run.source
    since_run = 0 if has_an_import else older_run

    # What an old archive has brought in between two saves is no news of the site.
    by_date = [run.number for run in history.runs(site)]
    still_older = set(takewhile(lambda number: number != older_run, by_date))

    for url in site.manifest.urls_captured(since_run, max(older_run, newer_run)):
        old = _document(older, url)
        new = _document(newer, url)
        if old and new:
            if _looks_different(newer, old, new):
                yield PageChange(url, CHANGED, old, new)
        elif new:
            if new.run not in still_older and _is_new(older, newer, url, new):
                yield PageChange(url, NEW, None, new)
        elif old and (gone := _as_gone(newer, url, old, in_use)):
            yield gone


def _is_new(older: SiteView, newer: SiteView, url: Url, new: Capture) -> bool:
    """Return whether a document that the older run lacks is news, and no second name of a page."""
    if not _stands_alone(new):
        return False
    if older.answers(url):
        return True

    same_page = older.find(url)
    is_index_twin = same_page and same_page.capture.url in urls.index_twins(url)
    return not (is_index_twin and newer.alias(url, new))


def _as_gone(newer: SiteView, url: Url, old: Capture, in_use: Callable[[], set[Url]]) -> PageChange | None:
    """Describe the loss of a document that the newer run lacks, if that is news."""
    answer = _lasting_answer(newer, url)
    if not answer:
        return None

    # An asset is news only if it is lost while a page still uses it.
    if _stands_alone(old) or (not answer.location and url in in_use()):
        return PageChange(url, GONE, old, None, answer.location)
    return None


def not_compared(site: SavedSite, older_run: int, newer_run: int, changed: Container[str]) -> list[Unchecked]:
    """Return what the earlier run had, and the later one could not compare with the site."""
    if SiteView(site, newer_run).last_run.source:  # an import asks the site nothing
        return []

    older = SiteView(site, older_run)
    unchecked = []
    if older_run > newer_run:  # it was imported afterwards, so the save did not ask for what only it has
        newer = SiteView(site, newer_run)
        for capture in site.manifest.captures(f"run = {older_run:d} AND sha256 != ''"):
            if _stands_alone(capture) and not newer.resolve(capture.url).answer:
                unchecked.append(Unchecked(capture.url, ONLY_IMPORTED, "", newer_run))

    for entry in site.manifest.unchecked(newer_run):
        # A resumed run relies on the run before it, and `since` is the first in a row to have done so.
        was_checked_in_between = entry.reason == RESUMED and entry.since - 1 > older_run
        if not was_checked_in_between and entry.url not in changed and _document(older, Url(entry.url)):
            unchecked.append(entry)
    return unchecked


def compare(
    site: SavedSite, from_run: RunName | None, to_run: RunName | None, is_wanted: Callable[[Url], bool]
) -> Comparison:
    """Compare two runs of a site. By default `to_run` is the latest, and `from_run` its `run_before`."""
    known = history.runs(site)
    if not known:
        raise NoSuchRun(f"{site.layout.name} has no runs")

    newer = known[-1] if to_run is None else history.find_run(site, to_run)
    older = history.run_before(site, newer.number) if from_run is None else history.find_run(site, from_run)

    if not older:
        return Comparison(None, newer, [])
    if known.index(older) > known.index(newer):
        raise UsageError(f"{older} is later than {newer}: compare from the earlier run to the later one")

    view = SiteView(site, newer.number)
    pages = [page for page in between(site, older.number, newer.number) if is_wanted(page.url)]
    unchecked = not_compared(site, older.number, newer.number, {page.url for page in pages})
    return Comparison(
        older,
        newer,
        [_described(view, page, older, newer) for page in pages],
        [entry for entry in unchecked if is_wanted(Url(entry.url))],
    )


def compare_in(
    folder: Path, from_run: RunName | None, to_run: RunName | None, include: object, exclude: object
) -> list[Comparison]:
    """Compare each site in a folder that has the named runs. At least one must have them."""
    chosen = arguments.parse(arguments.SAVE, {"include": include, "exclude": exclude})

    def is_wanted(url: Url) -> bool:
        if chosen.include and not urls.matches(chosen.include, url):
            return False
        return not (chosen.exclude and urls.matches(chosen.exclude, url))

    return history.of_each(folder, lambda site: compare(site, from_run, to_run, is_wanted))


def _document(view: SiteView, url: Url) -> Capture | None:
    answer = _lasting_answer(view, url)
    return answer if answer and answer.sha256 else None


def _stands_alone(capture: Capture) -> bool:
    """Return whether a document is news by itself. An asset comes and goes with the pages that use it."""
    return capture.is_page or capture.kind in PAGES


def _in_use(view: SiteView) -> set[Url]:
    """Return what the documents refer to that the site still has."""
    kept = (entry.capture for entry in contents.entries(view) if _document(view, entry.url))
    return {view.rules.strip(link.url) for capture in kept for link in contents.outlinks(view, capture)}


def _lasting_answer(view: SiteView, url: Url) -> Capture | None:
    """Return a URL's own last answer, other than a temporary redirect, which says nothing of the page."""
    for answer in view.answers(url):
        if not answer.location or answer.is_permanent_redirect:
            return answer
    return None


def _looks_different(view: SiteView, old: Capture, new: Capture) -> bool:
    if (old.sha256, old.snapshot, old.charset) == (new.sha256, new.snapshot, new.charset):
        return False
    if not old.is_page or not new.is_page:
        return old.sha256 != new.sha256 and not _differs_only_in_stamps(view.site, old, new)

    versions = _parts_of_both(view, old, new)
    if not versions:
        return True

    before, after = versions
    if _only_counters_rose(view.site, new.url, before["text"], after["text"]):
        before["text"] = after["text"]
    return before != after


def _only_counters_rose(site: SavedSite, url: Url, before: Sequence[str], after: Sequence[str]) -> bool:
    """Return whether two texts differ only in numbers that are known to count up in that part of the site."""
    counters_by_area = site.manifest.fact("counters") or {}
    counters = counters_by_area.get(shapes.area(url))
    if not counters:
        return False

    forms = risen(before, after)
    return bool(forms) and set(forms) <= set(counters)


def _parts_of_both(view: SiteView, old: Capture, new: Capture) -> tuple[_Parts, _Parts] | None:
    """Return the lines of each part of both versions, unless one is lost."""
    if not old.is_page or not new.is_page:
        return _parts_of_file(old), _parts_of_file(new)

    # A page that a browser built is compared only with another such, or turning `render` on would edit it.
    rendered = bool(old.snapshot and new.snapshot)
    old_document = view.site.document(old, rendered)
    new_document = view.site.document(new, rendered)
    if not old_document or not new_document:
        return None

    before = Fingerprint(old_document, view.rules.strip)
    after = Fingerprint(new_document, view.rules.strip)
    shared_links = set(before.links).intersection(after.links)

    # What moves on with every visit is given its old wording in both, so that it does not differ.
    volatile = dict(view.site.manifest.fact("volatile") or ())
    old_wordings = _ticked_phrases(before, after, volatile) | _aged_phrases(before, after)

    def parts(page: Fingerprint) -> _Parts:
        destinations = {_destination(view, url) for url in page.links if url not in shared_links}
        return {
            "title": page.title.splitlines(),
            "text": page.lines_with(old_wordings),
            "picture": page.pictures,
            "link": sorted(destinations - shared_links),
        }

    return parts(before), parts(after)


def _parts_of_file(capture: Capture) -> _Parts:
    return {"file": [f"{capture.media_type}, {format_size(capture.size)}, {capture.sha256[:8]}"]}


def _ticked_phrases(before: Fingerprint, after: Fingerprint, volatile: Mapping[int, int]) -> dict[str, str]:
    """Return the old wording of each new phrase that has only moved on, as it does with every visit."""
    if not volatile:
        return {}

    old_by_form = defaultdict(list)
    for phrase in _volatile_phrases(before, volatile):
        old_by_form[form_of_text(phrase)].append(phrase)

    old_wordings = {}
    for phrase in _volatile_phrases(after, volatile):
        if unpaired := old_by_form.get(form_of_text(phrase)):
            old_phrase = unpaired.pop(0)
            if has_ticked(old_phrase, phrase):
                old_wordings[phrase] = old_phrase
    return old_wordings


def _volatile_phrases(page: Fingerprint, volatile: Mapping[int, int]) -> list[str]:
    parts = content.volatile_parts(list(map(part_of, page.phrases)), volatile)
    return [phrase for phrase in page.phrases if part_of(phrase) in parts]


def _aged_phrases(before: Fingerprint, after: Fingerprint) -> dict[str, str]:
    """Return the old wording of each phrase that differs only in an age, such as "3 days ago"."""
    old_by_ageless = {}
    for phrase in before.phrases:
        ageless = without_ages(phrase)
        if ageless != phrase:
            old_by_ageless[ageless] = phrase
    if not old_by_ageless:
        return {}

    old_wordings = {}
    for phrase in (*before.phrases, *after.phrases):
        ageless = without_ages(phrase)
        if ageless in old_by_ageless:
            old_wordings[phrase] = old_by_ageless[ageless]
    return old_wordings


def _differs_only_in_stamps(site: SavedSite, old: Capture, new: Capture) -> bool:
    """Return whether two versions of a file differ only in what the server stamps on each answer.

    A feed states when it was made, and JSON how long that took. Known software has stamps too.
    """
    if new.media_type == media.JSON and not new.is_large:
        return _differs_only_in_ticking_fields(site, old, new)

    is_feed = old.media_type.endswith("xml")
    stamps = _FEED_DATE if is_feed else software.stamps_in(new.url)
    if not stamps or old.size != new.size or old.is_large:
        return False

    count = _OWN_FEED_DATES if is_feed else 0  # 0 takes out all
    before = stamps.sub(b"", site.read(old) or b"", count)
    after = stamps.sub(b"", site.read(new) or b"", count)
    return bool(before) and before == after


def _differs_only_in_ticking_fields(site: SavedSite, old: Capture, new: Capture) -> bool:
    """Return whether two JSON files differ only in fields that were seen to change between visits."""
    ticking = site.manifest.fact("ticking")
    if not ticking:
        return False

    fields = differing_fields(site.read(old) or b"", site.read(new) or b"")
    return bool(fields and set(ticking).issuperset(fields))


def _destination(view: SiteView, url: Url) -> str:
    """Return where a link leads. The query of one of the site's tools, with its token, is no news."""
    if urls.host(url) not in urls.twins(view.start):
        return url

    end, _, answer = view.resolve(url)
    if not answer:
        return url.partition("?")[0]

    # This sorts the parameters, so that their order is no change.
    return shapes.with_parameters(end.partition("?")[0], urls.parameters(end))


def _passages(view: SiteView, page: PageChange) -> list[Passage]:
    versions = _parts_of_both(view, page.old, page.new) if page.old and page.new else None
    if not versions:
        return []

    before, after = versions
    return [passage for part in before for passage in word_diff.passages(part, before[part], after[part])]


def _described(view: SiteView, page: PageChange, older: Run, newer: Run) -> Change:
    passages = _passages(view, page)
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
