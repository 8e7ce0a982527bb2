"""Naming and rewriting a site's documents for a ZIM file.

A reader offers the file below a prefix of its own, so every link is relative. An app would not know those
addresses, so it loses its scripts, and any other router gets the guard that it has in the saved folder.
A ZIM file may load nothing from outside itself.
"""

import re
from collections import Counter
from typing import NamedTuple
from urllib.parse import quote

from sitecrawl.model import media, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.kinds import EMBEDDED, Kind
from sitecrawl.model.urls import Url
from sitecrawl.parsing import charsets, page_text, scripts, traits
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.references import OFF, Reference, Target
from sitecrawl.storage.view import SiteView
from sitecrawl.views import contents, from_disk, names, page
from sitecrawl.views.addresses import ServedAddresses
from sitecrawl.views.rewrite import Place, Rewriter, live
from sitecrawl.views.switches import PageSwitches, Stamp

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


class Rewritten(NamedTuple):
    """A document as the ZIM file holds it."""

    body: bytes
    media_type: str
    counts: Counter[str]  # of what was switched off
    title: str = ""  # of a page
    text: str = ""


class ZimPages:
    """Knows the path of each document in one ZIM file, and makes links lead there."""

    def __init__(self, view: SiteView, addresses: ServedAddresses, shows_date: bool) -> None:
        self._shows_date = shows_date
        self._view = view
        self._hosts = urls.twins(addresses.front)
        self.paths: dict[Url, str] = {}
        self._place = contents.places(view, self.paths)
        self._rewriter = Rewriter(self._path_of, self._on_missing, _link)

        file_names = names.FileNames(addresses.front, (), lambda path: False)
        for entry in contents.entries(view):
            capture = entry.capture
            # zimcheck refuses an empty entry. A text can be a line break, but any other file is left out.
            has_content = capture.size or capture.media_type.startswith("text/")
            if has_content and not entry.is_redirect:
                self.paths[entry.url] = file_names.give(entry.url, capture.media_type, capture.stated_name)

    def document(self, capture: Capture) -> Document:
        """Return a capture as served, or as a browser built it where that is what a reader should see."""
        is_built = capture.has(traits.SNAPSHOT) or capture.has(traits.APP)
        document = contents.document(self._view, capture, is_built)
        if document.source.served.startswith("UTF-16"):  # its byte order mark has to go
            body = document.source.text.encode()
            document = Document(body, capture.url, document.media_type, _IN_UTF8, controls=True)
        document.source.charset = charsets.UTF8  # Kiwix reads nothing else
        return document

    def __call__(self, url: Url) -> Rewritten | None:
        """Return what the ZIM file holds for an address, if that is a document."""
        found = self._view.find(url)
        if not found or found.capture.media_type not in media.DOCUMENTS or url not in self.paths:
            return None

        document = self.document(found.capture)
        path = self.paths[document.url]
        counts = Counter[str]()
        if document.media_type in media.PAGES:
            body = self._rewrite_page(document, found.capture, path, counts)
        else:
            body = self._relinked(document, path)

        if not found.capture.is_page:
            return Rewritten(body, document.media_type, counts)

        title = " ".join((document.title or "").replace("\0", "").split()) or self.paths[url]
        return Rewritten(body, document.media_type, counts, title, _main_text(document))

    def _rewrite_page(self, document: Document, capture: Capture, path: str, counts: Counter[str]) -> bytes:
        page_traits = traits.of(document).split()
        is_shell = traits.SHELL in page_traits
        scripts_off = document.has_scripts and traits.APP in page_traits and not is_shell
        if is_shell:
            counts["shells"] += 1
        if scripts_off:
            counts["apps"] += 1

        guard = ""
        can_be_guarded = document.media_type == media.HTML and not (scripts_off or is_shell)
        if can_be_guarded and (traits.ROUTER in page_traits or self._loads_router(document)):
            guard = from_disk.router_guard(document, scripts_off=False)
            # The guard acts on one protocol, and each reader has its own.
            guard = guard.replace('"file:"', "location.protocol")

        style = from_disk.style_without_scripts(document) if scripts_off else ""
        stamp = Stamp.of(capture, self._shows_date)
        body = self._relinked(document, path, guard, PageSwitches(counts, style, stamp=stamp))

        # Latin-1 gives every byte back as it was.
        markup = _PIECES.sub(lambda piece: _tidied(piece, path, scripts_off), body.decode("latin-1"))
        return markup.encode("latin-1")

    def _relinked(
        self, document: Document, path: str, guard: str = "", switches: PageSwitches | None = None
    ) -> bytes:
        body = document.rewrite(self._rewriter.targets(path), first_script=guard, editor=switches)
        if body is document.body:  # nothing was edited, so it is still in the charset that it was served in
            return document.source.encode([document.source.exact])
        return body

    def _loads_router(self, document: Document) -> bool:
        for reference in document.references:
            if reference.url and reference.kind in (Kind.SCRIPT, Kind.MODULE):
                script = self._view.find(reference.url)
                if script and self._is_router(script.capture):
                    return True
        return False

    def _is_router(self, script: Capture) -> bool:
        if script.traits is None:  # format 1 stored none
            return scripts.is_router((self._view.site.read(script) or b"").decode("latin-1"))
        return script.has(traits.ROUTER)

    def _path_of(self, url: Url, kind: Kind) -> Place | None:
        if kind is Kind.FOLDER:
            return Place(urls.target(url)[1:]) if urls.host(url) in self._hosts else None

        # Only a static page can answer a form by itself, as the search page of Sphinx does.
        needs_server = kind is Kind.LIVE or (kind is Kind.ADDRESS and not url.endswith((".html", ".htm")))
        place = None if needs_server else self._place(url)
        return place and place._replace(query="")  # a reader takes it for a part of the path

    def _on_missing(self, reference: Reference) -> Target:
        if reference.kind is Kind.FRAME:
            notice = page.render("export/missing_frame.html", url=reference.url or "")
            return Target("data:text/html," + quote(notice, safe=""))
        if reference.kind in EMBEDDED:
            return Target(_NOTHING)
        return Target(OFF) if urls.host(reference.url or "") in self._hosts else live(reference)


def _link(folder: str, path: str) -> str:
    return names.relative(folder, path).replace("+", "%2B")


def _tidied(piece: re.Match[str], path: str, scripts_off: bool) -> str:
    """Return a piece of a page without what cannot work, or what zimcheck would take for a broken link."""
    written = piece[0]
    if piece["script"]:
        return "" if scripts_off else written
    if piece["text"] or piece["comment"]:
        return _LIKE_A_LINK.sub(r"\1&#61;", written)
    if not piece["tag"]:
        return written

    if scripts_off and "tabpanel" in written:  # nothing could open it
        written = _HIDDEN.sub("", written)

    # An empty href leads to the page itself, and an empty src to nothing.
    itself = quote(path.rpartition("/")[2])
    return _EMPTY_LINK.sub(lambda link: f' href="{itself}"' if link[1] == "href" else "", written)


def _main_text(document: Document) -> str:
    """Return the words of a page, without its menus if it marks its main part."""
    if document.media_type != media.HTML:
        return document.text

    # A link, such as a footnote's, may touch the word before it.
    markup = document.source.text.replace("<a ", " <a ")
    main = _MAIN.search(markup)
    main_text = page_text.visible_text(main[0]) if main else ""
    return main_text or page_text.visible_text(markup)
