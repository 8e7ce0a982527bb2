"""Looking at a large copy, and importing."""

import tempfile
from pathlib import Path

from tests.benchmark.measure import PYTHON_DOCS, median, show
from tests.benchmark.reading import command
from tests.benchmark.server import Folder, Small, serving
from tests.support.papers import response, warc


def status(runs):
    """status of a save that was stopped with 10,000 pages saved, and 90,000 waiting"""
    with serving(Small(1_000_000)) as (url, _), tempfile.TemporaryDirectory() as mirror:
        command("save", url, "--out", mirror, "--max-pages", 10_000)
        show("status", median([command("status", mirror) for _ in range(runs)]))
        show("skip", command("skip", "/section-3/*", mirror))
        show("status after that", median([command("status", mirror) for _ in range(runs)]))


def import_docs(runs):
    """python3.11-doc, saved, and imported from the WARC file of another save"""
    samples = {"save": [], "import": []}
    with serving(Folder(PYTHON_DOCS)) as (url, _), tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch, "docs.warc.gz")
        command("save", url, "--out", Path(scratch, "first"), "--warc", archive)
        for run in range(runs):
            samples["save"].append(command("save", url, "--out", Path(scratch, f"saved-{run}")))
            samples["import"].append(command("import", archive, "--out", Path(scratch, f"imported-{run}")))
    for name, found in samples.items():
        show(name, median(found), f"{median(found).seconds / median(samples['save']).seconds:.2f} x the save")


def import_scale(runs):
    """import of 5,000 and of 50,000 small pages; one run each"""
    for pages in (5000, 50_000):
        site = Small(pages)
        with tempfile.TemporaryDirectory() as scratch:
            targets = map(site.path, range(pages))
            records = (response(f"http://old.test{target}", site("", target)[1]) for target in targets)
            archive = warc(Path(scratch, "site.warc.gz"), *records)
            show(f"{pages:,}", command("import", archive, "--out", Path(scratch, "out")))
