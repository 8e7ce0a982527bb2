"""Answering a request from the captures, as the site would have.

`serve` and `verify --browser` both ask here.

Only what the manifest names is served, so no request can reach anything else on the disk.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import unquote

from sitecrawl.model import limits, media, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.storage.bodies import StoredBody
from sitecrawl.storage.view import Found, Match, SiteView
from sitecrawl.views.addresses import ServedAddresses
from sitecrawl.views.bookmarks import Bookmarks

Banner = Callable[[Capture], str]  # gives ASCII markup to add to a page
_NOT_SAVED_YET = "not saved yet, as nothing that was read names it"
_DAMAGED = "damaged in the copy; `verify=DIR` says what can be done"
_EMPTY = StoredBody(0)
_HOLDS_ADDRESSES = re.compile(r"javascript|json|html|[/+]xml")


@dataclass
class Reply:
    """A response that no server has sent yet."""

    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: StoredBody = _EMPTY
    missing: Url | None = None  # the URL that the copy lacks


class Replay:
    """One view of a site, at its original addresses."""

    def __init__(self, view: SiteView, elsewhere: Callable[[Url], str | None] = lambda url: None) -> None:
        """`elsewhere` gives the address at which another site's copy has a URL."""
        self.view, self.addresses, self._elsewhere = view, ServedAddresses(view), elsewhere
        self._bookmarks = Bookmarks(view)
        self._site, self._manifest = view.site, view.site.manifest

    def reply(self, target: str, origin: str, navigation: bool, banner: Banner | None = None) -> Reply:
        """Answer a GET for a path and query. `navigation` says that a browser means to show it as a page."""
        if not (candidates := self.addresses.urls(target)):
            return Reply(400)
        found = self._find(target, candidates, navigation)
        if not isinstance(found, Capture):
            return found or _missing(candidates[0], 404)
        return self._body(found, origin, banner(found) if banner and found.is_page else "")

    def _find(self, target: str, candidates: list[Url], navigation: bool) -> Capture | Reply | None:
        """Return the document to send, or the redirect to it."""
        url, view = candidates[0], self.view
        if found := next(filter(None, map(view.find, candidates)), None):
            is_there = found.capture.url in (*candidates, *map(view.rules.strip, candidates))
            return found.capture if is_there else self._redirect(found)
        found = view.nearest(url)
        if found and found.match in (Match.FILE_QUERY, Match.PAGE_QUERY) and self._takes_the_query(found):
            return found.capture
        file = None if view.run else self._manifest.file_at(unquote(target.partition("?")[0][1:]))
        if file and file.capture.url != url.partition("?")[0]:
            return (
                self._redirect(Found(file.capture), target)
                if navigation and not file.retired
                else file.capture
            )
        if found and found.match is Match.SPELLING:
            return self._redirect(found, target)
        if target == "/" and (front := view.front_page()):
            return self._redirect(front, target)
        if ("?" in url or ".php" in url) and (old := self._bookmarks.find(url)):
            return self._redirect(old)
        return found.capture if found and navigation and found.match is Match.ROUTE else None

    def _takes_the_query(self, found: Found) -> bool:
        if found.match is Match.PAGE_QUERY:
            return self._bookmarks.is_static(found.capture)
        return not found.capture.is_page or not self._bookmarks.made_by(found.capture)

    def _redirect(self, found: Found, target: str = "") -> Reply:
        """Send a browser to a page's own address. A query that it came with may be for the page's scripts."""
        onward = self.addresses.target(found.capture.url) or "/"
        query = "" if "?" in onward else "".join(target.partition("?")[1:])
        return Reply(302, {"Location": onward + query + found.fragment})

    def _body(self, capture: Capture, origin: str, banner: str) -> Reply:
        as_served, body = True, None
        if document := self._site.document(capture, snapshot=capture.has(traits.POSTS)):
            body = StoredBody.of(self.addresses.rewrite(document, self._elsewhere, banner))
            as_served = document.source.charset == document.source.served
        if not (body := body or self._site.body(capture)):
            return _missing(capture.url, 500)
        if _HOLDS_ADDRESSES.search(capture.media_type) and (document or capture.size <= limits.DATA_SIZE):
            body = StoredBody.of(self.addresses.rewrite_code(body.read(), capture.media_type, origin))
        headers = {"Content-Type": _content_type(capture, as_served)}
        disposition = capture.header("content-disposition")
        if disposition and disposition.isascii() and disposition.isprintable():
            headers["Content-Disposition"] = disposition
        return Reply(200, headers, body)

    def why_missing(self, url: Url) -> tuple[str, bool]:
        """Return why the copy lacks a URL, and whether the live site lacked it too."""
        if self.view.find(url):
            return _DAMAGED, False
        if reason := self.view.why_missing(url):
            return reason.with_remedy, reason.category is SkipCategory.ANSWER
        if self.view.run:
            return f"not in the copy after run {self.view.run}", False
        if self.addresses.target(url) != urls.target(url):
            return SkipReason.OTHER_HOST_ASSET.with_remedy, False
        return _NOT_SAVED_YET, False


def _missing(url: Url, status: int) -> Reply:
    return Reply(status, {"Content-Type": "text/plain"}, StoredBody.of(b"This is not in the copy."), url)


def _content_type(capture: Capture, as_served: bool) -> str:
    """Return the recorded type.

    A rewritten document names its own charset, which may no longer be the header's.
    """
    declares = not as_served and capture.media_type != media.SCRIPT
    recorded = media.stated(capture.content_type) == capture.media_type and capture.content_type.isprintable()
    return capture.content_type if recorded and not declares else capture.media_type
