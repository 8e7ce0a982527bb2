"""The verify and serve commands, which `scrapy` and `sitecrawl` both offer."""

import argparse
import asyncio
import io
import os
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path

from sitecrawl.arguments import Arguments
from sitecrawl.crawling.outcome import DONE, FAULTS, INTERRUPTED
from sitecrawl.errors import CrawlError, SitecrawlError, UsageError
from sitecrawl.reports.formatting import printable
from sitecrawl.reports.summary import format_hints
from sitecrawl.storage import layout
from sitecrawl.storage.manifest import DamagedManifest

VERIFY = "Check a saved copy, with no network"
SERVE = "Serve a saved copy on loopback"
_FIRST_PORT, _SHOWN = 8000, 3
Say = Callable[[str], None]


def _folder_option(parser: argparse.ArgumentParser) -> None:
    meaning = "a folder of saved sites, or one site in it (default: %(default)s)"
    parser.add_argument("folder", nargs="?", type=Path, default=Arguments().out, metavar="DIR", help=meaning)


def verify_options(parser: argparse.ArgumentParser) -> None:
    _folder_option(parser)
    parser.add_argument("--all", action="store_true", help="name every URL, not only the first few")


def serve_options(parser: argparse.ArgumentParser) -> None:
    _folder_option(parser)
    meaning = (
        f"for the first site; further sites take the next ones (default: {_FIRST_PORT}, or any free one)"
    )
    parser.add_argument("--port", type=int, metavar="N", help=meaning)


def run(
    command: Callable[[argparse.Namespace, Say], int],
    options: argparse.Namespace,
    extra: list[str],
    front: str,
) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name may be beyond the locale
    try:
        if extra:
            raise UsageError(f"unexpected {' '.join(extra)}: name one folder")
        return command(options, lambda line: _print(format_hints(line, front, "")))
    except SitecrawlError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return INTERRUPTED


def _print(line: str) -> None:
    try:
        print(line, flush=True)
    except BrokenPipeError:  # as under `| head`; the exit code still counts
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def verify(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.mirror import verify  # Scrapy imports every command to run any

    verdicts = []
    for site in layout.sites(options.folder):
        try:
            if findings := verify.verify(site):
                verdicts.append(not findings.damage)
                for line in findings.lines(None if options.all else _SHOWN):
                    say(line)
        except DamagedManifest as error:
            verdicts.append(False)
            say(f"{site.name}: {error}")
    if not verdicts:
        raise UsageError(f"nothing has been saved in {options.folder} yet")
    return DONE if all(verdicts) else FAULTS


def serve(options: argparse.Namespace, say: Say) -> int:
    if options.port is not None and not 0 <= options.port < 65536:
        raise UsageError(f"invalid port {options.port}: use 1 to 65535, or 0 for any free one")
    asyncio.run(_serve(options.folder, options.port, say))
    return DONE


async def _serve(folder: Path, chosen: int | None, say: Say) -> None:
    from sitecrawl.mirror import serve  # Scrapy imports every command to run any

    sites = [site for site in map(serve.Site, layout.sites(folder)) if site.start]
    if not sites:
        raise UsageError(f"nothing has been saved in {folder} yet")
    async with AsyncExitStack() as servers:
        # A port each, as a script that asks for /api/menu does not say of which site.
        for port, site in enumerate(sites, chosen or _FIRST_PORT):
            try:
                address, stop = await serve.listen(site, 0 if chosen == 0 else port)
            except OSError as error:
                if chosen:
                    raise CrawlError(f"cannot listen on port {port}: {error.strerror}") from None
                address, stop = await serve.listen(site, 0)
            servers.push_async_callback(stop)
            say(f"Open {address}{site.front[1:]} for the copy of {printable(site.start)}")
        say("Ctrl-C stops.")
        await asyncio.Event().wait()
