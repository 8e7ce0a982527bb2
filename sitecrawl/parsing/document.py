"""A page, stylesheet, script or the like: its references, and its bytes with those replaced.

One scan serves both, so what is fetched and what is relinked cannot drift apart.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property

from sitecrawl.parsing import css, elements, html, json_urls, media, page_text, scripts, xml
from sitecrawl.parsing.charsets import DecodedText
from sitecrawl.parsing.kinds import Kind
from sitecrawl.parsing.references import Part, Reference, Target, fixed, references, render
from sitecrawl.parsing.urls import Base, Url

_SCANNERS: dict[str, Callable[[str, elements.Context], Sequence[Part]]] = {
    media.HTML: html.scan,
    media.XHTML: xml.scan,
    media.SVG: xml.scan,
    media.CSS: lambda text, _: css.scan(text),
    media.SCRIPT: lambda text, _: scripts.scan(text),
    media.MANIFEST: lambda text, _: json_urls.manifest(text),
}
_SHOWS_SOMETHING = re.compile(r"<(?:a|img|frame)\s", re.IGNORECASE)


class Document:
    """A body that has been decoded and scanned."""

    def __init__(
        self,
        body: bytes,
        url: Url,
        media_type: str,
        content_type: str = "",
        inherited: str | None = None,
        own_anchors: bool = False,
    ) -> None:
        """Scan a body. With `own_anchors`, links to parts of the page itself are among the references."""
        self.url, self.media_type, self.body = url, media_type, body
        self.source = source = DecodedText(body, media_type, content_type, url, inherited)
        context = elements.Context(
            html.scan, source.served if source.served != source.charset else None, own_anchors
        )
        self._parts = _SCANNERS[media_type](source.text, context)
        self.title, self.meta = context.title, context.meta
        self.references: list[Reference] = []  # those that lead to a host, in document order
        self.malformed: list[str] = []
        self.bare: list[str] = []  # module specifiers that need an import map
        self._resolve(self._base(context.base))
        # The folders that its import map gives to bare prefixes.
        self.prefixes = {name: found.url for name, found in context.prefixes.items() if found.url}

    def _base(self, href: str | None) -> Base:
        codec = self.source.codec if self.media_type in media.PAGES else "utf-8"
        base = Base(self.url, "utf-8" if codec.startswith("utf") else codec)
        with suppress(ValueError):  # browsers ignore a base that is no URL
            if href is not None and (url := base.resolve(href)[0]):
                return Base(url, base.codec)
        return base

    def _resolve(self, base: Base) -> None:
        for reference in references(self._parts):
            if reference.quote is scripts.quote and scripts.is_bare(reference.written):
                self.bare.append(reference.written)
                continue
            try:
                reference.url, reference.fragment = base.resolve(reference.written)
            except ValueError:
                self.malformed.append(reference.written)
            if reference.url:
                self.references.append(reference)

    @property
    def _markup(self) -> str:
        return self.source.text if self.media_type == media.HTML else xml.as_html(self.source.text)

    @cached_property
    def text(self) -> str:
        return page_text.visible_text(self._markup)

    @property
    def anchors(self) -> frozenset[str]:
        return page_text.anchors(self._markup)

    @property
    def is_script_shell(self) -> bool:
        """A page that shows next to nothing until its scripts have run."""
        markup = self.source.text
        if self.media_type != media.HTML or "<script" not in markup:
            return False
        outside = re.sub(r"(?is)<(script|noscript)\b.*?(?:</\1|\Z)", "", markup)
        return not _SHOWS_SOMETHING.search(outside) and len(self.text) < 40

    def rewrite(self, place: Callable[[Reference], Target]) -> bytes:
        has_scripts = False
        for reference in self.references:
            reference.target = place(reference)
            has_scripts |= reference.kind is Kind.SCRIPT
        text = render(self.source.exact, [fixed(self.source.declaration(has_scripts)), *self._parts])
        return self.body if text is self.source.exact else self.source.encode(text)
