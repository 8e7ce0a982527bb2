"""Real scrapyd nodes on loopback, running the egg that scrapyd-deploy uploads."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import sysconfig
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from sitecrawl import workers
from tests.support.loopback import Served, a
from tests.support.running import SCRAPY, contents, rows, run, until

PROGRAMS = Path(sysconfig.get_path("scripts"))


class Node:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.folder, self.url = folder, f"http://127.0.0.1:{port}/"
        folder.mkdir()
        options = f"bind_address=127.0.0.1\nhttp_port={port}\nmax_proc=3\npoll_interval=0.1\nitems_dir=items"
        (folder / "scrapyd.conf").write_text(f"[scrapyd]\n{options}\n")
        self.process = subprocess.Popen(
            [PROGRAMS / "scrapyd", "--pidfile=", "--logfile=scrapyd.log"], cwd=folder, start_new_session=True
        )

    def ask(self, endpoint, **form):
        with urlopen(self.url + endpoint, urlencode(form).encode() or None, timeout=90) as answer:
            return json.load(answer)

    def is_up(self):
        with suppress(OSError):
            return self.ask("daemonstatus.json")

    def schedule(self, spider, **arguments):
        return self.ask("schedule.json", project="sitecrawl", spider=spider, **arguments)["jobid"]

    def wait_for(self, *jobs):
        def finished():
            return {job["id"] for job in self.ask("listjobs.json?project=sitecrawl")["finished"]}

        until(lambda: finished() >= set(jobs), seconds=200, every=0.2)

    def kill(self):
        """With its jobs, as if the machine had lost power."""
        if self.process.poll() is None:
            if sys.platform == "win32":
                run(["taskkill", "/f", "/t", "/pid", self.process.pid])
            else:
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


@pytest.fixture
def deploy(checkout, tmp_path):
    pytest.importorskip("scrapyd")
    nodes = []

    def start():
        nodes.append(node := Node(tmp_path / f"node{len(nodes)}"))
        until(node.is_up)
        with (checkout / "scrapy.cfg").open("a") as config:
            config.write(f"\n[deploy:{node.folder.name}]\nurl = {node.url}\n")
        done = run([PROGRAMS / "scrapyd-deploy", node.folder.name], checkout, env={"PYTHONPATH": ""})
        assert '"spiders": 2' in done.stdout, done
        return node

    yield start
    for node in nodes:
        node.kill()


def outcome(out, job):
    with suppress(FileNotFoundError):
        return json.loads((out / ".sitecrawl/_jobs" / f"{job}.json").read_text("utf-8"))
    return {"state": None}


def has_a_busy_worker(process):
    """A worker writes nothing but its results and the files that it makes."""
    with suppress(OSError):
        folder = Path(f"/proc/{process}")
        if b"pickle.load" in (folder / "cmdline").read_bytes():
            return int(re.search(r"syscw: (\d+)", (folder / "io").read_text("utf-8"))[1]) > 10
        return any(map(has_a_busy_worker, (folder / f"task/{process}/children").read_text("utf-8").split()))
    return False


def test_both_spiders_run_from_the_egg(deploy, site, other, out, chromium):
    site.update({"/": a("/two", "https://o.test/"), "/two": "two"})
    node, report = deploy(), out / "report.html"
    (config := out.with_name("options.toml")).write_text('exclude = ["/never"]')
    newer = {"guess": 1, "junk": "keep", "refetch": 1, "force": 1, "keep": 2, "config": config}
    saving = node.schedule(
        "savesite", start=site.url, out=out, report=report, setting="LOG_LEVEL=DEBUG", **newer
    )
    sarif = out.with_name("links.sarif")
    listing = node.schedule(
        "extlinks", start=site.url, out=out, check=1, offline=1, cache="1d", accept=403, report=sarif
    )
    failing = node.schedule("savesite", start=site.url + "404", out=out / "other")
    refused = node.schedule("savesite", start=site.url, out=out, depth=1)
    site["/app"] = (
        "<p id=p></p><script>fetch('/t' + 'wo').then(r => r.text()).then(t => p.append(t))</script>"
    )
    whole = node.schedule("savesite", start=site.url + "app", out=out / "app", complete=1)
    node.wait_for(saving, listing, failing, refused, whole)
    if workers._cores() > 1 and sys.platform == "linux":
        # The pages go on until a worker has started from the egg, and has taken some.
        other[...] = lambda seen: (
            "<p>Last"
            if has_a_busy_worker(node.process.pid)
            else Served(f"<p>{'word ' * 40_000}" + a(f"/{len(other.asked)}"), after=0.1)
        )
        node.wait_for(large := node.schedule("savesite", start=other.url, out=out / "large", max_pages=300))
        assert (
            outcome(out / "large", large)["state"] == "done"
            and b"<p>Last" in contents(out / "large").values()
        )
    assert "like the original on 1 of 1 page" in outcome(out / "app", whole)["verdict"]
    assert {"index.html", "two.html"} <= set(contents(out)) and "<script>" in report.read_text("utf-8")
    [link] = rows(node.folder / f"items/sitecrawl/extlinks/{listing}.jl")
    assert link["url"] == "https://o.test/"
    states = [
        outcome(out, saving),
        outcome(out, listing),
        outcome(out / "other", failing),
        outcome(out, refused),
    ]
    assert [found["state"] for found in states] == ["done", "done", "failed", "bad-usage"]
    log = (node.folder / f"logs/sitecrawl/savesite/{saving}.log").read_text("utf-8")
    assert "Saved http" in log and 'Outcome: {"spider": "savesite", "state": "done"' in log


def test_ten_sites_on_two_nodes_of_which_one_dies(deploy, make_site, out):
    doomed, survivor = deploy(), deploy()
    sites, killed = [make_site() for _ in range(10)], threading.Event()
    for site in sites:
        site.update({"/": a(*(f"/{n}" for n in range(12))), ...: "page"})
    for site in sites[2::2]:  # the doomed node finishes one site, and gets stuck midway through the next ones
        site["/11"] = lambda seen: killed.wait(120) and "page"
    jobs = {
        (survivor if n % 2 else doomed).schedule("savesite", start=site.url, out=out): site
        for n, site in enumerate(sites)
    }
    lost = list(jobs)[::2]
    until(lambda: sum("/11" in site.asked for site in sites[2::2]) == 3)
    doomed.kill()
    killed.set()
    unfinished = [job for job in lost if outcome(out, job)["state"] != "done"]
    assert [outcome(out, job)["state"] for job in unfinished].count("running") == 3
    again = [survivor.schedule("savesite", start=jobs[job].url, out=out) for job in unfinished]
    survivor.wait_for(*again, *list(jobs)[1::2])
    assert {outcome(out, job)["counts"]["pages"] for job in again} == {13}
    verified = run([*SCRAPY, "verify", out])
    assert (verified.returncode, verified.stdout.count("13 files")) == (0, 10)
    assert "unfinished" not in verified.stdout
