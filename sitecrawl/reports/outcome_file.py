"""A run's outcome as a JSON file, for programs. scrapyd shows a job that crashed as finished."""

import json
from pathlib import Path

from sitecrawl.model.outcome import Outcome
from sitecrawl.storage.files import write_whole


def of(spider: str, outcome: Outcome | None) -> dict[str, object]:
    """Return the file's fields. With no outcome, they say "running", which stays if the run dies."""
    known = outcome or Outcome("", -1, None, 0.0)
    return {
        "spider": spider,
        "state": known.state,
        "exit_code": outcome and outcome.exit_code,
        "start": known.start or None,
        "stopped": known.stopped,
        "seconds": round(known.seconds, 3),
        "open": known.open,
        "counts": known.counts,
        "left_out": {reason.code: number for reason, number in known.left_out.counts.items()},
    }


def write(path: Path, record: dict[str, object]) -> None:
    write_whole(path, json.dumps(record, indent=2) + "\n")
