"""Serving a copy on loopback. replay.py decides the answers, and this is the HTTP around them."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlencode

from aiohttp import web
from w3lib.encoding import resolve_encoding

from sitecrawl.model import urls
from sitecrawl.model.errors import CrawlError, SitecrawlError, UsageError
from sitecrawl.model.kinds import Kind
from sitecrawl.model.urls import Url
from sitecrawl.storage import layout as layouts
from sitecrawl.storage.bodies import StoredBody
from sitecrawl.storage.layout import Layout, WantedList
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import SiteView
from sitecrawl.views import addresses, names
from sitecrawl.views.archive import catalogue, history, hit_pages, versions
from sitecrawl.views.archive.hit_pages import SearchQuery
from sitecrawl.views.archive.search import Hit
from sitecrawl.views.serving import serve_pages
from sitecrawl.views.serving.replay import Replay, Reply
from sitecrawl.views.serving.serve_pages import HOME
from sitecrawl.views.switches import SEARCH_NAMES

FIRST_PORT = 8000
# Seconds that a server which is stopping waits for its open requests.
SHUTDOWN_TIMEOUT = 1

# Below `HOME`: an address as of a run, in another site, or both, as in at/3@example.com/about.
_ELSEWHERE = re.compile(r"at/(?P<run>\d{1,9})?(?:@(?P<site>[^/?]+))?(?P<target>/.*)?")
# These mean a search wherever they are sent. The other names of a search box do so only at such an address.
_ONLY_FOR_A_SEARCH = ("q", "search", "keywords", "searchword")
_PLACE_OF_A_SEARCH = re.compile(r"/(index\.\w+)?$|search|find|such|recherche|busca|zoek|cerca", re.IGNORECASE)


class Library(AsyncExitStack):
    """The servers of one folder. Each site and each run has a port, as /api/menu does not say whose it is."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._servers: dict[tuple[str, int | None], SiteServer] = {}  # by site and run
        self.first_servers: dict[str, SiteServer] = {}  # those that `serve` began with, by site
        self.sites: dict[str, Layout] = {}  # by name, as of the last `look_for_sites`

    def look_for_sites(self) -> None:
        """A site may be saved, moved or deleted while the folder is served."""
        self.sites = {}
        with suppress(UsageError):
            self.sites = {site.name: site for site in layouts.sites(self._folder)}

    async def serve(self, sites: Sequence[tuple[Layout, int | None]], first_port: int | None) -> None:
        """Start the servers. With port 0, or none and the usual one taken, each gets any free port."""
        for port, (layout, run) in enumerate(sites, first_port or FIRST_PORT):
            try:
                server = await self.server(layout, run, 0 if first_port == 0 else port)
            except (OSError, OverflowError) as error:
                if first_port:
                    cause = getattr(error, "strerror", None) or error
                    raise CrawlError(f"cannot listen on port {port}: {cause}") from None
                server = await self.server(layout, run)
            self.first_servers[layout.name] = server
        self.look_for_sites()

    async def server(self, layout: Layout, run: int | None, port: int = 0) -> "SiteServer":
        """Return the server of a site as of a run, and start it if there is none yet."""
        if (layout.name, run) in self._servers:
            return self._servers[layout.name, run]

        site = SiteServer(self, layout, run)
        runner = web.ServerRunner(web.Server(site.answer, access_log=None), shutdown_timeout=SHUTDOWN_TIMEOUT)
        await runner.setup()
        self.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", port).start()

        _, port = runner.addresses[0]
        site.origin = f"http://127.0.0.1:{port}"
        self._servers[layout.name, run] = site
        return site

    def site_of(self, url: Url) -> Layout | None:
        """Return the site that a URL belongs to, if there is one."""
        for server in self.first_servers.values():  # its folder may have been renamed
            if urls.host(url) in server.hosts and server.layout.name in self.sites:
                return server.layout
        folders = (names.site_folder(f"http://{host}/") for host in sorted(urls.twins(url)))
        return next((self.sites[name] for name in folders if name in self.sites), None)


