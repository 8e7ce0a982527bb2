"""A site is the sum of its starts. Each start is a part, with its own arguments, ledger and verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sitecrawl.model import urls
from sitecrawl.model.urls import Url

# The id of the ledger that lists what imported archives lack. No part has it.
IMPORTS = 0
# As `Part.unfinished`: its copy is unfinished, but no run may go on with its pass.
ABANDONED = {"refused": True}
# The arguments that only make a save smaller.
_NARROWING = ("include", "max_pages", "max_depth", "max_time", "max_total")
_WITHIN_THE_HOST = (("scope", "page"), ("scope", "path"), ("scope", "host"))


@dataclass
class Part:
    """One start of a site, as it was last saved."""

    id: int
    start: Url
    run: int = 0  # the last that saved it
    invocation: dict[str, Any] | None = None  # an `Invocation`; None if its release stored none
    is_whole_site: bool = False  # no argument keeps it from any page of the site
    unfinished: dict[str, Any] | None = None  # the `passes.shape` of its open pass, or `ABANDONED`
    resumed: bool = False  # its last run went on with an earlier one's pass
    login: str = ""  # a mark of who was signed in for its last finished pass
    signed_in: bool = False
    member: Url | bool | None = None  # a page that showed the site to take the login; None if not recorded
    result: dict[str, Any] | None = None  # of its last run: sentence, tone, state and gaps

    @property
    def can_resume(self) -> bool:
        return bool(self.unfinished) and self.unfinished != ABANDONED


def with_start(parts: Sequence[Part], start: Url) -> Part:
    """Return the part that has a start, over either scheme, or else a new one."""
    for part in parts:
        if urls.target(part.start) == urls.target(start):
            part.start = start
            return part
    return Part(max((part.id for part in parts), default=IMPORTS) + 1, start)


def main(parts: Sequence[Part]) -> Part:
    """Return the part whose start stands for the site: the one nearest to the top, or else the first."""
    return min(parts, key=lambda part: (_levels(part.start), part.id))


def _levels(url: Url) -> int:
    path, mark, _ = urls.target(url).partition("?")
    return path.rstrip("/").count("/") + len(mark)


def covering(part: Part, parts: Sequence[Part]) -> Part | None:
    """Return another part whose refresh does all that this one's would.

    A save of the whole site also asks for each saved page that nothing links to, and so for every start.
    """
    alike = [other for other in parts if other.is_whole_site and _manner(other) == _manner(part)]
    widest = main(alike) if alike else part
    return widest if widest.id != part.id else None


def _manner(part: Part) -> dict[str, Any]:
    """Return how a part is saved, apart from how much of the site it takes."""
    invocation = dict(part.invocation or {"unknown": part.id})
    invocation["arguments"] = {
        name: value
        for name, value in invocation.get("arguments", {}).items()
        if name not in _NARROWING and (name, value) not in _WITHIN_THE_HOST
    }
    return invocation
