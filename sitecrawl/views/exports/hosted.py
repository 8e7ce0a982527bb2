"""Exporting a site as a folder that any plain web server can offer."""

import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import cached_property, partial
from html import escape
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from sitecrawl import workers
from sitecrawl.model import limits, media, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.formatting import format_count
from sitecrawl.model.kinds import Kind
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.file_names import looks_like_a_file
from sitecrawl.storage.view import Match, SiteView
from sitecrawl.views import contents, listing
from sitecrawl.views.addresses import ServedAddresses
from sitecrawl.views.bookmarks import Bookmarks
from sitecrawl.views.contents import Entry
from sitecrawl.views.exports import hosted_extras, hosted_paths
from sitecrawl.views.exports.hosted_paths import OURS, SEARCH_PAGE, Places
from sitecrawl.views.exports.hosted_rewriter import ExportRewriter

# Addresses in one sitemap, as its protocol allows.
_SITEMAP_URLS = 50_000
# Bytes of one sitemap, as its protocol allows.
_SITEMAP_BYTES = 50_000_000

_GET_PAGEFIND = "pip install 'pagefind[extended]'"
_MAY_NAME_HOSTS = re.compile(r"json|[/+]xml")
_ASCII = bytes(range(128))
_HAN_OR_KANA = re.compile("[\u3040-\u30ff\u4e00-\u9fff]{4}")
_KANA = re.compile("[\u3040-\u30ff]{2}")


def write(view: SiteView, folder: Path, base: str | None, step: Callable[[], None]) -> list[str]:
    """Write the export into a new folder, and return what its user should know."""
    (folder / OURS).mkdir(parents=True)
    return _HostedFolder(view, folder, base).write(step)


class _Task(NamedTuple):
    """One file to write."""

    url: Url
    path: str
    head: str  # to add, if it is a page


class _Written(NamedTuple):
    """What the rest of the export needs to know of one file."""

    counts: Counter[str]  # of what was switched off
    is_page: bool = False
    unspaced_language: str | None = None  # of its text, if that has no spaces


class _DocumentWriter:
    """Writes one file at a time, in a worker or in the main process."""

    def __init__(self, view: SiteView, rewriter: ExportRewriter, folder: Path) -> None:
        self._view = view
        self._rewriter = rewriter
        self._folder = folder

    def __call__(self, task: _Task) -> _Written:
        found = self._view.find(task.url)
        assert found
        capture = found.capture
        file = _output_file(self._folder, task.path)
        counts = Counter[str]()

        if capture.media_type not in media.DOCUMENTS:
            self._copy(capture, file)
            return _Written(counts)

        as_built = self._rewriter.turns_scripts_off or _needs_a_program(capture)
        document = contents.document(self._view, capture, as_built)
        file.write_bytes(self._rewriter.document(document, task.path, task.head, counts))
        if not capture.is_page:
            return _Written(counts)
        return _Written(counts, is_page=True, unspaced_language=_unspaced_language(document))

    def _copy(self, capture: Capture, file: Path) -> None:
        """Write a file that is not parsed. Only data that may name the old host is changed."""
        body = contents.body(self._view, capture)
        is_data = _MAY_NAME_HOSTS.search(capture.media_type) and capture.size <= limits.DATA_SIZE
        if is_data and (self._rewriter.base or not self._is_only_a_download(capture)):
            file.write_bytes(self._rewriter.text(body.read(), capture.media_type))
        else:
            with file.open("wb") as output:
                output.writelines(body.pieces())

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


def _unspaced_language(page: Document) -> str | None:
    """Return "ja" or "zh" for a page that has Japanese or Chinese in it."""
    # Deleting ASCII as bytes is fast, and leaves little to search.
    beyond_ascii = page.source.text.encode(errors="replace").translate(None, _ASCII).decode()
    if not _HAN_OR_KANA.search(beyond_ascii):
        return None
    return "ja" if _KANA.search(beyond_ascii) else "zh"


