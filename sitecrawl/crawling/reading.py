"""What a response's body means for its record, or what the stored version does if none came."""

from sitecrawl.arguments import Arguments
from sitecrawl.crawling import outlinks, screening
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.scope import Scope
from sitecrawl.crawling.stored import StoredVersion
from sitecrawl.model import media
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import PERMANENT
from sitecrawl.model.omissions import Omission
from sitecrawl.model.reasons import SkipCategory, SkipReason, UrlSkipped
from sitecrawl.model.records import UrlRecord
from sitecrawl.parsing.html import TooManyReferences


class ResponseReader:
    """The part of a `Crawl` that looks into bodies."""

    def __init__(
        self,
        arguments: Arguments,
        scope: Scope,
        frontier: Frontier,
        finder: outlinks.OutlinkFinder,
        saves: bool,
    ) -> None:
        self._arguments, self._scope, self._frontier = arguments, scope, frontier
        self._finder, self._saves = finder, saves
        self.unrendered: list[Omission] = []  # pages that were taken as served

    def read(
        self, fetched: FetchedDocument, stored: StoredVersion | None, referrer: UrlRecord | None
    ) -> None:
        """Scan a successful response, and compare it with the stored version.

        Raise if it is not to be kept.
        """
        record, body = fetched.record, fetched.body
        if (
            record.kind is not Kind.PROBE
            and fetched.media_type in media.PAGES
            and not self._scope.is_site(record.url)
        ):
            raise UrlSkipped(SkipReason.OTHER_HOST, "it is a page, not an asset")
        if record.kind is Kind.GUESS and fetched.media_type in media.PAGES:
            raise UrlSkipped(SkipReason.NOT_FOUND, "the site answers with a page")
        if (rendering := fetched.response and fetched.response.rendering) and rendering.failure:
            if stored and stored.capture.snapshot:
                raise UrlSkipped(SkipReason.NOT_RENDERED, rendering.failure)
            detail = f"{rendering.failure}; it was taken as served"
            self.unrendered.append(
                Omission(record.url, SkipReason.NOT_RENDERED.code, detail, record.referrer)
            )
        if self._saves:
            screening.reject_empty_response(fetched, stored, self._arguments.force)
        try:
            fetched.scan(referrer, self._finder)
        except TooManyReferences as error:
            raise UrlSkipped(SkipReason.TOO_BIG, str(error)) from None
        screening.reject_challenge(fetched)
        if fetched.media_type not in media.PAGES:
            self._frontier.refund(record)
        if fetched.document:
            record.charset, record.signature = fetched.document.source.served, fetched.signature()
        if body and self._saves:
            record.change = "new"
            if stored:
                stored.compare(fetched)

    def recall(self, fetched: FetchedDocument, stored: StoredVersion | None) -> None:
        """Let the stored version stand for a response that brought no document."""
        record = fetched.record
        record.change = None
        if record.reason is SkipReason.NOT_FOUND or (record.redirect and record.status in PERMANENT):
            record.change = "gone" if stored else None
        elif stored and not record.redirect and record.category is not SkipCategory.CHOICE:
            if stored.capture.media_type not in media.PAGES:
                self._frontier.refund(record)
            # Whether it is unchanged or has failed for now, the pages below it are still visited.
            fetched.links, record.signature, record.charset = (
                stored.capture.outlinks(),
                stored.capture.signature,
                stored.capture.charset,
            )
            record.change, fetched.unchanged = (None, False) if record.reason else ("unchanged", True)
