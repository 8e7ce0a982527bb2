"""What goes into an export: every address of one view of a site, with what it leads to."""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from sitecrawl.errors import CrawlError
from sitecrawl.parsing.urls import Url
from sitecrawl.storage.rows import Capture
from sitecrawl.storage.view import SiteView


class Entry(NamedTuple):
    """One address, and the document that it has or ends at."""

    url: Url
    capture: Capture
    fragment: str = ""  # that a redirect adds

    @property
    def is_redirect(self) -> bool:
        return self.capture.url != self.url


def entries(view: SiteView) -> Iterator[Entry]:
    """Yield each address that leads to a document, in the order of their URLs."""
    for url in view.site.manifest.addresses():
        if found := view.find(url):
            yield Entry(url, *found)


def open_body(view: SiteView, capture: Capture) -> BinaryIO:
    """Open a body, having checked it against its hash. An export never hides that a copy is damaged."""
    if not (place := view.site.body_file(capture.sha256)):
        raise damaged(capture)
    return place.open()


def damaged(capture: Capture) -> CrawlError:
    return CrawlError(
        f"the copy's body of {capture.url} is lost or damaged; saving the site again repairs it"
    )
