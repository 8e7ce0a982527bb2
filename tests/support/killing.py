"""python -m tests.support.killing N WORDS runs `scrapy WORDS`, and kills it at its Nth step on the disk.

A step is the moment before or after a rename, a deletion or a commit, or the middle of a write or a
migration.
"""

import builtins
import io
import os
import signal
import sqlite3
import sys

from tests.support.running import run


def run_until_killed(steps, words, **options):
    return run([sys.executable, "-m", __name__, steps, *words], **options)


def main(left, words):
    from scrapy.cmdline import execute

    from sitecrawl.storage.database import Database

    def step(*_):
        nonlocal left
        left -= 1
        if not left:
            os.kill(os.getpid(), signal.SIGKILL)

    def watched(function):
        return lambda *arguments, **options: (step(), function(*arguments, **options), step())[1]

    class Torn(io.FileIO):
        def write(self, data):
            super().write(data[:9]), step(), super().write(data[9:])

    def torn_open(path, mode="r", *more, **options):
        return Torn(path, "w") if mode == "wb" else real_open(path, mode, *more, **options)

    def connect(*arguments, **options):
        db = real_connect(*arguments, **options)
        db.set_trace_callback(lambda statement: "TABLE old_" in statement and step())
        return db

    real_open, real_connect = open, sqlite3.connect
    builtins.open, sqlite3.connect = torn_open, connect
    os.replace, os.unlink, Database.commit = map(watched, (os.replace, os.unlink, Database.commit))
    execute(["scrapy", *words])


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
