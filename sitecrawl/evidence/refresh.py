"""Telling a refresh of a site that has gone bad from one of a site that has only changed."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.evidence.impostors import Wording
from sitecrawl.mirror import captures
from sitecrawl.model import media, urls
from sitecrawl.model.captures import SavedFile
from sitecrawl.model.formatting import shortened
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import PERMANENT
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.records import State
from sitecrawl.parsing.document import Document
from sitecrawl.storage.site import SavedSite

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
        gone = self.gone * counts_gone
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


def objection(site: SavedSite, crawl: Crawl, run: int) -> str | None:
    """Return what makes this run look like the end of the site, if anything does."""
    pages, files = _refresh_counts(site, crawl, run)
    lost_links = _front_lost_its_links(site, crawl)
    counts_gone = crawl.config.arguments.prune or lost_links
    if seen := _collapse(site, pages.done) or pages.loss(counts_gone):
        return seen
    cut_short = crawl.stop or any(reason.category is SkipCategory.LIMIT for reason in crawl.reasons())
    if lost_links and (cut_short or pages.failed > pages.saved / 2):
        return "the start page has lost all its links, and the other pages could not be checked"
    return files.loss(counts_gone)


def _refresh_counts(site: SavedSite, crawl: Crawl, run: int) -> tuple[RefreshCounts, RefreshCounts]:
    pages, files = RefreshCounts("pages"), RefreshCounts("files")
    accepted = max((run.id for run in site.manifest.runs() if run.ended), default=0)
    for url, media_type in site.manifest.earlier_files(run):
        chain = crawl.chain(url)
        for fates in (files, pages) if media_type in media.PAGES else (files,):
            fates.saved += 1
            if not chain:
                continue
            first, end = chain[0], chain[-1]
            fates.done += first.state is State.DONE
            fates.failed += bool(first.reason)
            if end.reason is SkipReason.NOT_FOUND:
                fates.gone += 1
            elif end is not first and not end.pending:
                answer = site.manifest.latest_capture(url)
                place = end.url if first.status in PERMANENT else end.url.partition("?")[0]
                fates.targets[place, end.state] += (
                    crawl.config.arguments.prune or not answer or answer.run > accepted
                )
    return pages, files


def _page(site: SavedSite, file: SavedFile | None) -> Document | None:
    is_page = file and file.capture.media_type in media.PAGES
    return captures.document(site, file.capture, snapshot=True) if file and is_page else None


def _keeps_a_number(old: Document, new: Document) -> bool:
    """Return whether a page still has one of its numbers, other than by repeating its address."""
    shared = set(_NUMBER.findall(old.text)).intersection(_NUMBER.findall(new.text))
    return bool(shared) and urls.target(new.url) not in new.text


def _collapse(site: SavedSite, checked: int) -> str | None:
    """Find pages that differed, and have each lost their own words to become much the same page."""
    groups: list[tuple[Wording, SavedFile]] = []
    olds: defaultdict[int, set[int]] = defaultdict(set)
    for new in site.manifest.next_files():
        old = site.manifest.file(new.url)
        if not old or not (new_page := _page(site, new)) or not (old_page := _page(site, old)):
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
            title = f' ("{shortened(example.capture.title)}")' if example.capture.title else ""
            return (
                f"{len(members):,} different pages have become much the "
                f"same page{title}, such as {example.url}"
            )
    return None


def _alike(one: Wording, other: Wording) -> bool:
    return one.headings == other.headings and len(one.text ^ other.text) <= min(3, len(one.text) // 4)


def _front_lost_its_links(site: SavedSite, crawl: Crawl) -> bool:
    front = crawl.chain(crawl.config.start)[-1].url
    old, new = site.manifest.file(front), site.manifest.next_file(front)
    if not old or not new:
        return False
    before, now = (
        {link.url for link in file.outlinks() if link.kind is Kind.LINK and crawl.scope.is_site(link.url)}
        - {front}
        for file in (old, new)
    )
    return len(before) >= _FEWEST_ALIKE and before.isdisjoint(now) and len(now) < len(before) / 2
