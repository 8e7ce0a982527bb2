"""The app as a process, and a client of it that is no browser."""

import html
import re
import subprocess
import sys
from contextlib import contextmanager
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from sitecrawl.app import jobs
from tests.support.running import PROJECT, until


class Answer(NamedTuple):
    status: int
    url: str
    markup: str

    @property
    def text(self):
        body = re.sub(r"(?s)<(style|script)>.*?</\1>", "", self.markup)
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


class Client:
    def __init__(self, address):
        self.address = address

    def get(self, path="", fields=None, **headers):
        """With `fields`, it is a POST."""
        data = None if fields is None else urlencode(fields).encode()
        try:
            answer = urlopen(
                Request(path if "//" in path[:8] else self.address + path, data, headers), timeout=60
            )
        except HTTPError as error:
            answer = error
        with answer:
            return Answer(answer.status, answer.url, answer.read().decode(errors="replace"))

    def post(self, path, **fields):
        return self.get(path, fields)

    def wait_for(self, path, words):
        until(lambda: words in self.get(path).text, every=0.1)
        return self.get(path)


@contextmanager
def running_app(out, *options, env=None):
    command = [sys.executable, "-m", "sitecrawl", "ui", out, "--no-open", *options]
    with subprocess.Popen(command, cwd=PROJECT, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Client(process.stdout.readline().strip())
        finally:
            process.kill()


def end_jobs(out):
    for job in jobs.of_library(out):
        job.ask_to_stop()
    until(lambda: not any(job.is_active for job in jobs.of_library(out)), every=0.1)
