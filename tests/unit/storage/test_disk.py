"""Windows' paths and renames, as far as they can be tried on any system."""

import os
import sqlite3
from contextlib import closing
from pathlib import PureWindowsPath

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
