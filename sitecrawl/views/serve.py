"""Serving a copy on loopback. replay.py decides the answers, and this is the HTTP around them."""

import os
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiohttp import web

from sitecrawl.model import urls
from sitecrawl.model.kinds import Kind
from sitecrawl.storage.layout import Layout, WantedList
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import SiteView
from sitecrawl.views.replay import Replay, Reply


class SiteServer:
    """Answers the requests for one copy, which a save may be changing meanwhile."""

    def __init__(self, layout: Layout, run: int | None = None) -> None:
        self._layout, self._run, self._wanted = layout, run, WantedList(layout)
        self._opened: tuple[object, Replay] | None = None

    @property
    def replay(self) -> Replay:
        """The copy as it is now. The manifest is opened anew whenever it has been written to."""
        stamp = []
        for suffix in ("", "-wal"):  # a reader makes an empty log itself
            with suppress(OSError):
                found = os.stat(f"{self._layout.manifest}{suffix}")
                stamp += [(found.st_size, found.st_mtime_ns)] if found.st_size else []
        if not self._opened or self._opened[0] != stamp:
            if self._opened:
                self._opened[1].view.site.close()
            self._opened = None
            site = SavedSite(self._layout, live=True)
            self._opened = stamp, Replay(SiteView(site, self._run))
        return self._opened[1]

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        # A page elsewhere could point its own name at loopback, to read a private copy.
        if not urls.is_loopback(request.url.host or ""):
            raise web.HTTPForbidden(text="Open this copy as localhost or 127.0.0.1.")
        if request.method not in ("GET", "HEAD"):
            raise web.HTTPMethodNotAllowed(
                request.method, ["GET"], text="This is a saved copy, and cannot send anything."
            )
        # A service worker would outlive this server, and show its pages in place of the next copy's.
        if "Service-Worker" in request.headers:
            raise web.HTTPNotFound(headers={"Clear-Site-Data": '"storage"'})
        headers, origin, replay = request.headers, f"http://{request.host}", self.replay
        navigation = "text/html" in headers.get("Accept", "")
        own = headers.get("Referer", "").startswith(origin + "/")
        if "Sec-Fetch-Mode" in headers:
            navigation = headers["Sec-Fetch-Mode"] == "navigate"
        if "Sec-Fetch-Site" in headers:
            own = headers["Sec-Fetch-Site"] == "same-origin"
        reply = replay.reply(request.raw_path, origin, navigation)
        # A browser asks for the icon by itself, and a form's address is what a person typed.
        unasked = request.path == "/favicon.ico" or (navigation and request.query_string)
        if reply.missing and own and not unasked and not self._run:
            self._wanted.add(reply.missing, Kind.LINK if navigation else Kind.LOADED)
        return await _send(request, reply)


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


async def listen(site: SiteServer, port: int) -> tuple[str, Callable[[], Awaitable[None]]]:
    """Start a server, on any free port for port 0. Return its origin, and what stops it."""
    runner = web.ServerRunner(web.Server(site.answer, access_log=None), shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port).start()
    except OSError:
        await runner.cleanup()
        raise
    return f"http://127.0.0.1:{runner.addresses[0][1]}", runner.cleanup
