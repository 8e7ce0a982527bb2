"""Very large saves, which are killed or interrupted on the way."""

import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from tests.benchmark.measure import PROJECT, SCRAPY, Figures, children, peak_kilobytes, show
from tests.benchmark.reading import command
from tests.benchmark.server import Small, serving


def million(runs, pages=1_000_000):
    """1,000,000 small pages, killed where the queue is longest and again near the end"""
    served = bytearray(pages)
    with serving(Small(pages)) as (url, tally), tempfile.TemporaryDirectory() as folder:
        for until in (pages // 10, pages * 95 // 100, None):
            save(save_command(url, folder), tally, served, until)
        files = sum(len(names) for site in Path(folder).glob("127*") for _, _, names in os.walk(site))
        assert (served.count(1), files) == (pages, pages)


def stop(runs, pages=40_000):
    """Ctrl-C after 40,000 of those pages, when ten times as many are queued; one run"""
    with serving(Small(1_000_000)) as (url, tally), tempfile.TemporaryDirectory() as folder:
        with subprocess.Popen(save_command(url, folder), cwd=PROJECT, stderr=subprocess.DEVNULL) as process:
            served = 0
            while served < pages and process.poll() is None:
                time.sleep(0.25)
                served += len(tally().served)
            began = time.monotonic()
            process.send_signal(signal.SIGINT)
        print(f"  stopped in {time.monotonic() - began:.1f} s", flush=True)
        assert process.returncode == 130
        show("verify", command("verify", folder))  # it fails on a link to a file that is not there


def save_command(url, folder):
    return [*SCRAPY, "crawl", "savesite", "-a", f"start={url}", "-a", f"out={folder}"]


def note(tally, served):
    """Mark the pages of a tally as served, and return whether it has any."""
    for target in tally.served:
        served[int(target.rpartition("-")[2].strip("/") or 0)] = 1
    return bool(tally.served)


def save(words, tally, served, until):
    """Run a save until that many pages have been served, or with None to its end."""
    began, first, last, megabytes, before = time.monotonic(), None, 0, 0, served.count(1)
    with subprocess.Popen(words, cwd=PROJECT, stderr=subprocess.DEVNULL) as process:
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            kilobytes = sum(map(peak_kilobytes, [process.pid, *children(process.pid)]))
            megabytes = max(megabytes, kilobytes * 1024 / 1e6)
            if note(tally(), served):
                last = time.monotonic() - began
                first = first or last
            if until and served.count(1) >= until:
                os.kill(process.pid, 9)
            time.sleep(0.25)
    note(tally(), served)  # or the last pages would count as the next run's first
    _, status, usage = ended
    assert os.waitstatus_to_exitcode(status) == (-9 if until else 0)
    figures = Figures(time.monotonic() - began, usage.ru_utime + usage.ru_stime, megabytes)
    finish = "" if until else f", finished {figures.seconds - last:.0f} s after the last"
    show(f"from {before:,}", figures, f"first page after {first:.1f} s{finish}")
