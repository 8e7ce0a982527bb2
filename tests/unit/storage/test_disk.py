"""Hard links, and Windows' paths and renames as far as they can be tried on any system."""

import os
import sqlite3
import sys
from contextlib import closing
from pathlib import PureWindowsPath

import pytest

from sitecrawl.storage import disk


def test_only_a_long_path_takes_the_extended_form(monkeypatch):
    monkeypatch.setattr(disk, "WINDOWS", True)
    name = "n" * 242
    assert disk.long_path("C:\\out/a.html") == "C:\\out/a.html"
    assert disk.long_path(f"C:\\out/a/{name}") == rf"\\?\C:\out\a\{name}"
    assert disk.long_path(rf"\\nas\share/{name}") == rf"\\?\UNC\nas\share\{name}"
    assert disk.long_path(rf"\\?\C:\out\{name}") == rf"\\?\C:\out\{name}"


def test_sqlite_takes_the_uri_of_a_unc_path(tmp_path):
    assert disk.sqlite_uri(PureWindowsPath(r"C:\a b\m")) == "file:///C:/a%20b/m"
    if disk.WINDOWS:
        pytest.skip("it needs a share on a server")
    uri = disk.sqlite_uri(PureWindowsPath(f"/{tmp_path}/m#1"))  # its first folder stands for a server
    with closing(sqlite3.connect(uri, uri=True)) as database:
        database.execute("CREATE TABLE t (c)")
    assert uri.startswith("file:////") and (tmp_path / "m#1").exists()


def test_a_rename_waits_for_a_file_that_is_open(monkeypatch):
    tries = []

    def replace(*paths):
        tries.append(paths)
        if len(tries) < 3:
            raise PermissionError

    monkeypatch.setattr(disk, "WINDOWS", True)
    monkeypatch.setattr(os, "replace", replace)
    disk.replace("a", "b")
    assert tries == [("a", "b")] * 3


@pytest.mark.parametrize(
    ("size", "user", "is_linked"),
    [(64 * 2**20 + 1, 1000, True), (64 * 2**20, 1000, False), (2**30, 0, False)],
)
def test_only_a_huge_file_is_a_hard_link_and_never_for_root(monkeypatch, tmp_path, size, user, is_linked):
    body, file = tmp_path / "body", tmp_path / "file"
    body.write_bytes(b"film")
    with monkeypatch.context() as patched:
        patched.setattr(sys, "platform", "darwin")  # which makes no reflink
        patched.setattr(os, "geteuid", lambda: user, raising=False)
        patched.setattr(os.path, "getsize", lambda path: size)
        disk.share(str(body), str(file))
    assert (file.read_bytes(), file.samefile(body)) == (b"film", is_linked)
    assert bool(file.stat().st_mode & 0o222) is not is_linked
