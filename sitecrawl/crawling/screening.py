"""Deciding whether a successful response really is the content that was asked for."""

from collections import defaultdict
from collections.abc import Callable

from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.stored import StoredVersion
from sitecrawl.evidence import impostors
from sitecrawl.model import media
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.reasons import SkipReason, UrlSkipped, status_text
from sitecrawl.model.records import LIKELY_JUNK, UrlRecord
from sitecrawl.model.urls import Url

_MOST_MADE_UP = 20


def reject_challenge(fetched: FetchedDocument) -> None:
    if fetched.response and fetched.record.kind is not Kind.PROBE:
        page = fetched.document if fetched.document and fetched.media_type in media.PAGES else None
        if who := impostors.challenger(fetched.response.headers, page):
            raise UrlSkipped(SkipReason.CHALLENGE, f"a bot challenge from {who} came in its place")


def reject_empty_response(fetched: FetchedDocument, stored: StoredVersion | None, force: bool) -> None:
    """Raise if a response is no document to save."""
    record, response = fetched.record, fetched.served_response
    if not response or not (body := response.body):
        return
    is_page = record.kind in PAGES and (fetched.media_type in media.PAGES or not response.content_type)
    had_content = bool(stored and stored.capture.size and not force)
    whole = response.headers.get("content-range") == f"bytes 0-{body.size - 1}/{body.size}"
    if response.status == 206 and not whole:
        problem = "only a part came, unasked"
    elif response.status in (202, 204, 205) and (record.kind in PAGES or body.size or had_content):
        problem = status_text(response.status)
    elif (is_page or had_content) and body.size < 512 and not body.read().strip():
        problem = "it is empty"
    elif stored and had_content and record.kind not in PAGES and stored.capture.media_type not in media.PAGES:
        problem = "a page came in its place" if fetched.media_type in media.PAGES else ""
    else:
        problem = ""
    if problem:
        needless = record.hint in LIKELY_JUNK and not stored
        raise UrlSkipped(SkipReason.NOT_FOUND if needless else SkipReason.NO_CONTENT, problem)


class SoftNotFound:
    """Holds back each page that says "not found", until the site has answered a made-up address like it."""

    def __init__(self, request: Callable[[Url], UrlRecord]) -> None:
        self._request = request
        self._answers: dict[Url, impostors.Wording | None] = {}
        self._waiting: defaultdict[Url, list[FetchedDocument]] = defaultdict(list)

    def holds_back(self, fetched: FetchedDocument) -> bool:
        """Return whether a page must wait. Raise if it is known to be the site's "not found"."""
        record, page = fetched.record, fetched.document
        if record.kind is not Kind.LINK or not page or page.media_type not in media.PAGES:
            return False
        if not impostors.says_not_found(page, thorough=record.change == "changed"):
            return False
        made_up = impostors.made_up_like(record.url)
        if made_up in self._answers:
            if (answer := self._answers[made_up]) and impostors.Wording.of(page, record.url).repeats(answer):
                raise UrlSkipped(SkipReason.NOT_FOUND, "it says so, as the site does for a made-up address")
            return False
        has_room = made_up in self._waiting or len(self._answers) + len(self._waiting) < _MOST_MADE_UP
        if waits := has_room and self._request(made_up).pending:
            self._waiting[made_up].append(fetched)
        return waits

    def release(self, made_up: FetchedDocument) -> list[FetchedDocument]:
        """Note the answer for a made-up address, and return the pages that waited for it."""
        url, page = made_up.record.url, made_up.document
        self._answers[url] = impostors.Wording.of(page, url) if page else None
        return self._waiting.pop(url, [])
