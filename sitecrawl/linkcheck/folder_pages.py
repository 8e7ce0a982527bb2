"""Reading one page or stylesheet of a folder, into plain values that can pass between processes."""

import posixpath
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from sitecrawl.linkcheck import occurrences, verdicts
from sitecrawl.linkcheck.occurrences import Lines, LinkOccurrence
from sitecrawl.linkcheck.static_host import StaticHost, unreadable
from sitecrawl.linkcheck.verdicts import BROKEN, PageEvidence, Verdict
from sitecrawl.model import media, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import check_document
from sitecrawl.model.omissions import Omission
from sitecrawl.model.reasons import UrlSkipped
from sitecrawl.model.urls import Url
from sitecrawl.options.folder_start import UNPUBLISHED
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.html import TooManyReferences
from sitecrawl.parsing.references import Reference

_MEDIA_TYPES = {".html": media.HTML, ".htm": media.HTML, ".xhtml": media.XHTML, ".css": media.CSS}
_CLIMBS_OUT = Verdict(BROKEN, None, None, "it leads out of the folder")

Address = tuple[Url, str]  # a URL and its "#fragment"


def media_type(file: str) -> str | None:
    """Return the type of a file that may hold links, or None for any other."""
    return _MEDIA_TYPES.get(posixpath.splitext(file)[1].lower())


@dataclass(slots=True)
class FolderPage:
    """What one file holds."""

    file: str
    evidence: PageEvidence
    inside: list[Address] = field(default_factory=list)  # every link under the base URL
    described: dict[Address, LinkOccurrence] = field(default_factory=dict)  # those likely to be reported
    others: list[tuple[LinkOccurrence, Verdict | None]] = field(default_factory=list)


class PageReader:
    """Reads a folder's files. Finding a link's line and words is slow, so few get them unless `fine`."""

    def __init__(self, host: StaticHost, assets: bool, fine: bool) -> None:
        self._host, self._assets, self._fine = host, assets, fine
        self._exists: dict[Url, bool] = {}

    def __call__(self, file: str, wanted: Container[Address] = ()) -> FolderPage | Omission:
        """Read a file. The links in `wanted` are described in full, whether or not they seem fine."""
        url = self._host.url_of(file)
        try:
            check_document(self._host.files[file])
            body = (self._host.folder / file).read_bytes()
            document = Document(body, url, media_type(file) or media.HTML, own_anchors=True)
        except (OSError, UrlSkipped, TooManyReferences) as error:
            return unreadable(url, error)
        return self._page(file, document, wanted)

    def _page(self, file: str, document: Document, wanted: Container[Address]) -> FolderPage:
        is_page = document.media_type in media.PAGES
        page = FolderPage(file, verdicts.evidence_of(document) if is_page else PageEvidence())
        lines = Lines(document)

        def describe(url: str, fragment: str, reference: Reference, internal: bool) -> LinkOccurrence:
            return LinkOccurrence(
                url=Url(url),
                fragment=fragment,
                source=document.url,
                label=reference.label,
                kind="link" if reference.kind is Kind.LINK else "asset",
                internal=internal,
                depth=0,
                written=urls.without_credentials(reference.written),
                line=lines.of(reference),
                file=file,
            )

        for written, reason, reference in occurrences.unfollowable(document, self._assets):
            page.others.append((describe(written, "", reference, False), Verdict(BROKEN, None, None, reason)))
        if self._host.base_url == UNPUBLISHED:
            climbing = dict(self._climbing(document))
            for address, reference in {address: r for r, address in reversed(climbing.items())}.items():
                page.others.append((describe(*address, reference, True), _CLIMBS_OUT))
            if climbing:
                document.references = [r for r in document.references if r not in climbing]
        for url, fragment, reference in occurrences.on_page(document, _as_it_is, self._assets):
            exists = self._exists.get(url)
            if exists is None:
                if not self._host.serves(url):
                    page.others.append((describe(url, fragment, reference, False), None))
                    continue
                exists = self._exists[url] = self._host.find(url) is not None
            page.inside.append(address := (url, fragment))
            if self._fine or not exists or address in wanted:
                page.described[address] = describe(url, fragment, reference, True)
        return page

    def _climbing(self, document: Document) -> Iterator[tuple[Reference, Address]]:
        """Yield the links with more ".." than folders above them. As URLs, they stop at the root."""
        if not document.base.url.startswith(UNPUBLISHED):
            return
        folder = urls.folder(document.base.url).removeprefix(UNPUBLISHED)
        depth = folder.count("/")
        for reference in document.references:
            if reference.written.count("..") > depth and occurrences.is_listed(reference, self._assets):
                written = reference.written.strip().partition("#")[0].partition("?")[0].replace("\\", "/")
                if written.startswith("/") or ":" in written.partition("/")[0]:
                    continue
                if f"{(path := posixpath.normpath(folder + written))}/".startswith("../"):
                    yield reference, (Url(UNPUBLISHED + path), reference.fragment)


def _as_it_is(url: Url) -> Url:
    return url
