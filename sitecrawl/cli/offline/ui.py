"""sitecrawl ui"""

import argparse
import asyncio
import os
import signal
import threading
import webbrowser
from pathlib import Path

from sitecrawl import arguments
from sitecrawl.cli.options import add_folder, check_port, chosen_chromium
from sitecrawl.cli.output import Say, show
from sitecrawl.model.errors import UsageError
from sitecrawl.model.outcome import DONE

ABOUT = "Open an app in the browser, from which sites are saved, searched and kept up to date"


def add_options(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--port", type=int, default=0, metavar="N", help="(default: any free one)")
    parser.add_argument("--no-open", action="store_true", help="only print the app's address")
    meaning = "while the app runs, refresh each site that was last saved this long ago, such as 7d"
    parser.add_argument("--refresh-every", metavar="AGE", help=meaning)


def run(options: argparse.Namespace, say: Say) -> int:
    check_port(options.port)
    interval = _interval(options.refresh_every)
    if chromium := chosen_chromium(options):
        os.environ["SITECRAWL_CHROMIUM"] = chromium  # for the commands that the app starts

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    asyncio.run(_listen(options.folder.expanduser(), options.port, interval, not options.no_open))
    return DONE


def _interval(typed: str | None) -> float | None:
    if typed is None:
        return None
    try:
        seconds = arguments.duration(typed)
    except ValueError as error:
        raise UsageError(f"invalid --refresh-every {typed}: {error}") from None
    if not seconds:
        raise UsageError("invalid --refresh-every: use a time above 0, such as 7d")
    return seconds


async def _listen(folder: Path, port: int, interval: float | None, opens: bool) -> None:
    from sitecrawl.app import server

    async with server.running_app(folder, port, interval) as door:
        show(door.address)
        show("Keep that address to yourself. Ctrl-C closes the app; saves go on without it.")
        if opens:  # a browser for the terminal would keep the call from returning
            threading.Thread(target=webbrowser.open, args=[door.invitation], daemon=True).start()
        await asyncio.Event().wait()
