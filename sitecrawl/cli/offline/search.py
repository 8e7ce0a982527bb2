"""sitecrawl search"""

import argparse
import sys

from sitecrawl.cli.options import USUAL_FOLDER, add_folder
from sitecrawl.cli.output import Say, show
from sitecrawl.model.errors import UsageError
from sitecrawl.model.outcome import DONE

ABOUT = "Find saved pages, PDFs and text files by their words, and any file by its name"

# Hits that are printed without --all or --json.
_HITS = 20


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "words", metavar="WORDS", help='all of which a page must have, in quotes: "red heron"'
    )
    add_folder(parser)
    parser.add_argument(
        "--at", metavar="RUN|all", help="search this run, or every version (default: the latest run)"
    )
    parser.add_argument("--all", action="store_true", help=f"print every hit, not only the best {_HITS}")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for every hit")


def run(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.reports.history import as_json, hit_lines, unread_lines
    from sitecrawl.views.archive import search

    if not options.folder.exists() and options.folder != USUAL_FOLDER:
        raise UsageError(f'there is no folder {options.folder}. Put several words in quotes: "red heron"')

    shows_all = options.json or options.all
    shown = 0
    with search.in_folder(options.folder, options.words, options.at) as opened:
        for hit in opened.hits(options.words):
            if shown == _HITS and not shows_all:
                show("There are more (--all prints them).")
                break
            show(as_json(hit) if options.json else "\n".join(hit_lines(hit)))
            shown += 1
        unread = opened.unread()

    if not shown and not options.json:
        show("No page has those words." + ("" if options.at else " --at all searches earlier versions too."))
    for line in unread_lines(unread, options.all):
        print(line, file=sys.stderr)
    return DONE
