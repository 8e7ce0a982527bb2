"""The `sitecrawl` command: a thin front on the same spiders, which works in any folder."""

import argparse
import os
import sys
from typing import NoReturn

from sitecrawl import __version__, arguments, copies
from sitecrawl.errors import UsageError
from sitecrawl.parsing import urls

_SPIDERS = {"save": arguments.SAVE, "links": arguments.LINKS}
_ABOUT = {
    "save": "Save a website as a folder that works in a browser with no network",
    "links": "List every link that leaves a site, and check them with --check",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(
            UsageError.exit_code, f"Error: {urls.without_credentials(message)}. See {self.prog} --help\n"
        )


def _crawl_options(parser: argparse.ArgumentParser, spider: str) -> None:
    for name, declared in arguments.declared(spider).items():
        option = "--" + name.replace("_", "-")
        meaning = declared.meaning.replace("%", "%%")
        if name == "start":
            parser.add_argument(name, nargs="?", metavar=declared.placeholder, help=meaning)
        elif declared.parse is arguments.yes_no:
            default = " (default: on)" if declared.parse(declared.default) else ""
            parser.add_argument(option, action=argparse.BooleanOptionalAction, help=meaning + default)
        else:
            default = f" (default: {declared.default.replace(',', ', ')})" if declared.default else ""
            parser.add_argument(option, metavar=declared.placeholder, help=meaning + default)
    formats = (
        "write the items here, in the format of its extension: .jl, .json, .csv or .xml; - is standard output"
    )
    parser.add_argument("-o", "-O", "--output", metavar="FILE", help=formats)
    parser.add_argument(
        "-s", "--set", action="append", default=[], metavar="NAME=VALUE", help="a Scrapy setting"
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="log each URL")


def parser() -> argparse.ArgumentParser:
    top = _Parser(
        prog="sitecrawl", description="Save a website for offline use, or list and check its links."
    )
    top.add_argument("--version", action="version", version=f"sitecrawl {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, spider in _SPIDERS.items():
        about = _ABOUT[name]
        _crawl_options(commands.add_parser(name, help=about, description=about, allow_abbrev=False), spider)
    copies.verify_options(commands.add_parser("verify", help=copies.VERIFY, description=copies.VERIFY))
    copies.serve_options(commands.add_parser("serve", help=copies.SERVE, description=copies.SERVE))
    return top


def scrapy_words(options: argparse.Namespace, unknown: list[str]) -> list[str]:
    """The `scrapy crawl` command that `sitecrawl save` or `sitecrawl links` stands for."""
    spider = _SPIDERS[options.command]
    given = {name: getattr(options, name) for name in arguments.declared(spider)}
    # The spider refuses these, and names the nearest option that exists.
    given |= {word.lstrip("-").partition("=")[0].replace("-", "_"): "?" for word in unknown[:1]}
    words = ["scrapy", "crawl", spider, "-s", "_SITECRAWL_FRONT=sitecrawl"]
    words += [f"-a{name}={value}" for name, value in given.items() if value is not None]
    words += [f"--set={setting}" for setting in options.set] + ["--loglevel=DEBUG"] * options.verbose
    if options.output or spider == arguments.LINKS:
        words.append(
            "--overwrite-output=" + {None: "-:list", "-": "-:jsonlines"}.get(options.output, options.output)
        )
    return words


def main() -> NoReturn:
    top = parser()
    options, unknown = top.parse_known_args()
    if options.command not in _SPIDERS:
        command = copies.verify if options.command == "verify" else copies.serve
        sys.exit(copies.run(command, options, unknown, "sitecrawl"))
    if unknown and (not unknown[0].startswith("--") or "_" in unknown[0]):
        top.error(f"unexpected {unknown[0]}: give one URL, and options such as --max-pages 10")
    from scrapy.cmdline import execute  # --help and --version need not wait for it

    os.environ["SCRAPY_SETTINGS_MODULE"] = "sitecrawl.settings"
    execute(scrapy_words(options, unknown))
    raise AssertionError("Scrapy ends the process itself")
