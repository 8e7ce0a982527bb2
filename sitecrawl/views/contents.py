"""Every address of one view of a site, and the bodies that those lead to.

The exports, `serve` and the archive share it.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from typing import NamedTuple

from sitecrawl.crawling.outlinks import OutlinkFinder
from sitecrawl.model import limits, media, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.records import Outlink
from sitecrawl.model.urls import Url
from sitecrawl.parsing import charsets, tokens, xml
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.secrets import ids_in
from sitecrawl.storage.bodies import StoredBody
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import Found, Match, SiteView
from sitecrawl.views.rewrite import Place

# Addresses whose document, or whose place in an export, stays in memory.
_MOST_CACHED = 10_000
# What a link in an export may lead to. The other matches need a server to judge or to answer them.
_LINKABLE = Match.RESOLVED | Match.SPELLING | Match.FILE_QUERY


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
    sizes = {}
    for entry in entries(view):
        if not entry.is_redirect:
            sizes[entry.url] = entry.capture.size if entry.capture.media_type in media.DOCUMENTS else 0
    return sizes


def nearest(view: SiteView) -> Callable[[Url, Match], Found | None]:
    """Return `view.nearest` for a view that no longer changes. Most links elsewhere then cost no query."""
    hosts = {*urls.twins(view.start), *map(urls.host, view.site.manifest.origins())}
    cached = lru_cache(maxsize=_MOST_CACHED)(view.nearest)

    def find(url: Url, accepted: Match) -> Found | None:
        return cached(url, accepted) if urls.host(url) in hosts else None

    return find


def places(view: SiteView, paths: Mapping[Url, str]) -> Callable[[Url], Place | None]:
    """Return the function that says where a link leads in an export whose documents have these paths."""
    find = nearest(view)

    @lru_cache(maxsize=_MOST_CACHED)
    def place(url: Url) -> Place | None:
        found = find(url, _LINKABLE)
        if not found or found.capture.url not in paths:
            return None

        _, mark, query = url.partition("?")
        kept_query = mark + query if found.match is Match.FILE_QUERY else ""
        return Place(paths[found.capture.url], found.fragment, kept_query)

    return place


def outlinks(view: SiteView, capture: Capture) -> list[Outlink]:
    """Return what a document leads to. Only its latest version has that stored."""
    parsed = None if capture.links else view.site.document(capture)
    if not parsed:
        return capture.outlinks()
    return OutlinkFinder(signed_in=False, own_anchors=False, guesses=False).of_document(parsed)


def body(view: SiteView, capture: Capture) -> StoredBody:
    """Return a body, less its tokens. An export never hides that a copy is damaged."""
    stored = view.site.body(capture)
    if not stored:
        raise lost_body(view.site, capture)
    if may_have_tokens(capture):
        return StoredBody.of(_publishable(view, capture, stored.read()))
    return stored


def may_have_tokens(capture: Capture) -> bool:
    is_json = capture.media_type.endswith("json") and capture.size <= limits.DATA_SIZE
    return capture.is_page or capture.media_type == media.SCRIPT or is_json


def document(view: SiteView, capture: Capture, snapshot: bool) -> Document:
    """Return what `body` does, parsed. With `snapshot`, a page is as a browser built it, if one did."""
    edit = partial(_publishable, view, capture) if may_have_tokens(capture) else None
    parsed = view.site.document(capture, snapshot, edit)
    if not parsed:
        raise lost_body(view.site, capture)
    return parsed


def markup(view: SiteView, page: Capture) -> str:
    """Return a page as HTML, as a browser built it if one did. It is not scanned, and so is quick to get."""
    stored = view.site.bodies.get(page.snapshot) if page.snapshot else view.site.body(page)
    if not stored:
        raise lost_body(view.site, page)
    content = stored.read()
    if view.is_a_members:  # else no link has a token
        content = _publishable(view, page, content)
    return as_html(page, content)


def as_html(page: Capture, content: bytes) -> str:
    """`content` is the page's snapshot if it has one, and else its body."""
    text = charsets.to_text(content, f"charset={'utf-8' if page.snapshot else page.charset}")
    return xml.as_html(text) if page.media_type == media.XHTML and not page.snapshot else text


def departures(view: SiteView) -> Iterator[Entry]:
    """Yield each of the site's addresses that redirected to a page elsewhere, with a stand-in for that."""
    hosts = urls.twins(view.start)
    for url in dict.fromkeys(url for url, _ in view.site.manifest.forwardings()):
        end, fragment, answer = view.resolve(url)
        leaves = urls.host(url) in hosts and urls.is_web(end) and urls.host(end) not in hosts
        may_hold_a_token = view.is_a_members and "?" in end
        if leaves and not may_hold_a_token and not (answer and answer.sha256):
            yield Entry(url, Capture(end, run=0, fetched=0, status=200, media_type=media.HTML), fragment)


def lost_body(site: SavedSite, capture: Capture) -> CrawlError:
    advice = f"`verify={site.layout.root}` says what can be done"
    return CrawlError(f"the stored content of {capture.url} is lost or damaged; {advice}")


def _publishable(view: SiteView, capture: Capture, content: bytes) -> bytes:
    if capture.is_page:
        return tokens.without_tokens_in_page(content, _copy_of(view))
    return tokens.without_tokens_in_code(content, _copy_of(view))


@lru_cache(maxsize=1)
def _copy_of(view: SiteView) -> tokens.Copy:
    ids: set[str] = set()
    for entry in entries(view):
        ids.update(ids_in(entry.url))
        ids.update(parameter.partition("=")[2] for parameter in urls.parameters(entry.url))
    return tokens.Copy(view.is_a_members, urls.twins(view.start), ids)
