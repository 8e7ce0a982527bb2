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
from sitecrawl.cli import offline
from sitecrawl.extensions.console import Console
from sitecrawl.model.errors import SitecrawlError, UsageError
from sitecrawl.model.outcome import FAILED, INTERRUPTED, Outcome
from sitecrawl.reports import summary
from sitecrawl.spiders.base import SiteSpider
from sitecrawl.storage.layout import STATE


class Command(crawl.Command):
    """Runs our spiders, and leaves any other to Scrapy's own command."""

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        self._pairs = [pair.partition("=") for pair in opts.spargs]  # Scrapy keeps only the last of a name
        try:
            super().process_options(args, opts)
        except ScrapyUsageError as error:  # Scrapy would print its whole usage
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(UsageError.exit_code)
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
        assert self.settings is not None
        console, path = Console(self.settings, name), self._outcome_path(opts.spargs)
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
            print(end="", flush=True)
        except OSError:  # the feed has met the same error, and dealt with it
            offline.discard_output()
        if path:
            console.log(f"Outcome: {json.dumps(summary.outcome_fields(name, outcome))}")
            with suppress(SitecrawlError):  # a full disk; the file then still says "running"
                summary.write_outcome(path, summary.outcome_fields(name, outcome))

    def _outcome_path(self, given: dict[str, str]) -> Path | None:
        assert self.settings is not None
        if chosen := self.settings["SITECRAWL_OUTCOME"]:
            return Path(chosen)
        if "_job" not in given:
            return None
        out = arguments.parse(arguments.SAVE, {"out": given.get("out")}).out
        return out / STATE / "_jobs" / (re.sub(r"[^\w.-]", "_", given["_job"]) + ".json")

    def _repeated(self) -> dict[str, list[str]]:
        """Return every value of each list argument that was given more than once."""
        lists = {name: [value for key, _, value in self._pairs if key == name] for name in arguments.LISTS}
        return {name: given for name, given in lists.items() if given[1:]}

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
        task = process.crawl(crawler, **opts.spargs | self._repeated())
        _tune_process()
        _catch_interrupts(crawler, task.get_loop())
        process.start(install_signal_handlers=False)
        if isinstance(error := task.exception(), ImportError | NameError):
            raise UsageError(f"a component that a setting names cannot be loaded: {error}")
        if error:
            raise error
        outcome = crawler.spider.outcome if isinstance(crawler.spider, SiteSpider) else None
        return outcome or Outcome("", FAILED, "the crawl ended without a result", 0.0)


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

    def first(*_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: os._exit(INTERRUPTED))
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(interrupt)

    signal.signal(signal.SIGINT, first)
    signal.signal(signal.SIGTERM, first)


def _tune_process() -> None:
    # Imports and the frontier live to the end, and the collector would go through them again and again.
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    if sys.platform != "win32":
        import resource

        # A check talks to hundreds of hosts at once, and macOS allows 256 open files by default.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(8192, hard % 2**63)), hard))
