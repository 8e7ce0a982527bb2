"""Exporting a site as Markdown: a file for each page with an llms.txt, or one file."""

import json
import pickle
import re
import tempfile
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import count
from typing import IO

from sitecrawl import workers
from sitecrawl.model import media, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.urls import Url
from sitecrawl.storage import disk
from sitecrawl.views import contents, names
from sitecrawl.views.exports import markdown_anchors
from sitecrawl.views.exports.job import ExportJob
from sitecrawl.views.exports.markdown_menus import SharedLines
from sitecrawl.views.exports.markdown_pages import PageConverter
from sitecrawl.views.exports.wacz_records import date

INDEX = "llms.txt"

_PAGE_EXTENSION = re.compile(r"\.x?html?$", re.IGNORECASE)
_SPECIAL = re.compile(r"[\\`*_\[\]<>&|#~!]")
_FIRST_HEADING = re.compile(r"# [^\n]*")


def write(job: ExportJob, is_one_file: bool) -> list[str]:
    """Write the folder or the file, and return what its user should know."""
    with tempfile.TemporaryFile(dir=job.path.parent) as spool:
        site = _Site(job, is_one_file, spool)
        site.convert()
        if is_one_file:
            site.write_one_file()
        else:
            site.write_folder()
    return list(site.notes())


class _Site:
    """One export. Its pages wait on disk until all have been read, as only then are its menus known."""

    def __init__(self, job: ExportJob, is_one_file: bool, spool: IO[bytes]) -> None:
        self._job = job
        self._is_one_file = is_one_file
        self._spool = spool

        documents = {
            entry.url: entry.capture for entry in contents.entries(job.view) if not entry.is_redirect
        }
        self._pages = {url: capture for url, capture in documents.items() if capture.is_page}
        self._files = {url: capture for url, capture in documents.items() if not capture.is_page}
        self._paths = (
            _anchors(self._pages) if is_one_file else _paths(job.view.front, self._pages, self._files)
        )

        self._shared = SharedLines()
        self._places: dict[Url, int] = {}  # in the spool
        self._links: dict[Url, list[Url]] = {}
        self._front_links: dict[Url, str] = {}
        self._sections = defaultdict[Url, set[str]](set)  # the places in each page that links lead to
        self._next_pages: dict[Url, Url] = {}
        self._headings: dict[Url, str] = {}
        self._titles = Counter(map(_title, self._pages.values()))
        self._empty_pages = 0

    def convert(self) -> None:
        make_converter = partial(PageConverter, self._job.view, self._paths, self._is_one_file)
        sizes = ((url, capture.size) for url, capture in self._pages.items())
        same_url = {url: url for url in self._paths}  # so that each is in memory once
        front = self._job.view.front
        with closing(workers.each(make_converter, sizes)) as converted:
            for url, page in zip(self._pages, converted, strict=True):
                self._shared.count(page.lines)
                self._places[url] = self._spool.tell()
                pickle.dump((page.lines, page.anchors), self._spool)
                self._links[url] = [same_url[link] for link in page.links]
                self._headings[url] = page.heading
                for target, name in page.sections:
                    self._sections[target].add(name)
                if page.next_page in self._pages:
                    self._next_pages[url] = same_url[page.next_page]
                if url == front:
                    self._front_links = page.links
                self._job.step()

    def _read(self, url: Url) -> tuple[list[tuple[str, bytes, bool]], list[str]]:
        self._spool.seek(self._places[url])
        lines, anchors = pickle.load(self._spool)
        return lines, anchors

    def _text(self, url: Url) -> str:
        """Return a page's own text, under a heading."""
        lines, anchors = self._read(url)
        marked, _ = self._shared.divide(lines)
        prefix = f"{self._paths[url]}-" if self._is_one_file else ""
        text, placeless = markdown_anchors.with_anchors(marked, anchors, self._sections[url], prefix)

        text = text.strip()
        self._empty_pages += not text
        if not _FIRST_HEADING.match(text):
            text = f"# {_escaped(_title(self._pages[url]))}\n\n{text}"
        if placeless and self._is_one_file:  # or a link to them would not even reach their page
            text = text.replace("\n", f"\n\n{placeless}\n", 1)
        return text

    def _label(self, url: Url) -> str:
        """Return a page's title, and what sets it apart if other pages have that too."""
        title = _title(self._pages[url])
        if self._titles[title] == 1:
            return title
        heading = self._headings[url]
        return f"{heading if heading and heading not in title else title} ({urls.target(url)})"

    def _in_order(self) -> list[Url]:
        front = self._job.view.front
        if front not in self._pages:
            return list(self._pages)

        _, menus = self._shared.divide(self._read(front)[0])
        menu = [
            url
            for url, link in self._front_links.items()
            if re.search(rf"\]\(<?{re.escape(link)}(?:[#)> ]|-)", menus)
        ]
        links = {url: [link for link in linked if link in self._pages] for url, linked in self._links.items()}
        ordered = in_reading_order(front, [url for url in menu if url in self._pages], links)

        book = _leafed_through(front, self._next_pages)
        return list(dict.fromkeys([*book, *ordered])) if len(book) > len(ordered) / 2 else ordered

    def _opening(self) -> str:
        """Return what stands first in llms.txt, or in the one file."""
        view = self._job.view
        about = self._job.about
        front = self._pages.get(view.front)
        title = about.title or (front and front.title) or urls.host(view.start)
        description = about.description or (front and front.meta_fields.get("description"))

        paragraphs = [f"# {_escaped(title)}"]
        if description:
            paragraphs.append(f"> {_escaped(description)}")
        paragraphs.append(f"A copy of <{view.start}>, as of {date(view.last_run.started)[:10]}.")
        credits = (("Kept by", about.creator), ("Rights:", about.rights))
        paragraphs += (f"{label} {_escaped(value)}" for label, value in credits if value)
        return "\n\n".join(paragraphs) + "\n"

    def write_folder(self) -> None:
        ordered = self._in_order()
        for url in ordered:
            page = self._pages[url]
            fields = {"title": _title(page), "url": url, "date": date(page.fetched)}
            head = "".join(
                f"{name}: {json.dumps(value, ensure_ascii=False)}\n" for name, value in fields.items()
            )
            with disk.created(self._job.path, self._paths[url]) as file:
                file.write(f"---\n{head}---\n\n{self._text(url).rstrip()}\n".encode(errors="replace"))

        for url in {link for linked in self._links.values() for link in linked} & self._files.keys():
            with disk.created(self._job.path, self._paths[url]) as file:
                file.writelines(contents.body(self._job.view, self._files[url]).pieces())

        with disk.created(self._job.path, INDEX) as file:
            entries = "".join(self._entry(url, names.relative("", self._paths[url])) for url in ordered)
            file.write(f"{self._opening()}\n## Pages\n\n{entries}".encode(errors="replace"))

    def _entry(self, url: Url, link: str) -> str:
        page = self._pages[url]
        description = page.meta_fields.get("description")
        remark = f": {_escaped(description)}" if description and not self._is_one_file else ""
        return f"- [{_escaped(self._label(url))}]({link}){remark}\n"

    def write_one_file(self) -> None:
        ordered = self._in_order()
        with self._job.path.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
            file.write(f"{self._opening()}\n")
            file.writelines(self._entry(url, f"#{self._paths[url]}") for url in ordered)
            for url in ordered:
                heading, _, text = self._text(url).partition("\n")
                page = self._pages[url]
                source = f"{_escaped(_title(page))}, <{url}>, captured on {date(page.fetched)[:10]}"
                file.write(f'\n<a id="{self._paths[url]}"></a>\n\n{heading}\n\n{source}\n\n{text.strip()}\n')

    def notes(self) -> Iterator[str]:
        if self._is_one_file and any(file.media_type.startswith("image/") for file in self._files.values()):
            yield "Its pictures are at their live addresses. A folder, with --format markdown, holds them."
        if self._empty_pages:
            pages = f"Pages with no text of their own: {self._empty_pages:,}."
            yield f"{pages} If scripts build them, save with `complete=1`."


