"""What `verify --browser` found, by cause: as lines for a terminal, and as a page with pictures."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from sitecrawl.model.formatting import format_count, printable, shortened
from sitecrawl.views import page

if TYPE_CHECKING:
    from sitecrawl.browser.check import TriedPage

DAMAGED = "the copy is damaged. The browser opened what is stored, so it saw no damage to the folder."
_ADVICE = (
    "Save the site again with `complete=1`: that fetches whatever of this your arguments and the site allow."
)
# Pages with a fault that are named, without --all.
_MOST_PAGES_NAMED = 30


class _ProblemCause(NamedTuple):
    """Why pages had a problem. The copy's own faults sort first."""

    is_harmless: bool
    text: str


class SiteCheck(NamedTuple):
    """The pages that were tried of one site, and those of its other pages that lack files."""

    name: str
    tried: "list[TriedPage]"
    pages: int  # in the copy

    @property
    def faulty(self) -> int:
        """The number of pages that have a fault."""
        return sum(_count_faults(tried) > 0 for tried in self.tried)

    @property
    def opened(self) -> "list[TriedPage]":
        return [tried for tried in self.tried if tried.was_opened]

    def sentence(self) -> str:
        opened = f"{len(self.opened):,} of {format_count(self.pages, 'page')} opened in Chromium"
        if len(self.opened) != self.pages:
            opened += ", a sample of each template"

        faulty = sum(_count_faults(tried) > 0 for tried in self.opened)
        if not self.faulty:
            result = "none lacks anything that the site had"
        elif faulty == 1:
            result = "1 of them lacks files or fails"
        else:
            result = f"{faulty:,} of them lack files or fail"

        if others := self.faulty - faulty:
            result += f", and files are missing from {format_count(others, 'other page')}"
        return f"{opened}: {result}."

    def by_cause(self) -> dict[_ProblemCause, dict[str, list[str]]]:
        """Return each URL or message with the pages that had it, by cause, the copy's faults first."""
        causes: dict[_ProblemCause, dict[str, list[str]]] = {}
        for tried in self.tried:
            for problem in tried.problems:
                problems = causes.setdefault(_ProblemCause(not problem.is_fault, problem.cause), {})
                problems.setdefault(problem.what, []).append(tried.url)
        return dict(sorted(causes.items()))

    def worst_first(self) -> "list[TriedPage]":
        return sorted(self.opened, key=_count_faults, reverse=True)

    def lines(self, shown: int | None) -> Iterator[str]:
        """Yield the lines for a terminal. `shown` limits the examples of each cause."""
        yield f"{self.name}: {self.sentence()}"

        for cause, problems in self.by_cause().items():
            yield f"  {len(problems):,} {cause.text}"
            for problem, pages in islice(problems.items(), shown):
                yield printable(f"      {shortened(problem)} (on {shortened(pages[0])})")
            if shown and len(problems) > shown:
                yield f"      and {len(problems) - shown:,} more (--all names them)"

        if self.faulty:
            yield from self._faulty_lines(_MOST_PAGES_NAMED if shown else None)
            yield _ADVICE

    def _faulty_lines(self, shown: int | None) -> Iterator[str]:
        yield "  The pages that lack files or fail:"
        faulty = (tried for tried in self.tried if _count_faults(tried))
        for tried in islice(faulty, shown):
            yield printable(f"      {shortened(tried.url)}")
        if shown and self.faulty > shown:
            yield f"      and {self.faulty - shown:,} more (--all names them)"


def _count_faults(tried: "TriedPage") -> int:
    return sum(problem.is_fault for problem in tried.problems)


def html(checks: list[SiteCheck], damage: list[str], format_hints: Callable[[str], str]) -> str:
    has_faults = any(check.faulty for check in checks)

    sentences = [DAMAGED] if damage else []
    if has_faults or not damage:
        sentences += [check.sentence() for check in checks]
    if has_faults:
        sentences.append(_ADVICE)

    return page.render(
        "reports/browser_check.html",
        subject=", ".join(check.name for check in checks),
        sentence=page.dated(format_hints(" ".join(sentences))),
        tone="bad" if has_faults or damage else "good",
        checks=checks,
        damage=damage,
        format_hints=format_hints,
    )
