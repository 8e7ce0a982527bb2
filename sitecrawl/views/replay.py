"""Answering a request from the captures, as the site would have.

`serve` and `verify --browser` both ask here.

Only what the manifest names is served, so no request can reach anything else on the disk.
"""

import html
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from sitecrawl.hints import format_hints
from sitecrawl.model import limits, media, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.storage.bodies import StoredBody
from sitecrawl.storage.view import Found, Match, SiteView
from sitecrawl.views import page
from sitecrawl.views.addresses import ServedAddresses

_NOT_SAVED_YET = (
    "not saved yet, as nothing that was read names it (the next save fetches what the copy's pages ask for)"
)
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

    def __init__(self, view: SiteView) -> None:
        self.view, self.addresses = view, ServedAddresses(view)
        self._site, self._manifest = view.site, view.site.manifest

    def reply(self, target: str, origin: str, navigation: bool) -> Reply:
        """Answer a GET for a path and query. `navigation` says that a browser means to show it as a page."""
        if not (candidates := self.addresses.urls(target)):
            return Reply(400)
        url, view = candidates[0], self.view
        if found := next(filter(None, map(view.find, candidates)), None):
            if found.capture.url in (*candidates, *map(view.rules.strip, candidates)):
                return self._body(found.capture, origin)
            return Reply(302, {"Location": f"{self.addresses.target(found.capture.url)}{found.fragment}"})
        found = view.nearest(url)
        if found and found.match in (Match.FILE_QUERY, Match.PAGE_QUERY):
            return self._body(found.capture, origin)
        file = None if view.run else self._manifest.file_at(unquote(target.partition("?")[0][1:]))
        if file and file.capture.url != url.partition("?")[0]:
            shows_address = navigation and not file.retired
            return (
                self._redirect(Found(file.capture), target)
                if shows_address
                else self._body(file.capture, origin)
            )
        if found and found.match is Match.SPELLING:
            return self._redirect(found, target)
        if target == "/" and (front := view.find(view.start)):
            return self._redirect(front, target)
        return (
            self._body(found.capture, origin)
            if found and navigation
            else self._not_in_the_copy(url, navigation)
        )

    def _redirect(self, found: Found, target: str) -> Reply:
        """Send a browser to a page's own address. A query that it came with may be for the page's scripts."""
        onward = self.addresses.target(found.capture.url) or "/"
        query = "" if "?" in onward else "".join(target.partition("?")[1:])
        return Reply(302, {"Location": onward + query + found.fragment})

    def _body(self, capture: Capture, origin: str) -> Reply:
        as_served, body = True, None
        if document := self._site.document(capture, snapshot=capture.has(traits.POSTS)):
            body = StoredBody.of(self.addresses.rewrite(document))
            as_served = document.source.charset == document.source.served
        if not (body := body or self._site.body(capture)):
            return self._not_in_the_copy(capture.url, capture.is_page, status=500)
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

    def _not_in_the_copy(self, url: Url, navigation: bool, status: int = 404) -> Reply:
        if not navigation:
            return Reply(
                status, {"Content-Type": "text/plain"}, StoredBody.of(b"This is not in the copy."), url
            )
        why = format_hints(self.why_missing(url)[0])
        home = self.addresses.target(self.addresses.front)
        body = (
            f"<p>Reason: {html.escape(why)}.</p><p>Its live address is {page.link(url)}</p>"
            f'<p><a href="{html.escape(home or "/")}">Go to the front page of '
            "the copy</a>, or use the Back button.</p>"
        )
        markup = page.document(
            "Not in this copy", urls.host(url), "This page is not in the copy.", "warn", body
        )
        return Reply(
            status, {"Content-Type": "text/html; charset=utf-8"}, StoredBody.of(markup.encode()), url
        )


def _content_type(capture: Capture, as_served: bool) -> str:
    """Return the recorded type.

    A rewritten document names its own charset, which may no longer be the header's.
    """
    declares = not as_served and capture.media_type != media.SCRIPT
    recorded = media.stated(capture.content_type) == capture.media_type and capture.content_type.isprintable()
    return capture.content_type if recorded and not declares else capture.media_type
