"""sitecrawl verify [DIR]"""

import argparse

from sitecrawl.cli import offline
from sitecrawl.crawling.outcome import DONE, FAULTS
from sitecrawl.errors import UsageError
from sitecrawl.storage import layout
from sitecrawl.storage.database import DamagedManifest

ABOUT = "Check a saved copy, with no network"
_SHOWN = 3


def add_options(parser: argparse.ArgumentParser) -> None:
    offline.add_folder(parser)
    parser.add_argument("--all", action="store_true", help="name every URL, not only the first few")


def run(options: argparse.Namespace, say: offline.Say) -> int:
    from sitecrawl.mirror import verify

    verdicts = []
    for site in layout.sites(options.folder):
        try:
            if result := verify.verify(site):
                verdicts.append(not result.damage)
                for line in result.lines(None if options.all else _SHOWN):
                    say(line)
        except DamagedManifest as error:
            verdicts.append(False)
            say(f"{site.name}: {error}")
    if not verdicts:
        raise UsageError(f"nothing has been saved in {options.folder} yet")
    return DONE if all(verdicts) else FAULTS
