"""Rewriting a site's documents for a hosted folder, so that they lead to its files and name its new home."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from html import escape, unescape
from urllib.parse import unquote

from sitecrawl.model import media, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.urls import Base, Url
from sitecrawl.parsing import traits
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.references import OFF, Reference, Target
from sitecrawl.storage.view import SiteView
from sitecrawl.views import contents, from_disk
from sitecrawl.views.addresses import ServedAddresses
from sitecrawl.views.exports import hosted_paths
from sitecrawl.views.exports.hosted_paths import SEARCH_PAGE, Places
from sitecrawl.views.exports.selection import SEARCH_INDEX
from sitecrawl.views.rewrite import Place, Rewriter, live
from sitecrawl.views.switches import PageSwitches, Stamp

# Bytes before an address that are read to tell whether it is a part of another.
_LOOK_BEHIND = 40

_NO_SCRIPTS = """<meta http-equiv="Content-Security-Policy" content="script-src 'none'"/>"""
_LATER_PAGE = re.compile(r"[/?&]paged?[/=-]?\d+(?:/|&|\.html?|$)")
_NOT_TEXT = re.compile(
    rb"""<(script|style)\b.*?(?:</\1|\Z)|<[a-z](?>[^<>"']++|"[^"]*+"|'[^']*+')*+>""",
    re.DOTALL | re.IGNORECASE,
)
_IN_AN_ADDRESS = re.compile(rb"(?:/|[?&;][\w-]+=)\Z")
# Next.js counts the bytes of the strings in its payload, so that stays as it is.
_PAYLOAD = re.compile(rb"(<script>self\.__next_f.*?</script>)", re.DOTALL)


class ExportRewriter:
    """Knows the new address of everything in one export."""

    def __init__(
        self, view: SiteView, addresses: ServedAddresses, plan: Places, base: str | None, can_search: bool
    ) -> None:
        """`base` is the address at which the folder will be published, if that is known."""
        self.base = base
        self.root = urls.target(base) if base else "/"
        self._view = view
        self._addresses = addresses
        self._plan = plan
        self._can_search = can_search
        self._place = contents.places(view, plan.paths)

        self._has_shell = bool(view.fact("shell"))
        self._has_own_index = any(
            SEARCH_INDEX.search(path) for path in plan.paths.values() if path.endswith((".js", ".json"))
        )
        self.is_app = any(
            entry.capture.has(traits.APP) or (entry.capture.has(traits.SHELL) and self._has_shell)
            for entry in contents.entries(view)
        )

        self._hosts = urls.twins(addresses.front)
        hosts = "|".join(map(re.escape, self._hosts))
        self._old_address = re.compile(rf"https?://(?:{hosts})(?![\w.:@-])[^\s\"'<>\]]*".encode())

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle only the arguments for a worker, as `_place` is a closure and cannot be pickled."""
        return ExportRewriter, (self._view, self._addresses, self._plan, self.base, self._can_search)

    @property
    def turns_scripts_off(self) -> bool:
        """Whether the site is an app that knows its own addresses, and so cannot run in a subfolder."""
        return self.is_app and self.root != "/"

    def address(self, path: str) -> str:
        """Return a file's absolute address, or without a base URL, its address from the root."""
        return (self.base or "/") + hosted_paths.address_of(path)

    def document(self, document: Document, path: str, head: str, counts: Counter[str], stamp: Stamp) -> bytes:
        """Return a document for its path. A page gets `head`, and what it loses is added to `counts`."""
        link = self._linker(document)
        own_folder = hosted_paths.folder_of(path)

        # A page whose scripts need its <base> keeps one, and its links then start from there.
        kept_base = document.scripts_base and self._addresses.target(document.scripts_base)
        folder = unquote(kept_base[1:]) if kept_base else own_folder

        on_missing = partial(self._on_missing, top=link(folder, ""), has_routes=self._has_routes(document))
        targets = Rewriter(self._path_of, on_missing, link).targets(folder if kept_base else path)
        if document.media_type not in media.PAGES:
            return self.text(document.rewrite(targets), document.media_type)

        if self.turns_scripts_off:  # `head` is at most the dispatcher's script, which could not run
            head = _NO_SCRIPTS + from_disk.style_without_scripts(document)
        switches = PageSwitches(
            counts,
            head,
            search_page=link(folder, SEARCH_PAGE) if self._can_search else None,
            stamp=stamp._replace(search_page=stamp.search_page and link(folder, stamp.search_page)),
            canonical=self.address(path) if self.base else None,
        )
        base = link(own_folder, folder) if kept_base else None
        return self._text_outside_payloads(document.rewrite(targets, base=base, editor=switches))

    def _runs_as_app(self, document: Document) -> bool:
        return self.is_app and not self.turns_scripts_off and document.media_type in media.PAGES

    def _has_routes(self, document: Document) -> bool:
        """Return whether a page's scripts may show an address for which the export has no file."""
        return self._has_shell and self._runs_as_app(document)

    def _linker(self, document: Document) -> Callable[[str, str], str]:
        """Return the function that writes a document's links, from a folder to a path."""
        # An app changes its address without loading a page, which would move what relative links start from.
        if self._runs_as_app(document):
            return self._link_from_root

        # A script may add the later pages of a list to its first, where their links must still hold.
        if document.has_scripts and _LATER_PAGE.search(document.url):
            return _link_by_way_of_the_top if self.root == "/" else self._link_from_root

        return hosted_paths.link

    def _link_from_root(self, folder: str, path: str) -> str:
        return self.root + hosted_paths.address_of(path)

    def _path_of(self, url: Url, kind: Kind) -> Place | None:
        if kind in (Kind.LIVE, Kind.FOLDER):
            return None

        # Only a static page, or one with an index of its own, can answer a form by itself.
        if kind is Kind.ADDRESS and not (url.endswith((".html", ".htm")) or self._has_own_index):
            return None
        return self._place(url)

    def _on_missing(self, reference: Reference, top: str, has_routes: bool) -> Target:
        """Lead a reference for which the export has no file. `top` is the link to the export's top folder."""
        url = Url(reference.url or "")
        kind = reference.kind
        is_ours = urls.host(url) in self._hosts or (kind is Kind.FOLDER and self._addresses.target(url))
        if not is_ours:
            return live(reference)

        if kind is Kind.LINK:
            end, fragment, _ = self._view.resolve(url)
            if urls.host(end) not in self._hosts:  # the site redirects it elsewhere
                return Target(end + fragment)

        if kind in (Kind.LIVE, Kind.ADDRESS) or (kind is Kind.LINK and not has_routes):
            return Target(OFF)

        target = self._addresses.target(url) or "/"
        return Target(top + target[1:].partition("?")[0], local=True)

    def text(self, body: bytes, media_type: str) -> bytes:
        """Put the new home in place of the old wherever else it is named: in feeds, data and scripts."""
        if media_type in media.PAGES:
            if self._old_address.search(body):  # what a reader sees stays as it was written
                body = _NOT_TEXT.sub(lambda code: self._old_address.sub(self._moved, code[0]), body)
        elif "xml" in media_type:
            if not self.base:
                return body  # a feed needs whole addresses
            body = self._old_address.sub(self._moved, body)

        home = self.base or "/"
        return self._addresses.rewrite_code(body, media_type, home.removesuffix("/"))

    def _text_outside_payloads(self, page: bytes) -> bytes:
        parts = _PAYLOAD.split(page)  # every second one is a payload
        parts[::2] = [self.text(part, media.HTML) for part in parts[::2]]
        return b"".join(parts)

    def _moved(self, named: re.Match[bytes]) -> bytes:
        """Return the new address for an old one in a text."""
        if _IN_AN_ADDRESS.search(named.string, max(0, named.start() - _LOOK_BEHIND), named.start()):
            return named[0]  # such as a web archive's

        written = named[0].decode("latin-1")
        if address := self._moved_with_query(written):
            return escape(address, quote=False).encode()

        # A script may add to the address, so one that no page has keeps its shape.
        after_host = written.partition("//")[2].partition("/")[2]
        return (self.base or "/").encode() + after_host.encode("latin-1")

    def _moved_with_query(self, written: str) -> str | None:
        """Return the address of the file for an old one that has a query, if there is such a file."""
        if "&amp;" in written:
            written = unescape(written)
        try:
            url, fragment = Base(self._addresses.front).resolve(written)
        except ValueError:
            return None

        place = self._place(url) if url and "?" in url else None
        if not place:
            return None
        return self.address(place.path) + place.query + (place.fragment or fragment)


def _link_by_way_of_the_top(folder: str, path: str) -> str:
    """Return a link that also holds from any folder above `folder`, as a browser stops at the host's top."""
    if not folder:
        return hosted_paths.link(folder, path)
    return "../" * folder.count("/") + hosted_paths.address_of(path)