class SiteServer:
    """Answers the requests for one copy, which a save may be changing meanwhile."""

    def __init__(self, library: Library, layout: Layout, run: int | None) -> None:
        self.layout = layout
        self.run = run
        self.origin = ""  # the library sets it once the server listens
        self._library = library
        self._wanted = WantedList(layout)
        self._stamp = catalogue.stamp(layout)
        self._replay = self._opened()
        self.hosts = urls.twins(self._replay.view.start)

    def _opened(self) -> Replay:
        return Replay(SiteView(SavedSite(self.layout, live=True), self.run), self._address_elsewhere)

    def _current(self) -> Replay:
        """Return the copy as it is now. That closes any earlier one, so none may be kept over an `await`."""
        stamp = catalogue.stamp(self.layout)
        if not stamp:
            raise CrawlError(f"the copy of {self.layout.name} has been moved or deleted")
        if stamp != self._stamp:
            outdated = self._replay
            self._replay = self._opened()
            self._stamp = stamp
            outdated.view.site.close()
        return self._replay

    def address(self, url: str | None = None) -> str:
        """Return where one of the copy's URLs is served, or else its front page."""
        replay = self._current()
        if not url and serve_pages.has_own_front_page(replay.view):
            return f"{self.origin}/"
        return f"{self.origin}{replay.addresses.target(url or replay.view.start) or '/'}"

    def _address_elsewhere(self, url: Url) -> str | None:
        """Return where another site's copy has a URL, as of the date that is served here."""
        site = self._library.site_of(url)
        return self._way_to(site, urls.target(url)) if site and site.name != self.layout.name else None

    def _way_to(self, site: Layout, target: str = "") -> str:
        first_servers = self._library.first_servers
        if target and self in first_servers.values() and site.name in first_servers:
            return first_servers[site.name].origin + target
        return f"{self.origin}{HOME}at/@{quote(site.name, safe='')}{target}"

    def _run_of(self, site: Layout) -> int | None:
        """Return a site's run that goes with the one served here: its last by then, or else its first."""
        first_servers = self._library.first_servers
        if not self.run or site.name == self.layout.name:
            return self.run
        if self in first_servers.values() and site.name in first_servers:
            return first_servers[site.name].run

        own = history.find_run(self._current().view.site, self.run)
        with SavedSite(site, live=True) as other:
            runs = history.runs(other)
        by_then = [run for run in runs if run.started <= (own.ended or own.started)]
        return (by_then or runs[:1])[-1].number if runs else None

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        """Answer one request. A refusal is raised, and aiohttp sends it without the headers of `_send`."""
        # A page elsewhere could point its own name at loopback, to read a private copy.
        if not urls.is_loopback(request.url.host or ""):
            raise web.HTTPForbidden(text="Open this copy as localhost or 127.0.0.1.")

        # A service worker would outlive this server, and show its pages in place of the next copy's.
        if "Service-Worker" in request.headers:
            raise web.HTTPNotFound(headers={"Clear-Site-Data": '"storage"'})

        if request.method not in ("GET", "HEAD"):
            words = _search_words(request, await request.post()) if _is_navigation(request) else ""
            if words:
                raise web.HTTPSeeOther(_search_address(words))
            text = "This is a saved copy, and cannot send anything."
            raise web.HTTPMethodNotAllowed(request.method, ["GET"], text=text)

        if _is_navigation(request) or request.raw_path.startswith(HOME):
            self._library.look_for_sites()
        try:
            if request.raw_path.startswith(HOME):
                reply = await self._own_page(request)
            else:
                reply = self._from_the_copy(request)
        except SitecrawlError as error:
            reply = _page(serve_pages.cannot_be_shown(str(error)), 404)
        return await _send(request, reply)

    def _from_the_copy(self, request: web.BaseRequest) -> Reply:
        replay = self._current()
        navigation = _is_navigation(request)
        if request.raw_path == "/" and serve_pages.has_own_front_page(replay.view):
            return _page(serve_pages.own_front_page(replay))

        # The text of a page that a script or an <iframe> loads is part of another page.
        destination = request.headers.get("Sec-Fetch-Dest")
        banner = None
        if navigation and destination in ("document", "frame", None):
            banner = partial(serve_pages.banner, replay.view, is_a_window=destination == "document")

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
        address = self._address_elsewhere(end) if redirects_to_another_site else None
        if address:
            return address + fragment

        words = _search_words(request, _query_fields(request, view)) if _is_navigation(request) else ""
        return _search_address(words) if words else None

    async def _own_page(self, request: web.BaseRequest) -> Reply:
        name = request.raw_path.removeprefix(HOME)
        elsewhere = _ELSEWHERE.fullmatch(name)
        if elsewhere and (elsewhere["site"] or elsewhere["run"]):
            address = await self._address_in(elsewhere["site"], elsewhere["run"], elsewhere["target"])
            if address:
                return Reply(302, {"Location": address})

        if name.startswith("versions?"):
            replay = self._current()
            url = Url(request.query.get("url", ""))
            if target := replay.addresses.target(url):
                return _page(serve_pages.version_list(url, target, versions.of(replay.view.site, url)))

        if name.partition("?")[0] == "search":
            return await self._search_page(SearchQuery.of(request.query))

        sites = [(self._way_to(site), catalogue.entry(site, run)) for site, run in self._sites_with_runs()]
        listed = [(address, entry) for address, entry in sites if entry]
        return _page(serve_pages.site_list(listed), 404 if name else 200)

    async def _address_in(self, name: str | None, run: str | None, target: str | None) -> str | None:
        """Start the server of a site as of a run, and return an address there. None stands for this one's."""
        site = self._library.sites.get(unquote(name)) if name else self.layout
        if not site or not catalogue.entry(site):
            return None
        if run:
            with SavedSite(site, live=True) as saved:
                history.find_run(saved, int(run))  # which raises if there is no such run

        server = await self._library.server(site, int(run) if run else self._run_of(site))
        return server.origin + target if target else server.address()

    def _sites_with_runs(self) -> list[tuple[Layout, int | None]]:
        sites = []
        for site in self._library.sites.values():
            entry = catalogue.entry(site)
            sites.append((site, self._run_of(site) if entry and not entry.problem else None))
        return sites

    async def _search_page(self, query: SearchQuery) -> Reply:
        """Search every site as of the date that is served here, or in all its versions."""
        sites = [(site, run) for site, run in self._sites_with_runs() if catalogue.is_readable(site)]
        found = await asyncio.to_thread(hit_pages.find, sites, query)
        site_hosts = {entry.name: urls.twins(entry.start) for entry in catalogue.entries(dict(sites))}

        def address_of(hit: Hit) -> str:
            site = self._library.sites[hit.site]
            target = addresses.target_in(site_hosts[site.name], hit.url)
            if query.every_version:
                return f"{HOME}at/{hit.run}@{quote(site.name, safe='')}{target}"
            return self.origin + target if site.name == self.layout.name else self._way_to(site, target)

        return _page(serve_pages.search_results(query, found, address_of))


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


def _search_words(request: web.BaseRequest, form: Mapping[str, object]) -> str:
    """Return what was typed into a search box, if a form has one."""
    for name in SEARCH_NAMES if _PLACE_OF_A_SEARCH.search(request.path) else _ONLY_FOR_A_SEARCH:
        value = form.get(name)
        if isinstance(value, str) and value:
            return value
    return ""


def _search_address(words: str) -> str:
    return f"{HOME}search?{urlencode({'q': words})}"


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
