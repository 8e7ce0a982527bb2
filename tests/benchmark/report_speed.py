"""Time the HTML report in Chromium, on made-up rows: `python -m tests.benchmark.report_speed [ROWS]`.

The CPU figure is that of the page's main thread, which other work on the machine disturbs less than the time.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from shutil import which

from playwright.sync_api import sync_playwright

from sitecrawl.views import page
from tests.benchmark.compare import CHROMIUM_FLAGS

GROUPS = {"broken": "bad", "unverified": "plain", "moved": "info", "ok": "good"}
PAGES, HOSTS, CAUSES = 20_000, 2_000, 5_000
CLICK = "(text) => [...document.querySelectorAll('button')].find((b) => b.textContent === text).click()"
TYPE = "(text) => { const box = document.getElementById('search'); box.value = text; box.oninput() }"


def made_up(count: int) -> str:
    """Return a link report with `count` rows, each linked from one to three pages."""
    rows = []
    for n in range(count):
        url = f"https://host{n % HOSTS}.example.org/articles/{n * 7919 % count}/more.html"
        sources = [[(n + 31 * k) % PAGES, 12, "", f"reading {n}"] for k in range(1 + n % 3)]
        rows.append([n * len(GROUPS) // count, n % CAUSES, url, 404, "404 Not Found", sources])
    data = {
        "site": "example.com",
        "groups": [{"name": name, "tone": tone} for name, tone in GROUPS.items()],
        "rows": rows,
        "pages": [f"https://example.com/blog/{n}/" for n in range(PAGES)],
        "causes": [[f"cause {n}", ""] for n in range(CAUSES)],
        "views": ["cause", "page", "host", "all"],
        "columns": ["Verdict", "URL", "Status", "Reason", "Linked from"],
    }
    return page.render(
        "reports/run.html",
        kind="Link check",
        subject="example.com",
        sentence="Made up.",
        tone="bad",
        copy=None,
        headline=None,
        notes=[],
        data=data,
        start="https://example.com/",
        version="0",
    )


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        report = Path(scratch, "report.html")
        report.write_text(made_up(count), "utf-8")
        tab = playwright.chromium.launch(executable_path=which("chromium"), args=CHROMIUM_FLAGS).new_page()
        devtools = tab.context.new_cdp_session(tab)
        devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def cpu() -> float:
            metrics = devtools.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

        steps = [(f"load {report.stat().st_size / 1e6:.0f} MB", partial(tab.goto, report.as_uri()))]
        clicks = ("By page", "By host", "By cause", "Every URL", "URL")
        steps += [(f"click {text}", partial(tab.evaluate, CLICK, text)) for text in clicks]
        typed = ("h", "ho", "host1", "host12", "host1")
        steps += [(f"search {text}", partial(tab.evaluate, TYPE, text)) for text in typed]
        for name, step in steps:
            used, started = cpu(), time.perf_counter()
            step()
            taken = time.perf_counter() - started
            print(f"{name:16} {taken:5.2f} s  CPU {cpu() - used:5.2f} s  {tab.inner_text('#count')}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200_000)
