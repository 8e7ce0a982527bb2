"""Serving a copy on loopback. replay.py decides the answers, and this is the HTTP around them."""

import asyncio
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from urllib.parse import parse_qsl, urlencode

from aiohttp import web
from w3lib.encoding import resolve_encoding

from sitecrawl.model import urls
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.kinds import Kind
from sitecrawl.model.urls import Url
from sitecrawl.storage.bodies import StoredBody
from sitecrawl.storage.layout import Layout, WantedList
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import SiteView
from sitecrawl.views.archive import history, versions
from sitecrawl.views.archive.search import Hit, Search, Unread
from sitecrawl.views.serving import serve_pages
from sitecrawl.views.serving.replay import Replay, Reply
from sitecrawl.views.serving.serve_pages import ServedSite
from sitecrawl.views.switches import SEARCH_NAMES

FIRST_PORT = 8000
# Hits that the search page shows.
_MOST_HITS = 50
# Seconds that a server which is stopping waits for its open requests.
_SHUTDOWN_TIMEOUT = 1

# Below `serve_pages.HOME`: an address as of an earlier run.
_AT_A_RUN = re.compile(r"at/(?P<run>\d+)(?P<target>/.*)")

# The size and time of each of a manifest's files, which change when it is written to.
_Stamp = list[tuple[int, int]]


class Library(AsyncExitStack):
    """The servers of one folder. Each site and each run has a port, as /api/menu does not say whose it is."""

    def __init__(self) -> None:
        super().__init__()
        self.sites: list[SiteServer] = []
        self._servers: dict[tuple[str, int | None], SiteServer] = {}  # by site and run

    async def serve(self, sites: Sequence[tuple[Layout, int | None]], first_port: int | None) -> None:
        """Start the servers. With port 0, or none and the usual one taken, each gets any free port."""
        for port, (layout, run) in enumerate(sites, first_port or FIRST_PORT):
            try:
                self.sites.append(await self.server(layout, run, 0 if first_port == 0 else port))
            except (OSError, OverflowError) as error:
                if first_port:
                    cause = getattr(error, "strerror", None) or error
                    raise CrawlError(f"cannot listen on port {port}: {cause}") from None
                self.sites.append(await self.server(layout, run))

    async def server(self, layout: Layout, run: int | None, port: int = 0) -> "SiteServer":
        """Return the server of a site as of a run, and start it if there is none yet."""
        if (layout.name, run) in self._servers:
            return self._servers[layout.name, run]

        site = SiteServer(self, layout, run)
        runner = web.ServerRunner(
            web.Server(site.answer, access_log=None), shutdown_timeout=_SHUTDOWN_TIMEOUT
        )
        await runner.setup()
        self.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", port).start()

        _, port = runner.addresses[0]
        site.origin = f"http://127.0.0.1:{port}"
        site.hosts = urls.twins(site.replay.view.start)
        self._servers[layout.name, run] = site
        return site

    def address(self, url: Url) -> str | None:
        """Return where a URL is served, if it belongs to one of the sites."""
        for site in self.sites:
            if urls.host(url) in site.hosts:
                return site.address(url)
        return None


