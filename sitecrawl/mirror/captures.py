"""From a response to its capture, and from a capture back to a document."""

import json
import time

from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.download.credentials import SECRET_HEADERS
from sitecrawl.parsing import media
from sitecrawl.parsing.document import Document
from sitecrawl.storage.rows import Capture
from sitecrawl.storage.site import SavedSite

# These describe one transfer, while a capture's body is stored whole and decoded.
_NOT_KEPT = SECRET_HEADERS | {
    "connection",
    "keep-alive",
    "transfer-encoding",
    "content-encoding",
    "content-length",
}


def capture(fetched: FetchedDocument, run: int) -> Capture:
    record, response, body, document = fetched.record, fetched.response, fetched.body, fetched.document
    assert response
    pairs = ((name.decode("latin-1"), value.decode("latin-1")) for name, value in response.raw_headers)
    headers = json.dumps([pair for pair in pairs if pair[0].lower() not in _NOT_KEPT], separators=(",", ":"))
    made = Capture(record.url, run, time.time(), response.status, headers)
    if record.redirect:
        made.location = record.redirect + record.fragment
    if body:
        made.media_type, made.content_type = fetched.media_type, fetched.content_type
        made.size, made.sha256 = body.size, body.sha256
    if document:
        plain_script = made.media_type == media.SCRIPT and document.source.text.isascii()
        made.charset = None if plain_script else document.source.served
    if document and made.media_type in media.PAGES:
        made.title, made.meta = document.title, json.dumps(document.meta)
    return made


def document(site: SavedSite, capture: Capture) -> Document | None:
    """Parse a capture's body, unless that is lost."""
    body = site.body(capture.sha256)
    if body is None:
        return None
    return Document(body, capture.url, capture.media_type, capture.content_type, capture.charset)
