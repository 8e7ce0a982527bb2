"""A run has one verdict, and nothing that a person sees is greener than its exit code."""

import html
import json
import re

import pytest

import sitecrawl
from tests.support.loopback import Served, a
from tests.support.running import SITECRAWL, run
from tests.support.systems import WINDOWS

# By name: the command, the site, its options, and the exit code, tone and state in the history.
ENDINGS = {
    "whole": ("save", {}, [], 0, "good", "done"),
    "a limit": ("save", {}, ["--max-pages=1"], 0, "warn", "cut short"),
    "a fault": ("save", {"/b": Served(status=500)}, [], 3, "warn", "faults"),
    "an empty shell": ("save", {"/b": "<script>build()</script>"}, [], 0, "warn", "incomplete"),
    "a feed that fails": ("save", {}, ["-o", "/dev/full:jl"], 1, "bad", None),
    "no start": ("save", {"/": None}, [], 1, "bad", None),
    "no broken link": ("check", {}, [], 0, "good", None),
    "a broken link": ("check", {"/b": None}, [], 3, "bad", None),
    "an unread page": ("check", {"/b": Served(status=503)}, [], 3, "warn", None),
    "no page": ("check", {"/": Served("x", type="text/plain")}, [], 1, "bad", None),
}


@pytest.mark.parametrize("name", ENDINGS)
def test_every_output_has_the_same_verdict(site, out, tmp_path, name):
    job, routes, options, code, tone, state = ENDINGS[name]
    if WINDOWS and "/dev/full:jl" in options:
        pytest.skip("Windows has no /dev/full")
    site.update({"/": a("/b"), "/b": "A page", **routes})
    report, file = tmp_path / "report.html", tmp_path / "outcome.json"
    settings = [f"-sSITECRAWL_OUTCOME={file}", "-sRETRY_TIMES=0"]
    done = run([*SITECRAWL, job, site.url, "--out", out, "--report", report, *settings, *options])
    outcome = json.loads(file.read_text("utf-8"))
    shown = re.search(r'id="verdict" class="(\w+)">As of [^,]*, ([^<]*)', report.read_text("utf-8"))
    assert (done.returncode, outcome["exit_code"], shown[1], outcome["whole"]) == (
        code,
        code,
        tone,
        tone == "good",
    )
    assert html.unescape(shown[2])[1:] == outcome["verdict"][1:]
    assert (outcome["stopped"] if code == 1 else outcome["verdict"]) in done.stderr
    if state:
        [last] = sitecrawl.history(out)
        assert (last.verdict, last.whole) == (outcome["verdict"], outcome["whole"])
        assert f"  {state} " in run([*SITECRAWL, "history", out]).stdout
    elif job == "save":
        assert '"whole": true' not in run([*SITECRAWL, "history", out, "--json"]).stdout
