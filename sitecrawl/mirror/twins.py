"""A folder's page has two addresses, such as / and /index.html. If they are the same, they share one file."""

from dataclasses import replace

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.mirror import captures
from sitecrawl.model import urls
from sitecrawl.model.captures import SavedFile
from sitecrawl.model.urls import Url
from sitecrawl.storage.store import Store
from sitecrawl.views.folder import SiteFolder

_INDEX_NAMES = ("index.html", "index.htm", "index.php")


class Twins:
    """Finds the shared files of one run. The `SiteSaver` owns it."""

    def __init__(self, store: Store, folder: SiteFolder) -> None:
        self._store, self._manifest, self._folder = store, store.manifest, folder

    def _of(self, url: Url) -> SavedFile | None:
        """Return the file of a URL's other address."""
        folder, file = urls.folder(url), self._folder.file
        if url == folder:
            return next(filter(None, (file(Url(url + name)) for name in _INDEX_NAMES)), None)
        return file(Url(folder)) if url[len(folder) :] in _INDEX_NAMES else None

    def file(self, url: Url) -> SavedFile | None:
        """Return a URL's own file, or its twin's if it has always been the same page."""
        if (file := self._folder.file(url)) or url not in self._folder.link_map.redirects:
            return file
        twin, own = self._of(url), self._manifest.latest_capture(url)
        if not (twin and own and own.sha256 == twin.capture.sha256):
            return None
        return replace(twin, etag=own.header("etag"), last_modified=own.header("last-modified"))

    def share(self, crawl: Crawl, fetched: FetchedDocument, run: int) -> SavedFile | None:
        """If a response needs no file of its own, record its capture and return its twin's file."""
        url, served = fetched.record.url, fetched.served_response
        if self._folder.file(url) or not (twin := self._of(url)) or not served:
            return None
        if not served.body:
            return twin
        # If both have changed, the twin's new version may be yet to come.
        other = crawl.record(twin.url)
        waiting = other and other.pending and url in self._folder.link_map.redirects
        newest = self._manifest.next_file(twin.url) or twin
        if served.body.sha256 != newest.capture.sha256 and not waiting:
            return None
        capture = self._manifest.add_capture(captures.capture(fetched, run))
        if capture.sha256 != twin.capture.sha256 or capture.snapshot:
            self._store.keep_body(served.body)
            self._store.keep_body(fetched.body or served.body)
        return twin
