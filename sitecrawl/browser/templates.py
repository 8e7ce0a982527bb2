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
# A script that every page has may act only on these.
_SCRIPT_TARGET = re.compile(
    rb"""<(?:canvas|video|audio|[a-z]+-[a-z-]+)| data-[a-z-]+|["' ](?:math|mermaid)["' ]| onload"""
)
_TRIALS, _MOST_COMPARED = 2, 40


def template(url: str, body: bytes) -> Template:
    """Return what the pages of one template share: scripts, styles, and the words of inline code."""
    scripts, base = [found for found in _SCRIPT.findall(body) if b"ld+json" not in found[0]], Base(url)
    named = map(_ADDRESS.search, [*(tag for tag, _ in scripts), *_STYLESHEET.findall(body)])
    files = (base.url_of(found[1].decode("latin-1")) or "" for found in named if found)
    return frozenset([*files, *(_DATA_IN_CODE.sub(b"", code)[:200] for _, code in scripts)])


@dataclass
class _Score:
    """What the browser has found in the pages of one template."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    targets: set[bytes] = field(default_factory=set)
    tried: int = 0
    finds: int = 0  # pages in which it found something
    needs_snapshots: bool = False
    last_passed_over: Url | None = None


class PageChooser:
    """Puts a page of each template in the browser, and all of those in which that finds something."""

    def __init__(self, every_page: bool, is_known: Callable[[Url], object]) -> None:
        self._every_page, self._is_known = every_page, is_known
        self._scores: defaultdict[Template, _Score] = defaultdict(_Score)
        self._found: set[str] = set()
        self.originals: dict[Url, Rendering] = {}  # the pages that the copy is compared with

    @property
    def passed_over(self) -> list[Url]:
        """One page of each template that the browser has not seen whole."""
        return [score.last_passed_over for score in self._scores.values() if score.last_passed_over]

    async def consider(self, url: Url, body: bytes, render: Callable[[bool], Awaitable[Rendering]]) -> None:
        """Render a page if that may add something. `render` is told whether the page is to be compared."""
        score, targets = self._scores[template(url, body)], set(_SCRIPT_TARGET.findall(body))
        async with score.turn:
            renders_all = self._every_page or score.needs_snapshots or score.finds >= _TRIALS
            is_early = score.tried < _TRIALS and (renders_all or score.finds == score.tried)
            if is_early or not (renders_all or targets <= score.targets):
                score.targets |= targets
                self._note(url, score, await render(len(self.originals) < _MOST_COMPARED), is_early)
                return
        if renders_all:
            await render(False)
        else:
            score.last_passed_over = url

    def _note(self, url: Url, score: _Score, rendering: Rendering, is_early: bool) -> None:
        unknown = {one for one in rendering.unnamed - self._found if not self._is_known(one)}
        self._found |= unknown
        score.tried += 1
        # Only a template's first pages count. A later one was rendered for an element that others lack.
        score.finds += is_early and bool(unknown or rendering.failure)
        score.needs_snapshots |= rendering.adds
        if rendering.look:
            self.originals[url] = rendering
