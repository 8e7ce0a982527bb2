"""What a response means: a document, a redirect, a stored version that still stands, or a URL left out."""

import re
from typing import NamedTuple

from sitecrawl.crawling import outlinks, sitemaps
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.outlinks import Onward, OutlinkFinder
from sitecrawl.crawling.scope import Scope
from sitecrawl.evidence import stand_ins
from sitecrawl.model import media
from sitecrawl.model.captures import Capture
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.messages import PERMANENT, Body, HttpResponse
from sitecrawl.model.reasons import SkipCategory, SkipReason, UrlSkipped, reason_for_status, status_text
from sitecrawl.model.records import LIKELY_JUNK, Hint, UrlRecord
from sitecrawl.parsing.file_names import looks_like_a_file, names_a_page
from sitecrawl.parsing.html import TooManyReferences

# Bytes. An error's notice is shorter, and so is a body of mere white space.
_SHORT = 512
_WITHOUT_CONTENT = (202, 204, 205)  # Accepted, No Content and Reset Content


class Rules(NamedTuple):
    """What one crawl's answers are judged by."""

    scope: Scope
    finder: OutlinkFinder
    saves: bool
    force: bool


def read(fetched: FetchedDocument, rules: Rules, inherited_charset: str | None = None) -> None:
    """Find where a response redirects to, or scan its document. Raise `UrlSkipped` if it is neither."""
    record = fetched.record
    response = fetched.response
    assert response
    _reject_challenge(fetched)

    if onward := outlinks.of_redirect(record.requested, response):
        _reject_missed_guess(record, onward)
        fetched.onward = onward
        return
    if response.status == 304 and fetched.stored and fetched.stored.validators:
        return
    if not response.ok:
        raise UrlSkipped(reason_for_status(response.status), status_text(response.status))

    if record.kind is Kind.SITEMAP:
        fetched.links = sitemaps.read(record.address, response.body) if response.body else ()
        return

    _reject_wrong_sort(fetched, rules.scope)
    if rules.saves:
        _reject_empty_response(fetched, rules.force)
    try:
        fetched.scan(inherited_charset, rules.finder)
    except TooManyReferences as error:
        raise UrlSkipped(SkipReason.TOO_BIG, str(error)) from None
    _reject_challenge(fetched)


def _reject_missed_guess(record: UrlRecord, onward: Onward) -> None:
    if record.kind is not Kind.GUESS or looks_like_a_file(onward.url):
        return
    without_extension = re.sub(r"(?:/index)?\.html?$", "", record.url)
    if onward.url.rstrip("/") != without_extension:
        raise UrlSkipped(SkipReason.NOT_FOUND, "it redirects to a page")


def _reject_challenge(fetched: FetchedDocument) -> None:
    if not fetched.response or fetched.record.kind is Kind.PROBE:  # the link checker has a verdict for it
        return
    if name := stand_ins.bot_filter_name(fetched.response.headers, fetched.page):
        raise UrlSkipped(SkipReason.CHALLENGE, f"a bot challenge from {name} came in its place")


def _reject_wrong_sort(fetched: FetchedDocument, scope: Scope) -> None:
    record = fetched.record
    if fetched.media_type in media.PAGES:
        may_be_another_hosts = record.kind in (Kind.PROBE, Kind.OUTSIDE)
        if not may_be_another_hosts and not scope.is_site(record.url):
            raise UrlSkipped(SkipReason.OTHER_HOST, "it is a page, not the file that was meant")
        if record.hint == Hint.DOWNLOAD and (reason := scope.narrowed_out(record.url)):
            raise UrlSkipped(reason, "it is a page, not a document")
        if record.kind is Kind.GUESS and not names_a_page(record.written or ""):
            raise UrlSkipped(SkipReason.NOT_FOUND, "the site answers with a page")

    would_lose_snapshot = fetched.render_failure and fetched.stored and fetched.stored.capture.snapshot
    if would_lose_snapshot:
        raise UrlSkipped(SkipReason.NOT_RENDERED, fetched.render_failure)


