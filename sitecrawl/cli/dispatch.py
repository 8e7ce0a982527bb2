"""Reading the `sitecrawl` command line, and running the command that it names.

`save`, `links` and `check` stand for `scrapy crawl` of the two spiders.
"""

import argparse
import os
import sys
from typing import NoReturn

from sitecrawl import __version__, arguments
from sitecrawl.cli import interrupts, offline
from sitecrawl.config import COMMAND, FRONT
from sitecrawl.model import urls
from sitecrawl.model.errors import UsageError

SPIDERS = {"save": arguments.SAVE, "links": arguments.LINKS, "check": arguments.LINKS}
_CRAWLS = {
    "save": "Save a website as a folder that works in a browser with no network",
    "links": "List every link that leaves a site, and check them with --check",
    "check": "Check the links, anchors and pictures of a site or a folder, and exit 3 if any is broken",
}
_EXAMPLES = {
    "save": (
        "sitecrawl save https://example.com/",
        "sitecrawl save https://example.com/docs/ --scope path --complete",
        "sitecrawl save https://example.com/ --max-pages 200    (to size a site up)",
    ),
    "links": ("sitecrawl links https://example.com/ -o links.csv",),
    "check": (
        "sitecrawl check https://example.com/ --report links.html",
        "sitecrawl check ./site --sources docs --fix",
    ),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        message = urls.without_credentials(message)
        self.exit(UsageError.exit_code, f"Error: {message}. See {self.prog} --help\n")


def run() -> NoReturn:
    top = parser()
    options, unknown = top.parse_known_args()

    if options.command in offline.COMMANDS:
        interrupts.raise_as_usual()
        sys.exit(offline.run(offline.COMMANDS[options.command], options, unknown, "sitecrawl"))

    # An unknown option goes on to the spider, which names the nearest. One with an underscore must not, as
    # --max_pages would be taken for the argument of that name.
    if unknown and (not unknown[0].startswith("--") or "_" in unknown[0]):
        top.error(f"unexpected {unknown[0]}: give one URL, and options such as --max-pages 10")
    _crawl(options, unknown)


def parser() -> argparse.ArgumentParser:
    top = _Parser(
        prog="sitecrawl", description="Save a website for offline use, or list and check its links."
    )
    top.add_argument("--version", action="version", version=f"sitecrawl {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    for name, about in _CRAWLS.items():
        crawl = commands.add_parser(
            name,
            help=about,
            usage=f"sitecrawl {name} {_start_placeholder(name)} [options]",
            description="\n  ".join([f"{about}.\n\nexamples:", *_EXAMPLES[name]]),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        _add_crawl_options(crawl, name)

    for name, command in offline.COMMANDS.items():
        # Without abbreviations, a slip such as --pr cannot stand for an option that deletes.
        own = commands.add_parser(name, help=command.about, description=command.about, allow_abbrev=False)
        command.add_options(own)
    return top


def _start_placeholder(command: str) -> str:
    return "URL|FOLDER" if SPIDERS[command] == arguments.LINKS else "URL"


def _add_crawl_options(parser: argparse.ArgumentParser, command: str) -> None:
    defaults = arguments.CHECK_DEFAULTS if command == "check" else {}
    groups = {title: parser.add_argument_group(title) for title in arguments.GROUPS}
    group_of = {name: groups[title] for title, names in arguments.GROUPS.items() for name in names.split()}

    for name, declared in arguments.declared(SPIDERS[command]).items():
        group = group_of.get(name, parser)
        option = arguments.option_for(name)
        meaning = _help(name, declared, defaults.get(name, declared.default))
        if name == "start":
            parser.add_argument(name, nargs="?", metavar=_start_placeholder(command), help=meaning)
        elif declared.is_switch:
            group.add_argument(option, action=argparse.BooleanOptionalAction, help=meaning)
        else:
            action = "append" if name in arguments.LISTS else "store"
            group.add_argument(option, action=action, metavar=declared.placeholder, help=meaning)

    formats = (
        "write the rows here, in the format of its extension: .jl, .json, .csv or .xml; - is standard output"
    )
    groups["output"].add_argument("-o", "-O", "--output", metavar="FILE", help=formats)
    parser.add_argument(
        "-s", "--set", action="append", default=[], metavar="NAME=VALUE", help="a Scrapy setting"
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="log each URL")


def _help(name: str, declared: arguments.Declaration, default: str) -> str:
    text = declared.meaning.replace("%", "%%")
    if declared.is_switch:
        return f"{text} (default: on)" if declared.parse(default) else text

    if name in arguments.LISTS:
        text += "; can be repeated"
    if default:
        text += f" (default: {default.replace(',', ', ')})"
    return text


def scrapy_words(options: argparse.Namespace, unknown: list[str]) -> list[str]:
    """Return the `scrapy crawl` command that `sitecrawl save`, `links` or `check` stands for."""
    spider = SPIDERS[options.command]
    given = {name: getattr(options, name) for name in arguments.declared(spider)}
    if unknown:
        # The spider refuses it, and names the nearest option that exists.
        misspelt = unknown[0].lstrip("-").partition("=")[0].replace("-", "_")
        given[misspelt] = "?"

    words = ["scrapy", "crawl", spider, "-s", f"{FRONT}=sitecrawl", "-s", f"{COMMAND}={options.command}"]
    for name, value in given.items():
        if isinstance(value, list):
            words += [f"-a{name}={item}" for item in value]
        elif value is not None:
            words.append(f"-a{name}={value}")

    words += [f"--set={setting}" for setting in options.set]
    if options.verbose:
        words.append("--loglevel=DEBUG")
    if options.output or options.command == "links":
        words.append(f"--overwrite-output={_feed(options.output)}")
    return words


def _feed(output: str | None) -> str:
    """Return what Scrapy's -O takes for the value of our -o."""
    if output is None:
        return "-:list"  # standard output, in the format of `ListExporter`
    return "-:jsonlines" if output == "-" else output


def _crawl(options: argparse.Namespace, unknown: list[str]) -> NoReturn:
    from scrapy.cmdline import execute  # --help and --version need not wait for it

    os.environ["SCRAPY_SETTINGS_MODULE"] = "sitecrawl.settings"
    execute(scrapy_words(options, unknown))
    raise AssertionError("Scrapy ends the process itself")
