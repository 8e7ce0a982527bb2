"""The versions of one address, and the bytes of one of them."""

import difflib
import heapq
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from sitecrawl.model import urls
from sitecrawl.model.errors import CrawlError, UsageError
from sitecrawl.model.reasons import status_text
from sitecrawl.model.urls import Url
from sitecrawl.storage.bodies import StoredBody
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import Match, SiteView
from sitecrawl.views.archive import history
from sitecrawl.views.archive.history import RunName

_NEAREST, _COMPARED = 5, 200  # addresses


@dataclass(frozen=True)
class Version:
    """One answer that a site gave for an address, from the run that first got it."""

    site: str  # the name of its folder
    url: str
    run: int
    fetched: datetime
    status: int
    location: str | None  # of a redirect
    media_type: str
    size: int
    sha256: str  # "" if it has no body
    title: str | None

    @property
    def answer(self) -> str:
        return status_text(self.status) + (f" to {self.location}" if self.location else "")


def of(site: SavedSite, url: Url) -> list[Version]:
    """Return the versions of an address that are still kept, the oldest first."""
    first = site.manifest.runs()[0].id  # `keep` may have discarded the run that got one
    return [
        Version(
            *(site.layout.name, url, max(first, one.run), history.local(one.fetched), one.status),
            *(one.location, one.media_type, one.size, one.sha256, one.title),
        )
        for one in site.manifest.versions(url)
    ]


def in_folder(folder: Path, typed: str) -> list[Version]:
    with _found(folder, typed) as (site, url):
        return of(site, url)


def body(folder: Path, typed: str, at: RunName | None) -> tuple[Version, StoredBody]:
    """Return what an address had after a run, or else its last version, even if the site has lost it."""
    with _found(folder, typed) as (site, url):
        kept = [one for one in site.manifest.versions(url) if one.sha256]
        capture = kept[-1]
        if at is not None:
            run = history.find_run(site, at)
            if not (found := SiteView(site, run.number).find(url)):
                runs = ", ".join(str(one.run) for one in of(site, url) if one.sha256)
                raise UsageError(
                    f"the site did not have {url} after {run}. Runs with a version of it: {runs}"
                )
            capture = found.capture
        if not (stored := site.body(capture)):
            advice = f"`verify={site.layout.root}` says what can be done"
            raise CrawlError(f"the copy's body of {capture.url} is lost or damaged; {advice}")
        return next(one for one in of(site, capture.url) if one.sha256 == capture.sha256), stored


@contextmanager
def _found(folder: Path, typed: str) -> Iterator[tuple[SavedSite, Url]]:
    """Yield the site that has a document for an address as a person typed it, and that document's address."""
    with ExitStack() as opened:
        views = [
            SiteView(opened.enter_context(SavedSite(one, live=True)))
            for one, _ in history.sites_at(folder, None)
        ]
        wanted = {view: typed_address(typed, view) for view in views}
        having = [(view, found) for view, url in wanted.items() if (found := _document_at(view, url))]
        # Another site's copy may have the file as an asset.
        having = [one for one in having if urls.host(one[1]) in urls.twins(one[0].start)] or having
        if len({url for _, url in having}) > 1:
            raise UsageError(f"several sites have that, so name one: {' '.join(url for _, url in having)}")
        if not having:
            raise UsageError(_not_there(wanted))
        yield having[0][0].site, having[0][1]


def typed_address(typed: str, view: SiteView) -> Url:
    """Read an address as a person types it. A path is one in the site."""
    if (typed := typed.strip()).startswith("/") and (url := urls.Base(view.front).url_of(typed)):
        return url
    try:
        return urls.parse_start(typed).url
    except ValueError as error:
        raise UsageError(f"invalid address: {error}") from None


def _document_at(view: SiteView, url: Url) -> Url | None:
    is_the_sites = urls.host(url) in urls.twins(view.start)
    for one in (url, Url(urls.origin(view.front) + urls.target(url))) if is_the_sites else (url,):
        if any(capture.sha256 for capture in view.site.manifest.versions(one)):
            return one
    found = view.nearest(url)
    if not found or found.match in (Match.PAGE_QUERY, Match.ROUTE):
        return None
    return None if found.match is Match.FILE_QUERY and view.why_missing(url) else found.capture.url


def _not_there(wanted: dict[SiteView, Url]) -> str:
    view, url = next(
        (one for one in wanted.items() if urls.host(one[1]) in urls.twins(one[0].start)),
        next(iter(wanted.items())),
    )
    pieces = _trigrams(url)
    saved = (one.url for view in wanted for one in view.site.manifest.captures("sha256 != '' AND NOT held"))
    alike = heapq.nlargest(
        _COMPARED, saved, key=lambda one: len(pieces & (own := _trigrams(one))) / len(pieces | own)
    )
    nearest = difflib.get_close_matches(url, dict.fromkeys(alike), _NEAREST, cutoff=0)
    why = f" ({reason.label})" if (reason := view.why_missing(url)) else ""
    return f"no copy has {url}{why}. The nearest that are saved: {' '.join(nearest)}"


def _trigrams(url: str) -> set[str]:
    return {url[at : at + 3].lower() for at in range(len(url) - 2)}
