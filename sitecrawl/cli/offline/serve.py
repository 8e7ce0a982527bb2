"""sitecrawl serve"""

import argparse
import asyncio
from pathlib import Path

from sitecrawl.cli.options import add_folder
from sitecrawl.cli.output import Say
from sitecrawl.model.errors import UsageError
from sitecrawl.model.formatting import printable
from sitecrawl.model.outcome import DONE

ABOUT = "Serve a saved copy on loopback"

_HIGHEST_PORT = 65535


def add_options(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    meaning = "for the first site; further sites take the next ones (default: 8000, or any free one)"
    parser.add_argument("--port", type=int, metavar="N", help=meaning)
    parser.add_argument(
        "--at", metavar="RUN", help="serve the site as it was after this run, by number or date"
    )


def run(options: argparse.Namespace, say: Say) -> int:
    if options.port is not None and not 0 <= options.port <= _HIGHEST_PORT:
        raise UsageError(f"invalid port {options.port}: use 1 to {_HIGHEST_PORT}, or 0 for any free one")
    asyncio.run(_listen(options.folder, options.at, options.port, say))
    return DONE


async def _listen(folder: Path, at: str | None, port: int | None, say: Say) -> None:
    from sitecrawl.views.archive import history
    from sitecrawl.views.serving import serve, serve_pages

    async with serve.Library() as library:
        await library.serve(history.sites_at(folder, at), port)

        for site in library.sites:
            address, _, shown_run = site.described()
            as_of = f" as of {shown_run}" if at else ""
            say(f"Open {address} for the copy of {printable(shown_run.start)}{as_of}")
        say(f"To list and search the sites: {library.sites[0].origin}{serve_pages.HOME}")
        say("Ctrl-C stops.")
        await asyncio.Event().wait()
