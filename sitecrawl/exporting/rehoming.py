"""Rewriting a site's documents for their new home."""

import re
from collections import Counter
from html import escape, unescape

from sitecrawl.exporting import contents, places
from sitecrawl.exporting.places import Places
from sitecrawl.exporting.switches import OFF, PageSwitches
from sitecrawl.mirror import traits
from sitecrawl.mirror.addresses import ServedAddresses
from sitecrawl.model import media, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.urls import Base, Url
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.references import Reference, Target
from sitecrawl.storage.view import SiteView

SEARCH_PAGE = f"{places.OURS}/search/index.html"
_NO_SCRIPTS = """<meta http-equiv="Content-Security-Policy" content="script-src 'none'"/>"""
_OWN_INDEX = re.compile(r"search[-_]?(?:index|data|doc)|lunr|pagefind|search\.json", re.IGNORECASE)
_PAYLOAD = re.compile(rb"(<script>self\.__next_f.*?</script>)", re.DOTALL)  # it counts its own bytes


class Rehoming:
    """Knows the new address of everything in one export."""

    def __init__(
        self, view: SiteView, addresses: ServedAddresses, plan: Places, base: str | None, can_search: bool
    ) -> None:
        self._view, self._addresses, self._paths, self._base = view, addresses, plan.paths, base
        self._can_search, manifest = can_search, view.site.manifest
        self.root = urls.target(base) if base else "/"
        self._has_own_index = any(
            _OWN_INDEX.search(path) for path in plan.paths.values() if path.endswith((".js", ".json"))
        )
        self._is_app = any(
            file.has(traits.APP) or (file.has(traits.SHELL) and manifest.fact("shell"))
            for file in manifest.files()
        )
        self._hosts = urls.twins(addresses.front)
        hosts = f"(?:{'|'.join(map(re.escape, self._hosts))})"
        self._in_text = re.compile(rf"https?://{hosts}(?![\w.:@-])[^\s\"'<>\]]*".encode())
        self.counts = Counter[str]()

    @property
    def turns_scripts_off(self) -> bool:
        """Whether the site is an app that knows its own addresses, and so cannot run in a subfolder."""
        return self._is_app and self.root != "/"

    def path_of(self, url: Url) -> tuple[str, str] | None:
        """Return the file for a URL, and the query or fragment that its link gains."""
        if not (linked := contents.linked(self._view, url)):
            return None
        found, query = linked
        return (path, query or found.fragment) if (path := self._paths.get(found.capture.url)) else None

    def address(self, path: str) -> str:
        """Return a file's absolute address, or without a base URL, its address from the root."""
        return (self._base or "/") + places.address_of(path)

    def document(self, document: Document, path: str, head: str) -> bytes:
        folder = path[: path.rfind("/") + 1]
        # An app changes its address without loading a page, which would move what relative links start from.
        from_root = self._is_app and not self.turns_scripts_off and document.media_type in media.PAGES

        def link(to: str) -> str:
            return self.root + places.address_of(to) if from_root else places.link(folder, to)

        def place(reference: Reference) -> Target:
            url, kind = reference.url, reference.kind
            assert url
            own, found = urls.host(url) in self._hosts, self.path_of(url)
            if kind is Kind.LIVE or (kind is Kind.ADDRESS and not self._searches_by_itself(url, found)):
                return Target(OFF if own else url)
            if found and reference.written.startswith("#") and found[0] == path:
                return Target(None, local=True)
            if found and kind is not Kind.FOLDER:
                added = found[1] if found[1].startswith("#") else found[1] + reference.fragment
                return Target(link(found[0]) + added, local=True)
            if kind is Kind.GUESS or not (own or (kind is Kind.FOLDER and self._addresses.target(url))):
                return Target(
                    None if kind is Kind.GUESS or "://" in reference.written[:9] else url + reference.fragment
                )
            if kind is Kind.LINK and not (from_root and self._view.site.manifest.fact("shell")):
                return Target(OFF)
            rest = (self._addresses.target(url) or "/")[1:].partition("?")[0]
            return Target(link("") + rest, local=True)

        body = document.rewrite(place)
        if document.media_type not in media.PAGES:
            return self.text(body, document.media_type)
        search = link(SEARCH_PAGE) if self._can_search else None
        switches = PageSwitches(body.decode("latin-1"), search, self.address(path) if self._base else None)
        body = switches.apply(_NO_SCRIPTS if self.turns_scripts_off else head).encode("latin-1")
        self.counts.update(links=switches.links_off, forms=switches.forms_off, searches=switches.searches)
        parts = _PAYLOAD.split(body)
        return b"".join(
            part if index % 2 else self.text(part, media.HTML) for index, part in enumerate(parts)
        )

    def _searches_by_itself(self, action: Url, found: tuple[str, str] | None) -> bool:
        return bool(found and (action.endswith((".html", ".htm")) or self._has_own_index))

    def text(self, body: bytes, media_type: str) -> bytes:
        """Put the new home in place of the old wherever else it is named: in feeds, data and scripts."""
        is_markup = "xml" in media_type or media_type in media.PAGES
        if is_markup and (self._base or media_type in media.PAGES):
            body = self._in_text.sub(self._moved, body)
        elif is_markup:
            return body  # a feed needs whole addresses
        return self._addresses.rewrite_code(body, media_type, (self._base or "/")[:-1])

    def _moved(self, named: re.Match[bytes]) -> bytes:
        written = named[0].decode("latin-1")
        try:
            url, fragment = Base(self._addresses.front).resolve(
                unescape(written) if "&amp;" in written else written
            )
        except ValueError:
            url, fragment = None, ""
        # A script may add to the address, so one that no page has keeps its shape.
        if url and "?" in url and (found := self.path_of(url)):
            return escape(self.address(found[0]) + (found[1] or fragment), quote=False).encode()
        return (self._base or "/").encode() + written.partition("//")[2].partition("/")[2].encode("latin-1")
