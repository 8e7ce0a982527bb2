"""Naming and rewriting a site's documents for a ZIM file.

A reader offers the file below a prefix of its own, so every link is relative. An app would not know those
addresses, so it loses its scripts, and any other router gets the guard that it has in the saved folder.
A ZIM file may load nothing from outside itself.
"""

import re
from collections import Counter
from html import escape
from urllib.parse import quote

from sitecrawl.mirror import captures, traits
from sitecrawl.model import media, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.kinds import EMBEDDED, Kind
from sitecrawl.model.urls import Url
from sitecrawl.parsing import charsets, page_text, scripts
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.references import Reference, Target
from sitecrawl.storage.view import SiteView
from sitecrawl.views import contents, from_disk, names
from sitecrawl.views.addresses import ServedAddresses
from sitecrawl.views.switches import OFF, PageSwitches

_NOTHING = "data:,"
_IN_UTF8 = "text/plain; charset=utf-8"
_MAIN = re.compile(r"""<main[\s>].*</main>|<\w+\s[^<>]*?role=["']?main\b.*""", re.IGNORECASE | re.DOTALL)
_PIECES = re.compile(
    r"(?P<comment><!--.*?(?:-->|\Z))|(?P<script><script\b.*?(?:</script\s*>|\Z))|<style\b.*?(?:</style|\Z)"
    r"""|(?P<tag></?[a-z](?>[^>"']|"[^"]*+"|'[^']*+')*+>)|(?P<text>[^<]++)""",
    re.IGNORECASE | re.DOTALL,
)
_LIKE_A_LINK = re.compile(r"(\s(?:href|src)\s*)=")
_HIDDEN = re.compile(r'\shidden(?:="[^"]*")?(?=[\s>])')
_EMPTY_LINK = re.compile(r"""\s(href|src)=(?:""|'')""")


class ZimPages:
    """Knows the path of each document in one ZIM file, and makes links lead there."""

    def __init__(self, view: SiteView, addresses: ServedAddresses) -> None:
        self._view = view
        self._hosts = urls.twins(addresses.front)
        self._routers: dict[str, bool] = {}  # by the hash of a script
        self.counts = Counter[str]()
        self.paths: dict[Url, str] = {}
        given = names.FileNames(addresses.front, (), lambda path: False)
        for entry in contents.entries(view):
            capture = entry.capture
            # zimcheck refuses an empty entry. A text can be a line break, but any other file is left out.
            if not entry.is_redirect and (capture.size or capture.media_type.startswith("text/")):
                self.paths[entry.url] = given.give(entry.url, capture.media_type, entry.stated_name)

    def document(self, capture: Capture) -> Document:
        """Return a capture as served, or as a browser built it where that is what a reader should see."""
        site = self._view.site
        file = site.manifest.file(capture.url) if capture.snapshot else None
        is_current = file and file.capture.snapshot == capture.snapshot
        built = not (file and is_current) or file.has(traits.SNAPSHOT) or file.has(traits.APP)
        if not (document := captures.document(site, capture, built)):
            raise contents.damaged(capture)
        if document.source.served.startswith("UTF-16"):  # its byte order mark has to go
            document = Document(document.source.text.encode(), capture.url, document.media_type, _IN_UTF8)
        document.source.charset = charsets.UTF8  # Kiwix reads nothing else
        return document

    def rewrite(self, document: Document) -> bytes:
        path = self.paths[document.url]
        if document.media_type not in media.PAGES:
            return self._relinked(document, path)
        found = traits.of(document).split()
        is_shell = traits.SHELL in found
        scripts_off = document.has_scripts and traits.APP in found and not is_shell
        guard = ""
        is_guarded = document.media_type == media.HTML and not (scripts_off or is_shell)
        if is_guarded and (traits.ROUTER in found or self._loads_router(document)):
            # The guard acts on one protocol, and each reader has its own.
            guard = from_disk.router_guard(document, False).replace('"file:"', "location.protocol")
        body = self._relinked(document, path, guard)
        switches = PageSwitches(body.decode("latin-1"), None, None)
        markup = _PIECES.sub(lambda piece: _tidied(piece, path, scripts_off), switches.apply(""))
        self.counts.update(
            links=switches.links_off, forms=switches.forms_off, apps=scripts_off, shells=is_shell
        )
        return markup.encode("latin-1")

    def _relinked(self, document: Document, path: str, guard: str = "") -> bytes:
        body = document.rewrite(lambda reference: self._place(reference, path), first_script=guard)
        return document.source.encode([document.source.exact]) if body is document.body else body

    def _loads_router(self, page: Document) -> bool:
        for reference in page.references:
            is_script = reference.kind in (Kind.SCRIPT, Kind.MODULE)
            if is_script and reference.url and (found := self._view.find(reference.url)):
                sha256 = found.capture.sha256
                if sha256 not in self._routers:
                    code = self._view.site.body(sha256) or b""
                    self._routers[sha256] = scripts.is_router(code.decode("latin-1"))
                if self._routers[sha256]:
                    return True
        return False

    def _find(self, url: Url) -> tuple[str, str] | None:
        """Return the path for a URL, and the fragment that a redirect adds."""
        found = linked[0] if (linked := contents.linked(self._view, url)) else None
        path = self.paths.get(found.capture.url) if found else None
        return (path, found.fragment) if found and path else None

    def _place(self, reference: Reference, source: str) -> Target:
        url, kind, folder = reference.url, reference.kind, source[: source.rfind("/") + 1]
        assert url
        own = urls.host(url) in self._hosts
        if kind is Kind.FOLDER and own:
            return Target("./" + names.relative(folder, urls.target(url)[1:]), local=True)
        # Only a static page can answer a form by itself, as the search page of Sphinx does.
        needs_server = kind is Kind.LIVE or (kind is Kind.ADDRESS and not url.endswith((".html", ".htm")))
        if not needs_server and (found := self._find(url)):
            if reference.written.startswith("#") and found[0] == source:
                return Target(None, local=True)
            address = names.relative(folder, found[0]).replace("+", "%2B")
            if kind is Kind.MODULE and not address.startswith("../"):
                address = "./" + address
            return Target(address + (found[1] or reference.fragment), local=True)
        if kind is Kind.GUESS:
            return Target(None)
        if kind is Kind.FRAME:
            notice = f'<meta charset="utf-8"><p>Not in this archive: {escape(url)}'
            return Target("data:text/html," + quote(notice, safe=""))
        if kind in EMBEDDED:
            return Target(_NOTHING)
        return Target(OFF if own else url + reference.fragment)


def _tidied(piece: re.Match[str], path: str, scripts_off: bool) -> str:
    """Return a piece of a page without what cannot work, or what zimcheck would take for a broken link."""
    written = piece[0]
    if piece["script"]:
        return "" if scripts_off else written
    if piece["text"] or piece["comment"]:
        return _LIKE_A_LINK.sub(r"\1&#61;", written)
    if piece["tag"]:
        if scripts_off and "tabpanel" in written:  # nothing could open it
            written = _HIDDEN.sub("", written)
        itself = quote(path.rpartition("/")[2])
        return _EMPTY_LINK.sub(lambda link: f' href="{itself}"' if link[1] == "href" else "", written)
    return written


def main_text(page: Document) -> str:
    """Return the words of a page, without its menus if it marks its main part."""
    if page.media_type != media.HTML:
        return page.text
    # A link, such as a footnote's, may touch the word before it.
    markup = page.source.text.replace("<a ", " <a ")
    main = _MAIN.search(markup)
    return (page_text.visible_text(main[0]) if main else "") or page_text.visible_text(markup)
