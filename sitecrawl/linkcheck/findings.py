"""What a check found, by cause. The terminal and every report format are made from this."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sitecrawl.config import UNPUBLISHED
from sitecrawl.model import urls
from sitecrawl.model.omissions import Omission


class Use(NamedTuple):
    """One link that has a cause's fault."""

    url: str  # with its fragment
    source: str  # the URL of the page that holds it
    file: str | None  # that page, in a folder
    line: int | None
    written: str
    text: str
    suggestion: str | None
    known: bool  # it is in the baseline, so it fails nothing
    path: str | None = None  # of the file that holds it, from the working folder
    is_in_source: bool = False  # `path`, `line` and `written` are those of the page's source
    is_indirect: bool = False  # it leads to `url` through a redirect of the site's
    lead: str = ""  # where to look for what is missing. Unlike a suggestion, it is not sure

    @property
    def holder(self) -> str:
        """The file or the page that a person is to open."""
        file = self.path if self.is_in_source else self.file
        return file or self.source

    @property
    def place(self) -> str:
        return f"{self.holder}:{self.line}" if self.line else self.holder


@dataclass
class Cause:
    """One thing to mend, such as a missing page, with all the links that suffer from it."""

    verdict: str
    sort: str  # "page", "anchor", "host" or "malformed"
    target: str  # the URL, with its fragment for an anchor; the origin for a host; as written if malformed
    reason: str
    status: int | None
    failing_since: str | None  # an ISO date and time
    uses: list[Use] = field(default_factory=list)
    in_template: bool = False  # most pages have it, so it is mended in one place

    @property
    def new_uses(self) -> list[Use]:
        return [use for use in self.uses if not use.known]


@dataclass
class Findings:
    """The result of one check."""

    start: str  # the URL, or the folder as it was typed
    is_folder: bool
    pages: int
    counts: dict[str, int]  # distinct URLs, by verdict, worst first
    failures: list[Cause]  # broken and missing-anchor: those with new uses first, then by number of links
    others: list[Cause]  # unverified and moved, which fail nothing
    orphans: list[str] = field(default_factory=list)  # pages that nothing links to
    dead_in_sitemap: list[str] = field(default_factory=list)
    mended: list[str] = field(default_factory=list)  # entries of the baseline that no longer fail
    fixed: list[str] | None = None  # with `fix`, a line for each mend
    unfixed: list[str] = field(default_factory=list)  # and one for each sure mend that it could not make
    unwritten: int = 0  # files that it could not change
    other_root: str = ""  # what to check instead, if the folder seems not to be its site's top
    unread: list[Omission] = field(default_factory=list)  # pages that a limit or a fault kept from the check
    stopped: str | None = None  # why the check ended early, if it did

    def name(self, cause: Cause) -> str:
        """Return what a person is to mend."""
        target = self.short(cause.target)
        if cause.sort == "host" or cause.target == "file:":
            return f"every link to {target}"
        return target

    def short(self, url: str) -> str:
        """Return a URL for a person to read: without the stand-in host of a folder that has no address."""
        return url.removeprefix(urls.origin(UNPUBLISHED))


def from_here(folder: Path) -> str:
    """Return a folder's path from the working folder, with "/", or else its absolute one."""
    path = folder.absolute()
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return path.as_posix()
