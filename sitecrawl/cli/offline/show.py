"""sitecrawl show"""

import argparse
import re
import sys
from pathlib import Path

from sitecrawl.cli.options import add_folder
from sitecrawl.cli.output import Say, show, show_all, writing_output
from sitecrawl.model.errors import UsageError
from sitecrawl.model.formatting import printable
from sitecrawl.model.outcome import DONE
from sitecrawl.storage.disk import write_whole

ABOUT = "Write out one version of an address, as it was served"

_TEXT_TYPE = re.compile("^text/|xml$|json$")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="an address on the live site")
    add_folder(parser)
    parser.add_argument(
        "--at", metavar="RUN", help="as of this run, by number or date (default: its last version)"
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write it here, not to standard output"
    )


def run(options: argparse.Namespace, say: Say) -> int:
    from sitecrawl.parsing import charsets
    from sitecrawl.views.archive import versions

    version, body = versions.body(options.folder, options.url, options.at)
    if options.output:
        write_whole(options.output, body.pieces())
        written = f"Wrote {options.output}: {version.url} from run {version.run}, {version.fetched:%Y-%m-%d}"
        show(printable(written))
    elif not sys.stdout:
        raise UsageError("standard output is closed: add -o FILE")
    elif not sys.stdout.isatty():
        with writing_output(), open(sys.stdout.fileno(), "wb", closefd=False) as output:
            output.writelines(body.pieces())
    elif _TEXT_TYPE.search(version.media_type):
        lines = charsets.to_text(body.read()).expandtabs().splitlines()
        show_all(map(printable, lines))
    else:
        raise UsageError(f"it is {version.media_type}, which a terminal cannot show: add -o FILE")
    return DONE
