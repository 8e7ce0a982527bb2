"""Answering a request from the captures, as the site would have.

`serve` and `verify --browser` both ask here.

Only what the manifest names is served, so no request can reach anything else on the disk.
"""

import html
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote

from sitecrawl.crawling.guesses import looks_like_a_file
from sitecrawl.hints import format_hints
from sitecrawl.mirror import captures
from sitecrawl.model import limits, media, urls
from sitecrawl.model.captures import Capture, SavedFile
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.urls import Url
from sitecrawl.storage.site import BodyFile
from sitecrawl.storage.view import Found, SiteView
from sitecrawl.views import page
from sitecrawl.views.addresses import ServedAddresses

_STAMP = re.compile(r"_|_?(?:v|ver|version|t|ts|time|timestamp|cb|cache|nocache|rand|rnd|rsc)|utm_\w+")
_NOT_SAVED_YET = (
    "not saved yet, as nothing that was read names it (the next save fetches what the copy's pages ask for)"
)
_HOLDS_ADDRESSES = re.compile(r"javascript|json|html|[/+]xml")


@dataclass
class Reply:
    """A response that no server has sent yet."""

    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes | BodyFile = b""
    missing: Url | None = None  # the URL that the copy lacks


class Replay:
    """One view of a site, at its original addresses."""

    def __init__(self, view: SiteView) -> None:
        self.view, self.addresses = view, ServedAddresses(view)
        self._site, self._manifest = view.site, view.site.manifest
        view.noise.restore(None, [(time.time(), None)])  # scripts stamp their requests now, too

    def reply(self, target: str, origin: str, navigation: bool) -> Reply:
        """Answer a GET for a path and query. `navigation` says that a browser means to show it as a page."""
        candidates = [
            url
            for typed in self.addresses.urls(target)
            for url in dict.fromkeys((typed, self.view.noise.strip(typed)))
        ]
        if not candidates:
            return Reply(400)
        url, path = candidates[0], unquote(target.partition("?")[0][1:])
        if found := next(filter(None, map(self.view.find, candidates)), None):
            return self._found(found, candidates, origin)
        if found := self._for_another_query(url, navigation):
            return self._body(found.capture, origin)
        if not self.view.run and (file := self._manifest.file_at(path)):
            return self._stored(file, target, navigation)
        if found := next(filter(None, map(self.view.find, self._spellings(url))), None):
            return self._redirect(found, target)
        if target == "/":
            return self._redirect(Found(Capture(self.addresses.front, 0, 0, 200)), target)
        shell = self._manifest.fact("shell")
        is_route = navigation and shell and url.startswith(urls.folder(shell)) and not looks_like_a_file(url)
        if is_route and (found := self.view.find(shell)):
            return self._body(found.capture, origin)
        return self._not_in_the_copy(url, navigation)

    def _found(self, found: Found, asked: list[Url], origin: str) -> Reply:
        if found.capture.url in asked:
            return self._body(found.capture, origin)
        return Reply(302, {"Location": f"{self.addresses.target(found.capture.url)}{found.fragment}"})

    def _redirect(self, found: Found, target: str) -> Reply:
        """Send a browser to a page's own address. A query that it came with may be for the page's scripts."""
        onward = self.addresses.target(found.capture.url) or "/"
        query = "" if "?" in onward else "".join(target.partition("?")[1:])
        return Reply(302, {"Location": onward + query + found.fragment})

    def _for_another_query(self, url: Url, navigation: bool) -> Found | None:
        """Find a URL under another query, where the query cannot be what chooses the content."""
        address, _, query = url.partition("?")
        others = self._manifest.with_queries(address)
        for other in others:
            if _meaningful(other) == _meaningful(url) and (found := self.view.find(other)):
                return found
        found = self.view.find(Url(address)) if query else None
        if not found or not _meaningful(url):
            return found
        if found.capture.media_type not in media.PAGES:
            return found if looks_like_a_file(address) and not any(map(_meaningful, others)) else None
        # A static page's query is for its scripts. A site that has this page with queries chooses by them.
        names = {name for name, _ in _meaningful(url)}
        chooses = any(names & {name for name, _ in _meaningful(other)} for other in others)
        return None if chooses or (others and not re.search(r"\.html?$", address)) else found

    def _spellings(self, url: Url) -> Iterator[Url]:
        """Yield the addresses that a static host would take for the same page."""
        address = url.partition("?")[0]
        bare = re.sub(r"/(index\.html)?$", "", address)
        yield from (Url(bare + end) for end in ("/", "", "/index.html") if bare + end != address)

    def _stored(self, file: SavedFile, target: str, navigation: bool) -> Reply:
        if navigation and not file.retired:
            return self._redirect(Found(file.capture), target)
        content_type, path = _content_type(file.capture, file.as_served), self._site.path_of(file)
        if not self._site.layout.holds(path):
            return self._not_in_the_copy(file.capture.url, navigation)
        return Reply(200, {"Content-Type": content_type}, BodyFile(path))

    def _body(self, capture: Capture, origin: str) -> Reply:
        body: bytes | BodyFile | None
        as_served, names_hosts = True, _HOLDS_ADDRESSES.search(capture.media_type)
        if document := captures.document(self._site, capture):
            body = self.addresses.rewrite(document)
            as_served = document.source.charset == document.source.served
        elif capture.size <= limits.MIB or (names_hosts and capture.size <= limits.DATA_SIZE):
            body = self._site.body(capture.sha256)
        else:
            body = self._site.body_file(capture.sha256, check=False)
        if body is None:
            return self._not_in_the_copy(capture.url, navigation=capture.media_type in media.PAGES)
        if isinstance(body, bytes) and names_hosts:
            body = self.addresses.rewrite_code(body, capture.media_type, origin)
        headers = {"Content-Type": _content_type(capture, as_served)}
        if (
            (disposition := capture.header("content-disposition"))
            and disposition.isascii()
            and disposition.isprintable()
        ):
            headers["Content-Disposition"] = disposition
        return Reply(200, headers, body)

    def why_missing(self, url: Url) -> tuple[str, bool]:
        """Return why the copy lacks a URL, and whether the live site lacked it too."""
        for _ in range(limits.HOPS):
            if not (redirect := self.view.state(url)[1]):
                break
            url = redirect.target
        record, latest = self._manifest.record(url), self._manifest.captures_of(url, self.view.run or 2**62)
        if self.view.state(url)[0]:
            return "damaged in the copy; saving the site again repairs it", False
        if (latest and latest[0].status and not latest[0].location) or self._manifest.missed(url):
            return SkipReason.NOT_FOUND.label, True
        if self.view.run:
            return f"not in the copy after run {self.view.run}", False
        if record and record.reason and record.reason is not SkipReason.MISSED:
            return record.reason.with_remedy, record.category is SkipCategory.ANSWER
        if self.addresses.target(url) != urls.target(url):
            return SkipReason.OTHER_HOST_ASSET.with_remedy, False
        return _NOT_SAVED_YET, False

    def _not_in_the_copy(self, url: Url, navigation: bool) -> Reply:
        if not navigation:
            return Reply(404, {"Content-Type": "text/plain"}, b"This is not in the copy.", url)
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
        return Reply(404, {"Content-Type": "text/html; charset=utf-8"}, markup.encode(), url)


def _meaningful(url: str) -> list[tuple[str, str]]:
    """Return a URL's parameters, less those that only defeat a cache."""
    pairs = parse_qsl(url.partition("?")[2], keep_blank_values=True)
    is_file = looks_like_a_file(url)
    return [
        (name, value)
        for name, value in pairs
        if not ((is_file or name[0:1] in "_u") and _STAMP.fullmatch(name))
    ]


def _content_type(capture: Capture, as_served: bool) -> str:
    """Return the recorded type.

    A rewritten document names its own charset, which may no longer be the header's.
    """
    declares = not as_served and capture.media_type != media.SCRIPT
    recorded = media.stated(capture.content_type) == capture.media_type and capture.content_type.isprintable()
    return capture.content_type if recorded and not declares else capture.media_type
