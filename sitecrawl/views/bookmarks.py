"""Addresses that worked on the live site, although no page linked to them.

Known software shows one page at several addresses. Any other query may have chosen another page, so it leads
nowhere unless the page was a static file.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from urllib.parse import unquote_plus

from sitecrawl.model import urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.kinds import Kind
from sitecrawl.model.records import Hint
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.quirks import software
from sitecrawl.quirks.software import Installation
from sitecrawl.storage.view import Found, SiteView
from sitecrawl.views import contents
from sitecrawl.views.contents import Entry

_OF_THE_PAGE_ITSELF = (Hint.PLUMBING, Hint.SHORTLINK)


class Bookmarks:
    """The old addresses of one view of a site."""

    def __init__(self, view: SiteView) -> None:
        self._view = view
        self._installations: dict[tuple[str, str], Installation] = {}

    def _read(self, page: Capture) -> tuple[Installation | None, list[Url]]:
        """Return the known software that made a page, and the addresses that the page gives as its own."""
        links = contents.outlinks(self._view, page)
        assets = (link.url for link in links if link.kind in (Kind.STYLE, Kind.SCRIPT))
        if not (found := software.recognise(page.url, assets, page.title, page.meta_fields)):
            return None, []
        if (key := (found[0].name, found[1])) not in self._installations:
            self._installations[key] = Installation(*found, markup="")
        own = [page.url, *(link.url for link in links if link.hint in _OF_THE_PAGE_ITSELF)]
        return self._installations[key], own

    def made_by(self, page: Capture) -> Installation | None:
        return self._read(page)[0]

    def is_static(self, page: Capture) -> bool:
        """Return whether a page's server ignored any query, which only the page's scripts could read."""
        is_a_file = page.last_modified or (page.etag and page.has_scripts)
        return bool(is_a_file or page.has(traits.APP) or page.has(traits.SHELL)) and not self.made_by(page)

    def entries(self) -> Iterator[Entry]:
        """Yield each old address that has no answer of its own."""
        found: dict[Url, Capture] = {}
        for entry in contents.entries(self._view):
            if entry.capture.is_page and not entry.is_redirect:
                made_by, own = self._read(entry.capture)
                for url in made_by.other_addresses(own) if made_by else ():
                    # Of a list's pages, which all name the same category, the first has the shortest address.
                    found[url] = min(
                        found.get(url, entry.capture), entry.capture, key=lambda page: len(page.url)
                    )
        for made_by in self._installations.values():
            if made_by.software.front and (front := self._view.find(Url(made_by.root))):
                found[Url(made_by.root + made_by.software.front)] = front.capture
        return (Entry(url, page) for url, page in found.items() if not self._view.resolve(url).answer)

    @cached_property
    def _by_address(self) -> dict[str, Capture]:
        pages = (entry for entry in contents.entries(self._view) if entry.capture.is_page)
        return {unquote_plus(entry.url): entry.capture for entry in chain(self.entries(), pages)}

    def find(self, url: Url) -> Found | None:
        """Return the page that the site's software showed at an address."""
        near = (self._view.find(one) for one in (self._view.start, Url(urls.folder(url))))
        if ".php" not in url and not any(one and self.made_by(one.capture) for one in near):
            return None  # reading every page would find nothing
        known, url = self._by_address, self._view.rules.strip(url)
        for made_by in list(self._installations.values()):
            plain = made_by.original(url, url) or url
            page = known.get(unquote_plus(plain))
            if page and self.made_by(page) is made_by:
                return Found(page)
        return None
