"""The pages that `serve` adds to the copies, and the bar that it adds to their own."""

from collections.abc import Callable, Sequence
from typing import NamedTuple
from urllib.parse import quote

from sitecrawl.hints import format_hints
from sitecrawl.model import urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.urls import Url
from sitecrawl.storage.view import SiteView
from sitecrawl.views import listing, page
from sitecrawl.views.archive import history
from sitecrawl.views.archive.catalogue import Entry
from sitecrawl.views.archive.hit_pages import HitPage, SearchQuery
from sitecrawl.views.archive.search import Hit
from sitecrawl.views.archive.versions import Version
from sitecrawl.views.serving.replay import Replay

HOME = "/_sitecrawl/"

# Why a page is missing, in words for a reader of the copy.
_BY_REASON = {
    SkipReason.NOT_FOUND: "The site itself had no such page.",
    SkipReason.DENIED: "The site refused to show it. It may be for members only.",
    SkipReason.ROBOTS: "The site asks programs not to fetch it.",
    SkipReason.JUNK: (
        "It is one of the site's tools, such as a form, a page history or a re-sorted list. "
        "Those were not saved."
    ),
    SkipReason.TRAP: "It belongs to an endless series, such as a calendar, of which only a part was saved.",
    SkipReason.REDIRECT_LOOP: "The site sent it round in circles.",
    SkipReason.ACTION: "It may change something on the site, so it was never opened.",
    SkipReason.LOGOUT: "It would have signed the save out.",
    SkipReason.MAX_SIZE: "It is larger than the save allowed.",
    SkipReason.OTHER_HOST: "It is on another site.",
}
_BY_CATEGORY = {
    SkipCategory.CHOICE: "The save was told to leave it out.",
    SkipCategory.LIMIT: "The save stopped before it got there.",
    SkipCategory.FAULT: "The site failed to send it when it was saved.",
}


class _Link(NamedTuple):
    address: str
    text: str


def banner(view: SiteView, capture: Capture, is_a_window: bool) -> str:
    """Return the markup of a page's bar. A frame gets one only if that has a date to tell."""
    latest = view.site.manifest.versions(capture.url)[-1]
    is_lost = latest.status in (404, 410)
    if not (is_a_window or view.run or is_lost):
        return ""

    return page.render(
        "serve/banner.html",
        run=view.run,
        started=history.local(view.last_run.started),
        lost=history.local(latest.fetched) if is_lost else None,
        versions_address=_versions_address(capture.url),
        home=HOME,
    )


def not_in_the_copy(replay: Replay, url: Url, is_noted: bool) -> str:
    """With `is_noted`, the address is on the list of those that the next save asks for."""
    view = replay.view
    end = view.resolve(url).url
    is_in_other_runs = any(capture.sha256 for capture in view.site.manifest.versions(url))

    return page.render(
        "serve/missing.html",
        subject=urls.host(url),
        url=url,
        reason=_why_missing(view, url),
        is_noted=is_noted,
        sent_to=end if end != view.rules.strip(url) else None,
        without_query=_link_without_query(replay, url),
        versions_address=_versions_address(url) if is_in_other_runs else None,
        front_page=replay.addresses.target(view.front) or "/",
        home=HOME,
    )


def _why_missing(view: SiteView, url: Url) -> str:
    if view.find(url):
        return format_hints("Its stored file is damaged. `verify=DIR` says what can be done.")
    if reason := view.why_missing(url):
        return _explained(reason)
    if view.run:
        latest = SiteView(view.site)  # only the latest run's reasons are kept
        reason = None if latest.find(url) else latest.why_missing(url)
        since = f" The latest run lacks it too. {_explained(reason)}" if reason else ""
        return f"It had not been saved by run {view.run}.{since}"
    if "?" in url:
        return 'The live site made its answer from the part after "?", and that answer was not saved.'
    return "The save found no link to it on this site."


def _explained(reason: SkipReason) -> str:
    return _BY_REASON.get(reason) or _BY_CATEGORY.get(reason.category) or f"It is among the {reason.label}."


def cannot_be_shown(problem: str) -> str:
    return page.render("serve/problem.html", problem=format_hints(problem), home=HOME)


def _link_without_query(replay: Replay, url: Url) -> _Link | None:
    address, has_query, _ = url.partition("?")
    found = replay.view.find(Url(address)) if has_query else None
    if not found:
        return None

    saved = found.capture.url
    return _Link(replay.addresses.target(saved) or "/", urls.target(saved))


def has_own_front_page(view: SiteView) -> bool:
    """Return whether a list of a copy's parts or files stands at the top of the site."""
    return not view.run and listing.is_needed(view) and not view.find(Url(urls.origin(view.front) + "/"))


def own_front_page(replay: Replay) -> str:
    return listing.render(replay.view, lambda url: replay.addresses.target(url) or "/")


def site_list(sites: Sequence[tuple[str, Entry]]) -> str:
    """Each site comes with its address."""
    return page.render("serve/sites.html", sites=sites, home=HOME)


def search_results(query: SearchQuery, found: HitPage, address_of: Callable[[Hit], str]) -> str:
    return page.render("serve/search.html", query=query, found=found, address_of=address_of, home=HOME)


def version_list(url: str, target: str, versions: Sequence[Version]) -> str:
    return page.render("serve/versions.html", subject=url, target=target, versions=versions, home=HOME)


def _versions_address(url: str) -> str:
    return f"{HOME}versions?url={quote(url, safe='')}"
