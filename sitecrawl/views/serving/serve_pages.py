"""The pages that `serve` adds to the copies, and the banner that dates an old version."""

from collections.abc import Iterable, Sequence
from html import escape
from urllib.parse import quote

from sitecrawl.hints import format_hints
from sitecrawl.model import urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.formatting import format_count, format_size
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.urls import Url
from sitecrawl.storage.view import SiteView
from sitecrawl.views import page
from sitecrawl.views.archive import history
from sitecrawl.views.archive.history import Run
from sitecrawl.views.archive.search import Hit
from sitecrawl.views.archive.versions import Version
from sitecrawl.views.serving.replay import Replay

HOME = "/_sitecrawl/"
_TOOL = (
    "It is one of the site's tools, such as a form, a page history or a re-sorted list. Those were not saved."
)
_NOT_WANTED = "The save was told to leave it out."
_REASONS = {
    SkipReason.NOT_FOUND: "The site itself had no such page.",
    SkipReason.DENIED: "The site refused to show it. It may be for members only.",
    SkipReason.ROBOTS: "The site asks programs not to fetch it.",
    SkipReason.JUNK: _TOOL,
    SkipReason.TRAP: "It belongs to an endless series, such as a calendar, of which only a part was saved.",
    SkipReason.REDIRECT_LOOP: "The site sent it round in circles.",
    SkipReason.ACTION: "It may change something on the site, so it was never opened.",
    SkipReason.LOGOUT: "It would have signed the save out.",
    SkipReason.MAX_SIZE: "It is larger than the save allowed.",
    SkipReason.OTHER_HOST: "It is on another site.",
}
_BY_CATEGORY = {
    SkipCategory.CHOICE: _NOT_WANTED,
    SkipCategory.LIMIT: "The save stopped before it got there.",
    SkipCategory.FAULT: "The site failed to send it when it was saved.",
}
_BANNER_STYLE = (
    "all:initial;position:fixed;z-index:2147483647;left:0;right:0;bottom:0;padding:8px 12px;"
    "font:14px/1.4 system-ui,sans-serif;background:#1b2129;color:#fff;text-align:center"
)
# An app may draw the whole page anew.
_KEEP_BANNER = (
    "<script>{const banner = document.currentScript.previousSibling, root = document.documentElement;"
    "root.style.paddingBottom = '3em';"
    "setInterval(function () { if (!banner.isConnected) root.append(banner) }, 500)}</script>"
)


def _link(address: str, text: str) -> str:
    return f'<a href="{escape(address)}">{escape(text)}</a>'


def _versions_address(url: str) -> str:
    return f"{HOME}versions?url={quote(url, safe='')}"


def _search_form(words: str = "") -> str:
    return (
        f'<form role="search" action="{HOME}search"><input type="search" name="q" value="{escape(words)}" '
        'aria-label="Words to search for" placeholder="Search the saved pages"><button>Search</button></form>'
    )


def banner(view: SiteView, capture: Capture) -> str:
    """Return the markup that dates a page of an earlier run, or one that the site has since lost."""
    said = []
    if view.run:
        said.append(f"As it was on {history.local(view.last_run.started):%Y-%m-%d %H:%M} (run {view.run}).")
    latest = view.site.manifest.versions(capture.url)[-1]
    if latest.status in (404, 410):
        said.append(f"The site has since lost this page, as of {history.local(latest.fetched):%Y-%m-%d}.")
    if not said:
        return ""
    style = "all:unset;color:#9cc4ff;text-decoration:underline;cursor:pointer"
    link = f'<a style="{style}" target="_top" href="{_versions_address(capture.url)}">Other versions</a>'
    return (
        f'<aside id="sitecrawl-banner" style="{_BANNER_STYLE}">{" ".join(said)} {link}</aside>{_KEEP_BANNER}'
    )


