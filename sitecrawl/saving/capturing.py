"""Describing what a crawl has fetched as a `Capture`, which is what the manifest keeps of it."""

import json
import time

from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.evidence import stand_ins
from sitecrawl.model import media
from sitecrawl.model.captures import Capture, pack_links
from sitecrawl.model.messages import SECRET_HEADERS, HttpResponse
from sitecrawl.parsing import traits
from sitecrawl.parsing.document import Document

# These describe one transfer, while a capture's body is stored whole and decoded.
_OF_THE_TRANSFER = {"connection", "keep-alive", "transfer-encoding", "content-encoding", "content-length"}
_NOT_KEPT = SECRET_HEADERS | _OF_THE_TRANSFER


def capture_of(fetched: FetchedDocument, run: int, warc_id: str | None) -> Capture:
    """Return the capture of a response. That of a redirect or an error has no body."""
    record = fetched.record
    response = fetched.served_response
    assert response
    capture = Capture(record.url, run, time.time(), response.status, _kept_headers(response))
    if record.redirect:
        capture.location = record.redirect + record.fragment
    if not fetched.body or not response.body:
        return capture

    capture.media_type = fetched.media_type
    capture.content_type = response.content_type
    capture.size = response.body.size
    capture.sha256 = response.body.sha256
    capture.kind = record.kind
    capture.depth = record.depth
    capture.added = fetched.added
    capture.traits = traits.UNLISTED_PARTS if fetched.has_unlisted_parts else ""
    if fetched.served or fetched.links:
        capture.links = pack_links(fetched.links)
    if fetched.served and fetched.document:
        _describe_document(capture, fetched, fetched.served, fetched.document)
    note_validators(capture, fetched, warc_id)
    return capture


def note_validators(capture: Capture, fetched: FetchedDocument, warc_id: str | None) -> None:
    """Give a capture what the next run needs in order to ask only whether it has changed."""
    headers = fetched.response.headers if fetched.response else {}
    capture.etag = headers.get("etag")
    capture.last_modified = headers.get("last-modified")
    capture.warc = warc_id or capture.warc


def _describe_document(capture: Capture, fetched: FetchedDocument, served: Document, shown: Document) -> None:
    """Add what the scan has found. `shown` differs from `served` only if a browser built the page."""
    # A script in ASCII reads the same under any page's charset.
    is_plain_script = capture.media_type == media.SCRIPT and served.source.text.isascii()
    capture.charset = None if is_plain_script else served.source.served
    if capture.is_page:
        capture.title = shown.title
        capture.meta = json.dumps(shown.meta)

    found = [fetched.traits]
    if fetched.says_not_found or stand_ins.is_titled_as_an_error(capture.title or ""):
        found.append(traits.ERROR_PAGE)
    if fetched.rendering and fetched.body:
        capture.snapshot = fetched.body.sha256
        capture.errors = json.dumps(fetched.rendering.errors)
        if fetched.rendering.adds:
            found.append(traits.SNAPSHOT)
        if fetched.rendering.needs_server:
            found.append(traits.POSTS)
    capture.traits = " ".join(found)
    note_exploration(capture, fetched)


def note_exploration(capture: Capture, fetched: FetchedDocument) -> None:
    """Give a capture what a browser has found on its page and has left untried, if one was used."""
    if fetched.rendering:
        capture.links = pack_links(fetched.links)
        capture.traits = traits.with_unreached(capture.traits or "", fetched.rendering.unreached)


def _kept_headers(response: HttpResponse) -> str:
    kept = []
    for raw_name, raw_value in response.raw_headers:
        name = raw_name.decode("latin-1")
        if name.lower() not in _NOT_KEPT:
            kept.append((name, raw_value.decode("latin-1")))
    return json.dumps(kept, separators=(",", ":"))
