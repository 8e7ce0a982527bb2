"""scrapy serve [DIR]"""

import argparse

from scrapy.commands import ScrapyCommand

from sitecrawl import copies


class Command(ScrapyCommand):
    requires_crawler_process = False

    def syntax(self) -> str:
        return "[--port N] [DIR]"

    def short_desc(self) -> str:
        return copies.SERVE

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        copies.serve_options(parser)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        self.exitcode = copies.run(copies.serve, opts, args, "scrapy")
