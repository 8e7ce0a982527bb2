"""Judging a refresh by what it would lose, whatever the new pages look like.

A few losses are news, and many are an outage.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from sitecrawl.evidence.fingerprint import Fingerprint, form_of_text, words_of
from sitecrawl.model import urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.formatting import format_count
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import PERMANENT, REDIRECTS
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.records import State, UrlRecord
from sitecrawl.model.urls import Url
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.url_table import Ledger
from sitecrawl.storage.view import SiteView

# Pages of a copy, or pairs of words on a page, that are too few to be judged by a share of them.
_HANDFUL = 5
# Pages that must have a line, or a redirect's target, in common for that to be the site's and not their own.
_FEWEST_ALIKE = 3
# Links that a start page must have had for their loss to count.
_FEWEST_LINKS = 3
# Each row is an outage: at least so many losses, in more than such a share of what was checked.
_OUTAGES = (
    (20, 0.0),
    (5, 0.3),
    (3, 0.5),
)
# Lines that are counted to tell a site's template from a page's own text. It bounds memory.
_MOST_LINES = 200_000


class Judgement(NamedTuple):
    """What a refresh would lose."""

    objection: str | None = None  # what makes it look like the end of the site
    news: str | None = None  # losses that are too few for that


@dataclass
class RefreshCounts:
    """What a run has learnt of the pages that the copy had, or of all its files."""

    noun: str
    saved: int = 0
    done: int = 0
    failed: int = 0
    gone: int = 0
    replaced_by_a_form: list[Url] = field(default_factory=list)  # that asks for a login
    targets: Counter[tuple[str, State]] = field(default_factory=Counter)  # of redirects

    def loss(self, counts_gone: bool) -> str | None:
        """Find that most of the copy would be pruned, or redirects to a few places or out of the site."""
        gone = self.gone if counts_gone else 0
        moved = sum(
            count
            for (_, state), count in self.targets.items()
            if count >= _FEWEST_ALIKE or state is not State.DONE
        )
        if self.saved <= _HANDFUL or gone + moved <= self.saved / 2:
            return None

        if gone > moved:
            fate = "are gone from the site"
        else:
            [((commonest_target, _), _)] = self.targets.most_common(1)
            fate = f"redirect, as to {commonest_target}"
        return f"{gone + moved:,} of the copy's {self.saved:,} {self.noun} {fate}"


def judge(site: SavedSite, run: int, prunes: bool, cut_short: bool) -> Judgement:
    """Judge the runs from `run` on.

    `prunes` says that files which are gone from the site would be deleted, and `cut_short` that the crawl
    stopped before its end.
    """
    view = SiteView(site)
    parts = [part for part in view.parts if part.run >= run]
    ledger = site.manifest.ledger_of(parts)
    pages, files = _refresh_counts(site, ledger, run, prunes)
    emptied, turned = _losses(view)
    emptied += pages.replaced_by_a_form

    news = []
    if emptied:
        loss = f"{format_count(len(emptied), 'page')} lost most of the text, such as {emptied[0]}"
        if are_many(len(emptied), checked=pages.done + len(pages.replaced_by_a_form)):
            return Judgement(loss)
        news.append(loss)
    if turned:
        loss = f"a page came in place of {format_count(len(turned), 'file')}, such as {turned[0]}"
        if are_many(len(turned), checked=files.done - pages.done):
            return Judgement(loss)
        news.append(loss)

    lost_links = any(_lost_its_links(view, ledger, part.start) for part in parts)
    counts_gone = prunes or lost_links
    if objection := pages.loss(counts_gone):
        return Judgement(objection)

    met_a_limit = any(reason.category is SkipCategory.LIMIT for reason in ledger.reasons())
    is_unchecked = cut_short or met_a_limit or pages.failed > pages.saved / 2
    if lost_links and is_unchecked:
        return Judgement("the start page has lost all its links, and the other pages could not be checked")

    return Judgement(files.loss(counts_gone), "; ".join(news) or None)


def are_many(losses: int, checked: int) -> bool:
    return any(losses >= fewest and losses > share * checked for fewest, share in _OUTAGES)


def _refresh_counts(
    site: SavedSite, ledger: Ledger, run: int, prunes: bool
) -> tuple[RefreshCounts, RefreshCounts]:
    """Return the counts of the copy's pages, and those of all its files."""
    pages = RefreshCounts("pages")
    files = RefreshCounts("files")
    known_behind_a_login = {
        unchecked.url
        for unchecked in site.manifest.unchecked(run - 1)
        if unchecked.reason == SkipReason.SIGN_IN.code
    }

    for file in site.manifest.files(f"run < {run:d} AND NOT retired"):
        chain = ledger.chain(file.capture.url)
        _count_file(files, chain, site, prunes, known_behind_a_login)
        if file.capture.is_page:
            _count_file(pages, chain, site, prunes, known_behind_a_login)
    return pages, files


