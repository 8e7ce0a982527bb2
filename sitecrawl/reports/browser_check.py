"""What `verify --browser` found, by cause: as lines for a terminal, and as a page with pictures."""

import base64
from collections.abc import Callable, Iterator
from html import escape
from typing import TYPE_CHECKING, NamedTuple

from sitecrawl.model.formatting import format_count, printable, shortened
from sitecrawl.model.outcome import ComparedPage
from sitecrawl.views import page

if TYPE_CHECKING:
    from sitecrawl.browser.check import TriedPage

DAMAGED = "the copy is damaged. The browser opened what is stored, so it saw no damage to the folder."
_ADVICE = (
    "Save the site again with `complete=1`: that fetches whatever of this your arguments and the site allow."
)


class SiteCheck(NamedTuple):
    """The pages that were tried of one site."""

    name: str
    tried: "list[TriedPage]"
    pages: int  # in the copy

    @property
    def faulty(self) -> int:
        return sum(any(problem.is_fault for problem in tried.problems) for tried in self.tried)

    def sentence(self) -> str:
        found = (
            f"{self.faulty:,} of them {'lacks files or fails' if self.faulty == 1 else 'lack files or fail'}"
            if self.faulty
            else "none lacks anything that the site had"
        )
        which = "" if len(self.tried) == self.pages else ", a sample of each template"
        return (
            f"{len(self.tried):,} of {format_count(self.pages, 'page')} opened in Chromium{which}: {found}."
        )

    def by_cause(self) -> dict[tuple[bool, str], dict[str, list[str]]]:
        """Return each URL or message with the pages that had it, by cause, the copy's faults first."""
        found: dict[tuple[bool, str], dict[str, list[str]]] = {}
        for tried in self.tried:
            for problem in tried.problems:
                alike = found.setdefault((not problem.is_fault, problem.cause), {})
                alike.setdefault(problem.what, []).append(tried.url)
        return dict(sorted(found.items()))

    def lines(self, shown: int | None) -> Iterator[str]:
        yield f"{self.name}: {self.sentence()}"
        for (_, cause), found in self.by_cause().items():
            yield f"  {len(found):,} {cause}"
            yield from (
                printable(f"      {shortened(what)} (on {shortened(pages[0])})")
                for what, pages in [*found.items()][:shown]
            )
            if shown and len(found) > shown:
                yield f"      and {len(found) - shown:,} more (--all names them)"
        if self.faulty:
            yield _ADVICE


def html(checks: list[SiteCheck], damage: list[str], format_hints: Callable[[str], str]) -> str:
    listed = "".join(f"<li>{escape(format_hints(line))}" for line in damage)
    parts = (
        [f"<details class=card open><summary>The damage</summary><ul>{listed}</ul></details>"]
        if damage
        else []
    )
    for check in checks:
        for (harmless, cause), found in check.by_cause().items():
            rows = "".join(
                f"<li>{page.link(what)} <span class=soft>on {', '.join(map(page.link, pages))}</span>"
                for what, pages in found.items()
            )
            title = escape(f"{len(found):,} {format_hints(cause)}")
            parts.append(
                f"<details class=card {'' if harmless else 'open'}><summary>"
                f"{title}</summary><ul>{rows}</ul></details>"
            )
        worst_first = sorted(
            check.tried, key=lambda tried: -sum(problem.is_fault for problem in tried.problems)
        )
        parts.append(
            f"<h2>Pages tried of {escape(check.name)}</h2><div class=gallery>"
            f"{''.join(_figure(tried, bool(damage)) for tried in worst_first)}</div>"
        )
    faulty = any(check.faulty for check in checks)
    sentence = " ".join(check.sentence() for check in checks)
    if damage:
        sentence = f"{DAMAGED} {sentence}" if faulty else DAMAGED
    sentence = format_hints(f"{sentence} {_ADVICE}" if faulty else sentence)
    names = ", ".join(check.name for check in checks)
    return page.document(
        "Browser check",
        names,
        page.dated(sentence),
        "bad" if faulty or damage else "good",
        "".join(parts),
    )


def _figure(tried: "TriedPage", is_damaged: bool) -> str:
    faults = [problem.what for problem in tried.problems if problem.is_fault]
    tone, word = ("plain", "as stored") if is_damaged else ("good", "whole")
    badge = (
        f"<span class='badge {'bad' if faults else tone}'>"
        f"{format_count(len(faults), 'fault') if faults else word}</span>"
    )
    picture = _picture(tried.look.screenshot if tried.look else b"", "The page in the copy")
    listed = "".join(f"<li>{escape(shortened(what))}" for what in faults)
    caption = f"<figcaption>{badge} {page.link(tried.url)}<ul class=soft>{listed}</ul></figcaption>"
    return f"<figure class=card>{picture}{caption}</figure>"


def _picture(jpeg: bytes, what: str) -> str:
    return (
        f'<img alt="{what}" src="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}">' if jpeg else ""
    )


def side_by_side(pages: list[ComparedPage]) -> str:
    """Return markup that shows each page beside its original, those that differ first."""
    figures = []
    for one in sorted(pages, key=lambda one: not one.differences):
        badge = "bad'>differs" if one.differences else "good'>alike"
        listed = "".join(f"<li>{escape(what)}" for what in one.differences)
        figures.append(
            f"<figure class=card><figcaption><span class='badge {badge}</span> {page.link(one.url)}"
            f"<ul class=soft>{listed}</ul></figcaption>"
            f"{_picture(one.original, 'The original')}{_picture(one.copy, 'The copy')}</figure>"
        )
    opened = " open" if any(one.differences for one in pages) else ""
    heading = "<summary>The original on the left, and the copy on the right</summary>"
    return f"<details class=pairs{opened}>{heading}{''.join(figures)}</details>" if pages else ""
