"""A page, stylesheet, script or the like: its references, and its bytes with those replaced.

One scan serves both, so what is fetched and what is relinked cannot drift apart.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial

import turbohtml

from sitecrawl import media
from sitecrawl.kinds import Kind
from sitecrawl.scan import css, elements, facts, html, jsons, modules, xml
from sitecrawl.scan.charsets import Source
from sitecrawl.scan.parts import Fix, Part, Reference, Target, references, render
from sitecrawl.urls import Base, Url

_FLAT: dict[str, Callable[[str], Sequence[Part]]] = {
    media.CSS: css.scan,
    media.SCRIPT: modules.scan,
    media.MANIFEST: jsons.manifest,
}


class Document:
    def __init__(
        self, body: bytes, url: Url, media_type: str, content_type: str = "", inherited: str | None = None
    ) -> None:
        self.url, self.media_type, self.body = url, media_type, body
        self.source = Source(body, media_type, content_type, url, inherited)
        served = self.source.served
        self._context = elements.Context(html.scan, served if served != self.source.charset else None)
        self.malformed: list[str] = []
        self.bare: list[str] = []  # module specifiers that need an import map

    @cached_property
    def _markup(self) -> str:
        return self.source.text if self.media_type == media.HTML else xml.as_html(self.source.text)

    @cached_property
    def tree(self) -> turbohtml.Document:
        return html.parse(self._markup)

    @cached_property
    def text(self) -> str:
        return facts.visible_text(self._markup)

    @cached_property
    def _parts(self) -> Sequence[Part]:
        if self.media_type == media.HTML:
            return html.scan(self.source.text, self._context, self.tree)
        if self.media_type in _FLAT:
            return _FLAT[self.media_type](self.source.text)
        return xml.scan(self.source.text, self._context)

    @cached_property
    def references(self) -> list[Reference]:
        """Those that lead to a host, in document order. Also fills `malformed` and `bare`."""
        found, base = list(references(self._parts)), self._base()
        for reference in found:
            if reference.quote is modules.quote and modules.is_bare(reference.written):
                self.bare.append(reference.written)
                continue
            try:
                reference.url, reference.fragment = base.resolve(reference.written)
            except ValueError:
                self.malformed.append(reference.written)
        return [reference for reference in found if reference.url]

    def _base(self) -> Base:
        codec = self.source.codec if self.media_type in media.PAGES else "utf-8"
        base = Base(self.url, "utf-8" if codec.startswith("utf") else codec)
        with suppress(ValueError):  # browsers ignore a base that is no URL
            if self._context.base is not None and (url := base.resolve(self._context.base)[0]):
                return Base(url, base.codec)
        return base

    @property
    def prefixes(self) -> Mapping[str, Url]:
        """The folders that this page's import map gives to bare prefixes."""
        return {name: ref.url for name, ref in self._context.prefixes.items() if ref.url}

    @property
    def is_script_shell(self) -> bool:
        """A page that shows next to nothing until its scripts have run."""
        kinds = {reference.kind for reference in self.references}
        if self.media_type != media.HTML or Kind.FRAME in kinds or self.tree.select_one("a[href], img"):
            return False
        return self.tree.select_one("script") is not None and len(self.text) < 40

    def rewrite(self, place: Callable[[Reference], Target]) -> bytes:
        for reference in self.references:
            reference.target = place(reference)
        has_scripts = any(reference.kind is Kind.SCRIPT for reference in self.references)
        declaration = Fix(partial(self.source.declaration, has_scripts))
        text = render(self.source.exact, [declaration, *self._parts])
        return self.body if text is self.source.exact else self.source.encode(text)
