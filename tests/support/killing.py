"""python -m tests.support.killing N WORDS runs `scrapy WORDS`, and kills it at its Nth step on the disk.

A step is the moment before or after a rename, a deletion or a commit, or the middle of a write or a
migration.
"""

import builtins
import io
import json
import os
import subprocess
import sys
from contextlib import contextmanager

from tests.support.running import PROJECT, run
from tests.support.systems import KILL, WINDOWS

SORTS = ("rename", "deletion", "commit", "write", "migration")


def run_until_killed(steps, words, **options):
    return run([sys.executable, "-m", __name__, steps, *words], **options)


@contextmanager
def fork_until_killed():
    """Yield a function that saves a site and returns the exit code. It spares each run Python's start-up.

    It counts only the steps of the given sort, or with None all of them.
    """
    if WINDOWS:  # which cannot fork
        yield _save_in_a_new_process
        return

    command = [sys.executable, "-m", __name__]
    with subprocess.Popen(
        command, cwd=PROJECT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as forker:

        def save(steps, sort, start, **arguments):
            print(json.dumps([steps, sort, start, arguments]), file=forker.stdin, flush=True)
            return int(forker.stdout.readline())

        yield save


def _save_in_a_new_process(steps, sort, start, **arguments):
    return run([sys.executable, "-m", __name__], input=json.dumps([steps, sort, start, arguments])).returncode


def fork_on_request():
    import sitecrawl
    import sitecrawl.middlewares.handler
    import sitecrawl.spiders.savesite

    for steps, sort, start, arguments in map(json.loads, sys.stdin):
        child = 0 if WINDOWS else os.fork()
        if not child:
            arm(steps, sort)
            os._exit(sitecrawl.save(start, **arguments).exit_code)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


def arm(left, only=None):
    from sitecrawl.storage import migrations
    from sitecrawl.storage.database import Database

    def step(sort):
        nonlocal left
        left -= only in (None, sort)
        if not left:
            os.kill(os.getpid(), KILL)

    def watched(function, sort):
        return lambda *arguments, **options: (step(sort), function(*arguments, **options), step(sort))[1]

    class Torn(io.FileIO):
        def write(self, data):
            super().write(data[:9]), step("write"), super().write(data[9:])

    def torn_open(path, mode="r", *more, **options):
        return Torn(path, "w") if mode == "wb" else real_open(path, mode, *more, **options)

    def upgrade(db, version):
        db.set_trace_callback(lambda _: version and step("migration"))
        real_upgrade(db, version)
        db.set_trace_callback(None)

    real_open, real_upgrade = open, migrations.upgrade
    builtins.open, migrations.upgrade = torn_open, upgrade
    os.replace, os.unlink = watched(os.replace, "rename"), watched(os.unlink, "deletion")
    Database.commit = watched(Database.commit, "commit")


if __name__ == "__main__":
    from scrapy.cmdline import execute

    if sys.argv[1:]:
        arm(int(sys.argv[1]))
        execute(["scrapy", *sys.argv[2:]])
    fork_on_request()
