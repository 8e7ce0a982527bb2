"""A link on a page, before it becomes a row."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from html import escape
from itertools import accumulate
from typing import NamedTuple

from sitecrawl.items import VERDICT_FIELDS, Link
from sitecrawl.linkcheck.verdicts import INVALID, Verdict
from sitecrawl.model import media, urls
from sitecrawl.model.kinds import EMBEDDED, Kind
from sitecrawl.model.urls import Url
from sitecrawl.parsing import page_text
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.references import Label, Reference

_EXEMPTING_TAG = re.compile(r"<[A-Za-z][^<>]*?\sdata-(?:sitecrawl|proofer)-ignore[\s=/>]")
_BLOCK = 2048  # characters
_NEARLY_HTTP = re.compile(r"h+t*p*s*|t+p+s*|h[htps]{2,5}|.https?|https?.")


class Place(NamedTuple):
    """Where on its page a link stands, and how."""

    line: int | None
    written: str
    text: str


class LinkOccurrence(NamedTuple):
    """One page's links to one address. The fields describe the first."""

    url: Url
    fragment: str
    source: Url
    label: Label
    kind: str
    internal: bool
    depth: int
    written: str  # the link as it stands in the source, less any password
    line: int | None = None
    file: str | None = None  # of the source, in a folder, with "/" between its parts
    via: Url | None = None
    further: tuple[Place, ...] = ()

    @property
    def places(self) -> list[Place]:
        return [*dict.fromkeys([Place(self.line, self.written, self.label.text), *self.further])]

    @property
    def address(self) -> str:
        return self.url + self.fragment

    def row(self, verdict: Verdict | None = None, failing_since: str | None = None) -> Link:
        checked = {name: getattr(verdict, name) for name in VERDICT_FIELDS} if verdict else {}
        return Link(
            url=self.address,
            host=urls.hostname(self.url) if "//" in self.url else "",
            source=self.source,
            text=self.label.text,
            rel=self.label.rel,
            kind=self.kind,
            internal=self.internal,
            depth=self.depth,
            via=self.via,
            **checked,
            original_link=self.written,
            file=self.file and os.fsencode(self.file).decode(errors="replace"),
            line=self.line,
            failing_since=failing_since,
            suggestion=verdict and verdict.suggestion,
        )


def on_page(
    document: Document, clean: Callable[[Url], Url], assets: bool
) -> Iterator[tuple[Url, str, list[Reference]]]:
    """Yield each URL and fragment that a page names, with every reference to it."""
    found = defaultdict[tuple[Url, str], list[Reference]](list)
    for reference in document.references:
        if reference.url and is_listed(reference, assets):
            found[clean(reference.url), reference.fragment if reference.fragment != "#" else ""].append(
                reference
            )
    return ((url, fragment, alike) for (url, fragment), alike in found.items() if not _fault(url))


def unfollowable(document: Document, assets: bool = True) -> Iterator[tuple[str, str, Reference]]:
    """Yield each link that no browser can follow, as written, with the reason."""
    seen, odd = set(), (r for r in document.references if r.url and not urls.is_web(r.url))
    for reference in (*document.hostless, *odd):
        written = urls.without_credentials(reference.written.strip())
        reason = INVALID if reference.written in document.malformed else _fault(written)
        if reason and written not in seen and is_listed(reference, assets):
            seen.add(written)
            yield written, reason, reference


def drop_exempt(document: Document) -> set[Url]:
    """Take out the references in elements that are marked to be ignored, and return their URLs."""
    text = document.source.text
    spans = list(_exempt_spans(text)) if "-ignore" in text and document.media_type in media.PAGES else []

    def is_exempt(reference: Reference) -> bool:
        if reference.labeler:
            return any(start <= reference.tag_start < end for start, end in spans)
        inside = sum(text.count(reference.written, *span) for span in spans)
        return 0 < inside == text.count(reference.written)

    exempt = set(filter(is_exempt, (*document.references, *document.hostless))) if spans else set()
    if exempt:
        document.references = [one for one in document.references if one not in exempt]
        document.hostless = [one for one in document.hostless if one not in exempt]
    return {reference.url for reference in exempt if reference.url}


def _exempt_spans(text: str) -> Iterator[tuple[int, int]]:
    end = 0
    for marked in _EXEMPTING_TAG.finditer(text):
        if marked.start() >= end:
            end = page_text.end_of_element(text, marked.start())
            yield marked.start(), end


def is_its_own_canonical(link: LinkOccurrence) -> bool:
    """Return whether a link only says where its page will be published."""
    own, named = (
        re.sub(r"(?:index)?(?:\.html?)?/?$", "", urls.target(url)) for url in (link.source, link.url)
    )
    return "canonical" in link.label.rel.lower().split() and named.rstrip("/").endswith(own.rstrip("/"))


def is_listed(reference: Reference, assets: bool) -> bool:
    return reference.kind is Kind.LINK or (assets and reference.kind in EMBEDDED)


def _fault(address: str) -> str | None:
    if urls.is_web(address):
        return None
    scheme = address.partition(":")[0].lower()
    if scheme == "file" or len(scheme) == 1:
        return "it names a file on its author's disk"
    mistyped = scheme not in ("http", "https") and _NEARLY_HTTP.fullmatch(scheme)
    return f"{scheme}: is no scheme; it may be a slip for https:" if mistyped else None


class Lines:
    """Finds the line on which each reference of one document stands."""

    def __init__(self, document: Document) -> None:
        self._text = document.source.text

    @cached_property
    def _with_newlines(self) -> str:
        """The text with a newline for each line ending, and all else in its place."""
        return self._text.replace("\r\n", " \n").replace("\r", "\n")

    @cached_property
    def _first_lines(self) -> list[int]:
        """The line on which each block of the text begins."""
        count, starts = self._with_newlines.count, range(0, len(self._text), _BLOCK)
        return [*accumulate((count("\n", start, start + _BLOCK) for start in starts), initial=1)]

    def _line_at(self, position: int) -> int:
        block, offset = divmod(position, _BLOCK)
        return self._first_lines[block] + self._with_newlines.count("\n", position - offset, position)

    def places(self, references: Iterable[Reference]) -> tuple[Place, ...]:
        return tuple(Place(self.of(r), urls.without_credentials(r.written), r.label.text) for r in references)

    def of(self, reference: Reference) -> int | None:
        text, written = self._text, reference.written
        if written and text.startswith(written, reference.start):
            return self._line_at(reference.start)
        # It stands inside other text, or holds an entity. Its tag is known, if it has one.
        start = reference.tag_start if reference.labeler else 0
        spellings = (f'"{written}"', f"({written})", written, escape(written, quote=False))
        places = (text.find(one, start, start + 2000 if reference.labeler else None) for one in spellings)
        place = next((place for place in places if place >= 0), start if reference.labeler else None)
        return None if place is None else self._line_at(place)
