"""Serving a copy on loopback, under its local names and under the site's original paths.

Only files that the manifest names are served, so no request can reach anything else on the disk.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import quote

from aiohttp import web

from sitecrawl.mirror.ranges import file_response
from sitecrawl.mirror.relink import LinkMap, PendingPaths
from sitecrawl.parsing import media, urls
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.rows import SavedFile
from sitecrawl.storage.site import SavedSite


class SiteServer:
    """Answers the requests for one copy."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        with SavedSite(layout) as site:
            manifest = site.manifest
            self.start = manifest.fact("start")
            self._types = {str(file.path): _content_type(file) for file in manifest.files()}
            link_map = LinkMap(manifest.files(), manifest.redirects(), PendingPaths())
        at_root = {urls.host(self.start or ""), urls.twin(urls.host(self.start or ""))}
        self._originals = {
            urls.target(url): place
            for url in (*link_map.redirects, *link_map.paths)
            if urls.host(url) in at_root and (place := link_map.of(url))
        }

    @property
    def front(self) -> str:
        return urls.target(self.start)

    async def answer(self, request: web.Request) -> web.StreamResponse:
        # A page elsewhere could point its own name at loopback, to read a private copy.
        if not urls.is_loopback(request.url.host or ""):
            raise web.HTTPForbidden(text="Open this copy as localhost or 127.0.0.1.")
        path, asked = request.path[1:], ""
        with suppress(ValueError):
            asked = urls.target(urls.Base("http://copy.invalid/").resolve("/." + request.raw_path)[0] or "")
        if "?" in asked and asked in self._originals:
            place: str | None = self._originals[asked]
        elif path in self._types:
            place = path
        else:
            place = self._originals.get(asked.partition("?")[0]) or (
                None if path else self._originals.get(self.front)
            )
        if place is None:
            raise web.HTTPNotFound(text="This is not in the copy.")
        local, mark, fragment = place.partition("#")
        # A document's links are relative to where it is stored, so the browser must know where that is.
        if mark or local.rpartition("/")[0] != path.rpartition("/")[0]:
            raise web.HTTPFound("/" + quote(local) + mark + fragment)
        return await file_response(request, self._layout.at(local), {"Content-Type": self._types[local]})


def _content_type(file: SavedFile) -> str:
    """As recorded. A rewritten document names its own charset, which may no longer be the header's."""
    declares = not file.as_served and file.capture.media_type != media.SCRIPT
    as_served = (
        media.stated(file.capture.content_type) == file.capture.media_type
        and file.capture.content_type.isprintable()
    )
    return file.capture.content_type if as_served and not declares else file.capture.media_type


async def listen(site: SiteServer, port: int) -> tuple[str, Callable[[], Awaitable[None]]]:
    """The address to open, and what stops the server. Port 0 is any free one."""
    runner = web.ServerRunner(web.Server(site.answer, access_log=None), shutdown_timeout=1)  # type: ignore[arg-type]
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port).start()
    except OSError:
        await runner.cleanup()
        raise
    return f"http://127.0.0.1:{runner.addresses[0][1]}/", runner.cleanup
