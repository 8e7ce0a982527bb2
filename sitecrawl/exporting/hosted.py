"""Writing a site as a folder for any plain web server."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from html import escape
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote

from sitecrawl.exporting import contents, own_pages, places, redirect_maps
from sitecrawl.exporting.contents import Entry
from sitecrawl.exporting.places import OURS, Places
from sitecrawl.exporting.rehoming import SEARCH_PAGE, Rehoming
from sitecrawl.mirror import captures
from sitecrawl.mirror.addresses import ServedAddresses
from sitecrawl.model import limits, media
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.formatting import format_count
from sitecrawl.storage.view import SiteView

_NAMES_HOSTS = re.compile(r"json|[/+]xml")
_SITEMAP_URLS = 50_000


def write(view: SiteView, folder: Path, base: str | None, step: Callable[[], None]) -> list[str]:
    """Write the export into a new folder, and return what its user should know."""
    (folder / OURS).mkdir(parents=True)
    return list(_HostedFolder(view, folder, base).write(step))


class _HostedFolder:
    def __init__(self, view: SiteView, folder: Path, base: str | None) -> None:
        self._view, self._folder, self._base = view, folder, base
        addresses = ServedAddresses(view)
        self._plan = Places(contents.entries(view), addresses, folds_case=(folder / OURS.upper()).exists())
        self._can_search = bool(find_spec("pagefind"))
        self._rehoming = Rehoming(view, addresses, self._plan, base, self._can_search)
        self._front = self._plan.paths[addresses.front]
        self._scripts = {path: f"{OURS}/queries/{n}.js" for n, path in enumerate(self._plan.by_query)}
        self._pages: list[str] = []
        self._language = "en"

    def write(self, step: Callable[[], None]) -> Iterator[str]:
        for entry in contents.entries(self._view):
            if not entry.is_redirect and entry.url in self._plan.paths:
                self._document(entry, self._plan.paths[entry.url])
            step()
        counts = self._rehoming.counts
        searches = self._can_search and counts["searches"] > 0
        if searches:
            self._index()
        self._own_pages(searches)
        self._maps()
        if counts["links"] or counts["forms"]:
            off = f"{format_count(counts['links'], 'link')} and {format_count(counts['forms'], 'form')}"
            yield f"Switched off, as they needed the old server: {off}."
        if searches:
            yield "The site's search needed its server, so its search boxes now lead to Pagefind."
        elif counts["searches"]:
            yield (
                "Search is switched off. For one that works, export again after: "
                "pip install 'sitecrawl[search]'"
            )
        if self._rehoming.turns_scripts_off:
            yield (
                "This site's scripts work only at the top of a host, so they are switched off in a subfolder."
            )
        if not self._base:
            yield (
                "With no --base-url there is no sitemap, feeds name the old host, "
                "and the 404 page takes the folder to be at the top."
            )
        yield (
            f"For real redirects from the old addresses, see {OURS}/nginx.conf, "
            f"{OURS}/apache.conf and _redirects."
        )

    def _place(self, path: str) -> Path:
        place = self._folder / os.fsdecode(path.encode())
        place.parent.mkdir(parents=True, exist_ok=True)
        return place

    def _head(self, path: str) -> str:
        script = self._scripts.get(path)
        return own_pages.script_tag(_link(path, script)) if script else ""

    def _document(self, entry: Entry, path: str) -> None:
        capture, place = entry.capture, self._place(path)
        if capture.media_type in media.DOCUMENTS:
            if not (
                document := captures.document(self._view.site, capture, self._rehoming.turns_scripts_off)
            ):
                raise contents.damaged(capture)
            place.write_bytes(self._rehoming.document(document, path, self._head(path)))
            self._pages += [path] * (capture.media_type in media.PAGES)
            if path == self._front and (stated := re.match("[a-z]+", document.language.lower())):
                self._language = stated[0]
            return
        with contents.open_body(self._view, capture) as body, place.open("wb") as file:
            if _NAMES_HOSTS.search(capture.media_type) and capture.size <= limits.DATA_SIZE:
                file.write(self._rehoming.text(body.read(), capture.media_type))
            else:
                shutil.copyfileobj(body, file)

    def _index(self) -> None:
        # Pagefind reads only the pages that are marked, and takes further options from its working folder.
        words = ["--site", "..", "--output-subdir", f"{OURS}/pagefind", "--force-language", self._language]
        done = subprocess.run(
            [sys.executable, "-P", "-m", "pagefind", *words],
            cwd=self._folder / OURS,
            capture_output=True,
            check=False,
        )
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise CrawlError(f"Pagefind could not index the site: {said}")
        self._place(SEARCH_PAGE).write_bytes(own_pages.search(_link(SEARCH_PAGE, self._front)))

    def _leads_to(self, source: str, entry: Entry) -> str:
        return _link(source, self._plan.paths[entry.capture.url]) + entry.fragment

    def _own_pages(self, searches: bool) -> None:
        root, plan = self._rehoming.root, self._plan
        for path, entry in plan.forwarding.items():
            if entry.capture.url in plan.paths:
                self._place(path).write_bytes(
                    own_pages.forwarding(self._leads_to(path, entry), self._head(path))
                )
        if not (self._folder / "index.html").exists():
            page = own_pages.forwarding(_link("", self._front), self._head("index.html"))
            self._place("index.html").write_bytes(page)
        home, search = root + places.address_of(self._front), root + places.address_of(SEARCH_PAGE)
        self._place("404.html").write_bytes(own_pages.not_found(home, search if searches else None))
        for path, script in self._scripts.items():
            stands_alone = self._place(path).exists()
            if not stands_alone:
                self._place(path).write_bytes(
                    own_pages.not_found(_link(path, self._front), None, self._head(path))
                )
            onward = {query: self._leads_to(script, entry) for query, entry in plan.by_query[path].items()}
            search_page = _link(script, SEARCH_PAGE) if searches else None
            code = own_pages.dispatcher(onward, search_page, _link(script, "404.html"), stands_alone)
            self._place(script).write_bytes(code)
        self._place(".nojekyll").touch()  # or GitHub Pages leaves out names that begin with an underscore

    def _maps(self) -> None:
        root, paths = self._rehoming.root, self._plan.paths
        moves = [
            (root + target[1:], root + places.address_of(paths[entry.capture.url]) + entry.fragment)
            for target, entry in self._plan.moved
            if entry.capture.url in paths
        ]
        moves = [
            (old, new) for old, new in dict(moves).items() if unquote(old) != unquote(new.partition("#")[0])
        ]
        self._lines(f"{OURS}/nginx.conf", redirect_maps.nginx(moves, root))
        self._lines(f"{OURS}/apache.conf", redirect_maps.apache(moves, root))
        self._lines("_redirects", redirect_maps.static_host(moves))
        if not self._base:
            return
        parts = [self._pages[n : n + _SITEMAP_URLS] for n in range(0, len(self._pages), _SITEMAP_URLS)]
        files = ["sitemap.xml"] if len(parts) == 1 else [f"{OURS}/sitemap-{n}.xml" for n in range(len(parts))]
        for name, part in zip(files, parts, strict=True):
            self._sitemap(name, "urlset", "url", part)
        if len(parts) != 1:
            self._sitemap("sitemap.xml", "sitemapindex", "sitemap", files)
        self._lines("robots.txt", ["User-agent: *", "Allow: /", f"Sitemap: {self._base}sitemap.xml"])

    def _sitemap(self, name: str, outer: str, inner: str, paths: list[str]) -> None:
        top = (
            f'<?xml version="1.0" encoding="UTF-8"?>\n<{outer} '
            'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">'
        )
        listed = (f"<{inner}><loc>{escape(self._rehoming.address(path))}</loc></{inner}>" for path in paths)
        self._lines(name, [top, *listed, f"</{outer}>"])

    def _lines(self, path: str, lines: Iterable[str]) -> None:
        with self._place(path).open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(f"{line}\n" for line in lines)


def _link(source: str, target: str) -> str:
    return places.link(source[: source.rfind("/") + 1], target)
