"""The process that sees one job through: it waits for its turn, runs the command, and notes its end."""

import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from sitecrawl import children
from sitecrawl.app import jobs
from sitecrawl.app.jobs import Job, Order
from sitecrawl.model.outcome import DONE, FAILED, INTERRUPTED
from sitecrawl.storage import disk

# Jobs that run at the same time. Each save keeps a core busy.
AT_ONCE = 4
# Seconds between two looks at whether its turn has come, or it is to stop.
_POLL_INTERVAL = 0.3
# Seconds to wait for a lock that another process has for a moment.
_LOCK_WAIT = 60.0


def main(job: Job) -> None:
    with disk.locked(job.lock, "the job is running already", _LOCK_WAIT):
        job.log.touch()
        order = job.order
        exit_code = _run(job, order) if _wait_for_turn(job) else INTERRUPTED
        shutil.rmtree(job.inputs, ignore_errors=True)

        if order.packs:
            exit_code = exit_code or _pack(job, order)
            shutil.rmtree(job.folder / order.packs, ignore_errors=True)
        if order.kind == jobs.REMOVE and exit_code == DONE:  # they name what was removed
            job.write_order(Order(jobs.REMOVE, []))
            job.log.write_bytes(b"")
        job.finish(exit_code)


def _wait_for_turn(job: Job) -> bool:
    """Return False if the job is stopped meanwhile."""
    turns = job.folder.parents[1] / "turns.lock"
    while not job.stop.exists():
        with disk.locked(turns, "another job keeps its turn", _LOCK_WAIT):
            if has_its_turn(job):
                job.started.touch()
                return True
        time.sleep(_POLL_INTERVAL)
    return False


def has_its_turn(job: Job) -> bool:
    """Jobs begin in their order, a few at a time, and one at a time for a site. Signing in never waits."""
    if job.order.kind == jobs.LOGIN:
        return True

    active = [other for other in jobs.of_library(job.layout.out) if other.is_active]
    active = [other for other in active if other.order.kind != jobs.LOGIN]
    busy_sites = {other.layout.name for other in active if other.started.exists()}
    for other in active:
        site = other.layout
        is_free = site.name not in busy_sites and not (site.lock.exists() and disk.is_locked(site.lock))
        if is_free and len(busy_sites) < AT_ONCE:
            if other.name == job.name:
                return True
            busy_sites.add(site.name)
    return False


def _run(job: Job, order: Order) -> int:
    """The command runs in the job's folder, where it finds no config file and no module of the user's."""
    with job.log.open("ab") as log:
        process = subprocess.Popen(
            children.command(*order.words),
            cwd=job.folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )

    while True:
        with suppress(subprocess.TimeoutExpired):
            exit_code = process.wait(_POLL_INTERVAL)
            return INTERRUPTED if exit_code and job.stop.exists() else exit_code
        if job.stop.exists() and order.kind in jobs.SAVING:
            with suppress(OSError):  # the save has yet to make its folders
                job.layout.stop.touch()
        elif job.stop.exists():
            process.terminate()


def _pack(job: Job, order: Order) -> int:
    product = job.folder / order.product
    try:
        shutil.make_archive(str(product.with_suffix("")), "zip", job.folder, order.packs)
    except (OSError, ValueError) as error:
        product.unlink(missing_ok=True)
        with suppress(OSError), job.log.open("a", encoding="utf-8") as log:
            print(f"Error: cannot make the ZIP file: {error}", file=log)
        return FAILED
    return DONE


if __name__ == "__main__":
    main(Job(Path(sys.argv[1])))