def in_reading_order(front: Url, menu: list[Url], links: Mapping[Url, list[Url]]) -> list[Url]:
    """Return the front page and then the pages of its menu, each followed by those that belong under it.

    A page belongs under the page of its folder if that links to it, and else under the first that does.
    """
    tops = list(dict.fromkeys([front, *menu]))
    parents: dict[Url, Url | None] = dict.fromkeys(tops)
    waiting = deque(tops)
    while waiting:
        page = waiting.popleft()
        for link in links[page]:
            if link not in parents:
                parents[link] = page
                waiting.append(link)

    for page, linked in links.items():
        folder = re.sub(r"/index\.\w+$", "", page).removesuffix("/") + "/"
        for link in linked:
            is_below = link.startswith(folder) and link != page and folder != urls.folder(front)
            if is_below and parents.get(link) and page in parents and not _is_under(page, link, parents):
                parents[link] = page

    ordered = []
    stack = tops[::-1]
    while stack:
        page = stack.pop()
        ordered.append(page)
        stack += (link for link in reversed(links[page]) if parents.get(link) == page)
    return ordered + [page for page in links if page not in parents]


def _leafed_through(front: Url, next_pages: Mapping[Url, Url]) -> list[Url]:
    """Return the pages that a reader meets who always goes to the next."""
    met = {front: None}
    page = front
    while page in next_pages and next_pages[page] not in met:
        page = next_pages[page]
        met[page] = None
    return list(met)


def _is_under(page: Url, other: Url, parents: Mapping[Url, Url | None]) -> bool:
    parent = parents[page]
    while parent and parent != other:
        parent = parents[parent]
    return parent is not None


def _title(page: Capture) -> str:
    return " ".join((page.title or "").split()) or urls.target(page.url)


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))


def _paths(front: Url, pages: Mapping[Url, Capture], files: Mapping[Url, Capture]) -> dict[Url, str]:
    """Name each document as the saved folder would, but a page with .md."""
    given = names.FileNames(front, [INDEX], lambda path: False)
    paths: dict[Url, str] = {}
    for url in pages:
        stem = _PAGE_EXTENSION.sub("", given.give(url, media.HTML))
        candidates = (f"{stem}{f'~{number}' if number > 1 else ''}.md" for number in count(1))
        paths[url] = next(filter(given.is_free, candidates))
        given.reserve(paths[url])
    for url, capture in files.items():
        paths[url] = given.give(url, capture.media_type, capture.stated_name)
    return paths


def _anchors(pages: Mapping[Url, Capture]) -> dict[Url, str]:
    return {url: f"page-{number}" for number, url in enumerate(pages, 1)}