class SiteServer:
    """Answers the requests for one copy, which a save may be changing meanwhile."""

    def __init__(self, library: Library, layout: Layout, run: int | None) -> None:
        self.layout = layout
        self.run = run
        self._library = library
        self._wanted = WantedList(layout)
        self._replay: Replay | None = None
        self._stamp: _Stamp = []  # of the manifest when `_replay` was opened

        # The library sets these once the server listens.
        self.origin = ""
        self.hosts: set[str] = set()

    @property
    def replay(self) -> Replay:
        """The copy as it is now. The manifest is opened anew whenever it has been written to."""
        stamp = _manifest_stamp(self.layout)
        if self._replay and stamp != self._stamp:
            self._replay.view.site.close()
            self._replay = None

        if not self._replay:
            site = SavedSite(self.layout, live=True)
            self._replay = Replay(SiteView(site, self.run), self._library.address)
            self._stamp = stamp
        return self._replay

    def address(self, url: str) -> str:
        return f"{self.origin}{self.replay.addresses.target(url) or '/'}"

    def described(self) -> ServedSite:
        view = self.replay.view
        front = view.front_page()
        has_a_list = serve_pages.has_own_front_page(view)
        return ServedSite(
            address=f"{self.origin}/" if has_a_list else self.address(view.start),
            front=front.capture if front and not has_a_list else None,
            run=replace(history.find_run(view.site, view.last_run.id), start=view.start),
        )

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        """Answer one request. A refusal is raised, and aiohttp sends it without the headers of `_send`."""
        # A page elsewhere could point its own name at loopback, to read a private copy.
        if not urls.is_loopback(request.url.host or ""):
            raise web.HTTPForbidden(text="Open this copy as localhost or 127.0.0.1.")

        # A service worker would outlive this server, and show its pages in place of the next copy's.
        if "Service-Worker" in request.headers:
            raise web.HTTPNotFound(headers={"Clear-Site-Data": '"storage"'})

        if request.method not in ("GET", "HEAD"):
            words = _search_words(await request.post()) if _is_navigation(request) else ""
            if words:
                raise web.HTTPSeeOther(_search_address(words))
            text = "This is a saved copy, and cannot send anything."
            raise web.HTTPMethodNotAllowed(request.method, ["GET"], text=text)

        if request.raw_path.startswith(serve_pages.HOME):
            reply = await self._own_page(request)
        else:
            reply = self._from_the_copy(request)
        return await _send(request, reply)

    def _from_the_copy(self, request: web.BaseRequest) -> Reply:
        replay = self.replay
        navigation = _is_navigation(request)
        if request.raw_path == "/" and serve_pages.has_own_front_page(replay.view):
            return _page(serve_pages.own_front_page(replay))

        # The text of a page that a script or an <iframe> loads is part of another page.
        is_whole_page = request.headers.get("Sec-Fetch-Dest", "document") in ("document", "frame")
        banner = partial(serve_pages.banner, replay.view) if navigation and is_whole_page else None

        reply = replay.reply(request.raw_path, f"http://{request.host}", navigation, banner)
        missing = reply.missing
        if not missing:
            return reply

        if location := self._leads_elsewhere(request, replay.view, missing):
            return Reply(302, {"Location": location})

        is_wanted = not self.run and _is_asked_for_by_the_copy(request)
        if is_wanted:
            self._wanted.add(missing, Kind.LINK if navigation else Kind.LOADED)
        if not navigation:
            return reply

        is_noted = is_wanted and reply.status == 404 and not replay.view.why_missing(missing)
        return _page(serve_pages.not_in_the_copy(replay, missing, is_noted), reply.status)

    def _leads_elsewhere(self, request: web.BaseRequest, view: SiteView, missing: Url) -> str | None:
        """Return the address of what can answer a missing URL: another site's copy, or our search."""
        end, fragment, _ = view.resolve(missing)
        redirects_to_another_site = end != missing and urls.host(end) not in self.hosts
        address = self._library.address(end) if redirects_to_another_site else None
        if address:
            return address + fragment

        words = _search_words(_query_fields(request, view)) if _is_navigation(request) else ""
        return _search_address(words) if words else None

    async def _own_page(self, request: web.BaseRequest) -> Reply:
        name = request.raw_path.removeprefix(serve_pages.HOME)
        site = self.replay.view.site

        runs = {str(run.id): run.id for run in site.manifest.runs()}
        at_a_run = _AT_A_RUN.fullmatch(name)
        if at_a_run and at_a_run["run"] in runs:
            server = await self._library.server(self.layout, runs[at_a_run["run"]])
            return Reply(302, {"Location": server.origin + at_a_run["target"]})

        if name.startswith("versions?"):
            url = Url(request.query.get("url", ""))
            if target := self.replay.addresses.target(url):
                return _page(serve_pages.version_list(url, target, versions.of(site, url)))

        if name.partition("?")[0] == "search":
            return await self._search_page(request.query.get("q", ""))

        sites = [server.described() for server in self._library.sites]
        return _page(serve_pages.site_list(sites), 404 if name else 200)

    async def _search_page(self, words: str) -> Reply:
        """Search every site, and this one as of the run that is served here."""
        servers = {server.layout.name: server for server in (*self._library.sites, self)}
        hits, unread = await asyncio.to_thread(_search, servers.values(), words)
        shown = [(servers[hit.site].address(hit.url), hit) for hit in hits[:_MOST_HITS]]
        return _page(serve_pages.search_results(words, shown, len(hits) > _MOST_HITS, unread))


