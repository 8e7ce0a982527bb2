"""Serving a copy on loopback. replay.py decides the answers, and this is the HTTP around them."""

import asyncio
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, suppress
from functools import partial
from itertools import islice
from urllib.parse import parse_qsl, urlencode

from aiohttp import web
from w3lib.encoding import resolve_encoding

from sitecrawl.model import urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.kinds import Kind
from sitecrawl.model.urls import Url
from sitecrawl.storage.bodies import StoredBody
from sitecrawl.storage.layout import Layout, WantedList
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import SiteView
from sitecrawl.views.archive import history, search, versions
from sitecrawl.views.archive.history import Run
from sitecrawl.views.archive.search import Hit
from sitecrawl.views.serving import serve_pages
from sitecrawl.views.serving.replay import Replay, Reply
from sitecrawl.views.switches import SEARCH_NAMES

FIRST_PORT = 8000
_HITS = 50


class Library(AsyncExitStack):
    """The servers of one folder. Each site and each run has a port, as /api/menu does not say whose it is."""

    def __init__(self) -> None:
        super().__init__()
        self.sites: list[SiteServer] = []
        self._runs: dict[tuple[str, int | None], SiteServer] = {}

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
        if (layout.name, run) not in self._runs:
            site = SiteServer(self, layout, run)
            runner = web.ServerRunner(web.Server(site.answer, access_log=None), shutdown_timeout=1)
            await runner.setup()
            self.push_async_callback(runner.cleanup)
            await web.TCPSite(runner, "127.0.0.1", port).start()
            site.origin, site.hosts = (
                f"http://127.0.0.1:{runner.addresses[0][1]}",
                urls.twins(site.replay.view.start),
            )
            self._runs[layout.name, run] = site
        return self._runs[layout.name, run]

    def address(self, url: Url) -> str | None:
        """Return where a URL is served, if it belongs to one of the sites."""
        return next((site.address(url) for site in self.sites if urls.host(url) in site.hosts), None)


class SiteServer:
    """Answers the requests for one copy, which a save may be changing meanwhile."""

    def __init__(self, library: Library, layout: Layout, run: int | None) -> None:
        self._library, self.layout, self.run, self._wanted = library, layout, run, WantedList(layout)
        self._opened: tuple[object, Replay] | None = None
        self.origin, self.hosts = "", set[str]()

    def address(self, url: str) -> str:
        return f"{self.origin}{self.replay.addresses.target(url) or '/'}"

    @property
    def replay(self) -> Replay:
        """The copy as it is now. The manifest is opened anew whenever it has been written to."""
        stamp = []
        for suffix in ("", "-wal"):  # a reader makes an empty log itself
            with suppress(OSError):
                found = os.stat(f"{self.layout.manifest}{suffix}")
                stamp += [(found.st_size, found.st_mtime_ns)] if found.st_size else []
        if not self._opened or self._opened[0] != stamp:
            if self._opened:
                self._opened[1].view.site.close()
            self._opened = None
            site = SavedSite(self.layout, live=True)
            self._opened = stamp, Replay(SiteView(site, self.run), self._library.address)
        return self._opened[1]

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        # A page elsewhere could point its own name at loopback, to read a private copy.
        if not urls.is_loopback(request.url.host or ""):
            raise web.HTTPForbidden(text="Open this copy as localhost or 127.0.0.1.")
        # A service worker would outlive this server, and show its pages in place of the next copy's.
        if "Service-Worker" in request.headers:
            raise web.HTTPNotFound(headers={"Clear-Site-Data": '"storage"'})
        if request.method not in ("GET", "HEAD"):
            if _is_navigation(request) and (words := _words(await request.post())):
                raise web.HTTPSeeOther(_search_address(words))
            text = "This is a saved copy, and cannot send anything."
            raise web.HTTPMethodNotAllowed(request.method, ["GET"], text=text)
        is_ours = request.raw_path.startswith(serve_pages.HOME)
        return await _send(
            request, await self._own_page(request) if is_ours else self._from_the_copy(request)
        )

    def _from_the_copy(self, request: web.BaseRequest) -> Reply:
        headers, origin, replay = request.headers, f"http://{request.host}", self.replay
        navigation = _is_navigation(request)
        # The text of a page that a script or an <iframe> loads is part of another page.
        is_whole_page = headers.get("Sec-Fetch-Dest", "document") in ("document", "frame")
        banner = partial(serve_pages.banner, replay.view) if navigation and is_whole_page else None
        reply = replay.reply(request.raw_path, origin, navigation, banner)
        if not reply.missing:
            return reply
        end, fragment, _ = replay.view.resolve(reply.missing)
        if (
            urls.host(end) not in self.hosts
            and end != reply.missing
            and (there := self._library.address(end))
        ):
            return Reply(302, {"Location": there + fragment})
        if navigation and (words := _words(self._form_in(request))):
            return Reply(302, {"Location": _search_address(words)})
        own = headers.get("Referer", "").startswith(origin + "/")
        if "Sec-Fetch-Site" in headers:
            own = headers["Sec-Fetch-Site"] == "same-origin"
        # A browser asks for the icon by itself, and a form's address is what a person typed.
        unasked = request.path == "/favicon.ico" or (navigation and request.query_string)
        if is_noted := own and not unasked and not self.run:
            self._wanted.add(reply.missing, Kind.LINK if navigation else Kind.LOADED)
        if not navigation:
            return reply
        is_noted = is_noted and reply.status == 404 and not replay.view.why_missing(reply.missing)
        return _page(serve_pages.not_in_the_copy(replay, reply.missing, is_noted), reply.status)

    def _form_in(self, request: web.BaseRequest) -> Mapping[str, str]:
        """Read a query as the site's own pages send it."""
        front = self.replay.view.front_page()
        codec = resolve_encoding((front and front.capture.charset) or "") or "utf-8"
        return dict(parse_qsl(request.rel_url.raw_query_string, encoding=codec))

    async def _own_page(self, request: web.BaseRequest) -> Reply:
        name, site = request.raw_path.removeprefix(serve_pages.HOME), self.replay.view.site
        runs = {str(run.id): run.id for run in site.manifest.runs()}
        if (at := re.fullmatch(r"at/(\d+)(/.*)", name)) and at[1] in runs:
            other = await self._library.server(self.layout, runs[at[1]])
            return Reply(302, {"Location": other.origin + at[2]})
        if name.startswith("versions?") and (
            target := self.replay.addresses.target(request.query.get("url", ""))
        ):
            url = Url(request.query["url"])
            return _page(serve_pages.version_list(url, target, versions.of(site, url)))
        servers = {one.layout.name: one for one in (*self._library.sites, self)}
        if name.partition("?")[0] == "search":
            words = request.query.get("q", "")
            hits = await asyncio.to_thread(_search, servers.values(), words)
            found = [(servers[hit.site].address(hit.url), hit) for hit in hits[:_HITS]]
            return _page(serve_pages.search_results(words, found, len(hits) > _HITS))
        return _page(
            serve_pages.site_list([one.described() for one in self._library.sites]), 404 if name else 200
        )

    def described(self) -> tuple[str, Capture | None, Run]:
        """Return the address of the front page, that page, and the run that is served."""
        view = self.replay.view
        front = view.front_page()
        return (
            self.address(view.start),
            front and front.capture,
            history.find_run(view.site, view.last_run.id),
        )


