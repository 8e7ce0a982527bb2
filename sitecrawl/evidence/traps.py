"""Telling an endless supply of URLs from a site that is merely deep.

A page is compared with the one that led to it, and a streak counts how many in a row brought nothing
new. Only the page and its referrer matter, so the result is the same in any order and after a resume.

- Folders: a page that lies below its referrer and has the very same links, as written.
- Series: a page whose URL differs from its referrer's only in numbers, with the same links out of the
  series and about as many different words. A dated series is a calendar, and is given up sooner.
  Pagination that lists anything has new links on each page, and so no streak at all.
"""

import re
import zlib
from collections.abc import Callable, Sequence
from datetime import date

from sitecrawl.model import urls
from sitecrawl.model.records import Outlink, UrlRecord

FOLDER_STREAK, CALENDAR_STREAK, SERIES_STREAK = 3, 120, 1000
REPEATED_PARTS, PARTS, DEPTH = 5, 60, 20_000
_SERIES_FROM_DEPTH = 6  # reading a page's text is slow, and an endless series soon gets this deep
_DATED = re.compile(
    r"(?<!\d)\d{4}[-/._](?:0?[1-9]|1[0-2])(?!\d)|[?&](?:y|year|month|week|day|date)=|calendar", re.IGNORECASE
)
_YEAR = re.compile(r"(?<!\d)(\d{4})[-/._]\d\d?(?!\d)|[?&](?:y|year)=(\d{4})", re.IGNORECASE)


def signature(record: UrlRecord, links: Sequence[Outlink], text: Callable[[], str]) -> str:
    own = str(_checksum([link.written for link in links]))
    if record.depth < _SERIES_FROM_DEPTH or not _in_series(record.url, record.referrer or ""):
        return own
    others = _checksum([link.url for link in links if not _in_series(record.url, link.url)])
    words = len(set(re.findall(r"[^\W\d]+", text())))
    return f"{own} {others} {words}"


def streak(record: UrlRecord, referrer: UrlRecord | None) -> int:
    """Count the pages in a row that brought nothing new: negative for folders, positive for a series."""
    if not referrer or not referrer.signature:
        return 0
    own, before = record.signature.split(), referrer.signature.split()
    if own[0] == before[0] and _below(record.url, referrer.url):
        return min(referrer.streak, 0) - 1
    if len(own) == 1 or len(before) == 1 or own[1] != before[1]:
        return 0
    if _shape(record.url) != _shape(referrer.url):
        return max(referrer.streak, 0)  # another view of the same calendar
    return max(referrer.streak, 0) + 1 if abs(int(own[2]) - int(before[2])) <= 2 else 0


def trap(page: UrlRecord, url: str) -> str | None:
    """Return what sort of trap a link from `page` to `url` leads into, if any."""
    if page.streak <= -FOLDER_STREAK and _below(url, page.url):
        return "ever-deeper folders with the same links"
    if page.streak >= 2 and _DATED.search(url) and (page.streak >= CALENDAR_STREAK or _out_of_time(url)):
        return "an endless calendar"
    if page.depth >= DEPTH or (page.streak >= SERIES_STREAK and _in_series(page.url, url)):
        return "an endless series of pages"
    if url.count("/") + url.count("&") + url.count("%") > REPEATED_PARTS + 2:
        parts = re.findall(r"[^/?&]+", re.sub(r"%(25)*(2F|3F|26)", "/", urls.target(url)))
        named = [part for part in parts if not part.isdigit()]
        if len(named) - len(set(named)) > REPEATED_PARTS or urls.folder(url).count("/") > PARTS:
            return "a URL that keeps repeating itself"
    return None


def _checksum(texts: Sequence[str]) -> int:
    return zlib.crc32("\n".join(texts).encode("utf-8", "replace"))


def _shape(url: str) -> str:
    return re.sub(r"-?\d+", "0", url)


def _in_series(url: str, other: str) -> bool:
    return _shape(url) == _shape(other) or bool(_DATED.search(url) and _DATED.search(other))


def _below(url: str, other: str) -> bool:
    return len(urls.folder(url)) > len(urls.folder(other)) and url.startswith(urls.folder(other))


def _out_of_time(url: str) -> bool:
    year = _YEAR.search(url)
    return year is not None and not 1970 <= int(year[1] or year[2]) <= date.today().year + 5
