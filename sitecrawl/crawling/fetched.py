"""A finished request on its way to becoming items."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sitecrawl.crawling import outlinks, prescan
from sitecrawl.crawling.prescan import PrescannedPage
from sitecrawl.evidence import stand_ins
from sitecrawl.model import limits, media
from sitecrawl.model.captures import Capture
from sitecrawl.model.kinds import CONTROLS, Kind
from sitecrawl.model.messages import Body, HttpResponse, Rendering, check_document
from sitecrawl.model.records import Hint, Outlink, UrlRecord
from sitecrawl.model.urls import Base, Url
from sitecrawl.parsing import dash, traits
from sitecrawl.parsing.document import Document


class StoredVersion(NamedTuple):
    """What an earlier run saved of a URL."""

    capture: Capture
    intact: bool  # its body can still be read
    validators: dict[str, str]  # the headers that ask whether it has changed
    page: Callable[[], Document | None]  # reads it, if it is a page
    spelling: str | None  # as the last pass requested it


@dataclass(eq=False)
class FetchedDocument:
    """One URL with its response, if it got one, and what was read from that.

    Of a page that was rendered, the body and the document are the snapshot, and `served` is the page as it
    came.
    """

    record: UrlRecord
    response: HttpResponse | None = None
    stored: StoredVersion | None = None
    document: Document | None = None
    served: Document | None = None
    links: Sequence[Outlink] = ()
    onward: outlinks.Onward | None = None  # where it redirects to
    added: bytes | None = None  # as in a `Capture`
    was_guessed: bool = False  # it is a page that only a script has named
    has_unlisted_parts: bool = False  # it is the manifest of a film whose files cannot be told
    prescanned: PrescannedPage | None = None

    @property
    def unchanged(self) -> bool:
        """Whether the copy has this very version."""
        stored = self.stored
        served = self.served_response
        if not stored or not served or self.record.change != "unchanged":
            return False
        return not self.body or (stored.intact and served.content_type == stored.capture.content_type)

    @property
    def page(self) -> Document | None:
        return self.document if self.document and self.document.media_type in media.PAGES else None

    @property
    def addresses(self) -> list[Url]:
        """Where it redirects to, or all that its page refers to."""
        if self.onward:
            return [self.onward.url]
        return [url for url, _ in self.page.targets] if self.page else []

    @property
    def _standing(self) -> Capture | None:
        """The stored version, if no other came."""
        return self.stored.capture if self.stored and not self.body else None

    @property
    def is_page(self) -> bool:
        return self._standing.is_page if self._standing else self.media_type in media.PAGES

    @property
    def title(self) -> str | None:
        if self._standing:
            return self._standing.title
        return self.document.title if self.document else None

    @property
    def meta(self) -> Mapping[str, str]:
        if self._standing:
            return self._standing.meta_fields
        return self.served.meta if self.served else {}

    @property
    def traits(self) -> str:
        """Those of the document as it was served."""
        if isinstance(self.served, PrescannedPage):
            return self.served.traits
        return traits.of(self.served) if self.served else ""

    @cached_property
    def says_not_found(self) -> bool:
        return bool(self.page and stand_ins.says_not_found(self.page))

    @property
    def render_failure(self) -> str:
        return self.response.rendering.failure if self.response and self.response.rendering else ""

    @property
    def body(self) -> Body | None:
        """The body, if the response was a success and was read."""
        if not self.response or self.record.reason or self.record.redirect:
            return None
        return self.response.body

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
        return self.response.stated_name if self.response else ""

    def scan(self, inherited_charset: str | None, finder: outlinks.OutlinkFinder) -> None:
        """Parse the body, if it is a document, and find what it leads to."""
        body = self.body
        if not body:
            return
        if self.media_type not in media.DOCUMENTS:
            if body.size <= limits.DATA_SIZE:
                self._scan_data(body, finder)
            return

        check_document(body.size)
        record = self.record
        url = Url(record.requested)  # relative links carry on a session id in the path
        page = self.prescanned if self.media_type == media.HTML else None
        if page and page.page == prescan.ServedPage(body.read(), url, self.content_type):
            self.document = self.served = page
            self.links = page.links
            finder.prefixes.update(page.prefixes)
            return

        self.document = self.served = Document(
            body.read(),
            url,
            self.media_type,
            self.content_type,
            inherited=None if record.kind is Kind.MODULE else inherited_charset,
            own_anchors=finder.own_anchors,
            imported=finder.playlist_variables.pop(record.url, None),
        )
        rendering = self.rendering
        if rendering and rendering.served.body:
            as_served = rendering.served.body.read()
            self.served = Document(as_served, url, self.media_type, rendering.served.content_type)

        if record.kind is not Kind.PROBE and record.kind not in CONTROLS:
            self.links = finder.of_document(self.served)
        if rendering:
            written = [*finder.of_document(self.document), *self.links]
            self.links = _with_what_the_browser_saw(written, rendering)

    def _scan_data(self, body: Body, finder: outlinks.OutlinkFinder) -> None:
        """Find the files that a file which is no document names."""
        url = self.record.url
        if media.is_dash_manifest(self.media_type, url):
            try:
                self.links = outlinks.of_film(url, body.read())
            except dash.UnlistedParts:
                self.has_unlisted_parts = True
        elif self.record.kind is not Kind.LINK:  # a download is not for the site's scripts
            self.links = finder.of_data(url, self.media_type, body.read)

    def discard(self) -> None:
        if self.response and self.response.body:
            self.response.body.discard()


def _with_what_the_browser_saw(written: list[Outlink], rendering: Rendering) -> list[Outlink]:
    """Add the loads and links of a rendered page to those in its markup, unless that says that they act."""
    acting = {link.url for link in written if link.hint == Hint.ACTION or link.kind is Kind.LOGOUT}
    seen = [*rendering.loads.items(), *((address, Kind.LINK) for address in sorted(rendering.links))]
    links = list(written)
    for address, kind in seen:
        url = Base(address).url_of(address)
        if url and url not in acting:
            links.append(Outlink(url, kind, address))
    return list(dict.fromkeys(links))
