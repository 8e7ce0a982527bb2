"""From an answer in the spool to the response that a save would have got, scanned as a save scans it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from sitecrawl.crawling import outlinks
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.outlinks import OutlinkFinder
from sitecrawl.download import decoding
from sitecrawl.importing import records
from sitecrawl.importing.spool import Answer, Spool
from sitecrawl.model import limits, media
from sitecrawl.model.captures import Capture
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import REDIRECTS, Body, HttpResponse, check_document
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import UrlRecord
from sitecrawl.model.urls import Url
from sitecrawl.parsing.html import TooManyReferences
from sitecrawl.parsing.secrets import Secrets, StreamBlanker
from sitecrawl.storage.site import SavedSite

_NOT_FOUND = (404, 410)


def has_body(answer: Answer) -> bool:
    """Return whether an answer is a whole document. A 206 is if its range covers all."""
    if answer.status == 206 and answer.payload:
        whole_range = f"bytes 0-{answer.payload.size - 1}/{answer.payload.size}"
        return HttpResponse(206, answer.headers, None).headers.get("content-range") == whole_range
    return answer.status in (200, 203) or (answer.status == 304 and answer.revisit is not None)


def is_kept(answer: Answer) -> bool:
    """A copy keeps documents, redirects and "not found". Any other answer says nothing of its address."""
    return has_body(answer) or answer.status in REDIRECTS or answer.status in _NOT_FOUND


class Responses:
    """Reads the answers of one spool."""

    def __init__(self, spool: Spool, site: SavedSite | None = None) -> None:
        """A large body goes to the staging folder of `site`, where a revisit may also find its original."""
        self._spool = spool
        self._site = site
        self._staging: Path | None = site.layout.staging if site else None
        self._finder = OutlinkFinder(signed_in=False, own_anchors=False, guesses=True)

    def address(self, url: Url) -> Url:
        """Return a URL with any secret blanked, as it is in the links to it."""
        return Url(self._spool.secrets.blanked_text(url))

    def fetched(self, answer: Answer, kind: Kind, inherited_charset: str | None = None) -> FetchedDocument:
        """Raise `UrlSkipped` if its body cannot be had."""
        record = UrlRecord(self.address(answer.url), kind, depth=1)
        response = self._with_body(answer) if has_body(answer) else self._response(answer)
        fetched = FetchedDocument(record, response)

        if answer.status in REDIRECTS:
            onward = outlinks.of_redirect(record.url, response)
            if not onward:
                raise UrlSkipped(SkipReason.MALFORMED, "it redirects, but does not say where to")
            record.redirect = onward.url
            record.fragment = onward.fragment
        try:
            fetched.scan(inherited_charset, self._finder)
        except TooManyReferences as error:
            raise UrlSkipped(SkipReason.TOO_BIG, str(error)) from None
        return fetched

    def _response(self, answer: Answer) -> HttpResponse:
        secrets = self._spool.secrets
        return HttpResponse(
            answer.status, [(name, secrets.blanked(value)) for name, value in answer.headers], None
        )

    def _with_body(self, answer: Answer) -> HttpResponse:
        if answer.revisit:
            return self._revisited(answer)

        assert answer.payload
        response = self._response(answer)
        response.status = 200
        codings = decoding.named(response.headers.get("content-encoding", ""))
        stated_length = response.headers.get("content-length", "").strip()
        is_chunked = "transfer-encoding" in response.headers
        if (
            not codings
            and not is_chunked
            and stated_length.isdecimal()
            and answer.payload.size < int(stated_length)
        ):
            raise UrlSkipped(SkipReason.CUT_OFF, "its body was cut off")

        media_type = media.stated(response.content_type)
        body = self._body(self._spool.pieces(answer.payload), media_type, answer.payload.size, not codings)
        for coding in codings:
            coded = body
            # Some writers store a body unpacked, and keep the header. Then it is no gzip from its first byte.
            is_unpacked = "gzip" in coding and not coded.opening().startswith(decoding.GZIP_MAGIC)
            try:
                pieces = _pieces(coded) if is_unpacked else decoding.pieces(coded, coding)
                body = self._body(pieces, media_type, answer.payload.size, coding == codings[-1])
            finally:
                coded.discard()
        response.body = body
        return response

    def _body(self, pieces: Iterable[bytes], media_type: str, packed_size: int, is_decoded: bool) -> Body:
        """Gather a body within the limits of a save. Secrets show only in one that is decoded."""
        in_memory = media_type in media.DOCUMENTS or not self._staging
        body = Body(spool=None if in_memory else self._staging)
        may_show_secrets = is_decoded and not media_type.startswith(("image/", "video/", "audio/", "font/"))
        blanker = StreamBlanker(self._spool.secrets if may_show_secrets else Secrets())
        try:
            for piece in pieces:
                body.write(blanker.feed(piece))
                if in_memory:
                    check_document(body.size)
                if body.size > limits.most_unpacked(packed_size):
                    raise UrlSkipped(
                        SkipReason.TOO_BIG, f"it unpacks to over {limits.EXPANSION} times its size"
                    )
        except UrlSkipped:
            body.discard()
            raise
        body.write(blanker.rest())
        body.close()
        return body

    # A revisit has the body of its original, and so the headers that describe that.

    def _revisited(self, answer: Answer) -> HttpResponse:
        if original := self._original_in_spool(answer):
            return self._with_body(original)

        capture = self._original_in_copy(answer)
        stored = self._site.body(capture) if self._site and capture else None
        if not capture or not stored:
            raise UrlSkipped(SkipReason.NO_CONTENT, "it repeats a record that is in none of these files")
        body = self._body(stored.pieces(), capture.media_type, stored.size, is_decoded=True)
        return HttpResponse(200, capture.raw_headers, body)

    def _original_in_spool(self, answer: Answer) -> Answer | None:
        assert answer.revisit
        same_bytes = self._spool.with_digest(answer.digest) if answer.digest else None
        if same_bytes and has_body(same_bytes):
            return same_bytes

        url, date, is_by_digest = answer.revisit
        for other in self._spool.of_url(url or answer.url):
            if not other.payload or not has_body(other):
                continue
            if date is not None and int(other.date) == int(date):
                return other
            if not is_by_digest and date is None and other.date <= answer.date:
                return other
            if is_by_digest and records.has_digest(self._spool.pieces(other.payload), answer.digest):
                return other
        return None

    def _original_in_copy(self, answer: Answer) -> Capture | None:
        """Return the version that an earlier import has stored. The digest is of it as it was coded."""
        assert answer.revisit
        if not self._site:
            return None

        url, date, is_by_digest = answer.revisit
        versions = [capture for capture in self._site.manifest.versions(url or answer.url) if capture.sha256]
        earlier = [capture for capture in versions if int(capture.fetched) <= (date or answer.date)]
        if earlier and (not is_by_digest or (date is not None and date < earlier[-1].seen + 1)):
            return earlier[-1]

        for capture in versions:
            stored = self._site.body(capture)
            if stored and records.has_digest(stored.pieces(), answer.digest):
                return capture
        return None


def _pieces(body: Body) -> Iterator[bytes]:
    with body.open() as file:
        yield from iter(lambda: file.read(limits.MIB), b"")
