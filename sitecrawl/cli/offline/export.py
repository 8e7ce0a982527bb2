"""sitecrawl export"""

import argparse
from pathlib import Path

from sitecrawl.cli.options import add_selection
from sitecrawl.cli.output import Say
from sitecrawl.model.formatting import format_count, printable
from sitecrawl.model.outcome import DONE

ABOUT = "Export a saved site as a folder to host, WACZ, ZIM, Markdown or a BagIt deposit"

_DESCRIBED = {
    "title": "the site's name",
    "description": "what it is, in a sentence or two",
    "creator": "who made or keeps it",
    "rights": "who may use it and how, such as a licence",
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a saved site, or a folder that holds one")
    parser.add_argument(
        "target", type=Path, metavar="TARGET", help="a folder, NAME.wacz, NAME.zim or NAME.md"
    )
    formats = "folder (to host), markdown or bag; a file's name tells its own format"
    parser.add_argument("--format", metavar="FORMAT", help=formats)
    parser.add_argument("--at", metavar="RUN", help="the site as of this run: a number or a date")
    parser.add_argument("--base-url", metavar="URL", help="where a folder will be published")
    parser.add_argument("--no-date-line", action="store_true", help="add no visible date to each page")
    add_selection(parser, "export")

    described = parser.add_argument_group("its description, which is remembered for the site")
    for name, meaning in _DESCRIBED.items():
        described.add_argument(f"--{name}", metavar="TEXT", help=meaning)


def run(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.reports.progress import StepCounter
    from sitecrawl.views.exports import export

    with StepCounter("files exported") as counter:
        made = export.make_export(
            options.folder,
            options.target,
            options.at,
            options.base_url,
            options.include,
            options.exclude,
            counter.show,
            options.format,
            {name: getattr(options, name) for name in _DESCRIBED},
            not options.no_date_line,
        )

    held = f"{format_count(made.pages, 'page')} and {format_count(made.other_files, 'other file')}"
    for line in (f"Exported {held} to {made.path}", *made.notes):
        say(printable(line))
    return DONE
