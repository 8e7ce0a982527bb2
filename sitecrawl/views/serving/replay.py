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
        self.view = view
        self.addresses = ServedAddresses(view)
        self._elsewhere = elsewhere
        self._bookmarks = Bookmarks(view)

    def reply(self, target: str, origin: str, navigation: bool, banner: Banner | None = None) -> Reply:
        """Answer a GET for a path and query. `navigation` says that a browser means to show it as a page."""
        candidates = self.addresses.urls(target)
        if not candidates:
            return Reply(400)

        answer = self._find_saved(candidates) or self._find_stand_in(target, candidates[0], navigation)
        if not answer:
            return _missing(candidates[0], 404)
        if isinstance(answer, Reply):
            return answer

        added_markup = banner(answer) if banner and answer.is_page else ""
        return self._with_body(answer, origin, added_markup)

    def _find_saved(self, candidates: list[Url]) -> Capture | Reply | None:
        """Return the document that the site gave for one of these URLs, or the redirect to it."""
        for url in candidates:
            if found := self.view.find(url):
                stripped = [self.view.rules.strip(candidate) for candidate in candidates]
                is_at_its_address = found.capture.url in candidates + stripped
                return found.capture if is_at_its_address else self._redirect(found)
        return None

    def _find_stand_in(self, target: str, url: Url, navigation: bool) -> Capture | Reply | None:
        """Return the document that best answers a URL which the copy lacks, or the redirect to it."""
        found = self.view.nearest(url, Match.FILE_QUERY | Match.PAGE_QUERY)
        if found and self._takes_the_query(found):
            return found.capture

        if answer := self._find_by_file_name(target, url, navigation):
            return answer

        found = self.view.nearest(url, Match.SPELLING)
        if not found and target == "/":
            found = self.view.front_page()
        if found:
            return self._redirect(found, target)

        may_be_a_bookmark = "?" in url or ".php" in url
        found = self._bookmarks.find(url) if may_be_a_bookmark else None
        if found:
            return self._redirect(found)

        # An app's server gives its shell for any address, so this comes last.
        shell = self.view.nearest(url, Match.ROUTE) if navigation else None
        return shell.capture if shell else None

    def _find_by_file_name(self, target: str, url: Url, navigation: bool) -> Capture | Reply | None:
        """Answer a request that names a file of the saved folder, rather than an address of the site."""
        if self.view.run:
            return None

        path = unquote(target.partition("?")[0][1:])
        file = self.view.site.manifest.file_at(path)
        if not file or file.capture.url == url.partition("?")[0]:
            return None

        if navigation and not file.retired:
            return self._redirect(Found(file.capture), target)
        return file.capture

    def _takes_the_query(self, found: Found) -> bool:
        """Return whether the site would have sent a document whatever its query."""
        if found.match is Match.PAGE_QUERY:
            return self._bookmarks.is_static(found.capture)
        return not found.capture.is_page or not self._bookmarks.software_of(found.capture)

    def _redirect(self, found: Found, target: str = "") -> Reply:
        """Send a browser to a page's own address. A query that it came with may be for the page's scripts."""
        location = self.addresses.target(found.capture.url) or "/"
        if "?" not in location:
            _, mark, query = target.partition("?")
            location += mark + query
        return Reply(302, {"Location": location + found.fragment})

    def _with_body(self, capture: Capture, origin: str, banner: str) -> Reply:
        site = self.view.site
        # No copy can answer a POST, so a page that needs one is shown as a browser built it.
        document = site.document(capture, snapshot=capture.has(traits.POSTS))
        body: StoredBody | None
        if document:
            body = StoredBody.of(self.addresses.rewrite(document, self._elsewhere, banner))
        else:
            body = site.body(capture)
        if not body:
            return _missing(capture.url, 500)

        fits_in_memory = document or capture.size <= limits.DATA_SIZE
        if fits_in_memory and _HOLDS_ADDRESSES.search(capture.media_type):
            body = StoredBody.of(self.addresses.rewrite_code(body.read(), capture.media_type, origin))

        keeps_its_charset = not document or document.source.charset == document.source.served
        headers = {"Content-Type": _content_type(capture, keeps_its_charset)}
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

        is_on_another_host = self.addresses.target(url) != urls.target(url)
        if is_on_another_host:
            return SkipReason.OTHER_HOST_ASSET.with_remedy, False
        return _NOT_SAVED_YET, False


def _missing(url: Url, status: int) -> Reply:
    return Reply(status, {"Content-Type": "text/plain"}, StoredBody.of(b"This is not in the copy."), url)


def _content_type(capture: Capture, keeps_its_charset: bool) -> str:
    """Return the recorded type.

    A rewritten document names its own charset, which may no longer be the header's.
    """
    if not keeps_its_charset and capture.media_type != media.SCRIPT:
        return capture.media_type

    recorded = capture.content_type
    is_usable = media.stated(recorded) == capture.media_type and recorded.isprintable()
    return recorded if is_usable else capture.media_type
