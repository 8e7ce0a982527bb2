"""Judging a refresh by what it would lose, whatever the new pages look like. A few losses are news, and many
are an outage.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sitecrawl.evidence.fingerprint import Fingerprint, form_of_text, words_of
from sitecrawl.model import urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.formatting import format_count
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import PERMANENT, REDIRECTS
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.records import State
from sitecrawl.model.urls import Url
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import SiteView

_HANDFUL = 5
_FEWEST_ALIKE = 3
_OUTAGES = (
    (20, 0.0),
    (5, 0.3),
    (3, 0.5),
)  # at least so many losses, in more than such a share of what was checked
_MOST_LINES = 200_000  # that are counted to tell a site's template from a page's own text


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


def judge(site: SavedSite, run: int, prunes: bool, cut_short: bool) -> Judgement:
    """Judge the runs from `run` on."""
    view = SiteView(site)
    pages, files = _refresh_counts(site, run, prunes)
    emptied, turned = _losses(view)
    emptied += pages.replaced_by_a_form
    said = [
        (
            emptied,
            pages.done + len(pages.replaced_by_a_form),
            f"{format_count(len(emptied), 'page')} lost most of the text",
        ),
        (turned, files.done - pages.done, f"a page came in place of {format_count(len(turned), 'file')}"),
    ]
    losses = [
        (f"{what}, such as {lost[0]}", are_many(len(lost), checked)) for lost, checked, what in said if lost
    ]
    if outage := next((what for what, is_outage in losses if is_outage), None):
        return Judgement(outage)
    lost_links = _front_lost_its_links(view)
    counts_gone = prunes or lost_links
    if seen := pages.loss(counts_gone):
        return Judgement(seen)
    cut_short = cut_short or any(reason.category is SkipCategory.LIMIT for reason in site.manifest.reasons())
    if lost_links and (cut_short or pages.failed > pages.saved / 2):
        return Judgement("the start page has lost all its links, and the other pages could not be checked")
    return Judgement(files.loss(counts_gone), "; ".join(what for what, _ in losses) or None)


def are_many(losses: int, checked: int) -> bool:
    return any(losses >= fewest and losses > share * checked for fewest, share in _OUTAGES)


def _refresh_counts(site: SavedSite, run: int, prunes: bool) -> tuple[RefreshCounts, RefreshCounts]:
    pages, files = RefreshCounts("pages"), RefreshCounts("files")
    before = site.manifest.unchecked(run - 1)
    known_behind_a_login = {one.url for one in before if one.reason == SkipReason.SIGN_IN.code}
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
            elif first.reason is SkipReason.SIGN_IN and first.url not in known_behind_a_login:
                if first.status in REDIRECTS:
                    counts.targets["a sign-in form", State.FAILED] += 1
                else:
                    counts.replaced_by_a_form.append(first.url)
            elif end is not first and not end.pending:
                place = end.url if first.status in PERMANENT else end.url.partition("?")[0]
                counts.targets[place, end.state] += prunes or bool(site.manifest.held(first.url))
    return pages, files


def _replaced(view: SiteView) -> Iterator[tuple[Capture, Capture]]:
    for new in view.site.manifest.held_documents():
        if (old := view.document(new.url)) and (old.is_page or new.is_page):
            yield old, new


def _read(site: SavedSite, old: Capture, new: Capture) -> tuple[Fingerprint, Fingerprint] | None:
    rendered = bool(old.snapshot and new.snapshot)
    before, now = (site.document(capture, rendered) for capture in (old, new))
    return (Fingerprint(before), Fingerprint(now)) if before and now else None


def _losses(view: SiteView) -> tuple[list[Url], list[Url]]:
    """Return the pages that lose most of their own text, and the files that turn into pages."""
    turned, altered, emptied = [], [], []
    old_lines, new_forms = Counter[int](), Counter[int]()  # how many pages have each
    for old, new in _replaced(view):
        if not old.is_page:
            turned.append(new.url)
        elif not new.is_page:  # such as a notice in plain text
            emptied.append(new.url)
        elif versions := _read(view.site, old, new):
            before, now = versions
            if set(before.phrases).difference(now.phrases):
                altered.append(new.url)
            _count(old_lines, set(map(hash, before.phrases)))
            _count(new_forms, {_form(now, line) for line in now.phrases})
    pairs = ((view.document(url), view.site.manifest.held(url)) for url in altered)
    emptied += [
        new.url
        for old, new in pairs
        if old
        and new
        and (versions := _read(view.site, old, new))
        and is_emptied(*versions, old_lines, new_forms)
    ]
    return emptied, turned


def _count(counts: Counter[int], lines: set[int]) -> None:
    counts.update(lines if len(counts) < _MOST_LINES else lines & counts.keys())


def _form(page: Fingerprint, line: str) -> int:
    return hash(form_of_text(page.without_echo(line)))


def is_emptied(
    before: Fingerprint, now: Fingerprint, old_lines: Counter[int], new_forms: Counter[int]
) -> bool:
    """Return whether half of a page's own words are gone, with few of its own in their place.

    Words are its own if few other pages have their line. So a notice with a reference number gains nothing,
    while a table gains its new numbers.
    """
    had = _pairs([line for line in before.phrases if old_lines[hash(line)] < _FEWEST_ALIKE])
    if {*map(form_of_text, before.phrases)} <= {*map(form_of_text, now.phrases)}:  # only its values differ
        return False
    old_forms = {_form(before, line) for line in before.phrases}
    forms = ((line, _form(now, line)) for line in now.phrases)
    has = _pairs([line for line, form in forms if form in old_forms or new_forms[form] < _FEWEST_ALIKE])
    lost, gained = had - _pairs(now.phrases), has - _pairs(before.phrases)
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
    return {pair for words in map(words_of, lines) for pair in zip(["", *words], words, strict=False)}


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
