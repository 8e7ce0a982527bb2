"""The commands that the app has started. Each has a folder, which outlives the app.

order.json   what to run
lock         held by the job's runner for as long as that lives
started      there once its turn has come
stop         there once the user wants it ended
log.txt      what the command has said
result.json  how it ended
"""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from sitecrawl import children
from sitecrawl.model.errors import CrawlError, writing
from sitecrawl.storage import disk
from sitecrawl.storage.layout import APP, STATE, Layout

# The kinds of job.
SAVE = "save"
REFRESH = "refresh"
CHECK = "check"
VERIFY = "verify"
EXPORT = "export"
IMPORT = "import"
REMOVE = "remove"
LOGIN = "login"
SAVING = (SAVE, REFRESH)

# The "site" of an import, which tells only as it runs which sites it has. No host has this name.
NO_SITE = "@imports"

# Seconds that a runner may take to start, on a busy machine.
_LONGEST_START = 30.0
# Bytes at the end of a log that are shown.
_LOG_SHOWN = 20_000
# A job's name is the time at which it was made, in nanoseconds.
_NAME = re.compile(r"[0-9]{19}")


@dataclass
class Order:
    """What a job is to do. It holds no password."""

    kind: str
    words: list[str]  # of the `sitecrawl` command
    typed: dict[str, str] = field(default_factory=dict)  # the form that it came from, for another try
    product: str = ""  # the file in its folder that it makes for the user
    packs: str = ""  # the folder that the command makes, of which that file is a ZIP


class Job:
    """One job, as its folder shows it now."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.name = folder.name
        self.layout = Layout(folder.parents[3], folder.parent.name)
        self.made = int(folder.name) / 1e9
        self.lock = folder / "lock"
        self.started = folder / "started"
        self.stop = folder / "stop"
        self.log = folder / "log.txt"
        self.inputs = folder / "inputs"  # files that the user has given it
        self.outcome_file = folder / "outcome.json"  # which a save or a check writes
        self._order = folder / "order.json"
        self._result = folder / "result.json"

    @property
    def order(self) -> Order:
        return Order(**{"kind": "", "words": [], **_read(self._order)})

    def write_order(self, order: Order) -> None:
        disk.write_whole(self._order, json.dumps(asdict(order)))

    @property
    def exit_code(self) -> int | None:
        """None until it has ended, and for good if it was killed."""
        return _read(self._result).get("exit_code")

    @property
    def outcome(self) -> dict[str, Any]:
        return _read(self.outcome_file)

    def finish(self, exit_code: int) -> None:
        disk.write_whole(self._result, json.dumps({"exit_code": exit_code}))

    @property
    def is_active(self) -> bool:
        """Whether it runs or waits."""
        if self._result.exists() or not self._order.exists():
            return False
        if not self.log.exists():  # its runner makes that once it has the lock
            return time.time() - self._order.stat().st_mtime < _LONGEST_START
        return disk.is_locked(self.lock)

    @property
    def is_waiting(self) -> bool:
        return not self.started.exists() and self.is_active

    @property
    def product(self) -> Path | None:
        name = self.order.product
        return self.folder / name if name and not self.is_active and (self.folder / name).is_file() else None

    def said(self) -> list[str]:
        """Return the last lines of its log."""
        with suppress(OSError), self.log.open("rb") as file:
            file.seek(max(0, self.log.stat().st_size - _LOG_SHOWN))
            return file.read().decode(errors="replace").splitlines()
        return []

    def ask_to_stop(self) -> None:
        with writing(self.stop):
            self.stop.touch()

    def delete(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(OSError):  # the site has other jobs
            self.folder.parent.rmdir()


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return {}


def of_library(out: Path) -> list[Job]:
    """Return the jobs of all sites, the oldest first."""
    found = []
    with suppress(FileNotFoundError, NotADirectoryError):
        for folder in filter(Path.is_dir, (out / STATE / APP).iterdir()):
            found += of_site(Layout(out, folder.name))
    return sorted(found, key=lambda job: job.name)


def of_site(layout: Layout) -> list[Job]:
    with suppress(FileNotFoundError, NotADirectoryError):
        names = sorted(filter(_NAME.fullmatch, os.listdir(layout.jobs)))
        return [Job(layout.jobs / name) for name in names if (layout.jobs / name / "order.json").exists()]
    return []


def prepare(layout: Layout) -> Job:
    """Make the folder of a new job."""
    job = Job(layout.jobs / str(time.time_ns()))
    with writing(layout.out):
        job.folder.mkdir(parents=True)
    return job


def start(job: Job, order: Order, **environment: str) -> None:
    """Hand a job to a runner of its own. It takes the place of the site's ended jobs of its sort."""
    sort = SAVING if order.kind in SAVING else (order.kind,)
    for earlier in of_site(job.layout):
        if earlier.order.kind in sort and not earlier.is_active:
            earlier.delete()

    try:
        job.write_order(order)
        _start_runner(job, environment)
    except (CrawlError, OSError) as error:
        job.delete()
        raise CrawlError(str(error)) from None


def _start_runner(job: Job, environment: dict[str, str]) -> None:
    """The runner is detached, so that neither Ctrl-C nor the end of the terminal reaches it."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP

    process = subprocess.Popen(
        children.command(str(job.folder), module="sitecrawl.app.runner"),
        env=children.environment(**environment),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=flags,
    )
    threading.Thread(target=process.wait, daemon=True).start()  # else it would stay in the list of processes
