"""Telling pages apart by what they run, so that the browser sees a few of each sort."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from sitecrawl.model.messages import Rendering
from sitecrawl.model.urls import Base, Url

Template = frozenset[str | bytes]

_SCRIPT = re.compile(rb"<script\b([^>]*)>(.*?)</script", re.DOTALL | re.IGNORECASE)
_STYLESHEET = re.compile(rb"<link\b([^>]*stylesheet[^>]*)>", re.IGNORECASE)
_ADDRESS = re.compile(rb"""\s(?:src|href)\s*=\s*["']?([^"'\s?>]+)""", re.IGNORECASE)
_DATA_IN_CODE = re.compile(rb""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^A-Za-z]""")
# What a script that all pages share may act on, so that only some pages load more. Each pattern begins with
# a fixed character, which makes the search several times quicker than one pattern for all.
_SCRIPT_TARGETS = (
    re.compile(rb"<(?:canvas|video|audio|[a-z]++-[a-z-]+)"),
    # A control is known by its first class, or else by its words.
    re.compile(rb"""<(?:button|select)\b(?:[^<>]*?class=["']?[A-Za-z_-]+|[^<>]*>[^<\d]{0,30})"""),
    re.compile(rb""" (?:data-[a-z-]+|onload|on(?:click|change)=["']?[\w.]*)"""),
    re.compile(rb"""m(?<=["' ]m)(?:ath|ermaid)["' ]"""),
)

# A template's first pages. If the browser finds something in each of this many, it gets all the rest.
_TRIALS = 2

# Pages whose controls bring only what is known, after those of one have brought more. A menu does that.
_MOST_PAGES_REPEATING = 2

# Pages of a site that are compared with their copies.
_MOST_COMPARED = 40

# Letters of each inline script that count towards a template.
_CODE_LETTERS = 200


def template(url: str, body: bytes) -> Template:
    """Return what the pages of one template share: scripts, styles, and the words of inline code."""
    shared: set[str | bytes] = set()
    tags = _STYLESHEET.findall(body)
    for tag, code in _SCRIPT.findall(body):
        if b"ld+json" not in tag:
            tags.append(tag)
            shared.add(_DATA_IN_CODE.sub(b"", code)[:_CODE_LETTERS])

    base = Base(url)
    for tag in tags:
        if address := _ADDRESS.search(tag):
            shared.add(base.url_of(address[1].decode("latin-1")) or "")
    return frozenset(shared)


@dataclass
class _Score:
    """What the browser has found in the pages of one template."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    targets: set[bytes] = field(default_factory=set)
    tried: int = 0
    finds: int = 0  # pages in which it found something
    needs_snapshots: bool = False
    press_finds: int = 0  # pages in which a control brought something
    repeats: int = 0  # pages since the first of those in which controls brought only what was known
    pages: list[Url] = field(default_factory=list)
    passed_over: list[Url] = field(default_factory=list)

    @property
    def has_fruitful_controls(self) -> bool:
        return self.press_finds >= _TRIALS or (self.press_finds > 0 and self.repeats < _MOST_PAGES_REPEATING)


class PageChooser:
    """Puts a page of each template in the browser, and all of those in which that finds something."""

    def __init__(self, every_page: bool, is_known: Callable[[Url], object]) -> None:
        self._every_page = every_page
        self._is_known = is_known
        self._scores: defaultdict[Template, _Score] = defaultdict(_Score)
        self._found: set[str] = set()  # the URLs that only the browser has found
        self.originals: dict[Url, Rendering] = {}  # the pages that the copy is compared with

    @property
    def passed_over(self) -> list[Url]:
        """One page of each template that the browser has not seen whole."""
        return [score.passed_over[-1] for score in self._scores.values() if score.passed_over]

    def passed_over_like(self, urls: set[Url]) -> list[Url]:
        """Return the pages that the browser has not seen, of the templates of some pages."""
        return [url for score in self._scores_of(urls) for url in score.passed_over]

    def pages_like(self, urls: set[Url]) -> list[Url]:
        """Return all pages of the templates of some pages."""
        return [url for score in self._scores_of(urls) for url in score.pages]

    def _scores_of(self, urls: set[Url]) -> list[_Score]:
        return [score for score in self._scores.values() if not urls.isdisjoint(score.pages)]

    async def consider(self, url: Url, body: bytes, render: Callable[[bool], Awaitable[Rendering]]) -> None:
        """Render a page if that may add something. `render` is told whether the page is to be compared.

        A template's first page is a trial, and so is the next if that had a find: a URL that only the
        browser found, or a failure. All the rest are rendered if every trial had one, or once a page needs
        its snapshot, or while their controls bring something. Otherwise only a page with a script target that
        is new to its template is.
        """
        score = self._scores[template(url, body)]
        score.pages.append(url)
        targets = {target for pattern in _SCRIPT_TARGETS for target in pattern.findall(body)}

        # Pages that add to the score take turns, as each decides what becomes of the next.
        async with score.turn:
            renders_all = self._every_page or score.needs_snapshots or score.finds >= _TRIALS
            each_had_a_find = score.finds == score.tried
            is_trial = score.tried < _TRIALS and (renders_all or each_had_a_find)
            has_new_targets = not targets <= score.targets

            if is_trial or (has_new_targets and not renders_all):
                score.targets |= targets
                is_compared = len(self.originals) < _MOST_COMPARED
                rendering = await render(is_compared)
                self._note(url, score, rendering, is_trial)
                return

        if renders_all or score.has_fruitful_controls:
            self._note_presses(score, await render(False))
        else:
            score.passed_over.append(url)

    def _note_presses(self, score: _Score, rendering: Rendering) -> None:
        unknown = {loaded for loaded in rendering.pressed_for - self._found if not self._is_known(loaded)}
        self._found |= unknown
        if unknown:
            score.press_finds += 1
        elif rendering.pressed_for and score.press_finds:
            score.repeats += 1

    def _note(self, url: Url, score: _Score, rendering: Rendering, is_trial: bool) -> None:
        unknown = {loaded for loaded in rendering.unnamed - self._found if not self._is_known(loaded)}
        self._note_presses(score, rendering)
        self._found |= unknown

        score.tried += 1
        score.needs_snapshots |= rendering.adds
        # Only a template's first pages count. A later one was rendered for an element that others lack.
        if is_trial and (unknown or rendering.failure):
            score.finds += 1

        if rendering.look:
            self.originals[url] = rendering
