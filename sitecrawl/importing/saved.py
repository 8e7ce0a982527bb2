"""What the saved sites can tell about a mirror, whose file names do not show whole addresses."""

from contextlib import ExitStack
from pathlib import Path

from sitecrawl.model import urls
from sitecrawl.model.urls import Url
from sitecrawl.storage import layout
from sitecrawl.storage.database import DamagedManifest
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import SavedSite


class SavedAddresses:
    """The addresses that the sites in one folder have. A site is kept open once it has been asked."""

    def __init__(self, out: Path) -> None:
        self.starts: list[Url] = []
        self._layouts: dict[str, Layout] = {}  # by host
        self._sites: dict[str, SavedSite] = {}
        self._resources = ExitStack()

        for site_layout in layout.under(out):
            try:
                with SavedSite(site_layout, live=True) as site:
                    start = site.start
            except DamagedManifest:
                continue
            if start:
                self.starts.append(start)
                self._layouts[urls.host(start)] = site_layout

    def close(self) -> None:
        self._resources.close()

    def has_document(self, url: Url) -> bool:
        host = urls.host(url)
        if host not in self._layouts:
            return False
        if host not in self._sites:
            self._sites[host] = self._resources.enter_context(SavedSite(self._layouts[host], live=True))
        return any(answer.sha256 for answer in self._sites[host].manifest.answers(url))
