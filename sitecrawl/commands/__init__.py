"""Scrapy commands: our own `crawl`, and one for each command that works on a saved copy."""

import argparse

from scrapy.commands import ScrapyCommand

from sitecrawl.cli import offline


def scrapy_command(module: str) -> type[ScrapyCommand]:
    """Wrap one of the `sitecrawl` commands. Scrapy names it after the module that it claims to be from."""
    command = offline.COMMANDS[module.rpartition(".")[2]]

    class Command(ScrapyCommand):
        __module__ = module
        requires_crawler_process = False

        def syntax(self) -> str:
            return "[options]"

        def short_desc(self) -> str:
            return command.about

        def add_options(self, parser: argparse.ArgumentParser) -> None:
            super().add_options(parser)
            command.add_options(parser)
            parser.allow_abbrev = False  # as for the `sitecrawl` command

        def run(self, args: list[str], opts: argparse.Namespace) -> None:
            assert self.settings is not None
            opts.chromium = self.settings["SITECRAWL_CHROMIUM"]
            self.exitcode = offline.run(command, opts, args, "scrapy")

    return Command
