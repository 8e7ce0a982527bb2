"""Exporting a site as a folder that any plain web server can offer."""

import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import cached_property, partial
from html import escape, unescape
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
from sitecrawl.model.urls import Base, Url
from sitecrawl.parsing import traits
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.file_names import looks_like_a_file
from sitecrawl.parsing.references import OFF, Reference, Target
from sitecrawl.storage.view import Match, SiteView
from sitecrawl.views import contents, from_disk
from sitecrawl.views.addresses import ServedAddresses
from sitecrawl.views.bookmarks import Bookmarks
from sitecrawl.views.contents import Entry
from sitecrawl.views.exports import hosted_extras, hosted_paths
from sitecrawl.views.exports.hosted_paths import OURS, Places
from sitecrawl.views.exports.selection import SEARCH_INDEX
from sitecrawl.views.rewrite import Place, Rewriter, live
from sitecrawl.views.switches import PageSwitches

SEARCH_PAGE = f"{hosted_paths.OURS}/search/index.html"
_NO_SCRIPTS = """<meta http-equiv="Content-Security-Policy" content="script-src 'none'"/>"""
_LATER_PAGE = re.compile(r"[/?&]paged?[/=-]?\d+(?:/|&|\.html?|$)")
_NOT_TEXT = re.compile(
    rb"""<(script|style)\b.*?(?:</\1|\Z)|<[a-z](?>[^<>"']++|"[^"]*+"|'[^']*+')*+>""",
    re.DOTALL | re.IGNORECASE,
)
_IN_AN_ADDRESS = re.compile(rb"(?:/|[?&;][\w-]+=)\Z")
_PAYLOAD = re.compile(rb"(<script>self\.__next_f.*?</script>)", re.DOTALL)  # it counts its own bytes


