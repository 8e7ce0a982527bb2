"""A finished request on its way to becoming items."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sitecrawl.crawling import outlinks
from sitecrawl.evidence import traps
from sitecrawl.model import limits, media
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import Body, HttpResponse, Rendering, check_document
from sitecrawl.model.records import Outlink, UrlRecord
from sitecrawl.model.urls import Base, Url
from sitecrawl.parsing.document import Document


@dataclass(eq=False)
class FetchedDocument:
    """One URL with its response, if it got one, and what was read from that.

    Of a page that was rendered, the body and the document are the snapshot, and `served` is the page as it
    came.
    """

    record: UrlRecord
    response: HttpResponse | None = None
    document: Document | None = None
    served: Document | None = None
    links: Sequence[Outlink] = ()
    unchanged: bool = False  # the copy has this very version

    @property
    def body(self) -> Body | None:
        """The body, if the response was a success and was read."""
        return (
            self.response.body if self.response and not (self.record.reason or self.record.redirect) else None
        )

    @property
    def rendering(self) -> Rendering | None:
        """What the browser saw, if the body is its snapshot."""
        rendering = self.response.rendering if self.response and self.body else None
        return rendering if rendering and not rendering.failure else None

    @property
    def served_response(self) -> HttpResponse | None:
        return self.rendering.served if self.rendering else self.response

    @property
    def content_type(self) -> str:
        return self.response.content_type if self.response else ""

    @cached_property
    def media_type(self) -> str:
        opening = self.body.opening() if self.body else b""
        identified = media.identify(self.content_type, self.record.url, self.record.kind, opening)
        if self.stated_name and identified == media.HTML and not opening.lstrip().startswith(b"<"):
            identified = media.BINARY  # it is what a script sends if it sets no type
        return media.of_download(identified, self.stated_name) if self.stated_name else identified

    @cached_property
    def stated_name(self) -> str:
        """The name that the server gives the file, if it gives one."""
        header = self.response.headers.get("content-disposition") if self.response else None
        return media.disposition_name(header) if header else ""

    def scan(self, referrer: UrlRecord | None, finder: outlinks.OutlinkFinder) -> None:
        """Parse the body, if it is a document, and find what it leads to."""
        record, body = self.record, self.body
        if not body:
            return
        if self.media_type not in media.DOCUMENTS:
            if body.size <= limits.DATA_SIZE and record.kind is not Kind.LINK:
                self.links = finder.of_data(record.url, self.media_type, body.read)
            return
        check_document(body.size)
        url = Url(record.spelling or record.url)  # relative links carry on a session id in the path
        inherited = referrer.charset if referrer and record.kind is not Kind.MODULE else None
        self.served = self.document = Document(
            body.read(), url, self.media_type, self.content_type, inherited, finder.own_anchors
        )
        if (rendering := self.rendering) and rendering.served.body:
            self.served = Document(
                rendering.served.body.read(), url, self.media_type, rendering.served.content_type
            )
        if record.kind not in (Kind.PROBE, Kind.MADE_UP):
            self.links = finder.of_document(self.served)
        if rendering:
            seen = [*rendering.loads.items(), *((url, Kind.LINK) for url in sorted(rendering.links))]
            self.links = list(
                dict.fromkeys([*finder.of_document(self.document), *self.links, *_outlinks(seen)])
            )

    def signature(self) -> str:
        """Return what the trap rules compare a crawled page by, and "" for anything else."""
        page = self.document
        if not page or self.media_type not in media.PAGES or self.record.kind is Kind.PROBE:
            return ""
        return traps.signature(self.record, self.links, lambda: page.text)

    def discard(self) -> None:
        if self.response and self.response.body:
            self.response.body.discard()


def _outlinks(seen: list[tuple[str, Kind]]) -> list[Outlink]:
    return [Outlink(url, kind, address) for address, kind in seen if (url := Base(address).url_of(address))]
