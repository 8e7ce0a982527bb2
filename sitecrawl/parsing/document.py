"""A page, stylesheet, script or the like: its references, and its bytes with those replaced.

One scan serves both, so what is fetched and what is relinked cannot drift apart.
"""

import re
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from itertools import chain, islice

from sitecrawl.model import media, urls
from sitecrawl.model.kinds import SCRIPT, Kind
from sitecrawl.model.urls import Base, Url
from sitecrawl.parsing import elements, menus, page_text, xml
from sitecrawl.parsing.charsets import DecodedText
from sitecrawl.parsing.references import Fixes, Part, Reference, Target, fixed, render
from sitecrawl.parsing.scan import Scan, ScanOptions
from sitecrawl.parsing.tags import Tag
from sitecrawl.quirks import bundlers

# Characters of text, at most, on a page that only forwards.
_FORWARDING_TEXT = 300
# A page with more links than this is not examined for being an empty shell.
_MOST_LINKS_OF_A_SHELL = 20
# Characters of visible text that show a page to be more than a shell.
_TEXT_OF_A_REAL_PAGE = 40

_LINK = re.compile("<a ")
_SHOWS_SOMETHING = re.compile(r"<(?:a|img|frame)\s", re.IGNORECASE)
_SCRIPT_ELEMENT = re.compile(r"<(script|noscript)\b.*?(?:</\1>?|\Z)", re.IGNORECASE | re.DOTALL)
_HIDDEN = re.compile(
    r"<div\s[^<>]{0,300}?"
    r"""(?:\bhidden[\s=>]|display: ?none|id=["']?[\w-]*error)"""  # out of sight, or kept for an error
    r"(?:(?!<div).){0,1000}?</div>",  # short, and with no other <div> inside
    re.IGNORECASE | re.DOTALL,
)
# Words of a script that puts something on the page.
_BUILDS = re.compile(r"HTML|append|write|create|insert|replace|[tT]ext|fetch|render|mount")


class Document:
    """A body that is decoded, and scanned once."""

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
        scan_later: bool = False,
    ) -> None:
        """Scan a body, or with `scan_later` only when something that depends on the scan is asked for.

        `inherited` is the charset of the page that refers to it.
        `ScanOptions` explains `own_anchors`, `controls` and `imported`.
        """
        self.url = url
        self.media_type = media_type
        self.body = body
        self.source = DecodedText(body, media_type, content_type, url, inherited)
        self._options = ScanOptions(own_anchors, controls, imported or {})
        self._scanned = None if scan_later else Scan(self.source, url, media_type, self._options)

    @property
    def _scan(self) -> Scan:
        if not self._scanned:
            self._scanned = Scan(self.source, self.url, self.media_type, self._options)
        return self._scanned

    @property
    def _context(self) -> elements.Context:
        return self._scan.context

    # What it refers to.

    @cached_property
    def references(self) -> list[Reference]:
        """Those that lead to a host, in document order."""
        # A script's forward counts only if the page has nothing else to offer.
        forwards = self._context.forwards
        if forwards and (self.has_form or len(self.text) > _FORWARDING_TEXT):
            return [reference for reference in self._scan.references if reference not in forwards]
        return self._scan.references

    @cached_property
    def hostless(self) -> list[Reference]:
        """The malformed references, and those such as mailto: and file:."""
        return self._scan.hostless

    @property
    def malformed(self) -> list[str]:
        return self._scan.malformed

    @property
    def bare(self) -> list[str]:
        """The module specifiers that need an import map."""
        return self._scan.bare

    @property
    def base(self) -> Base:
        return self._scan.base

    @property
    def variables(self) -> dict[str, str]:
        """Those of a playlist."""
        return self._context.variables

    @cached_property
    def prefixes(self) -> dict[str, Url]:
        """The folders that its import map gives to bare prefixes."""
        return {name: folder.url for name, folder in self._context.prefixes.items() if folder.url}

    @cached_property
    def targets(self) -> list[tuple[Url, Kind]]:
        """What its references lead to, each once, in document order."""
        targets = ((reference.url, reference.kind) for reference in self.references if reference.url)
        return list(dict.fromkeys(targets))

    @cached_property
    def contacts(self) -> list[str]:
        """The mail addresses and telephone numbers that it links to."""
        return [
            reference.written.partition("?")[0]
            for reference in self.hostless
            if reference.written.lower().startswith(("mailto:", "tel:"))
        ]

    # What it holds.

    @cached_property
    def title(self) -> str | None:
        return self._context.title

    @cached_property
    def meta(self) -> dict[str, str]:
        return self._context.meta

    @property
    def has_form(self) -> bool:
        return self._context.has_form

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
        if not root:
            return ""
        return (Tag(root[0], 0).attr("lang") or "").strip()

    @property
    def has_scripts(self) -> bool:
        return self._context.first_script is not None

    @property
    def scripts_base(self) -> Url | None:
        """The folder that its <base> names, if it has scripts, which may load their parts from there."""
        if self.has_scripts and self._context.base is not None:
            return Url(urls.folder(self.base.url))
        return None

    @property
    def forward(self) -> Reference | None:
        """Where it sends a browser on to at once, if that is all that it does."""
        if refresh := self._context.refresh:
            return refresh if refresh.url and refresh.url != self.url else None

        for reference in self._context.forwards:
            if reference in self.references:
                return reference
        return None

    @property
    def is_script_shell(self) -> bool:
        """Whether it is a page that shows next to nothing until its scripts have run."""
        markup = self.source.text
        if self.media_type != media.HTML or not self.has_scripts or self._context.forwards:
            return False
        # This settles most pages quickly.
        has_many_links = any(islice(_LINK.finditer(markup), _MOST_LINKS_OF_A_SHELL, None))
        if has_many_links:
            return False

        shown = _HIDDEN.sub("", _SCRIPT_ELEMENT.sub("", markup))
        if _SHOWS_SOMETHING.search(shown):
            return False
        text = page_text.visible_text(shown)
        if len(text) >= _TEXT_OF_A_REAL_PAGE:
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
        self._context.new_base = base
        self._context.editor = editor
        loads_scripts = False
        for reference in self.references:
            reference.address, reference.local, reference.charset = place(reference)
            loads_scripts |= reference.kind is SCRIPT
        ending = end()

        source = self.source
        parts: list[Part] = [fixed(source.declaration(loads_scripts))]
        position = self._context.first_script
        if first_script and position is not None:
            parts.append(fixed((position, position, first_script)))
        parts += self._scan.parts
        if editor:
            parts.append(Fixes(partial(editor.finish, source.text)))

        blocks = render(source.exact, parts)
        first_block = next(blocks, None)
        if first_block is None:  # nothing is edited
            if not ending:
                return self.body
            first_block = source.exact

        body = source.encode(chain([first_block], blocks, [ending]))
        return self.body if body == self.body else body  # so that one copy of equal bytes is held
