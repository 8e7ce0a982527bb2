"""A link on a page, before it becomes a row."""

from collections.abc import Iterator
from typing import NamedTuple

from sitecrawl.crawling.scope import Scope
from sitecrawl.items import Link
from sitecrawl.parsing import urls
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.kinds import EMBEDDED, Kind
from sitecrawl.parsing.references import Label, Reference
from sitecrawl.parsing.urls import Url


class LinkOccurrence(NamedTuple):
    """One link on one page."""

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

    @property
    def address(self) -> str:
        return self.url + self.fragment

    def row(self) -> Link:
        return Link(
            url=self.address,
            host=urls.hostname(self.url),
            source=self.source,
            text=self.label.text,
            rel=self.label.rel,
            kind=self.kind,
            internal=self.internal,
            depth=self.depth,
            via=self.via,
        )


def distinct(document: Document, scope: Scope, assets: bool) -> Iterator[tuple[Url, str, Reference]]:
    """Yield each URL and fragment that a page names, with the first reference to it."""
    seen = set()
    for reference in document.references:
        if reference.url and (reference.kind is Kind.LINK or (assets and reference.kind in EMBEDDED)):
            key = scope.clean(reference.url), reference.fragment if reference.fragment != "#" else ""
            if key not in seen:
                seen.add(key)
                yield *key, reference
