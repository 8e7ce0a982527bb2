"""What a process imports, and how it ends before a crawl has begun."""

import sys

import pytest

from tests.support.running import SITECRAWL, run

OFFLINE = """
import sys, sitecrawl, sitecrawl.cli, sitecrawl.views.serving.serve
out, made = sys.argv[1:]
readers = [[name, out] for name in ("verify", "history", "changes")]
for words in (["--help"], *readers, ["export", out, made + ".wacz"]):
    sys.argv[1:] = words
    try:
        sitecrawl.cli.main()
    except SystemExit as end:
        assert not end.code, words
assert sitecrawl.history(out) and sitecrawl.changes(out) and sitecrawl.export(out, made).pages
assert not {"scrapy", "twisted"} & set(sys.modules)
"""
INTERRUPTED = """
import runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, of: event == "import" and of[0] == "upa_url" and signal.raise_signal(2))
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


def test_what_does_not_crawl_does_not_import_scrapy(site, save, out, tmp_path):
    for site["/"] in ("<p>one thing", "<p>another thing"):
        save()
    done = run([sys.executable, "-c", OFFLINE, out, tmp_path / "made"])
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("words", [["sitecrawl", "save"], ["scrapy", "crawl", "savesite"]])
def test_ctrl_c_during_the_imports_is_quiet(words):
    done = run([sys.executable, "-c", INTERRUPTED, *words])
    assert (done.returncode, done.stderr) == (130, "")


def test_a_start_that_is_not_on_the_web_gets_one_line(tmp_path):
    done = run([*SITECRAWL, "save", "file:///x"], tmp_path)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr
