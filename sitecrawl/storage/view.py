"""A saved site as a set of addresses: what each one leads to, now or as of an earlier run."""

from functools import cached_property
from typing import NamedTuple

from sitecrawl.evidence.noise import UrlNoise
from sitecrawl.model import limits
from sitecrawl.model.captures import Capture, Redirect
from sitecrawl.model.messages import PERMANENT
from sitecrawl.model.urls import Url
from sitecrawl.storage.site import SavedSite


class Found(NamedTuple):
    """Where an address ends up."""

    capture: Capture
    fragment: str = ""  # that a redirect adds


class SiteView:
    """With no run, it has what the folder has. With one, it has what the site had when that run ended."""

    def __init__(self, site: SavedSite, run: int | None = None) -> None:
        self.site, self.run, self._manifest = site, run, site.manifest
        runs = site.manifest.runs()
        self.last_run = next((row for row in runs if row.id == run), runs[-1])
        self.start = self.last_run.start

    @cached_property
    def noise(self) -> UrlNoise:
        """What the saves have learnt of the site's session ids and time stamps."""
        noise = UrlNoise()
        noise.restore(self._manifest.fact("noise"), self._manifest.visits())
        return noise

    def state(self, url: Url) -> tuple[Capture | None, Redirect | None]:
        """Return the document and the redirect that a URL has.

        It may have both, if the redirect came later.
        """
        if self.run is None:
            file = self._manifest.file(url)
            return file.capture if file else None, self._manifest.redirect(url)
        redirect = None
        for capture in self._manifest.captures_of(url, self.run):
            if not capture.location:
                return capture if capture.sha256 else None, redirect
            target, mark, fragment = capture.location.partition("#")
            redirect = redirect or Redirect(Url(target), mark + fragment, capture.status in PERMANENT)
        return None, redirect

    def find(self, url: Url) -> Found | None:
        """Follow redirects to a document.

        A temporary one, as to a log-in page, does not displace a document.
        """
        fragment, older = "", None
        for _ in range(limits.HOPS + 1):
            capture, redirect = self.state(url)
            if not redirect or (capture and not redirect.permanent):
                return Found(capture, fragment) if capture else older
            older = older or (Found(capture) if capture else None)
            url, fragment = redirect.target, redirect.fragment or fragment
        return older
