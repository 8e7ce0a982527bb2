"""sitecrawl serve [DIR] [--at RUN]"""

import argparse
import asyncio
from contextlib import AsyncExitStack
from pathlib import Path

from sitecrawl.cli import offline
from sitecrawl.model.errors import CrawlError, UsageError
from sitecrawl.model.formatting import printable
from sitecrawl.model.outcome import DONE

ABOUT = "Serve a saved copy on loopback"
_FIRST_PORT = 8000


def add_options(parser: argparse.ArgumentParser) -> None:
    offline.add_folder(parser)
    meaning = (
        f"for the first site; further sites take the next ones (default: {_FIRST_PORT}, or any free one)"
    )
    parser.add_argument("--port", type=int, metavar="N", help=meaning)
    parser.add_argument(
        "--at", metavar="RUN", help="serve the site as it was after this run, by number or date"
    )


def run(options: argparse.Namespace, say: offline.Say) -> int:
    if options.port is not None and not 0 <= options.port < 65536:
        raise UsageError(f"invalid port {options.port}: use 1 to 65535, or 0 for any free one")
    asyncio.run(_serve(options.folder, options.at, options.port, say))
    return DONE


async def _serve(folder: Path, at: str | None, chosen: int | None, say: offline.Say) -> None:
    from sitecrawl.views import history, serve

    if at is None:
        sites = [(serve.SiteServer(site), "") for site in history.saved_sites(folder)]
    else:
        sites = [
            (serve.SiteServer(site, one.number), f" as of {one}")
            for site, one in history.of_each(
                folder, lambda saved: (saved.layout, history.find_run(saved, at))
            )
        ]
    async with AsyncExitStack() as servers:
        # A port each, as a script that asks for /api/menu does not say of which site.
        for port, (site, when) in enumerate(sites, chosen or _FIRST_PORT):
            try:
                address, stop = await serve.listen(site, 0 if chosen == 0 else port)
            except (OSError, OverflowError) as error:
                if chosen:
                    raise CrawlError(
                        f"cannot listen on port {port}: {getattr(error, 'strerror', None) or error}"
                    ) from None
                address, stop = await serve.listen(site, 0)
            servers.push_async_callback(stop)
            start, addresses = site.replay.view.start, site.replay.addresses
            say(f"Open {address}{addresses.target(start)} for the copy of {printable(start)}{when}")
        say("Ctrl-C stops.")
        await asyncio.Event().wait()
