"""Addresses that worked on the live site, although no page linked to them.

Known software shows one page at several addresses. Any other query may have chosen another page, so it leads
nowhere unless the page was a static file.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, product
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
        self._installations: dict[tuple[str, str], Installation] = {}  # by software and root

    def software_of(self, page: Capture) -> Installation | None:
        """Return the known software that made a page."""
        installation, _ = self._read(page)
        return installation

    def is_static(self, page: Capture) -> bool:
        """Return whether a page's server ignored any query, which only the page's scripts could read."""
        is_a_file = page.last_modified or (page.etag and page.has_scripts)
        is_an_app = page.has(traits.APP) or page.has(traits.SHELL)
        return bool(is_a_file or is_an_app) and not self.software_of(page)

    def entries(self) -> Iterator[Entry]:
        """Yield each old address that has no answer of its own."""
        pages: dict[Url, Capture] = {}
        for entry in contents.entries(self._view):
            if entry.is_redirect or not entry.capture.is_page:
                continue

            installation, own_addresses = self._read(entry.capture)
            if not installation:
                continue

            for url in installation.other_addresses(own_addresses):
                # Of a list's pages, which all name the same category, the first has the shortest address.
                if url not in pages or len(entry.capture.url) < len(pages[url].url):
                    pages[url] = entry.capture

        for installation in self._installations.values():
            front = self._view.find(Url(installation.root)) if installation.software.front else None
            if front:
                pages[Url(installation.root + installation.software.front)] = front.capture

        return (Entry(url, page) for url, page in pages.items() if not self._view.resolve(url).answer)

    def find(self, url: Url) -> Found | None:
        """Return the page that the site's software showed at an address."""
        if ".php" not in url and not self._has_software_near(url):
            return None  # reading every page would find nothing

        pages = self._pages_by_address  # reading them finds the installations
        url = self._view.rules.strip(url)
        spellings = [url, *self._view.spellings(url)] if "?" in url else [url]
        for installation, spelling in product(list(self._installations.values()), spellings):
            original = installation.original(spelling, spelling) or spelling
            page = pages.get(unquote_plus(original))
            if page and self.software_of(page) is installation:
                return Found(page)
        return None

    def _has_software_near(self, url: Url) -> bool:
        for address in (self._view.start, Url(urls.folder(url))):
            found = self._view.find(address)
            if found and self.software_of(found.capture):
                return True
        return False

    @cached_property
    def _pages_by_address(self) -> dict[str, Capture]:
        pages = (entry for entry in contents.entries(self._view) if entry.capture.is_page)
        return {unquote_plus(entry.url): entry.capture for entry in chain(self.entries(), pages)}

    def _read(self, page: Capture) -> tuple[Installation | None, list[Url]]:
        """Return the known software that made a page, and the addresses that the page gives as its own."""
        links = contents.outlinks(self._view, page)
        assets = (link.url for link in links if link.kind in (Kind.STYLE, Kind.SCRIPT))
        recognised = software.recognise(page.url, assets, page.title, page.meta_fields)
        if not recognised:
            return None, []

        known, root = recognised
        if (known.name, root) not in self._installations:
            self._installations[known.name, root] = Installation(known, root, markup="")

        own_addresses = [page.url, *(link.url for link in links if link.hint in _OF_THE_PAGE_ITSELF)]
        return self._installations[known.name, root], own_addresses
