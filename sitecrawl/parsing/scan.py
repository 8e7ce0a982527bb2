"""The one scan of a document: where its references are, and what they lead to."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sitecrawl.model import media
from sitecrawl.model.kinds import LINK, Kind
from sitecrawl.model.urls import Base, Url
from sitecrawl.parsing import css, elements, html, scripts, url_lists, xml
from sitecrawl.parsing.charsets import DecodedText
from sitecrawl.parsing.references import Part, Reference, references

_SCANNERS: dict[str, Callable[[str, elements.Context], Sequence[Part]]] = {
    media.HTML: html.scan,
    media.XHTML: xml.scan,
    media.SVG: xml.scan,
    media.CSS: lambda text, _: css.scan(text),
    media.SCRIPT: lambda text, _: scripts.scan(text),
    media.MANIFEST: lambda text, _: url_lists.manifest(text),
    media.PLAYLIST: lambda text, context: url_lists.playlist(text, context.variables),
}
_HIDES_A_MAIL_ADDRESS = "/cdn-cgi/l/email-protection"  # Cloudflare's decoder knows these links by it


class ScanOptions(NamedTuple):
    own_anchors: bool  # whether links to parts of the page itself are among the references
    controls: bool  # whether an editor can change the controls of its forms
    imported: Mapping[str, str]  # the variables of a playlist's parent


class Scan:
    """What the scanner of a media type has found in a text."""

    def __init__(self, source: DecodedText, url: Url, media_type: str, options: ScanOptions) -> None:
        lost_charset = source.served if source.served != source.charset else None
        self.context = elements.Context(html.scan, lost_charset, options.own_anchors, options.controls)
        if media_type == media.PLAYLIST:
            self.context.variables = url_lists.playlist_variables(source.text, url, options.imported)
        self.parts = _SCANNERS[media_type](source.text, self.context)

        # A page's queries are encoded in its own charset.
        uses_own_codec = media_type in media.PAGES and not source.codec.startswith("utf")
        self.base = _base(url, source.codec if uses_own_codec else "utf-8", self.context.base)

        self.references: list[Reference] = []  # those that lead to a host, in document order
        self.hostless: list[Reference] = []  # the malformed ones, and those such as mailto: and file:
        self.malformed: list[str] = []
        self.bare: list[str] = []  # module specifiers that need an import map
        self._resolve(self.base)

    def _resolve(self, base: Base) -> None:
        """Give each reference its URL, and sort it into one of the lists."""
        # An index has row after row of links to the parts of one page, which is resolved only once.
        last_address = None
        last_url = None
        for reference in references(self.parts):
            address, mark, fragment = reference.written.partition("#")
            # A fragment that is empty, or ends in white space, needs the full treatment.
            if mark and address == last_address and fragment[-1:] > " " and reference.kind is LINK:
                reference.url = last_url
                reference.fragment = mark + fragment
                self.references.append(reference)
                continue

            if address.endswith(_HIDES_A_MAIL_ADDRESS):
                continue
            if reference.quote is scripts.quote and scripts.is_bare(reference.written):
                self.bare.append(reference.written)
                continue

            try:
                reference.url, reference.fragment = base.resolve(reference.written)
            except ValueError:
                if reference.kind is not Kind.GUESS:
                    self.malformed.append(reference.written)

            if reference.url:
                self.references.append(reference)
            else:
                self.hostless.append(reference)
            last_url = reference.url
            last_address = address if mark and last_url else None


def _base(url: Url, codec: str, href: str | None) -> Base:
    """Return what references start from: the <base href> if there is a valid one, or else the URL."""
    own = Base(url, codec)
    stated = None if href is None else own.url_of(href)
    return Base(stated, codec) if stated else own