class ExportRewriter:
    """Knows the new address of everything in one export."""

    def __init__(
        self, view: SiteView, addresses: ServedAddresses, plan: Places, base: str | None, can_search: bool
    ) -> None:
        self._made_of = view, addresses, plan, base, can_search
        self._addresses, self._base, self.has_base = addresses, base, bool(base)
        self._can_search, self._has_shell = can_search, bool(view.fact("shell"))
        self._place, self._resolve = contents.places(view, plan.paths), view.resolve
        self.root = urls.target(base) if base else "/"
        self._has_own_index = any(
            SEARCH_INDEX.search(path) for path in plan.paths.values() if path.endswith((".js", ".json"))
        )
        self.is_app = any(
            entry.capture.has(traits.APP) or (entry.capture.has(traits.SHELL) and self._has_shell)
            for entry in contents.entries(view)
        )
        self._hosts = urls.twins(addresses.front)
        hosts = f"(?:{'|'.join(map(re.escape, self._hosts))})"
        self._in_text = re.compile(rf"https?://{hosts}(?![\w.:@-])[^\s\"'<>\]]*".encode())

    def __reduce__(self) -> tuple[object, ...]:
        return ExportRewriter, self._made_of

    @property
    def turns_scripts_off(self) -> bool:
        """Whether the site is an app that knows its own addresses, and so cannot run in a subfolder."""
        return self.is_app and self.root != "/"

    def _path_of(self, url: Url, kind: Kind) -> Place | None:
        # Only a static page, or one with an index of its own, can answer a form by itself.
        needs_server = kind is Kind.ADDRESS and not (url.endswith((".html", ".htm")) or self._has_own_index)
        return None if needs_server or kind in (Kind.LIVE, Kind.FOLDER) else self._place(url)

    def address(self, path: str) -> str:
        """Return a file's absolute address, or without a base URL, its address from the root."""
        return (self._base or "/") + hosted_paths.address_of(path)

    def document(self, document: Document, path: str, head: str, counts: Counter[str]) -> bytes:
        own_folder = folder = path[: path.rfind("/") + 1]
        if base := document.scripts_base and self._addresses.target(document.scripts_base):
            folder = unquote(base[1:])
        # A script may add the later pages of a list to its first, where their links must still hold.
        is_added = document.has_scripts and _LATER_PAGE.search(document.url)
        # An app changes its address without loading a page, which would move what relative links start from.
        from_root = self.is_app and not self.turns_scripts_off and document.media_type in media.PAGES

        def link(folder: str, to: str) -> str:
            if from_root or (is_added and self.root != "/"):
                return self.root + hosted_paths.address_of(to)
            if is_added and folder:
                return "../" * folder.count("/") + hosted_paths.address_of(to)
            return hosted_paths.link(folder, to)

        def on_missing(reference: Reference) -> Target:
            url, kind = reference.url or "", reference.kind
            if urls.host(url) not in self._hosts and not (
                kind is Kind.FOLDER and self._addresses.target(url)
            ):
                return live(reference)
            end, fragment, _ = self._resolve(Url(url))
            if kind is Kind.LINK and urls.host(end) not in self._hosts:  # the site redirects it elsewhere
                return Target(end + fragment)
            is_route = from_root and self._has_shell
            if kind in (Kind.LIVE, Kind.ADDRESS) or (kind is Kind.LINK and not is_route):
                return Target(OFF)
            rest = (self._addresses.target(url) or "/")[1:].partition("?")[0]
            return Target(link(folder, "") + rest, local=True)

        targets = Rewriter(self._path_of, on_missing, link).targets(folder if base else path)
        if document.media_type not in media.PAGES:
            return self.text(document.rewrite(targets), document.media_type)
        switches = PageSwitches(
            counts,
            _NO_SCRIPTS + from_disk.style_without_scripts(document) if self.turns_scripts_off else head,
            link(folder, SEARCH_PAGE) if self._can_search else None,
            self.address(path) if self._base else None,
        )
        body = document.rewrite(targets, base=link(own_folder, folder) if base else None, editor=switches)
        parts = _PAYLOAD.split(body)
        return b"".join(
            part if index % 2 else self.text(part, media.HTML) for index, part in enumerate(parts)
        )

    def text(self, body: bytes, media_type: str) -> bytes:
        """Put the new home in place of the old wherever else it is named: in feeds, data and scripts."""
        is_markup = "xml" in media_type or media_type in media.PAGES
        if media_type in media.PAGES:  # what a reader sees stays as it was written
            has_any = self._in_text.search(body)
            body = (
                _NOT_TEXT.sub(lambda code: self._in_text.sub(self._moved, code[0]), body) if has_any else body
            )
        elif is_markup and self._base:
            body = self._in_text.sub(self._moved, body)
        elif is_markup:
            return body  # a feed needs whole addresses
        return self._addresses.rewrite_code(body, media_type, (self._base or "/")[:-1])

    def _moved(self, named: re.Match[bytes]) -> bytes:
        if _IN_AN_ADDRESS.search(named.string, max(0, named.start() - 40), named.start()):
            return named[0]  # such as a web archive's
        written = named[0].decode("latin-1")
        try:
            url, fragment = Base(self._addresses.front).resolve(
                unescape(written) if "&amp;" in written else written
            )
        except ValueError:
            url, fragment = None, ""
        # A script may add to the address, so one that no page has keeps its shape.
        if url and "?" in url and (place := self._place(url)):
            address = self.address(place.path) + place.query + (place.fragment or fragment)
            return escape(address, quote=False).encode()
        return (self._base or "/").encode() + written.partition("//")[2].partition("/")[2].encode("latin-1")


_NAMES_HOSTS = re.compile(r"json|[/+]xml")
_SITEMAP_URLS, _SITEMAP_BYTES = 50_000, 50_000_000
_GET_PAGEFIND = "pip install 'pagefind[extended]'"
_ASCII = bytes(range(128))
_HAN, _KANA = re.compile("[\u3040-\u30ff\u4e00-\u9fff]{4}"), re.compile("[\u3040-\u30ff]{2}")


def write(view: SiteView, folder: Path, base: str | None, step: Callable[[], None]) -> list[str]:
    """Write the export into a new folder, and return what its user should know."""
    (folder / OURS).mkdir(parents=True)
    return list(_HostedFolder(view, folder, base).write(step))


def _output_file(folder: Path, path: str) -> Path:
    place = folder / os.fsdecode(path.encode())
    place.parent.mkdir(parents=True, exist_ok=True)
    return place


class _Written(NamedTuple):
    counts: Counter[str]  # of what was switched off
    is_page: bool = False
    unspaced: str = ""  # the language of its text, if that has no spaces


