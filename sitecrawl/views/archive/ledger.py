"""The ledger: every address that the latest pass met has one fate.

It is saved; or the same as another, which is saved; or left out, with a reason; or waiting.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from sitecrawl.model import limits, urls
from sitecrawl.model.kinds import EMBEDDED, PAGES, Kind
from sitecrawl.model.reasons import BY_CODE, SkipCategory, SkipReason
from sitecrawl.model.records import Hint, State, UrlRecord, end_of
from sitecrawl.model.unchecked import REDIRECTED
from sitecrawl.model.urls import Url
from sitecrawl.quirks import software
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.skips import SkipList
from sitecrawl.storage.view import SiteView
from sitecrawl.views.archive import history, versions

SAVED = "saved"
SAME = "same"
LEFT_OUT = "left_out"
WAITING = "waiting"
UNKNOWN = "unknown"

_FOLLOWED = EMBEDDED | {Kind.LINK}
_WITHOUT_A_PART = (
    "it differs only in a part that changes nothing, such as a session id or a tracking parameter"
)


@dataclass(frozen=True)
class Fate:
    """What became of one address."""

    site: str | None  # the name of its folder
    url: str
    fate: str
    reason: str | None = None  # the code, if it is left out or waiting
    detail: str = ""
    same_as: str | None = None
    referrer: str | None = None
    path: str | None = None  # of the file that shows it, which for one that is left out is an earlier version
    way: list[str] = field(default_factory=list)  # the pages that led to it, from the start on

    @property
    def skip_reason(self) -> SkipReason | None:
        return BY_CODE.get(self.reason or "")


def fate_in(folder: Path, typed: str) -> list[Fate]:
    """Return the fate of an address, as a person typed it, in each site of a folder that has met it."""

    def look_up(site: SavedSite) -> tuple[bool, Fate]:
        view = SiteView(site)
        url = versions.typed_address(typed, view)
        is_own = urls.host(url) in urls.twins(view.start)
        fate = fate_of(view, url)
        if is_own and fate.fate == UNKNOWN:  # it may be typed with another scheme, or without "www."
            fate = fate_of(view, Url(urls.origin(view.front) + urls.target(url)))
        return is_own, fate

    results = history.of_each(folder, look_up, check=False)
    if known := [fate for _, fate in results if fate.fate != UNKNOWN]:
        return known
    if on_own_host := [fate for is_own, fate in results if is_own]:
        return on_own_host

    _, unknown = results[0]
    return [replace(unknown, site=None)]


def fate_of(view: SiteView, url: Url) -> Fate:
    manifest = view.site.manifest
    found = view.find(url)
    shown = found.capture.url if found else None  # the URL of the document that the copy has for it
    fate = Fate(view.site.layout.name, url, UNKNOWN, path=manifest.path(shown) if shown else None)

    # A sitemap's record has "#sitemap" after its URL, since a page may link to the same file.
    record = (
        manifest.record(url) or manifest.record(view.rules.strip(url)) or manifest.record(f"{url}#sitemap")
    )
    skipped = SkipList(view.site.layout).reason(url)
    if record and not (shown and record.reason is SkipReason.NOT_IMPORTED):
        fate = replace(fate, referrer=record.referrer, way=_trail_to(view, record))
        end = end_of(record, manifest.record)
        fate = _as_not_saved(fate, record, end, shown) or _as_saved(fate, record, end, shown)
        return _as_the_skips_say(fate, skipped)
    if skipped and not shown:
        return replace(fate, fate=LEFT_OUT, reason=skipped.code)

    # The latest pass did not meet it, but an earlier one may have saved it.
    if not shown:
        return fate
    if shown != url:
        return replace(fate, fate=SAME, same_as=shown)
    return replace(fate, fate=SAVED)


def _as_the_skips_say(fate: Fate, skipped: SkipReason | None) -> Fate:
    """Apply a skip, or its undoing, that no save has written to the ledger yet."""
    if skipped and fate.fate == WAITING:
        return replace(fate, fate=LEFT_OUT, reason=skipped.code)
    if not skipped and fate.skip_reason is SkipReason.SKIPPED and not fate.detail:
        return replace(fate, fate=WAITING, reason=SkipReason.NOT_YET.code)
    return fate


def _as_not_saved(fate: Fate, record: UrlRecord, end: UrlRecord, shown: Url | None) -> Fate | None:
    """Complete the fate of an address if it is left out or waiting. `end` is the record that it leads to."""
    if record.kind is Kind.SITEMAP and end.state is State.DONE:
        return replace(fate, fate=LEFT_OUT, detail="it was read as a sitemap, and is not kept")

    if record.state is State.REDIRECT and shown == record.url:  # links stay on its earlier version
        return replace(fate, fate=LEFT_OUT, reason=REDIRECTED, detail=f"it now leads to {end.url}")

    name = _fate_name(record, end)
    if name in (LEFT_OUT, WAITING):
        onward = f"it leads to {end.url}" if end.url != record.url else ""
        detail = "; ".join(filter(None, [onward, end.detail]))
        return replace(fate, fate=name, reason=_reason(end).code, detail=detail)

    if end.url == fate.url and not shown:
        return replace(fate, fate=LEFT_OUT, detail="nothing refers to it any more, so it was pruned")
    return None


def _as_saved(fate: Fate, record: UrlRecord, end: UrlRecord, shown: Url | None) -> Fate:
    """Complete the fate of an address that is saved, by itself or as another."""
    fate = replace(fate, fate=_fate_name(record, end))
    if record.state is State.REDIRECT:
        return replace(fate, same_as=end.url, detail="it redirects there")
    if record.state is State.SAME:
        return replace(fate, same_as=end.url, detail=_as_a_sentence(record.detail))
    if record.url != fate.url:
        return replace(fate, fate=SAME, same_as=record.url, detail=_WITHOUT_A_PART)
    if shown and shown != fate.url:
        return replace(fate, fate=SAME, same_as=shown, detail="it gave the same bytes")
    if record.hint == Hint.GAP:
        return replace(fate, detail="a gap in a numbered series")
    return fate


def _as_a_sentence(evidence: str) -> str:
    """Reword stored evidence: "shape: why" becomes "why", and "Software: sort" "known from Software"."""
    subject, _, rest = evidence.rpartition(": ")
    return f"known from {subject}" if subject in software.NAMES else rest


def _fate_name(record: UrlRecord, end: UrlRecord) -> str:
    """Return the fate of a record, given the last one that it leads to."""
    if end.pending or end.category is SkipCategory.LIMIT:
        return WAITING
    if end.state is not State.DONE or end.reason:
        return LEFT_OUT
    return SAVED if end.url == record.url else SAME


def _reason(end: UrlRecord) -> SkipReason:
    if end.pending:
        return SkipReason.NOT_YET
    if end.reason is SkipReason.MISSED:
        return SkipReason.NOT_FOUND
    return end.reason or SkipReason.REDIRECT_LOOP


def _trail_to(view: SiteView, record: UrlRecord) -> list[str]:
    """Return the pages that led to a record, from the start on."""
    manifest = view.site.manifest
    trail: dict[str, None] = {}  # a set that keeps its order

    referrer = record.referrer
    while referrer and referrer not in trail and len(trail) < limits.CLICKS:
        trail[referrer] = None
        before = manifest.record(referrer) or manifest.record(f"{referrer}#sitemap")
        referrer = before.referrer if before else None
    return list(reversed(trail))


def imbalances(view: SiteView) -> Iterator[str]:
    """Yield each way in which the ledger of a finished pass fails to account for an address."""
    manifest = view.site.manifest
    if manifest.is_unfinished() or not manifest.fact("ledger"):
        return

    # An address that the user has removed has no row. Its mark among the skips accounts for it.
    skips = SkipList(view.site.layout)
    for record in manifest.records():
        if problem := _problem_of(view, record):
            if not (record.redirect and skips.reason(record.redirect)):
                yield f"the ledger does not balance: {record.address} {problem}"
        elif record.state is State.DONE and not record.reason:
            for url in _links_without_fate(view, record):
                if not skips.reason(view.rules.strip(url)):
                    yield f"the ledger does not balance: {url}, which {record.url} refers to, is not in it"


def _problem_of(view: SiteView, record: UrlRecord) -> str | None:
    manifest = view.site.manifest
    if record.pending:
        return "still waits, though the save has finished"

    if record.state is State.DONE:
        may_be_pruned = record.kind not in PAGES and not record.referrer
        is_kept = (
            record.kind is Kind.SITEMAP or record.is_only_read or may_be_pruned or view.document(record.url)
        )
        return None if is_kept else "counts as saved, but has no stored version"

    if record.state is State.SAME:
        is_saved = end_of(record, manifest.record).state is State.DONE
        return None if is_saved else f"counts as the same as {record.original}, which is not saved"

    if record.state is State.REDIRECT:
        has_fate = record.redirect and manifest.record(record.redirect)
        return None if has_fate else f"redirects to {record.redirect}, which is not in it"

    return None if record.reason else "is left out with no reason"


def _links_without_fate(view: SiteView, record: UrlRecord) -> Iterator[Url]:
    capture = view.document(record.url)
    if not capture:
        return

    manifest = view.site.manifest
    for link in capture.outlinks():
        is_followed = link.kind in _FOLLOWED and not (record.kind is Kind.OUTSIDE and link.kind in PAGES)
        if not is_followed or manifest.has_record(link.url):
            continue
        if not manifest.has_record(view.rules.strip(link.url)) and not view.find(link.url):
            yield link.url
