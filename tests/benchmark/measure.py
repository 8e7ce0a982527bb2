"""Timing a command, and showing the figures."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).parents[2]
PYTHON_DOCS = "/usr/share/doc/python3.11/html"
SQLITE_DOCS = "/usr/share/doc/sqlite3"
SCRAPY = [sys.executable, "-m", "scrapy"]


class Figures(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float


def timed(command, cwd, codes=(0, 8)):
    """Run a command that must exit with one of `codes`. Wget's 8 says that the site has a dead link."""
    with tempfile.NamedTemporaryFile("r") as figures:
        done = subprocess.run(
            ["/usr/bin/time", "-o", figures.name, "-f", "%e %U %S %M", *command], cwd=cwd, capture_output=True
        )
        assert done.returncode in codes, f"{command[:5]} exited {done.returncode}: {done.stderr[-500:]}"
        seconds, user, system, kilobytes = map(float, figures.read().splitlines()[-1].split())
    return Figures(seconds, user + system, kilobytes * 1024 / 1e6)


def median(samples):
    return Figures(*map(statistics.median, zip(*samples, strict=True)))


def show(name, figures, more=""):
    print(
        f"  {name:<22}{figures.seconds:8.2f} s {figures.cpu:8.2f} s CPU {figures.megabytes:6.0f} MB  {more}",
        flush=True,
    )