class _DocumentWriter:
    """Writes one file at a time, given its URL, its path and what to add to its head."""

    def __init__(self, view: SiteView, rewriter: ExportRewriter, folder: Path) -> None:
        self._view, self._rewriter, self._folder = view, rewriter, folder

    def __call__(self, task: tuple[Url, str, str]) -> _Written:
        url, path, head = task
        found, place, counts = self._view.find(url), _output_file(self._folder, path), Counter[str]()
        assert found
        capture = found.capture
        if capture.media_type in media.DOCUMENTS:
            as_built = self._rewriter.turns_scripts_off or _needs_a_program(capture)
            document = contents.document(self._view, capture, as_built)
            place.write_bytes(self._rewriter.document(document, path, head, counts))
            return _Written(counts, capture.is_page, _unspaced(document) if capture.is_page else "")
        body = contents.body(self._view, capture)
        with place.open("wb") as file:
            names_hosts = _NAMES_HOSTS.search(capture.media_type) and capture.size <= limits.DATA_SIZE
            if names_hosts and (self._rewriter.has_base or not self._is_only_a_download(capture)):
                file.write(self._rewriter.text(body.read(), capture.media_type))
            else:
                file.writelines(body.pieces())
        return _Written(counts)

    def _is_only_a_download(self, capture: Capture) -> bool:
        return capture.kind == Kind.LINK and capture.url not in self._used_by_scripts

    @cached_property
    def _used_by_scripts(self) -> set[Url]:
        links = (
            link
            for one in contents.entries(self._view)
            for link in contents.outlinks(self._view, one.capture)
        )
        named = {link.url for link in links if link.kind in (Kind.GUESS, Kind.LOADED)}
        matches = (self._view.nearest(url, Match.ANY) for url in named if urls.is_web(url))
        return {found.capture.url for found in matches if found}


def _unspaced(page: Document) -> str:
    beyond_ascii = page.source.text.encode(errors="replace").translate(None, _ASCII).decode()
    return "" if not _HAN.search(beyond_ascii) else "ja" if _KANA.search(beyond_ascii) else "zh"