def _count_file(
    counts: RefreshCounts,
    chain: list[UrlRecord],
    site: SavedSite,
    prunes: bool,
    known_behind_a_login: set[str],
) -> None:
    """Count one saved file, by the records of its URL and of those that it now redirects to."""
    counts.saved += 1
    if not chain:
        return

    first = chain[0]
    end = chain[-1]
    if first.state is State.DONE:
        counts.done += 1
    if first.reason:
        counts.failed += 1

    if end.reason is SkipReason.NOT_FOUND:
        counts.gone += 1
    elif first.reason is SkipReason.SIGN_IN and first.url not in known_behind_a_login:
        if first.status in REDIRECTS:
            counts.targets["a sign-in form", State.FAILED] += 1
        else:
            counts.replaced_by_a_form.append(first.url)
    elif end is not first and not end.pending:
        place = end.url if first.status in PERMANENT else end.url.partition("?")[0]
        costs_the_file = prunes or site.manifest.held(first.url)
        counts.targets[place, end.state] += 1 if costs_the_file else 0


def _replaced(view: SiteView) -> Iterator[tuple[Capture, Capture]]:
    """Yield each stored capture with the one that would replace it, if either is a page."""
    for new in view.site.manifest.held_documents():
        old = view.document(new.url)
        if old and (old.is_page or new.is_page):
            yield old, new


def _read(site: SavedSite, old: Capture, new: Capture) -> tuple[Fingerprint, Fingerprint] | None:
    rendered = bool(old.snapshot and new.snapshot)
    before = site.document(old, rendered)
    now = site.document(new, rendered)
    return (Fingerprint(before), Fingerprint(now)) if before and now else None


def _losses(view: SiteView) -> tuple[list[Url], list[Url]]:
    """Return the pages that lose most of their own text, and the files that turn into pages."""
    turned = []
    emptied = []
    altered = []
    # How many pages have each.
    old_lines = Counter[int]()
    new_forms = Counter[int]()
    for old, new in _replaced(view):
        if not old.is_page:
            turned.append(new.url)
        elif not new.is_page:  # such as a notice in plain text
            emptied.append(new.url)
        elif versions := _read(view.site, old, new):
            before, now = versions
            if set(before.phrases).difference(now.phrases):
                altered.append(new.url)
            _count_lines(old_lines, set(map(hash, before.phrases)))
            _count_lines(new_forms, {_form(now, line) for line in now.phrases})

    # Only now is it known which lines are a page's own. The pages are read again rather than held.
    for url in altered:
        stored = view.document(url)
        held = view.site.manifest.held(url)
        if not stored or not held:
            continue
        versions = _read(view.site, stored, held)
        if versions and is_emptied(*versions, old_lines, new_forms):
            emptied.append(held.url)
    return emptied, turned


def _count_lines(counts: Counter[int], lines: set[int]) -> None:
    has_room = len(counts) < _MOST_LINES
    counts.update(lines if has_room else lines & counts.keys())


def _form(page: Fingerprint, line: str) -> int:
    return hash(form_of_text(page.without_echo(line)))


def is_emptied(
    before: Fingerprint, now: Fingerprint, old_lines: Counter[int], new_forms: Counter[int]
) -> bool:
    """Return whether half of a page's own words are gone, with few of its own in their place.

    Words are its own if few other pages have their line. So a notice with a reference number gains nothing,
    while a table gains its new numbers. `old_lines` counts the stored pages that have each line, and
    `new_forms` the held pages that have each form.
    """
    only_values_differ = set(map(form_of_text, before.phrases)) <= set(map(form_of_text, now.phrases))
    if only_values_differ:
        return False

    own_lines_before = [line for line in before.phrases if old_lines[hash(line)] < _FEWEST_ALIKE]
    old_forms = {_form(before, line) for line in before.phrases}
    own_lines_now = []
    for line in now.phrases:
        form = _form(now, line)
        if form in old_forms or new_forms[form] < _FEWEST_ALIKE:
            own_lines_now.append(line)

    had = _pairs(own_lines_before)
    lost = had - _pairs(now.phrases)
    gained = _pairs(own_lines_now) - _pairs(before.phrases)
    if len(lost) <= len(had) / 2 or len(gained) >= len(lost) / 2:
        return False
    if len(had) > _HANDFUL:
        return True

    # A line of a few words, such as a price, is not lost by a change of one.
    kept = set(words_of(" ".join(now.phrases)))
    words = {word for pair in had for word in pair if word}
    return len(words - kept) >= len(words) / 2


def _pairs(lines: list[str]) -> set[tuple[str, str]]:
    """Return each word with the one before it. A long text has most common words, but few of their pairs."""
    return {pair for words in map(words_of, lines) for pair in pairwise(["", *words])}


def _lost_its_links(view: SiteView, ledger: Ledger, start: Url) -> bool:
    chain = ledger.chain(start)
    front = chain[-1].url if chain else start
    old = view.document(front)
    new = view.site.manifest.held(front)
    if not old or not new or not new.sha256:
        return False

    before = _links_into_the_site(old, front)
    now = _links_into_the_site(new, front)
    return len(before) >= _FEWEST_LINKS and before.isdisjoint(now) and len(now) < len(before) / 2


def _links_into_the_site(page: Capture, front: Url) -> set[Url]:
    hosts = urls.twins(front)
    links = {link.url for link in page.outlinks() if link.kind is Kind.LINK and urls.host(link.url) in hosts}
    return links - {front}
