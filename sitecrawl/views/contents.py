"""What the exports share: every address of one view of a site, and the bodies that those lead to."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from typing import NamedTuple, NoReturn

from sitecrawl.crawling.outlinks import OutlinkFinder
from sitecrawl.model import media, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.records import Outlink
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.secrets import ids_in, without_form_tokens
from sitecrawl.storage.bodies import StoredBody
from sitecrawl.storage.view import Found, Match, SiteView
from sitecrawl.views.rewrite import Place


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
            yield Entry(url, found.capture, found.fragment)


def documents(view: SiteView) -> dict[Url, int]:
    """Return the addresses that have a document of their own, each with the bytes that are parsed."""
    own = (entry.capture for entry in entries(view) if not entry.is_redirect)
    return {one.url: one.size if one.media_type in media.DOCUMENTS else 0 for one in own}


def nearest(view: SiteView) -> Callable[[Url], Found | None]:
    """Return `view.nearest` for a view that no longer changes. Most links elsewhere then cost no query."""
    hosts = {*urls.twins(view.start), *map(urls.host, view.site.manifest.origins())}
    cached = lru_cache(10_000)(view.nearest)
    return lambda url: cached(url) if urls.host(url) in hosts else None


def places(view: SiteView, paths: Mapping[Url, str]) -> Callable[[Url], Place | None]:
    """Return the function that says where a link leads in an export whose documents have these paths."""
    find = nearest(view)

    @lru_cache(maxsize=10_000)
    def place(url: Url) -> Place | None:
        found = find(url)
        if not found or found.match in (Match.PAGE_QUERY, Match.ROUTE) or found.capture.url not in paths:
            return None
        query = "".join(url.partition("?")[1:]) if found.match is Match.FILE_QUERY else ""
        return Place(paths[found.capture.url], found.fragment, query)

    return place


def outlinks(view: SiteView, capture: Capture) -> list[Outlink]:
    """Return what a document leads to. Only its latest version has that stored."""
    if capture.links or not (found := view.site.document(capture)):
        return capture.outlinks()
    return OutlinkFinder(signed_in=False, own_anchors=False, guesses=False).of_document(found)


def body(view: SiteView, capture: Capture) -> StoredBody:
    """Return a body, less a page's form tokens. An export never hides that a copy is damaged."""
    found = view.site.body(capture) or _lost(view, capture)
    return StoredBody.of(_publishable(view, found.read())) if capture.is_page else found


def document(view: SiteView, capture: Capture, snapshot: bool) -> Document:
    edit = partial(_publishable, view) if capture.is_page else None
    return view.site.document(capture, snapshot, edit) or _lost(view, capture)


def _publishable(view: SiteView, markup: bytes) -> bytes:
    of_a_member = bool(view.fact("signed_in"))
    return without_form_tokens(markup, of_a_member, _ids_in_paths(view) if of_a_member else ())


@lru_cache(maxsize=1)
def _ids_in_paths(view: SiteView) -> set[str]:
    return {one for entry in entries(view) for one in ids_in(entry.url.partition("?")[0])}


def _lost(view: SiteView, capture: Capture) -> NoReturn:
    advice = f"`verify={view.site.layout.root}` says what can be done"
    raise CrawlError(f"the copy's body of {capture.url} is lost or damaged; {advice}")
