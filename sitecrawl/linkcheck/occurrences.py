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
_NEARLY_HTTP = re.compile(r"h+t*p*s*|t+p+s*|h[htps]{2,5}|.https?|https?.")
_OPTIONAL_ENDING = re.compile(r"(?:index)?(?:\.html?)?/?$")

# Characters. Lines are counted once for each block, so that finding one reads no more than this.
_BLOCK_SIZE = 2048

# Characters from the start of a tag in which its link is looked for.
_LONGEST_TAG = 2000


class Position(NamedTuple):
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
    further: tuple[Position, ...] = ()

    @classmethod
    def of(
        cls,
        reference: Reference,
        lines: "Lines",
        *,
        url: Url,
        fragment: str,
        source: Url,
        internal: bool,
        depth: int = 0,
        file: str | None = None,
        further: Iterable[Reference] = (),
    ) -> "LinkOccurrence":
        """Describe a reference, and the `further` ones to the same address on its page."""
        return cls(
            url=url,
            fragment=fragment,
            source=source,
            label=reference.label,
            kind="link" if reference.kind is Kind.LINK else "asset",
            internal=internal,
            depth=depth,
            written=urls.without_credentials(reference.written),
            line=lines.of(reference),
            file=file,
            further=lines.places(further),
        )

    @property
    def places(self) -> list[Position]:
        first = Position(self.line, self.written, self.label.text)
        return [first, *self.further]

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
    by_address = defaultdict[tuple[Url, str], list[Reference]](list)
    for reference in document.references:
        if reference.url and is_listed(reference, assets):
            fragment = "" if reference.fragment == "#" else reference.fragment
            by_address[clean(reference.url), fragment].append(reference)

    for (url, fragment), references in by_address.items():
        if not _scheme_fault(url):
            yield url, fragment, references


def unfollowable(document: Document, assets: bool = True) -> Iterator[tuple[str, str, Reference]]:
    """Yield each link that no browser can follow, as written, with the reason."""
    not_web = [
        reference for reference in document.references if reference.url and not urls.is_web(reference.url)
    ]

    seen = set()
    for reference in (*document.hostless, *not_web):
        written = urls.without_credentials(reference.written.strip())
        reason = INVALID if reference.written in document.malformed else _scheme_fault(written)
        if reason and written not in seen and is_listed(reference, assets):
            seen.add(written)
            yield written, reason, reference


def drop_exempt(document: Document) -> set[Url]:
    """Take out the references in elements that are marked to be ignored, and return their URLs."""
    text = document.source.text
    if "-ignore" not in text or document.media_type not in media.PAGES:
        return set()
    spans = list(_exempt_spans(text))
    if not spans:
        return set()

    references = (*document.references, *document.hostless)
    exempt = {reference for reference in references if _is_exempt(reference, text, spans)}
    if exempt:
        document.references = [reference for reference in document.references if reference not in exempt]
        document.hostless = [reference for reference in document.hostless if reference not in exempt]
    return {reference.url for reference in exempt if reference.url}


def _exempt_spans(text: str) -> Iterator[tuple[int, int]]:
    end = 0
    for marked in _EXEMPTING_TAG.finditer(text):
        if marked.start() >= end:
            end = page_text.end_of_element(text, marked.start())
            yield marked.start(), end


def _is_exempt(reference: Reference, text: str, spans: list[tuple[int, int]]) -> bool:
    if reference.labeler:
        return any(start <= reference.tag_start < end for start, end in spans)

    # With no tag to go by, it is exempt if its text stands nowhere else.
    times_inside = sum(text.count(reference.written, start, end) for start, end in spans)
    return times_inside > 0 and times_inside == text.count(reference.written)


def is_its_own_canonical(link: LinkOccurrence) -> bool:
    """Return whether a link only says where its page will be published."""
    if "canonical" not in link.label.rel.lower().split():
        return False
    return _bare_path(link.url).endswith(_bare_path(link.source))


def _bare_path(url: Url) -> str:
    return _OPTIONAL_ENDING.sub("", urls.target(url)).rstrip("/")


def is_listed(reference: Reference, assets: bool) -> bool:
    return reference.kind is Kind.LINK or (assets and reference.kind in EMBEDDED)


def _scheme_fault(address: str) -> str | None:
    """Say what is wrong with an address's scheme, if anything is."""
    if urls.is_web(address):
        return None

    scheme = address.partition(":")[0].lower()
    is_drive_letter = len(scheme) == 1
    if scheme == "file" or is_drive_letter:
        return "it names a file on its author's disk"
    if scheme not in ("http", "https") and _NEARLY_HTTP.fullmatch(scheme):
        return f"{scheme}: is no scheme; it may be a slip for https:"
    return None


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
        text = self._with_newlines
        starts = range(0, len(text), _BLOCK_SIZE)
        newlines = (text.count("\n", start, start + _BLOCK_SIZE) for start in starts)
        return list(accumulate(newlines, initial=1))

    def _line_at(self, position: int) -> int:
        block, offset = divmod(position, _BLOCK_SIZE)
        return self._first_lines[block] + self._with_newlines.count("\n", position - offset, position)

    def places(self, references: Iterable[Reference]) -> tuple[Position, ...]:
        places = []
        for reference in references:
            written = urls.without_credentials(reference.written)
            places.append(Position(self.of(reference), written, reference.label.text))
        return tuple(places)

    def of(self, reference: Reference) -> int | None:
        written = reference.written
        if written and self._text.startswith(written, reference.start):
            return self._line_at(reference.start)

        # It stands inside other text, or holds an entity. Its tag is known, if it has one.
        if not reference.labeler:
            return self._line_with(written, 0, len(self._text))
        tag_start = reference.tag_start
        return self._line_with(written, tag_start, tag_start + _LONGEST_TAG) or self._line_at(tag_start)

    def _line_with(self, written: str, start: int, end: int) -> int | None:
        """Search a part of the text for a link, in its likeliest spelling first."""
        for spelling in (f'"{written}"', f"({written})", written, escape(written, quote=False)):
            position = self._text.find(spelling, start, end)
            if position >= 0:
                return self._line_at(position)
        return None
