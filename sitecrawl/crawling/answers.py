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
from sitecrawl.model.messages import PERMANENT, HttpResponse
from sitecrawl.model.reasons import SkipCategory, SkipReason, UrlSkipped, reason_for_status, status_text
from sitecrawl.model.records import LIKELY_JUNK, UrlRecord
from sitecrawl.parsing.file_names import looks_like_a_file, names_a_page
from sitecrawl.parsing.html import TooManyReferences

_SHORT = 512  # bytes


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
    if fetched.response and fetched.record.kind is not Kind.PROBE:
        page = fetched.document if fetched.document and fetched.media_type in media.PAGES else None
        if who := stand_ins.bot_filter_name(fetched.response.headers, page):
            raise UrlSkipped(SkipReason.CHALLENGE, f"a bot challenge from {who} came in its place")


def _reject_wrong_sort(fetched: FetchedDocument, scope: Scope) -> None:
    record, is_page = fetched.record, fetched.media_type in media.PAGES
    if is_page and record.kind not in (Kind.PROBE, Kind.OUTSIDE) and not scope.is_site(record.url):
        raise UrlSkipped(SkipReason.OTHER_HOST, "it is a page, not an asset")
    if is_page and record.kind is Kind.GUESS and not names_a_page(record.written or ""):
        raise UrlSkipped(SkipReason.NOT_FOUND, "the site answers with a page")
    if fetched.render_failure and fetched.stored and fetched.stored.capture.snapshot:
        raise UrlSkipped(SkipReason.NOT_RENDERED, fetched.render_failure)


def _reject_empty_response(fetched: FetchedDocument, force: bool) -> None:
    record, response, stored = fetched.record, fetched.served_response, fetched.stored
    if not response or not (body := response.body):
        return
    is_page = record.kind in PAGES and (fetched.media_type in media.PAGES or not response.content_type)
    had_content = bool(stored and stored.capture.size and not force)
    was_a_file = had_content and stored is not None and not stored.capture.is_page
    whole = response.headers.get("content-range") == f"bytes 0-{body.size - 1}/{body.size}"
    if response.status == 206 and not whole:
        problem = "only a part came, unasked"
    elif response.status in (202, 204, 205) and (record.kind in PAGES or body.size or had_content):
        problem = status_text(response.status)
    elif (is_page or had_content) and body.size < _SHORT and not body.read().strip():
        problem = "it is empty"
    elif was_a_file and (record.kind not in PAGES or media.is_download(record.url)):
        problem = "a page came in its place" if fetched.media_type in media.PAGES else ""
        if stored and _is_a_notice(response, stored.capture):
            problem = "a line of text came in its place"
    else:
        problem = ""
    if problem:
        needless = record.hint in LIKELY_JUNK and not stored
        raise UrlSkipped(SkipReason.NOT_FOUND if needless else SkipReason.NO_CONTENT, problem)


def _is_a_notice(response: HttpResponse, stored: Capture) -> bool:
    """Return whether a short plain text has come for a file that was of another type."""
    if media.stated(response.content_type) != media.TEXT or media.stated(stored.content_type) == media.TEXT:
        return False
    return bool(response.body and response.body.size < _SHORT and response.body.sha256 != stored.sha256)


def change(fetched: FetchedDocument) -> str | None:
    """Return how an answer compares with what a save has stored: new, changed, unchanged, gone, or None."""
    record, stored, served = fetched.record, fetched.stored, fetched.served_response
    if record.reason is SkipReason.NOT_FOUND or (record.redirect and record.status in PERMANENT):
        return "gone" if stored else None
    if record.reason or record.redirect:
        return None
    if not fetched.body or not served or not served.body:
        return "unchanged" if stored and record.status == 304 else None
    if not stored:
        return "new"
    # Which pages of a template the browser sees is chance, so a snapshot that is not shown is no change.
    is_new_to_the_browser = fetched.rendering and (fetched.rendering.adds or stored.capture.snapshot)
    same_snapshot = not is_new_to_the_browser or fetched.body.sha256 == stored.capture.snapshot
    return "unchanged" if served.body.sha256 == stored.capture.sha256 and same_snapshot else "changed"


def stored_version_stands(fetched: FetchedDocument) -> bool:
    """Return whether the stored version's links count, as it is unchanged or has only failed for now."""
    record = fetched.record
    is_over = (
        record.redirect or record.reason is SkipReason.NOT_FOUND or record.category is SkipCategory.CHOICE
    )
    return bool(fetched.stored and not is_over and (record.reason or record.status == 304))