class _HostedFolder:
    """One export."""

    def __init__(self, view: SiteView, folder: Path, base: str | None) -> None:
        self._view = view
        self._folder = folder
        self._base = base
        self._bookmarks = Bookmarks(view)
        self._can_search = bool(find_spec("pagefind"))

        addresses = ServedAddresses(view)
        entries = chain(contents.entries(view), self._bookmarks.entries())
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
        self._page_paths: list[str] = []
        self._counts = Counter[str]()
        self._unspaced_languages = Counter[str]()

    @property
    def _has_search(self) -> bool:
        return self._can_search and self._counts["searches"] > 0

    def write(self, step: Callable[[], None]) -> list[str]:
        self._write_documents(step)
        if self._has_search:
            self._write_search()

        self._write_forwarding_pages()
        self._write_not_found_page()
        self._write_dispatchers()
        self._file(".nojekyll").touch()  # or GitHub Pages leaves out names that begin with an underscore

        rules = self._write_rules()
        if self._base:
            self._write_sitemaps()
        return [*self._notes(), hosted_extras.who_reads(rules)]

    def _notes(self) -> Iterator[str]:
        counts = self._counts
        if counts["links"] or counts["forms"]:
            off = f"{format_count(counts['links'], 'link')} and {format_count(counts['forms'], 'form')}"
            yield f"Switched off, as they needed the old server: {off}."

        if self._has_search:
            yield "The site's search needed its server, so its search boxes now lead to Pagefind."
            if self._unspaced_languages and not find_spec("pagefind_bin_extended"):
                yield f"To find Chinese and Japanese words, export again after: {_GET_PAGEFIND}"
        elif counts["searches"]:
            yield f"Search is switched off. For one that works, export again after: {_GET_PAGEFIND}"

        if self._rewriter.turns_scripts_off:
            yield (
                "This site's scripts work only at the top of a host, so they are switched off in a subfolder."
            )
        elif self._rewriter.is_app and not self._base:
            yield "This folder works only at the top of a host. For a subfolder, export with --base-url."

        if not self._base:
            yield (
                "With no --base-url there is no sitemap, feeds name the old host, "
                "and the 404 page takes the folder to be at the top."
            )
        yield (
            f"For real redirects from the old addresses, see {OURS}/nginx.conf, "
            f"{OURS}/apache.conf and _redirects."
        )

    def _write_documents(self, step: Callable[[], None]) -> None:
        sizes = contents.documents(self._view)
        tasks = []
        for url in sizes:
            if path := self._plan.paths.get(url):
                script = self._query_script(path)
                tasks.append(_Task(url, path, head=hosted_extras.script_tag(script) if script else ""))

        make_writer = partial(_DocumentWriter, self._view, self._rewriter, self._folder)
        sized_tasks = ((task, sizes[task.url]) for task in tasks)
        with closing(workers.each(make_writer, sized_tasks)) as results:
            for task, written in zip(tasks, results, strict=True):
                self._counts.update(written.counts)
                if written.is_page:
                    self._page_paths.append(task.path)
                if written.unspaced_language:
                    self._unspaced_languages[written.unspaced_language] += 1
                step()

    def _write_search(self) -> None:
        # Pagefind reads only the pages that are marked, and takes further options from its working folder.
        language = self._search_language()
        options = ["--site", "..", "--output-subdir", f"{OURS}/pagefind", "--force-language", language]
        process = subprocess.run(
            [sys.executable, "-P", "-m", "pagefind", *options],
            cwd=self._folder / OURS,
            capture_output=True,
            check=False,
        )
        if process.returncode:
            last_line = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise CrawlError(f"Pagefind could not index the site: {last_line}")

        self._file(SEARCH_PAGE).write_bytes(hosted_extras.search_page(_link(SEARCH_PAGE, self._front)))

    def _search_language(self) -> str:
        front = self._view.front_page()
        page = self._view.site.document(front.capture) if front else None
        stated = re.match("[a-z]+", page.language.lower()) if page else None
        language = stated[0] if stated else "en"

        # Pagefind finds the words of an unspaced script only in an index of that language.
        if self._unspaced_languages and language not in ("ja", "zh"):
            language, _ = self._unspaced_languages.most_common(1)[0]
        return language

    def _write_forwarding_pages(self) -> None:
        for path, entry in self._plan.forwarding.items():
            if entry.capture.url in self._plan.paths:
                page = hosted_extras.forwarding_page(self._link_to(entry, path), self._query_script(path))
                self._file(path).write_bytes(page)

        if self._has_a_list_for_front:
            markup = listing.render(self._view, self._link_from_the_top)
            self._file("index.html").write_bytes(markup.encode(errors="replace"))
        elif not (self._folder / "index.html").exists():
            page = hosted_extras.forwarding_page(_link("", self._front), self._query_script("index.html"))
            self._file("index.html").write_bytes(page)

    def _link_from_the_top(self, url: Url) -> str:
        path = self._plan.paths.get(url)
        return _link("", path) if path else url

    def _write_not_found_page(self) -> None:
        # A server sends it for any address, so its links start from the root.
        search = self._from_root(SEARCH_PAGE) if self._has_search else None
        self._file("404.html").write_bytes(hosted_extras.not_found_page(self._from_root(self._front), search))

    def _write_dispatchers(self) -> None:
        for path, script in self._dispatchers.items():
            stands_alone = self._file(path).exists()
            if not stands_alone:
                home = _link(path, self._front)
                page = hosted_extras.not_found_page(home, query_script=self._query_script(path))
                self._file(path).write_bytes(page)

            entries = self._plan.by_query[path]
            first_entry = next(iter(entries.values()))
            installation = self._bookmarks.software_of(first_entry.capture)
            code = hosted_extras.dispatcher(
                by_query={query: self._link_to(entry, script) for query, entry in entries.items()},
                search=_link(script, SEARCH_PAGE) if self._has_search else None,
                not_found=_link(script, "404.html"),
                stands_alone=stands_alone,
                repeats=installation.software.repeats if installation else None,
            )
            self._file(script).write_bytes(code)

    def _write_rules(self) -> list[str]:
        """Write the redirect rules for each sort of server. Return the lines of `_redirects`."""
        root = self._rewriter.root
        new_addresses = {}
        for target, entry in self._plan.moved:
            if path := self._plan.paths.get(entry.capture.url):
                new_addresses[root + target[1:]] = self._from_root(path) + entry.fragment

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
        paths = self._page_paths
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
        with self._file(path).open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(f"{line}\n" for line in lines)

    def _file(self, path: str) -> Path:
        return _output_file(self._folder, path)

    def _from_root(self, path: str) -> str:
        return self._rewriter.root + hosted_paths.address_of(path)

    def _link_to(self, entry: Entry, source: str) -> str:
        return _link(source, self._plan.paths[entry.capture.url]) + entry.fragment

    def _query_script(self, path: str) -> str | None:
        """Return the link from a page to its dispatcher, if it has one."""
        script = self._dispatchers.get(path)
        return _link(path, script) if script else None


def _output_file(folder: Path, path: str) -> Path:
    """Return where a path lies on disk, and make its folders."""
    file = folder / os.fsdecode(path.encode())
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def _link(source: str, target: str) -> str:
    return hosted_paths.link(hosted_paths.folder_of(source), target)