class _HostedFolder:
    def __init__(self, view: SiteView, folder: Path, base: str | None) -> None:
        self._view, self._folder, self._base = view, folder, base
        addresses = ServedAddresses(view)
        self._bookmarks = Bookmarks(view)
        entries = chain(contents.entries(view), self._bookmarks.entries())
        self._plan = Places(entries, addresses, folds_case=(folder / OURS.upper()).exists())
        self._can_search = bool(find_spec("pagefind"))
        self._rewriter = ExportRewriter(view, addresses, self._plan, base, self._can_search)
        self._front = self._plan.paths[addresses.front]
        self._scripts = {path: f"{OURS}/queries/{n}.js" for n, path in enumerate(self._plan.by_query)}
        self._pages: list[str] = []
        self._unspaced = Counter[str]()

    def write(self, step: Callable[[], None]) -> Iterator[str]:
        counts, documents = Counter[str](), contents.documents(self._view)
        paths = [(url, path) for url in documents if (path := self._plan.paths.get(url))]
        writer = partial(_DocumentWriter, self._view, self._rewriter, self._folder)
        tasks = (((url, path, self._head(path)), documents[url]) for url, path in paths)
        with closing(workers.each(writer, tasks)) as results:
            for (_, path), written in zip(paths, results, strict=True):
                counts.update(written.counts)
                self._pages += [path] if written.is_page else []
                self._unspaced.update(filter(None, [written.unspaced]))
                step()
        searches = self._can_search and counts["searches"] > 0
        if searches:
            self._index()
        self._own_pages(searches)
        rules = self._maps()
        if counts["links"] or counts["forms"]:
            off = f"{format_count(counts['links'], 'link')} and {format_count(counts['forms'], 'form')}"
            yield f"Switched off, as they needed the old server: {off}."
        if searches:
            yield "The site's search needed its server, so its search boxes now lead to Pagefind."
            if self._unspaced and not find_spec("pagefind_bin_extended"):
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
        yield hosted_extras.who_reads(rules)

    def _file(self, path: str) -> Path:
        return _output_file(self._folder, path)

    def _head(self, path: str) -> str:
        script = self._scripts.get(path)
        return hosted_extras.script_tag(_link(path, script)) if script else ""

    def _index(self) -> None:
        # Pagefind finds the words of an unspaced script only in an index of that language.
        unspaced = [language for language, _ in self._unspaced.most_common(1)]
        front = self._view.front_page()
        page = front and self._view.site.document(front.capture)
        stated = re.match("[a-z]+", page.language.lower()) if page else None
        language = stated[0] if stated else "en"
        language = language if language in ("ja", "zh") or not unspaced else unspaced[0]
        # Pagefind reads only the pages that are marked, and takes further options from its working folder.
        words = ["--site", "..", "--output-subdir", f"{OURS}/pagefind", "--force-language", language]
        done = subprocess.run(
            [sys.executable, "-P", "-m", "pagefind", *words],
            cwd=self._folder / OURS,
            capture_output=True,
            check=False,
        )
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise CrawlError(f"Pagefind could not index the site: {said}")
        self._file(SEARCH_PAGE).write_bytes(hosted_extras.search_page(_link(SEARCH_PAGE, self._front)))

    def _leads_to(self, source: str, entry: Entry) -> str:
        return _link(source, self._plan.paths[entry.capture.url]) + entry.fragment

    def _own_pages(self, searches: bool) -> None:
        root, plan = self._rewriter.root, self._plan
        for path, entry in plan.forwarding.items():
            if entry.capture.url in plan.paths:
                self._file(path).write_bytes(
                    hosted_extras.forwarding_page(self._leads_to(path, entry), self._head(path))
                )
        if not (self._folder / "index.html").exists():
            page = hosted_extras.forwarding_page(_link("", self._front), self._head("index.html"))
            self._file("index.html").write_bytes(page)
        home, search = (
            root + hosted_paths.address_of(self._front),
            root + hosted_paths.address_of(SEARCH_PAGE),
        )
        self._file("404.html").write_bytes(hosted_extras.not_found_page(home, search if searches else None))
        for path, script in self._scripts.items():
            stands_alone = self._file(path).exists()
            if not stands_alone:
                self._file(path).write_bytes(
                    hosted_extras.not_found_page(_link(path, self._front), None, self._head(path))
                )
            onward = {query: self._leads_to(script, entry) for query, entry in plan.by_query[path].items()}
            search_page = _link(script, SEARCH_PAGE) if searches else None
            some = next(iter(plan.by_query[path].values())).capture
            made_by = self._bookmarks.software_of(some)
            code = hosted_extras.dispatcher(
                onward,
                search_page,
                _link(script, "404.html"),
                stands_alone,
                made_by.software.repeats if made_by else None,
            )
            self._file(script).write_bytes(code)
        self._file(".nojekyll").touch()  # or GitHub Pages leaves out names that begin with an underscore

    def _maps(self) -> list[str]:
        """Write the rules and the sitemap. Return the lines of `_redirects`."""
        root, paths = self._rewriter.root, self._plan.paths
        moves = [
            (root + target[1:], root + hosted_paths.address_of(paths[entry.capture.url]) + entry.fragment)
            for target, entry in self._plan.moved
            if entry.capture.url in paths
        ]
        moves = [
            (old, new) for old, new in dict(moves).items() if unquote(old) != unquote(new.partition("#")[0])
        ]
        self._lines(f"{OURS}/nginx.conf", hosted_extras.nginx_rules(moves, root))
        self._lines(f"{OURS}/apache.conf", hosted_extras.apache_rules(moves, root))
        self._lines("_redirects", rules := list(hosted_extras.redirects_file(moves)))
        if self._base:
            self._sitemaps()
        return rules

    def _sitemaps(self) -> None:
        longest = max((len(escape(self._rewriter.address(path))) for path in self._pages), default=0)
        size = min(_SITEMAP_URLS, _SITEMAP_BYTES // (longest + len("<url><loc></loc></url>\n")))
        parts = [self._pages[n : n + size] for n in range(0, len(self._pages), size)]
        # A sitemap may list only what lies below its own folder.
        files = ["sitemap.xml"] if len(parts) == 1 else [f"sitemap{OURS}-{n}.xml" for n in range(len(parts))]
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
        listed = (f"<{inner}><loc>{escape(self._rewriter.address(path))}</loc></{inner}>" for path in paths)
        self._lines(name, [top, *listed, f"</{outer}>"])

    def _lines(self, path: str, lines: Iterable[str]) -> None:
        with self._file(path).open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(f"{line}\n" for line in lines)


def _needs_a_program(page: Capture) -> bool:
    """Return whether scripts build a page from answers that no plain server can give."""
    loads = page.outlinks() if page.has(traits.SNAPSHOT) else ()
    asked = (link.url for link in loads if link.kind is Kind.LOADED and "?" in link.url)
    return page.has(traits.POSTS) or not all(map(looks_like_a_file, asked))


def _link(source: str, target: str) -> str:
    return hosted_paths.link(source[: source.rfind("/") + 1], target)
