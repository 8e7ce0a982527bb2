"""How each saved site stands: its parts, its skips, and the counts of each of its sections."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from sitecrawl.evidence.sections import Section, Tally
from sitecrawl.hints import format_hints
from sitecrawl.model import parts, urls
from sitecrawl.model.outcome import GOOD, Standing
from sitecrawl.model.parts import Part
from sitecrawl.model.reasons import SkipReason
from sitecrawl.storage.site import SavedSite, is_locked
from sitecrawl.storage.skips import SkipList
from sitecrawl.views.archive import history
from sitecrawl.views.archive.ledger import LEFT_OUT, SAME, SAVED, WAITING


@dataclass(frozen=True)
class PartStatus:
    """One start of a site, and how a refresh treats it."""

    start: str
    arguments: dict[str, str | list[str]]  # as they were given
    settings: dict[str, str]
    verdict: str | None  # of its last save, if that has ended
    within: str | None  # the start of a wider part, whose refresh does for this one too
    skipped: bool  # its start is, so it is not refreshed


@dataclass(frozen=True)
class Status:
    """How one site stands."""

    site: str  # the name of its folder
    start: str  # the one that stands for the site
    starts: list[str]
    running: bool
    verdict: str | None  # None while a save runs, and after a kill
    whole: bool
    fates: dict[str, int]  # how many addresses have each
    sections: list[Section]
    parts: list[PartStatus]
    skips: list[str]
    removed: int  # the number of removals, whose addresses are not shown


def in_folder(folder: Path) -> list[Status]:
    return history.of_each(folder, of, check=False)


def of(site: SavedSite) -> Status:
    skips = SkipList(site.layout)
    site_parts = sorted(site.manifest.parts(), key=lambda part: part.id)
    last = max(history.runs(site), key=lambda run: run.number)
    has_ended = last.ended is not None
    verdict, is_whole = verdict_of(site)
    sections, fates = count(site, skips)
    return Status(
        site=site.layout.name,
        start=parts.main(site_parts).start if site_parts else last.start,
        starts=[part.start for part in site_parts],
        running=not has_ended and is_locked(site.layout),
        verdict=verdict,
        whole=is_whole,
        fates=fates,
        sections=sections,
        parts=[_part_status(part, site_parts, skips) for part in site_parts],
        skips=[entry.pattern for entry in skips.entries if entry.pattern and not entry.removed],
        removed=sum(entry.removed for entry in skips.entries),
    )


def verdict_of(site: SavedSite) -> tuple[str | None, bool]:
    """Return the verdict of a part that is not whole, or else the last run's, and whether it is good."""
    site_parts = sorted(site.manifest.parts(), key=lambda part: part.id)
    last = max(history.runs(site), key=lambda run: run.number)
    if last.ended is None:
        return None, False

    for part in site_parts:
        is_lacking = part.unfinished or (part.result and part.result["tone"] != GOOD)
        if is_lacking:
            sentence = _sentence(part) or "Its save has not finished."
            return (f"{part.start}: {sentence}" if len(site_parts) > 1 else sentence), False

    if _has_an_undone_skip(site):
        return "The copy is not whole: a skip was undone after it was saved. A refresh gets the rest.", False

    judged = [part for part in site_parts if part.result]
    if judged:
        return _sentence(max(judged, key=lambda part: part.run)), True
    return last.verdict, bool(last.whole)


def _has_an_undone_skip(site: SavedSite) -> bool:
    skips = SkipList(site.layout)
    return skips.was_ever_written and not all(map(skips.reason, site.manifest.skipped()))


def _sentence(part: Part) -> str | None:
    if not part.result:
        return None
    return format_hints(str(Standing(part.result["sentence"], part.result["tone"])))


def _part_status(part: Part, site_parts: list[Part], skips: SkipList) -> PartStatus:
    invocation = part.invocation or {}
    wider = parts.covering(part, [other for other in site_parts if not skips.reason(other.start)])
    return PartStatus(
        start=part.start,
        arguments=invocation.get("arguments", {}),
        settings=invocation.get("settings", {}),
        verdict=_sentence(part),
        within=wider.start if wider else None,
        skipped=skips.reason(part.start) is not None,
    )


def count(site: SavedSite, skips: SkipList) -> tuple[list[Section], dict[str, int]]:
    """Return a site's sections, and the number of addresses with each fate.

    What has a file counts as saved, whatever the site has answered since. What waits and is skipped counts as
    left out at once, though only the next save writes that down.
    """
    tally = Tally()
    fates = Counter(dict.fromkeys((SAVED, SAME, LEFT_OUT, WAITING), 0))
    for url, size in site.manifest.file_sizes():
        counts = tally.counts_for(url)
        counts.saved += 1
        counts.bytes += size
        fates[SAVED] += 1

    # A host that pages only link to is no part of the site.
    hosts = {*urls.twins(site.start or ""), *map(urls.host, site.manifest.origins())}
    for url, is_waiting, reason in site.manifest.without_files():
        if reason == SkipReason.SKIPPED.code or (is_waiting and skips.entries):
            is_waiting = not skips.reason(url)

        if is_waiting:
            fates[WAITING] += 1
            tally.counts_for(url).waiting += 1
        elif reason is None:
            fates[SAME] += 1
        else:
            fates[LEFT_OUT] += 1
            if urls.host(url) in hosts:
                tally.counts_for(url).left_out += 1
    return tally.sections(), dict(fates)
