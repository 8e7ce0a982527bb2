"""The commands that read a saved copy."""

import sys
import tempfile
from pathlib import Path

from tests.benchmark.measure import PROJECT, PYTHON_DOCS, median, show, timed
from tests.benchmark.server import Folder, Generated, serving


def command(*words):
    return timed([sys.executable, "-m", "sitecrawl", *map(str, words)], PROJECT, (0,))


def export(mirror, name, *more):
    with tempfile.TemporaryDirectory() as scratch:
        return command("export", mirror, Path(scratch, name), *more)


def exports(runs):
    """python3.11-doc, saved and then exported"""
    samples = {"save": [], "folder": [], "site.wacz": []}
    with serving(Folder(PYTHON_DOCS)) as (url, _):
        for _ in range(runs):
            with tempfile.TemporaryDirectory() as mirror:
                samples["save"].append(command("save", url, "--out", mirror))
                for name in ("folder", "site.wacz"):
                    samples[name].append(export(mirror, name))
    for name, found in samples.items():
        show(name, median(found), f"{median(found).seconds / median(samples['save']).seconds:.2f} x the save")


def growth(runs):
    """Each command on 1,000 and on 10,000 generated pages, one run each"""
    found = {}
    for pages in (1000, 10_000):
        with (
            serving(Generated(pages, distinct=True)) as (url, tally),
            tempfile.TemporaryDirectory() as mirror,
        ):
            command("save", url, "--out", mirror)
            assert len(tally().served) == pages
            found[pages] = {
                "export": export(mirror, "folder"),
                "export as WACZ": export(mirror, "site.wacz"),
                "verify": command("verify", mirror),
                "refresh": command("refresh", mirror),
                "first search": command("search", "page 777", mirror),
                "search": median([command("search", "page 777", mirror) for _ in range(runs)]),
                "search, all match": median([command("search", "archive", mirror) for _ in range(runs)]),
            }
    for name, figures in found[10_000].items():
        show(name, figures, f"{figures.seconds / found[1000][name].seconds:.1f} x the time for 1,000")


def many_runs(runs):
    """export --at the first run of 300 generated pages, before and after 20 runs that change them all"""
    found = []
    with tempfile.TemporaryDirectory() as scratch:
        root, mirror = Path(scratch, "site"), Path(scratch, "mirror")
        with serving(Folder(root)) as (url, _):
            for run in range(21):
                write_site(root, f"Version {run}")
                command("save", url, "--out", mirror)
                if run in (0, 20):
                    found.append(median([export(mirror, "folder", "--at", "1") for _ in range(runs)]))
    show("after 1 run", found[0])
    show("after 21 runs", found[1])


def write_site(root, note, pages=300):
    site = Generated(pages)
    for n in range(pages):
        file = root / site.path(n)[1:] / "index.html"
        file.parent.mkdir(parents=True, exist_ok=True)
        body = site("", site.path(n))[1].decode().replace('">Page', '/">Page').replace('"//"', '"/"')
        file.write_text(body.replace("<body>", f"<body><p>{note} of page {n}</p>"))
