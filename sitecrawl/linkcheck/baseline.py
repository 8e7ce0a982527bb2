"""The file of known failures: one line for each link on each page, sorted, with no line numbers.

The site's own addresses are written from the root, so the file holds wherever the site is served.
"""

from pathlib import Path
from urllib.parse import unquote

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.linkcheck.occurrences import LinkOccurrence
from sitecrawl.model import urls
from sitecrawl.model.errors import UsageError
from sitecrawl.model.formatting import printable
from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import SkipReason
from sitecrawl.parsing import charsets
from sitecrawl.storage.disk import write_whole

_ARROW = " -> "
_CHOSEN_OUT = {
    SkipReason.EXCLUDED,
    SkipReason.FILTERED,
    SkipReason.NOT_INCLUDED,
    SkipReason.OUTSIDE_PATH,
    SkipReason.ROBOTS,
}
_HEAD = "# Known link failures, as PAGE -> LINK. sitecrawl rewrites this file with --update-baseline.\n"


class Baseline:
    """The entries of one file, and those that this check has met."""

    def __init__(self, path: Path, config: CrawlConfig) -> None:
        start, updating = config.start, config.arguments.update_baseline
        self._path, self._origin, self._updating = path, urls.origin(start), updating
        self._root, self._of_a_folder = urls.folder(start), bool(config.folder)
        self._failing: set[str] = set()
        self._doubtful: set[str] = set()
        try:
            lines = charsets.to_text(path.read_bytes(), "charset=utf-8").splitlines()
        except OSError as error:
            if not (updating and isinstance(error, FileNotFoundError)):
                advice = "; `update_baseline=1` writes it" if isinstance(error, FileNotFoundError) else ""
                raise UsageError(f"cannot read the baseline {path}: {error.strerror}{advice}") from None
            lines = []
        self._known = {line for line in map(str.strip, lines) if line and not line.startswith("#")}
        if stray := min((line for line in self._known if _ARROW not in line), default=None):
            raise UsageError(f"{path} is no baseline: this line is not PAGE -> LINK: {stray[:80]}")

    def _short(self, url: str) -> str:
        return printable(url.removeprefix(self._origin) if url.startswith(self._origin + "/") else url)

    def _entry(self, link: LinkOccurrence) -> str:
        page = printable(link.file) if link.file else self._short(link.source)
        if page.startswith("#"):  # it would be read as a comment
            page = "./" + page
        # A folder's baseline names pages by their files, and holds for its preview too.
        below = printable(unquote(link.source.removeprefix(self._root)))
        pages = (page, self._short(link.source), below, f"{below}index.html", f"{below}.html")
        entries = [f"{one}{_ARROW}{self._short(link.address)}".strip() for one in pages]
        return next((entry for entry in entries if entry in self._known), entries[0])

    def excuses(self, link: LinkOccurrence) -> bool:
        """Note a failing link, and return whether it is known."""
        self._failing.add(entry := self._entry(link))
        return self._updating or entry in self._known

    def note_unverified(self, link: LinkOccurrence) -> None:
        self._doubtful.add(self._entry(link))

    def mended(self, crawl: Crawl) -> list[str]:
        """Return the entries that no longer fail, after a check of all that is in its scope."""
        gone = self._known - self._failing - self._doubtful
        is_narrowed = not self._of_a_folder and not _CHOSEN_OUT.isdisjoint(crawl.frontier.reasons())
        return sorted(entry for entry in gone if self._was_checked(entry, crawl, is_narrowed))

    def _was_checked(self, entry: str, crawl: Crawl, is_narrowed: bool) -> bool:
        page, _, link = entry.partition(_ARROW)
        if not (self._of_a_folder or page.startswith(("/", "http"))):
            return False  # a crawl does not reach every file of a folder
        url_of, scope = urls.Base(self._root).url_of, crawl.scope
        if is_narrowed and not (
            (url := url_of(page)) and (record := crawl.frontier.get(url)) and record.status
        ):
            return False  # it may lie behind a page that was left out
        pages = filter(None, map(url_of, (page, page.removesuffix("index.html") or "./")))
        reasons = {scope.refuses(url, Kind.LINK) for url in pages if url != self._root}
        return reasons.isdisjoint(_CHOSEN_OUT) and not scope.barred(url_of(link) or link)

    def write(self, mended: list[str]) -> int:
        entries = sorted(self._failing | (self._known - set(mended)))
        write_whole(self._path, _HEAD + "".join(f"{entry}\n" for entry in entries))
        return len(entries)
