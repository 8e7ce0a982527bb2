"""The rows that have been listed, for de-duplication, the summary and the report."""

from collections import Counter, defaultdict
from typing import NamedTuple

from sitecrawl.items import Item
from sitecrawl.linkcheck import verdicts
from sitecrawl.linkcheck.occurrences import LinkOccurrence


class Source(NamedTuple):
    """Where a link stands, for a report."""

    page: str  # its URL, or its file in a folder
    line: int | None
    written: str
    text: str


class LinkTally:
    """Counts the rows of one run of extlinks, and keeps those that its summary or report needs."""

    def __init__(self, unique: bool, for_report: bool) -> None:
        self._unique = unique
        self._claimed: set[str | tuple[str, str]] = set()
        self._counted: set[str] = set()
        self._unlisted = 0  # URLs that are fine and have no row

        self.for_report = for_report
        self.rows = 0
        self.hosts: set[str] = set()  # other than the site's own
        self.verdicts: Counter[str] = Counter()  # of distinct URLs
        self.kept: list[Item] = []  # for a report, a row for each URL
        self.sources: defaultdict[str, list[Source]] = defaultdict(list)  # by URL

    @property
    def urls(self) -> int:
        return len(self._counted) + self._unlisted

    def key(self, url: str, source: str) -> str | tuple[str, str]:
        return url if self._unique else (url, source)

    def has(self, url: str, source: str) -> bool:
        return self.key(url, source) in self._claimed

    def has_counted(self, url: str) -> bool:
        return url in self._counted

    def claim(self, row: Item) -> bool:
        """Note a row, and return whether it is the first of its kind."""
        if self.has(row["url"], row["source"]):
            return False
        self._claimed.add(self.key(row["url"], row["source"]))
        return True

    def note(self, occurrence: LinkOccurrence) -> None:
        """Keep the places where a link stands, if a report will show them."""
        if not self.for_report:
            return

        page = occurrence.file or occurrence.source
        sources = self.sources[occurrence.address]
        for line, written, text in occurrence.places:
            shown = "" if written == occurrence.address else written
            sources.append(Source(page, line, shown, text))

    def count(self, row: Item) -> None:
        self.rows += 1
        if row["url"] in self._counted:
            return

        self._counted.add(row["url"])
        if not row["internal"] and row["host"]:
            self.hosts.add(row["host"])
        if "verdict" in row:
            self.verdicts[row["verdict"]] += 1
        if self.for_report:
            self.kept.append(row)

    def count_fine(self, urls: int) -> None:
        """Count addresses that are fine, and that nobody wants a row for."""
        self._unlisted += urls
        self.verdicts[verdicts.OK] += urls
