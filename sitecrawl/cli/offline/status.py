"""sitecrawl status"""

import argparse
import json
from dataclasses import asdict
from functools import partial

from sitecrawl.cli.options import add_folder
from sitecrawl.cli.output import Say, show
from sitecrawl.hints import format_hints
from sitecrawl.model.outcome import DONE

ABOUT = "Show each saved site's starts, skips and sections, or what became of one address"


def add_options(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--url", metavar="URL", help="say what became of this address, and what led to it")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each site")


def run(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.reports import status
    from sitecrawl.views.archive import ledger
    from sitecrawl.views.archive.status import in_folder

    if options.url is None:
        for site in in_folder(options.folder):
            show(
                json.dumps(asdict(site))
                if options.json
                else "\n".join(status.site_lines(site, options.front))
            )
        return DONE

    spell = partial(format_hints, front=options.front)
    for fate in ledger.fate_in(options.folder, options.url):
        show(json.dumps(asdict(fate)) if options.json else "\n".join(status.fate_lines(fate, spell)))
    return DONE
