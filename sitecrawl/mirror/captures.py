"""From a response to its capture, and from a capture back to a document."""

import json
import time

from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.download.auth import SECRET_HEADERS
from sitecrawl.model import media
from sitecrawl.model.captures import Capture
from sitecrawl.parsing.document import Document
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
    record, response, document = fetched.record, fetched.served_response, fetched.document
    assert response
    pairs = ((name.decode("latin-1"), value.decode("latin-1")) for name, value in response.raw_headers)
    headers = json.dumps([pair for pair in pairs if pair[0].lower() not in _NOT_KEPT], separators=(",", ":"))
    made = Capture(record.url, run, time.time(), response.status, headers)
    if record.redirect:
        made.location = record.redirect + record.fragment
    if fetched.body and response.body:
        made.media_type, made.content_type = fetched.media_type, response.content_type
        made.size, made.sha256 = response.body.size, response.body.sha256
    if fetched.body and fetched.rendering:
        made.snapshot, made.errors = fetched.body.sha256, json.dumps(fetched.rendering.errors)
    if served := fetched.served:
        plain_script = made.media_type == media.SCRIPT and served.source.text.isascii()
        made.charset = None if plain_script else served.source.served
    if document and made.media_type in media.PAGES:
        made.title, made.meta = document.title, json.dumps(document.meta)
    return made


def document(site: SavedSite, capture: Capture, snapshot: bool = False) -> Document | None:
    """Parse a capture's body, or with `snapshot` the page as a browser built it, if there is one.

    Return None if it is lost, or is no document.
    """
    if snapshot and capture.snapshot and (body := site.body(capture.snapshot)) is not None:
        return Document(body, capture.url, media.HTML, "text/html; charset=utf-8")
    if capture.media_type not in media.DOCUMENTS or (body := site.body(capture.sha256)) is None:
        return None
    return Document(body, capture.url, capture.media_type, capture.content_type, capture.charset)
