"""Turning one page into lines of Markdown, each marked with whether the page's markup has it in a menu."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple
from urllib.parse import unquote

import turbohtml
from turbohtml import Element, Markdown

from sitecrawl.model import urls
from sitecrawl.model.urls import Base, Url
from sitecrawl.parsing import page_parts
from sitecrawl.storage.view import SiteView
from sitecrawl.views import contents, names
from sitecrawl.views.exports import markdown_anchors, markdown_tidying

_STYLE = Markdown(
    tables=Markdown.Tables(cell_blocks="text"),
    document=Markdown.Document(line_break="backslash"),
    links=Markdown.Links(autolink=False),
    inline=Markdown.Inline(sup="^"),
)
# Stands where a part of the page was taken out, with that part's number. No page has this character.
_GAP = "\U0010fffd"
_GAP_WITH_NUMBER = re.compile(f"{_GAP}([0-9]+)")
_DESTINATION = re.compile(
    r"""\]\((?:<[^<>\n]*>|[^\s()]*+(?:\([^\s()]*\)[^\s()]*)*)(?: "(?:[^"\\\n]|\\.)*")?\)"""
)
_EMPTY_LINK = re.compile(r"(?<![!\\])\[\]\([^\s()]*\)")
_FENCE = re.compile(r"[\s>]*(?:(?:[-*+]|\d+[.)]) +)*(`{3,})[^`]*")
_LINE_START = re.compile(r"^[ \t>]*(?:(?:-|\d+\.) +)*", re.MULTILINE)
_KEPT_SCHEMES = ("mailto:", "tel:")
# Links whose ends are remembered. It bounds memory, and holds the menus that every page repeats.
_REMEMBERED_LINKS = 20_000
# Bytes of a line's key. With fewer, one line among millions could be taken for another.
_KEY_SIZE = 8


class Line(NamedTuple):
    """A line, or a whole block of code."""

    text: str
    key: bytes  # the same for lines that read the same, wherever their links lead; empty for a blank one
    is_in_a_menu: bool


class ConvertedPage(NamedTuple):
    lines: list[tuple[str, bytes, bool]]  # the fields of each `Line`, as plain tuples are quicker to send
    links: dict[Url, str]  # what it links to in the export, in order, each as it is written
    sections: set[tuple[Url, str]]  # those of its links that have a fragment, with that
    anchors: list[str]  # the names of its marked places, by their numbers
    heading: str = ""  # its first
    next_page: Url | None = None  # in a book


def without_destinations(markdown: str) -> str:
    return _DESTINATION.sub("]", markdown_anchors.unmarked(markdown))


