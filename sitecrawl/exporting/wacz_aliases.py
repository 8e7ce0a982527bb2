"""The addresses that pages ask for, and that the copy keeps under another.

An archive's pages are as served, so a reader requests each link as it is written: with its session id or
time stamp, its own escapes, or as the twin of the address that was saved. Each needs a record.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sitecrawl.crawling.guesses import looks_like_a_file
from sitecrawl.exporting import contents
from sitecrawl.model import urls
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.storage.view import Found, SiteView


class Alias(NamedTuple):
    """An address with no capture, and the document that answers for it."""

    url: str
    found: Found
    is_route: bool = False  # an app reads this address, so a redirect would show another of its views


class Aliases:
    """Finds the aliases among the references of one view's documents."""

    def __init__(self, view: SiteView) -> None:
        self._view = view
        self._shell: Url | None = view.site.manifest.fact("shell")
        front = view.find(view.start)
        self._origin = urls.origin(front.capture.url if front else view.start)
        self._hosts = urls.twins(self._origin)

    def of(self, document: Document) -> Iterator[Alias]:
        for written, url, kind in dict.fromkeys((r.written, r.url, r.kind) for r in document.references):
            if not url or not urls.is_web(url):
                continue
            # A query in a legacy charset is spelt only by the resolved URL.
            spelt = (written.isascii() and document.base.spell(written)) or url
            if found := self._view.find(url):
                if spelt != url:
                    yield Alias(spelt, found)
            elif found := next(filter(None, map(self._view.find, self._others(url))), None):
                yield Alias(spelt, found)
            elif found := self._app(url, kind):
                yield Alias(spelt, found, is_route=True)

    def _others(self, url: Url) -> Iterator[Url]:
        yield (url := contents.identity(self._view, url))
        if urls.host(url) in self._hosts:
            yield (url := Url(self._origin + urls.target(url)))
        address, mark, query = url.partition("?")
        if address.endswith("/"):
            yield Url(f"{address}index.html{mark}{query}")
        elif (folder := re.sub(r"(?<=/)index\.(?:html?|php)$", "", address)) != address:
            yield Url(folder + mark + query)

    def _app(self, url: Url, kind: Kind) -> Found | None:
        shell = self._shell
        if shell and kind in PAGES and url.startswith(urls.folder(shell)) and not looks_like_a_file(url):
            return self._view.find(shell)
        return None
