"""sitecrawl export"""

import argparse
from pathlib import Path

from sitecrawl.cli.options import add_selection
from sitecrawl.cli.output import Say
from sitecrawl.model.formatting import format_count, printable
from sitecrawl.model.outcome import DONE

ABOUT = "Export a saved site as a folder to host, a WACZ archive or a ZIM file"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a saved site, or a folder that holds one")
    parser.add_argument("target", type=Path, metavar="TARGET", help="a folder, NAME.wacz or NAME.zim")
    parser.add_argument("--at", metavar="RUN", help="the site as of this run: a number or a date")
    parser.add_argument("--base-url", metavar="URL", help="where a folder will be published")
    add_selection(parser, "export")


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
        )

    held = f"{format_count(made.pages, 'page')} and {format_count(made.other_files, 'other file')}"
    for line in (f"Exported {held} to {made.path}", *made.notes):
        say(printable(line))
    return DONE
