"""sitecrawl serve"""

import argparse
import asyncio
from pathlib import Path

from sitecrawl.cli.options import add_folder, check_port
from sitecrawl.cli.output import Say
from sitecrawl.model.formatting import printable
from sitecrawl.model.outcome import DONE

ABOUT = "Serve a saved copy on loopback"


def add_options(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    meaning = "for the first site; further sites take the next ones (default: 8000, or any free one)"
    parser.add_argument("--port", type=int, metavar="N", help=meaning)
    parser.add_argument(
        "--at", metavar="RUN", help="serve the site as it was after this run, by number or date"
    )


def run(options: argparse.Namespace, say: Say) -> int:
    check_port(options.port)
    asyncio.run(_listen(options.folder, options.at, options.port, say))
    return DONE


async def _listen(folder: Path, at: str | None, port: int | None, say: Say) -> None:
    from sitecrawl.views.archive import catalogue, history
    from sitecrawl.views.serving import serve, serve_pages

    async with serve.Library(folder) as library:
        await library.serve(history.sites_at(folder, at), port)

        servers = list(library.first_servers.values())
        for server in servers:
            entry = catalogue.entry(server.layout, server.run)
            assert entry
            as_of = f" as of {entry.run}" if at else ""
            say(f"Open {server.address()} for the copy of {printable(entry.start)}{as_of}")
        say(f"To list and search the sites: {servers[0].origin}{serve_pages.HOME}")
        say("Ctrl-C stops.")
        await asyncio.Event().wait()
