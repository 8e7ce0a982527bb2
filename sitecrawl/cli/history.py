"""sitecrawl history [DIR]"""

import argparse
import json
from dataclasses import asdict
from datetime import datetime
from itertools import groupby
from typing import TYPE_CHECKING

from sitecrawl.cli import offline
from sitecrawl.model.formatting import format_size, printable
from sitecrawl.model.outcome import DONE

if TYPE_CHECKING:
    from sitecrawl.views.history import Run

ABOUT = "List the runs of a saved site"
_COUNTS = {"pages": "Pages", "other_files": "Other files", "new": "New", "edited": "Edited", "gone": "Gone"}
_WORD_COLUMNS = (1, 2)  # the others hold numbers, and are aligned to the right


def add_options(parser: argparse.ArgumentParser) -> None:
    offline.add_folder(parser)
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each run")


def run(options: argparse.Namespace, say: offline.Say) -> int:
    from sitecrawl.views import history

    for site, runs in groupby(history.runs_in(options.folder), lambda one: one.site):
        for line in map(_json, runs) if options.json else [printable(site), *_table(list(runs))]:
            offline.show(line)
    return DONE


def _json(one: "Run") -> str:
    return json.dumps(asdict(one), default=lambda moment: datetime.isoformat(moment, timespec="seconds"))


def _cells(one: "Run") -> list[str]:
    return [
        str(one.number),
        f"{one.started:%Y-%m-%d %H:%M}",
        "unfinished" if one.state == "running" else one.state,
        *(f"{one.counts[name]:,}" if name in one.counts else "-" for name in _COUNTS),
        format_size(one.counts["bytes"]) if "bytes" in one.counts else "-",
    ]


def _table(runs: "list[Run]") -> list[str]:
    rows = [["Run", "Started", "State", *_COUNTS.values(), "Size"], *map(_cells, runs)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{'<' if index in _WORD_COLUMNS else '>'}{width}" for index, width in enumerate(widths)]
    return ["  " + "  ".join(map(format, row, formats)) for row in rows]
