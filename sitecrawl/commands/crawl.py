"""`scrapy crawl`, with exit codes, one-line errors and a prompt Ctrl-C.

Scrapy's own exits 0 after nearly any failure.
"""

import argparse
import asyncio
import gc
import json
import os
import re
import signal
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from scrapy.commands import crawl
from scrapy.crawler import AsyncCrawlerProcess, Crawler
from scrapy.exceptions import UsageError as ScrapyUsageError

from sitecrawl import arguments
from sitecrawl.cli import GC_THRESHOLDS, output
from sitecrawl.extensions.console import Console
from sitecrawl.model.errors import SitecrawlError, UsageError
from sitecrawl.model.outcome import FAILED, INTERRUPTED, Outcome
from sitecrawl.reports import summary
from sitecrawl.spiders.base import SiteSpider
from sitecrawl.storage.layout import STATE

# Open files to ask the system for. A check talks to hundreds of hosts at once, and macOS allows 256.
_OPEN_FILES = 8192
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Command(crawl.Command):
    """Runs our spiders, and leaves any other to Scrapy's own command."""

    def __init__(self) -> None:
        super().__init__()
        self._repeated: dict[str, list[str]] = {}

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        output.prepare_streams()
        self._repeated = _repeated_lists(opts.spargs)  # Scrapy keeps only the last value of a name
        try:
            super().process_options(args, opts)
        except ScrapyUsageError as error:  # Scrapy would print its whole usage
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(UsageError.exit_code)

        # On Windows, Twisted's reactor needs an event loop that cannot start a process such as Chromium.
        if sys.platform == "win32" and args and args[0] in (arguments.SAVE, arguments.LINKS):
            assert self.settings is not None
            self.settings.set("TWISTED_REACTOR_ENABLED", False, priority="command")

        # As under `python -m`, so that -s ITEM_PIPELINES can name a module in the working folder.
        sys.path.append(os.getcwd())

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        assert self.crawler_process
        name = args[0] if args else ""
        loader = self.crawler_process.spider_loader
        if name in loader.list() and not issubclass(loader.load(name), SiteSpider):
            super().run(args, opts)
        else:
            self._run_ours(name, args, opts)

    def _run_ours(self, name: str, args: list[str], opts: argparse.Namespace) -> None:
        """Crawl and set the exit code. The outcome file, if there is one, says "running" meanwhile."""
        assert self.settings is not None
        console = Console(self.settings, name)
        path = self._outcome_path(opts.spargs)
        try:
            if path:
                summary.write_outcome(path, summary.outcome_fields(name, None))
            outcome = self._crawl(args, opts)
        except SitecrawlError as error:
            console.say(f"Error: {error}")
            _release_frames(error)
            outcome = Outcome("", error.exit_code, console.format_hints(str(error)), 0.0)

        self.exitcode = outcome.exit_code
        try:
            print(end="", flush=True)  # a flush that failed at exit would change the exit code
        except OSError:  # the feed has met the same error, and dealt with it
            output.discard_output()

        if path:
            fields = summary.outcome_fields(name, outcome)
            console.log(f"Outcome: {json.dumps(fields)}")
            with suppress(SitecrawlError):  # a full disk; the file then still says "running"
                summary.write_outcome(path, fields)

    def _outcome_path(self, given: dict[str, str]) -> Path | None:
        """Return the outcome file that a setting names, or else that of a scrapyd job."""
        assert self.settings is not None
        if chosen := self.settings["SITECRAWL_OUTCOME"]:
            return Path(chosen)
        if "_job" not in given:
            return None

        out = arguments.parse(arguments.SAVE, {"out": given.get("out")}).out
        job = re.sub(r"[^\w.-]", "_", given["_job"])
        return out / STATE / "_jobs" / f"{job}.json"

    def _crawl(self, args: list[str], opts: argparse.Namespace) -> Outcome:
        process = self.crawler_process
        if not isinstance(process, AsyncCrawlerProcess):
            raise UsageError("sitecrawl needs asyncio: leave TWISTED_REACTOR as it is")
        spiders = process.spider_loader.list()
        if len(args) != 1 or args[0] not in spiders:
            raise UsageError(
                f"name one spider, {' or '.join(spiders)}, and give its arguments as -a NAME=VALUE"
            )

        crawler = process.create_crawler(args[0])
        task = process.crawl(crawler, **(opts.spargs | self._repeated))
        _tune_process()
        _catch_interrupts(crawler, task.get_loop())
        process.start(install_signal_handlers=False)

        error = task.exception()
        if isinstance(error, ImportError | NameError):  # Scrapy raises NameError for a missing class
            raise UsageError(f"a component that a setting names cannot be loaded: {error}")
        if error:
            raise error

        outcome = crawler.spider.outcome if isinstance(crawler.spider, SiteSpider) else None
        return outcome or Outcome("", FAILED, "the crawl ended without a result", 0.0)


def _repeated_lists(pairs: list[str]) -> dict[str, list[str]]:
    """Return every value of each list argument that was given more than once."""
    lists: dict[str, list[str]] = {name: [] for name in arguments.LISTS}
    for pair in pairs:
        name, _, value = pair.partition("=")
        if name in lists:
            lists[name].append(value)
    return {name: values for name, values in lists.items() if len(values) > 1}


def _release_frames(error: BaseException | None) -> None:
    """Free what an error's frames hold. A parsed URL that is alive at exit makes upa_url report a leak."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def _catch_interrupts(crawler: Crawler, loop: asyncio.AbstractEventLoop) -> None:
    """Stop the crawl in good order at the first signal, and the process at the second, which is safe too."""

    def interrupt() -> None:
        if isinstance(crawler.spider, SiteSpider):
            crawler.spider.interrupt()

    def on_second_signal(*_: object) -> None:
        os._exit(INTERRUPTED)

    def on_first_signal(*_: object) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, on_second_signal)
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(interrupt)

    for number in _STOP_SIGNALS:
        signal.signal(number, on_first_signal)


def _tune_process() -> None:
    # Imports and the frontier live to the end, and the collector would go through them again and again.
    gc.freeze()
    gc.set_threshold(*GC_THRESHOLDS)

    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
