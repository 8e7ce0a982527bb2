"""Timing a command, and showing the figures."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# The checkout that is measured. Another one, such as an earlier release's, can be named for a comparison.
PROJECT = Path(os.environ.get("CHECKOUT") or Path(__file__).parents[2])
PYTHON_DOCS = "/usr/share/doc/python3.11/html"
SQLITE_DOCS = "/usr/share/doc/sqlite3"
SCRAPY = [sys.executable, "-m", "scrapy"]


class Figures(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float


def timed(command, cwd, codes=(0, 8)):
    """Run a command that must exit with one of `codes`. Wget's 8 says that the site has a dead link."""
    with tempfile.NamedTemporaryFile("r") as figures, tempfile.TemporaryFile() as said:
        words = ["/usr/bin/time", "-o", figures.name, "-f", "%e %U %S %M", *command]
        with subprocess.Popen(words, cwd=cwd, stdout=said, stderr=said) as timer:
            in_workers = 0
            while timer.poll() is None:
                workers = [one for main in children(timer.pid) for one in children(main)]
                in_workers = max(in_workers, sum(map(peak_kilobytes, workers)))
                time.sleep(0.1)
        said.seek(0)
        assert timer.returncode in codes, f"{command[:5]} exited {timer.returncode}: {said.read()[-500:]}"
        seconds, user, system, kilobytes = map(float, figures.read().splitlines()[-1].split())
    return Figures(seconds, user + system, (kilobytes + in_workers) * 1024 / 1e6)


def children(process):
    with suppress(OSError):
        return Path(f"/proc/{process}/task/{process}/children").read_text().split()
    return []


def peak_kilobytes(process):
    with suppress(OSError, TypeError):  # it has ended
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1])
    return 0


def median(samples):
    return Figures(*map(statistics.median, zip(*samples, strict=True)))


def show(name, figures, more=""):
    print(
        f"  {name:<22}{figures.seconds:8.2f} s {figures.cpu:8.2f} s CPU {figures.megabytes:6.0f} MB  {more}",
        flush=True,
    )