def _why_missing(replay: Replay, url: Url) -> str:
    view = replay.view
    if view.find(url):
        return format_hints("Its stored file is damaged. `verify=DIR` says what can be done.")
    if reason := view.why_missing(url):
        return _REASONS.get(reason) or _BY_CATEGORY.get(reason.category) or f"It is among the {reason.label}."
    if view.run:
        return f"It had not been saved by run {view.run}."
    if "?" in url:
        return 'The live site made its answer from the part after "?", and that answer was not saved.'
    return "The save found no link to it on this site."


def not_in_the_copy(replay: Replay, url: Url, is_noted: bool) -> str:
    """With `is_noted`, the address is on the list of those that the next save asks for."""
    target, view = replay.addresses.target, replay.view
    promise = " The next save will ask for it." if is_noted else ""
    ways = [f"Its live address is {page.link(url)}"]
    if (end := view.resolve(url).url) != view.rules.strip(url):
        ways.append(f"The site sent it on to {page.link(end)}")
    if "?" in url and (near := view.find(Url(url.partition("?")[0]))):
        ways.append(f"The copy has {_link(target(near.capture.url) or '/', urls.target(near.capture.url))}")
    if any(capture.sha256 for capture in view.site.manifest.versions(url)):
        ways.append(_link(_versions_address(url), "Other runs have it"))
    ways.append(
        f"{_link(target(view.front) or '/', 'The front page of the copy')} · {_link(HOME, 'All saved sites')}"
    )
    body = f"<p>{escape(_why_missing(replay, url))}{promise}</p>{''.join(f'<p>{way}</p>' for way in ways)}"
    sentence = "This page is not in the copy."
    return page.document("Not in this copy", urls.host(url), sentence, "warn", body + _search_form())


def _card(heading: str, *lines: str) -> str:
    return f"<div class='card change'><p>{heading}</p>{''.join(lines)}</div>"


def _soft(text: str) -> str:
    return f"<p class=soft><bdi>{escape(text)}</bdi></p>"


def site_list(sites: Sequence[tuple[str, Capture | None, Run]]) -> str:
    """Each site comes with the address of its front page, that page, and the run that is served."""
    cards = []
    for address, front, run in sites:
        pages = f", {format_count(run.counts['pages'], 'page')}" if "pages" in run.counts else ""
        title = (front and front.title) or run.site
        doubt = _soft(run.verdict or "That run did not get the whole site.") if run.whole is False else ""
        cards.append(_card(_link(address, title), _soft(f"{run.start} · {run}{pages}"), doubt))
    sentence = f"{format_count(len(sites), 'site')} saved here."
    return page.document("sitecrawl", "Saved sites", sentence, "info", _search_form() + "".join(cards))


def search_results(words: str, hits: Sequence[tuple[str, Hit]], has_more: bool) -> str:
    """Each hit comes with its address in the copy."""
    cards = (
        _card(
            _link(address, hit.title or hit.url),
            _soft(f"{hit.url} · {hit.fetched:%Y-%m-%d}"),
            f"<p dir=auto>{escape(hit.context)}</p>",
        )
        for address, hit in hits
    )
    found = f"The best {len(hits)} pages." if has_more else f"{format_count(len(hits), 'page')} found."
    sentence = found if words.strip() else "Type the words to search for."
    body = f"{_search_form(words)}{''.join(cards)}<p>{_link(HOME, 'All saved sites')}</p>"
    return page.document("Search", words.strip() or "Saved sites", sentence, "info", body)


def version_list(url: str, target: str, versions: Iterable[Version]) -> str:
    cards = []
    for one in reversed(list(versions)):
        when = f"{one.fetched:%Y-%m-%d %H:%M} (run {one.run})"
        heading = _link(f"{HOME}at/{one.run}{target}", when) if one.sha256 else escape(when)
        about = f"{one.title or one.media_type}, {format_size(one.size)}" if one.sha256 else one.answer
        cards.append(_card(heading, _soft(about)))
    sentence = "Each run in which the site gave a new answer, the latest first."
    return page.document("Versions", url, sentence, "info", "".join(cards))
