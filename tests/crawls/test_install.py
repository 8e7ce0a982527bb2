"""The packaged product, run outside the checkout."""

import os
import sys
from importlib.util import find_spec

import pytest

from tests.support.loopback import a
from tests.support.running import contents, program, run
from tests.support.systems import WINDOWS

# From this environment's setuptools and libraries, so that no package index is asked.
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def wheel(checkout):
    assert run([*PIP, "wheel", *OFFLINE, "-w", "dist", "."], checkout).returncode == 0
    return next(checkout.glob("dist/*.whl"))


def git_url(checkout):
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@t.test", "commit", "-mt"],
    ):
        assert run(["git", *words], checkout).returncode == 0
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_installed_command(source, checkout, site, tmp_path):
    # Importing both into one process fails, as they disagree about distutils.
    if not (find_spec("pip") and find_spec("setuptools")):
        pytest.skip("needs pip and setuptools")
    if source is git_url:
        program("git")
    target, work = tmp_path / "installed", tmp_path / "work"
    assert run([*PIP, "install", *OFFLINE, "--target", target, source(checkout)], tmp_path).returncode == 0
    work.mkdir()
    site["/"], there = a("https://o.test/"), {"PYTHONPATH": os.fspath(target)}
    assert (
        str(target) in run([sys.executable, "-c", "import sitecrawl; print(sitecrawl)"], work, there).stdout
    )
    for words in (["save", site.url, "--report", "report.html"], ["verify"], ["links"]):
        done = run([target / "bin" / ("sitecrawl.exe" if WINDOWS else "sitecrawl"), *words], work, there)
        assert done.returncode == 0, done
    assert list(contents(work / "mirror")) == ["index.html"] and "https://o.test/" in done.stdout
    assert {path.name for path in (checkout / "sitecrawl").rglob("*.*") if path.suffix != ".pyc"} <= {
        path.name for path in target.rglob("*")
    }
