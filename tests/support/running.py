"""Running the product in a process of its own, and looking at what it left."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
SCRAPY = [sys.executable, "-m", "scrapy"]
SITECRAWL = [sys.executable, "-m", "sitecrawl"]
NO_RETRIES = {"RETRY_TIMES": 0}


def crawl_command(spider, *options, **arguments):
    return [
        *SCRAPY,
        "crawl",
        spider,
        *(f"-a{name}={value}" for name, value in arguments.items()),
        *map(str, options),
    ]


def run(command, cwd=PROJECT, env=None, **options):
    """The finished process, with its output as text."""
    env = os.environ | {"PYTHONPATH": str(PROJECT)} | (env or {})
    command = list(map(str, command))
    as_text = {"encoding": "utf-8", "errors": "replace"}
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, timeout=180, **as_text, **options)


def scrapy_crawl(spider, *options, **arguments):
    return run(crawl_command(spider, *options, **arguments))


def program(name):
    """Its path. Without it a test is skipped, except in CI."""
    return shutil.which(name) or (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no {name} on PATH")


@contextmanager
def serving(out, *options):
    """The address at which `scrapy serve` offers the copy."""
    command = [*SCRAPY, "serve", "--port", "0", out, *options]
    with subprocess.Popen(command, cwd=PROJECT, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[1]
        finally:
            server.terminate()


def until(condition, seconds=90, every=0.005):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(every)
    return found


def rows(feed):
    return [json.loads(line) for line in Path(feed).read_bytes().splitlines()]


def contents(out):
    """Each file of the saved sites, by its path below its site's folder."""
    files = (file for file in Path(out).glob("[!.]*/**/*") if file.is_file())
    return {"/".join(file.relative_to(out).parts[1:]): file.read_bytes() for file in files}


def path_of(url):
    return "/" + url.split("/", 3)[3]


def by_path(result, field):
    return {path_of(item["url"]): item[field] for item in result.items}


def left_out(result):
    return {
        path_of(o.url) if "://" in o.url[:9] and o.url.count("/") > 2 else o.url: o.reason
        for o in result.left_out
    }


def is_whole(result):
    assert "is whole" in result.verdict and result.exit_code == 0, result.verdict
    return True