def _manifest_stamp(layout: Layout) -> _Stamp:
    stamp = []
    for suffix in ("", "-wal"):
        with suppress(OSError):
            status = os.stat(f"{layout.manifest}{suffix}")
            if status.st_size:  # a reader makes an empty log itself
                stamp.append((status.st_size, status.st_mtime_ns))
    return stamp


def _search(servers: Iterable[SiteServer], words: str) -> tuple[list[Hit], list[Unread]]:
    """Return the best hits, with one more than is shown if there are so many, and what could not be read."""
    with Search((server.layout, server.run) for server in servers) as search:
        return list(islice(search.hits(words), _MOST_HITS + 1)), search.unread()


def _is_navigation(request: web.BaseRequest) -> bool:
    if "Sec-Fetch-Mode" in request.headers:
        return request.headers["Sec-Fetch-Mode"] == "navigate"
    return "text/html" in request.headers.get("Accept", "")


def _is_asked_for_by_the_copy(request: web.BaseRequest) -> bool:
    """Return whether one of the copy's own pages links to what is requested, or loads it."""
    # A browser asks for the icon by itself, and a form's address is what a person typed.
    if request.path == "/favicon.ico" or (_is_navigation(request) and request.query_string):
        return False

    if "Sec-Fetch-Site" in request.headers:
        return request.headers["Sec-Fetch-Site"] == "same-origin"
    return request.headers.get("Referer", "").startswith(f"http://{request.host}/")


def _query_fields(request: web.BaseRequest, view: SiteView) -> Mapping[str, str]:
    """Read a query in the charset that the site's own pages send it in."""
    front = view.front_page()
    charset = front.capture.charset if front else None
    codec = resolve_encoding(charset or "") or "utf-8"
    return dict(parse_qsl(request.rel_url.raw_query_string, encoding=codec))


def _search_words(form: Mapping[str, object]) -> str:
    """Return what was typed into a search box, if a form has one."""
    for name in SEARCH_NAMES:
        value = form.get(name)
        if isinstance(value, str) and value:
            return value
    return ""


def _search_address(words: str) -> str:
    return f"{serve_pages.HOME}search?{urlencode({'q': words})}"


def _page(markup: str, status: int = 200) -> Reply:
    body = StoredBody.of(markup.encode(errors="replace"))
    return Reply(status, {"Content-Type": "text/html; charset=utf-8"}, body)


async def _send(request: web.BaseRequest, reply: Reply) -> web.StreamResponse:
    """Send a reply, whole or as the range that a media player asks for."""
    # Another copy may be served on this port next, so the browser must keep nothing.
    response = web.StreamResponse(status=reply.status, headers={**reply.headers, "Cache-Control": "no-store"})

    size = reply.body.size
    start = 0
    end = size
    with suppress(ValueError):  # a Range header that cannot be read is ignored
        if "Range" in request.headers and reply.status == 200:
            start, end, _ = request.http_range.indices(size)
            if start >= end:
                raise web.HTTPRequestRangeNotSatisfiable(headers={"Content-Range": f"bytes */{size}"})
            response.set_status(206)
            response.headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
    response.headers["Accept-Ranges"] = "bytes"
    response.content_length = end - start

    with suppress(ConnectionError):  # players hang up once they have enough
        await response.prepare(request)
        if request.method != "HEAD":
            for piece in reply.body.pieces(start, end):
                await response.write(piece)
    return response
