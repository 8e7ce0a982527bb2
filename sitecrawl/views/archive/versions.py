"""The versions of one address, and the bytes of one of them."""

import difflib
import heapq
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sitecrawl.model import media, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import UsageError
from sitecrawl.model.reasons import status_text
from sitecrawl.model.urls import Url
from sitecrawl.storage import about
from sitecrawl.storage.about import About
from sitecrawl.storage.bodies import StoredBody
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import Match, SiteView
from sitecrawl.views import contents
from sitecrawl.views.archive import history
from sitecrawl.views.archive.history import RunName

# Saved addresses that are suggested for one that no copy has.
_MOST_SUGGESTED = 5
# Addresses that a quick comparison passes on to the slow one, which chooses those.
_MOST_COMPARED = 200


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
    citation: str = ""  # of one that has a body

    @property
    def answer(self) -> str:
        return status_text(self.status) + (f" to {self.location}" if self.location else "")


def of(site: SavedSite, url: Url) -> list[Version]:
    """Return the versions of an address that are still kept, the oldest first."""
    described = about.read(site.layout)
    return [
        Version(
            site=site.layout.name,
            url=url,
            run=capture.run,
            fetched=history.local(capture.fetched),
            status=capture.status,
            location=capture.location,
            media_type=capture.media_type,
            size=capture.size,
            sha256=capture.sha256,
            title=capture.title,
            citation=_citation(capture, described) if capture.sha256 else "",
        )
        for capture in site.manifest.versions(url)
    ]


def _citation(capture: Capture, described: About) -> str:
    title = " ".join((capture.title or media.file_name(capture.url) or capture.url).split())
    captured = datetime.fromtimestamp(capture.fetched, UTC)
    parts = [
        described.creator,
        f'"{title}"',
        described.title or urls.host(capture.url),
        f"<{capture.url}>",
        f"Captured {captured:%Y-%m-%d %H:%M} UTC",
        f"SHA-256 {capture.sha256}",
    ]
    return " ".join(f"{part.removesuffix('.')}." for part in parts if part)


def in_folder(folder: Path, typed: str) -> list[Version]:
    with _site_having(folder, typed) as (site, url):
        return of(site, url)


def body(folder: Path, typed: str, at: RunName | None) -> tuple[Version, StoredBody]:
    """Return what an address had after a run, or else its last version, even if the site has lost it."""
    with _site_having(folder, typed) as (site, url):
        capture = _capture_at(site, url, at)
        stored = site.body(capture)
        if not stored:
            raise contents.lost_body(site, capture)

        version = next(version for version in of(site, capture.url) if version.sha256 == capture.sha256)
        return version, stored


def _capture_at(site: SavedSite, url: Url, at: RunName | None) -> Capture:
    if at is None:
        with_bodies = [capture for capture in site.manifest.versions(url) if capture.sha256]
        return with_bodies[-1]

    run = history.find_run(site, at)
    if found := SiteView(site, run.number).find(url):
        return found.capture

    runs = ", ".join(str(version.run) for version in of(site, url) if version.sha256)
    raise UsageError(f"the site did not have {url} after {run}. Runs with a version of it: {runs}")


@contextmanager
def _site_having(folder: Path, typed: str) -> Iterator[tuple[SavedSite, Url]]:
    """Yield the site that has a document for an address as a person typed it, and that document's address."""
    with ExitStack() as opened:
        views = []
        for layout, _ in history.sites_at(folder, None):
            views.append(SiteView(opened.enter_context(SavedSite(layout, live=True))))
        wanted = {view: typed_address(typed, view) for view in views}

        saved = {}
        for view, url in wanted.items():
            if document := _document_at(view, url):
                saved[view] = document
        if not saved:
            raise UsageError(_describe_absence(wanted))

        # Another site's copy may have the file as an asset.
        saved = _on_own_hosts(saved) or saved
        if len(set(saved.values())) > 1:
            raise UsageError(f"several sites have that, so name one: {' '.join(saved.values())}")

        view, url = next(iter(saved.items()))
        yield view.site, url


def _on_own_hosts(addresses: dict[SiteView, Url]) -> dict[SiteView, Url]:
    return {view: url for view, url in addresses.items() if urls.host(url) in urls.twins(view.start)}


def typed_address(typed: str, view: SiteView) -> Url:
    """Read an address as a person types it. A path is one in the site."""
    typed = typed.strip()
    in_the_site = urls.Base(view.front).url_of(typed) if typed.startswith("/") else None
    if in_the_site:
        return in_the_site

    try:
        return urls.parse_start(typed).url
    except ValueError as error:
        raise UsageError(f"invalid address: {error}") from None


def _document_at(view: SiteView, url: Url) -> Url | None:
    """Return the address under which a site keeps the versions of a URL."""
    spellings = [url]
    if urls.host(url) in urls.twins(view.start):
        spellings.append(Url(urls.origin(view.front) + urls.target(url)))
    for spelling in spellings:
        if any(capture.sha256 for capture in view.site.manifest.versions(spelling)):
            return spelling

    # An address that the save knew and left out is not the same as that without its query.
    accepted = Match.RESOLVED | Match.SPELLING
    if not view.why_missing(url):
        accepted |= Match.FILE_QUERY

    found = view.nearest(url, accepted)
    return found.capture.url if found else None


def _describe_absence(wanted: dict[SiteView, Url]) -> str:
    """Say why no site has an address, and suggest some that are saved."""
    candidates = _on_own_hosts(wanted) or wanted
    likeliest_view, url = next(iter(candidates.items()))
    reason = likeliest_view.why_missing(url)
    why = f" ({reason.label})" if reason else ""

    saved = (
        capture.url for view in wanted for capture in view.site.manifest.captures("sha256 != '' AND NOT held")
    )
    return f"no copy has {url}{why}. The nearest that are saved: {' '.join(_most_alike(url, saved))}"


def _most_alike(url: str, addresses: Iterable[str]) -> list[str]:
    wanted = _trigrams(url)

    def likeness(address: str) -> float:
        own = _trigrams(address)
        return len(wanted & own) / len(wanted | own)

    shortlist = heapq.nlargest(_MOST_COMPARED, addresses, key=likeness)
    return difflib.get_close_matches(url, dict.fromkeys(shortlist), _MOST_SUGGESTED, cutoff=0)


def _trigrams(url: str) -> set[str]:
    return {url[start : start + 3].lower() for start in range(len(url) - 2)}
