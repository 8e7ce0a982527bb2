"""The app's server, which answers its own user and nobody else.

Other programs on this machine, other websites in the same browser, and the scripts of saved pages can all
reach a port on loopback. So every address begins with a random key. That is in no cookie, as a browser would
send one to the saved pages' ports too, and it goes out in no Referer.
"""

import asyncio
import secrets
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from sitecrawl.app import advice, schedule
from sitecrawl.app.context import APP, App
from sitecrawl.app.readings import NotReady
from sitecrawl.app.screens import job, library, running, save, site
from sitecrawl.model import limits
from sitecrawl.model.errors import CrawlError, SitecrawlError, UsageError
from sitecrawl.storage import layout
from sitecrawl.views.serving.serve import SHUTDOWN_TIMEOUT, Library

# Bytes of a key.
_KEY_SIZE = 16
# Bytes of a form that is read whole, with its file of cookies. An import's files are streamed.
_LARGEST_FORM = 16 * limits.MIB
# Seconds for which a thread keeps Python to itself. With the usual 5 ms, a page would wait that long for a
# reading after each of its many calls to the system.
_SWITCH_INTERVAL = 0.0002

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_REFUSAL = "Open the address that `sitecrawl ui` printed when it started. It is another one each time."


class Door:
    """Decides which requests come in."""

    def __init__(self) -> None:
        self.key = secrets.token_urlsafe(_KEY_SIZE)
        self.port = 0  # until the server listens
        # Other users can read a browser's command line, so that gets an address which works only once.
        self._ticket: str | None = secrets.token_urlsafe(_KEY_SIZE)

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.port}/{self.key}/"

    @property
    def invitation(self) -> str:
        return f"http://127.0.0.1:{self.port}/{self._ticket}/"

    def check(self, request: web.Request) -> None:
        """Raise the answer for a request that does not come in."""
        # A site elsewhere can point its own name at loopback.
        if request.headers.get("Host") not in (f"127.0.0.1:{self.port}", f"localhost:{self.port}"):
            raise web.HTTPForbidden(text=_REFUSAL)

        # Another port is another origin, but the "same site".
        is_from_elsewhere = (
            request.headers.get("Origin", f"http://{request.host}") != f"http://{request.host}"
        )
        is_a_visit = request.method == "GET" and request.headers.get("Sec-Fetch-Site") == "cross-site"
        is_a_visit &= (
            request.headers.get("Sec-Fetch-Dest") == "document"
        )  # as from a link in a terminal or a note
        is_own = request.headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none")
        if is_from_elsewhere or not (is_own or is_a_visit):
            raise web.HTTPForbidden(text=_REFUSAL)

        given = request.raw_path[1:].partition("/")[0].encode(errors="replace")
        if self._ticket and secrets.compare_digest(given, self._ticket.encode()):
            self._ticket = None
            raise web.HTTPSeeOther(f"/{self.key}/")
        if not secrets.compare_digest(given, self.key.encode()):
            raise web.HTTPForbidden(text=_REFUSAL)
        if request.raw_path == f"/{self.key}":
            raise web.HTTPSeeOther(f"/{self.key}/")


@asynccontextmanager
async def running_app(folder: Path, port: int, interval: float | None) -> AsyncIterator[Door]:
    """Run the app for the length of a block. `interval` is the seconds after which a site is refreshed."""
    out = _library_in(folder)
    sys.setswitchinterval(_SWITCH_INTERVAL)
    door = Door()
    async with Library(out) as copies:
        application = _application(App(out, door.key, copies, interval), door)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=SHUTDOWN_TIMEOUT)
        await runner.setup()
        copies.push_async_callback(runner.cleanup)
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
        except OSError as error:
            raise CrawlError(f"cannot listen on port {port}: {error.strerror}") from None

        _, door.port = runner.addresses[0]
        if interval:
            copies.callback(asyncio.create_task(schedule.keep_fresh(out, interval)).cancel)
        yield door


def _library_in(folder: Path) -> Path:
    """Return the folder of sites that a user means. It need not exist yet."""
    out = folder.resolve()
    if out.exists() and not out.is_dir():
        raise UsageError(f"{folder} is a file: name a folder to keep the saved sites in")
    is_a_site = any(site.name == out.name for site in layout.under(out.parent))
    return out.parent if is_a_site else out


def _application(app: App, door: Door) -> web.Application:
    application = web.Application(middlewares=[_guard(app, door)], client_max_size=_LARGEST_FORM)
    application[APP] = app
    application.on_response_prepare.append(_add_headers)
    for screens in (library, save, site, running, job):
        for route in screens.routes:
            assert isinstance(route, web.RouteDef)
            application.router.add_route(route.method, f"/{door.key}{route.path}", route.handler)
    return application


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _guard(app: App, door: Door) -> Middleware:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        """Let a request in, and make a page of whatever keeps it from its answer."""
        door.check(request)
        try:
            return await handler(request)
        except NotReady:
            return app.page("working")
        except (web.HTTPNotFound, web.HTTPMethodNotAllowed):
            return app.page("problem", 404, problem="There is nothing at this address any more.")
        except web.HTTPRequestEntityTooLarge:
            return app.page("problem", 413, problem="That file is too large to be a file of cookies.")
        except (SitecrawlError, OSError) as error:
            status = 400 if isinstance(error, UsageError) else 500
            return app.page("problem", status, problem=advice.without_advice(str(error)))

    return guard
