"""What goes into an export: every address of one view of a site, with what it leads to."""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from sitecrawl.arguments import Arguments
from sitecrawl.crawling.guesses import looks_like_a_file
from sitecrawl.model import media, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.urls import Url
from sitecrawl.storage.view import Found, SiteView

_IS_TRACKING = urls.named_like(Arguments().drop_params)


class Entry(NamedTuple):
    """One address, and the document that it has or ends at."""

    url: Url
    capture: Capture
    fragment: str = ""  # that a redirect adds

    @property
    def is_redirect(self) -> bool:
        return self.capture.url != self.url

    @property
    def stated_name(self) -> str:
        """The name that the server gave a download, if it gave one."""
        header = self.capture.header("content-disposition")
        return (
            media.disposition_name(header)
            if header and self.capture.media_type not in media.DOCUMENTS
            else ""
        )


def entries(view: SiteView) -> Iterator[Entry]:
    """Yield each address that leads to a document, in the order of their URLs."""
    for url in view.site.manifest.addresses():
        if found := view.find(url):
            yield Entry(url, *found)


def identity(view: SiteView, url: Url) -> Url:
    """Return a link's URL as a save would have recorded it: without tracking, session ids and time stamps."""
    return view.noise.strip(urls.without_parameters(url, _IS_TRACKING))


def linked(view: SiteView, url: Url) -> tuple[Found, str] | None:
    """Return the document that a link leads to, and the "?query" that is not what chooses it."""
    if found := view.find(url) or view.find(identity(view, url)):
        return found, ""
    # A static file's query is for its scripts, or only defeats a cache.
    address, _, query = url.partition("?")
    is_static = address.endswith((".html", ".htm")) or looks_like_a_file(address)
    return (found, "?" + query) if query and is_static and (found := view.find(Url(address))) else None


def open_body(view: SiteView, capture: Capture) -> BinaryIO:
    """Open a body, having checked it against its hash. An export never hides that a copy is damaged."""
    if not (place := view.site.body_file(capture.sha256)):
        raise damaged(capture)
    return place.open()


def damaged(capture: Capture) -> CrawlError:
    return CrawlError(
        f"the copy's body of {capture.url} is lost or damaged; saving the site again repairs it"
    )
