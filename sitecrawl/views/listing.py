"""The front page of a copy that has none of the site's own: it lists the starts, and what `only` has kept."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from sitecrawl.model import media
from sitecrawl.model.captures import Capture
from sitecrawl.model.formatting import format_count
from sitecrawl.model.urls import Url
from sitecrawl.storage.view import SiteView
from sitecrawl.views import page


class ListedFile(NamedTuple):
    url: Url
    name: str
    size: int
    words: str  # of the link to it
    page: Url | None  # that had the link


def is_needed(view: SiteView) -> bool:
    """Return whether no one page can stand for the copy, unless the site's own front page is saved."""
    return len(view.parts) > 1 or any(_lacks_start(view, part.start) for part in view.parts)


def _lacks_start(view: SiteView, start: Url) -> bool:
    """Return whether a start was only read for its links."""
    chain = view.site.manifest.chain(start)
    return bool(chain) and chain[-1].is_only_read


def render(view: SiteView, link_to: Callable[[Url], str]) -> str:
    """`link_to` gives the address of a saved document, as seen from this page."""
    found = (view.find(part.start) for part in sorted(view.parts, key=lambda part: part.start))
    starts = [start.capture for start in found if start]
    files = sorted(_files(view, lists_all=not starts), key=lambda file: (file.page or "", file.url))

    counted = [format_count(len(starts), "part")] if starts else []
    if files or not starts:
        counted.append(format_count(len(files), "file"))
    sentence = f"This copy has {' and '.join(counted)} of the site."
    return page.render(
        "listing.html",
        subject=view.site.layout.name,
        sentence=sentence,
        starts=starts,
        files=files,
        link_to=link_to,
    )


def _files(view: SiteView, lists_all: bool) -> Iterator[ListedFile]:
    """Yield the files of the parts whose pages are not kept, or all files."""
    manifest = view.site.manifest
    ledger = manifest.ledger_of(part for part in view.parts if _lacks_start(view, part.start))
    for file in manifest.files("NOT retired AND pruned IS NULL"):
        capture = file.capture
        record = ledger.record(capture.url)
        if not (record or lists_all) or not view.find(capture.url):
            continue
        listed = ListedFile(capture.url, _name(capture), capture.size, "", None)
        yield listed._replace(words=record.words or "", page=record.referrer) if record else listed


def _name(capture: Capture) -> str:
    return capture.stated_name or media.file_name(capture.url) or capture.url
