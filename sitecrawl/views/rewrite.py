"""Where each reference of a document leads, in the folder, under `serve` and in an export.

Those differ only in the path that they give a URL, and in what becomes of a reference that has none.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from sitecrawl.model import urls
from sitecrawl.model.kinds import GUESS, LINK, SCRIPT, Kind
from sitecrawl.model.urls import Url
from sitecrawl.parsing.references import Reference, Target
from sitecrawl.views import names

# A reference that stays as it is written, and leads out of the view.
_AS_WRITTEN = Target(None)
# One that stays because it already leads to the right file.
_RIGHT_AS_WRITTEN = Target(None, local=True)

_ABSOLUTE = re.compile(r" *[A-Za-z][A-Za-z0-9+.-]*://")
# The characters that a fragment may hold unescaped.
_PLAIN_IN_A_FRAGMENT = "".join(char for char in map(chr, range(0x21, 0x7F)) if char not in '"<>`')


class Place(NamedTuple):
    """Where a URL lies."""

    path: str
    fragment: str = ""  # that a redirect adds
    query: str = ""  # with its "?", if that is for the page's scripts


def live(reference: Reference) -> Target:
    """Lead a reference to its absolute address on the web, with no password."""
    written = reference.written
    if _ABSOLUTE.match(written) and urls.without_credentials(written) == written:
        return _AS_WRITTEN
    return Target(f"{reference.url}{fragment_of(reference)}")


def fragment_of(reference: Reference) -> str:
    return reference.fragment and quote(reference.fragment, _PLAIN_IN_A_FRAGMENT)


def _never(folder: str, written: str) -> str | None:
    return None


@dataclass
class Rewriter:
    """One way of laying a site out."""

    path_of: Callable[[Url, Kind], Place | None]
    on_missing: Callable[[Reference], Target] = live
    link: Callable[[str, str], str] = names.relative  # from a folder to a path
    # The path that a link would lead to from a folder if it stayed as it is written.
    as_written: Callable[[str, str], str | None] = _never

    def targets(
        self, source: str, embed: Callable[[Reference, Target], Target] = lambda reference, usual: usual
    ) -> Callable[[Reference], Target]:
        """Return what `Document.rewrite` needs for the document at a path. `embed` amends all but links."""
        folder = source[: source.rfind("/") + 1]
        known_right: set[str] = set()  # a page links to many parts of the same few pages

        def target(reference: Reference) -> Target:
            written = reference.written.partition("#")[0]
            if reference.kind is not LINK:
                return embed(reference, self._target(reference, written, source, folder))
            if written in known_right:
                return _RIGHT_AS_WRITTEN

            found = self._target(reference, written, source, folder)
            if found is _RIGHT_AS_WRITTEN:
                known_right.add(written)
            return found

        return target

    def _target(self, reference: Reference, written: str, source: str, folder: str) -> Target:
        assert reference.url
        place = self.path_of(reference.url, reference.kind)
        if not place:
            return _AS_WRITTEN if reference.kind is GUESS else self.on_missing(reference)

        path, fragment, query = place
        if not fragment:
            path_as_written = self.as_written(folder, written) if written else source
            if path == path_as_written:
                return _RIGHT_AS_WRITTEN

        address = self.link(folder, path) + query
        if reference.kind is SCRIPT and "?" not in address:  # a script may read the query of its own address
            _, mark, own_query = reference.url.partition("?")
            address += mark + own_query
        return Target(address + (fragment or fragment_of(reference)), local=True)
