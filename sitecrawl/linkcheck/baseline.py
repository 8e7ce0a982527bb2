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

# Characters of a stray line that an error quotes.
_LONGEST_QUOTE = 80


def _read_entries(path: Path, may_be_missing: bool) -> set[str]:
    try:
        text = charsets.to_text(path.read_bytes(), "charset=utf-8")
    except OSError as error:
        is_missing = isinstance(error, FileNotFoundError)
        if is_missing and may_be_missing:
            return set()
        advice = "; `update_baseline=1` writes it" if is_missing else ""
        raise UsageError(f"cannot read the baseline {path}: {error.strerror}{advice}") from None

    lines = map(str.strip, text.splitlines())
    entries = {line for line in lines if line and not line.startswith("#")}

    strays = [entry for entry in entries if _ARROW not in entry]
    if strays:
        quoted = min(strays)[:_LONGEST_QUOTE]
        raise UsageError(f"{path} is no baseline: this line is not PAGE -> LINK: {quoted}")
    return entries


class Baseline:
    """The entries of one file, and those that this check has met."""

    def __init__(self, path: Path, config: CrawlConfig) -> None:
        self._path = path
        self._origin = urls.origin(config.start)
        self._root = urls.folder(config.start)
        self._updating = config.arguments.update_baseline
        self._of_a_folder = bool(config.folder)

        self._known = _read_entries(path, may_be_missing=self._updating)
        self._failing: set[str] = set()
        self._doubtful: set[str] = set()

    def _short(self, url: str) -> str:
        if url.startswith(self._origin + "/"):
            url = url.removeprefix(self._origin)
        return printable(url)

    def _entry(self, link: LinkOccurrence) -> str:
        """Return a link's line, in the spelling that the file has for it if it has one."""
        page = printable(link.file) if link.file else self._short(link.source)
        if page.startswith("#"):  # it would be read as a comment
            page = "./" + page

        # A folder's baseline names pages by their files, and holds for its preview too.
        path = printable(unquote(link.source.removeprefix(self._root)))
        spellings = (page, self._short(link.source), path, f"{path}index.html", f"{path}.html")
        target = self._short(link.address)
        entries = [f"{spelling}{_ARROW}{target}".strip() for spelling in spellings]

        for entry in entries:
            if entry in self._known:
                return entry
        return entries[0]

    def excuses(self, link: LinkOccurrence) -> bool:
        """Note a failing link, and return whether it is known."""
        entry = self._entry(link)
        self._failing.add(entry)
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
        if not self._of_a_folder and not page.startswith(("/", "http")):
            return False  # a crawl does not reach every file of a folder

        base = urls.Base(self._root)
        page_url = base.url_of(page)
        if is_narrowed:
            record = crawl.frontier.get(page_url) if page_url else None
            if not record or not record.status:
                return False  # it may lie behind a page that was left out

        without_index = base.url_of(page.removesuffix("index.html") or "./")
        for url in (page_url, without_index):
            if url and url != self._root and crawl.scope.refuses(url, Kind.LINK) in _CHOSEN_OUT:
                return False
        return not crawl.scope.barred(base.url_of(link) or link)

    def write(self, mended: list[str]) -> int:
        """Write the file anew, and return the number of its entries."""
        entries = sorted(self._failing | (self._known - set(mended)))
        write_whole(self._path, _HEAD + "".join(f"{entry}\n" for entry in entries))
        return len(entries)
