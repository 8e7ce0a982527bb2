"""How soon each screen of the app answers."""

import shutil
import tempfile
import time
from pathlib import Path

from tests.benchmark.reading import command
from tests.benchmark.server import Small, serving
from tests.support.app import running_app

SCREENS = (
    "",
    "sections",
    "missing",
    "missing?reason=max_pages&page=900",
    "runs",
    "changes",
    "remove?pattern=/*",
)
WORKING = "There is much to read"


def show_screens(out, paths):
    """Ask for each screen until it is there, as its own script would."""
    with running_app(out) as app:
        for path in paths:
            answers = []
            began = time.monotonic()
            is_ready = False
            while not is_ready:
                asked = time.monotonic()
                answer = app.get(path)
                answers.append(time.monotonic() - asked)
                assert answer.status == 200, answer.text
                is_ready = WORKING not in answer.text
            name = path.rpartition("/")[2] if path.startswith("site/") and "*" not in path else path[-16:]
            ready = time.monotonic() - began
            print(f"  {name or 'front':<36} slowest answer {max(answers):.2f} s, ready after {ready:.2f} s")


def app(runs):
    """the app's screens, when first opened: with 100 sites, and with one of 100,000 URLs"""
    with tempfile.TemporaryDirectory() as out:
        with serving(Small(30)) as (url, _):
            command("save", url, "--out", out)
        [state] = Path(out, ".sitecrawl").iterdir()
        for number in range(99):
            shutil.copytree(state, state.with_name(f"site{number}.test"))
        show_screens(out, ["", "?page=2", "search?q=page", "site/site7.test/"])

    with serving(Small(1_000_000)) as (url, _), tempfile.TemporaryDirectory() as out:
        command("save", url, "--out", out, "--max-pages", 10_000)
        [state] = Path(out, ".sitecrawl").iterdir()
        show_screens(out, ["", "search?q=page", *(f"site/{state.name}/{screen}" for screen in SCREENS)])