def _search(servers: Iterable[SiteServer], words: str) -> list[Hit]:
    with ExitStack() as opened:
        views = [SiteView(opened.enter_context(SavedSite(one.layout, live=True)), one.run) for one in servers]
        return [*islice(search.find(views, words), _HITS + 1)]


def _is_navigation(request: web.BaseRequest) -> bool:
    if "Sec-Fetch-Mode" in request.headers:
        return request.headers["Sec-Fetch-Mode"] == "navigate"
    return "text/html" in request.headers.get("Accept", "")


def _words(form: Mapping[str, object]) -> str:
    """Return what was typed into a search box, if a form has one."""
    return next((value for name in SEARCH_NAMES if isinstance(value := form.get(name), str) and value), "")


def _search_address(words: str) -> str:
    return f"{serve_pages.HOME}search?{urlencode({'q': words})}"


def _page(markup: str, status: int = 200) -> Reply:
    body = StoredBody.of(markup.encode(errors="replace"))
    return Reply(status, {"Content-Type": "text/html; charset=utf-8"}, body)


async def _send(request: web.BaseRequest, reply: Reply) -> web.StreamResponse:
    """Send a reply, whole or as the range that a media player asks for."""
    # Another copy may be served on this port next, so the browser must keep nothing.
    response = web.StreamResponse(status=reply.status, headers={**reply.headers, "Cache-Control": "no-store"})
    with suppress(ConnectionError):  # players hang up once they have enough
        first = 0
        end = size = reply.body.size
        with suppress(ValueError):  # a Range header that cannot be read is ignored
            if "Range" in request.headers and reply.status == 200:
                first, end, _ = request.http_range.indices(size)
                if first >= end:
                    raise web.HTTPRequestRangeNotSatisfiable(headers={"Content-Range": f"bytes */{size}"})
                response.set_status(206)
                response.headers["Content-Range"] = f"bytes {first}-{end - 1}/{size}"
        response.headers["Accept-Ranges"] = "bytes"
        response.content_length = end - first
        await response.prepare(request)
        for piece in reply.body.pieces(first, end) if request.method != "HEAD" else ():
            await response.write(piece)
    return response