class PageConverter:
    """Converts one page at a time, in a worker or in the main process.

    `paths` has each document's place in the export. In one file, that is an anchor, and only pages have one.
    """

    def __init__(self, view: SiteView, paths: Mapping[Url, str], is_one_file: bool) -> None:
        self._view = view
        self._paths = paths
        self._is_one_file = is_one_file
        self._place = contents.places(view, paths)
        self._urls_by_path = {path: url for url, path in paths.items()}
        self._lead = lru_cache(_REMEMBERED_LINKS)(self._leads_to)

    def __call__(self, url: Url) -> ConvertedPage:
        found = self._view.find(url)
        assert found
        markup = contents.markup(self._view, found.capture)
        tree = turbohtml.parse(markup.replace(_GAP, "").replace(markdown_anchors.MARK, ""))
        body = tree.select_one("body, frameset")
        if not body:
            return ConvertedPage([], {}, set(), [])

        stated_base = tree.select_one("base[href]")
        base = (stated_base and Base(url).url_of(stated_base.attr("href") or "")) or url
        links: dict[Url, str] = {}
        sections: set[tuple[Url, str]] = set()
        following = tree.select_one("link[rel~=next][href], a[rel~=next][href]")
        next_page = (
            self._lead(base, (following.attr("href") or "").partition("#")[0], "")[0] if following else None
        )

        markdown_tidying.tidy(body)
        first_heading = body.select_one("h1, h2, h3")
        heading = " ".join(first_heading.text.split()) if first_heading else ""
        anchors = markdown_anchors.mark(body)
        body.rewrite_links(self._rewriter(url, base, links, sections))
        body.strip_tags("a[href='']")
        return ConvertedPage(list(_lines_of(body)), links, sections, anchors, heading, next_page)

    def _rewriter(
        self, url: Url, base: str, links: dict[Url, str], sections: set[tuple[Url, str]]
    ) -> Callable[[str], str]:
        """Return the function that gives each link of a page its new address, or none. It notes each."""
        folder = self._paths[url].rpartition("/")[0]
        base_folder = urls.folder(base)

        def rewrite(written: str) -> str:
            address, mark, fragment = written.strip().partition("#")
            if not address and base == url:
                return to_section(url, f"#{self._paths[url]}" if self._is_one_file else "", fragment)

            # Most links mean the same on all pages of a folder, which lets them be remembered.
            start = base if address[:1] in ("", "?") else base_folder
            target, new = self._lead(start, address, folder)
            if not target:
                return new and new + mark + fragment
            links.setdefault(target, new)
            return to_section(target, new, fragment)

        def to_section(target: Url, link: str, fragment: str) -> str:
            if not fragment:
                return link
            name = unquote(fragment)
            sections.add((target, name))
            return link + ("-" if self._is_one_file else "#") + markdown_anchors.spelt(name)

        return rewrite

    def _leads_to(self, base: str, address: str, folder: str) -> tuple[Url | None, str]:
        """Return the document of the export that a link leads to, if there is one, and its new address."""
        if address.lower().startswith(_KEPT_SCHEMES):
            return None, address
        url = Base(base).url_of(address)
        if not url or not urls.is_web(url):
            return None, ""

        place = self._place(url)
        if not place:
            return None, url
        new = f"#{place.path}" if self._is_one_file else names.relative(folder and f"{folder}/", place.path)
        return self._urls_by_path[place.path], new


def _lines_of(body: Element) -> Iterator[tuple[str, bytes, bool]]:
    """Convert a page's menus and its own content apart, and yield their lines in the page's order."""
    main = page_parts.main_of(body)
    parts: list[tuple[Element, bool]] = []  # each with whether it is a menu

    def take_out(element: Element, is_a_menu: bool) -> None:
        gap = Element("p")
        gap.set_text(f"{_GAP}{len(parts)}")
        if element.tag == "td":  # which must stay in its row
            element = element.wrap_children(Element("div"))
        element.replace_with(gap)
        parts.append((element, is_a_menu))

    def lines(element: Element, is_a_menu: bool) -> Iterator[tuple[str, bytes, bool]]:
        markdown = _EMPTY_LINK.sub("", element.to_markdown(_STYLE))
        for index, piece in enumerate(_GAP_WITH_NUMBER.split(markdown)):
            yield from lines(*parts[int(piece)]) if index % 2 else _split(piece, is_a_menu)

    for menu in page_parts.menus_in(main or body):
        take_out(menu, is_a_menu=True)
    if main:
        take_out(main, is_a_menu=False)
    return lines(body, is_a_menu=bool(main))


def _split(markdown: str, is_a_menu: bool) -> Iterator[tuple[str, bytes, bool]]:
    plain = _LINE_START.sub("", without_destinations(markdown)).encode(errors="replace")
    as_read = plain.translate(None, b"[]*").split(b"\n")  # a menu shows its current page in bold, unlinked
    code: list[str] = []
    fence = ""
    for line, reading in zip(markdown.split("\n"), as_read, strict=True):
        marks = _FENCE.fullmatch(line) if "```" in line else None
        if not fence and not marks:
            text = line if "`" in line else line.replace("&#160;", "\xa0")  # in code, that is no escape
            yield text, _key(reading) if reading else b"", is_a_menu
            continue

        code.append(line)
        if not fence:
            assert marks
            fence = marks[1]
        elif marks and line.strip(" >") == fence:
            yield _as_one(code, is_a_menu)
            code = []
            fence = ""
    if code:
        yield _as_one(code, is_a_menu)


def _as_one(code: list[str], is_a_menu: bool) -> tuple[str, bytes, bool]:
    text = "\n".join(code)
    return text, _key(text.encode(errors="replace")), is_a_menu


def _key(reading: bytes) -> bytes:
    return blake2b(reading, digest_size=_KEY_SIZE).digest()
