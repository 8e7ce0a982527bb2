"""A page, stylesheet, script or the like: its references, and its bytes with those replaced.

One scan serves both, so what is fetched and what is relinked cannot drift apart.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice

from sitecrawl.model import media, urls
from sitecrawl.model.kinds import LINK, SCRIPT, Kind
from sitecrawl.model.urls import Base, Url
from sitecrawl.parsing import css, elements, html, menus, page_text, scripts, url_lists, xml
from sitecrawl.parsing.charsets import DecodedText
from sitecrawl.parsing.references import Fixes, Part, Reference, Target, fixed, references, render
from sitecrawl.parsing.tags import Tag
from sitecrawl.quirks import bundlers

_SCANNERS: dict[str, Callable[[str, elements.Context], Sequence[Part]]] = {
    media.HTML: html.scan,
    media.XHTML: xml.scan,
    media.SVG: xml.scan,
    media.CSS: lambda text, _: css.scan(text),
    media.SCRIPT: lambda text, _: scripts.scan(text),
    media.MANIFEST: lambda text, _: url_lists.manifest(text),
    media.PLAYLIST: lambda text, context: url_lists.playlist(text, context.variables),
}
_FORWARDING_TEXT = 300  # characters, at most, on a page that only forwards
_LINK, _FEW_LINKS = re.compile("<a "), 20
_SHOWS_SOMETHING = re.compile(r"<(?:a|img|frame)\s", re.IGNORECASE)
_HIDDEN = re.compile(
    r"""<div\s[^<>]{0,300}?(?:\bhidden[\s=>]|display: ?none|id=["']?[\w-]*error)"""
    r"(?:(?!<div).){0,1000}?</div>",
    re.IGNORECASE | re.DOTALL,
)
_BUILDS = re.compile(r"HTML|append|write|create|insert|replace|[tT]ext|fetch|render|mount")
_HIDES_A_MAIL_ADDRESS = "/cdn-cgi/l/email-protection"  # Cloudflare's decoder knows these links by it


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
        controls: bool = False,
        imported: Mapping[str, str] | None = None,
    ) -> None:
        """Scan a body.

        With `own_anchors`, links to parts of the page itself are among the references. With `controls`, an
        editor can change those of its forms. `imported` has the variables of a playlist's parent.
        """
        self.url, self.media_type, self.body = url, media_type, body
        self.source = source = DecodedText(body, media_type, content_type, url, inherited)
        self._context = context = elements.Context(
            html.scan, source.served if source.served != source.charset else None, own_anchors, controls
        )
        if media_type == media.PLAYLIST:
            context.variables = url_lists.playlist_variables(source.text, url, imported or {})
        self.variables = context.variables
        self._parts = _SCANNERS[media_type](source.text, context)
        self.title, self.meta = context.title, context.meta
        self.references: list[Reference] = []  # those that lead to a host, in document order
        self.malformed: list[str] = []
        self.hostless: list[Reference] = []  # the malformed ones, and those such as mailto: and file:
        self.bare: list[str] = []  # module specifiers that need an import map
        self.base = self._base(context.base)
        self._resolve(self.base)
        self.has_form = context.has_form
        if context.forwards and (self.has_form or len(self.text) > _FORWARDING_TEXT):
            self.references = [
                reference for reference in self.references if reference not in context.forwards
            ]
        # The folders that its import map gives to bare prefixes.
        self.prefixes = {name: found.url for name, found in context.prefixes.items() if found.url}

    def _base(self, href: str | None) -> Base:
        codec = self.source.codec if self.media_type in media.PAGES else "utf-8"
        base = Base(self.url, "utf-8" if codec.startswith("utf") else codec)
        if href is not None and (url := base.url_of(href)):
            return Base(url, base.codec)
        return base

    def _resolve(self, base: Base) -> None:
        last, last_url = None, None  # an index has row after row of links to the parts of one page
        for reference in references(self._parts):
            address, mark, fragment = reference.written.partition("#")
            if mark and address == last and fragment[-1:] > " " and reference.kind is LINK:
                reference.url, reference.fragment = last_url, mark + fragment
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
            (self.references if reference.url else self.hostless).append(reference)
            last, last_url = (address, reference.url) if mark and reference.url else (None, None)

    @cached_property
    def targets(self) -> list[tuple[Url, Kind]]:
        """What its references lead to, each once, in document order."""
        return [*dict.fromkeys((r.url, r.kind) for r in self.references if r.url)]

    @cached_property
    def contacts(self) -> list[str]:
        """The mail addresses and telephone numbers that it links to."""
        found = (r.written for r in self.hostless if r.written.lower().startswith(("mailto:", "tel:")))
        return [written.partition("?")[0] for written in found]

    @cached_property
    def forms_with_lists(self) -> list[menus.Form]:
        return menus.forms_with_lists(self.source.text) if self._context.has_list else []

    @cached_property
    def scripted_choices(self) -> list[str] | None:
        """The addresses that its lists make by script, or None if some cannot be told."""
        return menus.scripted_choices(self.source.text) if self._context.has_list else []

    @cached_property
    def code(self) -> str:
        """The text that may name files: all of a script, or the scripts and data attributes of a page."""
        return self.source.text if self.media_type == media.SCRIPT else "\n".join(self._context.code)

    @cached_property
    def tools(self) -> list[bundlers.Tool]:
        """The known bundlers and generators that it shows signs of."""
        if self.media_type != media.SCRIPT and not self.has_scripts:
            return []
        return bundlers.recognise("\n".join([self.code, *self._context.tags]), self.media_type)

    @property
    def markup(self) -> str:
        """The page as HTML, even if it came as XHTML."""
        return self.source.text if self.media_type == media.HTML else xml.as_html(self.source.text)

    @cached_property
    def text(self) -> str:
        return page_text.visible_text(self.markup)

    @cached_property
    def linked_text(self) -> str:
        """Its text, with `page_text.LINK_EDGE` before and after each link."""
        return page_text.visible_text(self.markup, page_text.LINK_EDGE)

    @property
    def anchors(self) -> frozenset[str]:
        return page_text.anchors(self.markup)

    @property
    def language(self) -> str:
        """The language that a page's root element states, such as "en-GB", or ""."""
        root = re.search(r"<html\s[^<>]*+>", self.source.text, re.IGNORECASE)
        return (Tag(root[0], 0).attr("lang") or "").strip() if root else ""

    @property
    def has_scripts(self) -> bool:
        return self._context.first_script is not None

    @property
    def scripts_base(self) -> Url | None:
        """The folder that its <base> names, if it has scripts, which may load their parts from there."""
        return (
            Url(urls.folder(self.base.url)) if self.has_scripts and self._context.base is not None else None
        )

    @property
    def forward(self) -> Reference | None:
        """Where it sends a browser on to at once, if that is all that it does."""
        if refresh := self._context.refresh:
            return refresh if refresh.url and refresh.url != self.url else None
        return next((reference for reference in self._context.forwards if reference in self.references), None)

    @property
    def is_script_shell(self) -> bool:
        """Whether it is a page that shows next to nothing until its scripts have run."""
        markup = self.source.text
        if self.media_type != media.HTML or self._context.first_script is None or self._context.forwards:
            return False
        if any(islice(_LINK.finditer(markup), _FEW_LINKS, None)):  # most pages, quickly
            return False
        shown = _HIDDEN.sub("", re.sub(r"(?is)<(script|noscript)\b.*?(?:</\1>?|\Z)", "", markup))
        if _SHOWS_SOMETHING.search(shown) or len(text := page_text.visible_text(shown)) >= 40:
            return False
        has_files = any(reference.kind in (SCRIPT, Kind.MODULE) for reference in self.references)
        return not text.strip() or has_files or bool(_BUILDS.search(self.code))

    def rewrite(
        self,
        place: Callable[[Reference], Target],
        *,
        base: str | None = None,
        first_script: str = "",
        end: Callable[[], str] = str,
        editor: elements.TagEditor | None = None,
    ) -> bytes:
        """Return the body with each reference leading where `place` says.

        A page's <base href> becomes `base`, or is taken out. The ASCII markup `first_script` goes before
        its scripts, and what `end` returns after all else.
        """
        has_scripts, self._context.new_base, self._context.editor = False, base, editor
        for reference in self.references:
            reference.address, reference.local, reference.charset = place(reference)
            has_scripts |= reference.kind is SCRIPT
        at = self._context.first_script
        added = fixed((at, at, first_script) if first_script and at is not None else None)
        source, ending = self.source, end()
        last = Fixes(lambda: editor.finish(source.text) if editor else ())
        blocks = render(source.exact, [fixed(source.declaration(has_scripts)), added, *self._parts, last])
        if (first := next(blocks, None)) is None and not ending:
            return self.body
        body = source.encode(chain([source.exact if first is None else first], blocks, [ending]))
        return self.body if body == self.body else body
