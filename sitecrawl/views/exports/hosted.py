"""Exporting a site as a folder that any plain web server can offer."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from html import escape
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from sitecrawl import workers
from sitecrawl.model import limits, media, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.formatting import format_count
from sitecrawl.model.kinds import Kind
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.parsing.file_names import looks_like_a_file
from sitecrawl.storage import disk
from sitecrawl.storage.view import Match, SiteView
from sitecrawl.views import contents, listing
from sitecrawl.views.addresses import ServedAddresses
from sitecrawl.views.bookmarks import Bookmarks
from sitecrawl.views.contents import Entry
from sitecrawl.views.exports import hosted_extras, hosted_paths, hosted_search
from sitecrawl.views.exports.hosted_paths import OURS, SEARCH_PAGE, Places
from sitecrawl.views.exports.hosted_rewriter import ExportRewriter
from sitecrawl.views.exports.job import ExportJob
from sitecrawl.views.switches import Stamp, has_search_box

# Addresses in one sitemap, as its protocol allows.
_SITEMAP_URLS = 50_000
# Bytes of one sitemap, as its protocol allows.
_SITEMAP_BYTES = 50_000_000

_MAY_NAME_HOSTS = re.compile(r"json|[/+]xml")
_GUIDE = f"{OURS}/README.txt"


def write(job: ExportJob) -> list[str]:
    """Write the export into a new folder, and return what its user should know."""
    (job.path / OURS).mkdir(parents=True)
    return _HostedFolder(job).write(job.step)


class _Task(NamedTuple):
    """One file to write."""

    url: Url
    path: str
    head: str  # to add, if it is a page


class _DocumentWriter:
    """Writes one file at a time, in a worker or in the main process."""

    def __init__(
        self, view: SiteView, rewriter: ExportRewriter, folder: Path, shows_date: bool, links_to_search: bool
    ) -> None:
        self._view = view
        self._rewriter = rewriter
        self._folder = folder
        self._shows_date = shows_date
        self._search_page = SEARCH_PAGE if links_to_search else None

    def __call__(self, task: _Task) -> Counter[str]:
        """Return the counts of what was switched off."""
        found = self._view.find(task.url)
        assert found
        capture = found.capture
        counts = Counter[str]()

        with disk.created(self._folder, task.path) as file:
            if capture.media_type in media.DOCUMENTS:
                as_built = self._rewriter.turns_scripts_off or _needs_a_program(capture)
                document = contents.document(self._view, capture, as_built)
                stamp = Stamp.of(capture, self._shows_date, self._search_page)
                file.write(self._rewriter.document(document, task.path, task.head, counts, stamp))
            else:
                file.writelines(self._pieces(capture))
        return counts

    def _pieces(self, capture: Capture) -> Iterable[bytes]:
        """Return a file that is not parsed. Only data that may name the old host is changed."""
        body = contents.body(self._view, capture)
        is_data = _MAY_NAME_HOSTS.search(capture.media_type) and capture.size <= limits.DATA_SIZE
        if is_data and (self._rewriter.base or not self._is_only_a_download(capture)):
            return [self._rewriter.text(body.read(), capture.media_type)]
        return body.pieces()

    def _is_only_a_download(self, capture: Capture) -> bool:
        return capture.kind == Kind.LINK and capture.url not in self._used_by_scripts

    @cached_property
    def _used_by_scripts(self) -> set[Url]:
        named = set()
        for entry in contents.entries(self._view):
            for link in contents.outlinks(self._view, entry.capture):
                if link.kind in (Kind.GUESS, Kind.LOADED) and urls.is_web(link.url):
                    named.add(link.url)

        matches = (self._view.nearest(url, Match.ANY) for url in named)
        return {found.capture.url for found in matches if found}


def _needs_a_program(page: Capture) -> bool:
    """Return whether scripts build a page from answers that no plain server can give."""
    if page.has(traits.POSTS):
        return True
    if not page.has(traits.SNAPSHOT):
        return False

    queries = (link.url for link in page.outlinks() if link.kind is Kind.LOADED and "?" in link.url)
    return not all(map(looks_like_a_file, queries))


def _has_no_search_box(view: SiteView) -> bool:
    front = view.front_page()
    return not (front and front.capture.is_page and has_search_box(contents.markup(view, front.capture)))


class _HostedFolder:
    """One export."""

    def __init__(self, job: ExportJob) -> None:
        view = job.view
        folder = job.path
        base = job.base
        self._view = view
        self._folder = folder
        self._base = base
        self._shows_date = job.shows_date
        self._bookmarks = Bookmarks(view)
        self._can_search = hosted_search.is_available()
        self._adds_a_search = self._can_search and _has_no_search_box(view)

        addresses = ServedAddresses(view)
        entries = chain(contents.entries(view), self._bookmarks.entries(), contents.departures(view))
        # The folder OURS is already there, so a disk that ignores letter case finds it in capitals too.
        folds_case = (folder / OURS.upper()).exists()
        self._plan = Places(entries, addresses, folds_case)
        self._rewriter = ExportRewriter(view, addresses, self._plan, base, self._can_search)
        self._has_a_list_for_front = listing.is_needed(view) and "index.html" not in self._plan.paths.values()
        self._front = "index.html" if self._has_a_list_for_front else self._plan.paths[addresses.front]
        # The path of each script that leads from a query to its page, by the page that loads it.
        self._dispatchers = {
            path: f"{OURS}/queries/{number}.js" for number, path in enumerate(self._plan.by_query)
        }

        # What writing the documents finds.
        self._pages: dict[str, Capture] = {}  # by path
        self._counts = Counter[str]()

    @property
    def _has_search(self) -> bool:
        return bool(self._pages) and (
            self._adds_a_search or (self._can_search and self._counts["searches"] > 0)
        )

    def write(self, step: Callable[[], None]) -> list[str]:
        self._write_documents(step)
        search_notes = self._write_search() if self._has_search else []

        self._write_forwarding_pages()
        self._write_not_found_page()
        self._write_dispatchers()
        self._write(".nojekyll", b"")  # or GitHub Pages leaves out names that begin with an underscore

        rules = self._write_rules()
        if self._base:
            self._write_sitemaps()
        self._write(_GUIDE, hosted_extras.guide(rules, self._base))
        return [*self._notes(), *search_notes]

    def _notes(self) -> Iterator[str]:
        counts = self._counts
        if counts["links"] or counts["forms"]:
            off = f"{format_count(counts['links'], 'link')} and {format_count(counts['forms'], 'form')}"
            yield f"Switched off, as they needed the old server: {off}."

        if self._has_search and counts["searches"]:
            yield "The site's search needed its server, so its search boxes now lead to Pagefind."
        elif self._has_search:
            yield f"The site had no search, and now has one: {hosted_paths.address_of(SEARCH_PAGE)}"
        elif counts["searches"]:
            yield f"Search is switched off. To have one, export again after: {hosted_search.GET_PAGEFIND}"

        if self._rewriter.turns_scripts_off:
            yield (
                "This site's scripts work only at the top of a host, so they are switched off in a subfolder."
            )
        elif self._rewriter.is_app and not self._base:
            yield "This folder works only at the top of a host. For a subfolder, export with --base-url."

        yield f"How to publish it: {_GUIDE}"

    def _write_documents(self, step: Callable[[], None]) -> None:
        sizes = contents.documents(self._view)
        tasks = []
        for url in sizes:
            if path := self._plan.paths.get(url):
                script = self._query_script(path)
                tasks.append(_Task(url, path, head=hosted_extras.script_tag(script) if script else ""))

        make_writer = partial(
            _DocumentWriter, self._view, self._rewriter, self._folder, self._shows_date, self._adds_a_search
        )
        sized_tasks = ((task, sizes[task.url]) for task in tasks)
        with closing(workers.each(make_writer, sized_tasks)) as results:
            for task, counts in zip(tasks, results, strict=True):
                self._counts.update(counts)
                found = self._view.find(task.url)
                if found and found.capture.is_page:
                    self._pages[task.path] = replace(found.capture, links=None, headers=None)
                step()

    def _write_search(self) -> list[str]:
        notes = hosted_search.write(self._view, self._pages, self._folder / OURS / "pagefind")
        self._write(SEARCH_PAGE, hosted_extras.search_page(_link(SEARCH_PAGE, self._front)))
        return notes

    def _write_forwarding_pages(self) -> None:
        for path, entry in self._plan.forwarding.items():
            if entry.capture.url in self._plan.paths or _leaves(entry):
                page = hosted_extras.forwarding_page(self._link_to(entry, path), self._query_script(path))
                self._write(path, page)

        if self._has_a_list_for_front:
            markup = listing.render(self._view, self._link_from_the_top)
            self._write("index.html", markup.encode(errors="replace"))
        elif not (self._folder / "index.html").exists():
            page = hosted_extras.forwarding_page(_link("", self._front), self._query_script("index.html"))
            self._write("index.html", page)

    def _link_from_the_top(self, url: Url) -> str:
        path = self._plan.paths.get(url)
        return _link("", path) if path else url

    def _write_not_found_page(self) -> None:
        # A server sends it for any address, so its links start from the root.
        search = self._from_root(SEARCH_PAGE) if self._has_search else None
        self._write("404.html", hosted_extras.not_found_page(self._from_root(self._front), search))

    def _write_dispatchers(self) -> None:
        for path, script in self._dispatchers.items():
            stands_alone = os.path.exists(disk.long_path(f"{self._folder}/{os.fsdecode(path.encode())}"))
            if not stands_alone:
                home = _link(path, self._front)
                page = hosted_extras.not_found_page(home, query_script=self._query_script(path))
                self._write(path, page)

            entries = self._plan.by_query[path]
            saved = next((entry for entry in entries.values() if not _leaves(entry)), None)
            installation = self._bookmarks.software_of(saved.capture) if saved else None
            code = hosted_extras.dispatcher(
                by_query={query: self._link_to(entry, script) for query, entry in entries.items()},
                search=_link(script, SEARCH_PAGE) if self._has_search else None,
                not_found=_link(script, "404.html"),
                stands_alone=stands_alone,
                was_a_program=path in self._plan.programs,
                repeats=installation.software.repeats if installation else None,
            )
            self._write(script, code)

    def _write_rules(self) -> list[str]:
        """Write the redirect rules for each sort of server. Return the lines of `_redirects`."""
        root = self._rewriter.root
        new_addresses = {}
        for target, entry in self._plan.moved:
            if path := self._plan.paths.get(entry.capture.url):
                new_addresses[root + target[1:]] = self._from_root(path) + entry.fragment
            elif _leaves(entry):
                new_addresses[root + target[1:]] = entry.capture.url + entry.fragment

        moves = []
        for old, new in new_addresses.items():
            would_loop = unquote(old) == unquote(new.partition("#")[0])
            if not would_loop:
                moves.append((old, new))

        rules = list(hosted_extras.redirects_file(moves))
        self._write_lines(f"{OURS}/nginx.conf", hosted_extras.nginx_rules(moves, root))
        self._write_lines(f"{OURS}/apache.conf", hosted_extras.apache_rules(moves, root))
        self._write_lines("_redirects", rules)
        return rules

    def _write_sitemaps(self) -> None:
        paths = list(self._pages)
        longest = max((len(escape(self._rewriter.address(path))) for path in paths), default=0)
        per_sitemap = min(_SITEMAP_URLS, _SITEMAP_BYTES // (longest + len("<url><loc></loc></url>\n")))
        parts = [paths[start : start + per_sitemap] for start in range(0, len(paths), per_sitemap)]

        if len(parts) == 1:
            self._write_sitemap("sitemap.xml", "urlset", "url", paths)
        else:
            # A sitemap may list only what lies below its own folder, so all are at the top.
            files = [f"sitemap{OURS}-{number}.xml" for number in range(len(parts))]
            for file, part in zip(files, parts, strict=True):
                self._write_sitemap(file, "urlset", "url", part)
            self._write_sitemap("sitemap.xml", "sitemapindex", "sitemap", files)

        self._write_lines("robots.txt", ["User-agent: *", "Allow: /", f"Sitemap: {self._base}sitemap.xml"])

    def _write_sitemap(self, file: str, root_tag: str, entry_tag: str, paths: list[str]) -> None:
        lines = [
            '<?xml version="1.0" encoding="UTF-8"?>',
            f'<{root_tag} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">',
        ]
        for path in paths:
            lines.append(f"<{entry_tag}><loc>{escape(self._rewriter.address(path))}</loc></{entry_tag}>")
        lines.append(f"</{root_tag}>")
        self._write_lines(file, lines)

    def _write_lines(self, path: str, lines: Iterable[str]) -> None:
        with disk.created(self._folder, path) as file:
            file.writelines(f"{line}\n".encode() for line in lines)

    def _write(self, path: str, content: bytes) -> None:
        with disk.created(self._folder, path) as file:
            file.write(content)

    def _from_root(self, path: str) -> str:
        return self._rewriter.root + hosted_paths.address_of(path)

    def _link_to(self, entry: Entry, source: str) -> str:
        if _leaves(entry):
            return entry.capture.url + entry.fragment
        return _link(source, self._plan.paths[entry.capture.url]) + entry.fragment

    def _query_script(self, path: str) -> str | None:
        """Return the link from a page to its dispatcher, if it has one."""
        script = self._dispatchers.get(path)
        return _link(path, script) if script else None


def _leaves(entry: Entry) -> bool:
    """Return whether an entry is one of `contents.departures`."""
    return not entry.capture.sha256


def _link(source: str, target: str) -> str:
    return hosted_paths.link(hosted_paths.folder_of(source), target)
