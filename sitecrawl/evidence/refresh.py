"""Telling a refresh of a site that has gone bad from one of a site that has only changed."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from sitecrawl.evidence.impostors import Wording
from sitecrawl.model import urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.formatting import shortened
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import PERMANENT
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.records import State
from sitecrawl.parsing.document import Document
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import SiteView

_HANDFUL = 5
_FEWEST_ALIKE, _MANY_ALIKE, _SHARE_ALIKE = 3, 20, 0.3
_NUMBER = re.compile(r"\d+")
_MOST_GROUPS = 50


@dataclass
class RefreshCounts:
    """What a run has learnt of the pages that the copy had, or of all its files."""

    noun: str
    saved: int = 0
    done: int = 0
    failed: int = 0
    gone: int = 0
    targets: Counter[tuple[str, State]] = field(default_factory=Counter)  # of redirects

    def loss(self, counts_gone: bool) -> str | None:
        """Find that most of the copy would be pruned, or redirects to a few places or out of the site."""
        gone = self.gone if counts_gone else 0
        moved = sum(
            n for (_, state), n in self.targets.items() if n >= _FEWEST_ALIKE or state is not State.DONE
        )
        if self.saved <= _HANDFUL or gone + moved <= self.saved / 2:
            return None
        what = (
            "are gone from the site"
            if gone > moved
            else f"redirect, as to {self.targets.most_common(1)[0][0][0]}"
        )
        return f"{gone + moved:,} of the copy's {self.saved:,} {self.noun} {what}"


def objection(site: SavedSite, run: int, prunes: bool, cut_short: bool) -> str | None:
    """Return what makes the runs from `run` on look like the end of the site, if anything does."""
    view = SiteView(site)
    pages, files = _refresh_counts(site, run, prunes)
    lost_links = _front_lost_its_links(view)
    counts_gone = prunes or lost_links
    if seen := _collapse(view, pages.done) or pages.loss(counts_gone):
        return seen
    cut_short = cut_short or any(reason.category is SkipCategory.LIMIT for reason in site.manifest.reasons())
    if lost_links and (cut_short or pages.failed > pages.saved / 2):
        return "the start page has lost all its links, and the other pages could not be checked"
    return files.loss(counts_gone)


def _refresh_counts(site: SavedSite, run: int, prunes: bool) -> tuple[RefreshCounts, RefreshCounts]:
    pages, files = RefreshCounts("pages"), RefreshCounts("files")
    for file in site.manifest.files(f"run < {run:d} AND NOT retired"):
        chain = site.manifest.chain(file.capture.url)
        for counts in (files, pages) if file.capture.is_page else (files,):
            counts.saved += 1
            if not chain:
                continue
            first, end = chain[0], chain[-1]
            counts.done += first.state is State.DONE
            counts.failed += bool(first.reason)
            if end.reason is SkipReason.NOT_FOUND:
                counts.gone += 1
            elif end is not first and not end.pending:
                place = end.url if first.status in PERMANENT else end.url.partition("?")[0]
                counts.targets[place, end.state] += prunes or bool(site.manifest.held(first.url))
    return pages, files


def _page(view: SiteView, capture: Capture | None) -> Document | None:
    return view.site.document(capture, snapshot=True) if capture and capture.is_page else None


def _keeps_a_number(old: Document, new: Document) -> bool:
    """Return whether a page still has one of its numbers, other than by repeating its address."""
    shared = set(_NUMBER.findall(old.text)).intersection(_NUMBER.findall(new.text))
    return bool(shared) and urls.target(new.url) not in new.text


def _collapse(view: SiteView, checked: int) -> str | None:
    """Find pages that differed, and have each lost their own words to become much the same page."""
    groups: list[tuple[Wording, Capture]] = []
    olds: defaultdict[int, set[int]] = defaultdict(set)
    for new in view.site.manifest.held_documents():
        if not (new_page := _page(view, new)) or not (old_page := _page(view, view.document(new.url))):
            continue
        now, before = Wording.of(new_page, new.url), Wording.of(old_page, new.url)
        if len(before.text - now.text) <= len(before.text) // 10 and before.headings <= now.headings:
            continue
        number = next((n for n, (first, _) in enumerate(groups) if _alike(now, first)), len(groups))
        if number == len(groups):
            if number == _MOST_GROUPS:  # make room by forgetting a page that stayed alone
                number = min(olds, key=lambda n: len(olds[n]))
                groups[number], olds[number] = (now, new), set()
            else:
                groups.append((now, new))
        # Pages that differed only by a number, and still do, count as one.
        olds[number].add(hash(before if _keeps_a_number(old_page, new_page) else old_page.text))
    for number, members in olds.items():
        if len(members) >= max(_FEWEST_ALIKE, min(_MANY_ALIKE, _SHARE_ALIKE * checked)):
            example = groups[number][1]
            title = f' ("{shortened(example.title)}")' if example.title else ""
            return (
                f"{len(members):,} different pages have become much the "
                f"same page{title}, such as {example.url}"
            )
    return None


def _alike(one: Wording, other: Wording) -> bool:
    return one.headings == other.headings and len(one.text ^ other.text) <= min(3, len(one.text) // 4)


def _front_lost_its_links(view: SiteView) -> bool:
    chain = view.site.manifest.chain(view.start)
    front = chain[-1].url if chain else view.start
    old, new = view.document(front), view.site.manifest.held(front)
    if not old or not new or not new.sha256:
        return False
    hosts = urls.twins(front)
    before, now = (
        {link.url for link in page.outlinks() if link.kind is Kind.LINK and urls.host(link.url) in hosts}
        - {front}
        for page in (old, new)
    )
    return len(before) >= _FEWEST_ALIKE and before.isdisjoint(now) and len(now) < len(before) / 2