def _reject_empty_response(fetched: FetchedDocument, force: bool) -> None:
    """Refuse a success that lacks what was asked for. With `force`, what the copy has does not count."""
    response = fetched.served_response
    if not response or not response.body:
        return
    stored = fetched.stored
    earlier = stored.capture if stored and stored.capture.size and not force else None

    problem = _what_is_missing(fetched, response, response.body, had_content=earlier is not None)
    if not problem and earlier:
        problem = _what_came_instead(fetched, response, response.body, earlier)
    if not problem:
        return

    is_needless = fetched.record.hint in LIKELY_JUNK and not stored
    raise UrlSkipped(SkipReason.NOT_FOUND if is_needless else SkipReason.NO_CONTENT, problem)


def _what_is_missing(
    fetched: FetchedDocument, response: HttpResponse, body: Body, had_content: bool
) -> str | None:
    is_linked_as_page = fetched.record.kind in PAGES
    if (
        response.status == 206
        and response.headers.get("content-range") != f"bytes 0-{body.size - 1}/{body.size}"
    ):
        return "only a part came, unasked"
    if response.status in _WITHOUT_CONTENT and (is_linked_as_page or body.size or had_content):
        return status_text(response.status)

    is_page = is_linked_as_page and (fetched.media_type in media.PAGES or not response.content_type)
    if (is_page or had_content) and body.size < _SHORT and not body.read().strip():
        return "it is empty"
    return None


def _what_came_instead(
    fetched: FetchedDocument, response: HttpResponse, body: Body, earlier: Capture
) -> str | None:
    """Return what has taken the place of a saved asset or download, if that can only be an error's notice."""
    record = fetched.record
    may_become_a_page = record.kind in PAGES and not media.is_download(record.url)
    if earlier.is_page or may_become_a_page:
        return None

    has_become_text = media.stated(response.content_type) == media.TEXT != media.stated(earlier.content_type)
    if has_become_text and body.size < _SHORT and body.sha256 != earlier.sha256:
        return "a line of text came in its place"
    if fetched.media_type in media.PAGES:
        return "a page came in its place"
    return None


def reject_error_page(fetched: FetchedDocument, force: bool) -> None:
    """Raise `UrlSkipped` if an error with status 200 would replace a saved page."""
    if force or not fetched.page or not fetched.stored or fetched.record.change != "changed":
        return
    if stand_ins.has_become_an_error(fetched.page, fetched.stored.page):
        raise UrlSkipped(SkipReason.NO_CONTENT, "an error page came in its place")


def change(fetched: FetchedDocument) -> str | None:
    """Return how an answer compares with what a save has stored: new, changed, unchanged, gone, or None."""
    record = fetched.record
    stored = fetched.stored
    has_moved = record.redirect and record.status in PERMANENT
    if record.reason is SkipReason.NOT_FOUND or has_moved:
        return "gone" if stored else None
    if record.reason or record.redirect:
        return None

    served = fetched.served_response
    if not fetched.body or not served or not served.body:
        return "unchanged" if stored and record.status == 304 else None
    if not stored:
        return "new"
    if served.body.sha256 != stored.capture.sha256:
        return "changed"

    # Which pages of a template the browser sees is chance, so a snapshot that is not shown is no change.
    snapshot_counts = fetched.rendering and (fetched.rendering.adds or stored.capture.snapshot)
    if snapshot_counts and fetched.body.sha256 != stored.capture.snapshot:
        return "changed"
    return "unchanged"


def stored_version_stands(fetched: FetchedDocument) -> bool:
    """Return whether the stored version's links count, as it is unchanged or has only failed for now."""
    record = fetched.record
    if not fetched.stored or record.redirect:
        return False
    if record.reason is SkipReason.NOT_FOUND or record.category is SkipCategory.CHOICE:
        return False
    return record.reason is not None or record.status == 304
